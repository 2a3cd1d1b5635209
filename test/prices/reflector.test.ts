import { expect, onTestFinished, test } from 'vitest';
import { MINUTE } from '../../src/common/clock.js';
import type { SettingsInput } from '../../src/common/settings/settings.js';
import { movableClock } from '../support/node.js';
import { contract, MAINNET, StellarChain, startStellarRpc } from '../support/stellar-rpc.js';
import { OTHER_ISSUER, quoteFrom, startOracle } from './support.js';

/** Reflector's feeds, and the contracts of XLM and USDC, as they are on the public network. */
const EXCHANGES = 'CAFJZQWSED6YAWZU3GWRTOCNPPCGBN32L7QV43XX5LZLFTK6JLN34DLN';
const ON_STELLAR = 'CALI2BYU2JE6WVRUFYTS6MSBNEHGJ35P4AVCZYF3B6QOE3QKOB2PLE6M';
const XLM = 'CAS3J7GYLGXMF6TDJBBYYSE3HQ6BBSMLNUQ34T6TZMYMW2EVH34XOWMA';
const USDC = 'CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75';
const TOKEN = contract('token');

const assetOf = (name: string) => ({
  vec: name.length === 56 ? [{ symbol: 'Stellar' }, { address: name }] : [{ symbol: 'Other' }, { symbol: name }],
});

async function startReflector(settings: SettingsInput = {}) {
  const clock = movableClock();
  const rpc = await startStellarRpc({ chain: new StellarChain(1000, MAINNET) });
  onTestFinished(rpc.stop);
  /** Prices are in units of 10^-14. Null is one that the oracle lists and has no price for. */
  function deploy(id: string, base: string, prices: Record<string, string | null>, ageMs = 0) {
    rpc.chain.functions.set(id, {
      base: () => assetOf(base),
      decimals: () => ({ u32: 14 }),
      assets: () => ({ vec: Object.keys(prices).map(assetOf) }),
      lastprice(asset) {
        const name = Object.keys(prices).find((each) => JSON.stringify(assetOf(each)) === JSON.stringify(asset));
        const timestamp = { u64: String(Math.floor((clock.now() - ageMs) / 1000)) };
        const members = Object.entries({ price: { i128: name && prices[name] }, timestamp });
        return name && prices[name] ? { map: members.map(([symbol, val]) => ({ key: { symbol }, val })) } : 'void';
      },
    });
  }
  deploy(EXCHANGES, 'USD', { XLM: '25010000000000', BTC: '8000012345678901234', USDC: null });
  deploy(ON_STELLAR, USDC, { [XLM]: '24990000000000', [TOKEN]: '150000000000000', [USDC]: '100000000000000' });
  const { node, providers } = await startOracle(
    'sqlite',
    { reflectorRpcUrl: `${rpc.url}/?key=SECRET`, ...settings },
    clock,
  );
  const quote = async (path: string) => quoteFrom(await node.get(`/prices/${path}`), 'reflector');
  return { rpc, deploy, node, providers, quote };
}

test('Reflector is a fourth quote, and prices a token by its contract and never by its code', async () => {
  const { node, providers, quote, deploy } = await startReflector();
  for (const code of ['XLM', 'BTC', 'USDC']) await node.watch(code);
  await node.watch('POOL', { issuer: TOKEN });
  await node.watch('BTC', { issuer: contract('imitation') });
  await node.watch('XLM', { issuer: OTHER_ISSUER });
  providers.setPrice('USDC', 0.9);
  await node.refresh();
  await node.refresh();
  expect((await node.get('/prices/XLM')).quotes).toHaveLength(4);
  expect(await quote('XLM')).toMatchObject({ price_usd: '0.2501' });
  expect(await quote('BTC')).toMatchObject({ price_usd: '80000.123456789', used: true });
  // In USDC, at what that is worth. The DEX has no book for a contract.
  expect(await node.get('/prices/POOL')).toMatchObject({
    ...{ issuer: TOKEN, price_usd: '1.35', status: 'fresh', single_source: true },
    quotes: [{ source: 'reflector' }],
  });
  for (const path of ['USDC', `BTC?issuer=${contract('imitation')}`, `XLM?issuer=${OTHER_ISSUER}`])
    expect(await quote(path), path).toMatchObject({ price_usd: null, error_code: 'asset_unknown' });

  deploy(EXCHANGES, 'USD', { XLM: null, BTC: '8000000000000000000' }, 20 * MINUTE);
  await node.refresh();
  // The feed on Stellar has 0.2499 USDC, which is the DEX's word again.
  expect(await quote('XLM')).toMatchObject({ price_usd: '0.2501', error_code: 'asset_unknown' });
  expect(await quote('BTC')).toMatchObject({ used: false, reason: 'stale' });
});

