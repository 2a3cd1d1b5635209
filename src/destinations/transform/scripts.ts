import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { type Clock, MINUTE, type Timer } from '../../common/clock.js';
import { invalid, unavailable } from '../../common/errors.js';
import { LazyMap } from '../../common/flow/collections.js';
import { FairQueue, Fifo } from '../../common/flow/queues.js';
import { SharedTime } from '../../common/flow/sharing.js';
import { KIB } from '../../common/limits.js';
import type { Logger } from '../../common/logger.js';
import { readFailure } from '../failure-codes.js';
import type { Job, ScriptResult, Turn } from './job.js';

interface ThreadRules {
  mostSteps: number;
  jobsPerTurn: number;
  restFactor: number;
}

/** A tenant alone gets half of this thread. Its steps are about 4 ms. */
const QUICK: ThreadRules = { mostSteps: 400_000, jobsPerTurn: 32, restFactor: 1 };
/** All tenants together get half of this one. */
const SLOW: ThreadRules = { mostSteps: Infinity, jobsPerTurn: 1, restFactor: 2 };
/** Reading and writing a longer payload would alone take most of a quick run. */
const LONGEST_QUICK_PAYLOAD = 32 * KIB;
const CHARACTERS_PER_TURN = 128 * KIB;
const IDLE_MS = MINUTE;
/** Time that led to nothing counts so many times, or scripts that loop would keep a core busy for as long as they like. */
const WASTE_FACTOR = 4;
/** While an owner has so many, trying its other runs on the quick thread would only waste that thread's time. */
const MOST_OVERRUNS = 2;

interface Waiting {
  job: Job;
  isWanted(): boolean;
  resolve(result: ScriptResult | null): void;
  reject(error: Error): void;
}

/** A worker thread, which runs only while it has work, and at which tenants take turns. */
class ScriptThread {
  private readonly time: SharedTime;
  private readonly byTenant = new Map<string, FairQueue<Waiting>>();
  private running: { worker: Worker; asked: Fifo<(turn?: Turn) => void>; idle: Timer } | undefined;
  private isClosed = false;

  constructor(
    private readonly clock: Clock,
    private readonly log: Logger,
    private readonly rules: ThreadRules,
  ) {
    this.time = new SharedTime(
      clock,
      { next: async () => undefined },
      { restFactor: rules.restFactor, longestSliceMs: MINUTE },
    );
  }

