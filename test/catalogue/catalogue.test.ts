import { describe, expect, test } from 'vitest';
import { createClient, RawJson } from '../../src/client/index.js';
import { portalFor } from '../access/support.js';
import type { Api } from '../support/api.js';
import { STORES, startNode } from '../support/node.js';
import { expectToFit } from '../support/own-types.js';
import { startReceiver } from '../support/receiver.js';
import { SHOP } from './shop.js';

const typesAt = async (api: Api, query: string) => (await api.all(`/event-types?${query}`)).map(({ type }) => type);

async function refusalOf(api: Api, method: string, path: string, body?: unknown) {
  const { status, body: answer } = await api.call(method, path, body);
  return `${status} ${answer.error?.reason} ${answer.error?.details?.[0].field ?? ''}`.trim();
}

describe.each(STORES)('the catalogue on %s', (store) => {
  test('a type is described, read, listed, sent as a test and removed', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const example = '{"z":12345678901234567891,"1":"a  b","total":1.10}';
    const body = `\ufeff{"description": "Paid", "schema": {"type": "object"}, "examples": [ ${example}, 2 ]}`;
    const saved = await node.call('PUT', '/event-types/orders/paid', body);
    expect(saved.text).toContain(example);
    expect(saved.body).toMatchObject({ type: 'orders/paid', validate: false, has_schema: true, example_count: 2 });
    expect((await node.call('PUT', '/event-types/orders%2Fpaid', body)).body).toEqual(saved.body);
    expect(await node.get('/event-types/orders/paid')).toEqual(saved.body);
    await node.put('/event-types/import', { description: 'Goods came in from Ávila', archived: true });
    expect(await node.get('/event-types/import')).toMatchObject({ schema: null, examples: [], archived: true });

    await node.publishMany(3, (n) => [{ type: 'a:1' }, { type: 'jira:moved' }, { type: 'z', tenant: 'other' }][n]);
    const portal = await portalFor(node, 'default');
    expect(await typesAt(portal, 'limit=1')).toEqual(['a:1', 'import', 'jira:moved', 'orders/paid']);
    expect((await portal.get('/event-types')).data).toEqual([
      { type: 'a:1' },
      expect.anything(),
      { type: 'jira:moved' },
      saved.body,
    ]);
    expect((await portal.get('/event-types?include_schema=false')).data[3]).not.toHaveProperty('schema');
    expect(await typesAt(portal, 'search=GOODS')).toEqual(['import']);
    expect(await typesAt(portal, 'search=%C3%A1vila')).toEqual(['import']);
    expect(await typesAt(portal, 'search=%25')).toEqual([]);
    expect(await typesAt(portal, 'described=true&archived=false')).toEqual(['orders/paid']);
    expect(await typesAt(node, 'described=false')).toEqual(['a:1', 'jira:moved', 'z']);

    const { id } = await node.createEndpoint({ url: receiver.url, event_types: ['none'] });
    const tests = `/webhooks/endpoints/${id}/test`;
    for (const fields of [{ event_type: 'orders/paid' }, { event_type: 'orders/paid', example: 1 }, {}])
      expect(await portal.post(tests, fields)).toMatchObject({ success: true });
    const [first, second, plain] = receiver.requests;
    expect(first.body.toString()).toContain(`"data":${example}}`);
    expect([first.json.type, first.headers['webhook-test'], second.json.data]).toEqual(['orders/paid', 'true', 2]);
    await expectToFit(node, 'surehook.test', [plain.json.data]);
    expect(await refusalOf(portal, 'POST', tests, { event_type: 'import' })).toBe('400 no_example event_type');

    await node.delete('/event-types/orders/paid');
    for (const method of ['GET', 'DELETE'])
      expect(await refusalOf(node, method, '/event-types/orders/paid')).toBe('404 not_found');
  });

  test('prefixes with / and : route, and such types can be searched for', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    await node.createEndpoint({ url: receiver.url, event_types: ['orders/*', 'jira:*', 'a.b/*'] });
    const types = ['orders/paid', 'orders/a.b', 'jira:moved', 'a.b/c:d', 'orders.paid', 'orders', 'jira/x', 'a/b/c'];
    const receipts = await node.publishMany(types.length, (n) => ({ type: types[n] }));
    expect(receipts.map(({ deliveries }) => deliveries)).toEqual([1, 1, 1, 1, 0, 0, 0, 0]);
    expect(await node.all('/events?type=a.b/c:d')).toHaveLength(1);
    await node.waitForDeliveries('event_type=jira%3Amoved&status=delivered', 1);
    for (const type of ['/a', 'a/', 'a//b', 'a/../b', 'a:*'])
      expect(await refusalOf(node, 'POST', '/events', { type, data: 1 })).toBe('400 invalid_event_type type');
    const { db } = node.engine.services.platform.database;
    expect(await db.selectFrom('requirements').select('name').execute()).toEqual([{ name: 'route:type_prefixes' }]);
  });

  test('an import is whole or nothing, and an export imports to the same', async () => {
    const node = await startNode(store);
    const broken = SHOP.replace('enum: [open, done]', 'pattern: (?=a)');
    expect(await refusalOf(node, 'POST', '/event-types/import', broken)).toBe(
      '400 unsupported_pattern webhooks.Issue moved.schema.$defs.state.pattern',
    );
    const client = createClient({ url: node.url, apiKey: node.key });
    const all = ['orders/paid', 'jira:moved', 'ping'];
    expect((await client.eventTypes.import({ document: SHOP, dry_run: true })).created).toEqual(all);
    expect(await typesAt(node, 'tenant=acme')).toEqual([]);

    const once = (text: string) => node.call('POST', '/event-types/import', text, { 'idempotency-key': 'once' });
    for (const _ of [1, 2]) expect((await once(SHOP)).body).toEqual({ created: all, updated: [], unchanged: [] });
    expect((await once(`${SHOP}\n`)).status).toBe(409);
    expect(await refusalOf(node, 'POST', '/events', { type: 'orders/paid', data: { id: 1, parent: {} } })).toBe(
      '400 schema_mismatch data.parent.id',
    );

    const json = await client.eventTypes.export({}, { exactData: true });
    const yaml = await client.eventTypes.export({ format: 'yaml' });
    expect(yaml).toContain('id: 12345678901234567891\n');
    for (const document of [json, yaml])
      expect((await client.eventTypes.import({ document })).unchanged).toHaveLength(3);
    expect((await client.eventTypes.get('orders/paid', { exactData: true })).examples[0]).toBeInstanceOf(RawJson);

    // A document that says nothing of validation does not turn it off.
    await node.post('/event-types/import', SHOP.replace('x-surehook-validate: true', 'description: Now'));
    expect(await node.get('/event-types/orders/paid')).toMatchObject({ description: 'Now', validate: true });
  });
});

