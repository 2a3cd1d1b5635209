import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Term } from '../../src/cluster/leases.js';
import { DAY } from '../../src/common/clock.js';
import { FIRST_KEY, firstKeyAt, LAST_KEY, parseDeliveryId } from '../../src/common/keys.js';
import { readMeta } from '../../src/storage/meta-store.js';
import { State } from '../../src/storage/sql/schema.js';
import { purgeWindow } from '../../src/storage/upkeep/purge-store.js';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { startPostgres } from '../support/servers.js';
import { countRows, ONE_ATTEMPT } from './support.js';

const FAR_AHEAD = '2999-01-01T00:00:00Z';
const purgeAll = (node: TestNode, more = {}) => node.post('/maintenance/purge', { before: FAR_AHEAD, ...more });
const filler = (bytes: number) => () => ({ data: 'x'.repeat(bytes) });

/** Stores events that were published from 40 days ago on, each with one delivery in this state. */
async function storeOld(node: TestNode, count: number, state: State, apartMs = 1000) {
  const { db } = node.engine.services.platform.database;
  const first = Date.now() - 40 * DAY;
  const keys = Array.from({ length: count }, (_, n) => firstKeyAt(first + n * apartMs));
  const event = { tenant: 'old', type: 'old', data: Buffer.from('1') };
  for (let start = 0; start < count; start += 1000) {
    const chunk = keys.slice(start, start + 1000);
    await db
      .insertInto('events')
      .values(chunk.map((key) => ({ key, ...event })))
      .execute();
    await db
      .insertInto('deliveries')
      .values(chunk.map((key) => ({ event: key, endpoint: LAST_KEY, tenant: 'old', state })))
      .execute();
  }
  return keys;
}

