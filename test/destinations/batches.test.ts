import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { verify } from '../../src/client/index.js';
import { MIB } from '../../src/common/limits.js';
import { Batcher } from '../../src/delivery/lane/batcher.js';
import { ResultQueue } from '../../src/events/result-queue.js';
import type { Json } from '../support/api.js';
import { seededDice } from '../support/cluster.js';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { type Received, type Responder, startReceiver } from '../support/receiver.js';

const numbersIn = ({ json }: Received): number[] => json.map(({ data }: Json) => data.n);
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

async function batching(node: TestNode, tenant: string, fields: object, respond?: Responder) {
  const receiver = await startReceiver(respond);
  const retry = { base_ms: 10, max_delay_ms: 10 };
  const endpoint = await node.createEndpoint({ tenant, url: receiver.url, retry, ...fields });
  return {
    endpoint,
    requests: receiver.requests,
    sizes: () => receiver.requests.map(({ json }) => json.length),
    change: (changes: object) => node.patch(`/webhooks/endpoints/${endpoint.id}`, changes),
    publish: (count: number, more = (_: number) => ({})) => node.publishMany(count, (n) => ({ tenant, ...more(n) })),
    deliveries: (status: string, count: number) => node.waitForDeliveries(`tenant=${tenant}&status=${status}`, count),
  };
}

describe.each(STORES)('batches on %s', (store) => {
  test('a batch takes what waits, within its count, its bytes and its wait', async () => {
    const node = await startNode(store);
    const deep = await batching(node, 'deep', { batch: { max_events: 400 }, status: 'paused', rate_limit: 3 });
    await deep.publish(900);
    await deep.change({ status: 'active' });
    await deep.deliveries('delivered', 900);
    expect(deep.sizes().sort()).toEqual([100, 400, 400]);
    const [{ body, headers }] = deep.requests;
    expect(verify(body, headers, deep.endpoint.secret)).toEqual(JSON.parse(body.toString()));

    const large = await batching(node, 'large', { batch: { max_events: 10 }, max_concurrency: 1 });
    await large.publish(5, (n) => ({ data: 'x'.repeat(n === 3 ? MIB - 60 : 400_000) }));
    await large.deliveries('delivered', 5);
    expect(large.sizes()).toEqual([2, 1, 1, 1]);

    const patient = await batching(node, 'patient', { batch: { max_events: 4, max_wait_ms: 60_000 } });
    for (const count of [1, 2, 2]) await patient.publish(count);
    await patient.deliveries('delivered', 4);
    await patient.change({ batch: { max_events: 4, max_wait_ms: 300 } });
    await patient.deliveries('delivered', 5);
    const [last] = patient.requests[1].json;
    expect(patient.requests[1].at - Date.parse(last.timestamp)).toBeGreaterThanOrEqual(295);
    await patient.change({ batch: null });
    await patient.publish(1);
    await patient.deliveries('delivered', 6);
    expect(patient.sizes()).toEqual([4, 1, undefined]);
  });

  test('members share an outcome, and a poison event takes no others with it', async () => {
    const node = await startNode(store);
    const batch = { max_events: 20 };
    let requests = 0;
    const flaky = await batching(node, 'flaky', { batch, retry: { base_ms: 600 } }, () =>
      requests++ === 0 ? 500 : 200,
    );
    await flaky.publish(20);
    expect((await flaky.deliveries('delivered', 20)).map((one) => one.attempt_count)).toEqual(Array(20).fill(2));
    expect(flaky.sizes()).toEqual([20, 20]);
    expect(flaky.requests[1].id).toBe(flaky.requests[0].id);

    for (const [status, retry] of [
      [500, { max_attempts: 3, base_ms: 10 }],
      [502, { max_attempts: 1 }],
      [413, { give_up_on: [413] }],
    ] as const) {
      const respond = (request: Received) => (numbersIn(request).includes(13) ? status : 200);
      const poisoned = await batching(node, `poison ${status}`, { batch, retry }, respond);
      const events = await poisoned.publish(20);
      expect(await poisoned.deliveries('dead_letter', 1)).toMatchObject([{ event_id: events[13].id }]);
      await poisoned.deliveries('delivered', 19);
      const idsByMembers = new Map(poisoned.requests.map((request) => [numbersIn(request).join(), request.id]));
      expect(new Set(idsByMembers.values()).size).toBe(idsByMembers.size);
      expect(poisoned.requests.length).toBeLessThan(15);
    }

    const held: ((status: number) => void)[] = [];
    const cancelled = await batching(node, 'cancelled', { batch }, () =>
      held.length > 0 ? 200 : new Promise((answer) => held.push(answer)),
    );
    const [, second] = await cancelled.publish(4);
    await expect.poll(() => held.length).toBe(1);
    await node.delete(`/events/${second.id}`);
    held[0](400);
    await cancelled.deliveries('delivered', 3);
    await cancelled.deliveries('cancelled', 1);
    expect(cancelled.requests.slice(1).flatMap(numbersIn).sort()).toEqual([0, 2, 3]);

    // One request is one failure to the circuit, however many it holds.
    const down = await batching(node, 'down', { batch, retry: { base_ms: 60_000 } }, () => 503);
    await down.publish(20);
    await expect.poll(async () => (await down.deliveries('pending', 20)).every((one) => one.attempt_count)).toBe(true);
    expect(await down.change({})).toMatchObject({ circuit: 'closed', health: 'unknown' });
  });

  test("an ordered batch holds consecutive events of a key, and that key's next waits for it", async () => {
    const node = await startNode(store);
    const line = await batching(node, 'line', { batch: { max_events: 100 }, ordered: true, status: 'paused' });
    await line.publish(300);
    await line.change({ status: 'active' });
    await line.deliveries('delivered', 300);
    expect(line.requests.flatMap(numbersIn)).toEqual(upTo(300));
    expect(line.requests.length).toBeLessThan(10);

    const roll = seededDice(19);
    const [taken, busy, overlaps] = [[] as number[], new Set<number>(), [] as number[]];
    const respond = async (request: Received) => {
      const keys = new Set(numbersIn(request).map((n) => n % 5));
      for (const key of keys) if (busy.has(key) || !busy.add(key)) overlaps.push(key);
      await new Promise((resolve) => setTimeout(resolve, roll(4)));
      for (const key of keys) busy.delete(key);
      const status = [400, 500, 503][roll(12)] ?? 200;
      if (status === 200) taken.push(...numbersIn(request));
      return status;
    };
    const mixed = await batching(node, 'mixed', { batch: { max_events: 16 }, ordered: true }, respond);
    for (let first = 0; first < 400; ) {
      const count = Math.min(1 + roll(40), 400 - first);
      await mixed.publish(count, (n) => ({ ordering_key: `${(first + n) % 5}`, data: { n: first + n } }));
      first += count;
    }
    await mixed.deliveries('delivered', 400);
    for (const key of upTo(5))
      expect(taken.filter((n) => n % 5 === key)).toEqual(upTo(400).filter((n) => n % 5 === key));
    expect(overlaps).toEqual([]);
  });
});

