import { once } from 'node:events';
import { connect } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

const PAYLOADS = [
  '{"b":1, "2":1.10,"a":9007199254740993}',
  '{ "__proto__" : {"x":\t1e400},\r\n "a":1,"a":2 }',
  '"\\u0000 \\ud800 \\/ é 🎉"',
  'null',
  '-0.0',
  `${'['.repeat(256)}${']'.repeat(256)}`,
  `"${'x'.repeat(1_000_000)}"`,
];

const event = (fields: string) => `{"type":"a","data":1${fields}}`;
const batchOf = (count: number, one: string) => `{"events":[${Array(count).fill(one).join()}]}`;

const BAD_EVENTS: [string, string | Buffer, number, RegExp][] = [
  ['no body', '', 400, /^body: must be a JSON object/],
  ['broken JSON', '{"type":"a","data":[1,]}', 400, /^body: is not valid JSON: expected a value at byte 22/],
  ['text after the end', `${event('')}x`, 400, /not valid JSON/],
  ['broken UTF-8', Buffer.from('{"type":"a","data":"\xff"}', 'latin1'), 400, /UTF-8/],
  ['an unknown field', event(',"tenent":"x"'), 400, /^tenent: .*Did you mean "tenant"/],
  ['a repeated field', event(',"d\\u0061ta":2'), 400, /^data: appears twice/],
  ['no type', '{"data":1}', 400, /^type: is required/],
  ['no data', '{"type":"a"}', 400, /^data: is required/],
  ['a type with a space', '{"type":"a b","data":1}', 400, /^type: must be dot-separated/],
  ['a tenant that is a number', event(',"tenant":7'), 400, /^tenant: must be a string/],
  ['a tenant of null', event(',"tenant":null'), 400, /^tenant: must be a string/],
  ['an empty tenant', event(',"tenant":""'), 400, /^tenant: must be 1 to 255/],
  ['a NUL in a key', event(',"ordering_key":"\\u0000"'), 400, /^ordering_key: .*control/],
  ['half a surrogate pair', event(',"tenant":"\\ud800"'), 400, /^tenant: .*surrogate/],
  ['a long key', event(`,"idempotency_key":"${'k'.repeat(4000)}"`), 400, /^idempotency_key: must be 1 to 255/],
  ['257 levels', `{"type":"a","data":${'['.repeat(257)}${']'.repeat(257)}}`, 400, /^data: .*256 levels/],
  ['endless nesting', `{"type":"a","data":${'['.repeat(900_000)}`, 400, /256 levels/],
  ['a byte too many', `{"type":"a","data":"${'x'.repeat(2 ** 20 - 21)}"}`, 413, /1 MiB/],
  ['far too many bytes', `{"type":"a","data":"${'x'.repeat(5_000_000)}"}`, 413, /1 MiB/],
  ['the tenant system', event(',"tenant":"system"'), 403, /^tenant:/],
];

const BAD_BATCHES: typeof BAD_EVENTS = [
  ['one bad event', `{"events":[${event('')},{"type":"!","data":1}]}`, 400, /^events\.1\.type:/],
  ['no events', '{"events":[]}', 400, /^events:/],
  ['a bare array', `[${event('')}]`, 400, /^body:/],
  ['1,001 events', batchOf(1001, event('')), 413, /1000 events/],
  ['9 MB', batchOf(9, `{"type":"a","data":"${'x'.repeat(1_000_000)}"}`), 413, /8 MiB/],
];

