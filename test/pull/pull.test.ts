import { request } from 'node:http';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createClient, verify } from '../../src/client/index.js';
import { HOUR, MINUTE } from '../../src/common/clock.js';
import { formatReceipt, isReceipt, parseReceipt } from '../../src/delivery/pull/leases.js';
import type { Json } from '../support/api.js';
import { createStore, movableClock, STORES, startNode } from '../support/node.js';
import { desksOf, idsOf, pollsAt, pullEndpoint, receiptsOf } from './support.js';

test('a receipt names its lease and its event, and nothing else passes for one', () => {
  const key = fc.bigInt({ min: 0n, max: 4_700_000_000_000_000_000n }).map((n) => String(n).padStart(19, '0'));
  const isKept = (receipt: Json) => void expect(parseReceipt(formatReceipt(receipt))).toEqual(receipt);
  fc.assert(fc.property(fc.record({ lease: key, event: key }), isKept), { seed: 1 });
  fc.assert(
    fc.property(fc.string(), (text) => parseReceipt(text) === undefined),
    { seed: 1 },
  );
  const nearly = fc.stringMatching(/^rc[pq]_[0-9a-zA]{11,13}_[0-9a-z_]{11,13}\n?$/);
  fc.assert(
    fc.property(nearly, (text) => isReceipt(text) === (parseReceipt(text) !== undefined)),
    { seed: 1, numRuns: 2000 },
  );
});

