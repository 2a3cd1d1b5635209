import { MINUTE, SECOND, Sleeper } from '../common/clock.js';
import { Limiter } from '../common/flow/queues.js';
import { SharedLimit } from '../common/flow/sharing.js';
import type { Key } from '../common/keys.js';
import type { Endpoint } from '../endpoints/endpoint.js';
import type { Job } from '../runtime/supervisor.js';
import * as store from '../storage/queue/lane-store.js';
import type { Transaction } from '../storage/sql/database.js';
import { QUEUE_BYTES } from './lane/backlog.js';
import { HealthWriter } from './lane/health-record.js';
import { Lane } from './lane/lane.js';
import type { DeliveryParts, LaneContext, OwnedLane } from './lane/lane-context.js';
import { PullLane } from './pull/pull-lane.js';
import { Scheduler } from './scheduler.js';
import { LargePayloads, ShallowReads } from './shared-reads.js';

const SWEEP_MS = SECOND / 2;
/** The node that the hash prefers takes a lane at once, any other after this. */
const TAKEOVER_MS = 2 * SECOND;
/** A lane is kept at least this long, in case its preferred node is not taking any. */
const REBALANCE_AFTER_MS = 4 * SECOND;
/** An idle lane is kept, since its next event is then handed over in memory; but not for long if there are many. */
const LINGER_MS = MINUTE;
const MANY_LANES = 20_000;
const LANES_PER_STEP = 500;
const CONCURRENT_QUERIES = 4;

/** A time that lies far ahead is from before the clock went back, and counts as long ago. */
function isOlderThan(ms: number, time: number, now: number): boolean {
  return Math.abs(now - time) >= ms;
}

/** Takes the lanes that have work for this node, and releases them when they are idle or belong elsewhere. */
export class Lanes implements Job {
  readonly name = 'delivery';
  private readonly lanes = new Map<Key, OwnedLane>();
  private readonly closing = new Set<OwnedLane>();
  private readonly wanted = new Set<Key>();
  private readonly sleeper = new Sleeper();
  private readonly context: LaneContext;
  /** Writes of unknown outcome since all owned lanes were last looked at. */
  private doubts = 0;
  private isDraining = false;
  private sweptAt = -Infinity;
  private failedAt = -Infinity;
  private loggedAt = -Infinity;

  constructor(parts: DeliveryParts) {
    const queries = new Limiter(CONCURRENT_QUERIES);
    this.context = {
      ...parts,
      scheduler: new Scheduler(parts),
      budget: new SharedLimit(QUEUE_BYTES),
      queries,
      healthWriter: new HealthWriter(parts.platform),
      largePayloads: new LargePayloads(parts.platform, queries),
      freshReads: ShallowReads.ofFresh(parts.platform),
      retryReads: ShallowReads.ofRetries(parts.platform),
      pauseAfter: (error) => {
        this.noteFailure(error);
        return parts.platform.clock.sleep(SWEEP_MS);
      },
      onQuiet: () => this.sleeper.wake(),
    };
  }

  get size(): number {
    return this.lanes.size;
  }

  /** True if a lane could not read or write what it needs, in the last few seconds. */
  get isFailing(): boolean {
    return this.context.platform.clock.monotonic() - this.failedAt < 3 * SECOND;
  }

  /** When the oldest delivery that this node could be sending became due, if there is one. */
  oldestDueAt(): number | null {
    let oldest = Infinity;
    for (const lane of this.lanes.values()) oldest = Math.min(oldest, lane.oldestDueAt());
    return oldest === Infinity ? null : oldest;
  }

  /** See `Owners`. */
  plannedAt(endpoint: Key): number {
    const lane = this.lanes.get(endpoint);
    return (lane?.tenure === 'owned' ? lane.dueAt(this.context.platform.clock.now()) : null) ?? Infinity;
  }

