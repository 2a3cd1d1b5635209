import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

test('secrets that a receiver quotes are masked in the attempt', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver(({ path, headers }, response) => {
    response.end(`${path} ${encodeURIComponent(path)} ${headers['x-token']} ${headers.authorization}`);
  });
  const { id } = await node.createEndpoint({
    url: `${receiver.url.replace('//', '//ann:password@')}/services/s3cret-path`,
    format: 'slack',
    headers: { 'x-token': 'Bearer s3cret-header' },
  });
  await node.publish();
  const [delivery] = await node.waitForDeliveries('status=delivered', 1);
  const { attempts } = await node.get(`/webhooks/deliveries/${delivery.id}`);
  for (const { response_body } of [attempts[0], await node.post(`/webhooks/endpoints/${id}/test`)]) {
    expect(response_body).toBe('/services/******** %2Fservices%2F******** Bearer ******** Basic ********');
  }
});

test('a rotation that is sent twice keeps the old secret signing', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  const { id, secret: old } = await node.createEndpoint({ url: receiver.url });
  const secret = `whsec_${Buffer.alloc(32, 1).toString('base64')}`;
  for (let i = 0; i < 2; i++) await node.post(`/webhooks/endpoints/${id}/rotate-secret`, { secret });
  await node.post(`/webhooks/endpoints/${id}/test`);
  const [{ body, headers }] = receiver.requests;
  for (const key of [old, secret]) expect(() => new Webhook(key).verify(body, headers)).not.toThrow();
});
