import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

describe.each(STORES)('the main journey on %s', (store) => {
  test('a published event arrives, and a stock library verifies it', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const endpoint = await node.createEndpoint({ url: `${receiver.url}/hook?a=1` });
    const receipt = await node.publish({ data: { total: 12 } });
    expect(receipt).toEqual({ id: expect.stringMatching(/^evt_/), deliveries: 1, duplicate: false });

    const [request] = await receiver.waitFor(1);
    const { timestamp } = await node.get(`/events/${receipt.id}`);
    expect(new Webhook(endpoint.secret).verify(request.body, request.headers)).toEqual({
      id: receipt.id,
      type: 'order.created',
      timestamp,
      data: { total: 12 },
    });
    expect(request.path).toBe('/hook?a=1');
    expect(request.headers).toMatchObject({ 'content-type': 'application/json', 'webhook-id': receipt.id });
    expect(request.headers['user-agent']).toMatch(/^Surehook\//);

    const [delivery] = await node.waitForDeliveries('status=delivered', 1);
    expect(await node.get(`/webhooks/deliveries/${delivery.id}`)).toMatchObject({
      event_id: receipt.id,
      endpoint_id: endpoint.id,
      attempt_count: 1,
      attempts: [{ url: endpoint.url, response_code: 200, response_body: '', error: null }],
    });
  });

  test('five failed attempts make a dead letter, and a replay delivers it', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 500)];
    await node.createEndpoint({ url: receiver.url, retry: { max_attempts: 5, base_ms: 1000, factor: 2 } });
    const { id } = await node.post('/events', '{"type":"order.created","data":{"n":1.10}}');
    const [dead] = await node.waitForDeliveries('status=dead_letter', 1);
    expect(dead).toMatchObject({
      event_id: id,
      attempt_count: 5,
      reason: 'attempts_exhausted',
      last_error: 'HTTP 500',
    });
    expect(await node.all('/webhooks/dlq')).toEqual([dead]);
    expect(node.logs.filter((line) => line.msg === 'dead letter')).toMatchObject([
      { delivery_id: dead.id, reason: 'attempts_exhausted', last_error: 'HTTP 500' },
    ]);

    const { attempts } = await node.get(`/webhooks/deliveries/${dead.id}`);
    const failures = node.logs.filter((line) => line.msg === 'attempt failed');
    for (const [n, d] of [1000, 2000, 4000, 8000].entries()) {
      const dueAt = Date.parse(failures[n].next_attempt_at);
      const wait = dueAt - Date.parse(attempts[n].started_at) - attempts[n].duration_ms;
      expect(wait).toBeGreaterThanOrEqual(d / 2);
      expect(wait).toBeLessThan(d);
      expect(Date.parse(attempts[n + 1].started_at)).toBeGreaterThanOrEqual(dueAt);
    }

    receiver.respond = () => 200;
    expect((await node.call('POST', '/webhooks/dlq/replay', { delivery_id: dead.id })).status).toBe(202);
    expect(await node.waitForDeliveries('status=delivered', 1)).toMatchObject([{ id: dead.id, attempt_count: 6 }]);
    expect(receiver.requests.map((request) => request.id)).toEqual(Array(6).fill(id));
    expect(new Set(receiver.requests.map((request) => request.body.toString())).size).toBe(1);
    expect(receiver.requests[5].body.toString()).toContain('"data":{"n":1.10}}');
  });

  test('with no fault, each of many deliveries arrives once', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    await node.createEndpoint({ url: `${receiver.url}/a` });
    await node.createEndpoint({ url: `${receiver.url}/b`, max_concurrency: 3 });
    await node.createEndpoint({ url: `${receiver.url}/c`, ordered: true });
    await Promise.all([1, 2, 3].map((p) => node.publishMany(1100, (n) => ({ ordering_key: `${p}-${n % 7}` }))));
    await receiver.waitFor(9900);
    await node.waitForDeliveries('status=pending', 0);
    expect(receiver.requests).toHaveLength(9900);
    expect(new Set(receiver.requests.map((request) => request.path + request.id)).size).toBe(9900);
  });
});
