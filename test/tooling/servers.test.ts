import { readFileSync } from 'node:fs';
import { createClient } from 'redis';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createDatabase, query } from '../support/postgres.js';
import { freePort, isInstalled, launch, startPgBouncer, startPostgres, startRedis } from '../support/servers.js';

it('a free port goes to no other process, and is not one that the system gives out', async () => {
  const script = `import { freePort } from './test/support/servers/loopback.ts';
    console.log(JSON.stringify(await Promise.all(Array.from({ length: 40 }, freePort))), 'taken');
    setInterval(() => {}, 1000);`;
  const other = await launch(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    ready: /taken/,
  });
  onTestFinished(async () => void (await other.stop()));
  const theirs = JSON.parse(/\[.*\]/.exec(other.output())[0]);
  const ours = await Promise.all(Array.from({ length: 40 }, freePort));
  expect(new Set([...ours, ...theirs]).size).toBe(80);
  expect(Math.max(...ours, ...theirs)).toBeLessThan(32_768);
});

describe.skipIf(!isInstalled('postgres'))('a throwaway PostgreSQL', () => {
  it('speaks TLS, syncs its commits and keeps them across a halt', async () => {
    const postgres = await startPostgres({ tls: true });
    onTestFinished(postgres.stop);
    await query(postgres.url, "CREATE TABLE kept AS SELECT current_setting('fsync') AS fsync");
    await expect(query(postgres.url.split('?')[0], 'SELECT 1')).rejects.toThrow('no encryption');
    await postgres.halt();
    await expect(query(postgres.url, 'SELECT 1')).rejects.toThrow('ECONNREFUSED');
    await postgres.resume();
    expect(await query(postgres.url, 'SELECT * FROM kept')).toEqual([{ fsync: 'on' }]);
  });

  it.skipIf(!isInstalled('pgbouncer'))('is reached through PgBouncer', async () => {
    const direct = await createDatabase();
    const pooler = await startPgBouncer(direct);
    onTestFinished(pooler.stop);
    await query(pooler.url, 'CREATE TABLE pooled AS SELECT 1 AS one');
    expect(await query(direct, 'SELECT * FROM pooled')).toEqual([{ one: 1 }]);
  });
});

it.skipIf(!isInstalled('redis'))('a throwaway Redis speaks TLS and keeps its writes across a halt', async () => {
  const redis = await startRedis({ tls: true });
  onTestFinished(redis.stop);
  const send = async (...command) => {
    const client = await createClient({
      url: redis.url,
      socket: { tls: true, ca: readFileSync(redis.caFile) },
    }).connect();
    return client.sendCommand(command).finally(() => client.destroy());
  };
  await send('SET', 'kept', 'yes');
  await redis.halt();
  await redis.resume();
  expect(await send('GET', 'kept')).toBe('yes');
});

it('a program that exits before it is ready fails with its output', async () => {
  const launched = launch(process.execPath, ['-p', '"out of luck"'], { ready: /listening/ });
  await expect(launched).rejects.toThrow(/exited \(0\) before it was ready\nout of luck/);
});

describe('a missing program', () => {
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  it('is announced', () => {
    vi.stubEnv('PATH', import.meta.dirname).stubEnv('CI', undefined);
    const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    expect(isInstalled('redis')).toBe(false);
    expect(write).toHaveBeenCalledWith(expect.stringContaining('redis IS NOT INSTALLED'));
  });

  it('is a failure under CI', () => {
    vi.stubEnv('PATH', import.meta.dirname).stubEnv('CI', 'true');
    expect(() => isInstalled('redis')).toThrow('redis is not installed');
  });
});
