import { SECOND } from '../../common/clock.js';
import { timeOf } from '../../common/keys.js';
import type { Asset } from './assets.js';
import type { Provider } from './provider.js';
import { dueAt, mayAsk, type SourceStates, stateOf } from './source-state.js';

/** Assets that are added within this time share their first calls. */
const GATHER_MS = SECOND;

export interface Plan {
  /** Whom to ask now. */
  providers: Provider[];
  /** Whether that is everyone who may be asked. */
  isFull: boolean;
  /** When to plan again, if there is nothing to do now. */
  nextAt: number;
}

export function intervalOf(provider: Provider, assets: Asset[]): number {
  return provider.intervalMs(assets.filter(provider.covers).length);
}

export function planFullRound(all: Provider[], assets: Asset[], states: SourceStates, now: number): Plan {
  const providers = all.filter((provider) => assets.some(provider.covers) && mayAsk(stateOf(provider, states), now));
  return { providers, isFull: true, nextAt: now };
}

/** A new asset is put to all providers together. Otherwise the first to answer would be its price, however wrong. */
export function planRound(all: Provider[], assets: Asset[], states: SourceStates, now: number): Plan {
  const oldestNew = assets.findLast((asset) => asset.pricing === null);
  if (oldestNew) {
    const nextAt = timeOf(oldestNew.key) + GATHER_MS;
    return now < nextAt ? { providers: [], isFull: false, nextAt } : planFullRound(all, assets, states, now);
  }
  const inUse = all.filter((provider) => assets.some(provider.covers));
  const due = (provider: Provider): number => dueAt(stateOf(provider, states), intervalOf(provider, assets));
  return {
    providers: inUse.filter((provider) => due(provider) <= now),
    isFull: false,
    nextAt: Math.min(...inUse.map(due)),
  };
}