describe.each(STORES)('retention on %s', (store) => {
  test('a step removes at least as many events as have come since the last', async () => {
    const node = await startNode(store, { retentionDays: 100 });
    await storeOld(node, 6000, State.delivered);
    const { database } = node.engine.services.platform;
    const step = async (arrivals: number) =>
      (await database.transaction((tx) => purgeWindow(tx, { after: FIRST_KEY, below: LAST_KEY, arrivals }))).finished;
    const { length: quiet } = await step(0);
    expect((await step(quiet)).length).toBe(2 * quiet);
  });

  test('while many events expire, they do not wait for the pass of the next minute', async () => {
    const node = await startNode(store, { retentionDays: 100 });
    await storeOld(node, 1500, State.delivered, 2);
    await node.stop();
    // Half a second's worth has expired.
    const restarted = await startNode(node.store, { retentionDays: 40 - 500 / DAY });
    await expect.poll(() => countRows(restarted, 'events')).toBe(0);
  });

  test('a purge removes finished events with their history, and spares pending deliveries and dead letters', async () => {
    const node = await startNode(store);
    const tries = new Set();
    const receiver = await startReceiver(({ path, id }) => {
      const isFirstTry = !tries.has(path + id) && tries.add(path + id);
      return path === '/dead' || isFirstTry ? 500 : 200;
    });
    await node.createEndpoint({ url: receiver.url, retry: { base_ms: 10 } });
    await node.createEndpoint({ url: `${receiver.url}/dead`, event_types: ['dead'], ...ONE_ATTEMPT });
    await node.createEndpoint({ url: receiver.url, event_types: ['waiting'], status: 'paused' });
    await node.publish({ tenant: 'unrouted' });
    await node.publish({ type: 'done', idempotency_key: 'once' });
    const kept = [await node.publish({ type: 'dead' }), await node.publish({ type: 'waiting' })];
    await node.waitForDeliveries('status=delivered', 3);
    const [dead] = await node.waitForDeliveries('status=dead_letter', 1);
    const later = await node.publish({ tenant: 'unrouted' });
    const { timestamp: before } = await node.get(`/events/${later.id}`);

    expect(await node.post('/maintenance/purge', { before, dry_run: true })).toEqual({
      count: 2,
      as_of: expect.any(String),
    });
    expect(await countRows(node, 'deliveries')).toBe(5);
    expect(await node.post('/maintenance/purge', { before })).toEqual({ count: 2 });
    const left = (await node.all('/events')).filter(({ tenant }) => tenant !== 'system');
    expect(left.map(({ id }) => id)).toEqual([later.id, kept[1].id, kept[0].id]);
    expect([await countRows(node, 'deliveries'), await countRows(node, 'attempts')]).toEqual([4, 5]);
    expect(await node.get('/stats')).toMatchObject({ backlog: 1, dead_letters: 1 });

    await node.post('/webhooks/dlq/discard', { delivery_id: dead.id });
    expect(await node.post('/maintenance/purge', { before })).toEqual({ count: 1 });
    expect(await node.publish({ type: 'other', idempotency_key: 'once' })).toMatchObject({ duplicate: false });
    expect((await node.call('POST', '/maintenance/purge', { before: 'yesterday' })).body.error.message).toMatch(
      /^before: /,
    );
  });

  test('history, finished tasks and unused event types go by themselves after the retention period', async () => {
    const node = await startNode(store, { retentionDays: 2000 / DAY });
    const { ops, platform } = node.engine.services;
    const endpoint = await node.createEndpoint({ url: (await startReceiver()).url });
    await node.post(`/webhooks/endpoints/${endpoint.id}/retry-now`);
    await node.publishMany(900);
    await ops.rollups.catchUp();
    await platform.database.db
      .insertInto('event_types')
      .values({ tenant: 'a', type: 'forgotten', seen_at: 0 })
      .execute();
    for (const table of ['events', 'deliveries', 'tasks'] as const)
      await expect.poll(() => countRows(node, table)).toBe(0);
    await expect.poll(() => node.all('/event-types?described=false')).toEqual([{ type: 'order.created' }]);
  });

  test('a pass looks at a bounded part of the old dead letters, and finds them once they are discarded', async () => {
    const node = await startNode(store);
    const { ops, platform } = node.engine.services;
    const { database } = platform;
    await platform.supervisor.stop('retention');
    const keys = await storeOld(node, 9000, State.dead);
    const term: Term = { signal: new AbortController().signal, transaction: (work) => database.transaction(work) };
    const pass = () => ops.retention.pass(term, Date.now() - 30 * DAY);
    await pass();
    await pass();
    expect(await readMeta(database, 'retention_frontier')).toBe(keys[8999]);
    expect(await readMeta(database, 'retention_revisit')).toBe(keys[3999]);

    await database.db.updateTable('deliveries').set({ state: State.cancelled }).where('event', '!=', keys[7]).execute();
    await pass();
    await pass();
    expect(await countRows(node, 'events')).toBe(1);
  });

  test('a purge that a restart interrupts goes on', async () => {
    const node = await startNode(store);
    await node.publishMany(3000);
    await node.engine.services.platform.supervisor.stop('tasks');
    const answer = purgeAll(node);
    await expect.poll(() => countRows(node, 'events')).toBeLessThan(3000);
    await node.stop();
    expect(await answer).toEqual({ count: 3000, task_id: expect.stringMatching(/^task_/) });
    const restarted = await startNode(node.store);
    await expect.poll(() => countRows(restarted, 'events')).toBe(0);
  });

  test('whatever is resent while purges run stays, with its event', async () => {
    const node = await startNode(store);
    const endpoint = await node.createEndpoint({ url: (await startReceiver()).url });
    await node.publishMany(150);
    const delivered = await node.waitForDeliveries('status=delivered', 150);
    await node.patch(`/webhooks/endpoints/${endpoint.id}`, { status: 'paused' });
    await node.engine.services.directory.refresh();
    const resend = ({ id }: { id: string }) => node.call('POST', `/webhooks/deliveries/${id}/resend`);
    const early = delivered.slice(0, 50).map(resend);
    const purges = [purgeAll(node), purgeAll(node)];
    const replies = await Promise.all([...early, ...delivered.slice(50).map(resend)]);
    await Promise.all(purges);
    const resent = delivered.filter((_, n) => replies[n].status === 202).map(({ id }) => id);
    expect(replies.filter(({ status }) => status === 404)).toHaveLength(150 - resent.length);
    expect((await node.all('/webhooks/deliveries?status=pending')).map(({ id }) => id)).toEqual(resent);
    expect(await countRows(node, 'events')).toBe(resent.length);
  });
});

