import { type Clock, MINUTE, SECOND } from '../../../common/clock.js';
import type { Problem } from '../../../common/errors.js';
import { Limiter } from '../../../common/flow/queues.js';
import { problemOf } from '../status.js';

/** As many contracts as one `getEvents` takes. */
export const KEYS_AT_ONCE = 25;
const REQUESTS_AT_ONCE = 4;
const TRIES = 3;
const PATIENCE_MS = 5 * SECOND;
const LONGEST_REST_MS = 10 * MINUTE;

/** Work that events wait for, but only briefly: it goes on beside them if it is slow, and rests if it fails. */
export class Lookups {
  /** Why the last one failed, until one succeeds. */
  failure: Problem | null = null;
  /** For each key, what ends when it is no longer waited for. */
  private readonly underWay = new Map<string, Promise<void>>();
  private readonly requests = new Limiter(REQUESTS_AT_ONCE);
  private rests = 0;
  /** By the monotonic clock. */
  private restUntil = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
    private readonly pauseMs: number,
  ) {}

  /** Never throws. */
  async ensure(keys: string[], work: (keys: string[]) => Promise<void>): Promise<void> {
    const fresh = this.isResting ? [] : keys.filter((key) => !this.underWay.has(key));
    for (let i = 0; i < fresh.length; i += KEYS_AT_ONCE) this.start(fresh.slice(i, i + KEYS_AT_ONCE), work);
    await Promise.all(keys.map((key) => this.underWay.get(key)));
  }

  get isBusy(): boolean {
    return this.underWay.size > 0;
  }

  endRest(): void {
    this.restUntil = -Infinity;
  }

  private get isResting(): boolean {
    return this.clock.monotonic() < this.restUntil;
  }

  private start(keys: string[], work: (keys: string[]) => Promise<void>): void {
    const ended = new AbortController();
    const patience = this.clock.sleep(PATIENCE_MS, ended.signal);
    for (const key of keys) this.underWay.set(key, patience);
    void this.requests
      .run(() => this.persist(() => work(keys)))
      .finally(() => {
        for (const key of keys) this.underWay.delete(key);
        ended.abort();
      });
  }

  private async persist(work: () => Promise<void>): Promise<void> {
    for (let tries = 1; !this.isResting && !this.signal.aborted; tries++) {
      try {
        await work();
        // A rest that began meanwhile keeps its reason.
        if (!this.isResting) [this.failure, this.rests] = [null, 0];
        return;
      } catch (error) {
        if (tries < TRIES) await this.clock.sleep(this.pauseMs, this.signal);
        else this.rest(error);
      }
    }
  }

  private rest(error: unknown): void {
    this.failure = problemOf(error);
    this.restUntil = this.clock.monotonic() + Math.min(30 * this.pauseMs * 2 ** this.rests++, LONGEST_REST_MS);
  }
}
