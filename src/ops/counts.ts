import { BUCKET_BOUNDS, type Tally } from '../events/tally.js';

/** What a roll-up holds: a sum of tallies. */
export class Counts {
  accepted = 0;
  delivered = 0;
  failed = 0;
  deadLettered = 0;
  /** The change in the number of pending deliveries. Over all time, that is the backlog. */
  pending = 0;
  /** Likewise for dead letters. */
  dead = 0;
  readonly latencyBuckets: number[] = [];

  /** `other` may be a stored roll-up. */
  add(other: Partial<Counts>): this {
    this.accepted += other.accepted ?? 0;
    this.delivered += other.delivered ?? 0;
    this.failed += other.failed ?? 0;
    this.deadLettered += other.deadLettered ?? 0;
    this.pending += other.pending ?? 0;
    this.dead += other.dead ?? 0;
    other.latencyBuckets?.forEach((count, bucket) => {
      this.latencyBuckets[bucket] = (this.latencyBuckets[bucket] ?? 0) + count;
    });
    return this;
  }

  /** Estimated within its bucket, as Prometheus does. Null if nothing was delivered. */
  latencyAt(quantile: number): number | null {
    let rank = quantile * this.latencyBuckets.reduce((sum, count) => sum + count, 0);
    for (const [bucket, count] of this.latencyBuckets.entries()) {
      if (count > 0 && rank <= count) {
        const low = BUCKET_BOUNDS[bucket - 1] ?? 0;
        return Math.round(low + ((BUCKET_BOUNDS[bucket] ?? low) - low) * (rank / count));
      }
      rank -= count;
    }
    return null;
  }
}

export function countsOf({
  accepted,
  delivered,
  failed,
  deadLettered,
  pending,
  latency,
  deadLetters,
}: Tally): Partial<Counts> {
  const dead = Object.values(deadLetters ?? {}).reduce((sum, { added, removed }) => sum + added - removed, 0);
  return { accepted, delivered, failed, deadLettered, pending, dead, latencyBuckets: latency.buckets };
}
