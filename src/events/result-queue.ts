import { type Clock, LEAST_STEP_MS } from '../common/clock.js';
import type { Settlement } from '../storage/queue/commit.js';
import { findDeliveries } from '../storage/queue/delivery-store.js';
import { positionOf } from '../storage/search/delivery-search.js';
import type { Session } from '../storage/sql/database.js';
import type { Tally } from './tally.js';

export interface Result extends Settlement {
  count(tally: Tally): void;
  /** Called once it is stored, or has been found to apply no longer. */
  onSettled(): void;
}

const RESULTS_PER_COMMIT = 2000;
const FEW = 128;
const PATIENCE_MS = 20;

function shareRequest(one: Result | undefined, next: Result | undefined): boolean {
  return next?.record != null && next.record === one?.record && next.endpoint === one.endpoint;
}

/** Results that wait for a commit. They stay here until one succeeds, so a failed commit loses none. */
export class ResultQueue {
  private results: Result[] = [];
  private storedAt = -Infinity;
  /** When each retry is due, by the monotonic clock. */
  private readonly dueTimes = new WeakMap<Result, number>();

  constructor(
    private readonly session: Session,
    private readonly clock: Clock,
  ) {}

  get size(): number {
    return this.results.length;
  }

  /** Stored together they dirty fewer pages, so they skip a commit if they are few, recent and hold up no other. */
  get canWait(): boolean {
    const isRecent = this.clock.monotonic() - this.storedAt < PATIENCE_MS;
    return isRecent && this.size < FEW && !this.holdsUpOthers;
  }

  /** The next of an ordering key waits for one of them. */
  get holdsUpOthers(): boolean {
    return this.results.some(({ orderingKey }) => orderingKey !== null);
  }

  add(result: Result): void {
    this.results.push(result);
    if (result.dueAt !== null) this.dueTimes.set(result, result.dueAt - this.clock.now() + this.clock.monotonic());
  }

  next(): Result[] {
    let end = RESULTS_PER_COMMIT;
    // A batch is stored whole. Alone, the end of a key's first would unblock the next, and so outdate that one's result.
    while (shareRequest(this.results[end - 1], this.results[end])) end++;
    const results = this.results.slice(0, end);
    for (const result of results) if (result.dueAt !== null) this.followClockBack(result, result.dueAt);
    return results;
  }

  /** While commits fail, a result can wait here until the stored retries have long been moved back. */
  private followClockBack(result: Result, dueAt: number): void {
    const byNewTime = Math.round(this.clock.now() + (this.dueTimes.get(result) as number) - this.clock.monotonic());
    if (dueAt - byNewTime >= LEAST_STEP_MS) result.dueAt = byNewTime;
  }

  /** `results` came from `next`. */
  committed(results: Result[]): void {
    if (results.length === 0) return;
    this.storedAt = this.clock.monotonic();
    if (this.results[0] === results[0]) this.results.splice(0, results.length);
    for (const result of results) result.onSettled();
  }

  /** Drops results whose delivery was erased, or was settled by a commit whose outcome was unknown. */
  async dropOutdated(): Promise<void> {
    const results = this.next();
    const stored = new Map((await findDeliveries(this.session, results)).map((row) => [positionOf(row), row]));
    const outdated = new Set(
      results.filter((result) => {
        const row = stored.get(positionOf(result));
        return row?.state !== result.wasState || row.attempt_count !== result.wasAttempts;
      }),
    );
    this.results = this.results.filter((result) => !outdated.has(result));
    for (const result of outdated) result.onSettled();
  }

  clear(): void {
    this.results = [];
  }
}