  /** Null if it is no longer wanted, or takes too long for this thread. */
  run(tenant: string, job: Job, isWanted: () => boolean): Promise<ScriptResult | null> {
    return new Promise((resolve, reject) => {
      const queue = this.byTenant.get(tenant) ?? new FairQueue();
      queue.push(job.owner, { job, isWanted, resolve, reject });
      if (!this.byTenant.has(tenant)) void this.serve(tenant, queue);
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.stop();
  }

  private async serve(tenant: string, queue: FairQueue<Waiting>): Promise<void> {
    const slices = this.time.slices(tenant, () => false);
    this.byTenant.set(tenant, queue);
    while (!queue.isEmpty) {
      await slices.next();
      const taken = this.take(queue);
      const turn = taken.length > 0 ? await this.ask(taken.map(({ job }) => job)) : undefined;
      slices.end(turn ? turn.spentMs + (WASTE_FACTOR - 1) * turn.wastedMs : 0);
      for (const result of turn?.results ?? []) taken.shift()?.resolve(result);
      for (const left of taken.reverse()) {
        if (turn) queue.unshift(left.job.owner, left);
        else left.reject(unavailable('sandbox_unavailable', 'The thread that runs transformations has stopped'));
      }
    }
    this.byTenant.delete(tenant);
  }

  private take(queue: FairQueue<Waiting>): Waiting[] {
    const taken: Waiting[] = [];
    for (let size = 0; size < CHARACTERS_PER_TURN && taken.length < this.rules.jobsPerTurn && !queue.isEmpty; ) {
      const next = queue.shift() as Waiting;
      if (next.isWanted()) {
        taken.push(next);
        size += next.job.script.length + (next.job.payload?.length ?? 0);
      } else next.resolve(null);
    }
    return taken;
  }

  /** Gives nothing if the thread cannot start, or ends. */
  private ask(jobs: Job[]): Promise<Turn | undefined> {
    return new Promise<Turn | undefined>((resolve) => {
      if (this.isClosed) return resolve(undefined);
      this.running ??= this.start();
      this.running.idle.refresh();
      this.running.asked.push(resolve);
      this.running.worker.postMessage(jobs);
    }).catch((err) => void this.log.error({ err }, 'cannot start the thread that runs transformations'));
  }

  private start(): NonNullable<ScriptThread['running']> {
    const file = createRequire(import.meta.url).resolve('#transform-worker');
    const resourceLimits = { maxYoungGenerationSizeMb: 8, stackSizeMb: 8 };
    const worker = new Worker(file, { workerData: this.rules.mostSteps, execArgv: [], env: {}, resourceLimits });
    const asked = new Fifo<(turn?: Turn) => void>();
    const idle: Timer = this.clock.after(IDLE_MS, () => void (asked.size > 0 ? idle.refresh() : this.stop())).unref();
    worker
      .on('message', (turn: Turn) => asked.shift()?.(turn))
      .on('error', (err) => this.log.error({ err }, 'the thread that runs transformations has failed'))
      .on('exit', () => {
        this.clock.cancel(idle);
        if (this.running?.worker === worker) this.running = undefined;
        for (const answer of asked.drain()) answer();
      });
    return { worker, asked, idle };
  }

  private async stop(): Promise<void> {
    const { running } = this;
    this.running = undefined;
    await running?.worker.terminate();
  }
}

/**
 * Runs transformations. Each is first given a few milliseconds, and starts over on a second thread if it needs more.
 * So however many scripts loop, none that is quick waits for them to end.
 */
export class Scripts {
  private readonly quick: ScriptThread;
  private readonly slow: ScriptThread;
  /** For each owner, the runs that took too long for the quick thread and have yet to end on the slow one. */
  private readonly overruns = new LazyMap(
    () => ({ waiting: 0 }),
    ({ waiting }) => waiting === 0,
  );

  constructor(clock: Clock, log: Logger) {
    this.quick = new ScriptThread(clock, log, QUICK);
    this.slow = new ScriptThread(clock, log, SLOW);
  }

  /** Null if it was no longer wanted when its turn came. Rejects with a 503 for this node's own failure. */
  run(tenant: string, job: Job): Promise<ScriptResult>;
  run(tenant: string, job: Job, isWanted: () => boolean): Promise<ScriptResult | null>;
  async run(tenant: string, job: Job, isWanted = (): boolean => true): Promise<ScriptResult | null> {
    const overruns = (): { waiting: number } => this.overruns.of(job.owner);
    let mayBeQuick = (job.payload?.length ?? 0) <= LONGEST_QUICK_PAYLOAD;
    const isWorthTrying = (): boolean => {
      mayBeQuick &&= overruns().waiting < MOST_OVERRUNS;
      return mayBeQuick && isWanted();
    };
    const result = mayBeQuick ? await this.quick.run(tenant, job, isWorthTrying) : null;
    if (result || !isWanted()) return result;
    if (!mayBeQuick) return this.slow.run(tenant, job, isWanted);
    overruns().waiting++;
    return this.slow.run(tenant, job, isWanted).finally(() => overruns().waiting--);
  }

  /** Throws a 400 for a script that could transform nothing. */
  async check(tenant: string, script: string): Promise<void> {
    const noEvent = { eventId: '', eventType: '', time: 0, url: '', isUrlFixed: false, payload: null };
    const result = await this.run(tenant, { script, owner: tenant, ...noEvent });
    if (result.kind !== 'failed') return;
    const { code, values } = readFailure(result.error);
    if (code === 'transform_no_handler')
      throw invalid('transform', 'no_handler', 'must declare function handler(webhook)');
    const detail = values.detail ?? result.error;
    throw invalid('transform', 'invalid_script', `cannot be loaded: ${detail}`, { detail });
  }

  async close(): Promise<void> {
    await Promise.all([this.quick.close(), this.slow.close()]);
  }
}
