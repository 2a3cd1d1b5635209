import { SECOND } from '../../common/clock.js';
import type { Core } from '../../delivery/core.js';
import type { Database, Transaction } from '../../storage/database.js';
import { savePoints, savePricing } from '../../storage/price-store.js';
import { type Asset, isSameAsset, readAssets, USDC } from './assets.js';
import type { Circuits } from './circuits.js';
import { pointsOf } from './history.js';
import { inquire, type Outcome, TIMEOUT_MS } from './inquire.js';
import { changePolling, type Polling } from './polling.js';
import { freshPrice, type Reading, reprice } from './pricing.js';
import type { Provider } from './provider.js';
import { intervalOf, type Plan, planRound } from './schedule.js';
import { stateOf } from './source-state.js';

const CLAIM_MS = TIMEOUT_MS + 5 * SECOND;

/** A leader's term, or the database itself. */
export type Writer = Pick<Database, 'transaction'> & { signal?: AbortSignal };

interface Round extends Plan {
  number: number;
  assets: Asset[];
}

/** One provider alone could otherwise bend the DEX's quotes to agree with its own. */
function agreedUsdcPrice(assets: Asset[], now: number): string | undefined {
  const pricing = assets.find((asset) => isSameAsset(asset, USDC))?.pricing;
  return pricing && pricing.used.length > 1 ? freshPrice(pricing, now) : undefined;
}

/**
 * Asks the providers. A round is claimed in the database before any call, so the leader and a refresh on any node
 * never ask at once, and all its answers are judged together.
 */
export class Rounds {
  constructor(
    private readonly core: Core,
    private readonly providers: Provider[],
    private readonly circuits: Circuits,
  ) {}

  /** Runs the round that is due, unless another is under way. */
  async run(writer: Writer): Promise<void> {
    const { clock, hints } = this.core.platform;
    const round = await writer.transaction((tx) => changePolling(tx, (polling) => this.claim(tx, polling)));
    if (!round) return;
    const { signal } = writer;
    const context = { clock, signal, usdcPrice: agreedUsdcPrice(round.assets, clock.now()) };
    const outcomes = await Promise.all(round.providers.map((provider) => inquire(provider, round.assets, context)));
    await writer.transaction((tx) =>
      changePolling(tx, async (polling) => {
        if (polling.round !== round.number) return;
        polling.busyUntil = 0;
        // A call that we cut off ourselves says nothing of its provider.
        if (!signal?.aborted) await this.record(tx, polling, round, outcomes);
      }),
    );
    hints.announce('prices');
  }

  private async claim(tx: Transaction, polling: Polling): Promise<Round | undefined> {
    const now = this.core.platform.clock.now();
    if (now < polling.busyUntil) return undefined;
    const assets = await readAssets(tx);
    const plan = planRound(this.providers, assets, polling, now);
    if (now < plan.at) return undefined;
    for (const provider of plan.providers) {
      polling.sources[provider.name] = { ...stateOf(provider, polling.sources), askedAt: now };
    }
    polling.busyUntil = now + CLAIM_MS;
    return { ...plan, assets, number: ++polling.round };
  }

  private async record(tx: Transaction, polling: Polling, round: Round, outcomes: Outcome[]): Promise<void> {
    const now = this.core.platform.clock.now();
    if (round.isFull) polling.lastFullRound = round.number;
    for (const outcome of outcomes) {
      await this.circuits.record(tx, polling.sources, outcome, intervalOf(outcome.provider, round.assets));
    }
    const points = [];
    for (const asset of round.assets) {
      const readings = outcomes.flatMap(({ provider, readings }): [string, Reading][] => {
        const reading = readings.get(asset);
        return reading ? [[provider.name, reading]] : [];
      });
      if (asset.pricing && readings.length === 0) continue;
      const pricing = reprice(asset.pricing, readings, now);
      const isStillWatched = await savePricing(tx, asset.key, JSON.stringify(pricing));
      const price = freshPrice(pricing, now);
      if (isStillWatched && price) points.push(...pointsOf(asset.key, price, now));
    }
    if (points.length > 0) await savePoints(tx, points);
  }
}
