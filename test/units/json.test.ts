import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SurehookError } from '../../src/common/errors.js';
import { parseStrictJson } from '../../src/common/json/document.js';
import { RawJson, stringifyWithRaw } from '../../src/common/json/raw-json.js';
import { skipString } from '../../src/common/json/scanner.js';
import { parseBatch, parseEvent } from '../../src/events/envelope.js';

const PIECES = [
  ...'{}[]:,"\\ \t\n\r\f-+.eE019u/ab\0\x7fé',
  'true',
  'null',
  'false',
  '"a"',
  '\\u00e9',
  '\\ud800',
  '"a":',
];
const soup = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => Buffer.from(pieces.join('')));
const valid = fc
  .tuple(fc.jsonValue(), fc.constantFrom(0, 1, '\t'))
  .map(([value, gap]) => Buffer.from(JSON.stringify(value, null, gap)));
const damaged = fc
  .tuple(valid, fc.nat(), fc.uint8Array({ maxLength: 2 }), fc.nat(2))
  .map(([bytes, position, added, removed]) => {
    const at = position % bytes.length;
    return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  });

function isJson(bytes: Buffer) {
  try {
    JSON.parse(bytes.toString());
    return isUtf8(bytes);
  } catch {
    return false;
  }
}

/** Undefined for a refusal, which must be one that is meant for the caller. */
function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    expect(error).toBeInstanceOf(SurehookError);
    return undefined;
  }
}

test('the envelope accepts as data exactly what JSON.parse accepts, and keeps its bytes', () => {
  const property = fc.property(fc.oneof(soup, valid, damaged), (data) => {
    const event = Buffer.concat([Buffer.from('{"type":"a","data":'), data, Buffer.from('}')]);
    const expected = isJson(data) ? data.toString().trim() : undefined;
    expect(attempt(() => parseEvent(event).data.toString())).toBe(expected);
    if (expected) expect(parseBatch(Buffer.from(`{"events":[${event}]}`))[0].data.toString()).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 20_000 });
});

test('strict parsing agrees with JSON.parse wherever it accepts', () => {
  const property = fc.property(fc.oneof(soup, valid, damaged), (bytes) => {
    const parsed = attempt(() => ({ value: parseStrictJson(bytes) }));
    const asNumbers = (_: string, value: unknown) =>
      typeof value === 'string' && isJson(Buffer.from(value)) && /^-?\d/.test(value) ? Number(value) : value;
    if (parsed)
      expect(JSON.stringify(parsed.value, asNumbers)).toBe(JSON.stringify(JSON.parse(bytes.toString()), asNumbers));
    if (!isJson(bytes)) expect(parsed).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

test('strict parsing never rounds a number', () => {
  const numbers = '[1.10, 1e3, 0.0, 0.30000000000000004, 9007199254740993, 0.1000000000000000001, 1e400, 1e-400]';
  expect(parseStrictJson(Buffer.from(numbers))).toEqual([
    ...[1.1, 1000, 0, 0.30000000000000004],
    ...['9007199254740993', '0.1000000000000000001', '1e400', '1e-400'],
  ]);
});

test('raw JSON is written as it is, and all else as JSON.stringify would', () => {
  const property = fc.property(fc.jsonValue(), (value) => {
    expect(stringifyWithRaw({ value, none: undefined, raw: [new RawJson('1.10')] })).toBe(
      `{"value":${JSON.stringify(value)},"raw":[1.10]}`,
    );
  });
  fc.assert(property, { seed: 1 });
});

test('a string ends where JSON.parse says, whatever byte stands at whichever place of a word', () => {
  const accepts = (check: () => unknown) => {
    try {
      return check() !== false;
    } catch {
      return false;
    }
  };
  const texts = Array.from({ length: 256 * 4 }, (_, n) => 'x'.repeat(n % 4) + String.fromCharCode(n >> 2)).flatMap(
    (start) => [...'\0 !"#[\\]n\x80\xa2\xdc\xff'].map((next) => `"${start}${next}nnnn"`),
  );
  const differing = texts.filter(
    (text) =>
      accepts(() => skipString(Buffer.from(text, 'latin1'), 0) === text.length) !== accepts(() => JSON.parse(text)),
  );
  expect(differing).toEqual([]);
});
