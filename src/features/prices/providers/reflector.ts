// Reads SEP-40 oracles by simulating calls to them, which costs nothing and needs no account.

import { MINUTE, SECOND } from '../../../common/clock.js';
import { Limiter } from '../../../common/flow/queues.js';
import type { Settings } from '../../../common/settings/settings.js';
import { loadXdr, type Xdr } from '../../xdr.js';
import { isSameAsset, isToken, type Listing, nameOf, USDC, WELL_KNOWN, XLM } from '../assets.js';
import { Exact, MOST_DIGITS, type Reading } from '../pricing.js';
import { dig, failureOf, type Provider, ProviderFailure, saysToStop, sentenceOf, type Turn } from '../provider.js';

const PUBLIC_NETWORK = 'Public Global Stellar Network ; September 2015';
/** Reflector's own feeds on the public network. */
const AT_EXCHANGES = 'CAFJZQWSED6YAWZU3GWRTOCNPPCGBN32L7QV43XX5LZLFTK6JLN34DLN';
const ON_STELLAR = 'CALI2BYU2JE6WVRUFYTS6MSBNEHGJ35P4AVCZYF3B6QOE3QKOB2PLE6M';
const NOBODY = 'GAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAWHF';
const REQUESTS_AT_ONCE = 8;
const QUOTE_DIGITS = 15;
/** How the host says that a contract, or a function of it, does not exist. */
const MISSING = /^HostError: Error\(\w+, MissingValue\)/;

/** An oracle's name for an asset: its contract, or a ticker. */
type Name = { address: string } | { symbol: string };

interface Feed {
  contract: string;
  decimals: number;
  isInUsdc: boolean;
  /** As `keyOf` gives them. */
  assets: Set<string>;
}

function argumentOf(name: Name): object {
  return { vec: [{ symbol: 'address' in name ? 'Stellar' : 'Other' }, name] };
}

function keyOf(asset: unknown): string {
  return JSON.stringify(dig(asset, 'vec', '1'));
}

function contractOf(xdr: Xdr, asset: Listing): string | undefined {
  if (isToken(asset)) return asset.issuer as string;
  if (asset.issuer) return xdr.assetContract(PUBLIC_NETWORK, nameOf(asset));
  return isSameAsset(asset, XLM) ? xdr.assetContract(PUBLIC_NETWORK, 'native') : undefined;
}

/** Anyone can issue a token under any code, so only a well-known asset is asked for by its ticker. */
function namesOf(xdr: Xdr, asset: Listing): Name[] {
  const address = contractOf(xdr, asset);
  const known = WELL_KNOWN.find((each) => (address ? contractOf(xdr, each) === address : isSameAsset(each, asset)));
  return [...(address ? [{ address }] : []), ...(known ? [{ symbol: known.code }] : [])];
}

class Oracles {
  private readonly usdc: string[];

  constructor(
    private readonly xdr: Xdr,
    private readonly turn: Turn,
  ) {
    this.usdc = namesOf(xdr, USDC).map((name) => JSON.stringify(name));
  }

  async feed(contract: string): Promise<Feed> {
    if (!this.xdr.isStrkey('ContractId', contract)) throw new ProviderFailure(sentenceOf('oracle_missing'), 'refused');
    const [base, decimals, assets] = await Promise.all(
      ['base', 'decimals', 'assets'].map((name) => this.call(contract, name)),
    );
    const [digits, listed] = [dig(decimals, 'u32'), dig(assets, 'vec')];
    if (typeof digits !== 'number' || digits > 2 * MOST_DIGITS || !Array.isArray(listed))
      throw new ProviderFailure(sentenceOf('oracle_missing'), 'refused');
    const isInUsdc = this.usdc.includes(keyOf(base));
    if (!isInUsdc && dig(base, 'vec', '1', 'symbol') !== 'USD')
      throw new ProviderFailure(sentenceOf('oracle_base'), 'refused');
    return { contract, decimals: digits, isInUsdc, assets: new Set(listed.map(keyOf)) };
  }

