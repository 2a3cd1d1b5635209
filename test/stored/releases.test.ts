import { readdirSync } from 'node:fs';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { STORES, startNode } from '../support/node.js';
import { startPriceProviders } from '../support/price-providers.js';
import { startReceiver } from '../support/receiver.js';
import { KEEP_EVERYTHING, RELEASES, restoreStore } from './kept-store.js';
import { checkLaterFeatures, type LaterFeatures } from './later-features.js';

describe.each(readdirSync(RELEASES))('a store made by release %s', (release) => {
  test.each(STORES)('opens whole on %s, and its work goes on', async (name) => {
    const { store, notes } = await restoreStore(release, name);
    const providers = await startPriceProviders();
    onTestFinished(providers.stop);
    const node = await startNode(store, { ...KEEP_EVERYTHING, ...providers.settings });
    // An alert shows whether its price is fresh.
    await node.post('/prices/refresh');
    for (const [path, answer] of Object.entries(notes.answers))
      expect(await node.get(path), path).toMatchObject(answer);
    expect(await node.as(notes.tenantKey).get('/me')).toMatchObject({ role: 'read', tenant: 'acme' });
    expect(await node.get('/stats')).toMatchObject({ backlog: 3 + (notes.later?.backlog ?? 0), dead_letters: 3 });
    const flows = await node.engine.services.platform.database.transaction((tx) =>
      tx.query('select net from token_flows'),
    );
    expect(flows.map((row) => row.net).sort()).toEqual([...(notes.later?.flows ?? []), '-2', '2']);
    const again = await node.post('/events', '{"type":"a","tenant":"acme","idempotency_key":"k","data":{"n": 1.10}}');
    expect(again).toMatchObject({ id: notes.keyedEvent, duplicate: true });

    const receiver = await startReceiver();
    await node.patch(`/webhooks/endpoints/${notes.paused}`, { url: receiver.url, status: 'active' });
    const requests = await receiver.waitFor(3);
    const sent = requests.map(({ body, headers }) => new Webhook(notes.endpointSecret).verify(body, headers));
    expect(sent).toMatchObject([{ id: notes.keyedEvent }, { data: { n: 0 } }, { data: { n: 1 } }]);
    expect(requests[0].body.toString()).toContain('"data":{"n": 1.10}}');
    expect(requests[0].headers['x-token']).toBe('kept');

    const { endpoint_id } = await node.get(`/webhooks/deliveries/${notes.deadLetter}`);
    await node.patch(`/webhooks/endpoints/${endpoint_id}`, { url: receiver.url });
    await node.post('/webhooks/dlq/replay', { delivery_id: notes.deadLetter });
    await node.waitForDeliveries('status=delivered', 7);
    if (release !== '0.1.0') await checkLaterFeatures(node, notes.later as LaterFeatures);
  });
});
