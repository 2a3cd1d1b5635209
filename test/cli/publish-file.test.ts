import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { KeyLedger } from '../../src/cli/publish/key-ledger.js';
import { LineReader, openInput } from '../../src/cli/publish/lines.js';
import { unavailable } from '../../src/common/errors.js';
import { MAX_EVENT_BYTES } from '../../src/common/limits.js';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { commandFor, fileWith } from './support.js';

const numbered = (count: number, more = (_: number) => '') =>
  Array.from({ length: count }, (_, n) => `{"type":"a","data":${n}${more(n)}}`).join('\n');
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);
const storedData = async (node: TestNode) => (await node.all('/events')).map((event) => event.data).reverse();
const tokenIn = (stderr: string) => /--resume (\S+)\n$/.exec(stderr)?.[1] as string;

test('a byte-order mark, CRLF and blank lines work, and data keeps its bytes up to the limit', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver();
  await node.createEndpoint({ url: receiver.url, ordered: true });
  const largest = `"${'x'.repeat(MAX_EVENT_BYTES - '{"type":"a","data":""}'.length)}"`;
  const data = ['{ "b": 9007199254740993, "a": 1.10, "__proto__": "\\u0000é\u2028😀" }', largest, 'null'];
  const file = fileWith(`\ufeff\r\n${data.map((text) => `{"type":"a","data":${text}}`).join('\r\n \t\r\n')}\r\n\r\n`);
  const { json } = commandFor(node);
  expect(await json('publish', '--file', file)).toEqual({ events: 3, published: 3, duplicates: 0, deliveries: 3 });
  const bodies = (await receiver.waitFor(3)).map(({ body }) => body.toString());
  expect(bodies.map((body) => body.slice(body.indexOf('"data":') + 7, -1))).toEqual(data);
  expect(await json('publish', '--file', file)).toMatchObject({ published: 0, duplicates: 3 });
  expect(await json('publish', '--file', file, '--again')).toMatchObject({ published: 3, duplicates: 0 });
});

test("a line keeps its own key however it is spelt, and any other gets the run's", async () => {
  const node = await startNode('sqlite');
  const lines = [
    '\ufeff { "type":"a","data":{"n":1}}\r',
    '{"type":"a","data":2,"idempotency_key":null}',
    '{"type":"a","data":{"idempotency_key":"inner"}}',
    '{"type":"a","data":4,"idempotency_key":"own"}',
    '{"type":"a","data":5,"idempotency\\u005fkey":"escaped"}',
  ];
  await commandFor(node).json('publish', '--file', fileWith(lines.join('\n')));
  const keys = (await node.all('/events')).map((event) => event.idempotency_key.replace(/^file:\w+/, ''));
  expect(keys.reverse()).toEqual([':1', ':2', ':3', 'own', 'escaped']);
});

test('every wrong line is named by number, and nothing is published', async () => {
  const node = await startNode('sqlite');
  const { key } = await node.post('/keys', { name: 'shop', role: 'publish', tenant: 'acme' });
  const lines = [
    numbered(1500),
    '',
    '{"typ":"a","data":1}',
    '{"type":"a","data":1,"idempotency_key":"k"}',
    '{"type":"a","data":2,"idempotency_key":"k","tenant":"acme"}',
    `{"type":"a","data":"${'x'.repeat(3 * MAX_EVENT_BYTES)}"}`,
    '{"type":"a","data":1,"tenant":"other"}',
    '{"type":"a","data":',
  ];
  const { code, stderr } = await commandFor(node.as(key)).run(['publish', '--file', '-'], { input: lines.join('\n') });
  expect(stderr.split('\n')).toEqual([
    expect.stringMatching(/^Line 1502: typ: .*Did you mean "type"/),
    expect.stringMatching(/^Line 1504: idempotency_key: is on line 1503 too/),
    expect.stringMatching(/^Line 1505: .*1 MiB/),
    expect.stringMatching(/^Line 1506: tenant: this key is only for "acme"/),
    expect.stringMatching(/^Line 1507: is not valid JSON/),
    '5 lines are wrong. Nothing was published.',
    '',
  ]);
  expect({ code, stored: await storedData(node) }).toEqual({ code: 2, stored: [] });
});

test('a file of another kind is named for what it is', async () => {
  const { run } = commandFor(await startNode('sqlite'));
  const cases = [
    [fileWith(Buffer.from(`\ufeff${numbered(2)}`, 'utf16le')), /^The file is UTF-16/],
    [fileWith(numbered(2).replace('\n', '\r')), /CR alone/],
    [fileWith('```json\n[\n]\n```'), /^The file starts with a comment or a code fence/],
    ['missing.jsonl', /no such file.*missing\.jsonl/],
  ] as const;
  for (const [file, message] of cases)
    expect(await run(['publish', '-f', file])).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(await run(['publish', 'a', '@missing.json'])).toMatchObject({ code: 2 });
});

