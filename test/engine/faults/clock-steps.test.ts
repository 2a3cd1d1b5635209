import { describe, expect, test } from 'vitest';
import { type Clock, HOUR, MINUTE, SECOND, systemClock } from '../../../src/common/clock.js';
import { FIRST_KEY, parseId } from '../../../src/common/keys.js';
import { type Result, ResultQueue } from '../../../src/events/result-queue.js';
import { Timekeeper } from '../../../src/runtime/timekeeper.js';
import { deleteMeta, readMeta } from '../../../src/storage/meta-store.js';
import { insertNode, listNodes, type Renewal, renewNode } from '../../../src/storage/node-store.js';
import { hastenRetries } from '../../../src/storage/queue/queue-store.js';
import type { Session } from '../../../src/storage/sql/database.js';
import { insertTask } from '../../../src/storage/task-store.js';
import { CLOCK_MARK } from '../../../src/storage/upkeep/clock-store.js';
import { isFoldDue } from '../../../src/storage/upkeep/tally-store.js';
import { movableClock, STORES, startNode, type TestNode } from '../../support/node.js';
import { startReceiver } from '../../support/receiver.js';
import { isInstalled } from '../../support/servers.js';
import { storeWithClock } from '../../support/stepping-store.js';

const slotOf = (id: string) => parseId('evt', id.slice(0, 16))?.slice(13, 16);

async function waitOf(node: TestNode, tenant: string) {
  const [{ next_attempt_at }] = await node.all(`/webhooks/deliveries?tenant=${tenant}`);
  return Date.parse(next_attempt_at) - node.engine.services.platform.clock.now();
}

async function failOnce(node: TestNode, url: string, tenant: string, base_ms: number) {
  await node.createEndpoint({ url, tenant, retry: { base_ms, max_delay_ms: base_ms } });
  const { id } = await node.publish({ tenant });
  await expect.poll(() => node.all(`/webhooks/deliveries?tenant=${tenant}`)).toMatchObject([{ attempt_count: 1 }]);
  return id;
}