  start(): void {
    const { platform, directory, publisher } = this.context;
    const { membership, hints, supervisor } = platform;
    publisher.group.recipientOf = (endpoint) => this.lanes.get(endpoint);
    directory.onChange = (endpoint) => {
      this.leaveIfUnservable(endpoint);
      this.lanes.get(endpoint.key)?.update(endpoint);
    };
    hints.on('work', (endpoints) => this.hear(endpoints, (lane) => lane.wake()));
    hints.on('lanes', (endpoints) => this.hear(endpoints, (lane) => this.want(lane.endpoint.key)));
    membership.on('lost', () => this.abandonAll());
    membership.on('nodesRead', () => this.rebalance());
    membership.on('settled', () => {
      for (const lane of this.lanes.values()) lane.noteDoubt();
      this.doubts++;
      this.sleeper.wake();
    });
    supervisor.start(this);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, membership } = this.context.platform;
    while (!signal.aborted) {
      const node = membership.id;
      if (node !== null) {
        if (clock.monotonic() - this.sweptAt >= SWEEP_MS) await this.sweep(node);
        await this.take(node);
        await this.release(node);
      }
      const untilSweep = node === null ? SWEEP_MS : this.sweptAt + SWEEP_MS - clock.monotonic();
      await this.sleeper.sleep(clock, Math.max(1, Math.ceil(untilSweep)), signal);
    }
  }

  /** Starts nothing more. Each lane is released as its requests end. */
  drain(): void {
    this.isDraining = true;
    for (const lane of this.lanes.values()) this.close(lane);
  }

  /** Aborts all requests and forgets their results. Whoever takes the lanes next sends them again. */
  abandonAll(): void {
    for (const lane of this.lanes.values()) lane.letGo('abandoned');
    this.lanes.clear();
    this.closing.clear();
    this.context.scheduler.clear();
    this.context.publisher.group.results.clear();
    this.context.destinations.abortAll();
  }

  private hear(endpoints: Key[], ifOwned: (lane: OwnedLane) => void): void {
    for (const endpoint of endpoints) {
      const lane = this.lanes.get(endpoint);
      if (lane) ifOwned(lane);
      else if (this.context.platform.membership.prefers(endpoint)) this.want(endpoint);
    }
  }

  private want(endpoint: Key): void {
    this.wanted.add(endpoint);
    this.sleeper.wake();
  }

  private async sweep(node: string): Promise<void> {
    const { clock, database, membership } = this.context.platform;
    const now = clock.now();
    this.sweptAt = clock.monotonic();
    if (this.doubts > 0) {
      const doubts = this.doubts;
      for (const endpoint of await store.lanesOwnedBy(database.control, node)) this.wanted.add(endpoint);
      this.doubts -= doubts;
    }
    const waiting = await store.findWaitingLanes(database, node, now, 10 * LANES_PER_STEP);
    for (const lane of waiting) {
      const isOurs =
        lane.node === node || membership.prefers(lane.endpoint) || isOlderThan(TAKEOVER_MS, lane.since, now);
      if (isOurs) this.wanted.add(lane.endpoint);
    }
    const linger = this.lanes.size > MANY_LANES ? LINGER_MS / 20 : LINGER_MS;
    for (const lane of this.lanes.values()) {
      const isIdle = isOlderThan(linger, lane.lastActiveAt, now) && lane.isQuiet;
      if (isIdle && (lane.dueAt(now) ?? Infinity) > now + linger) this.close(lane);
    }
  }

  private async take(node: string): Promise<void> {
    const { platform, directory } = this.context;
    if (this.isDraining) this.wanted.clear();
    const endpoints: Key[] = [];
    for (const endpoint of this.wanted) {
      this.wanted.delete(endpoint);
      if (endpoints.push(endpoint) === LANES_PER_STEP) break;
    }
    if (endpoints.length === 0) return;
    if (this.wanted.size > 0) this.sleeper.wake();
    try {
      const rows = await platform.membership.transaction(node, (tx) => store.takeLanes(tx, node, endpoints));
      const added = new Map(rows.filter((row) => !this.lanes.has(row.endpoint)).map((row) => [row.endpoint, row]));
      await directory.refresh();
      if (added.size > 0) {
        await directory.load([...added.keys()], (endpoint) => {
          if (platform.membership.id !== node) return;
          this.lanes.set(
            endpoint.key,
            endpoint.settings.destination?.type === 'pull'
              ? new PullLane(this.context, node, endpoint)
              : new Lane(this.context, node, endpoint, added.get(endpoint.key) as store.TakenLane),
          );
          this.leaveIfUnservable(endpoint);
        });
      }
      if (this.isDraining) this.drain();
      for (const row of rows) this.lanes.get(row.endpoint)?.catchUp(row);
    } catch (error) {
      // Some may be ours by now, with their wake-ups gone.
      for (const endpoint of endpoints) this.wanted.add(endpoint);
      throw error;
    }
  }

  private rebalance(): void {
    const { clock, membership } = this.context.platform;
    const now = clock.now();
    for (const [endpoint, lane] of this.lanes) {
      if (!isOlderThan(REBALANCE_AFTER_MS, lane.takenAt, now)) continue;
      if (!membership.prefers(endpoint, lane.endpoint.requirements)) this.close(lane);
    }
  }

  /** Such a lane is never taken, but its endpoint may change while it is here. */
  private leaveIfUnservable({ key, isServable }: Endpoint): void {
    const lane = this.lanes.get(key);
    if (lane && !isServable) this.close(lane);
  }

  private close(lane: OwnedLane): void {
    this.closing.add(lane);
    lane.letGo('closing');
  }

  private async release(node: string): Promise<void> {
    const { membership, hints, clock } = this.context.platform;
    const quiet = [...this.closing].filter((lane) => lane.isQuiet).slice(0, LANES_PER_STEP);
    if (quiet.length === 0) return;
    const now = clock.now();
    await membership.transaction(node, (tx) => this.writeRelease(tx, node, quiet, now));
    for (const lane of quiet) {
      this.closing.delete(lane);
      if (lane.tenure !== 'abandoned') this.lanes.delete(lane.endpoint.key);
    }
    const due = quiet.filter((lane) => lane.dueAt(now) === now).map((lane) => lane.endpoint.key);
    if (due.length > 0) hints.announce('work', due);
    this.sleeper.wake();
  }

  private async writeRelease(tx: Transaction, node: string, lanes: OwnedLane[], now: number): Promise<void> {
    const byDueTime = new Map<number | null, Key[]>();
    for (const lane of lanes) {
      const unsaved = lane.health?.unsaved();
      if (unsaved) await store.saveCondition(tx, node, lane.endpoint.key, unsaved);
      const dueAt = lane.dueAt(now);
      byDueTime.set(dueAt, [...(byDueTime.get(dueAt) ?? []), lane.endpoint.key]);
    }
    for (const [due_at, endpoints] of byDueTime)
      await store.releaseLanes(tx, node, endpoints, { due_at, active_until: now });
  }

  private noteFailure(err: unknown): void {
    const { clock, log } = this.context.platform;
    this.failedAt = clock.monotonic();
    if (this.failedAt - this.loggedAt < MINUTE || this.isDraining) return;
    this.loggedAt = this.failedAt;
    log.error({ err }, 'a lane cannot go on for now; it keeps trying');
  }
}
