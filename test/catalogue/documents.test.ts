import { Validator as OpenApiValidator } from '@seriousme/openapi-schema-validator';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Description } from '../../src/catalogue/description.js';
import { parseText, yamlOf } from '../../src/catalogue/documents/text.js';
import { readWebhooks, writeWebhooks } from '../../src/catalogue/documents/webhooks.js';
import { ExactNumbers } from '../../src/catalogue/schemas/numbers.js';
import type { SurehookError } from '../../src/common/errors.js';
import { SHOP } from './shop.js';

function read(text: string | Buffer) {
  const numbers = new ExactNumbers('spelling');
  return [...readWebhooks(parseText(Buffer.from(text), numbers), numbers)].map(([, type]) => type);
}

function write(types: object[], format: string) {
  const numbers = new ExactNumbers('spelling');
  const document = writeWebhooks(types as Description[], numbers);
  return format === 'json' ? numbers.stringify(document) : yamlOf(document, numbers);
}

test('a document as people keep it gives schemas that stand alone, and exact examples', () => {
  const [paid, moved, ping] = read(SHOP);
  expect(paid).toMatchObject({ type: 'orders/paid', description: 'An order was paid', validate: true });
  expect(paid.examples).toEqual(['{"id":12345678901234567891,"total":1.10,"day":"2027-01-31","country":"no"}']);
  expect(paid.schema).toContain('"maximum":18446744073709551615');
  expect(JSON.parse(paid.schema as string)).toMatchObject({
    properties: {
      parent: { $ref: '#' },
      category: { $ref: '#/$defs/Category' },
      total: { type: 'number', minimum: 0 },
    },
    $defs: { Category: { properties: { within: { $ref: '#/$defs/Category' } } } },
  });
  expect(moved).toMatchObject({ type: 'jira:moved', deprecated: true, examples: ['{"to":"done"}'] });
  expect(JSON.parse(moved.schema as string).properties.to).toEqual({ $ref: '#/$defs/state' });
  expect(ping).toMatchObject({ type: 'ping', description: '', schema: null, examples: [], validate: undefined });
});

test.each([
  ['a byte-order mark and CRLF', `\ufeff${SHOP.replaceAll('\n', '\r\n')}`],
  ['CR alone', SHOP.replaceAll('\n', '\r')],
  ['x-webhooks', SHOP.replace('\nwebhooks:', '\nx-webhooks:').replace('3.1.0', '3.0.3')],
  ['markers and comments', `# Ours\n---\n${SHOP}\n...\n`],
])('it reads the same with %s', (_, text) => {
  expect(read(text)).toEqual(read(SHOP));
});

test('an alias means the nearest anchor of its name before it, in a merge too', () => {
  const text = 'a: &x {n: 1}\nb: *x\nc: &x {m: 2}\nd: {<<: *x, <<: &y {o: 3}}\ne: *y';
  expect(parseText(Buffer.from(text), new ExactNumbers())).toMatchObject({
    b: { n: 1 },
    d: { m: 2, o: 3 },
    e: { o: 3 },
  });
});

const aliases = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');

