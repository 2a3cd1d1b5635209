import fc from 'fast-check';
import { sql } from 'kysely';
import { describe, expect, test } from 'vitest';
import { formatMessage, PendingHints, parseMessage } from '../../src/cluster/broadcast.js';
import type { Hint, Topic } from '../../src/cluster/hints.js';
import { systemClock } from '../../src/common/clock.js';
import { createLogger } from '../../src/common/logger.js';
import { openPostgres } from '../../src/storage/postgres/postgres-database.js';
import {
  connect,
  createTenants,
  expectHintsToPass,
  forTest,
  idsAt,
  spawnNodes,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { spawnNode, startNode, type TestNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled, startPgBouncer, startPostgres, startRedis } from '../support/servers.js';

const keyAt = (n: number) => String(1_800_000_000_000_000_000n + BigInt(n));
const hintsOf = (node: TestNode) => node.engine.services.platform.hints;

function overhear(node: TestNode) {
  const heard: string[] = [];
  hintsOf(node).on('sources', (keys) => heard.push(...keys));
  return heard;
}

test('hints merge into messages that fit a notification and lose nothing', () => {
  const hint = fc.record({ topic: fc.constantFrom<Topic>('work', 'lanes'), from: fc.nat(900), count: fc.nat(900) });
  const flatten = (hints: Hint[]) =>
    new Set(hints.flatMap(({ topic, keys }) => [topic, ...keys.map((key) => topic + key)]));
  const property = fc.property(fc.array(hint, { maxLength: 5 }), (spans) => {
    const given = spans.map(({ topic, from, count }) => ({
      topic,
      keys: Array.from({ length: count }, (_, i) => keyAt(from + i)),
    }));
    const pending = new PendingHints();
    for (const hint of given) pending.add(hint);
    const sent: string[] = [];
    for (let hint = pending.take(); hint; hint = pending.take()) sent.push(formatMessage({ sender: 'abc', ...hint }));
    expect(sent.filter((text) => text.length >= 8000)).toEqual([]);
    expect([...flatten(sent.map((text) => parseMessage(text) as Hint))].sort()).toEqual([...flatten(given)].sort());
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  for (const text of ['', 'abc', 'abc work 12', `abc work ${'9'.repeat(19)}`])
    expect(parseMessage(text)).toBeUndefined();
});

describe.runIf(isInstalled('postgres'))('connections', () => {
  const ways = [
    'PostgreSQL',
    ...(isInstalled('redis') ? ['Redis'] : []),
    ...(isInstalled('pgbouncer') ? ['a session pooler'] : []),
  ];
  test.each(ways)('through %s, a hint reaches each node of its own cluster once', async (way) => {
    const redisUrl = way === 'Redis' ? (await forTest(startRedis())).url : undefined;
    let databaseUrl = await createDatabase();
    if (way.includes('pooler')) {
      databaseUrl = (await forTest(startPgBouncer(databaseUrl, { pool_mode: 'session', default_pool_size: 40 }))).url;
    }
    const urls = [databaseUrl, databaseUrl, await createDatabase()];
    const nodes = await Promise.all(urls.map((databaseUrl) => startNode({ databaseUrl, redisUrl })));
    await expectHintsToPass(nodes[0], nodes[1]);
    const heard = nodes.map(overhear);
    const keys = Array.from({ length: 2000 }, (_, n) => keyAt(n));
    for (const key of keys) hintsOf(nodes[0]).announce('sources', [key]);
    await expect.poll(() => heard[1].length).toBe(keys.length);
    await expectHintsToPass(nodes[1], nodes[0]);
    expect(heard).toEqual([keys, keys, []]);
  });

  test("another session's open snapshot stops neither the outbox nor delivery", async () => {
    const databaseUrl = await createDatabase();
    const [node, receiver, reader] = await Promise.all([
      startNode({ databaseUrl }),
      startReceiver(),
      connect(databaseUrl),
    ]);
    await createTenants(node, receiver, 2);
    await reader.query('begin isolation level repeatable read; select from surehook.deliveries, surehook.outbox');
    await query(
      databaseUrl,
      "insert into surehook.outbox (tenant, type, data) select 't0', 'a', '1' from generate_series(1, 2000)",
    );
    await node.publishMany(2000, () => ({ tenant: 't1' }));
    await receiver.waitFor(4000);
    await waitUntilNothingIsPending(node);
    expect(receiver.requests).toHaveLength(4000);
  });

  test.runIf(isInstalled('pgbouncer'))('three nodes migrate and deliver through a transaction pooler', async () => {
    const pooler = await forTest(startPgBouncer(await createDatabase(), { default_pool_size: 5 }));
    const nodes = await spawnNodes({ databaseUrl: pooler.url }, 3);
    const receiver = await startReceiver();
    await createTenants(nodes[0], receiver, 12, { ordered: true });
    const load = startPublishers(nodes, 6, (publisher, n) => ({ tenant: `t${(publisher + n) % 12}` }));
    await query(pooler.url, "insert into surehook.outbox (type, data) values ('a', '1')");
    for (const node of nodes) await expect.poll(() => JSON.stringify(node.logs)).toContain('through this pooler');
    await load.more(100);
    const accepted = await load.stop();
    await waitUntilNothingIsPending(nodes[0]);
    expect(idsAt(receiver)).toEqual(accepted.sort());
    expect(await nodes[1].all('/events?tenant=default')).toHaveLength(1);
    expect(await nodes[2].health()).toMatchObject({ status: 'ok' });
    expect(nodes.flatMap((node) => node.logs).filter((line) => line.level !== 'info')).toEqual([]);
    // At most the one trial of each node.
    expect(pooler.output().match(/WARNING/g)?.length ?? 0).toBeLessThanOrEqual(3);
  });

  test.runIf(isInstalled('pgbouncer'))(
    "no statement is compiled, and a pooler's connections stay as they were",
    async () => {
      const url = await createDatabase();
      const pooler = await forTest(startPgBouncer(url, { default_pool_size: 1 }));
      const jit = sql`current_setting('jit')`.as('jit');
      const seen = [];
      for (const each of [url, pooler.url]) {
        const database = await openPostgres(each, 1, await createLogger('error'), systemClock);
        const read = async ({ db }) => (await db.selectNoFrom(jit).executeTakeFirst()).jit;
        seen.push([await database.transaction(read), await read(database)]);
        await database.close();
      }
      expect(seen).toEqual([
        ['off', 'off'],
        ['off', 'on'],
      ]);
    },
  );

  test.runIf(isInstalled('redis'))('TLS to PostgreSQL and Redis is verified', async () => {
    const [postgres, redis] = await Promise.all([
      forTest(startPostgres({ tls: true })),
      forTest(startRedis({ tls: true, args: ['--requirepass', 'redis-password'] })),
    ]);
    const store = { databaseUrl: postgres.url, redisUrl: redis.url.replace('//', '//:redis-password@') };
    const [trusting, doubting] = await Promise.all([
      spawnNode(store, { role: 'api' }, { NODE_EXTRA_CA_CERTS: redis.caFile }),
      spawnNode(store, { role: 'worker' }),
      expect(spawnNode({ databaseUrl: postgres.url.replace(/&sslrootcert.*/, '') })).rejects.toThrow(
        /SUREHOOK_DATABASE_URL.*certificate/,
      ),
    ]);
    const receiver = await startReceiver();
    await trusting.createEndpoint({ url: receiver.url });
    await trusting.publish();
    await receiver.waitFor(1);
    await expect.poll(() => trusting.health()).toMatchObject({ redis: 'ok' });
    expect(await doubting.health()).toMatchObject({ redis: 'down' });
    await expect.poll(() => JSON.stringify(doubting.logs)).toMatch(/No wake-ups through Redis \(.*certificate/);
    expect(JSON.stringify([trusting.logs, doubting.logs])).not.toContain('redis-password');
  });
});
