import { type Clock, SECOND } from '../common/clock.js';
import { Doorbell } from '../common/doorbell.js';
import type { Key, KeyMaker } from '../common/keys.js';
import type { Job } from '../common/supervisor.js';
import type { Database, Transaction } from '../storage/database.js';
import type { TaskRow } from '../storage/schema.js';
import { insertTask, listUnfinishedTasks, lockTask, saveTask } from '../storage/task-store.js';
import type { Hints } from './hints.js';

export interface Step<Progress> {
  /** How many things this step dealt with. */
  done: number;
  /** Where the next step starts, or null if this was the last. It is stored as JSON. */
  next: Progress | null;
  /** There is nothing to do yet, so the next step waits for the next poll. */
  isWaiting?: boolean;
}

/** Does a few milliseconds of a task. Its writes commit together with its progress, so none is repeated. */
export type Stepper<Progress> = (tx: Transaction, progress: Progress) => Promise<Step<Progress>>;

export interface TaskKind<Progress> {
  /** Takes the first step in `tx`, so a small task has ended when that commits. Workers take the other steps. */
  start(tx: Transaction, progress: Progress, about?: { tenant?: string; total?: number }): Promise<TaskRow>;
}

const POLL_MS = 3 * SECOND;
const TASKS_PER_ROUND = 100;
const LONGEST_REST_MS = 100;

/** If `step` says that it moved, rests as long as it took, which leaves half of the time to publishing. */
export async function stepAndRest(clock: Clock, signal: AbortSignal, step: () => Promise<boolean>): Promise<boolean> {
  const startedAt = clock.monotonic();
  const hasMoved = await step();
  if (hasMoved) await clock.sleep(Math.min(clock.monotonic() - startedAt, LONGEST_REST_MS), signal);
  return hasMoved;
}

/** Long jobs, done in short steps that survive a restart. Any worker may take the next step. */
export class Tasks implements Job {
  readonly name = 'tasks';
  private readonly steppers = new Map<string, Stepper<unknown>>();
  private readonly bell = new Doorbell();

  constructor(private readonly parts: { database: Database; clock: Clock; keys: KeyMaker; hints: Hints }) {
    parts.hints.on('tasks', () => this.bell.ring());
  }

  define<Progress>(kind: string, stepper: Stepper<Progress>): TaskKind<Progress> {
    this.steppers.set(kind, stepper as Stepper<unknown>);
    return {
      start: async (tx, progress, { tenant = null, total = null } = {}) => {
        const key = this.parts.keys.next();
        const created = { key, kind, tenant, total, progress: JSON.stringify(progress), done: 0, finished_at: null };
        const { task } = await this.step(tx, created);
        await insertTask(tx, task);
        if (task.finished_at === null) tx.afterCommit(() => this.parts.hints.announce('tasks'));
        return task;
      },
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.parts;
    while (!signal.aborted) {
      let hasMoved = false;
      let failure: unknown;
      for (const key of await listUnfinishedTasks(this.parts.database, [...this.steppers.keys()], TASKS_PER_ROUND)) {
        if (signal.aborted) return;
        try {
          if (await stepAndRest(clock, signal, () => this.advance(key))) hasMoved = true;
        } catch (error) {
          failure = error;
        }
      }
      // One task that keeps failing holds up no other.
      if (failure && !hasMoved) throw failure;
      if (!hasMoved) await this.bell.wait(POLL_MS, signal);
    }
  }

  private advance(key: Key): Promise<boolean> {
    return this.parts.database.transaction(async (tx) => {
      const locked = await lockTask(tx, key);
      if (!locked) return false;
      const { task, isWaiting } = await this.step(tx, locked);
      await saveTask(tx, task);
      return !isWaiting;
    });
  }

  private async step(tx: Transaction, task: TaskRow): Promise<{ task: TaskRow; isWaiting?: boolean }> {
    const stepper = this.steppers.get(task.kind) as Stepper<unknown>;
    const { done, next, isWaiting } = await stepper(tx, JSON.parse(task.progress));
    const finished_at = next === null ? this.parts.clock.now() : null;
    return { task: { ...task, progress: JSON.stringify(next), done: task.done + done, finished_at }, isWaiting };
  }
}