test.each([
  ['', /^body: must be an OpenAPI document/],
  ['{"openapi": "3.1.0", "paths": {}}', /^body: must be an OpenAPI document/],
  ['webhooks:\n  a: [1\n  b: 2', /^body: is neither JSON nor YAML: .* at line 3/],
  ['webhooks: {}\n---\nwebhooks: {}', /several documents/],
  [Buffer.from('\ufeffwebhooks: {}', 'utf16le'), /Save the document as UTF-8/],
  ['webhooks: {a: {summary: x}}', /^webhooks.a: must have an operation/],
  ['webhooks: {a: {$ref: "https://example.com/a.yaml"}}', /^webhooks.a.\$ref: .*Nothing is fetched/],
  ['webhooks: {a: {$ref: "#/webhooks/a"}}', /^webhooks.a.\$ref: .*circle/],
  ['webhooks: {a: {post: {}}}\nx-webhooks: {a: {post: {}}}', /^x-webhooks.a: describes a a second time/],
  ['{"webhooks": {"a": {"post": {}}, "\\u0061": {"post": {}}}}', /^webhooks.a: appears twice/],
  ['\ufeff {"webhooks": {}, "tags": [{"é": 1}, {"é": 1, "é": 2}]}', /^tags.1.é: appears twice/],
  ['webhooks:\n  a: {post: {}}\n  a: {post: {}}', /must be unique at line 3/],
  ['x:\n  200: a\n  "200": b', /must be unique at line 3/],
  ['x: *late\ny: &late 1', /Unresolved alias.*late/],
  ['{"webhooks": {\n// Ours\n"a": {"post": {}}}}', /JSON has no comments.*Ours/],
  ['{"webhooks": {}, "version": 1 /* Soon 2 */}', /JSON has no comments/],
  ['webhooks: &all {a: *all}', /^webhooks.a.a.*alias of itself/],
  ['x: .inf', /^x: is no number/],
  [`a0: &a0 ${'x'.repeat(10_000)}\n${aliases}`, /too large once its aliases/],
])('a bad document is a 400 that names the cause (%#)', (text, message) => {
  const refusal: Partial<SurehookError> = { status: 400, message: expect.stringMatching(message) };
  expect(() => read(text)).toThrow(expect.objectContaining(refusal));
});

test.each(['json', 'yaml'])(
  'an export as %s is OpenAPI 3.1 whose references resolve, and imports to the same',
  async (format) => {
    const types = read(SHOP).map((type) => ({ ...type, validate: !!type.validate, archived: false }));
    const text = write(types, format);
    expect(read(text)).toEqual(types);
    expect(await new OpenApiValidator().validate(parseText(Buffer.from(text), new ExactNumbers()) as never)).toEqual({
      valid: true,
    });

    const awkward = fc.constantFrom(
      '<<',
      'no',
      '1',
      '~',
      '0o7',
      '__proto__',
      'a: b',
      ' a\n b\n',
      'a\r\nb',
      '\t#',
      '\u0085',
    );
    const word = fc.oneof(awkward, fc.string({ unit: 'grapheme', maxLength: 5 }));
    const number = fc.constantFrom('1.10', '-0', '1E+400', '12345678901234567891', '1e21', '1e+21', '5e-324', '0.1');
    const example = fc
      .tuple(word, word, number)
      .map(([a, b, n]) => `{${JSON.stringify(a)}:[${JSON.stringify(b)},${n}]}`);
    const schema = fc.constantFrom(
      ...[
        null,
        'true',
        '{}',
        '{"examples":[1]}',
        '{"$ref":"#/$defs/a~1b%20c","$defs":{"a/b c":{"items":{"$ref":"#"}}}}',
      ],
      '{"$id":"https://example.com/a","items":{"$ref":"#/definitions/b"},"definitions":{"b":{}}}',
    );
    const flags = { validate: fc.boolean(), deprecated: fc.boolean(), archived: fc.boolean() };
    const type = fc.constantFrom('a/b', 'a.b', 'a:b', 'null', '__proto__', 'import');
    const described = fc.record({
      type,
      description: word,
      schema,
      examples: fc.array(example, { maxLength: 2 }),
      ...flags,
    });
    const holds = fc.property(fc.uniqueArray(described, { selector: (each) => each.type }), (given) => {
      expect(read(write(given, format))).toEqual(given);
    });
    fc.assert(holds, { seed: 1, numRuns: 60 });
  },
);

test('YAML is written with escapes for the characters that it forbids', () => {
  const document = { 'a\u2028': ['it\x92s\n"so"', '\uffff', 'é'] };
  const text = yamlOf(document, new ExactNumbers());
  expect(text).toBe('"a\\u2028":\n  - "it\\u0092s\\n\\"so\\""\n  - "\\uffff"\n  - é\n');
  expect(parseText(Buffer.from(text), new ExactNumbers())).toEqual(document);
});
