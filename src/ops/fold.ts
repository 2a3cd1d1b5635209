import { DAY, HOUR, MINUTE, SECOND } from '../common/clock.js';
import { endpointId } from '../common/keys.js';
import { SYSTEM_TENANT } from '../common/names.js';
import type { Publisher } from '../events/publisher.js';
import { BUCKET_BOUNDS, type NotableAttempt, type StoredTally } from '../events/tally.js';
import { timeLine } from '../events/tenant-tally.js';
import type { Transaction } from '../storage/sql/database.js';
import { type DeadLetterGroupRow, type DeadReason, ERASED_TENANT } from '../storage/sql/schema.js';
import { insertLines } from '../storage/tenants/count-store.js';
import { raiseClockMark } from '../storage/upkeep/clock-store.js';
import * as store from '../storage/upkeep/tally-store.js';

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

export interface Reading {
  totals: Counts;
  /** Roll-ups and tallies, in no order. */
  parts: { at: number; counts: Partial<Counts> }[];
}

/**
 * Whether the counts by tenant have had all that these running totals hold. The mark is lost when a node of release 0.1.0
 * folds, and when a tally of one is folded.
 */
export function isByTenant(totals: string): boolean {
  return totals === '{}' || JSON.parse(totals).isByTenant === true;
}

export function totalsText(totals: Counts, isByTenant: boolean): string {
  return JSON.stringify(isByTenant ? { ...totals, isByTenant } : totals);
}

export function countsOf({
  accepted,
  delivered,
  failed,
  deadLettered,
  pending,
  latency,
  deadLetters,
}: StoredTally): Partial<Counts> {
  const dead = Object.values(deadLetters ?? {}).reduce((sum, { added, removed }) => sum + added - removed, 0);
  return { accepted, delivered, failed, deadLettered, pending, dead, latencyBuckets: latency.buckets };
}

/** Each span of roll-ups, and how long they are kept. */
const KEPT_FOR = new Map([
  [MINUTE, DAY + HOUR],
  [HOUR, 31 * DAY],
]);
const SPANS = [store.ALL_TIME, ...KEPT_FOR.keys()];
/** Dead letters come in bursts, which the first event should tell of whole. */
const GATHER_MS = 3 * SECOND;
/** A second more, since an event gets its time a little after `now`. */
const QUIET_MS = MINUTE + SECOND;
const NOTICES_PER_STEP = 25;

type DatedTally = StoredTally & { at: number };

export function startOfSpan(time: number, span: number): number {
  return span === store.ALL_TIME ? 0 : time - (time % span);
}

async function foldCounts(tx: Transaction, tallies: DatedTally[], now: number): Promise<void> {
  const sums = new Map<string, { span: number; at: number; counts: Counts }>();
  for (const tally of tallies) {
    const counts = countsOf(tally);
    for (const span of SPANS) {
      const at = startOfSpan(tally.at, span);
      const sum = sums.get(`${span}:${at}`) ?? { span, at, counts: new Counts() };
      sums.set(`${span}:${at}`, sum);
      sum.counts.add(counts);
    }
  }
  const starts = [...sums.values()].map(({ at }) => at);
  const stored = await store.findRollups(tx, starts, SPANS);
  for (const { span, at, counts } of stored) sums.get(`${span}:${at}`)?.counts.add(JSON.parse(counts));
  const isMarked =
    stored.every(({ span, counts }) => span !== store.ALL_TIME || isByTenant(counts)) &&
    tallies.every((tally) => tally.byTenant !== undefined);
  await store.saveRollups(
    tx,
    [...sums.values()].map((sum) => ({
      ...sum,
      counts: totalsText(sum.counts, isMarked && sum.span === store.ALL_TIME),
    })),
  );
  const hasAddedRows = stored.length < sums.size;
  if (hasAddedRows) for (const [span, keptFor] of KEPT_FOR) await store.deleteRollupsBefore(tx, span, now - keptFor);
}

async function foldDeadLetters(tx: Transaction, tallies: StoredTally[], now: number): Promise<void> {
  const groups = new Map<string, DeadLetterGroupRow>();
  const addedTo = new Map<string, number>();
  for (const [name, change] of tallies.flatMap((tally) => Object.entries(tally.deadLetters ?? {}))) {
    const [endpoint, reason] = name.split(':') as [string, DeadReason];
    const group = groups.get(name) ?? { endpoint, reason, count: 0, last_error: null };
    groups.set(name, group);
    group.count += change.added - change.removed;
    group.last_error = change.error ?? group.last_error;
    if (change.added > 0) addedTo.set(endpoint, (addedTo.get(endpoint) ?? 0) + change.added);
  }
  await store.changeGroups(tx, [...groups.values()]);
  const notices = [...addedTo].map(([endpoint, count]) => ({ endpoint, count, due_at: now + GATHER_MS }));
  await store.addToNotices(tx, notices);
}

export type OnNotable = (tx: Transaction, attempts: NotableAttempt[]) => Promise<void>;

/** Moves the oldest tallies into the roll-ups. True if more may be left. Call it under `lockRollups`. */
export async function foldTallies(tx: Transaction, now: number, onNotable?: OnNotable): Promise<boolean> {
  const { taken, hasMore } = await store.takeTallies(tx);
  if (taken.length === 0) return false;
  const tallies = taken.map(({ at, counts }): DatedTally => ({ ...JSON.parse(counts), at }));
  const unmarked = tallies.flatMap((tally) => tally.unmarkedTime ?? []);
  if (unmarked.length > 0) await raiseClockMark(tx, Math.max(...unmarked));
  await foldCounts(tx, tallies, now);
  await foldDeadLetters(tx, tallies, now);
  const lines = tallies.map(({ at, byTenant }) => (byTenant ? timeLine(at) + byTenant : '')).join('');
  if (lines) await insertLines(tx, (tallies.at(-1) as DatedTally).at, lines);
  const types = new Map(tallies.flatMap((tally) => tally.types ?? []).map((pair) => [pair.join('\n'), pair]));
  await store.noteEventTypes(tx, [...types.values()], now);
  const notable = tallies.flatMap((tally) => tally.notable ?? []);
  if (notable.length > 0) await onNotable?.(tx, notable);
  return hasMore;
}

/**
 * Publishes `delivery.dead_lettered`: at most one a minute for each endpoint, and their counts add up.
 * True if more may be due. Call it under `lockRollups`.
 */
export async function publishDueNotices(tx: Transaction, publisher: Publisher, now: number): Promise<boolean> {
  const due = await store.takeDueNotices(tx, now, NOTICES_PER_STEP);
  const news = due.filter(({ count, tenant }) => count > 0 && tenant !== SYSTEM_TENANT && tenant !== ERASED_TENANT);
  for (const { endpoint, tenant, count } of news) {
    const endpoint_id = endpointId(endpoint);
    const what = count === 1 ? '1 new dead letter' : `${count} new dead letters`;
    const message = `Endpoint ${endpoint_id} of the tenant ${tenant} has ${what}.`;
    await publisher.report(tx, { type: 'delivery.dead_lettered', data: { message, endpoint_id, tenant, count } });
  }
  await store.addToNotices(
    tx,
    news.map(({ endpoint }) => ({ endpoint, count: 0, due_at: now + QUIET_MS })),
  );
  return due.length === NOTICES_PER_STEP;
}