describe.each(STORES)('publishing on %s', (store) => {
  test('the bytes of data reach the receiver and the API as published, also on a retry', async () => {
    const seen = new Set<string>();
    const receiver = await startReceiver(({ id }) => (seen.has(id) ? 200 : seen.add(id) && 400));
    const node = await startNode(store);
    await node.createEndpoint({ url: receiver.url, retry: { base_ms: 10 } });
    for (const [index, data] of PAYLOADS.entries()) {
      const { id } = await node.post('/events', `\uFEFF { "data" : ${data} , "type":"t${index}" }\n`);
      const requests = (await receiver.waitFor(2 * index + 2)).slice(-2);
      expect(requests[0].body.toString().endsWith(`"data":${data}}`)).toBe(true);
      expect(requests[1].body.equals(requests[0].body)).toBe(true);
      const { deliveries } = await node.get(`/events/${id}`);
      for (const path of [`/events/${id}`, `/events?type=t${index}`, `/webhooks/deliveries/${deliveries[0].id}`]) {
        expect((await node.call('GET', path)).text.includes(`"data":${data}`)).toBe(true);
      }
    }
  });

  test('a request that is split inside a character arrives whole and signed', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const { secret } = await node.createEndpoint({ url: receiver.url });
    const body = Buffer.from('{"type":"a","data":"🎉"}');
    const socket = connect({ port: Number(new URL(node.url).port), host: '127.0.0.1', noDelay: true });
    const head = `POST /api/v1/events HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${node.key}\r\n`;
    socket.write(`${head}content-length: ${body.length}\r\n\r\n`);
    socket.write(body.subarray(0, -4));
    await node.get('/events');
    socket.write(body.subarray(-4));
    expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 202/);
    socket.destroy();
    const [request] = await receiver.waitFor(1);
    expect(new Webhook(secret).verify(request.body, request.headers)).toMatchObject({ data: '🎉' });
    expect(request.headers['content-length']).toBe(String(request.body.length));
  });

  test('bad input is refused with the field and the mend, and stores nothing', async () => {
    const node = await startNode(store);
    for (const [path, cases] of [['/events', BAD_EVENTS] as const, ['/events/batch', BAD_BATCHES] as const]) {
      for (const [what, body, status, message] of cases) {
        expect(await node.call('POST', path, body), what).toMatchObject({
          status,
          body: {
            error: {
              code: expect.any(String),
              message: expect.stringMatching(message),
              request_id: expect.stringMatching(/^req_/),
            },
          },
        });
      }
    }
    expect(await node.all('/events')).toEqual([]);
  });

  test('the largest names and the largest event are stored', async () => {
    const node = await startNode(store);
    const longest = String.fromCodePoint(...Array.from({ length: 255 }, (_, i) => 0x20000 + ((i * 7919) % 40_000)));
    const names = { tenant: longest, idempotency_key: longest, ordering_key: longest, type: 't'.repeat(255) };
    await node.createEndpoint({ url: (await startReceiver()).url, tenant: longest, ordered: true });
    expect(await node.get(`/events/${(await node.publish(names)).id}`)).toMatchObject(names);
    await node.waitForDeliveries('status=delivered', 1);
    await node.post('/events', `{"type":"a","data":"${'x'.repeat(2 ** 20 - 22)}"}`);
  });

  test('events go to the endpoints of their tenant that subscribe to their type', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const endpoints = { all: {}, orders: { event_types: ['order.*'] }, paid: { event_types: ['order.paid', 'x'] } };
    for (const [name, fields] of Object.entries(endpoints)) {
      await node.createEndpoint({ url: `${receiver.url}/${name}`, tenant: 'acme', ...fields });
    }
    await node.createEndpoint({ url: `${receiver.url}/default` });
    const types = ['order.paid', 'order.item.added', 'order', 'orders.paid'];
    const receipts = await node.publishMany(4, (i) => ({ type: types[i], tenant: 'acme' }));
    expect(receipts.map((receipt) => receipt.deliveries)).toEqual([3, 2, 1, 1]);
    const unrouted = await node.publish({ tenant: 'nobody' });
    expect(await node.get(`/events/${unrouted.id}`)).toMatchObject({ tenant: 'nobody', deliveries: [] });
    await node.waitForDeliveries('status=delivered', 7);
    expect(receiver.requests.map((request) => `${request.path} ${request.json.type}`).sort()).toEqual([
      ...['/all order', '/all order.item.added', '/all order.paid', '/all orders.paid'],
      ...['/orders order.item.added', '/orders order.paid', '/paid order.paid'],
    ]);
  });

  test('an answered change routes the very next event', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    expect((await node.publish()).deliveries).toBe(0);
    const { id } = await node.createEndpoint({ url: receiver.url });
    expect((await node.publish()).deliveries).toBe(1);
    await node.patch(`/webhooks/endpoints/${id}`, { event_types: ['other'] });
    expect((await node.publish()).deliveries).toBe(0);
    await node.patch(`/webhooks/endpoints/${id}`, { event_types: null });
    expect((await node.publish()).deliveries).toBe(1);
    await node.delete(`/webhooks/endpoints/${id}`);
    expect((await node.publish()).deliveries).toBe(0);
  });

  test('an idempotency key gives the first id for the same content, and 409 for other content', async () => {
    const [first, receiver] = [await startNode(store), await startReceiver()];
    await first.createEndpoint({ url: receiver.url });
    const keyed = { idempotency_key: 'clé', data: { n: 1 } };
    const receipts = await Promise.all(Array.from({ length: 20 }, () => first.publish(keyed)));
    expect(new Set(receipts.map((receipt) => receipt.id)).size).toBe(1);
    expect(receipts.filter((receipt) => !receipt.duplicate)).toHaveLength(1);
    await first.waitForDeliveries('status=delivered', 1);
    await first.stop();

    const node = await startNode(first.store);
    const duplicate = { id: receipts[0].id, deliveries: 1, duplicate: true };
    const header = { 'idempotency-key': Buffer.from('clé').toString('latin1') };
    const byHeader = await node.call('POST', '/events', { type: 'order.created', data: { n: 1 } }, header);
    expect(byHeader).toMatchObject({ status: 202, body: duplicate });
    for (const other of [{ data: { n: 2 } }, { type: 'other' }, { ordering_key: 'k' }]) {
      expect((await node.call('POST', '/events', { type: 'order.created', ...keyed, ...other })).status).toBe(409);
    }
    const respaced = '{"type":"order.created","idempotency_key":"clé","data":{"n": 1}}';
    expect((await node.call('POST', '/events', respaced)).status).toBe(409);
    expect((await node.call('POST', '/events', event(',"idempotency_key":"b"'), header)).status).toBe(400);
    expect(await node.publish({ ...keyed, tenant: 'other' })).toMatchObject({ duplicate: false });
    expect(receiver.requests).toHaveLength(1);
  });

  test('a batch is all or nothing, and its conflict fails no other publish', async () => {
    const node = await startNode(store);
    const keyed = (key: string, data: number) => ({ type: 'a', idempotency_key: key, data });
    const { id } = await node.publish(keyed('taken', 1));
    const replies = await Promise.all([
      node.call('POST', '/events/batch', { events: [keyed('lost', 1), keyed('taken', 2)] }),
      node.call('POST', '/events/batch', { events: [keyed('twice', 1), keyed('twice', 2)] }),
      node.call('POST', '/events/batch', { events: [keyed('new', 1), keyed('taken', 1), keyed('new', 1)] }),
    ]);
    expect(replies.map((reply) => reply.status)).toEqual([409, 409, 202]);
    expect(replies[0].body.error.message).toMatch(/^events\.1\.idempotency_key:/);
    const [added] = replies[2].body.data;
    expect(replies[2].body.data).toMatchObject([
      { duplicate: false },
      { id, duplicate: true },
      { ...added, duplicate: true },
    ]);
    expect((await node.all('/events')).map((stored) => stored.idempotency_key)).toEqual(['new', 'taken']);

    const again = () => node.call('POST', '/events/batch', batchOf(2, event('')), { 'idempotency-key': 'whole' });
    const ids = (await again()).body.data.map((receipt: { id: string }) => receipt.id);
    expect((await again()).body.data).toMatchObject(ids.map((first: string) => ({ id: first, duplicate: true })));
  });

  test('a list gives each id once, newest first, though times tie', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    await node.createEndpoint({ url: receiver.url });
    const ids = (await node.publishMany(100)).map((receipt) => receipt.id);
    expect(ids).toEqual(ids.toSorted());
    const events = await node.all('/events?limit=7');
    expect(events.map((listed) => listed.id)).toEqual(ids.toReversed());
    expect((await node.all('/webhooks/deliveries?limit=7')).map((delivery) => delivery.event_id)).toEqual(
      ids.toReversed(),
    );

    const time = events[50].timestamp;
    expect(await node.all(`/events?since=${time}`)).toEqual(events.filter((listed) => listed.timestamp >= time));
    expect(await node.all(`/events?until=${time}`)).toEqual(events.filter((listed) => listed.timestamp < time));
  });

  test('a page of large events ends early, and the rest follow', async () => {
    const node = await startNode(store);
    for (let i = 0; i < 10; i++) await node.publish({ data: 'x'.repeat(1_000_000) });
    expect((await node.get('/events')).data).toHaveLength(8);
    expect(await node.all('/events')).toHaveLength(10);
    expect((await node.get('/events?include_data=false')).data).toMatchObject(Array(10).fill({ data: null }));
  });
});
