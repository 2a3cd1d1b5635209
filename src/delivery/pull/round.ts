import { isoTime } from '../../common/clock.js';
import { databaseUnavailable } from '../../common/errors.js';
import type { Key } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import type { Outcome } from '../../destinations/destination.js';
import { NO_RECEIPT } from '../../destinations/destination.js';
import { failureText } from '../../destinations/failure-codes.js';
import { ACKNOWLEDGED, PULL_ADDRESS, REPORTED_FAILED } from '../../destinations/pull.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import { Tally } from '../../events/tally.js';
import { readCancellations, removeCancellations } from '../../storage/queue/cancellation-store.js';
import { findDeliveries, saveProbe } from '../../storage/queue/delivery-store.js';
import { insertWakeups } from '../../storage/queue/lane-store.js';
import * as store from '../../storage/queue/pull-store.js';
import type { DeliveryRow } from '../../storage/search/delivery-search.js';
import type { Transaction } from '../../storage/sql/database.js';
import { isPending, type LaneTable, State, WakeReason } from '../../storage/sql/schema.js';
import { type Attempt, recordOf } from '../attempt/attempt.js';
import {
  BLOCKED,
  CANCELLED,
  DeliveryResult,
  logDeadLetter,
  logFields,
  type NextState,
  stateAfter,
} from '../attempt/delivery-result.js';
import { endSomePending } from '../lane/backlog-reader.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import { DeadLetters, takesDeliveries } from '../recovery/dead-letters.js';
import { type Lease, Leases, type PullReceipt } from './leases.js';
import { PullHealth } from './pull-health.js';
import { selectDue, selectProbe } from './selection.js';

/** Of the payloads in one answer, and in all answers of a round. Each has room for one delivery in any case. */
const ANSWER_BYTES = 2 * MIB;
const ROUND_BYTES = 4 * MIB;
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
}

/** When the owner of a pull endpoint's lane next has something to do, if nobody pulls or acknowledges before. */
export function attentionAt(leases: Leases, health: PullHealth, hasPending: boolean): number {
  return Math.min(leases.firstExpiry, health.reportAt, health.abandonedAt, hasPending ? health.absentAt : Infinity);
}

/** One transaction's work on a pull endpoint. It holds the lane's row, so it stands in for the lane's owner. */
export class Round {
  /** It has leased or settled something. */
  isFruitful = false;
  /** Another round could do more at once. */
  hasMore = false;
  /** It has leased all that was due. Never with order, where an acknowledgement frees the next. */
  isCaughtUp = false;
  /** If the rate limit has held something back: until when. */
  refillAt = Infinity;
  readonly leases: Leases;
  readonly health: PullHealth;
  readonly now: number;
  /** Some deliveries are to be cancelled, and it does not know yet which. */
  private isCancelling = false;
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

  /** For leases whose answer never left this node. They spend no attempt. */
  giveBack(keys: Key[]): void {
    if (this.leases.takeWhole(({ key }) => keys.includes(key)).length > 0) this.announceRoom();
  }

  /** Ends the leases that have run out, and then those that are acknowledged. Gives the receipts that came too late. */
  async settle(acknowledgements: Acknowledgement[]): Promise<Set<PullReceipt>> {
    const { leases, endpoint } = this;
    const wasFull = leases.events.length >= endpoint.settings.max_concurrency || leases.isProbing;
    const endings = leases
      .takeWhole(({ until }) => until <= this.now)
      .flatMap((lease): Ending[] => {
        const error = failureText('not_acknowledged', { timeout_ms: lease.until - lease.at });
        return lease.events.map((event) => ({ event, lease, outcome: { kind: 'outage', error, timedOut: true } }));
      });
    const end = (receipt: PullReceipt, outcome: Outcome): void => {
      const lease = leases.take(receipt);
      if (lease) endings.push({ event: receipt.event, lease, outcome });
      else this.endTest(receipt, outcome);
    };
    for (const { done, failed } of acknowledgements) {
      for (const receipt of done) end(receipt, ACKNOWLEDGED);
      for (const receipt of failed) end(receipt, REPORTED_FAILED);
    }

    const done = acknowledgements.flatMap((each) => each.done);
    const cancelled = await this.readCancellations();
    const keys = [...new Set([...[...endings, ...done].map(({ event }) => event), ...cancelled])].map((event) => ({
      event,
      endpoint: endpoint.key,
    }));
    const found = keys.length > 0 ? await findDeliveries(this.tx, keys, 'lock') : [];
    const rows = new Map(found.map((row) => [row.event, row]));
    const results = this.conclude(endings, rows, cancelled);
    const settled = new Set(results.map(({ event }) => event));
    const unsettled = found.filter(({ event }) => cancelled.has(event) && !settled.has(event));
    for (const row of unsettled) if (isPending(row.state)) results.push(this.resultOf(row, CANCELLED, null));
    await this.commit(results);
    const dead = unsettled.filter(({ state }) => state === State.dead);
    if (dead.length > 0) await new DeadLetters(this.parts).cancel(this.tx, dead);
    if (cancelled.size > 0) await removeCancellations(this.tx, endpoint.key, [...cancelled]);
    if (endings.length + cancelled.size > 0 && (wasFull || endpoint.settings.ordered)) this.announceRoom();

    // A repeated acknowledgement is not late: its delivery has been delivered.
    const delivered = new Set(
      [...found, ...results].flatMap((one) => (one.state === State.delivered ? one.event : [])),
    );
    for (const test of this.tests) if (test.state === 'done') delivered.add(test.key);
    return new Set(done.filter(({ event }) => !delivered.has(event)));
  }

