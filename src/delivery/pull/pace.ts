import { LRUCache } from 'lru-cache';
import { type Clock, SECOND } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import type { Acknowledgement, EndpointRound } from './endpoint-round.js';

/** The pause grows by a millisecond for so many times a second that a consumer's endpoint has news. */
const RATE_PER_MS = 10;
/** That rate is of about so long. Until it has caught up with a burst, small rounds slow the burst down. */
const RATE_SPAN_MS = 20;
const LONGEST_PAUSE_MS = 150;
/** After so long without news, nothing is gathering. */
const QUIET_MS = 10;
/** Only the acknowledgement of so long a lease can wait without any risk to it. */
const LONG_LEASE_MS = 5 * SECOND;

/** Consumers that were answered at about the same time share one, and so come back for one round. Times are monotonic. */
interface Pause {
  pulls: Wait;
  acks: Wait;
}

interface Wait {
  until: number;
  /** Once somebody waits. */
  ended?: Promise<void>;
}

/**
 * An answer costs two requests and a part of two rounds however little it holds, and consumers that keep up would spend
 * a busy node on answers of a few messages. So after an answer that took all there was, the next long poll lets more
 * gather, for as long as they keep coming. Its acknowledgement waits for the others' in the first half of that time.
 */
export class Pace {
  /** By endpoint, with the leases whose acknowledgement may wait. */
  private readonly handouts = new LRUCache<Key, { pause: Pause | undefined; leases: Key[] }>({ max: 10_000 });
  private pause: Pause | undefined;
  /** As it was when the latest news came. */
  private rate = 0;
  private newsAt = 0;

  constructor(
    private readonly clock: Clock,
    private readonly commits: { readonly isIdle: boolean },
  ) {}

  private get isQuiet(): boolean {
    return this.commits.isIdle && this.clock.monotonic() - this.newsAt >= QUIET_MS;
  }

  /** Each of these could be an answer. */
  noteNews(endpoints: Key[]): void {
    if (this.handouts.size === 0) return;
    const count = endpoints.filter((endpoint) => this.handouts.has(endpoint)).length;
    if (count === 0) return;
    const now = this.clock.monotonic();
    // A single piece of news is no rate.
    const one = SECOND / RATE_SPAN_MS;
    this.rate = (this.rate + one) * Math.exp((this.newsAt - now) / RATE_SPAN_MS) + (count - 1) * one;
    this.newsAt = now;
  }

  noteHandout(endpoint: Key, { grants, isCaughtUp }: Pick<EndpointRound, 'grants' | 'isCaughtUp'>): void {
    const leases = grants.flatMap(({ lease }) => (lease && lease.until - lease.at >= LONG_LEASE_MS ? lease.key : []));
    this.handouts.set(endpoint, { pause: isCaughtUp ? this.currentPause() : undefined, leases });
  }

  /** Gives how much of `waitMs` it has taken. */
  async beforePull(endpoint: Key, waitMs: number): Promise<number> {
    const { clock } = this;
    const now = clock.monotonic();
    const wait = this.handouts.get(endpoint)?.pause?.pulls;
    if (waitMs === 0 || !wait || this.isOver(wait)) return 0;
    await (now + waitMs < wait.until ? Promise.race([clock.sleep(waitMs), this.join(wait)]) : this.join(wait));
    return Math.min(waitMs, Math.ceil(clock.monotonic() - now));
  }

  async beforeAck(endpoint: Key, { done, failed }: Acknowledgement): Promise<void> {
    const { pause, leases = [] } = this.handouts.get(endpoint) ?? {};
    if (!pause || this.isOver(pause.acks) || failed.length > 0) return;
    if (done.every(({ lease }) => leases.includes(lease))) await this.join(pause.acks);
  }

  private currentPause(): Pause {
    if (this.pause && !this.isOver(this.pause.pulls)) return this.pause;
    const now = this.clock.monotonic();
    const ms = now - this.newsAt < LONGEST_PAUSE_MS ? Math.min(this.rate / RATE_PER_MS, LONGEST_PAUSE_MS) : 0;
    this.pause = { pulls: { until: now + ms }, acks: { until: now + ms / 2 } };
    return this.pause;
  }

  private isOver({ until }: Wait): boolean {
    return until - this.clock.monotonic() < 1 || this.isQuiet;
  }

  private join(wait: Wait): Promise<void> {
    wait.ended ??= this.waitOut(wait);
    return wait.ended;
  }

  private async waitOut(wait: Wait): Promise<void> {
    const { clock } = this;
    do {
      await clock.sleep(Math.min(QUIET_MS / 2, Math.floor(wait.until - clock.monotonic())));
      // A node that was too busy to look at its sockets only seems quiet.
      await new Promise<void>((resolve) => clock.soon(resolve));
    } while (!this.isOver(wait));
    wait.until = 0;
  }
}