describe.skipIf(!isInstalled('faketime')).each(STORES)('a clock that goes back, on %s', (name) => {
  test('across a restart: a rate limit and a retry wait no longer, and a portal link lasts no longer', async () => {
    const { store, options, step } = await storeWithClock(name);
    const [failing, limited] = [await startReceiver(() => 500), await startReceiver()];
    const first = await startNode(store, {}, options);
    await first.createEndpoint({ url: limited.url, rate_limit: 5 });
    await first.publish();
    await limited.waitFor(1);
    const { token } = await first.post('/tenants/acme/portal-link');
    await failOnce(first, failing.url, 'soon', 2 * SECOND);
    await first.stop();

    await step(-2 * HOUR);
    const node = await startNode(store, {}, options);
    await node.publish();
    await limited.waitFor(2);
    await failing.waitFor(2);
    const { expires_at } = await node.as(token).get('/me');
    const lifetime = Date.parse(expires_at) - node.engine.services.platform.clock.now();
    expect(Math.abs(lifetime - HOUR)).toBeLessThan(MINUTE);
  });

  test('just after it went forward: a retry that was set in between keeps its wait', async () => {
    const { store, options, step } = await storeWithClock(name);
    const node = await startNode(store, {}, options);
    // So the attempt begins by one time and ends by the other.
    const failing = await startReceiver(() => step(6 * HOUR, node).then(() => 500));
    await failOnce(node, failing.url, 'between', HOUR);
    await step(-6 * HOUR, node);
    await expect.poll(() => waitOf(node, 'between')).toBeLessThan(HOUR + MINUTE);
  });

  test.each(['counted', 'not counted'])(
    'after a node has died within a step forward: a retry whose commit was %s keeps its wait',
    async (tallies) => {
      const { store, options, step } = await storeWithClock(name);
      const [first, failing] = [await startNode(store, {}, options), await startReceiver(() => 500)];
      const { supervisor, database } = first.engine.services.platform;
      await supervisor.stop('clock');
      if (tallies === 'not counted') await supervisor.stop('rollups');
      await step(6 * HOUR, first);
      await failOnce(first, failing.url, 'acme', HOUR);
      await expect.poll(() => isFoldDue(database, 0)).toBe(tallies === 'not counted');
      await first.stop();

      await step(-6 * HOUR);
      const node = await startNode(store, {}, options);
      await expect.poll(() => waitOf(node, 'acme'), { timeout: 20 * SECOND }).toBeLessThan(HOUR + MINUTE);
      expect(await waitOf(node, 'acme')).toBeGreaterThan(10 * MINUTE);
    },
  );

  test('after a node has died within a step forward: a retry that an edit made due goes at once', async () => {
    const { store, options, step } = await storeWithClock(name);
    const [first, failing] = [await startNode(store, {}, options), await startReceiver(() => 500)];
    const mended = await startReceiver();
    await failOnce(first, failing.url, 'acme', HOUR);
    const [{ id }] = await first.all('/webhooks/endpoints');
    for (const job of ['clock', 'delivery']) await first.engine.services.platform.supervisor.stop(job);
    first.engine.services.lanes.abandonAll();
    await step(6 * HOUR, first);
    await first.patch(`/webhooks/endpoints/${id}`, { url: mended.url });
    await first.stop();
    expect(mended.requests).toEqual([]);

    await step(-6 * HOUR);
    await startNode(store, {}, options);
    await mended.waitFor(1);
  });

  test('after a node has let go of a lane within a step forward: what waits there goes at once', async () => {
    const { store, options } = await storeWithClock(name);
    const [first, receiver] = [await startNode(store, {}, options), await startReceiver()];
    const { supervisor, database, clock } = first.engine.services.platform;
    await first.createEndpoint({ url: receiver.url });
    await supervisor.stop('delivery');
    await first.publish();
    const later = clock.now() + 6 * HOUR;
    await database.transaction(async ({ db }) => {
      await db.deleteFrom('wakeups').execute();
      await db.updateTable('lanes').set({ node: null, due_at: later, active_until: later }).execute();
    });
    await first.stop();
    expect(receiver.requests).toEqual([]);

    await startNode(store, {}, options);
    await receiver.waitFor(1);
  });

  test.runIf(name === 'postgres')('unknown to every node: a lane that was freed in between falls due', async () => {
    const { store, options } = await storeWithClock(name);
    const [node, receiver] = [await startNode(store, { role: 'api' }, options), await startReceiver()];
    const { database, clock, membership } = node.engine.services.platform;
    await node.createEndpoint({ url: receiver.url });
    const later = clock.now() + 6 * HOUR;
    await database.db.updateTable('lanes').set({ due_at: later, active_until: later }).execute();
    membership.lose();
    const lane = database.db.selectFrom('lanes').select('due_at');
    await expect.poll(async () => (await lane.executeTakeFirstOrThrow()).due_at).toBeLessThan(Date.now() + HOUR);
  });

  test.runIf(name === 'postgres')('a node counts as going by the old time until it renews by the new', async () => {
    const { store, options, step } = await storeWithClock(name);
    const node = await startNode(store, {}, options);
    const { database, keys } = node.engine.services.platform;
    const other = { id: 'node_other', slot: (keys.slot + 500) % 1000, role: 'api', host: 'other' } as const;
    const isAhead = async () => (await listNodes(database)).find(({ id }) => id === other.id)?.isAhead;
    const joined = (await insertNode(database, other)) as Renewal;
    await step(-HOUR);

    await renewNode(database, other.id, false, joined, joined.at);
    expect(await isAhead()).toBe(true);
    const heard = (await renewNode(database, other.id, false, joined, joined.at + SECOND)) as Renewal;
    expect((joined.at - heard.at) / MINUTE).toBeCloseTo(60, 0);
    await renewNode(database, other.id, false, heard, heard.at);
    expect(await isAhead()).toBe(false);
  });

  test('while a node stops: the step is still noticed', async () => {
    const { store, options, step } = await storeWithClock(name);
    const node = await startNode(store, {}, options);
    const { database } = node.engine.services.platform;
    let answer = (_status: number) => {};
    const slow = await startReceiver(
      () =>
        new Promise<number>((resolve) => {
          answer = resolve;
        }),
    );
    await node.createEndpoint({ url: slow.url });
    await node.publish();
    await slow.waitFor(1);
    const stopped = node.stop();
    await step(-HOUR, node);
    await expect.poll(() => readMeta(database, CLOCK_MARK).then(Number)).toBeLessThan(Date.now() - HOUR / 2);
    answer(200);
    await stopped;
  });

  test.runIf(name === 'postgres')('unknown to a node: what it makes due at once is due by the database', async () => {
    const { store, options } = await storeWithClock(name);
    const [node, failing] = [await startNode(store, {}, options), await startReceiver(() => 500)];
    await failOnce(node, failing.url, 'acme', 12 * HOUR);
    const [{ id }] = await node.all('/webhooks/endpoints');
    const { database } = node.engine.services.platform;
    const ahead = Date.now() + 13 * HOUR;
    await database.transaction((tx) => hastenRetries(tx, parseId('ep', id) as string, FIRST_KEY, 1, ahead, ahead));
    expect(await waitOf(node, 'acme')).toBeLessThan(MINUTE);
  });

  test.runIf(name === 'postgres')(
    'as a node starts, whose first time the store never heard: it is noticed',
    async () => {
      const { store, options, step } = await storeWithClock(name);
      await step(6 * HOUR);
      const node = await startNode(store, {}, options);
      const { platform } = node.engine.services;
      await platform.supervisor.stop('clock');
      await platform.supervisor.stop('heartbeat');
      // As it stands between joining and its first mark.
      await deleteMeta(platform.database, CLOCK_MARK);
      platform.beforeCommit = undefined;
      platform.clock.marked(-Infinity);
      platform.clock.now();
      await step(-6 * HOUR);
      await new Timekeeper(platform).start();
      expect(node.logs.filter(({ msg }) => msg.startsWith('the clock went back'))).toMatchObject([
        { seconds: expect.closeTo((6 * HOUR) / SECOND, -2) },
      ]);

      // Another that had the same time does not move the waits again.
      await platform.supervisor.stop('clock');
      platform.beforeCommit = undefined;
      platform.clock.marked(-Infinity);
      platform.clock.now();
      await new Timekeeper(platform).start();
      expect(node.logs.filter(({ msg }) => msg.startsWith('the clock went back'))).toHaveLength(1);
    },
  );

  test('during a test send: its duration stays true', async () => {
    const { store, options, step } = await storeWithClock(name);
    const node = await startNode(store, {}, options);
    const receiver = await startReceiver(() => step(-HOUR, node).then(() => 200));
    const { id } = await node.createEndpoint({ url: receiver.url });
    const { success, duration_ms } = await node.post(`/webhooks/endpoints/${id}/test`);
    expect(success).toBe(true);
    expect(duration_ms).toBeGreaterThanOrEqual(0);
  });

  test('while it runs: each retry keeps its wait, keys do not repeat, and an erasure takes what came before it', async () => {
    const { store, options, step } = await storeWithClock(name);
    const [node, failing] = [await startNode(store, {}, options), await startReceiver(() => 500)];
    const before = await failOnce(node, failing.url, 'before', HOUR);
    const wait = await waitOf(node, 'before');
    const alert = { tenant: 'acme', asset_code: 'XLM', type: 'above', threshold: '1' };
    await node.post('/prices/assets', { code: 'XLM' });
    await node.post('/prices/alerts', alert);
    await node.publish({ tenant: 'acme' });

    await step(-2 * HOUR, node);
    const after = await failOnce(node, failing.url, 'after', HOUR);
    expect(slotOf(after)).not.toBe(slotOf(before));
    await expect.poll(async () => Math.abs((await waitOf(node, 'before')) - wait)).toBeLessThan(MINUTE);
    expect(await waitOf(node, 'after')).toBeGreaterThan(10 * MINUTE);

    // With no worker, the erasure stands after its first step.
    await node.publishMany(600, () => ({ tenant: 'acme' }));
    const { supervisor, tasks } = node.engine.services.platform;
    await supervisor.stop('tasks');
    const { task_id } = await node.delete('/tenants/acme');
    const kept = [await node.publish({ tenant: 'acme' })];
    await step(-HOUR, node);
    kept.push(await node.publish({ tenant: 'acme' }));
    const keptAlert = await node.post('/prices/alerts', alert);
    supervisor.start(tasks);
    await expect.poll(() => node.get(`/tasks/${task_id}`)).toMatchObject({ finished: true, done: 601 });
    expect((await node.all('/events?tenant=acme')).map(({ id }) => id)).toEqual(kept.map(({ id }) => id));
    expect((await node.all('/prices/alerts?tenant=acme')).map(({ id }) => id)).toEqual([keptAlert.id]);
  });
});

