import { readFileSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineReader, openInput } from '../../src/cli/publish/lines.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { commandFor, fileWith } from './support.js';

const EVENT = '{"type":"a","data":1}';

test.each(STORES)('on %s an array past 1 MiB goes in, once, and data keeps its bytes', async (store) => {
  const node = await startNode(store);
  const receiver = await startReceiver();
  await node.createEndpoint({ url: receiver.url, ordered: true });
  const large = `"${'],\\"\\\\'.repeat(120_000)}"`;
  const data = ['{\r\n    "b": 9007199254740993,\r\n    "a": [1.10, "é}"]\r\n  }', large, large, 'null'];
  const events = data.map((text) => `  {\r\n  "type": "a",\r\n  "data": ${text}}`);
  const file = fileWith(`\ufeff[\r\n${events.join(',\r\n')}\r\n]\r\n`);
  const { json } = commandFor(node);
  expect(await json('publish', '--file', file)).toEqual({ events: 4, published: 4, duplicates: 0, deliveries: 4 });
  const bodies = (await receiver.waitFor(4)).map(({ body }) => body.toString());
  expect(bodies.map((body) => body.slice(body.indexOf('"data":') + 7, -1))).toEqual(data);
  expect(await json('publish', '--file', file)).toMatchObject({ published: 0, duplicates: 4 });
});

test('a fault in an array is named by its event and line, and nothing is published', async () => {
  const node = await startNode('sqlite');
  const cases = [
    [
      `[\n${EVENT},\n\n{\n"typ":"a"},7]`,
      /^Event 2 \(line 4\): typ: .*\nEvent 3 \(line 5\): must be .*\n2 events are wrong/,
    ],
    [`[${EVENT}\n${EVENT}]`, /^Event 1 \(line 1\): is not valid JSON/],
    [`[${EVENT},\n{"type":"a",`, /^Event 2 \(line 2\): the array is never closed/],
    [`[{\n"type":"a,\n"data":1}]`, /^Event 1 \(line 1\): a string is not closed on line 2/],
    [`[${EVENT}]\n${EVENT}`, /^Line 2: text follows the array/],
  ] as const;
  for (const [input, message] of cases) {
    const outcome = await commandFor(node).run(['publish', '--file', '-'], { input });
    expect(outcome).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  }
  expect(await node.all('/events')).toEqual([]);
});

test("the API's body for a batch is read as its array, and its lines keep their numbers", async () => {
  const node = await startNode('sqlite');
  const publish = (input: string) => commandFor(node).run(['publish', '--file', '-'], { input });
  const indented = (last: string) => `\ufeff{\r\n  "events": [\r\n    ${EVENT},\r\n    ${last}\r\n  ],\r\n}\r\n`;
  expect((await publish(indented('7'))).stderr).toMatch(/^Event 2 \(line 4\): must be /);
  expect((await publish(`{"events":[${EVENT}],"tenant":"acme"}`)).stderr).toMatch(/^Line 1: text follows the array/);
  expect(await publish(indented('{"type":"a","data":"é}"}'))).toMatchObject({ code: 0 });
  expect((await node.all('/events')).map((event) => event.data)).toEqual(['é}', 1]);
});

test('a run stops at the event of an array that clashes, and goes on when that is left out', async () => {
  const node = await startNode('sqlite');
  await node.publish({ data: 0, idempotency_key: 'taken' });
  const clashing = '{"type":"a","data":3,"idempotency_key":"taken"}';
  const file = fileWith(`[{"type":"a","data":1},{"type":"a","data":2},${clashing},{"type":"a","data":4}]`);
  const { run, json } = commandFor(node);
  const { stderr } = await run(['publish', '--file', file]);
  expect(stderr).toMatch(/^Stopped at event 3: idempotency_key.*\nThe events before it/);
  writeFileSync(file, readFileSync(file, 'utf8').replace(clashing, ''));
  const resumed = await json('publish', '--file', file, '--resume', stderr.trim().split(' ').at(-1) as string);
  expect(resumed).toMatchObject({ events: 1, published: 1 });
  expect((await node.all('/events')).map((event) => event.data)).toEqual([4, 2, 1, 0]);
});

test('any array is split into its elements, wherever the reads end', async () => {
  const awkward = fc.array(fc.constantFrom('"', '\\', ']', '}', ',', '[', 'é')).map((parts) => parts.join(''));
  const values = fc.array(fc.oneof(fc.jsonValue({ maxDepth: 3 }), awkward), { maxLength: 5 });
  const property = fc.asyncProperty(values, fc.nat(2), fc.integer({ min: 2, max: 60 }), async (items, indent, cut) => {
    const text = JSON.stringify(items, null, indent);
    const file = await openInput(fileWith(' '.repeat(262_144 - cut) + text));
    const found = [];
    for await (const group of new LineReader(file).groups())
      for (const { number, bytes } of group) found[number - 1] = JSON.parse(String(bytes));
    await file.handle.close();
    expect(found).toEqual(JSON.parse(text));
  });
  await fc.assert(property, { seed: 4780, numRuns: 100 });
});
