import type { Platform } from '../../cluster/platform.js';
import { type Asset, readAssets } from './assets.js';
import { readPolling } from './polling.js';
import { type Price, priceView } from './price-view.js';
import type { Provider } from './provider.js';

/** How long a read can be behind another node's write, if its hint is lost. */
const KEEP_MS = 250;

export interface Snapshot {
  /** Newest first. */
  assets: Asset[];
  priceOf(asset: Asset): Price;
}

/** This node's copy of all prices. However many reads there are, they cost the database a few queries a second. */
export class Board {
  private kept: { at: number; snapshot: Promise<Snapshot> } | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly providers: Provider[],
  ) {
    platform.hints.on('prices', () => this.forget());
  }

  forget(): void {
    this.kept = undefined;
  }

  read(): Promise<Snapshot> {
    const now = this.platform.clock.now();
    if (!this.kept || Math.abs(now - this.kept.at) >= KEEP_MS) this.kept = { at: now, snapshot: this.load() };
    return this.kept.snapshot;
  }

  private async load(): Promise<Snapshot> {
    const { database, clock } = this.platform;
    const [assets, { sources }] = await Promise.all([readAssets(database), readPolling(database)]);
    const prices = new Map<Asset, Price>();
    const priceOf = (asset: Asset): Price => {
      const price = prices.get(asset) ?? priceView(asset, this.providers, sources, clock.now());
      prices.set(asset, price);
      return price;
    };
    return { assets, priceOf };
  }
}
