import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { withChannels } from '../../src/common/attributes.js';
import { Subscribers } from '../../src/endpoints/directory.js';
import { Endpoint } from '../../src/endpoints/endpoint.js';
import { finished, LONG_AGO } from '../access/support.js';
import { commandFor, fileWith } from '../cli/support.js';
import { startLibrary } from '../library/support.js';
import { connect } from '../support/cluster.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

const NAMES = ['a', 'A', 'b c', 'é"\\', '%'];

test('routing meets each endpoint that subscribes to an event once, and no other', () => {
  const event_types = fc.subarray(['*', 'a', 'a.*', 'a.b', 'c'], { minLength: 1, maxLength: 2 });
  const channels = fc.option(fc.array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 3 }), { freq: 3 });
  const types = fc.constantFrom('a', 'a.b', 'a.c', 'c', 'd');
  const property = fc.property(fc.array(fc.record({ event_types, channels })), types, channels, (all, type, on) => {
    const rows = all.map((settings, n) => ({ key: `${n}`, status: 'active', settings: JSON.stringify(settings) }));
    const [endpoints, subscribers] = [rows.map((row) => new Endpoint(row as never)), new Subscribers()];
    for (const endpoint of endpoints) subscribers.apply(endpoint);
    const keysOf = (found: readonly Endpoint[]) => found.map(({ key }) => key).sort();
    const wanting = (attributes?: string) => keysOf(endpoints.filter((one) => one.subscribesTo({ type, attributes })));
    expect(keysOf(subscribers.to({ type, attributes: withChannels(on) }))).toEqual(wanting(withChannels(on)));
    expect(keysOf(subscribers.toType(type))).toEqual(wanting(withChannels(NAMES)));
  });
  fc.assert(property, { seed: 17, numRuns: 300 });
});

describe.each(STORES)('channels on %s', (store) => {
  test('publishing, a backfill and the list agree on who has which', async () => {
    const [node, { url }] = [await startNode(store), await startReceiver()];
    const lists = (minLength: number, numRuns: number) =>
      fc.sample(fc.option(fc.shuffledSubarray(NAMES, { minLength, maxLength: 2 })), { seed: 17, numRuns });
    const [wanted, published] = [
      [null, ...lists(1, 4)],
      [null, [], ...lists(0, 30)],
    ];
    const create = () =>
      Promise.all(wanted.map((channels) => node.createEndpoint({ url, channels, status: 'paused' })));
    const early = await create();
    const receipts = await node.publishMany(published.length, (n) => ({ channels: published[n] }));
    const late = await create();
    for (const { id } of late)
      await finished(node, await node.post(`/webhooks/endpoints/${id}/backfill`, { since: LONG_AGO }));
    const idsOn = (channels: string[] | null) =>
      receipts.filter((_, n) => !channels || published[n]?.some((name) => channels.includes(name))).map(({ id }) => id);
    for (const { id, channels } of [...early, ...late]) {
      const deliveries = await node.all(`/webhooks/endpoints/${id}/deliveries`);
      expect(deliveries.map(({ event_id }) => event_id).reverse()).toEqual(idsOn(channels));
    }
    for (const name of NAMES) {
      const events = await node.all(`/events?channel=${encodeURIComponent(name)}`);
      expect(events.map(({ id }) => id).reverse()).toEqual(idsOn([name]));
    }
    for (const query of ['', '?include_data=false']) {
      const shown = (await node.all(`/events${query}`)).map(({ channels }) => channels).reverse();
      expect(shown).toEqual(published.map((channels) => (channels?.length ? channels : null)));
    }

    const event = { type: 'a', data: 1, idempotency_key: 'once' };
    const { id } = await node.publish({ ...event, channels: ['a', 'b'] });
    expect(await node.publish({ ...event, channels: ['b', 'a', 'a'] })).toMatchObject({ id, duplicate: true });
    for (const channels of [['a'], null]) await expect(node.publish({ ...event, channels })).rejects.toThrow(/409/);
    const events = [['a'], ['b']].map((channels) => ({ ...event, idempotency_key: 'twice', channels }));
    await expect(node.post('/events/batch', { events })).rejects.toThrow(/409.*events\.1/);
  });
});