test.each(['dlq/replay', 'dlq/discard', 'backfill'])(
  '%s takes what bears a time that is about to come again',
  async (action) => {
    let now = Date.now();
    const node = await startNode('sqlite', {}, { clock: { ...systemClock, now: () => now } });
    const { url } = await startReceiver(() => 500);
    await node.createEndpoint({ url, retry: { max_attempts: 1 } });
    await node.publish();
    await expect.poll(() => node.all('/webhooks/deliveries')).toMatchObject([{ status: 'dead_letter' }]);
    const { id } = await node.createEndpoint({ url });
    now -= SECOND / 2;
    const answer = await (action === 'backfill'
      ? node.post(`/webhooks/endpoints/${id}/backfill`, { since: '2020-01-01T00:00:00Z' })
      : node.post(`/webhooks/${action}`, { filter: {} }));
    expect(answer.count).toBe(1);
  },
);

test('a step back that is dealt with only after the clock went forward again marks that time', async () => {
  const clock = movableClock();
  const node = await startNode('sqlite', {}, { clock });
  const { supervisor, database, keys, hints } = node.engine.services.platform;
  await supervisor.stop('clock');
  const step = { byMs: HOUR, noticedAt: clock.now(), after: { event: FIRST_KEY, endpoint: FIRST_KEY } };
  clock.advance(HOUR);
  const task = { key: keys.next(), kind: 'clock_step', tenant: null, total: null, done: 0, finished_at: null };
  await database.transaction((tx) => insertTask(tx, { ...task, progress: JSON.stringify(step) }));
  hints.announce('tasks');
  await expect.poll(() => readMeta(database, CLOCK_MARK).then(Number)).toBeGreaterThan(Date.now() + HOUR / 2);
});

