import { describe, expect, test } from 'vitest';
import { TypeRules } from '../../src/catalogue/type-rules.js';
import { readCatalogueVersion, typesChangedSince } from '../../src/storage/catalogue-store.js';
import { portalFor } from '../access/support.js';
import { commandFor, fileWith } from '../cli/support.js';
import { collect, startLibrary } from '../library/support.js';
import type { Api } from '../support/api.js';
import { connect } from '../support/cluster.js';
import { createStore, STORES, startNode } from '../support/node.js';
import { expectAsDescribed } from '../support/own-types.js';
import { startReceiver } from '../support/receiver.js';
import { SHOP } from './shop.js';

const type = 'invoice.paid';
const INVOICE = {
  description: 'Paid',
  validate: true,
  schema: { required: ['total'], properties: { total: { type: 'number' }, note: { pattern: '^a*$' } } },
};

async function refusalOf(api: Api, path: string, body: object, method = 'POST') {
  const { status, body: answer } = await api.call(method, path, body);
  return status < 300 ? undefined : `${status} ${answer.error.message}`;
}

describe.each(STORES)('on %s', (store) => {
  test('an event that breaks its schema is refused, unless it repeats one that was taken', async () => {
    const node = await startNode(store);
    const early = { type, data: {}, idempotency_key: 'early' };
    const { id } = await node.publish(early);
    await node.put(`/event-types/${type}`, { ...INVOICE, validate: false });
    expect(node.engine.services.publisher.gate).toBeUndefined();
    await node.put(`/event-types/${type}`, INVOICE);

    const good = { type, data: { total: 1 } };
    expect(await refusalOf(node, '/events', { type, data: {} })).toBe('400 data.total: is required');
    expect(await refusalOf(node, '/events/batch', { events: [good, { type, data: { total: '1' } }] })).toBe(
      '400 events.1.data.total: must be of the type number',
    );
    expect(await node.all('/events')).toHaveLength(1);
    expect(await node.publish(early)).toMatchObject({ id, duplicate: true });
    expect((await node.post('/events/batch', { events: [good, early] })).data[1]).toMatchObject({ id });
    expect(await refusalOf(node, '/events', { ...early, data: [] })).toMatch(/^409/);
    expect(await refusalOf(node, '/events', { ...early, tenant: 'other' })).toMatch(/^400/);

    // So large an event is validated in the thread.
    const note = 'a'.repeat(500_000);
    expect(await refusalOf(node, '/events', { type, data: { total: 1, note } })).toBeUndefined();
    expect(await refusalOf(node, '/events', { type, data: { total: 1, note: `${note}b` } })).toBe(
      '400 data.note: must match "^a*$"',
    );

    await node.stop();
    const restarted = await startNode(node.store);
    expect(await refusalOf(restarted, '/events', { type, data: {} })).toMatch(/^400/);
    await restarted.delete(`/event-types/${type}`);
    expect(await refusalOf(restarted, '/events', { type, data: {} })).toBeUndefined();
  });

  test('strict types name the nearest, when publishing and when subscribing', async () => {
    const [node, { url }] = [await startNode(store, { strictEventTypes: true }), await startReceiver()];
    const publish = (name: string) => refusalOf(node, '/events', { type: name, data: {} });
    expect(await publish(type)).toMatch(/^400 type: "invoice.paid" is not a described/);
    for (const name of [type, 'invoice.void']) await node.put(`/event-types/${name}`, { description: '' });
    const { id } = await node.createEndpoint({ url, event_types: ['invoice.void'] });
    await node.put('/event-types/invoice.void', { description: '', archived: true });

    expect(await publish('invoce.paid')).toBe(
      '400 type: "invoce.paid" is not a described event type. The nearest is "invoice.paid".',
    );
    expect(await publish('invoice.void')).toBe('400 type: "invoice.void" is archived. The nearest is "invoice.paid".');
    for (const name of [type, 'price.alert', 'soroban.swap']) expect(await publish(name)).toBeUndefined();

    const subscribe = (...event_types: string[]) => refusalOf(node, '/webhooks/endpoints', { url, event_types });
    expect(
      await subscribe('*', type, 'invoice.*', 'endpoint.*', 'soroban.*', 'soroban.a.*', 'soroban.swap'),
    ).toBeUndefined();
    expect(await subscribe(type, 'invoce.*')).toMatch(/^400 event_types.1: .* The nearest is "invoice.\*"/);
    expect(await subscribe('invoice.void')).toMatch(/^400 event_types.0: .* is archived/);
    const change = (...event_types: string[]) => refusalOf(node, `/webhooks/endpoints/${id}`, { event_types }, 'PATCH');
    expect(await change('invoice.void', type)).toBeUndefined();
    expect(await change('invoice.payd')).toMatch(/^400 event_types.0: .* The nearest is "invoice.paid"/);
    await node.post('/app', { name: 'Acme', uid: 'acme' });
    const imported = { url, eventTypes: ['invoice.void'], imported: { id: 'ep_1' } };
    expect((await node.post('/app/acme/endpoint', imported)).eventTypes).toEqual(['invoice.void']);
    await node.delete(`/event-types/${type}`);
    expect(await subscribe('invoice.*')).toMatch(/^400 event_types.0: .* matches no/);
  });

  test('a node reads only the types that have changed, or all if it cannot tell which', async () => {
    const node = await startNode(store, { strictEventTypes: true });
    const { platform, catalogue } = node.engine.services;
    const lagging = new TypeRules(platform, catalogue.own, () => undefined);
    const put = (name: string, archived = false) => node.put(`/event-types/${name}`, { description: '', archived });
    async function catchUp() {
      const changed = await typesChangedSince(platform.database, lagging.version);
      await lagging.refresh();
      expect(lagging.version).toBe(await readCatalogueVersion(platform.database));
      return { changed, allowed: [...'abcde'].filter((name) => lagging.allows(name)).join('') };
    }
    for (const name of 'abc') await put(name);
    expect(await catchUp()).toEqual({ changed: undefined, allowed: 'abc' });
    await put('a', true);
    await node.delete('/event-types/b');
    await put('d');
    expect(await catchUp()).toEqual({ changed: ['a', 'b', 'd'], allowed: 'cd' });
    await node.post('/event-types/import', { openapi: '3.1.0', webhooks: { e: { post: { summary: 'E' } } } });
    await put('a');
    expect(await catchUp()).toEqual({ changed: undefined, allowed: 'acde' });
    await node.delete('/event-types/c');
    for (let n = 0; n < 50; n++) await put('b');
    expect(await catchUp()).toEqual({ changed: undefined, allowed: 'abde' });
  });
});