test('bad channels are refused by name, and the command and the library pass good ones on', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  for (const [channels, field, code] of [
    ['a', 'channels', 'wrong_type'],
    [['a', 1], 'channels.1', 'wrong_type'],
    [[''], 'channels.0', 'too_short'],
    [['a\n'], 'channels.0', 'forbidden_character'],
    [[...'abcdefghijk'], 'channels', 'too_many_items'],
  ]) {
    const refusal = { status: 400, body: { error: { details: [{ field, code }] } } };
    expect(await node.call('POST', '/events', { type: 'a', data: 1, channels })).toMatchObject(refusal);
    expect(await node.call('POST', '/webhooks/endpoints', { url: receiver.url, channels })).toMatchObject(refusal);
  }

  const command = commandFor(node);
  const flags = ['--channels', 'b c, a', '--uid', 'shop', '--metadata', '{"a":"b"}'];
  const endpoint = await command.json('endpoints', 'create', receiver.url, ...flags);
  expect(endpoint).toMatchObject({ channels: ['b c', 'a'], uid: 'shop', metadata: { a: 'b' } });
  expect(await command.text('endpoints', 'secret', endpoint.id)).toBe(`${endpoint.secret}\n`);
  expect(await command.json('publish', 'a', '1', '--channels', 'x,b c')).toMatchObject({ deliveries: 1 });
  const lines = ['"channels":["a"]', '"channels":["a"],"idempotency_key":"k"', '"channels":["x"]'];
  const file = fileWith(lines.map((line) => `{"type":"a","data":1,${line}}`).join('\n'));
  expect(await command.json('publish', '--file', file)).toMatchObject({ published: 3, deliveries: 2 });
  for (const { json } of await receiver.waitFor(3)) expect(json).not.toHaveProperty('channels');

  const { surehook } = await startLibrary('sqlite');
  const { id } = await surehook.publish({ type: 'a', data: 1, channels: ['a'] });
  expect((await surehook.events.get(id)).channels).toEqual(['a']);
});

test.runIf(STORES.includes('postgres'))('an outbox row has channels, unless a node would lose them', async () => {
  const [node, receiver] = [await startNode('postgres'), await startReceiver()];
  const url = node.store.databaseUrl as string;
  const [owner, role] = [await connect(url), `writer_${randomBytes(4).toString('hex')}`];
  await owner.query(`create role ${role} login; grant usage on schema surehook to ${role};
    grant insert on surehook.outbox to ${role}`);
  const writer = await connect(url.replace('//postgres@', `//${role}@`));
  const insert = (channels: unknown, key: string | null = null) =>
    writer.query("insert into surehook.outbox (type, data, channels, idempotency_key) values ('a', '1', $1, $2)", [
      channels,
      key,
    ]);

  await owner.query("insert into surehook.nodes values ('node_old', 999, 0, 'all', 'attic', 0, 0, 9e12)");
  await expect(insert(['a'])).rejects.toThrow(/channels would be lost/);
  await expect(node.createEndpoint({ url: receiver.url, channels: ['a'] })).rejects.toThrow(/node_too_old/);
  await owner.query("delete from surehook.nodes where id = 'node_old'");

  await node.createEndpoint({ url: receiver.url, channels: ['é"\\'] });
  for (const wrong of [[''], [null], ['a\n'], [['a'], ['b']], [...'abcdefghijk']])
    await expect(insert(wrong)).rejects.toThrow(/surehook.outbox: channels must/);
  await insert([]);
  await insert(NAMES, 'k');
  await insert(['other'], 'k');
  const [{ id }] = await receiver.waitFor(1);
  expect((await node.get(`/events/${id}`)).channels).toEqual(NAMES);
  const rejected = async () => (await owner.query('select channels from surehook.outbox_rejected')).rows;
  await expect.poll(rejected).toEqual([{ channels: ['other'] }]);
});