test('a type can be named export', async () => {
  const node = await startNode('sqlite');
  const { eventTypes } = createClient({ url: node.url, apiKey: node.key });
  await eventTypes.put('export', { description: 'Goods went out' });
  expect(await eventTypes.get('export')).toMatchObject({ type: 'export', description: 'Goods went out' });
  expect(await eventTypes.export()).toMatchObject({ webhooks: { export: {} } });
  await eventTypes.delete('export');
  await expect(eventTypes.get('export')).rejects.toMatchObject({ status: 404 });
});

test('a bad description is refused with its place, and large ones make short pages', async () => {
  const node = await startNode('sqlite');
  const put = (fields: object, type = 'a') =>
    refusalOf(node, 'PUT', `/event-types/${type}`, { description: '', ...fields });
  expect(await put({}, 'a%20b')).toBe('400 invalid_event_type type');
  expect(await put({ description: undefined })).toBe('400 required description');
  expect(await put({ description: 'a\0' })).toBe('400 forbidden_character description');
  expect(await put({ example: [] })).toBe('400 unknown_field example');
  expect(await put({ examples: {} })).toBe('400 wrong_type examples');
  expect(await put({ validate: true })).toBe('400 needs_field validate');
  expect(await put({ schema: { title: 'x'.repeat(600_000) } })).toBe('400 too_many_bytes schema');
  const twice = '{"description": "", "schema": {"properties": {"id": {"type": "string"}, "id": {}}}}';
  expect(await refusalOf(node, 'PUT', '/event-types/a', twice)).toBe('400 repeated_field schema.properties.id');
  const receiver = await startReceiver();
  expect(await put({ schema: { items: { $ref: receiver.url } } })).toBe('400 outside_reference schema.items.$ref');
  expect(receiver.requests).toEqual([]);
  expect(await put({ schema: { required: ['id'] }, validate: true, examples: [{ id: 1 }, {}] })).toBe(
    '400 schema_mismatch examples.1.id',
  );

  for (const type of ['a', 'b', 'c'])
    await node.put(`/event-types/${type}`, { description: '', examples: ['x'.repeat(200_000)] });
  expect(await node.get('/event-types?tenant=acme')).toMatchObject({ next_cursor: 'b' });
  expect(await typesAt(node, 'tenant=acme')).toEqual(['a', 'b', 'c']);
  expect((await node.call('GET', '/event-types?tenant=acme&include_schema=false')).text.length).toBeLessThan(1000);
});

test("Surehook's own types have examples that fit, and a customer is shown only those that it has had", async () => {
  const node = await startNode('sqlite');
  const own = await node.all('/event-types');
  expect(own.map(({ type }) => type)).toEqual(
    expect.arrayContaining(['endpoint.failing', 'outbox.rejected', 'price.alert']),
  );
  for (const { type, examples } of own) await expectToFit(node, type, examples);
  expect(await typesAt(node, 'tenant=system')).toContain('source.gap');
  await node.publish({ tenant: 'acme', type: 'soroban.transfer' });
  expect(await node.all('/event-types?tenant=acme')).toMatchObject([{ type: 'soroban.transfer', built_in: true }]);

  expect(await refusalOf(node, 'DELETE', '/event-types/price.alert')).toBe('409 built_in_event_type');
  expect(await node.put('/event-types/price.alert', { description: 'Ours' })).toMatchObject({ built_in: false });
  await node.delete('/event-types/price.alert');
  expect(await node.get('/event-types/price.alert')).toMatchObject({ built_in: true });
});
