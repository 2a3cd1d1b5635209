import { expect, test } from 'vitest';
import type { Clock } from '../../src/common/clock.js';
import { Pace } from '../../src/delivery/pull/pace.js';

/** A node with news for twenty endpoints every `everyMs`, until `newsUntil`. Its time passes only in a sleep. */
function busyNode(everyMs: number, newsUntil = Infinity) {
  const endpoints = Array.from({ length: 20 }, (_, n) => `ep${n}`);
  const commits = { isIdle: true };
  let now = 0;
  function pass(ms: number) {
    for (const end = now + ms; now < end; ) if (++now % everyMs === 0 && now <= newsUntil) pace.noteNews(endpoints);
  }
  const clock = { monotonic: () => now, sleep: (ms: number) => Promise.resolve(ms).then(pass), soon: setImmediate };
  const pace = new Pace(clock as unknown as Clock, commits);
  const handOut = (endpoint: string, isCaughtUp: boolean, leaseMs = 30_000) => {
    const lease = { key: 'lease', at: 0, until: leaseMs, events: [] };
    pace.noteHandout(endpoint, { isCaughtUp, grants: [{ lease, tests: [] }] });
  };
  async function ackMs(endpoint: string, lease = 'lease', list = 'done') {
    const began = now;
    await pace.beforeAck(endpoint, { done: [], failed: [], [list]: [{ lease, event: 'event' }] });
    return now - began;
  }
  for (const endpoint of endpoints) handOut(endpoint, false);
  pass(1000);
  return { pace, commits, pass, handOut, ackMs };
}

test('only a long poll of a consumer that has caught up on a busy node is made to pause', async () => {
  const { pace, handOut } = busyNode(2);
  handOut('ep0', true);
  handOut('ep1', false);
  expect([await pace.beforePull('ep1', 9000), await pace.beforePull('new', 9000)]).toEqual([0, 0]);
  expect(await pace.beforePull('ep0', 0)).toBe(0);
  expect(await pace.beforePull('ep0', 30)).toBe(30);

  const calm = busyNode(500);
  calm.pass(20);
  calm.handOut('ep0', true);
  expect(await calm.pace.beforePull('ep0', 9000)).toBe(0);
});

test('those that were answered one after another come back together, within 150 ms', async () => {
  const { pace, handOut, pass } = busyNode(2);
  handOut('ep0', true);
  pass(40);
  handOut('ep1', true);
  expect(await Promise.all([pace.beforePull('ep0', 9000), pace.beforePull('ep1', 9000)])).toEqual([110, 110]);
});

test('a pause ends when nothing more is coming, unless a commit is under way', async () => {
  for (const isIdle of [true, false]) {
    const { pace, commits, handOut } = busyNode(2, 1050);
    commits.isIdle = isIdle;
    handOut('ep0', true);
    expect(await pace.beforePull('ep0', 9000)).toBe(isIdle ? 60 : 150);
  }
});

test('an acknowledgement waits only if its lease is new and long, and it reports no failure', async () => {
  const { handOut, ackMs } = busyNode(2);
  handOut('ep0', true);
  handOut('ep1', true, 1000);
  expect([await ackMs('ep1'), await ackMs('ep0', 'older'), await ackMs('ep0', 'lease', 'failed')]).toEqual([0, 0, 0]);
  expect(await ackMs('ep0')).toBe(75);
});