test("a commit that is full still takes the rest of its last batch's results", () => {
  const queue = new ResultQueue({} as Json, {} as Json);
  for (const n of upTo(2500))
    queue.add({ endpoint: '1', dueAt: null, record: `request ${Math.floor(n / 700)}` } as Json);
  expect(queue.next()).toHaveLength(2100);
});

test('a batch that is being read when a script takes its place is not given to the script', async () => {
  const node = await startNode('sqlite');
  const fields = { batch: { max_events: 10 }, ordered: true };
  const { change, publish, deliveries, requests } = await batching(node, 'changing', fields);
  const transform = 'const handler = ({ payload }) => ({ payload, cancel: !payload.data })';
  const { complete } = Batcher.prototype;
  const reading = vi.spyOn(Batcher.prototype, 'complete').mockImplementationOnce(async function (batch) {
    const message = await complete.call(this, batch);
    await change({ batch: null, transform });
    return message;
  });
  onTestFinished(() => reading.mockRestore());
  await publish(3);
  await deliveries('delivered', 3);
  expect(requests.map(({ json }) => json.data.n)).toEqual(upTo(3));
});

test('a batch is refused beside what cannot work with it', async () => {
  const node = await startNode('sqlite');
  const [url, batch] = ['http://127.0.0.1:9/', { max_events: 10 }];
  const cases: [other: string, fields: object][] = [
    ['format', { url, format: 'slack' }],
    ['format', { url, format: 'raw' }],
    ['destination', { destination: { type: 'pull' } }],
    ['transform', { url, transform: 'const handler = (webhook) => webhook' }],
    ['event_headers', { url, event_headers: { 'x-event': '{type}' } }],
    ['signing', { url, signing: { scheme: 'hmac', header: 'x-signature', content: '{type}.{body}' } }],
  ];
  for (const [other, fields] of cases) {
    const { id } = await node.createEndpoint(fields);
    const created = await node.call('POST', '/webhooks/endpoints', { ...fields, batch });
    for (const { body } of [created, await node.call('PATCH', `/webhooks/endpoints/${id}`, { batch })])
      expect(body.error.details).toMatchObject([{ field: 'batch', code: 'conflicts_with', values: { other } }]);
  }
});
