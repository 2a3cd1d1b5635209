import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { socketLimits } from '../../src/common/flow/descriptors.js';
import { SharedLimit, SharedTime } from '../../src/common/flow/sharing.js';

afterEach(() => vi.useRealTimers());

function fill(limit: SharedLimit, tenant: string, amount = 1) {
  let held = 0;
  while (limit.tryTake(tenant, amount)) held += amount;
  return held;
}

test('a tenant alone gets half, and ten in a row leave a twentieth', () => {
  const limit = new SharedLimit(10_000);
  expect(fill(limit, 'first')).toBe(5000);
  for (let n = 1; n < 10; n++) fill(limit, `tenant ${n}`);
  expect(limit.total - limit.used).toBeGreaterThan(500);
});

test('whatever twenty tenants take and give back, the whole holds and a newcomer gets in', () => {
  const step = fc.record({ tenant: fc.nat(19), amount: fc.integer({ min: 1, max: 33 }), isGreedy: fc.boolean() });
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const limit = new SharedLimit(6144);
    const held = Array(20).fill(0);
    for (const { tenant, amount, isGreedy } of steps) {
      if (isGreedy) held[tenant] += fill(limit, String(tenant), amount);
      else limit.giveBack(String(tenant), held.splice(tenant, 1, 0)[0]);
      expect(limit.used).toBe(held.reduce((sum, amount) => sum + amount));
      expect(held[tenant]).toBeLessThanOrEqual(3072);
      expect(limit.hasRoom('newcomer', 1)).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('among hundreds of tenants that come and go, each is judged by what it holds itself', () => {
  const total = 6144;
  const range = { first: fc.nat(900), count: fc.integer({ min: 1, max: 500 }) };
  const step = fc.record({ ...range, amount: fc.integer({ min: 1, max: 9 }), isLeaving: fc.boolean() });
  let refusedForShare = 0;
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    const limit = new SharedLimit(total);
    const held = Array(1400).fill(0);
    let used = 0;
    for (const { first, count, amount, isLeaving } of steps) {
      const misjudged = [];
      for (let n = first; n < first + count; n++) {
        const free = total - used - amount;
        const isAllowed = free >= amount && (held[n] === 0 || held[n] + amount <= (2 * free * free) / total);
        if (isLeaving) limit.giveBack(`${n}`, held[n]);
        else if (limit.tryTake(`${n}`, amount) !== isAllowed) misjudged.push(n);
        else if (!isAllowed && free >= amount) refusedForShare++;
        const change = isLeaving ? -held[n] : isAllowed ? amount : 0;
        held[n] += change;
        used += change;
      }
      expect([misjudged, limit.used]).toEqual([[], used]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
  expect(refusedForShare).toBeGreaterThan(1000);
});

test.each([256, 1024, 20_000])('sockets leave a sixth of %d descriptors for all else', (descriptors) => {
  const sockets = Object.values(socketLimits(descriptors));
  expect(sockets.reduce((sum, count) => sum + count)).toBeLessThan((descriptors * 5) / 6);
});

/** Tenants that always have work, on simulated time. */
async function crowd(count: number, sliceMs: number) {
  vi.useFakeTimers();
  const time = new SharedTime({ ...systemClock, monotonic: () => Date.now() }, { next: async () => undefined });
  const worked = Array(count).fill(0);
  for (const tenant of worked.keys()) {
    const slices = time.slices(String(tenant), () => false);
    void (async () => {
      for (;;) {
        await slices.next();
        await new Promise((resolve) => setTimeout(resolve, sliceMs));
        worked[tenant] += sliceMs;
      }
    })();
  }
  await vi.advanceTimersByTimeAsync(20_000);
  return { time, worked };
}

test.each([1, 10, 50])('%d greedy tenants get equal time, and about a third of it together', async (count) => {
  const { worked } = await crowd(count, 10);
  expect(Math.max(...worked) - Math.min(...worked)).toBeLessThanOrEqual(40);
  const part = worked.reduce((sum, ms) => sum + ms) / 20_000;
  expect(part).toBeGreaterThan(0.2);
  expect(part).toBeLessThan(0.42);
});

test('a tenant does not pay for a minute in which the process stood still', async () => {
  const { time } = await crowd(0, 10);
  const slices = time.slices('unlucky', () => false);
  await slices.next();
  vi.setSystemTime(Date.now() + 60_000);
  const started = vi.fn();
  void slices.next().then(started);
  await vi.advanceTimersByTimeAsync(3000);
  expect(started).toHaveBeenCalled();
});

test('a newcomer waits for nobody’s backlog, and a slice that never ends keeps nobody out', async () => {
  const { time } = await crowd(10, 10);
  for (const tenant of ['stuck', 'stuck too']) void time.slices(tenant, () => false).next();
  const started = vi.fn();
  void time
    .slices('newcomer', () => false)
    .next()
    .then(started);
  await vi.advanceTimersByTimeAsync(200);
  expect(started).toHaveBeenCalled();
});