test('a task that waits for a node to go does not wait for the next poll too', async () => {
  let isAsleep = false;
  const after: Clock['after'] = (ms, callback, argument) => {
    const isPoll = ms === 3 * SECOND;
    isAsleep ||= isPoll;
    return systemClock.after(isPoll ? HOUR : ms, callback, argument);
  };
  const node = await startNode('sqlite', {}, { clock: { ...systemClock, after } });
  const { tasks, database, hints } = node.engine.services.platform;
  let [steps, hasGone] = [0, false];
  const kind = tasks.define<number>('waiting', async () => {
    [steps, isAsleep] = [steps + 1, false];
    return { done: 0, next: hasGone ? null : 0, isWaiting: !hasGone };
  });
  await database.transaction((tx) => kind.start(tx, 0));
  await expect.poll(() => steps > 1 && isAsleep).toBe(true);
  const before = steps;
  hasGone = true;
  hints.announce('nodes');
  await expect.poll(() => steps).toBe(before + 1);
});

test('a retry that is not stored yet goes back with the clock', () => {
  const clock = movableClock();
  const results = new ResultQueue({} as Session, clock);
  results.add({ dueAt: clock.now() + MINUTE } as Result);
  clock.advance(-HOUR);
  expect(Math.abs((results.next()[0].dueAt as number) - clock.now() - MINUTE)).toBeLessThan(10 * SECOND);
});