describe.each(STORES)('pull endpoints on %s', (store) => {
  test('a receipt counts once, and only while its lease lasts', async () => {
    const clock = movableClock();
    const node = await startNode(store, {}, { clock });
    const { endpoint, pull, ack, publish, deliveries } = await pullEndpoint(node, 'a');
    expect(endpoint).toMatchObject({ url: 'pull:', destination: { type: 'pull' }, max_concurrency: 1000 });
    await publish(3);
    const [done, failed] = await pull({ max: 2 });
    expect(verify(done.body, done.headers, endpoint.secret).data).toEqual({ n: 0 });
    for (let times = 0; times < 2; times++) expect(await ack([done], [failed])).toEqual({ expired: [] });
    await expect.poll(async () => (await deliveries('pending', 2)).map((one) => one.attempt_count)).toEqual([0, 1]);
    await expect
      .poll(async () => (await node.get('/webhooks/deliveries?status=pending')).data[1].last_error)
      .toMatch(/reported/);

    // The answer to this pull is lost. With nobody asking, the lane's owner ends the lease.
    const lost = await pull({ max: 1, lease_ms: 100, wait_ms: 5000 });
    const attemptsOf = async (id: string) => (await node.get(`/webhooks/deliveries?event_id=${id}`)).data[0];
    await expect.poll(async () => (await attemptsOf(idsOf(lost)[0])).last_error).toMatch(/within 100 ms/);
    expect(await ack(lost)).toEqual({ expired: receiptsOf(lost) });
    const rest: Json[] = [];
    while (rest.length < 2) rest.push(...(await pull({ wait_ms: 5000 })));
    // Neither an old receipt nor a call for retries frees a delivery that is held.
    await ack([], lost);
    await node.post(`/webhooks/endpoints/${endpoint.id}/retry-now`);
    expect(await pull()).toEqual([]);
    expect(await ack(rest)).toEqual({ expired: [] });
    await deliveries('delivered', 3);
  });

  test('limits, pauses, disabling and deleting apply', async () => {
    const node = await startNode(store);
    const few = await pullEndpoint(node, 'few', { max_concurrency: 3 });
    await few.publish(6);
    const first = await few.pull();
    expect([first.length, await few.pull()]).toEqual([3, []]);
    const waiting = few.pull({ wait_ms: 20_000 });
    await few.ack(first.slice(0, 1));
    expect(await waiting).toHaveLength(1);
    await node.patch(few.path, { status: 'paused', max_concurrency: null });
    expect(await few.pull()).toEqual([]);
    await node.patch(few.path, { status: 'disabled' });
    await few.deliveries('dead_letter', 2);
    expect(await few.ack([first[1]], [first[2]])).toEqual({ expired: [] });
    await few.deliveries('dead_letter', 3);
    await node.delete(few.path);
    await few.deliveries('pending', 0);
    expect((await few.consumer.call('POST', `${few.path}/pull`)).status).toBe(404);

    const slow = await pullEndpoint(node, 'slow', { rate_limit: 4 });
    await slow.publish(6);
    const began = Date.now();
    expect(await slow.pull()).toHaveLength(4);
    expect(await slow.pull({ wait_ms: 20_000 })).toHaveLength(2);
    expect(Date.now() - began).toBeGreaterThanOrEqual(990);

    const large = await pullEndpoint(node, 'large');
    await large.publish(3, () => ({ data: 'x'.repeat(900_000) }));
    expect([(await large.pull()).length, (await large.pull()).length]).toEqual([2, 1]);

    // A long queue of one key hides no other key, even from a pull that does not wait.
    const ordered = await pullEndpoint(node, 'ordered', { ordered: true });
    await ordered.publish(601, (n) => ({ ordering_key: n < 600 ? 'long' : 'short' }));
    const heads = [...(await ordered.pull()), ...(await ordered.pull())];
    expect(heads.map(({ body }) => JSON.parse(body).data.n)).toEqual([0, 600]);
  });

  test('a long poll gets the next event, and one that hangs up or is stopped takes none', async () => {
    const node = await startNode(store);
    const { endpoint, path, pull, publish } = await pullEndpoint(node, 'a');
    expect(await pull({ wait_ms: 30 })).toEqual([]);
    const headers = { authorization: `Bearer ${endpoint.pull_token}` };
    const gone = request(`${node.url}/api/v1${path}/pull`, { method: 'POST', headers }).on('error', () => {});
    gone.end('{"wait_ms": 60000}');
    await expect.poll(() => pollsAt(node)).toBe(1);
    gone.destroy();
    await expect.poll(() => desksOf(node).size).toBe(0);

    const polls = Array.from({ length: 20 }, () => pull({ max: 1, wait_ms: 60_000 }));
    await expect.poll(() => pollsAt(node)).toBe(20);
    const events = await publish(5);
    await expect.poll(() => pollsAt(node)).toBe(15);
    await node.stop();
    expect(idsOf((await Promise.all(polls)).flat()).sort()).toEqual(events.map(({ id }) => id));
  });

  test('what was leased for a caller that has gone meanwhile is given back, with no attempt spent', async () => {
    const node = await startNode(store);
    const { endpoint, pull, publish, deliveries } = await pullEndpoint(node, 'a');
    await publish();
    const hangUp = new AbortController();
    const waiter = { signal: hangUp.signal, confirm: async () => hangUp.abort() };
    const [{ key }] = await node.engine.services.platform.database.db.selectFrom('endpoints').select('key').execute();
    const ask = { max: 1, leaseMs: HOUR, waitMs: 0 };
    expect(await node.engine.services.pulls.pull(key, endpoint.tenant, ask, waiter)).toEqual([]);
    expect(await pull({ wait_ms: 20_000 })).toHaveLength(1);
    expect((await deliveries('pending', 1))[0].attempt_count).toBe(0);
  });

  test('what is cancelled or deleted is not handed out, nor retried, and its key moves on', async () => {
    const node = await startNode(store);
    const { pull, ack, publish, deliveries } = await pullEndpoint(node, 'a', { ordered: true });
    const events = await publish(3);
    const held = await pull();
    await node.delete(`/events/${events[1].id}`);
    await deliveries('cancelled', 1);
    await node.post(`/webhooks/deliveries/${(await deliveries('pending', 2))[1].id}/cancel`);
    expect(await pull()).toEqual([]);
    await ack([], held);
    expect(idsOf(await pull())).toEqual([events[2].id]);
    await deliveries('cancelled', 2);
  });

  test('a test goes to the next pull, and tells what became of it', async () => {
    const node = await startNode(store);
    const { path, pull, ack } = await pullEndpoint(node, 'a', { timeout_ms: 100, status: 'paused' });
    expect(await node.post(`${path}/test`)).toMatchObject({ success: false, error_code: 'not_pulled' });
    expect(JSON.parse((await pull())[0].body).type).toBe('surehook.test');
    await node.patch(path, { timeout_ms: null });
    const testing = node.post(`${path}/test`);
    await ack([], await pull({ wait_ms: 20_000 }));
    expect(await testing).toMatchObject({ success: false, error_code: 'consumer_failed' });
  });
});

