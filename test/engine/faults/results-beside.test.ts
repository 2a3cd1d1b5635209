import { expect, test, vi } from 'vitest';
import { databaseUnavailable } from '../../../src/common/errors.js';
import { STORES, startNode } from '../../support/node.js';
import { startReceiver } from '../../support/receiver.js';

const EVENTS = 300;

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

test.skipIf(!STORES.includes('postgres')).each(['before', 'after'])(
  'a publish waits for no large commit of results, and none is lost if that fails %s it lands',
  async (when) => {
    const node = await startNode('postgres');
    const [answer, firstPublish, results] = [gate(), gate(), gate()];
    const receiver = await startReceiver(() => answer.opened.then(() => 200));
    await node.createEndpoint({ url: receiver.url, batch: { max_events: EVENTS, max_wait_ms: 10_000 } });
    await node.publishMany(EVENTS, () => ({}));
    await expect.poll(() => receiver.requests.length).toBe(1);

    const { platform, publisher } = node.engine.services;
    const { control } = platform.database;
    const commit = control.commit;
    const spy = vi.spyOn(control, 'commit').mockImplementation(async (what) => {
      if (what.settlements.length === 0) return firstPublish.opened.then(() => commit(what));
      await results.opened;
      spy.mockRestore();
      if (when === 'after') await commit(what);
      throw databaseUnavailable('connection lost', undefined);
    });
    const event = { tenant: 'other', type: 'a', idempotencyKey: null, orderingKey: null, data: Buffer.from('1') };
    const first = publisher.publish([event]);
    await expect.poll(() => spy.mock.calls.length).toBe(1);
    answer.open();
    await expect.poll(() => publisher.group.results.size).toBe(EVENTS);
    const second = publisher.publish([event]);
    firstPublish.open();
    await Promise.all([first, second]);
    expect(spy.mock.calls.map(([what]) => what.settlements.length).sort()).toEqual([0, 0, EVENTS]);

    results.open();
    const delivered = await node.waitForDeliveries('status=delivered', EVENTS);
    expect(new Set(delivered.map(({ attempt_count }) => attempt_count))).toEqual(new Set([1]));
    await expect.poll(() => publisher.group.isIdle).toBe(true);
    expect(receiver.requests).toHaveLength(1);
  },
);
