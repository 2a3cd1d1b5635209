import { isoTime } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import { merged } from '../../common/merged.js';
import type { Outcome } from '../../destinations/destination.js';
import { NO_RECEIPT } from '../../destinations/destination.js';
import { failureText } from '../../destinations/failure-codes.js';
import { ACKNOWLEDGED, PULL_ADDRESS, REPORTED_FAILED } from '../../destinations/pull.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import { readCancellations, removeCancellations } from '../../storage/queue/cancellation-store.js';
import { saveProbe } from '../../storage/queue/delivery-store.js';
import * as store from '../../storage/queue/pull-store.js';
import type { Transaction } from '../../storage/sql/database.js';
import { isPending, type LaneTable, State } from '../../storage/sql/schema.js';
import { type Attempt, recordOf } from '../attempt/attempt.js';
import {
  BLOCKED,
  CANCELLED,
  DELIVERED,
  DeliveryResult,
  logDeadLetter,
  logFields,
  type NextState,
  stateAfter,
} from '../attempt/delivery-result.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import { DeadLetters } from '../recovery/dead-letters.js';
import { type Lease, Leases, type PullReceipt } from './leases.js';
import { PullHealth } from './pull-health.js';
import type { Selection, Want } from './selection.js';

/** Of the payloads in one answer, and in all answers of a round. Each has room for one delivery in any case. */
const ANSWER_BYTES = 2 * MIB;
export const ROUND_BYTES = 4 * MIB;
const CANCELLATIONS_PER_ROUND = 2000;
const NO_LANE = { settled: (): void => undefined };

export interface Ask {
  max: number;
  /** The endpoint's `timeout_ms` unless given. */
  leaseMs: number | undefined;
}

export interface Grant {
  lease: Lease | undefined;
  tests: store.PullTest[];
}

export interface Acknowledgement {
  done: PullReceipt[];
  failed: PullReceipt[];
}

interface Ending {
  event: Key;
  lease: Lease;
  outcome: Outcome;
  /** None if the lease ran out. */
  receipt?: PullReceipt;
}

type Tried = Pick<store.Standing, 'event' | 'state' | 'attempts' | 'attemptsBefore' | 'orderingKey'>;

function untried(event: Key): Tried {
  return { event, state: State.fresh, attempts: 0, attemptsBefore: 0, orderingKey: null };
}

/** When the owner of a pull endpoint's lane next has something to do, if nobody pulls or acknowledges before. */
export function attentionAt(leases: Leases, health: PullHealth, hasPending: boolean): number {
  return Math.min(leases.firstExpiry, health.reportAt, health.abandonedAt, hasPending ? health.absentAt : Infinity);
}

/** One endpoint's part of a `Round`. The transaction holds the lane's row, so this stands in for the lane's owner. */
export class EndpointRound {
  /** It has leased or settled something. */
  isFruitful = false;
  /** Another round could do more at once. */
  hasMore = false;
  /** It has leased all that was due. Never with order, where an acknowledgement frees the next. */
  isCaughtUp = false;
  /** If the rate limit has held something back: until when. */
  refillAt = Infinity;
  /** Something for each of the first few asks. */
  readonly grants: Grant[] = [];
  /** The events of all `grants`. */
  readonly granted: Key[] = [];
  /** The acknowledgements that came after their lease. */
  readonly late = new Set<PullReceipt>();
  readonly leases: Leases;
  readonly health: PullHealth;
  readonly now: number;
  /** Some deliveries are to be cancelled, and it does not know yet which. */
  private isCancelling = false;
  private wasFull = false;
  private endings: Ending[] = [];
  /** Successes that say nothing new of the endpoint, of deliveries whose rows are known. */
  private plainEndings: Ending[] = [];
  /** Acknowledgements that ended no lease: repeated or late ones, and those of tests. */
  private readonly strays: PullReceipt[] = [];
  private cancelled = new Set<Key>();
  private deadToCancel: store.Standing[] = [];
  private lastAttempt: Required<Attempt> | undefined;
  private readonly tests: store.PullTest[];
  private readonly attentionBefore: number;