test('a pull token opens the two routes of its endpoint, and nothing else', async () => {
  const node = await startNode('sqlite');
  const [one, other] = [await pullEndpoint(node, 'a'), await pullEndpoint(node, 'a')];
  const statusOf = async (method: string, path: string) => (await one.consumer.call(method, path)).status;
  expect(await statusOf('POST', `${other.path}/pull`)).toBe(404);
  expect(await statusOf('POST', `${other.path}/ack`)).toBe(404);
  for (const [name, { method, path }] of Object.entries(node.engine.api.operations)) {
    const isOwn = name === 'endpoints.pull' || name === 'endpoints.ack';
    expect(await statusOf(method, path.replaceAll(/:\w+/g, one.endpoint.id)), name).toBe(isOwn ? 200 : 403);
  }
  expect(JSON.stringify([await node.get(one.path), await node.get('/keys'), node.logs])).not.toContain('pl_');
  expect((await node.get('/keys')).data).toEqual([]);
  expect((await node.call('DELETE', `/keys/${one.endpoint.id.replace('ep_', 'key_')}`)).status).toBe(404);

  const { pull_token } = await node.post(`${one.path}/rotate-pull-token`);
  expect(await statusOf('POST', `${one.path}/pull`)).toBe(401);
  expect(await node.as(pull_token).post(`${one.path}/pull`)).toEqual({ data: [] });
  await node.delete('/tenants/a');
  expect((await node.as(pull_token).call('POST', `${one.path}/pull`)).status).toBe(401);

  const create = () =>
    node.call('POST', '/webhooks/endpoints', { destination: { type: 'pull' } }, { 'idempotency-key': 'k' });
  const { body } = await create();
  expect([body.pull_token, (await create()).body]).toEqual([expect.stringMatching(/^pl_/), body]);
});

test('what cannot work is refused, with the field that is to blame', async () => {
  const node = await startNode('sqlite');
  const { path, publish, pull } = await pullEndpoint(node, 'a');
  const [destination, url] = [{ type: 'pull' }, 'http://127.0.0.1:9/'];
  const plain = `/webhooks/endpoints/${(await node.createEndpoint({ url })).id}`;
  await publish();
  const receipts = receiptsOf(await pull());
  const cases: [string, string, object, string][] = [
    ['POST', '/webhooks/endpoints', {}, 'url required'],
    ['POST', '/webhooks/endpoints', { destination, url }, 'url conflicts_with'],
    ['POST', '/webhooks/endpoints', { destination: { type: 'fax' } }, 'destination.type not_one_of'],
    ['POST', '/webhooks/endpoints', { destination, format: 'slack' }, 'format conflicts_with'],
    ['PATCH', path, { headers: { 'x-key': 'secret' } }, 'headers conflicts_with'],
    ['PATCH', path, { retry: { give_up_on: [400] } }, 'retry.give_up_on conflicts_with'],
    [
      'PATCH',
      path,
      { auth: { type: 'oauth2', token_url: url, client_id: 'a', client_secret: 'b' } },
      'auth conflicts_with',
    ],
    ['PATCH', path, { transform: 'const handler = (webhook) => webhook' }, 'transform conflicts_with'],
    ['PATCH', path, { url }, 'url conflicts_with'],
    ['PATCH', path, { destination: null, url }, 'destination cannot_change'],
    ['PATCH', plain, { destination }, 'destination cannot_change'],
    ['POST', `${path}/pull`, { wait_ms: 60_001 }, 'wait_ms at_most'],
    ['POST', `${path}/ack`, { receipts: ['evt_1'] }, 'receipts.0 invalid_receipt'],
    ['POST', `${path}/ack`, { receipts, failed: receipts }, 'failed.0 conflicts_with'],
  ];
  for (const [method, route, body, expected] of cases) {
    const { status, body: answer } = await node.call(method, route, body);
    expect([status, `${answer.error?.details[0].field} ${answer.error?.reason}`]).toEqual([400, expected]);
  }
  const mixed = await node.call('POST', `${path}/ack`, { receipts: ['a', receipts[0], 'b'] });
  expect(mixed.body.error.details.map(({ field }) => field)).toEqual(['receipts.0', 'receipts.2']);
  for (const action of ['pull', 'ack', 'rotate-pull-token'])
    expect((await node.call('POST', `${plain}/${action}`)).body.error.reason).toBe('not_pull_endpoint');
  expect((await node.patch(path, { url: 'pull:', destination })).url).toBe('pull:');
});

test('a tenant with too many long polls is refused more, and keeps its other calls', async () => {
  const node = await startNode('sqlite');
  const [greedy, other] = [await pullEndpoint(node, 'greedy'), await pullEndpoint(node, 'other')];
  const { pulls, platform } = node.engine.services;
  const { key } = await platform.database.db
    .selectFrom('endpoints')
    .select('key')
    .where('tenant', '=', 'greedy')
    .executeTakeFirstOrThrow();
  const ask = { max: 1, leaseMs: undefined, waitMs: 60_000 };
  const polls = Array.from({ length: 5000 }, () =>
    pulls.pull(key, 'greedy', ask, undefined).catch((error) => error.status),
  );
  expect((await greedy.consumer.call('POST', `${greedy.path}/pull`)).status).toBe(429);
  expect(pollsAt(node)).toBeLessThanOrEqual(1024);
  expect(await greedy.ack([])).toEqual({ expired: [] });
  await other.publish();
  expect(await other.pull()).toHaveLength(1);
  await greedy.publish(1);
  expect(await polls[0]).toHaveLength(1);
  expect(await polls.at(-1)).toBe(429);
});

