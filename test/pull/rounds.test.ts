import { describe, expect, test, vi } from 'vitest';
import { parseReceipt } from '../../src/delivery/pull/leases.js';
import { Round } from '../../src/delivery/pull/round.js';
import { lockPullRows } from '../../src/storage/queue/pull-store.js';
import { State } from '../../src/storage/sql/schema.js';
import type { Json } from '../support/api.js';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { idsOf, pullEndpoint } from './support.js';

type Puller = Awaited<ReturnType<typeof pullEndpoint>>;

/** Calls that are made in one turn share a round. */
function callsOf({ engine }: TestNode) {
  const { pulls } = engine.services;
  return {
    pull: ({ key, endpoint }: Puller, max = 1000, leaseMs?: number): Promise<Json[]> =>
      pulls.pull(key, endpoint.tenant, { max, leaseMs, waitMs: 0 }, undefined),
    async ack({ key, endpoint }: Puller, messages: Json[]) {
      const done = messages.map(({ receipt }) => parseReceipt(receipt) as Json);
      return (await pulls.acknowledge(key, endpoint.tenant, { done, failed: [] })).size;
    },
  };
}

/** Gives the number of endpoints in each round that `work` takes. */
async function roundsOf<T>(work: () => Promise<T>): Promise<[number[], T]> {
  const serve = vi.spyOn(Round.prototype, 'serve');
  try {
    const result = await work();
    return [serve.mock.calls.map(([calls]) => calls.length), result];
  } finally {
    serve.mockRestore();
  }
}

/** Makes it healthy and caught up, so that its next messages are kept in memory and settled unread. */
async function warmUp(puller: Puller) {
  await puller.publish();
  await puller.ack(await puller.pull());
  await puller.publish();
  await puller.ack(await puller.pull());
}

describe.each(STORES)('rounds of pull endpoints on %s', (store) => {
  test('endpoints share a round and keep their own leases, and a large one is served alone', async () => {
    const node = await startNode(store);
    const { pull, ack } = callsOf(node);
    const twins = await Promise.all(Array.from({ length: 6 }, () => pullEndpoint(node, 'twins')));
    const [large, deleted] = [await pullEndpoint(node, 'large'), await pullEndpoint(node, 'deleted')];
    await node.delete(deleted.path);
    const ids = (await twins[0].publish(3)).map(({ id }) => id);
    await large.publish(900);
    const held = await pull(twins[0], 2);

    const [leasing, [refusal, many, ...answers]] = await roundsOf(() =>
      Promise.all([pull(deleted).catch((error) => error.status), pull(large), ...twins.map((twin) => pull(twin))]),
    );
    // Any other may be served alone too, if its owner has its row just then.
    expect([leasing.slice(0, 2), refusal, many.length]).toEqual([[8, 1], 404, 900]);
    expect(answers.map(idsOf)).toEqual([ids.slice(2), ids, ids, ids, ids, ids]);

    // The second has a receipt of the first, which is no receipt there.
    const acknowledged = [[...held, ...answers[0]], held, ...answers.slice(2)];
    const [settling, late] = await roundsOf(() => Promise.all(twins.map((twin, n) => ack(twin, acknowledged[n]))));
    expect([settling[0], late]).toEqual([6, [0, 2, 0, 0, 0, 0]]);
    expect((await twins[0].deliveries('pending', 3)).map((one) => one.endpoint_id)).toEqual(
      ids.map(() => twins[1].endpoint.id),
    );
  });

  test('what is remembered of a message never overrules the store', async () => {
    const node = await startNode(store);
    const { pull, ack } = callsOf(node);
    const { database } = node.engine.services.platform;
    const [one, other] = [await pullEndpoint(node, 'one'), await pullEndpoint(node, 'other')];
    await Promise.all([warmUp(one), warmUp(other)]);
    const events = await one.publish(2);
    await node.delete(`/events/${events[0].id}`);
    await other.publish();
    const [held, othersHeld] = await Promise.all([pull(one), pull(other)]);
    expect(idsOf(held)).toEqual([events[1].id]);

    // As if another node had tried it, and it had been replayed.
    const fresh = database.db
      .updateTable('deliveries')
      .where('state', '=', State.fresh)
      .where('endpoint', '=', one.key);
    await fresh.set({ attempt_count: 1, attempts_before: 1 }).execute();
    expect(await Promise.all([ack(one, held), ack(other, othersHeld)])).toEqual([0, 0]);
    expect((await one.deliveries('delivered', 3)).map(({ attempt_count }) => attempt_count)).toEqual([2, 1, 1]);
    await other.deliveries('delivered', 3);
    await expect.poll(() => (node.engine.services as Json).recentMessages.bytes.used).toBe(0);
  });

  test("a short lease runs out in time although the lane's owner has planned for a long one", async () => {
    const node = await startNode(store);
    const { pull } = callsOf(node);
    const puller = await pullEndpoint(node, 'a', { retry: { max_attempts: 1 } });
    await puller.publish(2);
    await pull(puller, 1, 60_000);
    await expect.poll(() => node.engine.services.lanes.plannedAt(puller.key) - Date.now()).toBeLessThan(61_000);
    await pull(puller, 1, 100);
    await puller.deliveries('dead_letter', 1);
  });
});

test.runIf(STORES.includes('postgres'))('an endpoint whose row is held elsewhere holds up no other', async () => {
  const node = await startNode('postgres');
  const { pull } = callsOf(node);
  const [locked, free] = [await pullEndpoint(node, 'locked'), await pullEndpoint(node, 'free')];
  await Promise.all([locked.publish(), free.publish()]);
  const { waiting } = await node.engine.services.platform.database.transaction(async (tx) => {
    await lockPullRows(tx, [locked.key], 'wait');
    const waiting = pull(locked);
    expect(await pull(free)).toHaveLength(1);
    expect(await pull(free)).toEqual([]);
    return { waiting };
  });
  expect(await waiting).toHaveLength(1);
});
