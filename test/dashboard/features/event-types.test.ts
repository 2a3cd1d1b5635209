import { readFile } from 'node:fs/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { partsOf } from '../../../dashboard/src/api/json-text.js';
import { shapeOf } from '../../../dashboard/src/event-types/schema-shape.js';
import { startNode } from '../../support/node.js';
import { startReceiver } from '../../support/receiver.js';
import { choose, fill, go, inspect, press, reach, see, signIn, useBrowser, visit } from '../support.js';

const openPage = useBrowser();
const MARKUP = '<img src=x class=injected>{{count}}';
const TREE = { type: 'object', properties: { label: { description: MARKUP }, parent: { $ref: '#' } } };

test('an operator describes, edits, archives, exports, deletes and imports a type', async () => {
  const node = await startNode('sqlite');
  const path = '/event-types/orders%2Fpaid';
  await node.publish({ type: 'orders/paid' });
  const page = await openPage();
  await signIn(page, node, '/event-types?state=undescribed');
  await press(page, 'orders/paid');
  await press(page, 'Describe it');
  const submit = async (values: Record<string, string>, expected: string | RegExp) => {
    await fill(page, values);
    await page.locator('[type=submit]').press('Enter');
    await see(page, expected);
  };
  await submit({ description: `Paid ${MARKUP}`, schema: '{\n"type": "object",\n}' }, 'not valid JSON: see line 3');
  await submit(
    { schema: '{"properties":{"a":{"$ref":"http://127.0.0.1:9/a"}}}' },
    /At .*properties.a.*Nothing is fetched/,
  );
  await submit({ schema: JSON.stringify(TREE), 'examples.0': '{"id": 9007199254740993}' }, 'See the events');
  await see(page, '"id": 9007199254740993');
  for (const depth of [0, 1, 2]) await page.getByRole('button', { name: 'parent' }).nth(depth).press('Enter');
  expect(await page.locator('.schema').getByText(MARKUP).count()).toBe(4);
  expect(await page.locator('.injected').count()).toBe(0);

  await press(page, 'Edit');
  await page.locator('[name=schema]').waitFor();
  await node.put(
    path,
    (await node.call('GET', path)).text.replace(/^.*"schema":/, '{"description":"Theirs","schema":'),
  );
  await page.getByLabel('Refuse events that break the schema').check();
  await submit({}, 'Validated');
  await choose(page, 'Archive');
  await press(page, 'Archive');
  await see(page, 'This type has been archived');
  const stored = await node.call('GET', path);
  expect(stored.body).toMatchObject({ description: 'Theirs', schema: TREE, validate: true, archived: true });
  expect(stored.text).toContain('9007199254740993');

  await go(page, '/event-types/-/new');
  await submit({ type: 'orders/paid' }, 'described already');
  await go(page, '/event-types');
  await press(page, 'Export');
  const download = page.waitForEvent('download');
  await press(page, 'Download');
  const buffer = await readFile(await (await download).path());
  await press(page, 'orders/paid');
  await choose(page, 'Delete');
  await press(page, 'Delete');
  await see(page, 'Description deleted');

  await press(page, 'Import');
  const send = async (content: Buffer, expected: string) => {
    await page.locator('[type=file]').setInputFiles({ name: 'a.yaml', mimeType: 'text/yaml', buffer: content });
    await page.locator('dialog [type=submit]').press('Enter');
    await see(page, expected);
  };
  await send(Buffer.from('a: é', 'latin1'), 'not UTF-8');
  await send(Buffer.from('a: 1'), 'not an OpenAPI document');
  await send(Buffer.from('a: 1\nb: c: d'), 'near line 2');
  await send(buffer, 'New types: 1');
  expect((await node.call('GET', path)).status).toBe(404);
  await press(page, 'Import');
  await see(page, 'Imported. New: 1');
  expect((await node.call('GET', path)).text).toContain('9007199254740993');
});