test('an alert on a token fires', async () => {
  const { node } = await startReflector();
  await node.watch('POOL', { issuer: TOKEN });
  await node.post('/prices/alerts', { asset_code: 'POOL', type: 'above', threshold: '1.4' });
  await node.refresh();
  expect(await node.published('price.alert')).toMatchObject([{ issuer: TOKEN, price_usd: '1.5' }]);
});

test('a wrong key or contract opens its own circuit, and an outage or one bad oracle does not', async () => {
  const { rpc, node, deploy, quote } = await startReflector({ logLevel: 'debug' });
  await node.watch('XLM');
  await node.watch('POOL', { issuer: TOKEN });
  const turn = async () => {
    node.pass(16 * MINUTE);
    return (await node.refresh()).providers.find(({ source }: { source: string }) => source === 'reflector');
  };
  deploy(ON_STELLAR, 'EUR', { [TOKEN]: '1' });
  expect(await turn()).toMatchObject({ status: 'ok' });
  expect([await quote('XLM'), await quote('POOL')]).toMatchObject([{ used: true }, { error_code: 'oracle_base' }]);

  rpc.intercept = (_, response) => response.writeHead(503).end();
  expect(await turn()).toMatchObject({ status: 'failing', error_detail: 'HTTP 503' });
  rpc.intercept = (_, response) => response.end('{"result":{"results":[{"xdr":"AAAAYw=="}]}}');
  expect(await turn()).toMatchObject({ status: 'failing', error_code: 'unreadable' });
  rpc.intercept = ({ request }, response) => response.writeHead(401).end(`no access to ${request.url}`);
  expect(await turn()).toMatchObject({ status: 'circuit_open', error_code: 'key_wrong' });
  expect(await node.get('/prices/XLM')).toMatchObject({ status: 'fresh', single_source: false });
  expect([await node.circuit('reflector'), await node.circuit('stellar_dex')]).toMatchObject([
    { open: true },
    { open: false },
  ]);

  rpc.intercept = undefined;
  rpc.chain.functions.clear();
  expect(await turn()).toMatchObject({ status: 'circuit_open', error_code: 'oracle_missing' });
  expect(await node.published('price_source.circuit_opened')).toMatchObject([{ source: 'reflector' }]);
  expect(JSON.stringify([node.logs, await node.health()])).not.toContain('SECRET');
});

test('one bad oracle opens no circuit even if only it could price what is watched', async () => {
  const { node, deploy, quote } = await startReflector();
  deploy(ON_STELLAR, 'EUR', { [TOKEN]: '1' });
  await node.watch('POOL', { issuer: TOKEN });
  await node.refresh();
  expect(await quote('POOL')).toMatchObject({ error_code: 'oracle_base' });
  expect(await node.circuit('reflector')).toMatchObject({ open: false });
});

test('other oracles can be named, and a price that is not above 0 is none', async () => {
  const own = contract('oracle');
  const { node, deploy, quote } = await startReflector({ reflectorContracts: [own] });
  deploy(own, 'USD', { [TOKEN]: '-5', [XLM]: '25000000000000' });
  await node.watch('POOL', { issuer: TOKEN });
  await node.watch('XLM');
  await node.refresh();
  expect([await quote('POOL'), await quote('XLM')]).toMatchObject([{ price_usd: null }, { price_usd: '0.25' }]);
});

test('without an RPC, a token is refused with the setting that it needs', async () => {
  const { node } = await startOracle('sqlite');
  const refusal = async (issuer: string) =>
    (await node.call('POST', '/prices/assets', { code: 'POOL', issuer })).body.error;
  expect((await refusal(TOKEN)).message).toContain('SUREHOOK_REFLECTOR_RPC_URL');
  expect((await refusal(`${XLM.slice(0, -1)}B`)).message).toContain('checksum');
});
