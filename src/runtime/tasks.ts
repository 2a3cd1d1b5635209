import type { Hints } from '../cluster/hints.js';
import { type Clock, SECOND, Sleeper } from '../common/clock.js';
import { SurehookError, tooManyRequests } from '../common/errors.js';
import { stepAndRest } from '../common/flow/rest.js';
import { formatId, type Key, type KeyMaker } from '../common/keys.js';
import type { Logger } from '../common/logger.js';
import type { Database, Transaction } from '../storage/sql/database.js';
import type { TaskRow } from '../storage/sql/schema.js';
import * as store from '../storage/task-store.js';
import type { Job } from './supervisor.js';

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
/** Of one kind, for one tenant. */
const MAX_UNFINISHED = 200;
const MOST_FAILURES = 3;
const RETRY_MS = SECOND / 2;

async function refuseTooMany(tx: Transaction, kind: string, tenant: string): Promise<void> {
  if ((await store.countUnfinishedTasks(tx, kind, tenant)) < MAX_UNFINISHED) return;
  const message = `This tenant has ${MAX_UNFINISHED} such tasks under way. Try again when one has finished.`;
  throw tooManyRequests('too_many_tasks', message, { max: MAX_UNFINISHED });
}

/** One task of each tenant, another in each round, and all of the operator's. */
function tasksOfRound(tasks: store.TaskSummary[], round: number): store.TaskSummary[] {
  const byOwner = new Map<string | store.TaskSummary, store.TaskSummary[]>();
  for (const task of tasks) {
    const owner = task.tenant ?? task;
    if (!byOwner.get(owner)?.push(task)) byOwner.set(owner, [task]);
  }
  return [...byOwner.values()].map((own) => own[round % own.length] as store.TaskSummary);
}

/** Long jobs, done in short steps that survive a restart. Any worker may take the next step. Tenants take turns. */
export class Tasks implements Job {
  readonly name = 'tasks';
  private readonly kinds = new Map<string, { stepper: Stepper<unknown>; mayFail: boolean }>();
  /** Of the tasks whose last step failed here. */
  private failures = new Map<Key, { count: number; at: number; error: unknown }>();
  private readonly sleeper = new Sleeper();

  constructor(private readonly parts: { database: Database; clock: Clock; keys: KeyMaker; hints: Hints; log: Logger }) {
    // A step back's task waits until a node that died with the old time has gone.
    for (const topic of ['tasks', 'nodes'] as const) parts.hints.on(topic, () => this.sleeper.wake());
  }

  /** One that `mayFail` is given up if a step keeps failing. Any other keeps a promise, and so is tried for ever. */
  define<Progress>(kind: string, stepper: Stepper<Progress>, { mayFail = false } = {}): TaskKind<Progress> {
    this.kinds.set(kind, { stepper: stepper as Stepper<unknown>, mayFail });
    return {
      start: async (tx, progress, { tenant = null, total = null } = {}) => {
        const key = this.parts.keys.next();
        const created = { key, kind, tenant, total, progress: JSON.stringify(progress), done: 0, finished_at: null };
        const { task } = await this.step(tx, created);
        if (task.finished_at === null && tenant !== null) await refuseTooMany(tx, kind, tenant);
        await store.insertTask(tx, task);
        if (task.finished_at === null) tx.afterCommit(() => this.parts.hints.announce('tasks'));
        return task;
      },
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, database } = this.parts;
    /** The tasks that have been tried in vain since any last moved. */
    const still = new Set<Key>();
    for (let round = 0; !signal.aborted; round++) {
      const tasks = await store.listUnfinishedTasks(database, [...this.kinds.keys()]);
      if (this.failures.size > 0)
        this.failures = new Map([...this.failures].filter(([failed]) => tasks.some(({ key }) => key === failed)));
      const untried = tasks.filter(({ key }) => !still.has(key));
      let hasMoved = false;
      for (const task of tasksOfRound(untried, round)) {
        if (signal.aborted) return;
        if (await stepAndRest(clock, signal, () => this.tryToAdvance(task))) hasMoved = true;
        else still.add(task.key);
      }
      if (hasMoved || untried.length === 0) still.clear();
      if (untried.length > 0) continue;
      // One task that keeps failing holds up no other.
      for (const { error } of this.failures.values()) throw error;
      await this.sleeper.sleep(clock, POLL_MS, signal);
    }
  }

  private async tryToAdvance({ key, kind }: store.TaskSummary): Promise<boolean> {
    const { clock, database, log } = this.parts;
    const earlier = this.failures.get(key);
    if (earlier && clock.monotonic() - earlier.at < RETRY_MS) return false;
    try {
      const hasMoved = await this.advance(key);
      this.failures.delete(key);
      return hasMoved;
    } catch (error) {
      // An outage of the database is not the task's fault.
      const isOutage = error instanceof SurehookError && error.code === 'unavailable';
      const count = (earlier?.count ?? 0) + Number(!isOutage);
      this.failures.set(key, { count, at: clock.monotonic(), error });
      if (count >= MOST_FAILURES && this.kinds.get(kind)?.mayFail) {
        await store.failTask(database, key, clock.now());
        log.error({ err: error, task_id: formatId('task', key), kind }, 'a task has failed');
      }
      return false;
    }
  }

  private advance(key: Key): Promise<boolean> {
    return this.parts.database.transaction(async (tx) => {
      const locked = await store.lockTask(tx, key);
      if (!locked) return false;
      const { task, isWaiting } = await this.step(tx, locked);
      await store.saveTask(tx, task);
      return !isWaiting;
    });
  }

  private async step(tx: Transaction, task: TaskRow): Promise<{ task: TaskRow; isWaiting?: boolean }> {
    const stepper = this.kinds.get(task.kind)?.stepper as Stepper<unknown>;
    const { done, next, isWaiting } = await stepper(tx, JSON.parse(task.progress));
    const finished_at = next === null ? this.parts.clock.now() : null;
    return { task: { ...task, progress: JSON.stringify(next), done: task.done + done, finished_at }, isWaiting };
  }
}
