// Run once for each release, and commit what it writes: npx vitest run -c test/stored/vitest.config.ts
import { expect, onTestFinished, test } from 'vitest';
import { VERSION } from '../../src/common/version.js';
import { addSource, EXAMPLE, pay, payments, startRpc } from '../soroban/support.js';
import type { Json } from '../support/api.js';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { startPriceProviders } from '../support/price-providers.js';
import { startReceiver } from '../support/receiver.js';
import { UNKNOWN_VALUE } from '../support/stellar-rpc.js';
import { KEEP_EVERYTHING, keepStore } from './kept-store.js';
import { addLaterFeatures } from './later-features.js';

async function addDeliveries(node: TestNode) {
  const { url } = await startReceiver(({ path }) => (path === '/ok' ? 200 : 500));
  const create = (path: string, fields: object = {}) =>
    node.createEndpoint({ url: url + path, tenant: 'acme', ...fields });
  const paused = await create('/paused', { status: 'paused', ordered: true, headers: { 'x-token': 'kept' } });
  await create('/ok', { signing: { scheme: 'ed25519' }, filter: [{ path: 'n', op: 'exists' }] });
  await create('/dead', { retry: { max_attempts: 2, base_ms: 10 }, signing: { scheme: 'hex', header: 'x-sig' } });
  const deleted = await create('/deleted', { status: 'paused', format: 'slack' });
  const keyed = await node.post('/events', '{"type":"a","tenant":"acme","idempotency_key":"k","data":{"n": 1.10}}');
  await node.publishMany(2, () => ({ tenant: 'acme' }));
  await node.delete(`/webhooks/endpoints/${deleted.id}`);
  await node.waitForDeliveries('status=cancelled', 3);
  await node.waitForDeliveries('status=delivered', 3);
  const [dead] = await node.waitForDeliveries('status=dead_letter', 3);
  return { paused: paused.id, endpointSecret: paused.secret, deadLetter: dead.id, keyedEvent: keyed.id };
}

async function addChain(node: TestNode) {
  const rpc = await startRpc();
  const source = await addSource(node, rpc, { tenant: 'chain' });
  await source.until({ state: 'live' });
  rpc.chain.closeLedger([...payments(2), { ...pay(), value: UNKNOWN_VALUE }]);
  await source.until({ dead_letters: 1 });
  await node.patch(source.path, { paused: true });
  await source.until({ state: 'paused' });
  return [source.path, `${source.path}/dlq`];
}

test.each(STORES)('keeps a store on %s', async (name) => {
  const providers = await startPriceProviders();
  onTestFinished(providers.stop);
  const settings = { ...KEEP_EVERYTHING, ...providers.settings, projection: EXAMPLE };
  let node = await startNode(name, settings);
  const held = await addDeliveries(node);
  const sourcePaths = await addChain(node);
  const later = await addLaterFeatures(node);
  await node.post('/prices/assets', { code: 'XLM' });
  await node.post('/prices/alerts', { asset_code: 'XLM', type: 'above', threshold: '1000000', tenant: 'acme' });
  await node.post('/prices/refresh');
  const { key: tenantKey } = await node.post('/keys', { name: 'kept', role: 'read', tenant: 'acme' });

  // Some figures, such as an endpoint's last success, are stored only at the stop.
  await node.stop();
  node = await startNode(node.store, settings);
  const deliveries = await node.all('/webhooks/deliveries');
  const paths = [
    ...['/webhooks/endpoints', '/events?tenant=acme', '/events?tenant=chain', '/webhooks/dlq', '/webhooks/dlq/groups'],
    ...['/keys', '/prices/assets', '/prices/alerts', ...sourcePaths, ...later.paths],
    ...deliveries.map(({ id }) => `/webhooks/deliveries/${id}`),
  ];
  const answers: Record<string, Json> = {};
  for (const path of paths) answers[path] = await node.get(path);
  expect(answers['/events?tenant=chain'].data).toHaveLength(2);
  await node.stop();
  keepStore(VERSION, name, node.store, { ...held, tenantKey, answers, later });
});