test('an endpoint that nobody pulls fails after an hour, and one that asked for it deletes itself', async () => {
  const clock = movableClock();
  const node = await startNode('sqlite', {}, { clock });
  const [waiting, empty] = [await pullEndpoint(node, 'waiting'), await pullEndpoint(node, 'empty')];
  const destination = { type: 'pull', delete_after_idle_seconds: 1800 };
  const [left, used] = [
    await pullEndpoint(node, 'left', { destination }),
    await pullEndpoint(node, 'used', { destination }),
  ];
  const wakeAll = () => Promise.all([waiting, empty, left, used].map(({ path }) => node.call('PATCH', path, {})));
  await Promise.all([waiting.publish(), left.publish()]);
  for (let step = 0; step < 3; step++) {
    expect((await node.get(waiting.path)).health).toBe('unknown');
    await used.pull();
    clock.advance(21 * MINUTE);
  }
  await wakeAll();
  await expect.poll(async () => (await node.get(waiting.path)).health).toBe('failing');
  await left.deliveries('cancelled', 1);
  expect((await node.call('GET', left.path)).status).toBe(404);
  expect([(await node.get(empty.path)).health, (await node.get(used.path)).last_pull_at]).toEqual([
    'unknown',
    expect.any(String),
  ]);

  clock.advance(2 * MINUTE);
  await wakeAll();
  const reports = async () => (await node.get('/events?tenant=system')).data.map(({ type }: Json) => type);
  await expect.poll(reports).toEqual(['endpoint.failing']);
  await waiting.ack(await waiting.pull());
  expect([(await node.get(waiting.path)).health, await reports()]).toEqual([
    'healthy',
    ['endpoint.healthy', 'endpoint.failing'],
  ]);
});

test("the client's loop outlasts lost answers, reports a handler that throws, and ends at its signal", async () => {
  const node = await startNode('sqlite');
  const { endpoint, publish, deliveries } = await pullEndpoint(node, 'a');
  await publish(30);
  const toLose = new Set(['pull', 'ack']);
  const lossy: typeof fetch = async (url, init) => {
    const response = await fetch(url, init);
    if (toLose.delete(String(url).split('/').at(-1) as string)) throw new TypeError('lost');
    return response;
  };
  const client = createClient({ url: node.url, apiKey: endpoint.pull_token, fetch: lossy });
  const [stop, errors, seen] = [new AbortController(), [] as unknown[], new Set<number>()];
  let [running, most] = [0, 0];
  const handle = async ({ body }: Json) => {
    const { n } = JSON.parse(body).data;
    most = Math.max(most, ++running);
    await new Promise((resolve) => setTimeout(resolve, 2));
    running--;
    if (!seen.has(n) && seen.add(n) && n === 20) throw new Error('not now');
  };
  const options = {
    concurrency: 4,
    leaseMs: 900,
    signal: stop.signal,
    onError: (error: unknown) => errors.push(error),
  };
  const consuming = client.consume(endpoint.id, handle, options);
  await deliveries('delivered', 30);
  stop.abort();
  await consuming;
  expect([seen.size, most]).toEqual([30, 4]);
  expect(errors).toContainEqual(new Error('not now'));
  await node.delete(`/webhooks/endpoints/${endpoint.id}`);
  await expect(client.consume(endpoint.id, handle)).rejects.toMatchObject({ status: 404 });
});

test.runIf(STORES.includes('postgres'))(
  'any node serves pulls, and leases outlast the node that gave them',
  async () => {
    const store = await createStore('postgres');
    const [worker, one, two] = [
      await startNode(store),
      await startNode(store, { role: 'api' }),
      await startNode(store, { role: 'api' }),
    ];
    const { at, publish, deliveries } = await pullEndpoint(worker, 'a');
    // As behind a pooler that passes no notifications.
    worker.engine.services.platform.hints.broadcast = undefined;
    const waiting = at(one).pull({ wait_ms: 20_000 });
    await expect.poll(() => pollsAt(one)).toBe(1);
    await publish();
    const held = await waiting;
    expect(held).toHaveLength(1);

    await publish(200);
    const pulled = await Promise.all(
      Array.from({ length: 30 }, (_, n) => at([worker, one, two][n % 3]).pull({ max: 7 })),
    );
    const all = [...held, ...pulled.flat()];
    expect([all.length, new Set(idsOf(all)).size]).toEqual([201, 201]);
    await one.stop();
    expect(await at(two).pull()).toEqual([]);
    expect(await at(two).ack(all)).toEqual({ expired: [] });
    await deliveries('delivered', 201);
  },
);
