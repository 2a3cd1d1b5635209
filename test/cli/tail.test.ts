import { expect, test } from 'vitest';
import { EventFollower } from '../../src/cli/tail.js';
import { createClient } from '../../src/client/index.js';
import { HOUR, isoTime, MINUTE, systemClock } from '../../src/common/clock.js';
import { movableClock, STORES, startNode } from '../support/node.js';
import { commandFor } from './support.js';

async function typesFrom(follower: EventFollower) {
  const types = [];
  for await (const events of follower.poll()) types.push(...events.map((event) => event.type));
  return types;
}

test('tail prints each matching event once, in order, through a burst and a restart', async () => {
  const node = await startNode('sqlite');
  const earlier = await node.publishMany(5);
  const tail = commandFor(node).start(['tail', '--json', '-n', '2', '--tenant', 'default']);
  await tail.waitFor('stderr', /Waiting for events/);
  await node.stop();
  await tail.waitFor('stderr', /Waiting for it/);
  const elsewhere = await startNode(node.store);
  await elsewhere.publish({ tenant: 'other' });
  const missed = await elsewhere.publishMany(3000);
  await elsewhere.stop();
  const restarted = await startNode(node.store, { port: Number(new URL(node.url).port) });
  const last = await restarted.publish();
  await tail.waitFor('stdout', new RegExp(`${last.id}.*\n`));
  const { code, stdout } = await tail.stop();
  const printed = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).id);
  expect(printed).toEqual([...earlier.slice(3), ...missed, last].map(({ id }) => id));
  expect(code).toBe(0);
});

test.skipIf(!STORES.includes('postgres'))('an event that commits minutes after newer ones is not missed', async () => {
  const node = await startNode('postgres');
  let skipped = 0;
  const clock = { ...systemClock, monotonic: () => performance.now() + skipped };
  const client = createClient({ url: node.url, apiKey: node.key });
  const me = async () => ({ ...(await client.keys.me()), now: isoTime(Date.now() + skipped) });
  const follower = new EventFollower({ ...client, keys: { ...client.keys, me } }, {}, clock);
  const poll = () => typesFrom(follower);
  await follower.start(0);
  const { platform, publisher } = node.engine.services;
  await platform.database.transaction(async (tx) => {
    const late = { tenant: 'default', type: 'late', idempotencyKey: null, orderingKey: null, data: Buffer.from('1') };
    await publisher.publishIn(tx, [late]);
    await node.publish({ type: 'prompt' });
    expect(await poll()).toEqual(['prompt']);
    skipped = 5 * MINUTE;
    expect(await poll()).toEqual([]);
  });
  skipped = 11 * MINUTE;
  expect([await poll(), await poll()]).toEqual([['late'], []]);
});

test('after the clock is set back, new events are printed, and those from before are not printed again', async () => {
  const clock = movableClock();
  const node = await startNode('sqlite', {}, { clock });
  const follow = () => new EventFollower(createClient({ url: node.url, apiKey: node.key }), {}, systemClock);
  const [running, startedLater] = [follow(), follow()];
  clock.advance(HOUR);
  await node.publish({ type: 'before.start' });
  await running.start(0);
  clock.advance(20 * MINUTE);
  await node.publish({ type: 'printed' });
  expect(await typesFrom(running)).toEqual(['printed']);
  await node.publish({ type: 'before.step' });
  clock.advance(-80 * MINUTE);
  await node.publish({ type: 'after.step' });
  expect(await typesFrom(running)).toEqual(['before.step', 'after.step']);
  expect(await startedLater.start(10)).toMatchObject([{ type: 'after.step' }]);
  for (const type of ['soon', 'past.the.first', 'past.all']) {
    await node.publish({ type });
    clock.advance(50 * MINUTE);
    expect([await typesFrom(running), await typesFrom(startedLater)]).toEqual([[type], [type]]);
  }
});