  constructor(
    private readonly parts: DeliveryParts,
    private readonly tx: Transaction,
    readonly endpoint: Endpoint,
    private readonly row: store.PullRow,
  ) {
    this.now = parts.platform.clock.now();
    const isDeleted = endpoint.status === 'deleted';
    this.leases = new Leases(isDeleted ? null : row.pull_leases, this.now);
    this.tests = isDeleted ? [] : store.parsePullTests(row).filter(({ until }) => until > this.now);
    this.health = new PullHealth(parts, endpoint, row);
    this.attentionBefore = attentionAt(this.leases, this.health, true);
  }

  /** Otherwise it takes statements of its own, or may have thousands of results that nobody asked for. */
  get isOrdinary(): boolean {
    return this.row.first_cancellation === null && !this.health.circuit.isOpen && this.leases.firstExpiry > this.now;
  }

  /** Whether the lane's owner must look sooner than it has planned, which is `plannedAt` at the latest. */
  needsOwner(plannedAt: number): boolean {
    const isSooner = attentionAt(this.leases, this.health, true) < Math.min(this.attentionBefore, plannedAt);
    return isSooner || (this.isFruitful && this.endpoint.status === 'disabled');
  }

  /** What is to be stored in the lane's row, if that has changed. */
  get changes(): store.PullChanges[] {
    const { endpoint, leases, health, tests, row } = this;
    const columns = {
      pull_leases: leases.save(),
      pull_tests: tests.length > 0 ? JSON.stringify(tests) : null,
      pulled_at: health.pulledAt,
    };
    const hasChanged = Object.entries(columns).some(([name, value]) => row[name as keyof LaneTable] !== value);
    return hasChanged ? [{ endpoint: endpoint.key, ...columns }] : [];
  }

  /** For leases whose answer never left this node. They spend no attempt. */
  giveBack(keys: Key[]): void {
    if (this.leases.takeWhole(({ key }) => keys.includes(key)).length > 0) this.announceRoom();
  }

  /**
   * Ends the leases that have run out, and then those that are acknowledged. Gives the events whose rows `settle` needs.
   * If it `mayAssume`, the commit can find a delivery changed.
   */
  async endLeases(acknowledgements: Acknowledgement[], mayAssume: boolean): Promise<Set<Key>> {
    const { leases, endpoint } = this;
    this.wasFull = leases.events.length >= endpoint.settings.max_concurrency || leases.isProbing;
    this.endings = leases
      .takeWhole(({ until }) => until <= this.now)
      .flatMap((lease): Ending[] => {
        const error = failureText('not_acknowledged', { timeout_ms: lease.until - lease.at });
        const outcome: Outcome = { kind: 'outage', error, timedOut: true };
        return lease.events.map((event) => ({ event, lease, outcome }));
      });
    for (const { done, failed } of acknowledgements) {
      for (const receipt of done) this.endLease(receipt, ACKNOWLEDGED);
      for (const receipt of failed) this.endLease(receipt, REPORTED_FAILED);
    }
    this.cancelled = await this.readCancellations();
    const isPlain = ({ lease, outcome }: Ending): boolean => outcome.kind === 'done' && lease.isUntried === true;
    if (mayAssume && this.isOrdinary && !this.health.isSuccessNews(this.now) && this.endings.every(isPlain))
      this.plainEndings = this.endings.splice(0);
    const events = new Set(this.cancelled);
    for (const list of [this.endings, this.strays]) for (const { event } of list) events.add(event);
    return events;
  }

