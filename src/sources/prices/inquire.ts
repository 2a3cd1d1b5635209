import { type Clock, SECOND } from '../../common/clock.js';
import type { Listing } from './assets.js';
import type { Reading } from './pricing.js';
import { type Provider, ProviderFailure, readingOf, request } from './provider.js';

/** For all of a provider's requests in one turn. */
export const TIMEOUT_MS = 10 * SECOND;

export interface Outcome {
  provider: Provider;
  /** It may hold some even after a failure. */
  readings: Map<Listing, Reading>;
  failure?: ProviderFailure;
}

/** Gives a provider its turn. It never throws, so that no provider can harm another. */
export async function inquire(
  provider: Provider,
  assets: Listing[],
  { clock, usdcPrice = '1', signal }: { clock: Clock; usdcPrice?: string; signal?: AbortSignal },
): Promise<Outcome> {
  const readings = new Map<Listing, Reading>();
  const turn = new AbortController();
  const end = (): void => turn.abort();
  signal?.addEventListener('abort', end);
  void clock.sleep(signal?.aborted ? 0 : TIMEOUT_MS, turn.signal).then(end);
  try {
    await provider.ask({
      assets: assets.filter(provider.covers),
      usdcPrice,
      get: (path, query) =>
        request(provider, query ? `${path}?${new URLSearchParams(query)}` : path, clock, turn.signal),
      answer: (asset, reading) => void readings.set(asset, reading),
      reading: (price, at) => readingOf(price, at, clock.now()),
    });
    return { provider, readings };
  } catch (error) {
    const failure = error instanceof ProviderFailure ? error : new ProviderFailure('the answer could not be read');
    return { provider, readings: new Map(readings), failure };
  } finally {
    signal?.removeEventListener('abort', end);
    end();
  }
}
