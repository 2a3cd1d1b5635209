import { type Clock, SECOND, type Timer } from '../common/clock.js';
import { SurehookError, unavailable } from '../common/errors.js';
import { FairQueue, Limiter } from '../common/flow/queues.js';
import { OPERATORS_SHARE, SharedLimit } from '../common/flow/sharing.js';
import type { Key } from '../common/keys.js';
import { MIB } from '../common/limits.js';
import type { Directory } from '../endpoints/directory.js';
import type { Platform } from '../runtime/platform.js';
import { type CommitResult, type Fence, type NewEvent, withoutWrites } from '../storage/queue/commit.js';
import type { Draft, Drafter, Outcome, Receipt } from './draft.js';
import { Handover, type Recipient } from './handover.js';
import { type Result, ResultQueue } from './result-queue.js';
import { type Meter, Tally } from './tally.js';

interface Publish {
  /** Whose share and turn it uses. */
  tenant: string;
  events: NewEvent[];
  /** How often its filters have been run ahead. */
  filterRuns: number;
  resolve(receipts: Receipt[]): void;
  reject(error: unknown): void;
}

interface GroupCommitParts {
  platform: Platform;
  directory: Directory;
  drafter: Drafter;
  meter: Meter;
  /** Publishes in a transaction of its own, for a publish that may be what holds its group back. */
  publishAlone(events: NewEvent[]): Promise<Receipt[]>;
}

const MAX_WAITING_BYTES = 128 * MIB;
/** What an event costs in memory besides its data. */
const EVENT_OVERHEAD_BYTES = 1500;
/** Enough to share a sync, and few enough that the next group is read while this one is written. */
const EVENTS_PER_GROUP = 400;
/** So many results are worth a commit of their own, where two can run at once. */
const MANY_RESULTS = 256;
/** How long results wait for a publish to ride with. */
const RESULT_DELAY_MS = 10;
const RETRY_DELAY_MS = 200;
const MOST_REFUSALS = 8;
const MOST_FILTER_RUNS = 5;
/** Some 50 ms of a commit. */
const LARGE_DELIVERIES = 2000;
const SHARED_FOR_MS = 10 * SECOND;
const HANGING_MS = 5 * SECOND;

function tenantOf(events: NewEvent[]): string {
  const { tenant } = events[0] as NewEvent;
  return events.length === 1 || events.every((event) => event.tenant === tenant) ? tenant : OPERATORS_SHARE;
}

export function overloaded(): SurehookError {
  return unavailable('overloaded', 'Events are coming faster than they can be stored. Try again shortly.');
}

/**
 * Commits one group at a time: all the publishes and results that came while the last group was being written.
 * A lone publish waits for nothing, and under load one sync to disk serves hundreds. If not all fit, tenants take turns.
 */
export class GroupCommit {
  /** Gives the lane of an endpoint if this node owns it. */
  recipientOf: (endpoint: Key) => Recipient | undefined = () => undefined;
  readonly results: ResultQueue;
  private readonly clock: Clock;
  private readonly waiting = new FairQueue<Publish>();
  private readonly waitingBytes = new SharedLimit(MAX_WAITING_BYTES);
  /** Those that have been taken out of their group. */
  private readonly separated = new Limiter(2);
  private isFlushing = false;
  private isUrgent = false;
  /** While results are being written beside the groups: since when. */
  private besideSince: number | undefined;
  private delayed: Timer | undefined;
  private isFailing = false;
  /** When a flush last began, or a group last ended. */
  private movedAt = 0;
  private isClosed = false;
  private lastTenant: string | undefined;
  /** When two tenants last published one after the other. */
  private sharedAt = -Infinity;

  constructor(private readonly parts: GroupCommitParts) {
    this.clock = parts.platform.clock;
    this.results = new ResultQueue(parts.platform.database.control, this.clock);
  }

  get isIdle(): boolean {
    return !this.isFlushing && this.waitingBytes.used === 0 && this.results.size === 0;
  }

  /** A commit has failed lately, with no success since, or one is hanging. */
  get isTroubled(): boolean {
    const now = this.clock.monotonic();
    if (now - (this.besideSince ?? now) > HANGING_MS) return true;
    return this.isHanging || (this.isFailing && now - this.movedAt < 10 * SECOND);
  }

  private get isHanging(): boolean {
    return this.isFlushing && this.clock.monotonic() - this.movedAt > HANGING_MS;
  }