test('a type behind a feature flag is neither suggested nor sent to a customer', async () => {
  const [node, { url }] = [await startNode('sqlite', { strictEventTypes: true }), await startReceiver()];
  const fields = { description: '', schema: null, examples: ['1'], deprecated: false };
  await node.engine.services.catalogue.save('secret.plan', { ...fields, attributes: '{"featureFlags":["beta"]}' });
  const portal = await portalFor(node, 'acme');
  const refusal = await refusalOf(portal, '/webhooks/endpoints', { url, event_types: ['secret.pla'] });
  expect(refusal).toMatch(/The nearest is "(?!secret)/);
  const tests = `/webhooks/endpoints/${(await portal.createEndpoint({ url })).id}/test`;
  expect(await refusalOf(portal, tests, { event_type: 'secret.plan' })).toMatch(
    /^400 event_type: is not a described type/,
  );
  expect(await refusalOf(node, tests, { event_type: 'secret.plan' })).toBeUndefined();
});

test('publishes keep their order while a schema is being compiled', async () => {
  const { surehook } = await startLibrary('sqlite');
  await surehook.eventTypes.put(type, INVOICE);
  await Promise.all([type, 'other', type].map((name, total) => surehook.publish({ type: name, data: { total } })));
  expect((await collect(surehook.events.list())).map(({ data }) => data)).toEqual(
    [2, 1, 0].map((total) => ({ total })),
  );
  await expect(surehook.publish({ type, data: {} })).rejects.toMatchObject({
    status: 400,
    details: [{ field: 'data.total', code: 'schema_mismatch', values: { keyword: 'required' } }],
  });
});

test('the command imports, edits and exports, and validates a file before it publishes any of it', async () => {
  const node = await startNode('sqlite');
  const { run, text } = commandFor(node);
  expect(await text('event-types', 'import', fileWith(SHOP))).toBe(
    'Added 3 event types and changed 0. 0 are as before.\n',
  );
  await text('event-types', 'put', 'orders/paid', '--deprecated');
  const exported = await text('event-types', 'export');
  expect(exported).toMatch(/"deprecated": true,\s+"x-surehook-validate": true.*"id": 12345678901234567891/s);

  const lines = [{ id: 1 }, {}, { id: 1.5 }].map((data) => JSON.stringify({ type: 'orders/paid', data }));
  expect(await run(['publish', '--file', fileWith(lines.join('\n'))])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^Line 2: data.id: is required\nLine 3: data.id: .*\n2 lines are wrong/),
  });
  expect(await node.all('/events')).toEqual([]);
});

describe.runIf(STORES.includes('postgres'))('in a cluster', () => {
  test('a change reaches every node, even without a hint', async () => {
    const store = await createStore('postgres');
    const [editor, other] = [await startNode(store), await startNode(store)];
    editor.engine.services.platform.hints.broadcast = undefined;
    const publish = () => refusalOf(other, '/events', { type, data: {} });
    await editor.put(`/event-types/${type}`, INVOICE);
    await expect.poll(publish).toMatch(/^400/);
    // A refusal never rests on an old copy.
    await editor.put(`/event-types/${type}`, { ...INVOICE, schema: {} });
    expect(await publish()).toBeUndefined();

    await editor.engine.services.platform.database.db.updateTable('nodes').set({ serves: '[]' }).execute();
    expect(await refusalOf(editor, '/event-types/another', INVOICE, 'PUT')).toMatch(/^409 .*without route:validation/);
  });

  test("the outbox sets a bad row aside, and a user's transaction outlives a refusal", async () => {
    const { surehook, store } = await startLibrary('postgres');
    const node = await startNode(store, { role: 'api' });
    const tx = await connect(store.databaseUrl as string);
    await surehook.publish({ type, data: {}, idempotency_key: 'early' });
    await surehook.eventTypes.put(type, INVOICE);

    await tx.query('begin');
    await expect(surehook.publish({ type, data: {} }, { tx })).rejects.toThrow('data.total: is required');
    await surehook.publish({ type, data: { total: 1 } }, { tx });
    await tx.query(`insert into surehook.outbox (type, data, idempotency_key) values
      ('${type}', '{"total": "2"}', null), ('${type}', '{}', 'early'), ('a/b:c', '{"total": 3}', null)`);
    await tx.query('commit');

    const published = async () => (await node.all('/events?tenant=default')).map(({ data }) => data.total);
    await expect.poll(published).toEqual([3, 1, undefined]);
    expect((await tx.query('select data, reason from surehook.outbox_rejected')).rows).toEqual([
      { data: '{"total": "2"}', reason: 'data.total: must be of the type number' },
    ]);
    await expectAsDescribed(node, 'outbox.rejected');
  });
});