describe("SQLite's file", () => {
  function bytesIn({ store }: TestNode) {
    const folder = store.dataDir as string;
    const leastReserve = 2 << 20;
    return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, -leastReserve);
  }

  test('has shrunk when a purge answers', async () => {
    const node = await startNode('sqlite');
    await node.publishMany(3000, filler(4000));
    expect(bytesIn(node)).toBeGreaterThan(12e6);
    expect(await purgeAll(node)).toEqual({ count: 3000 });
    expect(bytesIn(node)).toBeLessThan(1e6);
  });

  test('shrinks after retention', async () => {
    const node = await startNode('sqlite');
    await node.publishMany(3000, filler(4000));
    await node.stop();
    expect(bytesIn(node)).toBeGreaterThan(12e6);
    await startNode(node.store, { retentionDays: 1 / DAY });
    await expect.poll(() => bytesIn(node)).toBeLessThan(1e6);
  });
});

describe.skipIf(!STORES.includes('postgres'))('retention on PostgreSQL', () => {
  test('the space is used again', async () => {
    const server = await startPostgres({ settings: { autovacuum_naptime: '1s' } });
    onTestFinished(() => server.stop());
    const node = await startNode({ databaseUrl: server.url });
    const read = async () => {
      const sql =
        "select pg_total_relation_size(relid)::int bytes, * from pg_stat_user_tables where relname = 'events'";
      return (await query(server.url, sql))[0];
    };
    await node.publishMany(3000, filler(1500));
    const before = await read();
    await purgeAll(node);
    // A session reports its deletions within ten seconds, or when it ends.
    await node.stop();
    await expect.poll(read).toMatchObject({ n_tup_del: '3000', n_dead_tup: '0', last_autovacuum: expect.any(Date) });
    await (await startNode(node.store)).publishMany(3000, filler(1500));
    expect((await read()).bytes).toBeLessThan(before.bytes * 1.25);
  });

  const RACES = {
    resend: ['update surehook.deliveries set state = 2 where event = $1'],
    backfill: [
      'select from surehook.events where key = $1 for key share',
      "insert into surehook.deliveries (event, endpoint, tenant, state) values ($1, 1, 'default', 1)",
    ],
  };

  test.each(Object.entries(RACES))('a %s that has not committed yet keeps its event', async (_, statements) => {
    const node = await startNode('postgres');
    const url = node.store.databaseUrl as string;
    await node.createEndpoint({ url: (await startReceiver()).url });
    await node.publish();
    const [delivery] = await node.waitForDeliveries('status=delivered', 1);
    const event = parseDeliveryId(delivery.id)?.event as string;
    const other = new pg.Client(url);
    await other.connect();
    onTestFinished(() => other.end());
    await other.query('begin');
    for (const statement of statements) await other.query(statement, [event]);

    let removed: number | undefined;
    const step = node.engine.services.platform.database.transaction(async (tx) => {
      removed = (await purgeWindow(tx, { after: FIRST_KEY, below: LAST_KEY })).finished.length;
    });
    const waits = () =>
      query(url, "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'");
    await expect.poll(async () => removed !== undefined || (await waits()).length > 0).toBe(true);
    await other.query('commit');
    await step;
    expect(removed).toBe(0);
    expect((await node.get(`/events/${delivery.event_id}`)).deliveries).toContainEqual(
      expect.objectContaining({ status: 'pending' }),
    );
  });
});
