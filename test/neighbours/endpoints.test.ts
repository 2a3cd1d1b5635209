import { describe, expect, test, vi } from 'vitest';
import { databaseUnavailable } from '../../src/common/errors.js';
import { connect } from '../support/cluster.js';
import { STORES, startNode } from '../support/node.js';
import { times } from './support.js';

const url = 'http://127.0.0.1:9/';

describe.runIf(STORES.includes('postgres'))('changes that wait for the routing lock on postgres', () => {
  test("keep no connection from other calls, and another tenant's goes ahead of them", async () => {
    const node = await startNode('postgres', { databasePoolSize: 2 });
    const { id } = await node.createEndpoint({ url, tenant: 'greedy' });
    const asked = vi.spyOn(node.engine.services.registry, 'transaction');
    const locker = await connect(node.store.databaseUrl as string);
    await locker.query("begin; select from surehook.sequences where name = 'routing_version' for update");
    const greedy = times(20, (n) => [
      node.createEndpoint({ url, tenant: 'greedy' }),
      node.patch(`/webhooks/endpoints/${id}`, { description: `${n}` }),
      node.put('/tenants/greedy', { rate_limit: 100 }),
    ]).flat();
    await expect.poll(() => asked.mock.calls.length).toBe(60);
    const other = node.createEndpoint({ url, tenant: 'other' });
    await expect.poll(() => asked.mock.calls.length).toBe(61);
    expect((await node.get('/webhooks/endpoints')).data).toHaveLength(1);

    const ended = asked.mock.results.map(({ value }, n) => value.then(() => order.push(n)));
    const order: number[] = [];
    await locker.query('rollback');
    await Promise.all([...greedy, other, ...ended]);
    expect(order.indexOf(60)).toBeLessThan(3);
  });
});

test('changes that are in line when the database fails do not each wait to find that out', async () => {
  const { registry } = (await startNode('sqlite')).engine.services;
  const work = vi.fn(async () => 'done').mockRejectedValueOnce(new Error('its own fault'));
  const outcomes = (count: number) =>
    Promise.all(times(count, () => registry.transaction('a', work).catch((error) => error.status ?? 'failed')));
  expect(await outcomes(2)).toEqual(['failed', 'done']);
  work.mockRejectedValueOnce(databaseUnavailable('timeout', undefined));
  expect(await outcomes(3)).toEqual([503, 503, 503]);
  expect(await outcomes(1)).toEqual(['done']);
});
