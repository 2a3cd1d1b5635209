import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FairQueue, Fifo } from '../../src/common/flow/queues.js';

test('a queue holds what an array would, as it wraps, grows and gives up its room', () => {
  const count = fc.oneof(fc.nat(9), fc.integer({ min: 500, max: 1500 }));
  const step = fc.tuple(fc.constantFrom('push', 'push', 'unshift', 'shift', 'shift', 'drain'), count);
  let longest = 0;
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    const [queue, model] = [new Fifo<number>(), [] as number[]];
    let next = 0;
    for (const [action, length] of steps) {
      if (action === 'drain') expect(queue.drain()).toEqual(model.splice(0));
      else if (action === 'shift') {
        const take = (from: typeof queue | typeof model) => Array.from({ length }, () => from.shift()).join();
        expect(take(queue)).toBe(take(model));
      } else {
        for (const end = next + length; next < end; next++) for (const to of [queue, model]) to[action](next);
      }
      const andOneMore = Array.from({ length: model.length + 1 }, (_, index) => queue.at(index));
      expect([queue.size, queue.peek(), andOneMore.join()]).toEqual([model.length, model[0], [...model, ''].join()]);
      longest = Math.max(longest, queue.size);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
  expect(longest).toBeGreaterThan(4096);
});

test('hundreds of groups that come and go take turns, each with its own items in order', () => {
  const range = { first: fc.nat(900), count: fc.integer({ min: 1, max: 500 }) };
  const step = fc.record({ action: fc.constantFrom('push', 'unshift', 'shift'), ...range });
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    const queue = new FairQueue<number>();
    // A map keeps the order in which its names were added, which is that of the turns.
    const model = new Map<string, number[]>();
    const shiftModel = () => {
      const [turn] = model;
      if (!turn) return undefined;
      const [group, items] = turn;
      model.delete(group);
      if (items.length > 1) model.set(group, items.slice(1));
      return items[0];
    };
    const expectShifts = (length: number) =>
      expect(Array.from({ length }, () => queue.shift()).join()).toBe(Array.from({ length }, shiftModel).join());
    let next = 0;
    for (const { action, first, count } of steps) {
      if (action === 'shift') expectShifts(2 * count);
      else {
        for (let n = first; n < first + count; n++, next++) {
          const items = model.get(`${n}`) ?? [];
          items[action](next);
          model.set(`${n}`, items);
          queue[action](`${n}`, next);
        }
      }
      expect(queue.isEmpty).toBe(model.size === 0);
    }
    expectShifts(next + 1);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