  /** Nothing if this feed has no price for it. */
  async quote({ contract, decimals, isInUsdc, assets }: Feed, asset: Listing): Promise<Reading | undefined> {
    // It is made from trades on the DEX, so it would count that market twice, or quote one that is too thin.
    if (contract === ON_STELLAR && !isToken(asset)) return undefined;
    const name = namesOf(this.xdr, asset).find((each) => assets.has(JSON.stringify(each)));
    // A USDC in USDC would only repeat what the other providers say.
    if (!name || (isInUsdc && this.usdc.includes(JSON.stringify(name)))) return undefined;
    const members = Object.values(dig(await this.call(contract, 'lastprice', argumentOf(name)), 'map') ?? []);
    const member = (key: string, type: string): unknown =>
      dig(
        members.find((entry) => dig(entry, 'key', 'symbol') === key),
        'val',
        type,
      );
    const [units, seconds] = [member('price', 'i128'), Number(member('timestamp', 'u64'))];
    if (typeof units !== 'string' || !(seconds > 0)) return undefined;
    const price = new Exact(`${units}e-${decimals}`).times(isInUsdc ? this.turn.usdcPrice : 1);
    return this.turn.reading(price.toSignificantDigits(QUOTE_DIGITS).toFixed(), seconds * SECOND);
  }

  private async call(contract_address: string, function_name: string, ...args: object[]): Promise<unknown> {
    const host_function = { invoke_contract: { contract_address, function_name, args } };
    const operations = [{ source_account: null, body: { invoke_host_function: { host_function, auth: [] } } }];
    const tx = { source_account: NOBODY, fee: 100, seq_num: '1', cond: 'none', memo: 'none', operations, ext: 'v0' };
    const transaction = this.xdr.encode('TransactionEnvelope', { tx: { tx, signatures: [] } });
    const reply = await this.turn.post({
      jsonrpc: '2.0',
      id: 1,
      method: 'simulateTransaction',
      params: { transaction },
    });
    const [error, value] = [dig(reply.body, 'result', 'error'), dig(reply.body, 'result', 'results', '0', 'xdr')];
    if (reply.status === 200 && typeof error === 'string') {
      throw MISSING.test(error) && args.length === 0
        ? new ProviderFailure(sentenceOf('oracle_missing'), 'refused')
        : new ProviderFailure(sentenceOf('oracle_failed'));
    }
    if (reply.status !== 200 || typeof value !== 'string')
      throw failureOf(reply, Number(dig(reply.body, 'error', 'code')));
    try {
      return this.xdr.decode(value);
    } catch {
      throw new ProviderFailure(sentenceOf('unreadable'));
    }
  }
}

/** Gives a failure that is only one oracle's, or one asset's. The RPC's own are thrown. */
function tolerate(error: unknown): ProviderFailure {
  if (!(error instanceof ProviderFailure) || (error.status !== undefined && saysToStop(error))) throw error;
  return error;
}

async function ask(turn: Turn, contracts: string[]): Promise<void> {
  const oracles = new Oracles(await loadXdr(), turn);
  const feeds = await Promise.all(contracts.map((contract) => oracles.feed(contract).catch(tolerate)));
  const broken = feeds.filter((feed) => feed instanceof ProviderFailure);
  if (broken.length === feeds.length) throw broken.find(({ kind }) => kind === 'passing') ?? broken[0];

  const failures: ProviderFailure[] = [];
  const read = async (asset: Listing): Promise<void> => {
    let failure: ProviderFailure | undefined;
    for (const feed of feeds) {
      const quote = feed instanceof ProviderFailure ? feed : await oracles.quote(feed, asset).catch(tolerate);
      if (typeof quote === 'object' && 'price' in quote) return turn.answer(asset, quote);
      if (quote instanceof ProviderFailure && failure?.kind !== 'passing') failure = quote;
    }
    turn.answer(asset, failure?.message ?? sentenceOf('asset_unknown'));
    if (failure) failures.push(failure);
  };
  const limiter = new Limiter(REQUESTS_AT_ONCE);
  await Promise.all(turn.assets.map((asset) => limiter.run(() => read(asset))));
  // An oracle that is unusable opens no circuit while another is usable.
  const passing = failures.find(({ kind }) => kind === 'passing');
  if (passing && failures.length === turn.assets.length) throw passing;
}

export function reflector({ reflectorRpcUrl, reflectorContracts, reflectorIntervalMs }: Settings): Provider {
  const contracts = reflectorContracts?.length ? [...new Set(reflectorContracts)] : [AT_EXCHANGES, ON_STELLAR];
  const isConfigured = reflectorRpcUrl !== undefined;
  return {
    name: 'reflector',
    baseUrl: reflectorRpcUrl ?? '',
    headers: {},
    options: contracts,
    isConfigured,
    covers: (asset) => isConfigured && (asset.issuer !== null || WELL_KNOWN.some((each) => isSameAsset(each, asset))),
    // The public feeds move every five minutes, and a quote is fresh for fifteen.
    intervalMs: () => reflectorIntervalMs ?? 2.5 * MINUTE,
    ask: (turn) => ask(turn, contracts),
  };
}