  /** Gives the results of the leases that have ended, and of cancellations. Call `noteSettled` once they are stored. */
  settle(rows: Map<Key, store.Standing>): DeliveryResult[] {
    const { cancelled, endings, plainEndings, strays, wasFull } = this;
    const results = this.conclude(rows);
    for (const ending of plainEndings)
      results.push(this.resultOf(untried(ending.event), DELIVERED, this.attemptOf(ending)));
    if (cancelled.size > 0) {
      const settled = new Set(results.map(({ event }) => event));
      const unsettled = [...cancelled].flatMap((event) => (!settled.has(event) && rows.get(event)) || []);
      for (const row of unsettled) if (isPending(row.state)) results.push(this.resultOf(row, CANCELLED, null));
      this.deadToCancel = unsettled.filter(({ state }) => state === State.dead);
    }
    if (endings.length + plainEndings.length + cancelled.size > 0 && (wasFull || this.endpoint.settings.ordered))
      this.announceRoom();

    if (strays.length === 0) return results;
    // A repeated acknowledgement is not late: its delivery has been delivered.
    const delivered = new Set(
      [...rows.values(), ...results].flatMap((one) => (one.state === State.delivered ? one.event : [])),
    );
    for (const test of this.tests) if (test.state === 'done') delivered.add(test.key);
    for (const receipt of strays) if (!delivered.has(receipt.event)) this.late.add(receipt);
    return results;
  }

  async noteSettled(): Promise<void> {
    const { tx, cancelled, deadToCancel } = this;
    if (deadToCancel.length > 0) await new DeadLetters(this.parts).cancel(tx, deadToCancel);
    if (cancelled.size > 0) await removeCancellations(tx, this.endpoint.key, [...cancelled]);
  }

  /** `most` is 0 if nothing may be leased now. */
  want(asks: Ask[]): Want {
    const { endpoint, leases, health } = this;
    const { max_concurrency, rate_limit } = endpoint.settings;
    const leased = leases.events;
    const asked = asks.reduce((sum, { max }) => sum + max, 0);
    const most = Math.min(asked, max_concurrency - leased.length, leases.leftOfRate(rate_limit));
    const isWaiting = this.isCancelling || health.isDisabling || (health.circuit.isOpen && leases.isProbing);
    return { endpoint, leased, most: isWaiting || endpoint.status !== 'active' ? 0 : Math.max(0, most) };
  }

  /** Serves these in turn. Gives the results that block the followers. */
  lease(asks: Ask[], { most }: Want, { free, followers, isPartial }: Selection): DeliveryResult[] {
    const { endpoint, leases, health, grants, now } = this;
    const { timeout_ms, rate_limit, ordered } = endpoint.settings;
    const tests = this.tests.filter((test) => test.state === 'waiting');
    let [taken, roundBytes] = [0, 0];
    for (const { max, leaseMs = timeout_ms } of asks) {
      if (tests.length + free.length === taken || roundBytes >= ROUND_BYTES) break;
      const grant: Grant = { lease: undefined, tests: tests.splice(0, max) };
      for (const test of grant.tests) test.state = 'pulled';
      const events: Key[] = [];
      let [bytes, isUntried] = [0, true];
      for (const next of free.slice(taken, taken + max - grant.tests.length)) {
        if (events.length > 0 && bytes + next.size > ANSWER_BYTES) break;
        events.push(next.event);
        bytes += next.size;
        isUntried &&= next.isUntried;
      }
      taken += events.length;
      roundBytes += bytes;
      if (events.length > 0) {
        grant.lease = { key: this.parts.platform.keys.next(), at: now, until: now + leaseMs, events };
        if (health.circuit.isOpen) grant.lease.isProbe = true;
        if (isUntried) grant.lease.isUntried = true;
        leases.add(grant.lease, rate_limit !== null);
        this.granted.push(...events);
      }
      grants.push(grant);
    }
    this.hasMore ||= isPartial || taken < free.length;
    this.isCaughtUp = free.length < most && taken === free.length && !ordered;
    this.isFruitful ||= grants.length > 0;
    if (leases.leftOfRate(rate_limit) <= 0) this.refillAt = leases.refillAt;
    health.notePull(now, grants.length > 0);
    return followers.map((row) => this.resultOf(row, BLOCKED, null));
  }

  /** The requests that can be met now. One for a delivery that is leased waits for the lease to end. */
  private async readCancellations(): Promise<Set<Key>> {
    if (this.row.first_cancellation === null) return new Set();
    const requested = await readCancellations(this.tx, this.endpoint.key, CANCELLATIONS_PER_ROUND);
    const leased = new Set(this.leases.events);
    this.isCancelling = requested.length === CANCELLATIONS_PER_ROUND;
    this.hasMore ||= this.isCancelling;
    return new Set(requested.filter((event) => !leased.has(event)));
  }

