import { expect, test } from 'vitest';
import { STORES, startNode } from '../support/node.js';

test.each(STORES)('a true repeat is a duplicate, though its commit has a conflicting one, on %s', async (store) => {
  const { publisher } = (await startNode(store)).engine.services;
  const publish = (data: string) =>
    publisher.publish([{ tenant: 't', type: 'a', idempotencyKey: 'k', orderingKey: null, data: Buffer.from(data) }]);
  const [{ id }] = await publish('1');
  expect(await Promise.allSettled(['22', '1', '333'].map(publish))).toMatchObject([
    { reason: { status: 409 } },
    { value: [{ id, duplicate: true }] },
    { reason: { status: 409 } },
  ]);
});

test('a key in a header that is not UTF-8 is refused, and not taken for another', async () => {
  const node = await startNode('sqlite');
  const publish = (key: string) => node.call('POST', '/events', { type: 'a', data: 1 }, { 'idempotency-key': key });
  const refused = await publish('caf\xe9');
  expect([refused.status, refused.body.error?.message]).toEqual([400, expect.stringMatching(/^Idempotency-Key:/)]);
  const { id } = (await publish(Buffer.from('café').toString('latin1'))).body;
  expect(await node.publish({ type: 'a', data: 1, idempotency_key: 'café' })).toMatchObject({ id, duplicate: true });
});
