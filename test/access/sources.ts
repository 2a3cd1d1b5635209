import { onTestFinished } from 'vitest';
import { startNode } from '../support/node.js';
import { startPriceProviders } from '../support/price-providers.js';
import { contract, startStellarRpc } from '../support/stellar-rpc.js';

export const TOKEN = contract('token');

/** A node whose prices and chain come from stand-ins on loopback. */
export async function startWithSources(...[store, overrides, options]: Parameters<typeof startNode>) {
  const [providers, rpc] = [await startPriceProviders(), await startStellarRpc()];
  onTestFinished(async () => void (await Promise.all([providers.stop(), rpc.stop()])));
  const node = await startNode(store, { ...providers.settings, ...overrides }, options);
  return { node, rpc, sourceFields: { rpc_url: rpc.url, contract_ids: [TOKEN], poll_interval_ms: 100 } };
}