  private endLease(receipt: PullReceipt, outcome: Outcome): void {
    const lease = this.leases.take(receipt);
    const isDone = outcome.kind === 'done';
    if (lease) return void this.endings.push({ event: receipt.event, lease, outcome, receipt });
    if (isDone) this.strays.push(receipt);
    const test = this.tests.find(({ key, state }) => key === receipt.event && state === 'pulled');
    if (test) test.state = isDone ? 'done' : 'failed';
  }

  private conclude(rows: Map<Key, store.Standing>): DeliveryResult[] {
    const { endpoint, health, cancelled, now } = this;
    const { platform } = this.parts;
    const results: DeliveryResult[] = [];
    const witnesses = new Map<Lease, Key>();
    for (const ending of this.endings) {
      const { event, lease, outcome, receipt } = ending;
      const row = rows.get(event);
      // It may have been erased meanwhile.
      if (!row || !isPending(row.state)) {
        if (receipt && outcome.kind === 'done') this.strays.push(receipt);
        continue;
      }
      const isOutage = outcome.kind === 'outage';
      if (isOutage && !witnesses.has(lease))
        witnesses.set(lease, lease.events.find((other) => !health.circuit.hasCounted(other)) ?? event);
      // A lease that runs out is one lost answer or one crash, so the circuit counts it once.
      if (isOutage && event !== witnesses.get(lease)) health.record.noteFailure(now);
      else health.observe(row, PULL_ADDRESS, outcome, lease.isProbe === true, now);

      const attempt = this.attemptOf(ending);
      const key = { event, endpoint: endpoint.key };
      let more: object = { probe: true };
      if (isOutage && lease.isProbe && !cancelled.has(event)) {
        const probe = { ...key, attempts: row.attempts, record: attempt.record, responseCode: null };
        health.save((tx) => saveProbe(tx, { ...probe, error: outcome.error }, now));
      } else {
        const number = row.attempts - row.attemptsBefore + 1;
        const next =
          outcome.error !== null && cancelled.has(event)
            ? CANCELLED
            : stateAfter(outcome, number, endpoint.settings.retry, lease.at + attempt.durationMs, platform.random);
        results.push(this.resultOf(row, next, attempt));
        if (outcome.error === null) continue;
        more = { attempt: row.attempts + 1, next_attempt_at: isoTime(next.dueAt) };
      }
      const fields = { ...logFields(platform, key, endpoint.tenant), error: outcome.error, ...more };
      this.tx.afterCommit(() => platform.log.warn(fields, 'attempt failed'));
    }
    return results;
  }

  /** Those of one lease that end alike share it. */
  private attemptOf({ lease, outcome }: Ending): Required<Attempt> {
    const { lastAttempt: last } = this;
    const durationMs = Math.max(0, Math.min(this.now, lease.until) - lease.at);
    if (last?.outcome === outcome && last.startedAt === lease.at && last.durationMs === durationMs) return last;
    const attempt = { startedAt: lease.at, durationMs, url: PULL_ADDRESS, outcome, receipt: NO_RECEIPT };
    this.lastAttempt = merged(attempt, { record: recordOf(attempt) });
    return this.lastAttempt;
  }

  private resultOf(row: Tried, next: NextState, attempt: Attempt | null): DeliveryResult {
    const result = new DeliveryResult(this.endpoint.key, row, next, attempt, NO_LANE);
    const { reason, error } = result;
    this.isFruitful = true;
    if (reason)
      this.tx.afterCommit(() => logDeadLetter(this.parts.platform, result, this.endpoint.tenant, reason, error));
    return result;
  }

  /** Long polls on other nodes may be waiting for it. */
  private announceRoom(): void {
    this.tx.afterCommit(() => this.parts.platform.hints.announce('work', [this.endpoint.key]));
  }
}