describe.each(STORES)('on %s', (store) => {
  test('an interrupted run resumes with no duplicates, in the order of the file', async () => {
    const node = await startNode(store);
    await node.createEndpoint({ url: (await startReceiver()).url, ordered: true, status: 'paused' });
    const { publisher } = node.engine.services;
    const publish = publisher.publish.bind(publisher);
    let batches = 0;
    // The second batch is stored, but its answer never leaves.
    publisher.publish = async (events) => {
      const receipts = await publish(events);
      if (++batches === 2) await ended;
      return receipts;
    };
    const file = fileWith(numbered(3500, (n) => (n % 2 ? `,"ordering_key":"k${n % 7}"` : '')));
    const { start, json } = commandFor(node);
    const { ended, stop } = start(['publish', '--file', file]);
    await expect.poll(() => batches).toBe(2);
    const { code, stderr } = await stop();
    expect({ code, stderr }).toEqual({
      code: 130,
      stderr: expect.stringMatching(/^Stopped at line 1001: Interrupted/),
    });
    const resumed = await json('publish', '--file', file, '--resume', tokenIn(stderr));
    expect(resumed).toMatchObject({ events: 2500, published: 1500, duplicates: 1000 });
    expect(await storedData(node)).toEqual(upTo(3500));
  });

  test('with no ordered endpoint batches overlap, and still keep their order and resume', async () => {
    const node = await startNode(store);
    const { publisher } = node.engine.services;
    const publish = publisher.publish.bind(publisher);
    let [batches, stored] = [0, 0];
    publisher.publish = async (events) => {
      const isSecond = ++batches === 2;
      const receipts = await publish(events);
      stored += events.length;
      if (isSecond) await ended;
      return receipts;
    };
    const file = fileWith(numbered(7500));
    const { start, json } = commandFor(node);
    const { ended, stop } = start(['publish', '--file', file]);
    await expect.poll(() => stored).toBe(6000);
    const { stderr } = await stop();
    expect(stderr).toMatch(/^Stopped at line 1001: Interrupted/);
    const resumed = await json('publish', '--file', file, '--resume', tokenIn(stderr));
    expect(resumed).toMatchObject({ events: 6500, published: 1500, duplicates: 5000 });
    expect(await storedData(node)).toEqual(upTo(7500));
  });
});

test.each([
  ['an endpoint is ordered', { ordered: true }, 'admin', () => ''],
  ['the key cannot tell', {}, 'publish', () => ''],
  ['only some lines have keys', {}, 'admin', (n) => (n % 2 ? `,"idempotency_key":"k${n}"` : '')],
])('a batch that is refused for a moment is not overtaken if %s', async (_, fields, role, more) => {
  const node = await startNode('sqlite');
  await node.createEndpoint({ url: (await startReceiver()).url, status: 'paused', ...fields });
  const { publisher } = node.engine.services;
  vi.spyOn(publisher, 'publish').mockRejectedValueOnce(unavailable('overloaded', 'Not now.'));
  const { key } = await node.post('/keys', { name: 'files', role });
  await commandFor(node.as(key)).json('publish', '--file', fileWith(numbered(1200, more)));
  expect(await storedData(node)).toEqual(upTo(1200));
});

test('a line that clashes with a stored event stops the run there, and can be mended', async () => {
  const node = await startNode('sqlite');
  await node.publish({ data: 'earlier', idempotency_key: 'taken' });
  const file = fileWith(numbered(40, (n) => (n === 25 ? ',"idempotency_key":"taken"' : '')));
  const { run } = commandFor(node);
  const { code, stderr } = await run(['publish', '--file', file]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^Stopped at line 26: idempotency_key/) });
  const mended = readFileSync(file, 'utf8').replace('taken', 'free');
  const resume = () => run(['publish', '--file', file, '--resume', tokenIn(stderr)]);
  writeFileSync(file, mended.slice(mended.indexOf('\n') + 1));
  expect(await resume()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('not those that the stopped run sent'),
  });
  writeFileSync(file, mended);
  expect(await resume()).toMatchObject({ code: 0 });
  expect(await storedData(node)).toEqual(['earlier', ...upTo(40)]);
});

test('lines are split alike wherever the reads end', async () => {
  const length = fc.oneof(fc.nat(3), fc.nat(300_000), fc.constantFrom(262_143, 262_144, 3_000_000));
  const property = fc.asyncProperty(fc.array(length, { maxLength: 6 }), async (lengths) => {
    const lines = lengths.map((size, n) => String(n).repeat(size));
    const file = await openInput(fileWith(lines.join('\n')));
    const found = [];
    for await (const group of new LineReader(file).groups())
      for (const { number, bytes } of group)
        found.push([number, bytes ? bytes.toString() === lines[number - 1] : null]);
    await file.handle.close();
    expect(found).toEqual(lengths.flatMap((size, n) => (size ? [[n + 1, size > 2e6 ? null : true]] : [])));
  });
  await fc.assert(property, { seed: 4780, numRuns: 40 });
});

test('a clash of keys is found among more keys than memory holds', async () => {
  const ledger = new KeyLedger();
  const event = (key: number, data: string) => ({
    tenant: 't',
    type: 'a',
    idempotencyKey: `k${key}`,
    orderingKey: null,
    data: Buffer.from(data),
  });
  for (let line = 1; line <= 250_000; line++) ledger.add(event(line, '1'), line);
  ledger.add(event(6, '1'), 250_001);
  ledger.add(event(7, '2'), 250_002);
  const conflicts: number[][] = [];
  await ledger.forEachConflict((...lines) => conflicts.push(lines));
  await ledger.close();
  expect(conflicts).toEqual([[250_002, 7]]);
});
