// Watches that work keeps moving. It reads the store to know what waits, and the receivers to know what is done about it.
import { MINUTE, SECOND } from '../../src/common/clock.js';
import { endpointId, type Key } from '../../src/common/keys.js';
import { State } from '../../src/storage/sql/schema.js';
import type { Subscriber } from '../world/endpoints.js';
import { RETRY_AFTER_S } from '../world/receiver.js';
import type { World } from '../world/world.js';
import { BOUNDS, type Findings } from './bounds.js';

const LOOK_MS = 500;
const LONGEST_PROBE_WAIT_MS = 5 * MINUTE;
/** A retry that has gone back with the clock keeps its wait, give or take this. */
const MOVED_RETRY_SLACK_MS = 5 * SECOND;

/** For each endpoint with pending deliveries: when the first that is behind no other is due. */
const WAITING = `
  select d.endpoint, e.status, l.circuit_opened_at, l.condition, count(*) as count, min(case
    when d.line is null or d.place = (select min(place) from surehook_deliveries where endpoint = d.endpoint and line = d.line)
    then coalesce(d.due_at, 0) end) as due_at
  from surehook_deliveries d
  left join surehook_endpoints e on e.key = d.endpoint left join surehook_lanes l on l.endpoint = d.endpoint
  where d.state in (${State.fresh}, ${State.retrying}, ${State.blocked}) and d.state + 0 > 0 group by d.endpoint`;

interface Waiting {
  endpoint: Key;
  status: string;
  circuit_opened_at: number | null;
  condition: string | null;
  count: number;
  due_at: number;
}

interface Watch {
  /** Changes whenever something is done for the endpoint. */
  mark: string;
  /** By the true clock. */
  movedAt: number;
  /** In time awake: since when it has had due work, and nothing was done. */
  standingSince?: number;
  /** Since when every node has meanwhile said that all is well. */
  healthySince?: number;
}

export class Watcher {
  private watches = new Map<Subscriber, Watch>();
  /** By the true clock, as near as a look can tell. */
  private troubleEndedAt = 0;
  private seenTroubleEnd = 0;
  /** At the last look, a stored time lay further ahead than any wait can last. */
  private hasOldTimes = false;

  constructor(
    private readonly world: World,
    private readonly findings: Findings,
  ) {}

  async keepWatching(): Promise<never> {
    for (;;) {
      await this.world.time.sleep(LOOK_MS);
      this.look();
      await this.lookAtHealth();
    }
  }

  /** Nodes may still have to act on the last fault, and a leap would rob them of the time for it. */
  get isRecovering(): boolean {
    const { time, trouble } = this.world;
    return time.awake < trouble.endedAt + (this.hasOldTimes ? BOUNDS.recoveryMs : 3 * SECOND);
  }

  /** Gives the true time at which work is next due, or nothing if no delivery is pending. */
  look(): number | undefined {
    const { store, endpoints, time, trouble } = this.world;
    if (trouble.count > 0 || trouble.endedAt !== this.seenTroubleEnd) this.troubleEndedAt = time.now;
    this.seenTroubleEnd = trouble.endedAt;
    const before = this.watches;
    this.watches = new Map();
    this.hasOldTimes = false;
    let nextDueAt: number | undefined;
    for (const waiting of store.rows<Waiting>(WAITING)) {
      // Its creator may not have had the answer yet.
      const endpoint = endpoints.byId.get(endpointId(waiting.endpoint));
      if (!endpoint || waiting.status === 'paused') continue;
      const { contacts, unanswered } = endpoint.receiver;
      const mark = waiting.status === 'active' ? `${contacts}` : `${waiting.status} ${waiting.count}`;
      const last = before.get(endpoint);
      const watch = last?.mark === mark && unanswered === 0 ? last : { mark, movedAt: time.now };
      this.watches.set(endpoint, watch);
      const dueAt = this.dueAt(endpoint, waiting, watch);
      nextDueAt = Math.min(nextDueAt ?? Infinity, dueAt);
      if (dueAt > time.now) watch.standingSince = watch.healthySince = undefined;
      else this.noteStanding(endpoint, watch);
    }
    return nextDueAt;
  }

  /** As stored, but no later than its settings allow: a stored time may be from before the clock went back. */
  private dueAt({ longestRetryMs }: Subscriber, waiting: Waiting, { movedAt }: Watch): number {
    if (waiting.status !== 'active') return 0;
    const { holdUntil = 0, probeAt = 0 } = JSON.parse(waiting.condition ?? '{}');
    const within = (stored: number, mostMs: number, afterTroubleMs: number): number => {
      const at = stored - this.world.store.aheadMs;
      const latest = Math.max(movedAt, this.troubleEndedAt + afterTroubleMs) + mostMs;
      this.hasOldTimes ||= at > latest;
      return Math.min(at, latest);
    };
    // These two begin again when the lane's owner sees them, and the lane may first have to pass from a dead node.
    const heldUntil = within(holdUntil, RETRY_AFTER_S * SECOND, BOUNDS.recoveryMs);
    if (waiting.circuit_opened_at !== null)
      return Math.max(heldUntil, within(probeAt, LONGEST_PROBE_WAIT_MS, BOUNDS.recoveryMs));
    const retryMs = Math.max(longestRetryMs, RETRY_AFTER_S * SECOND);
    return Math.max(heldUntil, within(waiting.due_at, retryMs, MOVED_RETRY_SLACK_MS));
  }

  private noteStanding({ name }: Subscriber, watch: Watch): void {
    const { time, trouble } = this.world;
    watch.standingSince ??= time.awake;
    const deadline = Math.max(watch.standingSince + BOUNDS.dueWorkMs, trouble.endedAt + BOUNDS.recoveryMs);
    if (trouble.count === 0 && time.awake > deadline)
      this.findings.add(
        'due work starts in time',
        `${name} has had due work for ${this.secondsSince(watch.standingSince)} s`,
      );
  }

  private async lookAtHealth(): Promise<void> {
    const { time } = this.world;
    const standing = [...this.watches].filter(
      ([, { standingSince = Infinity }]) => time.awake - standingSince > 4 * SECOND,
    );
    if (standing.length === 0) return;
    const answers = await this.world.askHealth();
    const isHealthy = answers.length > 0 && answers.every(({ status }) => status === 'ok');
    const canPull = answers.some(({ role }) => role !== 'worker');
    for (const [{ name, way }, watch] of standing) {
      // A worker cannot tell a consumer that has no node to call from one that does not call.
      watch.healthySince = isHealthy && (way !== 'pull' || canPull) ? (watch.healthySince ?? time.awake) : undefined;
      if (time.awake - (watch.healthySince ?? Infinity) > BOUNDS.falseHealthMs)
        this.findings.add(
          'health is not ok while due work stands',
          `${name} has stood for ${this.secondsSince(watch.standingSince)} s`,
        );
    }
  }

  private secondsSince(awake = 0): string {
    return ((this.world.time.awake - awake) / SECOND).toFixed(1);
  }
}