  /** Serves these in turn, and gives something for each of the first few. */
  async lease(asks: Ask[]): Promise<Grant[]> {
    const { endpoint, leases, health, now } = this;
    const { timeout_ms, rate_limit } = endpoint.settings;
    const tests = this.tests.filter((test) => test.state === 'waiting');
    const free = await this.select(asks.reduce((sum, { max }) => sum + max, 0));
    const grants: Grant[] = [];
    let [taken, roundBytes] = [0, 0];
    for (const { max, leaseMs = timeout_ms } of asks) {
      if (tests.length + free.length === taken || roundBytes >= ROUND_BYTES) break;
      const grant: Grant = { lease: undefined, tests: tests.splice(0, max) };
      for (const test of grant.tests) test.state = 'pulled';
      const events: Key[] = [];
      let bytes = 0;
      for (const { event, size } of free.slice(taken, taken + max - grant.tests.length)) {
        if (events.length > 0 && bytes + size > ANSWER_BYTES) break;
        events.push(event);
        bytes += size;
      }
      taken += events.length;
      roundBytes += bytes;
      if (events.length > 0) {
        grant.lease = { key: this.parts.platform.keys.next(), at: now, until: now + leaseMs, events };
        if (health.circuit.isOpen) grant.lease.isProbe = true;
        leases.add(grant.lease, rate_limit !== null);
      }
      grants.push(grant);
    }
    this.hasMore ||= taken < free.length;
    this.isCaughtUp &&= taken === free.length;
    this.isFruitful ||= grants.length > 0;
    if (leases.leftOfRate(rate_limit) <= 0) this.refillAt = leases.refillAt;
    health.notePull(now, grants.length > 0);
    return grants;
  }

  /** The part of the lane's owner. Gives when it is next needed. */
  async attend(wakeReason: WakeReason): Promise<number> {
    const { parts, tx, endpoint, leases, health, now } = this;
    health.obey(wakeReason);
    await this.settle([]);
    if (!takesDeliveries(endpoint.status)) this.hasMore ||= await endSomePending(parts, tx, endpoint, leases.events);
    const hasPending = (await store.findWithWork(tx, [endpoint.key], Number.MAX_SAFE_INTEGER)).length > 0;
    if (hasPending && now >= health.absentAt) health.record.noteAbsence(now);
    await this.store();
    return this.hasMore ? now : attentionAt(leases, health, hasPending);
  }

  /** Ends a round of consumers' calls. */
  async finish(): Promise<void> {
    const { tx, endpoint, leases, health, now } = this;
    await this.store();
    const isSooner = attentionAt(leases, health, true) < this.attentionBefore;
    if (isSooner || (this.isFruitful && endpoint.status === 'disabled'))
      await insertWakeups(tx, [endpoint.key], WakeReason.work, now);
  }

  private async store(): Promise<void> {
    const { tx, endpoint, leases, health, tests, row } = this;
    const columns = {
      pull_leases: leases.save(),
      pull_tests: tests.length > 0 ? JSON.stringify(tests) : null,
      pulled_at: health.pulledAt,
    };
    const hasChanged = Object.entries(columns).some(([name, value]) => row[name as keyof LaneTable] !== value);
    if (hasChanged) await store.savePullColumns(tx, endpoint.key, columns);
    await health.store(tx, this.now);
  }

