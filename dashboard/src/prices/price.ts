import { withQuery } from '../api/client.js';
import type { Price } from '../api/types.js';

const PROVIDER_NAMES: Record<string, string> = {
  coingecko: 'CoinGecko',
  coinmarketcap: 'CoinMarketCap',
  stellar_dex: 'Stellar DEX',
};

/** Their terms ask for a link wherever their data is shown. */
export const PROVIDER_SITES = { coingecko: 'https://www.coingecko.com', coinmarketcap: 'https://coinmarketcap.com' };

export function providerName(source: string): string {
  return PROVIDER_NAMES[source] ?? source;
}

/** The same in the dashboard and in the API. */
export function pricePath({ asset_code, issuer }: Pick<Price, 'asset_code' | 'issuer'>): string {
  return withQuery(`/prices/${asset_code}`, { issuer });
}

export function assetName({ asset_code, issuer }: Pick<Price, 'asset_code' | 'issuer'>): string {
  return issuer ? `${asset_code} (${issuer.slice(0, 4)}…${issuer.slice(-4)})` : asset_code;
}
