import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { childrenOf, setLimit } from '../../chaos/world/limits.js';
import {
  createTenants,
  expectHintsToPass,
  forTest,
  idsAt,
  spawnNodes,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { type NodeProcess, startNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled, startPostgres, startRedis } from '../support/servers.js';

const inTurn = (publisher: number, n: number) => ({ tenant: `t${(publisher + n) % 12}` });

async function expectHealth(nodes: Pick<NodeProcess, 'health'>[], health: object) {
  for (const node of nodes) await expect.poll(() => node.health()).toMatchObject(health);
}

describe.runIf(isInstalled('postgres'))('a server that is lost', () => {
  test.runIf(process.platform === 'linux')('a table that may not grow, as under a quota, is a 503', async () => {
    const postgres = await forTest(startPostgres());
    const node = await startNode({ databaseUrl: postgres.url });
    const { pid } = postgres;
    // A file of the log has just this size, so only tables meet the limit.
    for (const each of [pid, ...childrenOf(pid)]) await setLimit(each, 'fsize', 16 * 2 ** 20);
    const publish = () => node.call('POST', '/events', { type: 'large', data: { text: 'x'.repeat(900_000) } });
    await expect.poll(async () => (await publish()).status, { interval: 1 }).not.toBe(202);
    const { status, body } = await publish();
    expect([status, body.error.reason]).toEqual([503, 'database_unavailable']);
    await expect.poll(postgres.output).toContain('could not extend file');
    expect(postgres.output()).not.toContain('PANIC');
  });

  test('PostgreSQL crashes under load: publishing answers 503, no node exits, and every event arrives', async () => {
    const postgres = await forTest(startPostgres());
    const nodes = await spawnNodes({ databaseUrl: postgres.url }, 3);
    const receiver = await startReceiver();
    await createTenants(nodes[0], receiver, 12);
    const load = startPublishers(nodes, 8, inTurn);
    await load.more(100);

    await postgres.halt();
    await expect.poll(() => load.refusals.length).toBeGreaterThan(50);
    await expectHealth(nodes, { status: 'unhealthy' });
    await postgres.resume();
    await load.more(100);

    const accepted = await load.stop();
    await waitUntilNothingIsPending(nodes[0]);
    expect([...new Set(idsAt(receiver))]).toEqual(accepted.sort());
    for (const refusal of load.refusals)
      expect(refusal).toEqual({ status: 503, retryAfter: expect.stringMatching(/^\d+$/) });
    await expectHealth(nodes, { status: 'ok' });
    expect(
      await query(postgres.url, 'select 1 from pg_stat_activity where query ~ $1', ['^select pg_notify']),
    ).toHaveLength(3);
    for (const node of nodes) {
      expect(node.child.exitCode).toBeNull();
      expect(node.logs.length).toBeLessThan(30);
    }
  });

  test.runIf(isInstalled('redis'))(
    'Redis is absent at the start, stops, returns empty, is flushed and fills up',
    async () => {
      const redis = await forTest(startRedis({ args: ['--appendonly', 'no'] }));
      const command = (...words: string[]) => promisify(execFile)('redis-cli', ['-u', redis.url, ...words]);
      await redis.halt();
      const nodes = await spawnNodes({ databaseUrl: await createDatabase(), redisUrl: redis.url }, 3);
      const receiver = await startReceiver();
      await createTenants(nodes[0], receiver, 12);
      const load = startPublishers(nodes, 4, inTurn);
      const expectRedis = async (redis: string) => {
        await expectHealth(nodes, { status: redis === 'ok' ? 'ok' : 'degraded', redis });
        await receiver.waitFor(receiver.requests.length + 30);
      };
      await expectRedis('down');
      await redis.resume();
      await expectRedis('ok');

      await command('flushall');
      await expectRedis('ok');
      await command('config', 'set', 'maxmemory', '1');
      await expectRedis('down');
      expect((await fetch(`${nodes[0].url}/health/ready`)).status).toBe(200);
      await redis.halt();
      await redis.resume();
      await expectRedis('ok');

      const accepted = await load.stop();
      await waitUntilNothingIsPending(nodes[0]);
      expect(idsAt(receiver)).toEqual(accepted.sort());
      expect(load.refusals).toEqual([]);
      for (const node of nodes) expect(node.logs.filter(({ msg }) => msg !== 'audit').length).toBeLessThan(10);
      expect(await Promise.all(nodes.map((node) => node.kill('SIGTERM')))).toEqual([0, 0, 0]);
    },
  );

  test.runIf(isInstalled('redis'))('a link that goes silent is noticed and replaced', async () => {
    const redis = await forTest(startRedis());
    const [viaRedis, viaPostgres] = [
      { databaseUrl: await createDatabase(), redisUrl: redis.url },
      { databaseUrl: await createDatabase() },
    ];
    const pairs = await Promise.all(
      [viaRedis, viaPostgres].map((store) => Promise.all([startNode(store), startNode(store)])),
    );
    for (const [a, b] of pairs) await expectHintsToPass(a, b);

    const listeners =
      "select pid from pg_stat_activity where datname = current_database() and query ~ '^select pg_notify.*read_only'";
    const pids = [redis.pid, ...(await query(viaPostgres.databaseUrl, listeners)).map((row) => row.pid)];
    expect(pids).toHaveLength(3);
    try {
      for (const pid of pids) process.kill(pid, 'SIGSTOP');
      await expectHealth(pairs[0], { redis: 'down' });
      await expectHintsToPass(...pairs[1]);
    } finally {
      for (const pid of pids) process.kill(pid, 'SIGCONT');
    }
    await expectHintsToPass(...pairs[0]);
  });
});
