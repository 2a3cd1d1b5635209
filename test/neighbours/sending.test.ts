import { describe, expect, test, vi } from 'vitest';
import { portalFor } from '../access/support.js';
import { createStore, STORES, spawnNode, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { createEndpoints, MEGABYTE, times } from './support.js';

describe.each(STORES)('requests of greedy tenants on %s', (store) => {
  const HANGING = { timeout_ms: 60_000, circuit_breaker: false };

  test('hanging endpoints leave descriptors for others', async () => {
    const node = await spawnNode(await createStore(store), {}, {}, { descriptors: 256 });
    const [hanging, healthy] = [await startReceiver(() => undefined), await startReceiver()];
    for (let n = 0; n < 25; n++) await node.createEndpoint({ url: hanging.url, tenant: 'greedy', ...HANGING });
    await node.createEndpoint({ url: healthy.url, retry: { max_attempts: 1 } });
    await node.publishMany(100, () => ({ tenant: 'greedy' }));
    await hanging.waitFor(25);
    await node.publishMany(100);
    await node.waitForDeliveries('status=delivered', 100);
    expect(hanging.requests.length).toBeLessThan(64);
    expect(node.logs.filter((line) => line.level >= 40)).toEqual([]);
  });

  test('large bodies that hang at two tenants leave room for a third', async () => {
    const [node, hanging] = [await startNode(store), await startReceiver(() => undefined)];
    for (const tenant of ['a', 'b']) {
      await createEndpoints(node, 100, { url: hanging.url, tenant, ...HANGING });
      await node.publish({ tenant, data: MEGABYTE });
    }
    await hanging.waitFor(60);
    await node.createEndpoint({ url: (await startReceiver()).url });
    await node.publish({ data: MEGABYTE });
    await node.waitForDeliveries('status=delivered', 1);
  });

  test("large events that wait in one tenant's lanes leave memory for another's", async () => {
    const [node, hanging] = [await startNode(store), await startReceiver(() => undefined)];
    await createEndpoints(node, 100, { url: hanging.url, tenant: 'greedy', max_concurrency: 1, ...HANGING });
    await node.publish({ tenant: 'greedy' });
    await hanging.waitFor(100);
    await node.publish({ tenant: 'greedy', data: MEGABYTE });
    const { budget } = Reflect.get(node.engine.services.lanes, 'context');
    expect(budget.used).toBeGreaterThan(MEGABYTE.length);
    expect(budget.hasRoom('other', MEGABYTE.length)).toBe(true);
  });

  test("hanging tests are refused past their tenant's share, and another's is sent", async () => {
    const [node, hanging] = [await startNode(store), await startReceiver(() => undefined)];
    for (const tenant of ['a', 'b']) {
      const { id } = await node.createEndpoint({ url: hanging.url, tenant, ...HANGING });
      const tests = times(140, () => node.call('POST', `/webhooks/endpoints/${id}/test`));
      const { status, headers, body } = await Promise.race(tests);
      expect([status, headers.get('retry-after'), body.error.reason]).toEqual([429, '1', 'too_many_tests']);
    }
    const portal = await portalFor(node, 'third');
    const { id } = await portal.createEndpoint({ url: (await startReceiver()).url });
    expect(await portal.post(`/webhooks/endpoints/${id}/test`)).toMatchObject({ success: true });
  });
});

test('scripts that make more than there is room for are not all run', async () => {
  const [node, hanging] = [await startNode('sqlite'), await startReceiver(() => undefined)];
  const transform = 'const handler = () => ({ payload: "x".repeat(2e6) });';
  await node.createEndpoint({ url: hanging.url, transform, timeout_ms: 60_000, circuit_breaker: false });
  const runs = vi.spyOn(node.engine.services.destinations.scripts, 'run');
  await node.publishMany(40);
  const ended = () => runs.mock.settledResults.filter(({ type }) => type === 'fulfilled');
  await expect.poll(() => ended().length).toBeGreaterThanOrEqual(40);
  await hanging.waitFor(ended().filter(({ value }) => value).length - 1);
  expect(hanging.requests.length).toBeLessThan(20);
});
