import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Condition, compileFilter, conditionSchema, PayloadReader } from '../../src/endpoints/filter.js';

const DATA = `{"n": 1.10, "text": "abc", "digits": "12", "yes": true, "none": null, "items": [{"sku": "A"}], "object": {},
  "twice": 1, "twice": 2, "\\u0065scaped": 1, "__proto__": 5}`;

function holds(data: string, path: string, op: Condition['op'], value?: Condition['value']) {
  return compileFilter([{ path, op, value }])(new PayloadReader(Buffer.from(data)));
}

test.each<[string, Condition['op'], Condition['value'], boolean]>([
  ['n', 'eq', 1.1, true],
  ['n', 'eq', '1.100', true],
  ['n', 'ne', 1.1, false],
  ['n', 'prefix', '1', false],
  ['digits', 'gt', 9, true],
  ['text', 'eq', 'abc', true],
  ['text', 'lt', 1, false],
  ['text', 'prefix', 'ab', true],
  ['text', 'in', [1, 'abc'], true],
  ['yes', 'eq', 'true', false],
  ['yes', 'eq', true, true],
  ['none', 'eq', null, true],
  ['none', 'exists', undefined, true],
  ['missing', 'eq', null, false],
  ['missing', 'ne', 1, true],
  ['missing', 'exists', false, true],
  ['object', 'eq', null, false],
  ['items.0.sku', 'eq', 'A', true],
  ['items.1.sku', 'exists', true, false],
  ['items.length', 'exists', true, false],
  ['text.0', 'exists', true, false],
  ['constructor', 'exists', true, false],
  ['__proto__', 'eq', 5, true],
  ['twice', 'eq', 2, true],
  ['escaped', 'lte', 1, true],
])('%s %s %j is %s', (path, op, value, expected) => {
  expect(holds(DATA, path, op, value)).toBe(expected);
});

test('integers of any size compare as BigInt does', () => {
  const property = fc.property(fc.bigInt(), fc.bigInt({ min: -2n, max: 2n }), (bound, step) => {
    const results = (['eq', 'ne', 'gt', 'gte', 'lt', 'lte'] as const).map((op) =>
      holds(`[${bound + step}]`, '0', op, `${bound}`),
    );
    expect(results).toEqual([step === 0n, step !== 0n, step > 0n, step >= 0n, step < 0n, step <= 0n]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a condition that can be saved gives a verdict on any payload', () => {
  const values = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom('1e99999999999999999999', '-0', undefined));
  const ops = fc.constantFrom('eq', 'ne', 'gt', 'lte', 'in', 'prefix', 'exists');
  const paths = fc.constantFrom('0', '0.0', 'a', 'a.1');
  const payloads = fc.json().chain((json) => fc.constantFrom(json, `[${json}]`, `{"a":${json}}`));
  const property = fc.property(fc.record({ path: paths, op: ops, value: values }), payloads, (condition, data) => {
    const { data: saved } = conditionSchema.safeParse(condition);
    fc.pre(saved !== undefined);
    expect(holds(data, condition.path, saved.op, saved.value)).toBeTypeOf('boolean');
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
