import { wakeLanes } from '../cluster/hints.js';
import { LEAST_STEP_MS, SECOND } from '../common/clock.js';
import { type DeliveryKey, FIRST_KEY } from '../common/keys.js';
import { writeMeta } from '../storage/meta-store.js';
import { listNodes } from '../storage/node-store.js';
import type { Transaction } from '../storage/sql/database.js';
import { WakeReason } from '../storage/sql/schema.js';
import { listProgress } from '../storage/task-store.js';
import * as store from '../storage/upkeep/clock-store.js';
import type { Platform } from './platform.js';
import type { Job } from './supervisor.js';
import type { Step, TaskKind } from './tasks.js';

const TASK = 'clock_step';
const LOOK_MS = SECOND / 4;
/** After a crash, a step back is measured from the last mark, so waits may last this much longer. */
const MARK_MS = 5 * SECOND;
/** The longest that nodes go by the new time before one of them has acted on the step. */
const NOTICED_WITHIN_MS = 3 * SECOND;
const RETRIES_PER_STEP = 500;

/** Moves a feature's own stored times. It is called once more when every node goes by the new time. */
export type MoveBack = (tx: Transaction, byMs: number, now: number, isAgain: boolean) => Promise<void>;

interface StepBack {
  byMs: number;
  /** By the new time. */
  noticedAt: number;
  after: DeliveryKey;
}

/**
 * Notices that the clock has gone back, once for the whole store and also across a restart, and moves what waits back
 * with it. A step forward cannot be told from time that has passed, and is taken as that.
 */
export class Timekeeper implements Job {
  readonly name = 'clock';
  private readonly task: TaskKind<StepBack>;
  /** What this node last stored, when by the monotonic clock, and which nodes it knew of then. */
  private mark = { time: 0, at: -Infinity, nodes: '' };
  /** It writes the mark itself, and may be lowering it. */
  private comparing: Transaction | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly features: MoveBack[] = [],
  ) {
    this.task = platform.tasks.define<StepBack>(TASK, (tx, step) => this.moveRetries(tx, step));
  }

  async start(): Promise<void> {
    // A node must start on a full disk too. The job tries again, and reports a failure.
    await this.compare().catch(() => undefined);
    this.platform.beforeCommit = (tx) => this.markStepForward(tx);
    this.platform.supervisor.start(this);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.platform;
    for (let before = clock.now(); !signal.aborted; ) {
      await clock.sleep(LOOK_MS, signal);
      const now = clock.now();
      const isDue = clock.monotonic() - this.mark.at >= MARK_MS;
      if (now < before || clock.unmarkedTime !== undefined || isDue) await this.compare();
      before = now;
    }
  }

  /** Any transaction may store a time, and the node may die before its next look. A commit's tally does the same. */
  private async markStepForward(tx: Transaction): Promise<void> {
    const { unmarkedTime } = this.platform.clock;
    if (unmarkedTime !== undefined && tx !== this.comparing) await store.raiseClockMark(tx, unmarkedTime);
  }

  private async compare(): Promise<void> {
    const { database, clock, membership } = this.platform;
    const nodes = membership.nodes.map(({ id }) => id).join();
    const [time, origin] = await database.transaction(async (tx) => {
      this.comparing = tx;
      const mark = await store.lockClockMark(tx);
      const sinceMark = mark === this.mark.time ? Math.floor(clock.monotonic() - this.mark.at) : 0;
      const origin = clock.now() - clock.monotonic();
      const now = await this.storeTime(tx);
      // The lanes of a node that has gone are freed by the database's time, which nobody may have heard.
      if (nodes !== this.mark.nodes) await store.wakeLanesReleasedAfter(tx, now);
      const byMs = Math.max((mark ?? now) + sinceMark, await this.unmarkedTime(tx, now)) - now;
      await writeMeta(tx, store.CLOCK_MARK, String(now));
      if (byMs >= LEAST_STEP_MS) await this.goBack(tx, byMs, now);
      return [now, origin];
    });
    clock.marked(origin);
    this.mark = { time, at: clock.monotonic(), nodes };
  }

  /** Or 0. A node that has just started may have had its time before a step back that another is dealing with. */
  private async unmarkedTime(tx: Transaction, now: number): Promise<number> {
    const { unmarkedTime = 0 } = this.platform.clock;
    if (this.mark.time > 0) return unmarkedTime;
    const steps: StepBack[] = (await listProgress(tx, TASK)).map((progress) => JSON.parse(progress));
    return steps.some(({ byMs }) => Math.abs(unmarkedTime - now - byMs) < 2 * MARK_MS) ? 0 : unmarkedTime;
  }

  /** This node may not have caught up with a step of PostgreSQL's clock yet. */
  private async storeTime(tx: Transaction): Promise<number> {
    return tx.isShared ? store.readDatabaseTime(tx) : this.platform.clock.now();
  }

  private async goBack(tx: Transaction, byMs: number, now: number): Promise<void> {
    const { hints, log } = this.platform;
    await this.moveWaits(tx, byMs, now, false);
    await store.moveExpiriesBack(tx, byMs, now - NOTICED_WITHIN_MS, now);
    await this.task.start(tx, { byMs, noticedAt: now, after: { event: FIRST_KEY, endpoint: FIRST_KEY } });
    tx.afterCommit(() => {
      log.warn({ seconds: Math.round(byMs / SECOND) }, 'the clock went back; all that waits is moved back with it');
      hints.announce('nodes');
      hints.announce('keys');
    });
  }

  private async moveWaits(tx: Transaction, byMs: number, now: number, isAgain: boolean): Promise<void> {
    await store.moveWaitsBack(tx, byMs, now);
    for (const moveBack of this.features) await moveBack(tx, byMs, now, isAgain);
  }

  private async moveRetries(tx: Transaction, step: StepBack): Promise<Step<StepBack>> {
    const { byMs, noticedAt, after } = step;
    const now = await this.storeTime(tx);
    if (await this.mayOldTimesCome(tx, step, now)) return { done: 0, next: step, isWaiting: true };
    // The clock may have gone forward again, and what is spared for that must be moved if it comes back once more.
    if (now >= noticedAt + LEAST_STEP_MS) await store.raiseClockMark(tx, now);
    const retries = await store.nextRetries(tx, after, RETRIES_PER_STEP);
    const isSetSince = ({ attempted_at, due_at }: store.Retry): boolean => {
      if (attempted_at === null || attempted_at < noticedAt - NOTICED_WITHIN_MS || attempted_at > now) return false;
      // An attempt may have begun before a brief step forward, and ended during it.
      return attempted_at >= noticedAt || due_at - attempted_at < byMs - LEAST_STEP_MS;
    };
    const late = retries.filter((retry) => retry.due_at > now && !isSetSince(retry));
    await store.moveRetriesBack(tx, late, byMs, now);
    await wakeLanes(this.platform, tx, [...new Set(late.map((retry) => retry.endpoint))], WakeReason.work);
    const last = retries[RETRIES_PER_STEP - 1];
    // Again, for what nodes stored before they had caught up.
    if (!last) await this.moveWaits(tx, byMs, now, true);
    return {
      done: late.length,
      next: last ? { ...step, after: { event: last.event, endpoint: last.endpoint } } : null,
    };
  }

  /** In a cluster each node learns the new time from its next heartbeat, and may have results on their way then. */
  private async mayOldTimesCome(tx: Transaction, { noticedAt }: StepBack, now: number): Promise<boolean> {
    if (!tx.isShared) return false;
    return Math.abs(now - noticedAt) < SECOND || (await listNodes(tx)).some((node) => node.isAhead);
  }
}