  private async select(wanted: number): Promise<Pick<store.DueRow, 'event' | 'size'>[]> {
    const { tx, endpoint, leases, health, now } = this;
    const { max_concurrency, rate_limit } = endpoint.settings;
    const leased = leases.events;
    const most = Math.min(wanted, max_concurrency - leased.length, leases.leftOfRate(rate_limit));
    const isWaiting = this.isCancelling || health.isDisabling || (health.circuit.isOpen && leases.isProbing);
    if (most <= 0 || isWaiting || endpoint.status !== 'active') return [];
    const { free, followers, isPartial } = await (health.circuit.isOpen
      ? selectProbe(tx, endpoint, leased, health.circuit, now)
      : selectDue(tx, endpoint, leased, most, now));
    await this.commit(followers.map((row) => this.resultOf(row, BLOCKED, null)));
    this.hasMore ||= isPartial;
    this.isCaughtUp = free.length < most && !endpoint.settings.ordered;
    return free;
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

  private endTest({ event }: PullReceipt, { kind }: Outcome): void {
    const test = this.tests.find(({ key, state }) => key === event && state === 'pulled');
    if (test) test.state = kind === 'done' ? 'done' : 'failed';
  }

  private conclude(endings: Ending[], rows: Map<Key, DeliveryRow>, cancelled: Set<Key>): DeliveryResult[] {
    const { endpoint, health, now } = this;
    const { platform } = this.parts;
    const results: DeliveryResult[] = [];
    const witnesses = new Map<Lease, Key>();
    for (const { event, lease, outcome } of endings) {
      const row = rows.get(event);
      // It may have been erased meanwhile.
      if (!row || !isPending(row.state)) continue;
      const tried = { event, type: row.type, attempts: row.attempt_count, attemptsBefore: row.attempts_before };
      const isOutage = outcome.kind === 'outage';
      if (isOutage && !witnesses.has(lease))
        witnesses.set(lease, lease.events.find((other) => !health.circuit.hasCounted(other)) ?? event);
      // A lease that runs out is one lost answer or one crash, so the circuit counts it once.
      if (isOutage && event !== witnesses.get(lease)) health.record.noteFailure(now);
      else health.observe(tried, PULL_ADDRESS, outcome, lease.isProbe === true, now);

      const durationMs = Math.max(0, Math.min(now, lease.until) - lease.at);
      const attempt = { startedAt: lease.at, durationMs, url: PULL_ADDRESS, outcome, receipt: NO_RECEIPT };
      const key = { event, endpoint: endpoint.key };
      let more: object = { probe: true };
      if (isOutage && lease.isProbe && !cancelled.has(event)) {
        const probe = { ...key, attempts: tried.attempts, record: recordOf(attempt), responseCode: null };
        health.save((tx) => saveProbe(tx, { ...probe, error: outcome.error }, now));
      } else {
        const number = tried.attempts - tried.attemptsBefore + 1;
        const next =
          outcome.error !== null && cancelled.has(event)
            ? CANCELLED
            : stateAfter(outcome, number, endpoint.settings.retry, lease.at + durationMs, platform.random);
        results.push(this.resultOf(row, next, attempt));
        if (outcome.error === null) continue;
        more = { attempt: tried.attempts + 1, next_attempt_at: isoTime(next.dueAt) };
      }
      const fields = { ...logFields(platform, key, endpoint.tenant), error: outcome.error, ...more };
      this.tx.afterCommit(() => platform.log.warn(fields, 'attempt failed'));
    }
    return results;
  }

  private resultOf(
    row: Pick<DeliveryRow, 'event' | 'state' | 'attempt_count' | 'attempts_before' | 'line'>,
    next: NextState,
    attempt: Attempt | null,
  ): DeliveryResult {
    const { event, state, attempt_count, attempts_before, line } = row;
    const delivery = { event, state, attempts: attempt_count, attemptsBefore: attempts_before, orderingKey: line };
    return new DeliveryResult(this.endpoint.key, delivery, next, attempt, NO_LANE);
  }

  private async commit(settlements: DeliveryResult[]): Promise<void> {
    if (settlements.length === 0) return;
    const { platform, meter } = this.parts;
    const tally = new Tally();
    for (const result of settlements) result.count(tally);
    const deliveries = { events: [], endpoints: [], orderingKeys: [] };
    const nothingNew = { fence: null, routingVersion: 0, keys: [], events: [], deliveries, wakeups: [] };
    const { verdict } = await this.tx.commit({
      ...nothingNew,
      now: this.now,
      settlements,
      tally: meter.toStored(tally),
    });
    if (verdict !== 'committed') throw databaseUnavailable('another transaction has changed a delivery', undefined);
    this.isFruitful = true;
    this.tx.afterCommit(() => {
      meter.committed(tally);
      for (const result of settlements)
        if (result.reason) logDeadLetter(platform, result, this.endpoint.tenant, result.reason, result.error);
    });
  }

  /** Long polls on other nodes may be waiting for it. */
  private announceRoom(): void {
    this.tx.afterCommit(() => this.parts.platform.hints.announce('work', [this.endpoint.key]));
  }
}
