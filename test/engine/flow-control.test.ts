import type { ServerResponse } from 'node:http';
import { describe, expect, test } from 'vitest';
import type { Json } from '../support/api.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

const QUICKLY = { base_ms: 10, factor: 1, max_attempts: 100 };

describe.each(STORES)('flow control on %s', (store) => {
  test('max_concurrency is reached and never passed', async () => {
    const held: ServerResponse[] = [];
    const [node, receiver] = [await startNode(store), await startReceiver((_, response) => void held.push(response))];
    await node.createEndpoint({ url: receiver.url, max_concurrency: 5 });
    await node.publishMany(20);
    for (let answered = 0; answered < 20; answered += 5) {
      await receiver.waitFor(answered + 5);
      await node.get('/events?limit=1');
      expect(held).toHaveLength(5);
      for (const response of held.splice(0)) response.end();
    }
    await node.waitForDeliveries('status=delivered', 20);
  });

  test('no second holds more requests than the rate limit, also across a restart', async () => {
    const [first, receiver] = [await startNode(store), await startReceiver()];
    await first.createEndpoint({ url: receiver.url, rate_limit: 10 });
    await first.publishMany(30);
    await receiver.waitFor(10);
    await first.stop();
    const node = await startNode(first.store);
    const deliveries = await node.waitForDeliveries('status=delivered', 30);
    const details = await Promise.all(deliveries.map(({ id }) => node.get(`/webhooks/deliveries/${id}`)));
    const starts = details.map(({ attempts }) => Date.parse(attempts[0].started_at)).sort();
    for (let i = 10; i < 30; i++) expect(starts[i] - starts[i - 10]).toBeGreaterThanOrEqual(1000);
  });

  test('a pause keeps deliveries waiting, and resuming sends them', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const { id } = await node.createEndpoint({ url: `${receiver.url}/paused`, status: 'paused' });
    await node.createEndpoint({ url: `${receiver.url}/active` });
    await node.publishMany(50);
    await node.waitForDeliveries('status=delivered', 50);
    expect(receiver.requests.every((request) => request.path === '/active')).toBe(true);
    await node.patch(`/webhooks/endpoints/${id}`, { status: 'active' });
    await node.waitForDeliveries('status=delivered', 100);
  });

  test('410 disables the endpoint; waiting and new deliveries die, and enabling replays none', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 410)];
    const { id } = await node.createEndpoint({ url: receiver.url, max_concurrency: 1 });
    await node.publishMany(5);
    await node.waitForDeliveries('status=dead_letter', 5);
    expect(await node.get(`/webhooks/endpoints/${id}`)).toMatchObject({ status: 'disabled', disabled_reason: 'gone' });
    await node.publish();
    const dead = await node.waitForDeliveries('status=dead_letter', 6);
    expect(new Set(dead.map((delivery) => delivery.reason))).toEqual(new Set(['endpoint_disabled']));
    expect(node.logs.filter((line) => line.msg === 'dead letter')).toHaveLength(6);
    expect(await node.all('/events?type=endpoint.disabled')).toMatchObject([
      { tenant: 'system', data: { endpoint_id: id } },
    ]);

    receiver.respond = () => 200;
    await node.patch(`/webhooks/endpoints/${id}`, { status: 'active' });
    await node.publish();
    await node.waitForDeliveries('status=delivered', 1);
    expect(receiver.requests).toHaveLength(2);
  });

  test('a 404 disables a Discord endpoint, and no other', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 404)];
    for (const format of ['json', 'discord'])
      await node.createEndpoint({ url: receiver.url, format, retry: { max_attempts: 1 } });
    await node.publish();
    await node.waitForDeliveries('status=dead_letter', 2);
    await expect
      .poll(() => node.all('/webhooks/endpoints'))
      .toMatchObject([{ status: 'disabled' }, { status: 'active' }]);
  });

  test('an endpoint that has been disabled for the retention period gets no deliveries', async () => {
    const node = await startNode(store, { retentionDays: 1 / 86_400 });
    await node.createEndpoint({ url: 'http://127.0.0.1:9/', status: 'disabled' });
    await expect.poll(async () => (await node.publish()).deliveries).toBe(0);
  });

  test('a 410 from a former URL changes nothing about the endpoint', async () => {
    const held: ServerResponse[] = [];
    const node = await startNode(store);
    const [former, current] = [await startReceiver((_, response) => void held.push(response)), await startReceiver()];
    const { id } = await node.createEndpoint({ url: former.url, retry: { max_attempts: 1 } });
    await node.publish();
    await former.waitFor(1);
    await node.patch(`/webhooks/endpoints/${id}`, { url: current.url });
    held[0].writeHead(410).end();
    await node.waitForDeliveries('status=delivered', 1);
    expect((await node.get(`/webhooks/endpoints/${id}`)).status).toBe('active');
  });

  test('Retry-After on a 429 holds the whole endpoint, across a restart, until retry-now', async () => {
    const receiver = await startReceiver(
      (_, response) => void response.writeHead(429, { 'retry-after': '999999' }).end(),
    );
    const first = await startNode(store);
    const path = `/webhooks/endpoints/${(await first.createEndpoint({ url: receiver.url, retry: QUICKLY })).id}`;
    await first.publish();
    await expect.poll(async () => (await first.get(path)).held_until).not.toBeNull();
    await first.stop();

    const node = await startNode(first.store);
    const [waiting] = await node.all('/webhooks/deliveries');
    const { attempts } = await node.get(`/webhooks/deliveries/${waiting.id}`);
    const endedAt = Date.parse(attempts[0].started_at) + attempts[0].duration_ms;
    expect(Date.parse(waiting.next_attempt_at) - endedAt).toBe(12 * 3_600_000);
    await node.createEndpoint({ url: (await startReceiver()).url });
    await node.publishMany(3);
    await node.waitForDeliveries('status=delivered', 3);
    expect(receiver.requests).toHaveLength(1);

    receiver.respond = () => 200;
    await node.post(`${path}/retry-now`);
    await node.waitForDeliveries('status=delivered', 7);
    await expect.poll(async () => (await node.get(path)).held_until).toBeNull();
  });

  test('after a hold the backlog ramps up, so a second refusal costs one request', async () => {
    const receiver = await startReceiver((_, response) => void response.writeHead(429, { 'retry-after': '1' }).end());
    let node = await startNode(store);
    const path = `/webhooks/endpoints/${(await node.createEndpoint({ url: receiver.url, retry: QUICKLY })).id}`;
    await node.publish();
    await expect.poll(async () => (await node.get(path)).held_until).not.toBeNull();
    await node.publishMany(30);
    await receiver.waitFor(2);
    await node.stop();
    node = await startNode(node.store);
    await receiver.waitFor(3);
    expect(receiver.requests.length).toBeLessThan(10);
    expect((await node.get(path)).circuit).toBe('closed');
    receiver.respond = () => 200;
    await node.waitForDeliveries('status=delivered', 31);
  });

  test('Retry-After on a 500 lengthens that wait alone', async () => {
    const receiver = await startReceiver(({ json }, response) =>
      json.data.n === 0 ? void response.writeHead(500, { 'retry-after': '600' }).end() : 200,
    );
    const node = await startNode(store);
    await node.createEndpoint({ url: receiver.url, retry: QUICKLY, max_concurrency: 1 });
    await node.publishMany(3);
    await node.waitForDeliveries('status=delivered', 2);
    const [waiting] = await node.all('/webhooks/deliveries?status=pending');
    expect(Date.parse(waiting.next_attempt_at) - Date.parse(waiting.created_at)).toBeGreaterThanOrEqual(600_000);
  });

  test('retries do not starve first attempts', async () => {
    const receiver = await startReceiver(({ json }) => (json.type === 'bad' ? 400 : 200));
    const node = await startNode(store);
    await node.createEndpoint({ url: receiver.url, max_concurrency: 1, retry: { ...QUICKLY, max_attempts: 1000 } });
    await node.publishMany(300, () => ({ type: 'bad' }));
    await receiver.waitFor(700);
    await node.publishMany(5);
    const before = receiver.requests.length;
    await node.waitForDeliveries('status=delivered', 5);
    expect(receiver.requests.findLastIndex(({ json }) => json.type !== 'bad') - before).toBeLessThan(200);
  });

  test('hanging endpoints and their backlog leave room for others, in their tenant too', async () => {
    const [node, hanging, healthy] = [
      await startNode(store),
      await startReceiver(() => undefined),
      await startReceiver(),
    ];
    for (let i = 0; i < 40; i++)
      await node.createEndpoint({ url: hanging.url, event_types: ['stuck'], timeout_ms: 60_000 });
    await node.createEndpoint({ url: healthy.url, event_types: ['order.*'] });
    await node.createEndpoint({ url: healthy.url, tenant: 'other' });
    await node.publishMany(125, () => ({ type: 'stuck' }));
    await hanging.waitFor(1536);
    await node.publishMany(400, (n) => (n % 2 ? { tenant: 'other' } : {}));
    await node.waitForDeliveries('status=delivered', 400);
    expect(
      (await node.all('/webhooks/deliveries?event_type=stuck')).some((delivery: Json) => delivery.attempt_count > 0),
    ).toBe(false);
  });
});
