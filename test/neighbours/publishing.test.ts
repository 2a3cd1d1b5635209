import { describe, expect, test, vi } from 'vitest';
import { portalFor } from '../access/support.js';
import { connect } from '../support/cluster.js';
import { STORES, startNode } from '../support/node.js';
import { createEndpoints, MEGABYTE, times } from './support.js';

const URL = 'http://127.0.0.1:9/';
const eventOf = (tenant: string, data: unknown) => ({
  tenant,
  type: 'a',
  idempotencyKey: null,
  orderingKey: null,
  data: Buffer.from(JSON.stringify(data)),
});

describe.each(STORES)('publishing beside a greedy tenant on %s', (store) => {
  /** Thirty endpoints, of which the nth takes the events whose last value is n. */
  async function withCostlyFilters() {
    const node = await startNode(store);
    const ids = [];
    for (let n = 0; n < 30; n++) {
      const filter = times(20, (at) => ({ path: `${at}`, op: 'in', value: at < 19 ? times(100, String) : [n] }));
      ids.push((await node.createEndpoint({ url: URL, tenant: 'greedy', status: 'paused', filter })).id);
    }
    const events = times(1000, (n) => eventOf('greedy', [...Array(19).fill(99), n % 40]));
    return { node, ids, events, publisher: node.engine.services.publisher };
  }

  test('costly filters hold up only their own events, and still route them rightly', async () => {
    const { node, events, publisher } = await withCostlyFilters();
    const [costly, plain] = [publisher.publish(events), publisher.publish([eventOf('other', 1)])];
    expect(await Promise.race([costly, plain])).toHaveLength(1);
    const expected = events.map((_, n) => Number(n % 40 < 30));
    expect((await costly).map((receipt) => receipt.deliveries)).toEqual(expected);
    const joined = await node.engine.services.platform.database.transaction((tx) => publisher.publishIn(tx, events));
    expect(joined.map((receipt) => receipt.deliveries)).toEqual(expected);
  });

  test('a filter that changes while they run is obeyed', async () => {
    const { node, ids, events, publisher } = await withCostlyFilters();
    const { sharedTime } = node.engine.services.platform;
    const slicesOf = sharedTime.slices.bind(sharedTime);
    let change: Promise<unknown> | undefined;
    sharedTime.slices = (...args) => {
      const slices = slicesOf(...args);
      change ??= node.patch(`/webhooks/endpoints/${ids[0]}`, { filter: [{ path: '19', op: 'eq', value: 35 }] });
      return { ...slices, next: () => (change as Promise<unknown>).then(slices.next) };
    };
    const receipts = await publisher.publish(events);
    expect(receipts.map((receipt) => receipt.deliveries)).toEqual(
      events.map((_, n) => Number(n % 40 === 35 || (n % 40 > 0 && n % 40 < 30))),
    );
  });

  test("a full queue refuses the tenant that filled it, and another's event goes ahead of its backlog", async () => {
    const { publisher } = (await startNode(store)).engine.services;
    const ended: string[] = [];
    const publish = (event: ReturnType<typeof eventOf>) =>
      publisher.publish([event]).then(
        () => ended.push(event.tenant),
        (error) => ended.push(`${event.tenant} ${error.status}`),
      );
    const large = eventOf('greedy', MEGABYTE);
    await Promise.all([...times(80, () => publish(large)), publish(eventOf('other', 1))]);
    expect(new Set(ended)).toEqual(new Set(['greedy 503', 'greedy', 'other']));
    expect(ended.filter((outcome) => outcome !== 'greedy 503').indexOf('other')).toBe(1);
  });

  test.runIf(store === 'postgres')(
    "another tenant's event does not wait for one that makes many deliveries",
    async () => {
      const node = await startNode(store);
      await createEndpoints(node, 10, { url: URL, tenant: 'greedy', status: 'paused' });
      const { publisher } = node.engine.services;
      const locker = await connect(node.store.databaseUrl as string);
      await locker.query('begin; lock table surehook.wakeups');
      const large = publisher.publish(times(300, (n) => eventOf('greedy', n)));
      expect(await publisher.publish([eventOf('other', 1)])).toHaveLength(1);
      await locker.query('rollback');
      expect((await large).map((receipt) => receipt.deliveries)).toEqual(Array(300).fill(10));
    },
  );

  test("a portal token's settings are bounded, and those that are larger already can still be changed", async () => {
    const node = await startNode(store);
    const portal = await portalFor(node, 'greedy');
    const filter = times(20, () => ({ path: 'a', op: 'in', value: times(100, () => 'x'.repeat(100)) }));
    const [{ id }] = await createEndpoints(node, 11, { url: URL, tenant: 'greedy', filter });
    const refused = await portal.call('POST', '/webhooks/endpoints', { url: URL, filter });
    expect([refused.status, refused.body.error.reason]).toEqual([400, 'settings_too_large']);
    const path = `/webhooks/endpoints/${id}`;
    expect(refused.body.error.details).toMatchObject([{ field: 'filter' }]);
    for (const change of [{ description: 'x'.repeat(100) }, { event_types: ['order.created'] }]) {
      const { status, body } = await portal.call('PATCH', path, change);
      expect([status, body.error.details[0].field]).toEqual([400, ...Object.keys(change)]);
    }
    await portal.createEndpoint({ url: URL });
    await portal.patch(path, { status: 'paused' });
    await portal.patch(path, { filter: filter.slice(1) });
  });
});

test("on SQLite, a tenant's first event does not line up with the reads that can wait", async () => {
  const { publisher, platform } = (await startNode('sqlite')).engine.services;
  let release = () => {};
  const later = new Promise<void>((resolve) => {
    release = resolve;
  });
  const paced = vi.spyOn(platform.pacer, 'next').mockReturnValue(later);
  expect(await publisher.publish([eventOf('new', 1)])).toHaveLength(1);
  paced.mockRestore();
  release();
});
