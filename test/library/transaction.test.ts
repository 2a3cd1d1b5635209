import type { ServerResponse } from 'node:http';
import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { STORES } from '../support/node.js';
import { createDatabase } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { collect, startLibrary } from './support.js';

async function connect(connectionString: string | undefined, begin = 'begin') {
  const client = new pg.Client({ connectionString });
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(begin);
  return client;
}

async function setUp(fields = {}) {
  const { surehook, store } = await startLibrary('postgres');
  const receiver = await startReceiver();
  const endpoint = await surehook.endpoints.create({ url: receiver.url, ...fields });
  const received = async (count: number) => (await receiver.waitFor(count)).map((request) => request.json.data);
  return { surehook, store, receiver, endpoint, received, begin: (sql?: string) => connect(store.databaseUrl, sql) };
}

describe.runIf(STORES.includes('postgres'))("publishing in the user's transaction", () => {
  it.each([false, true])('sends on commit only, and holds nothing up meanwhile (ordered: %s)', async (ordered) => {
    const { surehook, begin, received } = await setUp({ ordered });
    const [kept, dropped] = [await begin(), await begin()];
    const receipt = await surehook.publish({ type: 'a', data: 'kept', idempotency_key: 'k' }, { tx: kept });
    await surehook.events.publishBatch({ events: [{ type: 'a', data: 'dropped' }] }, { tx: dropped });
    await surehook.publish({ type: 'a', data: 'free' });
    expect(await received(1)).toEqual(['free']);

    await dropped.query('rollback');
    await kept.query('commit');
    expect(await received(2)).toEqual(['free', 'kept']);
    expect((await collect(surehook.events.list())).map(({ data }) => data)).toEqual(['free', 'kept']);
    expect(await surehook.events.get(receipt.id)).toMatchObject({ data: 'kept' });
  });

  it('leaves the transaction usable after a duplicate, a conflict or bad input', async () => {
    const { surehook, begin, received } = await setUp();
    const first = await surehook.publish({ type: 'a', data: 1, idempotency_key: 'k' });
    const tx = await begin();
    const publish = (event: object) => surehook.publish({ type: 'a', ...event }, { tx });
    expect(await publish({ data: 1, idempotency_key: 'k' })).toEqual({ ...first, duplicate: true });
    await expect(publish({ data: 2, idempotency_key: 'k' })).rejects.toMatchObject({ code: 'conflict' });
    await expect(publish({ data: 1n })).rejects.toThrow('BigInt');
    await Promise.all([publish({ data: 3 }), publish({ data: 4 })]);
    expect((await tx.query('commit')).command).toBe('COMMIT');
    expect((await received(3)).sort()).toEqual([1, 3, 4]);
  });

  it.each(['repeatable read', 'serializable'])('routes by the newest endpoints under %s', async (level) => {
    const { surehook, store, begin, receiver, received } = await setUp();
    const { surehook: other } = await startLibrary(store);
    await surehook.publish({ type: 'a', data: 1, tenant: 'late' });
    const tx = await begin(`begin isolation level ${level}; select 1`);
    await other.endpoints.create({ url: receiver.url, tenant: 'late' });
    expect(await surehook.publish({ type: 'a', data: 2, tenant: 'late' }, { tx })).toMatchObject({ deliveries: 1 });
    await tx.query('commit');
    expect(await received(1)).toEqual([2]);
  });

  it('makes only a publish of the same idempotency key wait', async () => {
    const { surehook, begin, received } = await setUp();
    const [tx, old] = [await begin(), await begin('begin isolation level repeatable read; select 1')];
    const event = { type: 'a', data: 'held', idempotency_key: 'k' };
    const first = await surehook.publish(event, { tx });
    const waiting = surehook.publish(event);
    await surehook.publish({ type: 'a', data: 'free', idempotency_key: 'other' });
    await expect(waiting).rejects.toMatchObject({ code: 'unavailable' });
    await tx.query('commit');
    expect(await surehook.publish(event)).toEqual({ ...first, duplicate: true });
    await expect(surehook.publish(event, { tx: old })).rejects.toMatchObject({ code: 'unavailable' });
    expect((await old.query('commit')).command).toBe('COMMIT');
    expect(await received(2)).toEqual(['free', 'held']);
  });

  it('keeps an ordered line to one at a time when an earlier event commits late', async () => {
    const { surehook, begin, receiver, received } = await setUp({ ordered: true });
    const tx = await begin();
    await surehook.publish({ type: 'a', data: 'late' }, { tx });
    const held = new Promise<ServerResponse>((resolve) => {
      receiver.respond = (_, response) => resolve(response);
    });
    await surehook.publish({ type: 'a', data: 'first' });
    const response = await held;
    receiver.respond = () => 200;
    await tx.query('commit');
    await surehook.publish({ type: 'a', data: 'last' });
    await expect.poll(async () => (await tx.query('select from surehook.wakeups')).rowCount).toBe(0);
    await surehook.publish({ type: 'a', data: 'other line', ordering_key: 'b' });
    expect(await received(2)).toEqual(['first', 'other line']);
    response.end();
    expect(await received(4)).toEqual(['first', 'other line', 'late', 'last']);
  });

  it('cancels the delivery if its endpoint was deleted before the commit', async () => {
    const { surehook, begin, endpoint } = await setUp();
    const tx = await begin();
    const { id } = await surehook.publish({ type: 'a', data: 1 }, { tx });
    await surehook.endpoints.delete(endpoint.id);
    await tx.query('commit');
    await expect.poll(async () => (await surehook.events.get(id)).deliveries).toMatchObject([{ status: 'cancelled' }]);
  });

  it('is delivered by another node when the library stops before the commit', async () => {
    const { surehook, store, begin, received } = await setUp();
    const tx = await begin();
    await surehook.publish({ type: 'a', data: 1 }, { tx });
    await surehook.stop();
    await startLibrary(store);
    await tx.query('commit');
    expect(await received(1)).toEqual([1]);
  });

  it('refuses what is no transaction in its database, and publishes nothing', async () => {
    const { surehook, store, begin } = await setUp();
    const pool = new pg.Pool({ connectionString: store.databaseUrl });
    onTestFinished(() => pool.end());
    const failed = await begin();
    await failed.query('select 1 / 0').catch(() => {});
    const cases = [
      [pool, 'not inside a transaction'],
      [await begin('select 1'), 'not inside a transaction'],
      [failed, 'Roll it back'],
      [await connect(await createDatabase()), 'another database'],
      [await (await setUp()).begin(), 'another database'],
      [null, 'must be a client'],
    ];
    for (const [tx, message] of cases) {
      await expect(surehook.publish({ type: 'a', data: 1 }, { tx })).rejects.toThrow(message);
    }
    await expect(surehook.endpoints.list({}, { tx: pool })).rejects.toThrow('not an option');
    expect((await surehook.events.list()).data).toEqual([]);
  });
});
