// What the demo's node sees of the world: a shop, a chain and a market, all simulated on loopback.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Surehook } from 'surehook';
import type { PriceProviders } from '../test/support/price-providers.js';
import { account, contract, contractEvent, i128, type StellarRpc, transfer } from '../test/support/stellar-rpc.js';
import { describeCustomers, QUIET_TENANTS, TENANT } from './customers.js';
import { addDestinations, type Destinations } from './destinations.js';
import type { Receivers } from './receivers.js';

const TOKEN = contract('simulated token');
const POINTS = contract('simulated points');
const CUSTOMER_WALLET = account('customer');
const TICK_MS = 500;
/** As on Stellar, a ledger closes every 5 s. */
const TICKS_PER_LEDGER = 10;

export interface World {
  surehook: Surehook;
  apiKey: string;
  receivers: Receivers;
  rpc: StellarRpc;
  market: PriceProviders;
}

export interface Endpoints extends Destinations {
  healthy: string;
  flaky: string;
  dead: string;
}

export async function setUp(world: World): Promise<Endpoints> {
  const { surehook, receivers, rpc } = world;
  await describeCustomers(surehook);
  const destinations = await addDestinations(world);
  async function register(name: 'healthy' | 'flaky' | 'dead', fields: object): Promise<string> {
    const description = `Simulated ${name} receiver`;
    return (await surehook.endpoints.create({ url: receivers.urlOf(name), tenant: TENANT, description, ...fields })).id;
  }
  const endpoints = {
    healthy: await register('healthy', {}),
    flaky: await register('flaky', { event_types: ['order.*'], retry: { max_attempts: 5, base_ms: 600, factor: 2 } }),
    dead: await register('dead', { event_types: ['order.created'] }),
  };
  for (const tenant of QUIET_TENANTS)
    await surehook.endpoints.create({ url: receivers.urlOf('healthy'), tenant, uid: 'orders' });
  await surehook.sources.create({ name: 'Simulated chain', rpc_url: rpc.url, contract_ids: [TOKEN], tenant: TENANT });
  const wallets = await surehook.sources.create({ name: 'Simulated wallets', rpc_url: rpc.url, wallets_only: true });
  await surehook.sources.addWallets(wallets.id, { wallets: [{ address: CUSTOMER_WALLET, tenant: TENANT }] });
  for (const code of ['XLM', 'USDC', 'BTC', 'ETH']) await surehook.assets.create({ code });
  await surehook.alerts.create({ asset_code: 'XLM', tenant: TENANT, type: 'change_pct', threshold: '1', repeat: true });
  return { ...endpoints, ...destinations };
}

/** Orders come in, ledgers close and prices move until the signal. */
export async function keepBusy({ surehook, rpc, market }: World, signal: AbortSignal): Promise<void> {
  for (let tick = 0; !signal.aborted; tick++) {
    const data = { simulated: true, order: 1000 + tick, total: (5 + Math.random() * 95).toFixed(2) };
    await surehook.publish({ type: 'order.created', tenant: TENANT, data });
    if (tick % TICKS_PER_LEDGER === 0) {
      for (const tenant of QUIET_TENANTS) await surehook.publish({ type: 'order.created', tenant, data });
      rpc.chain.closeLedger([
        transfer(TOKEN, account('payer'), account('shop'), 10_000_000 + tick),
        // Of these two, only the one that names the watched wallet is published.
        contractEvent(POINTS, 'mint', [CUSTOMER_WALLET], i128(100)),
        contractEvent(POINTS, 'mint', [account('stranger')], i128(100)),
      ]);
      market.setPrice('XLM', 0.25 * (1 + Math.sin(tick / 25) / 25));
      await surehook.prices.refresh();
    }
    await sleep(TICK_MS, undefined, { signal }).catch(() => undefined);
  }
}
