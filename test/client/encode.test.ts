import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseWithExactData } from '../../src/client/decode.js';
import { encodeJson } from '../../src/client/encode.js';
import { RawJson } from '../../src/client/index.js';

it('writes plain values as JSON.stringify does, and reads raw ones back', () => {
  const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
    expect(encodeJson(value)).toBe(JSON.stringify(value));
    const event = { id: 'evt_1', data: new RawJson(JSON.stringify(value, null, 1)) };
    expect(parseWithExactData(encodeJson({ data: [event, event] }))).toEqual({ data: [event, event] });
    // A batch.
    expect(parseWithExactData(encodeJson([event, null, event]))).toEqual([event, null, event]);
  });
  fc.assert(property, { seed: 8, numRuns: 300 });
});

it('writes what a value stands for, and not its wrapper', () => {
  const price = { toJSON: () => new RawJson('1.10') };
  expect(encodeJson([price, Object(1), Object(true), Object('a')])).toBe('[1.10,1,true,"a"]');
});

it.runIf(JSON.rawJSON)('keeps the digits of a JSON.rawJSON', () => {
  expect(encodeJson([JSON.rawJSON('1.10'), { rawJSON: '1' }])).toBe('[1.10,{"rawJSON":"1"}]');
});

const cycle = { next: {} };
cycle.next = { back: cycle };

it.each([
  [{ n: 1n }, 'data.n: is a BigInt'],
  [[1, undefined], 'data.1: is undefined'],
  [{ n: Number.NaN }, 'data.n: is NaN'],
  [() => {}, 'data: is a function'],
  [new Map([['a', 1]]), 'data: is a Map'],
  [Promise.resolve(1), 'data: is a Promise'],
  [Object.assign(new Error('lost'), { code: 1 }), 'data: is of the type Error'],
  [new ArrayBuffer(2), 'data: is of the type ArrayBuffer'],
  [/a/, 'data: is of the type RegExp'],
  [new Date('x'), 'data: is an invalid Date'],
  [cycle, 'data.next.back: refers to an object that contains it'],
  [JSON.parse('['.repeat(600) + ']'.repeat(600)), 'is nested too deep'],
  [new RawJson('1,"tenant":"other"'), 'data: is not valid JSON'],
  [new RawJson('"\ud800"'), 'data: holds half of a surrogate pair'],
])('refuses what JSON would lose: case %#', (data, message) => {
  expect(() => encodeJson({ data })).toThrow(message);
});
