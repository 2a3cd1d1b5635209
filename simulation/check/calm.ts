// The time after the faults, in which work must get done. Idle time is leapt over.
import { MINUTE, SECOND } from '../../src/common/clock.js';
import type { World } from '../world/world.js';
import { BOUNDS, type Findings } from './bounds.js';
import type { Watcher } from './watcher.js';

const LOOK_MS = 250;
const LONGEST_DRAIN_MS = 10 * MINUTE;
/** A cluster's nodes keep their leases through a leap up to the first, and all rejoin after one from the second. */
const SHORT_LEAP_MS = 4 * SECOND;
const LONG_LEAP_MS = 10 * SECOND;
const UNFINISHED = "select kind from surehook_tasks where finished_at is null or progress <> 'null'";

export class Calm {
  constructor(
    readonly world: World,
    readonly watcher: Watcher,
    readonly findings: Findings,
  ) {}

  /** Leaps by `ms` or less, unless a request, or the result of one, may be on its way. */
  async leapIfIdle(ms: number): Promise<void> {
    const { time, store, story, endpoints } = this.world;
    const activity = (): number =>
      endpoints.all.reduce((sum, { receiver }) => sum + (receiver.unanswered > 0 ? NaN : receiver.contacts), 0);
    const before = activity();
    await time.sleep(LOOK_MS);
    const leftMs = ms - LOOK_MS;
    if (leftMs < LOOK_MS || activity() !== before) return;
    const leapMs = store.isShared && leftMs < LONG_LEAP_MS ? Math.min(leftMs, SHORT_LEAP_MS) : leftMs;
    story.tell('world', `leaps over ${(leapMs / SECOND).toFixed(1)} s`);
    time.leap(leapMs);
  }

  /** Until no delivery is pending, or `isDone`. It retries nothing by hand. */
  async drain(isDone = (): boolean => false, withinMs = LONGEST_DRAIN_MS): Promise<void> {
    const { time } = this.world;
    for (const deadline = time.awake + withinMs; time.awake < deadline && this.findings.breaches.size === 0; ) {
      const dueAt = this.watcher.look();
      if (dueAt === undefined || isDone()) return;
      await this.leapIfIdle(this.watcher.isRecovering ? 0 : dueAt - time.now);
    }
  }

  /** A task that has failed counts as one that has not ended. */
  async finishTasks(): Promise<void> {
    const { time, store } = this.world;
    const since = time.elapsed;
    while (store.rows(UNFINISHED).length > 0 && time.elapsed - since < BOUNDS.tasksMs + BOUNDS.recoveryMs)
      await this.leapIfIdle(2 * SECOND);
    for (const { kind } of store.rows(UNFINISHED))
      this.findings.add('every task ends', `a task "${kind}" has not ended`);
  }

  /** Gives what the nodes say of their health, once all is well or they have had their time. */
  async recover(): Promise<{ status: string }[]> {
    const { world } = this;
    const since = world.time.elapsed;
    for (;;) {
      const health = await world.askHealth();
      const isWell = health.length === world.nodes.length && health.every(({ status }) => status === 'ok');
      if (isWell || world.time.elapsed - since > 2 * BOUNDS.recoveryMs) return health;
      await this.leapIfIdle(2 * SECOND);
    }
  }
}
