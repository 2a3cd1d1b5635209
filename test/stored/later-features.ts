// What a store holds from release 0.2.0 on, and that it still works once the store is opened again.
import { Webhook } from 'standardwebhooks';
import { expect } from 'vitest';
import { startRpc } from '../soroban/support.js';
import type { Api } from '../support/api.js';
import { startReceiver } from '../support/receiver.js';
import { account, contract } from '../support/stellar-rpc.js';
import { addWalletSource, tokenEvent } from '../wallets/support.js';

export type LaterFeatures = Awaited<ReturnType<typeof addLaterFeatures>>;

const SCRIPT = 'function handler(webhook) { webhook.payload = { sum: webhook.payload.data.total }; return webhook; }';
const BUCKET = { type: 's3', bucket: 'kept', region: 'us-east-1', access_key_id: 'KEPT', secret_access_key: 'secret' };
const PAID = '{"type":"orders/paid","tenant":"shop","channels":["eu"],"data":{"total":1.10}}';
const MESSAGE = { eventType: 'orders.sent', eventId: 'order-17', payload: { order: 17 } };
const IMPORTED = 'app_2kept';

async function addWallet(node: Api) {
  const rpc = await startRpc();
  const source = await addWalletSource(node, rpc, { tenant: 'chain' });
  await source.watch([account('kept'), 'ann'], account('idle'));
  rpc.chain.closeLedger([tokenEvent(contract('kept'), 'fee', [account('kept')])]);
  await source.caughtUp();
  await node.patch(source.path, { paused: true });
  await source.until({ state: 'paused' });
  expect(await node.all('/events?tenant=ann')).toHaveLength(1);
  return [source.path, source.walletsPath, '/events?tenant=ann'];
}

/** Every endpoint is paused, with one delivery waiting. */
export async function addLaterFeatures(node: Api) {
  const { url } = await startReceiver();
  const { origin, host } = new URL(url);
  await node.put('/tenants/shop', { name: 'A shop', metadata: { plan: 'gold' }, rate_limit: 50 });
  const schema = { type: 'object', required: ['total'] };
  await node.put('/event-types/orders/paid', { description: 'Paid', schema, examples: [{ total: 1 }], validate: true });
  const create = (fields: object) => node.createEndpoint({ tenant: 'shop', status: 'paused', ...fields });
  const endpoints = {
    pull: await create({ destination: { type: 'pull' }, uid: 'laptop', metadata: { team: 'a' }, channels: ['eu'] }),
    batch: await create({ url, batch: { max_events: 10 }, event_types: ['orders/*'] }),
    script: await create({ url, transform: SCRIPT }),
    bucket: await create({ destination: { ...BUCKET, endpoint: origin } }),
    broker: await create({ destination: { type: 'kafka', brokers: [host], topic: 'kept' } }),
    oauth: await create({ url, auth: { type: 'oauth2', token_url: url, client_id: 'kept', client_secret: 'secret' } }),
  };
  const event = await node.post('/events', PAID);

  const app = await node.post('/app', { name: 'From Svix', uid: 'moved', imported: { id: IMPORTED } });
  const imported = await node.post('/app/moved/endpoint', { url, imported: { id: 'ep_2kept', paused: true } });
  const { key: secret } = await node.get('/app/moved/endpoint/ep_2kept/secret');
  const message = await node.post('/app/moved/msg', MESSAGE);

  const paths = [
    ...['/tenants/shop', '/event-types/orders/paid', '/events?tenant=shop', `/app/${app.id}`, `/imported/${IMPORTED}`],
    ...['/app/moved/endpoint', `/app/moved/msg/${message.id}`, ...(await addWallet(node))],
  ];
  const svix = { id: imported.surehookId, secret };
  return { paths, endpoints: { ...endpoints, svix }, event: event.id, backlog: event.deliveries + 1, flows: ['-1'] };
}

export async function checkLaterFeatures(node: Api, { endpoints, event }: LaterFeatures) {
  const broken = await node.call('POST', '/events', { type: 'orders/paid', data: {} });
  expect(broken.body.error.reason).toBe('schema_mismatch');
  expect((await node.call('POST', '/app/moved/msg', MESSAGE)).status).toBe(409);

  const resume = ({ id }: { id: string }, fields = {}) =>
    node.patch(`/webhooks/endpoints/${id}`, { status: 'active', ...fields });
  async function sentBy(endpoint: { id: string }, at = (url: string): object => ({ url })) {
    const receiver = await startReceiver();
    await resume(endpoint, at(receiver.url));
    return (await receiver.waitFor(1))[0];
  }
  async function verifiedFrom(endpoint: { id: string; secret: string }) {
    const { body, headers } = await sentBy(endpoint);
    new Webhook(endpoint.secret).verify(body, headers);
    return body.toString();
  }
  expect(JSON.parse(await verifiedFrom(endpoints.batch))).toMatchObject([{ id: event }]);
  expect(await verifiedFrom(endpoints.script)).toBe('{"sum":1.10}');
  expect(await verifiedFrom(endpoints.svix)).toBe('{"order":17}');
  const put = await sentBy(endpoints.bucket, (url) => ({ destination: { ...BUCKET, endpoint: new URL(url).origin } }));
  expect(put.path).toBe(`/kept/${event}.json`);

  await resume(endpoints.pull);
  const consumer = node.as(endpoints.pull.pull_token);
  const { data } = await consumer.post(`/webhooks/endpoints/${endpoints.pull.id}/pull`, { wait_ms: 10_000 });
  expect(new Webhook(endpoints.pull.secret).verify(data[0].body, data[0].headers)).toMatchObject({ id: event });
}
