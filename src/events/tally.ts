import { type AlignedClock, HOUR } from '../common/clock.js';
import type { DeliveryKey, Key } from '../common/keys.js';
import type { Commit, NewEvent } from '../storage/queue/commit.js';
import type { Transaction } from '../storage/sql/database.js';
import type { DeadReason } from '../storage/sql/schema.js';
import { insertTally } from '../storage/upkeep/tally-store.js';
import { Count, TenantTally } from './tenant-tally.js';

/** Upper bounds, in milliseconds, of the buckets of both histograms. One more bucket holds the rest. */
export const BUCKET_BOUNDS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 15_000, 60_000, 600_000, 3_600_000];

/** `buckets[i]` counts the values of bucket i alone. Buckets past the last one used are left out. */
export interface Histogram {
  sum: number;
  buckets: number[];
}

export interface DeadLetterCounts {
  added: number;
  removed: number;
  /** Of the last one added. */
  error?: string;
}

/** Gives the bucket. */
function observe(histogram: Histogram, ms: number): number {
  let bucket = 0;
  while (bucket < BUCKET_BOUNDS.length && ms > (BUCKET_BOUNDS[bucket] as number)) bucket++;
  while (histogram.buckets.length <= bucket) histogram.buckets.push(0);
  (histogram.buckets[bucket] as number)++;
  histogram.sum += ms;
  return bucket;
}

function addHistogram(into: Histogram, { sum, buckets }: Histogram): void {
  into.sum += sum;
  buckets.forEach((count, bucket) => {
    into.buckets[bucket] = (into.buckets[bucket] ?? 0) + count;
  });
}

/** The attempt at which a delivery has failed often, has succeeded after that, or has been given up. */
export interface NotableAttempt extends DeliveryKey {
  kind: 'failing' | 'recovered' | 'exhausted';
  number: number;
  at: number;
  code: number | null;
}

/** What one commit adds to the counts. It is stored with that commit, as JSON, so the counts are exact. */
export class Tally {
  accepted = 0;
  delivered = 0;
  /** Attempts that failed. */
  failed = 0;
  deadLettered = 0;
  /** The change in the number of pending deliveries. */
  private pending = 0;
  /** How long attempts took. */
  readonly duration: Histogram = { sum: 0, buckets: [] };
  /** From publish to delivered. */
  readonly latency: Histogram = { sum: 0, buckets: [] };
  /** By `<endpoint key>:<reason>`: dead letters made, and those that were replayed, discarded or erased. */
  deadLetters?: Record<string, DeadLetterCounts>;
  /** `[tenant, type]` pairs that this node has not reported lately. */
  types?: [string, string][];
  notable?: NotableAttempt[];
  /** Its commit may have set waits by this time, and its node may die before it tells the store of the step forward. */
  unmarkedTime?: number;
  private readonly byTenant = new TenantTally();

  addPublished(commit: Pick<Commit, 'keys' | 'events' | 'deliveries'>): void {
    this.accepted += commit.events.length;
    this.pending += commit.deliveries.events.length;
    this.byTenant.addPublished(commit);
  }

  /** For deliveries that become pending other than by a publish, or are cancelled or removed while they are. */
  changePending(endpoint: Key, change: number): void {
    this.pending += change;
    this.byTenant.add(endpoint, Count.pending, change);
  }

  addAttempt(endpoint: Key, durationMs: number, hasSucceeded: boolean): void {
    observe(this.duration, durationMs);
    if (hasSucceeded) return;
    this.failed++;
    this.byTenant.add(endpoint, Count.failed, 1);
  }

  addDelivered(endpoint: Key, latencyMs: number): void {
    this.byTenant.add(endpoint, Count.latency + observe(this.latency, latencyMs), 1);
    this.byTenant.add(endpoint, Count.delivered, 1);
    this.delivered++;
    this.changePending(endpoint, -1);
  }

  addDeadLetters(endpoint: Key, reason: DeadReason, count: number, error?: string | null): void {
    const counts = this.deadLettersOf(endpoint, reason);
    counts.added += count;
    if (error) counts.error = error;
    this.deadLettered += count;
    this.changePending(endpoint, -count);
    this.byTenant.add(endpoint, Count.deadLettered, count);
    this.byTenant.add(endpoint, Count.dead, count);
  }

  removeDeadLetters(endpoint: Key, reason: DeadReason, count: number): void {
    this.deadLettersOf(endpoint, reason).removed += count;
    this.byTenant.add(endpoint, Count.dead, -count);
  }

  /** Adds the numbers and histograms of another, but not its entries by endpoint or tenant. */
  addTotals(other: Tally): void {
    this.accepted += other.accepted;
    this.delivered += other.delivered;
    this.failed += other.failed;
    this.deadLettered += other.deadLettered;
    this.pending += other.pending;
    addHistogram(this.duration, other.duration);
    addHistogram(this.latency, other.latency);
  }

  private deadLettersOf(endpoint: Key, reason: DeadReason): DeadLetterCounts {
    const name = `${endpoint}:${reason}`;
    this.deadLetters ??= {};
    this.deadLetters[name] ??= { added: 0, removed: 0 };
    return this.deadLetters[name];
  }
}

/** A tally as it is read back. One of release 0.1.0 has no `byTenant`. */
export type StoredTally = Omit<Tally, never> & { pending: number; byTenant?: string };

const MOST_REPORTED = 20_000;

/** Keeps this node's own totals since it started. */
export class Meter {
  readonly totals = new Tally();
  /** The tenants for which each type has been reported. All are forgotten together, within an hour. */
  private readonly reported = new Map<string, Set<string>>();
  private reportedCount = 0;
  private forgetAt = 0;

  constructor(private readonly clock: AlignedClock) {}

  /** For changes to deliveries that are not part of a `Commit`. */
  async record(tx: Transaction, tally: Tally): Promise<void> {
    await insertTally(tx, this.clock.now(), this.toStored(tally));
    tx.afterCommit(() => this.committed(tally));
  }

  toStored(tally: Tally): string {
    tally.unmarkedTime = this.clock.unmarkedTime;
    return JSON.stringify(tally);
  }

  committed(tally: Tally): void {
    this.totals.addTotals(tally);
    for (const [tenant, type] of tally.types ?? []) {
      this.reported.set(type, (this.reported.get(type) ?? new Set<string>()).add(tenant));
      this.reportedCount++;
    }
  }

  /** A type is news until a tally that has it commits. */
  noteTypes(tally: Tally, events: NewEvent[]): void {
    if (this.reportedCount > MOST_REPORTED || this.clock.monotonic() >= this.forgetAt) this.forgetTypes();
    const news = new Map<string, [string, string]>();
    for (const { tenant, type } of events)
      if (!this.reported.get(type)?.has(tenant)) news.set(`${type} ${tenant}`, [tenant, type]);
    if (news.size > 0) tally.types = [...news.values()];
  }

  /** An erased tenant's name may be used again. */
  forgetTypes(): void {
    this.reported.clear();
    this.reportedCount = 0;
    this.forgetAt = this.clock.monotonic() + HOUR;
  }
}