  /** PostgreSQL can write a large publish beside the group. It is slower so, and worth it only if others would wait. */
  private get mostDeliveries(): number {
    const isShared = this.movedAt - this.sharedAt < SHARED_FOR_MS;
    return isShared && this.parts.platform.database.dialect === 'postgres' ? LARGE_DELIVERIES : Infinity;
  }

  /** Why a publish of this size would be refused now, whatever it holds. Null if its tenant is not known yet. */
  refusal(tenant: string | null, bytes: number): SurehookError | undefined {
    if (this.isClosed) return unavailable('node_stopping', 'This node is stopping.');
    const hasRoom = tenant === null || this.waitingBytes.hasRoom(tenant, bytes);
    return hasRoom && !this.isHanging ? undefined : overloaded();
  }

  publish(events: NewEvent[]): Promise<Receipt[]> {
    const tenant = tenantOf(events);
    const bytes = events.reduce((sum, event) => sum + event.data.length + EVENT_OVERHEAD_BYTES, 0);
    const refusal = this.refusal(tenant, bytes);
    if (refusal) return Promise.reject(refusal);
    this.waitingBytes.take(tenant, bytes);
    return new Promise((resolve, reject) => {
      this.waiting.push(tenant, {
        tenant,
        events,
        filterRuns: 0,
        resolve: (receipts) => {
          this.waitingBytes.giveBack(tenant, bytes);
          resolve(receipts);
        },
        reject: (error) => {
          this.waitingBytes.giveBack(tenant, bytes);
          reject(error);
        },
      });
      this.flushSoon();
      if (tenant !== (this.lastTenant ?? tenant)) this.sharedAt = this.movedAt;
      this.lastTenant = tenant;
    });
  }

  settle(result: Result): void {
    this.results.add(result);
    // The next of its ordering key waits for this commit.
    if (result.orderingKey !== null && !this.isFailing) this.flushSoon();
    else this.flushAfter(RESULT_DELAY_MS);
  }

  close(): void {
    this.isClosed = true;
    this.results.clear();
    this.clock.cancel(this.delayed);
  }

  private flushSoon(): void {
    this.isUrgent = true;
    if (this.isFlushing) return;
    this.isFlushing = true;
    this.movedAt = this.clock.monotonic();
    this.clock.soon(() => void this.flush());
  }

  private flushAfter(ms: number): void {
    if (this.isClosed) return;
    this.delayed ??= this.clock.after(ms, () => {
      this.delayed = undefined;
      if (this.results.size > 0) this.flushSoon();
    });
  }

  private async flush(): Promise<void> {
    while (this.isUrgent || !this.waiting.isEmpty) {
      this.isUrgent = false;
      this.clock.cancel(this.delayed);
      this.delayed = undefined;
      const publishes = this.takeGroup();
      if (publishes.length > 0 && this.shouldWriteBeside) void this.writeBeside();
      await this.tryWrite(publishes, this.besideSince === undefined);
      this.movedAt = this.clock.monotonic();
    }
    this.isFlushing = false;
    this.flushResultsLater();
  }

  private flushResultsLater(): void {
    if (this.results.size > 0) this.flushAfter(this.isFailing ? RETRY_DELAY_MS : RESULT_DELAY_MS);
  }

  private get shouldWriteBeside(): boolean {
    const { results } = this;
    if (!this.parts.platform.database.isShared || this.besideSince !== undefined || this.isFailing) return false;
    return results.size >= MANY_RESULTS && !results.canWait;
  }

  /** Publishers then wait for no results, and the server has a second core to work with. */
  private async writeBeside(): Promise<void> {
    this.besideSince = this.clock.monotonic();
    await this.tryWrite([], true);
    this.besideSince = undefined;
    if (this.results.holdsUpOthers && !this.isFailing) this.flushSoon();
    else this.flushResultsLater();
  }

  private async tryWrite(publishes: Publish[], withResults: boolean): Promise<void> {
    if (publishes.length === 0 && !withResults) return;
    try {
      await this.write(publishes, withResults);
      this.noteSuccess();
    } catch (error) {
      this.noteFailure(error, publishes);
    }
  }

  private takeGroup(): Publish[] {
    const publishes: Publish[] = [];
    for (let events = 0; events < EVENTS_PER_GROUP && !this.waiting.isEmpty; ) {
      const publish = this.waiting.shift() as Publish;
      publishes.push(publish);
      events += publish.events.length;
    }
    return publishes;
  }

