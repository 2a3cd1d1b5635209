import type { Key } from '../../common/keys.js';
import type { Migration } from './migration.js';

export interface PriceAssetRow {
  key: Key;
  /** `CODE`, or `CODE:ISSUER`. */
  name: string;
  coingecko_id: string | null;
  coinmarketcap_id: number | null;
  /** JSON: its quotes and what was made of them. Null until the providers have been asked. */
  pricing: string | null;
}

export interface PriceAlertRow {
  key: Key;
  tenant: string;
  /** The asset's name, so that an alert outlasts its asset being removed and watched again. */
  asset: string;
  type: 'above' | 'below' | 'change_pct';
  threshold: string;
  repeats: 0 | 1;
  armed: 0 | 1;
  /** What `change_pct` counts from. */
  base_price: string | null;
  fired_at: number | null;
  /** It needs no look while low <= price < high. Both are decimals written so that they sort as text. */
  low: string | null;
  high: string | null;
}

/** Each asset has a ring of slots for each step, so its history never grows. */
export interface PricePointRow {
  asset: Key;
  step: number;
  slot: number;
  at: number;
  price_usd: string;
}

export interface PriceTables {
  price_assets: PriceAssetRow;
  price_alerts: PriceAlertRow;
  price_history: PricePointRow;
  /** One row of JSON: each provider's schedule and circuit, and whether a node is asking them now. */
  price_polling: { id: 1; state: string | null };
}

export const prices: Migration = {
  name: 'prices',
  tables: ['price_assets', 'price_alerts', 'price_history', 'price_polling'],
  up: ({ table, index, text, int64, clustered }) => [
    `create table ${table('price_assets')} (
      key ${int64} primary key, name ${text} not null unique, coingecko_id text, coinmarketcap_id integer, pricing text)`,
    `create table ${table('price_alerts')} (
      key ${int64} primary key, tenant ${text} not null, asset ${text} not null, type text not null,
      threshold text not null, repeats integer not null, armed integer not null, base_price text, fired_at ${int64},
      low ${text}, high ${text})`,
    `create table ${table('price_history')} (
      asset ${int64} not null, step integer not null, slot integer not null, at ${int64} not null,
      price_usd text not null, primary key (asset, step, slot)) ${clustered}`,
    `create table ${table('price_polling')} (id integer primary key, state text)`,
    index('price_alerts', 'by_tenant', '(tenant, key)'),
    index('price_alerts', 'by_low', '(asset, low) where low is not null'),
    index('price_alerts', 'by_high', '(asset, high) where high is not null'),
  ],
};
