import { describe, expect, test } from 'vitest';
import { tablesHolding } from '../access/support.js';
import { scrape } from '../ops/support.js';
import { addSource, startRpc } from '../soroban/support.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

const TOKEN = 'tokenInThePath';

describe.each(STORES)('a token in the path of a failing URL, on %s', (store) => {
  test('of an endpoint, the alert or an RPC, is in no log, error, metric or operational event', async () => {
    const receiver = await startReceiver(({ path }, response) => {
      if (path.startsWith('/reset')) response.socket?.resetAndDestroy();
      if (path.startsWith('/garbled')) response.socket?.end(`${path}\r\n\r\n`);
      if (path.startsWith('/moved')) response.writeHead(307, { location: path }).end();
      if (path.startsWith('/gone')) response.writeHead(410).end();
    });
    const alerts = await startReceiver(({ path }, response) => void response.writeHead(500).end(`No ${path}`));
    const node = await startNode(store, { opsAlertUrl: `${alerts.url}/services/${TOKEN}`, logLevel: 'trace' });
    const origins = ['reset', 'garbled', 'moved', 'gone', 'silent'].map((manner) => `${receiver.url}/${manner}`);
    for (const origin of [...origins, receiver.url.replace('http', 'https')]) {
      const timeout_ms = origin.endsWith('silent') ? 100 : 60_000;
      await node.createEndpoint({ url: `${origin}/${TOKEN}`, timeout_ms, retry: { max_attempts: 1 } });
    }
    // The tenth failure opens a circuit, behind which an eleventh delivery would wait.
    await node.publishMany(10);
    const rpc = await startRpc();
    const source = await addSource(node, { url: `${rpc.url}/${TOKEN}` });
    rpc.intercept = ({ request }, response) =>
      response.end(JSON.stringify({ error: { code: -32003, message: `No plan for ${request.url}` } }));

    const { last_error } = await source.until({ last_error: expect.stringContaining('No plan') });
    const reported = async () => (await node.all('/events?tenant=system')).map(({ type }) => type);
    await expect.poll(reported).toEqual(expect.arrayContaining(['endpoint.disabled', 'endpoint.circuit_opened']));
    await node.waitForDeliveries('tenant=default&status=dead_letter', 60);
    await expect
      .poll(() => node.all('/webhooks/deliveries?tenant=system'))
      .toContainEqual(expect.objectContaining({ last_error: 'HTTP 500' }));

    const shown = {
      last_error,
      logs: node.logs,
      metrics: await scrape(node),
      health: await node.health(),
      events: await node.all('/events?tenant=system'),
      deliveries: await node.all('/webhooks/deliveries'),
      circuits: (await node.all('/webhooks/endpoints')).map(({ circuit_error }) => circuit_error),
    };
    expect(Object.entries(shown).filter(([, value]) => JSON.stringify(value).includes(TOKEN))).toEqual([]);
    // A json endpoint's URL is its owner's to read, on the endpoint and on each attempt.
    expect(await tablesHolding(node, TOKEN)).toEqual(['attempts', 'endpoints']);
    expect(await tablesHolding(node, `services/${TOKEN}`)).toEqual([]);
  });
});
