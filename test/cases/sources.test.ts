// Chains and price lists that have misled other indexers, followed all the way into each store.
import { describe, expect, test } from 'vitest';
import { quoteFrom, startOracle } from '../prices/support.js';
import { ANN, pay, publishedIds, startRpc, startScene, TOKEN } from '../soroban/support.js';
import { STORES, startNode } from '../support/node.js';
import { contractEvent } from '../support/stellar-rpc.js';

describe.each(STORES)('sources on %s', (store) => {
  test('a pattern of one topic finds a transfer with four, 50,000 quiet ledgers ahead', async () => {
    const { node, chain, source, caughtUp } = await startScene(store, { fields: { topics: [['transfer']] } });
    chain.skipLedgers(50_000);
    expect(await source.until({ ledger: 51_000 })).toMatchObject({ gaps: [] });
    chain.skipLedgers(50_000);
    const [, transferId] = chain.closeLedger([contractEvent(TOKEN, 'mint', [ANN]), pay()]);
    await caughtUp();
    expect(await publishedIds(node)).toEqual([transferId]);
  });

  test('a contract id with a wrong checksum is refused by name', async () => {
    const [node, rpc] = [await startNode(store), await startRpc()];
    const mistyped = TOKEN.slice(0, -1) + (TOKEN.endsWith('A') ? 'B' : 'A');
    const reply = await node.call('POST', '/soroban/sources', { rpc_url: rpc.url, contract_ids: [mistyped] });
    expect([reply.status, reply.body.error.message]).toEqual([400, expect.stringContaining(mistyped)]);
  });

  test('a tiny price keeps its digits, and a missing one is no zero that fires an alert', async () => {
    const { node, providers } = await startOracle(store);
    providers.coingecko.fault = () => ({ body: '{"a":{"usd":1.2e-9},"b":{}}' });
    for (const code of ['A', 'B']) {
      await node.watch(code, { coingecko_id: code.toLowerCase() });
      await node.post('/prices/alerts', { asset_code: code, type: 'below', threshold: 1 });
    }
    await node.refresh();
    expect(await node.get('/prices/A')).toMatchObject({ status: 'fresh', price_usd: '0.0000000012' });
    expect(await node.get('/prices/B')).toMatchObject({ price_usd: null, quotes: [{ price_usd: null }] });
    await expect.poll(() => node.published('price.alert')).toMatchObject([{ asset_code: 'A' }]);
    expect(await node.all('/prices/alerts')).toMatchObject([{ asset_code: 'B', fired_at: null }, { status: 'fired' }]);
  });

  test('another coin with the same symbol, listed first, does not give the price', async () => {
    const { node, providers } = await startOracle(store);
    const coin = (id: number, price: number) => ({ id, symbol: 'XLM', quote: [{ symbol: 'USD', price }] });
    providers.coinmarketcap.fault = () => ({ body: { data: [coin(99, 5), coin(512, 0.2501)] } });
    await node.watch('XLM');
    await node.refresh();
    expect(quoteFrom(await node.get('/prices/XLM'), 'coinmarketcap')).toMatchObject({ price_usd: '0.2501' });
  });
});