test("a customer picks from more types than a page holds, and is sent a type's own example", async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver();
  const webhooks = Array.from({ length: 260 }, (_, n) => [
    `group${n % 26}.type${n}`,
    { post: { summary: `No. ${n}` } },
  ]);
  // With these, a search can find more than an endpoint may subscribe to.
  for (let n = 0; n < 300; n++) webhooks.push([`wide.type${n}`, { post: { summary: 'Wide' } }]);
  await node.post('/event-types/import', { openapi: '3.1.0', webhooks: Object.fromEntries(webhooks) });
  await node.put('/event-types/zone.moved', '{"description":"A removal","examples":[1,{"n":1.10}]}');
  await node.put('/event-types/zone.old', { description: 'A removal', archived: true });
  const page = await openPage();
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  await press(page, 'Add endpoint');
  await fill(page, { url: receiver.url });
  await page.getByLabel('All events').uncheck();
  await press(page, '10 types: group1.*');
  await page.getByLabel('group1.type27', { exact: true }).check();
  await page.getByLabel('group1.*', { exact: true }).check();
  await inspect(page, 'picker');
  await page.getByRole('searchbox').fill('type');
  await expect.poll(() => page.locator('.choices input').count()).toBe(100);
  // The second click falls where a new row now is, and must not choose it.
  await (await reach(page, 'Show more')).dblclick({ position: { x: 50, y: 8 } });
  await expect.poll(() => page.locator('.choices input').count()).toBe(200);
  expect(await page.locator('.choices :checked:enabled').count()).toBe(0);
  await (await reach(page, 'Show more')).press('Enter');
  await page.keyboard.press('Tab');
  expect(await page.evaluate("[...document.querySelectorAll('.choices input')].indexOf(document.activeElement)")).toBe(
    200,
  );
  expect(await page.getByText('Choose these').count()).toBe(0);
  await page.getByRole('searchbox').fill('wide');
  expect(await page.evaluate("document.querySelector('.choices').scrollTop")).toBe(0);
  await page.getByRole('searchbox').fill('group2. type2');
  await press(page, 'Choose these 4');
  await press(page, 'Remove group2.type28');
  await page.getByRole('searchbox').fill('REMOVAL');
  await page.keyboard.press('Enter');
  await page.locator('.choices input').check();
  await press(page, 'Create endpoint');
  await press(page, 'Done');
  expect(await node.all('/webhooks/endpoints')).toMatchObject([
    { event_types: ['group1.*', 'group2.type2', 'group2.type210', 'group2.type236', 'zone.moved'] },
  ]);

  await press(page, 'Send test');
  await page.getByLabel('Example').selectOption('1');
  await see(page, '"n": 1.10');
  await press(page, 'Send');
  await see(page, 'The test was delivered');
  expect(receiver.requests.map(({ body }) => String(body))).toEqual([
    expect.stringMatching(/zone.moved.*\{"n":1.10\}/),
  ]);
});

test('a schema is read through references, combinations and circles', () => {
  const root = {
    $defs: {
      'a/b': { required: ['id'], properties: { id: { type: 'integer', minimum: 1 } } },
      loop: { $ref: '#/$defs/loop' },
    },
    allOf: [{ $ref: '#/$defs/a~1b' }, { $ref: '#' }],
    properties: {
      owner: { anyOf: [{ $ref: '#/$defs/a~1b' }, { type: 'null' }] },
      lines: { type: 'array', items: { $ref: '#/$defs/a~1b' } },
      state: { oneOf: [{ const: 'open' }, { enum: ['shut', null] }] },
      size: { oneOf: [{ const: 'big' }, { type: 'number' }] },
      either: { oneOf: [{ $ref: '#/$defs/a~1b' }, { type: 'string' }] },
      nested: { type: 'array', items: { $ref: '#/properties/nested' } },
      loop: { $ref: '#/$defs/loop' },
      never: false,
    },
  };
  const lines = shapeOf([root], root).members.map(({ name, isRequired, schemas }) => {
    const { type, values, limits, members } = shapeOf(schemas, root);
    const within = members.map((member) => `>${member.name || member.kind}`);
    return [name + (isRequired ? '!' : ''), type, ...values, ...limits, ...within].join(' ').trim();
  });
  expect(lines).toEqual([
    'owner object | null >id',
    'lines object[] >id',
    'state string | null "open" "shut" null',
    'size string | number',
    'either object | string >1 >2',
    'nested array[] >element',
    'loop',
    'id! integer minimum: 1',
  ]);
});

test('JSON is cut into the texts of its parts', () => {
  const check = (members: Record<string, unknown>, space: number) => {
    const parsed = (value: unknown) =>
      partsOf(JSON.stringify(value, null, space)).map(([name, text]) => [name, JSON.stringify(JSON.parse(text))]);
    const expected = Object.entries(members).map(([name, value]) => [name, JSON.stringify(value)]);
    expect(parsed(members)).toEqual(expected);
    expect(parsed(Object.values(members))).toEqual(expected.map(([, text]) => ['', text]));
  };
  fc.assert(fc.property(fc.dictionary(fc.string(), fc.jsonValue()), fc.nat(2), check), { seed: 1 });
});