  private async write(publishes: Publish[], withResults: boolean): Promise<void> {
    const { platform, directory, drafter } = this.parts;
    let isKeyTaken = false;
    for (let refusals = 0; refusals < MOST_REFUSALS; refusals++) {
      const events = publishes.map((publish) => publish.events);
      const draft = await drafter.draft(events, isKeyTaken ? platform.database.control : null, this.mostDeliveries);
      const fence = await platform.membership.fence();
      const { verdict } = await this.commit(draft, fence, withResults);
      if (verdict === 'committed') return this.answer(publishes, draft);
      if (verdict === 'stale_routes') await directory.refresh();
      else if (verdict === 'key_taken') isKeyTaken = true;
      else if (verdict === 'outdated') await this.results.dropOutdated();
      else if (verdict === 'fenced') platform.membership.doubt(fence as Fence);
      else this.separate(publishes, (event) => event.idempotencyKey !== null);
    }
    this.separate(publishes, () => true);
  }

  /** Those that did not fit wait again, so that other tenants' that have come meanwhile get their turn. */
  private answer(publishes: Publish[], { outcomes }: Draft): void {
    for (const publish of publishes.splice(outcomes.length).reverse()) this.waiting.unshift(publish.tenant, publish);
    publishes.splice(0).forEach((publish, index) => {
      const outcome = outcomes[index] as Outcome;
      if (outcome === 'unrouted') this.filterAhead(publish).catch(publish.reject);
      else if (outcome === 'large') this.writeAlone(publish);
      else if (outcome instanceof SurehookError) publish.reject(outcome);
      else publish.resolve(outcome);
    });
  }

  /** Runs a publish's filters in its tenant's own time, and has it wait again. */
  private async filterAhead(publish: Publish): Promise<void> {
    if (publish.filterRuns++ === MOST_FILTER_RUNS)
      throw unavailable('overloaded', "This tenant's filters keep changing while they are being run. Try again.");
    const slices = this.parts.platform.sharedTime.slices(publish.tenant, () => this.isClosed);
    await this.parts.drafter.verdicts.gather(publish.events, slices.next).finally(slices.end);
    this.waiting.unshift(publish.tenant, publish);
    this.flushSoon();
  }

  private async commit(draft: Draft, fence: Fence | null, withResults: boolean): Promise<CommitResult> {
    const { platform, directory, drafter, meter } = this.parts;
    const canWait = draft.events.length > 0 && this.results.canWait;
    const settlements = fence && withResults && !canWait ? this.results.next() : [];
    if (draft.events.length === 0 && settlements.length === 0) return withoutWrites('committed', Infinity);
    const tally = new Tally();
    for (const result of settlements) result.count(tally);
    const handover = new Handover(draft, fence ? this.recipientOf : () => undefined);
    const { wakeups } = handover;
    const askedAt = platform.clock.monotonic();
    let result: CommitResult | undefined;
    try {
      result = await platform.database.control.commit(drafter.toCommit(draft, tally, { fence, wakeups, settlements }));
    } catch (error) {
      if (fence) platform.membership.doubt(fence);
      throw error;
    } finally {
      if (result?.verdict !== 'committed') handover.cancel();
    }
    drafter.noticeRewind(draft, result.routingVersion);
    directory.confirm(result.routingVersion, askedAt);
    if (result.verdict !== 'committed') return result;
    meter.committed(tally);
    this.results.committed(settlements);
    handover.complete(result);
    for (const endpoint of result.unblocked) this.recipientOf(endpoint)?.wake();
    if (wakeups.length > 0) platform.hints.announce('work', wakeups);
    return result;
  }

  private separate(publishes: Publish[], isSuspect: (event: NewEvent) => boolean): void {
    for (const publish of publishes.splice(0)) {
      if (!publish.events.some(isSuspect)) publishes.push(publish);
      else this.writeAlone(publish);
    }
  }

  private writeAlone({ tenant, events, resolve, reject }: Publish): void {
    this.separated.run(() => this.parts.publishAlone(events), tenant).then(resolve, reject);
  }

  private noteSuccess(): void {
    if (this.isFailing) this.parts.platform.log.info('commits succeed again');
    this.isFailing = false;
  }

  private noteFailure(error: unknown, publishes: Publish[]): void {
    if (!this.isFailing) this.parts.platform.log.error({ err: error }, 'a commit failed');
    this.isFailing = true;
    // The database refused the group for what is in it, so nothing was written and one bad publish can fail alone.
    if (!(error instanceof SurehookError)) this.separate(publishes, () => true);
    for (const publish of publishes) publish.reject(error);
  }
}
