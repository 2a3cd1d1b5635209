import { describe, expect, test } from 'vitest';
import type { Json } from '../support/api.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

const QUICKLY = { base_ms: 10, factor: 1 };
const IN_AN_HOUR = { base_ms: 3_600_000 };

describe.each(STORES)('retries and dead letters on %s', (store) => {
  /** A node with one delivery whose attempts have been settled this many times. */
  async function failed(status: number, fields: object, attempts = 1) {
    const [node, receiver] = [await startNode(store), await startReceiver(() => status)];
    const endpoint = await node.createEndpoint({ url: receiver.url, ...fields });
    const { deliveries } = await node.get(`/events/${(await node.publish()).id}`);
    const path = `/webhooks/deliveries/${deliveries[0].id}`;
    const delivery = (): Promise<Json> => node.get(path);
    await expect.poll(delivery).toMatchObject({ attempt_count: attempts });
    return { node, receiver, delivery, path, id: deliveries[0].id, endpointPath: `/webhooks/endpoints/${endpoint.id}` };
  }

  test('twenty subscribers that fail together get spread retry times', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 500)];
    for (let i = 0; i < 20; i++) await node.createEndpoint({ url: receiver.url, retry: IN_AN_HOUR });
    const { id } = await node.publish();
    const deliveries = async (): Promise<Json[]> => (await node.get(`/events/${id}`)).deliveries;
    await expect.poll(async () => (await deliveries()).every((delivery) => delivery.attempt_count === 1)).toBe(true);
    const minutes = (await deliveries()).map((delivery) => delivery.next_attempt_at.slice(0, 16));
    expect(new Set(minutes).size).toBeGreaterThan(5);
  });

  test('a waiting retry survives a restart, and keeps its time', async () => {
    const { node, receiver, delivery, path } = await failed(500, { retry: { base_ms: 3000 } });
    const dueAt = Date.parse((await delivery()).next_attempt_at);
    receiver.respond = () => 200;
    await node.stop();
    const restarted = await startNode(node.store);
    await restarted.waitForDeliveries('status=delivered', 1);
    const { attempts } = await restarted.get(path);
    expect(attempts.map((attempt: Json) => attempt.response_code)).toEqual([500, 200]);
    expect(Date.parse(attempts[1].started_at)).toBeGreaterThanOrEqual(dueAt);
  });

  test('a receiver that is down and comes back gets its delivery, and the attempts name the cause', async () => {
    const [node, gone] = [await startNode(store), await startReceiver()];
    await gone.stop();
    await node.createEndpoint({ url: gone.url, retry: { base_ms: 100, factor: 1, max_attempts: 1000 } });
    await node.publish();
    await expect.poll(async () => (await node.all('/webhooks/deliveries'))[0].last_error).toMatch(/refused/);
    await startReceiver(undefined, gone.port);
    const [{ id }] = await node.waitForDeliveries('status=delivered', 1);
    const { attempts, last_error } = await node.get(`/webhooks/deliveries/${id}`);
    expect(attempts[0]).toMatchObject({
      response_code: null,
      response_body: null,
      error: expect.stringMatching(/refused/),
    });
    expect(last_error).toBeNull();
  });

  test('only 2xx succeeds, and the status alone decides', async () => {
    const node = await startNode(store);
    const receiver = await startReceiver(({ path }, response) => {
      if (path === '/binary') response.end(Buffer.from([0, 0xff, 0xfe]));
      if (path === '/cut')
        response.writeHead(200, { 'content-length': 100 }).write('ten bytes.', () => response.destroy());
      if (path === '/redirect') response.writeHead(302, { location: '/binary' }).end();
      if (path === '/long') response.writeHead(500).write('x'.repeat(100_000));
    });
    for (const path of ['/binary', '/cut', '/redirect', '/long', '/silent']) {
      await node.createEndpoint({
        url: receiver.url + path,
        timeout_ms: path === '/silent' ? 500 : 15_000,
        retry: { max_attempts: 1 },
      });
    }
    const { id } = await node.publish();
    await node.waitForDeliveries('status=pending', 0);
    const listed: Json[] = (await node.get(`/events/${id}`)).deliveries.toReversed();
    expect(await Promise.all(listed.map((delivery) => node.get(`/webhooks/deliveries/${delivery.id}`)))).toMatchObject([
      { status: 'delivered', attempts: [{ response_body: '\uFFFD\uFFFD\uFFFD' }] },
      { status: 'delivered', attempts: [{ response_code: 200, error: null }] },
      { status: 'dead_letter', last_error: 'HTTP 302 (redirects are not followed)' },
      { status: 'dead_letter', attempts: [{ response_body: 'x'.repeat(4096) }] },
      { status: 'dead_letter', last_error: expect.stringMatching(/^Timeout after 500 ms/) },
    ]);
    expect(receiver.requests.filter((request) => request.path === '/binary')).toHaveLength(1);
  });

  test('give_up_on makes a dead letter at once', async () => {
    const { delivery } = await failed(422, { retry: { give_up_on: [422] } });
    expect(await delivery()).toMatchObject({
      status: 'dead_letter',
      reason: 'gave_up_on_status',
      next_attempt_at: null,
    });
  });

  test('of twenty racing replays one wins, and it gets a fresh set of attempts', async () => {
    const { node, receiver, delivery, id, endpointPath } = await failed(
      500,
      { retry: { ...QUICKLY, max_attempts: 2 } },
      2,
    );
    await node.patch(endpointPath, { status: 'paused' });
    const replay = () => node.call('POST', '/webhooks/dlq/replay', { delivery_id: id });
    const statuses = (await Promise.all(Array.from({ length: 20 }, replay))).map((reply) => reply.status);
    expect(statuses.sort()).toEqual([202, ...Array(19).fill(409)]);
    await node.patch(endpointPath, { status: 'active' });
    await expect.poll(delivery).toMatchObject({ status: 'dead_letter', attempt_count: 4 });
    expect((await delivery()).attempts).toHaveLength(4);
    expect(receiver.requests).toHaveLength(4);
  });

  test('a dead letter can be discarded, but not replayed while its endpoint is disabled or gone', async () => {
    const { node, delivery, id, path, endpointPath } = await failed(500, { retry: { max_attempts: 1 } });
    const act = async (action: string) =>
      (await node.call('POST', `/webhooks/dlq/${action}`, { delivery_id: id })).status;
    await node.patch(endpointPath, { status: 'disabled' });
    expect(await act('replay')).toBe(409);
    await node.delete(endpointPath);
    expect(await act('replay')).toBe(409);
    expect((await node.call('POST', `${path}/resend`)).status).toBe(409);
    expect([await act('discard'), await act('discard')]).toEqual([202, 409]);
    expect(await delivery()).toMatchObject({ status: 'cancelled', reason: null });
    expect((await node.call('POST', '/webhooks/dlq/replay', { delivery_id: 'dlv_none' })).status).toBe(404);
  });

  test('resend sends a pending one now, and a delivered one again', async () => {
    const { node, receiver, delivery, path } = await failed(500, { retry: IN_AN_HOUR });
    receiver.respond = () => 200;
    for (const attempt_count of [2, 3]) {
      expect((await node.call('POST', `${path}/resend`)).status).toBe(202);
      await expect.poll(delivery).toMatchObject({ status: 'delivered', attempt_count });
    }
    expect(new Set(receiver.requests.map((request) => request.body.toString())).size).toBe(1);
  });

  test.each([false, true])('resend goes ahead of a queue that is in memory (ordered: %s)', async (ordered) => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    await node.createEndpoint({ url: receiver.url, rate_limit: 2, ordered });
    await node.publish();
    await node.waitForDeliveries('status=delivered', 1);
    const { id } = (await node.publishMany(15, (index) => ({ ordering_key: String(index) })))[14];
    await receiver.waitFor(2);
    const [delivery] = await node.all(`/webhooks/deliveries?event_id=${id}`);
    await node.post(`/webhooks/deliveries/${delivery.id}/resend`);
    const place = () => receiver.requests.findIndex((request) => request.id === id);
    await expect.poll(place).toBeGreaterThan(0);
    expect(place()).toBeLessThan(14);
  });

  test('retry-now makes thousands of waiting retries due, each once', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 400)];
    const { id } = await node.createEndpoint({ url: receiver.url, retry: IN_AN_HOUR });
    await node.publishMany(2100);
    const counts = async () =>
      new Set((await node.all('/webhooks/deliveries')).map((delivery) => delivery.attempt_count));
    await receiver.waitFor(2100);
    await expect.poll(counts).toEqual(new Set([1]));
    await node.post(`/webhooks/endpoints/${id}/retry-now`);
    await receiver.waitFor(4200);
    await expect.poll(counts).toEqual(new Set([2]));
  });

  test('retry-now leaves a retry that is due as it is', async () => {
    const { node, delivery, endpointPath } = await failed(500, { retry: IN_AN_HOUR });
    await node.patch(endpointPath, { status: 'paused' });
    await node.post(`${endpointPath}/retry-now`);
    const { next_attempt_at } = await delivery();
    await expect.poll(() => node.engine.services.platform.clock.sureTime).toBeGreaterThan(Date.parse(next_attempt_at));
    await node.post(`${endpointPath}/retry-now`);
    expect(await delivery()).toMatchObject({ next_attempt_at });
  });

  test('a new URL gets the waiting retry at once, and the old one nothing more', async () => {
    const { node, receiver, delivery, endpointPath } = await failed(500, { retry: IN_AN_HOUR });
    const moved = await startReceiver();
    await node.patch(endpointPath, { url: moved.url });
    await expect
      .poll(delivery)
      .toMatchObject({ status: 'delivered', attempts: [{ url: `${receiver.url}/` }, { url: `${moved.url}/` }] });
    expect(receiver.requests).toHaveLength(1);
  });

  test('deleting an endpoint cancels what is pending', async () => {
    const { node, receiver, endpointPath } = await failed(500, { retry: IN_AN_HOUR });
    await node.patch(endpointPath, { status: 'paused' });
    await node.publishMany(1200);
    await node.delete(endpointPath);
    await node.waitForDeliveries('status=cancelled', 1201);
    expect(receiver.requests).toHaveLength(1);
  });
});
