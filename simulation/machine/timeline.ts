// Simulated time: a queue of events, run one after another with no real wait between them.
import type { Clock, Timer } from '../../src/common/clock.js';

const EPOCH = Date.UTC(2030, 0, 1);
/** What a turn of the event loop takes. */
const TURN_MS = 0.01;
const STEPS_PER_REAL_TURN = 128;
const { setImmediate: realImmediate } = globalThis;

interface Event {
  at: number;
  /** Of two at one time, the one that was scheduled first goes first. */
  serial: number;
  owner: Owner | undefined;
  /** Undefined once cancelled. */
  run: (() => void) | undefined;
}

/** A process. Its events wait while it is frozen, and never come once it is dead. */
export class Owner {
  state: 'running' | 'frozen' | 'dead' = 'running';
  held: Event[] = [];
  onCrash: (error: unknown) => void = () => {};
}

function isBefore(one: Event, other: Event): boolean {
  return one.at < other.at || (one.at === other.at && one.serial < other.serial);
}

class SimulatedTimer implements Timer {
  private event: Event | undefined;

  constructor(private readonly start: () => Event) {
    this.refresh();
  }

  unref(): this {
    return this;
  }

  refresh(): this {
    this.cancel();
    this.event = this.start();
    return this;
  }

  cancel(): void {
    if (this.event) this.event.run = undefined;
  }
}

const cancel = (timer: unknown): void => (timer as SimulatedTimer | undefined)?.cancel();

export class Timeline {
  /** Milliseconds since the start. */
  elapsed = 0;
  /** The part of them that was leapt over. */
  leapt = 0;
  private readonly heap: Event[] = [];
  private serial = 0;
  /** Whose event is running, or ran last. */
  private current: Owner | undefined;

  /** The true time, as a history has it. */
  get now(): number {
    return EPOCH + Math.floor(this.elapsed);
  }

  /** Milliseconds in which the nodes have run, which is what bounds on progress count. */
  get awake(): number {
    return this.elapsed - this.leapt;
  }

  /** Without an owner, it is an event of the world outside the nodes. */
  schedule(ms: number, run: () => void, owner?: Owner): Event {
    const event = { at: this.elapsed + ms, serial: this.serial++, owner, run };
    this.push(event);
    return event;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.schedule(ms, resolve));
  }

  /** Gives whether the condition came to hold in time. */
  async until(holds: () => unknown, withinMs: number, everyMs = 100): Promise<boolean> {
    for (const deadline = this.awake + withinMs; !(await holds()); await this.sleep(everyMs)) {
      if (this.awake >= deadline) return false;
    }
    return true;
  }

  /** Every timer that falls within the leap fires once, at its end. */
  leap(ms: number): void {
    this.elapsed += ms;
    this.leapt += ms;
  }

  thaw(owner: Owner): void {
    if (owner.state !== 'frozen') return;
    owner.state = 'running';
    for (const event of owner.held.splice(0)) this.push(event);
  }

  /** The clock of a process that starts now. `aheadMs` gives how wrong its machine's time is. */
  clockOf(owner: Owner, aheadMs: () => number): Clock {
    const startedAt = this.elapsed - 100;
    return {
      now: () => this.now + aheadMs(),
      monotonic: () => this.elapsed - startedAt,
      after: (ms, callback, argument) => this.timer(Math.max(ms, 1), () => callback(argument as never), owner),
      cancel,
      soon: (callback) => void this.schedule(TURN_MS, callback, owner),
      sleep: (ms, signal) =>
        new Promise((resolve) => {
          if (signal?.aborted) return resolve();
          const wake = (): void => {
            event.run = undefined;
            signal?.removeEventListener('abort', wake);
            resolve();
          };
          const event = this.schedule(Math.max(ms, 1), wake, owner);
          signal?.addEventListener('abort', wake);
        }),
    };
  }

  /** Runs events until `main` ends. Rejects if that takes more than `mostSteps`. */
  async run<T>(main: () => Promise<T>, mostSteps: number): Promise<T> {
    const restore = this.takeOverGlobals();
    let isOver = false;
    try {
      return await new Promise<T>((resolve, reject) => {
        const crash = (error: unknown): void => (this.current ? this.current.onCrash(error) : reject(error));
        process.removeAllListeners('unhandledRejection').on('unhandledRejection', crash);
        process.removeAllListeners('uncaughtException').on('uncaughtException', crash);
        const step = (): void => void (isOver || this.step());
        // Node runs all ticks and promises between two immediates, so each event's work is done before the next.
        const turn = (steps: number): void => {
          if (isOver) return;
          if (steps > mostSteps || this.heap.length === 0) reject(new Error('The run neither rests nor ends.'));
          for (let n = 0; n < STEPS_PER_REAL_TURN; n++) realImmediate(step);
          realImmediate(turn, steps + STEPS_PER_REAL_TURN);
        };
        main().then(resolve, reject);
        turn(0);
      });
    } finally {
      isOver = true;
      restore();
    }
  }

  private timer(ms: number, run: () => void, owner: Owner | undefined): Timer {
    return new SimulatedTimer(() => this.schedule(ms, run, owner));
  }

  /** The engine uses none of these. The stand-in chain does. */
  private takeOverGlobals(): () => void {
    type Callback = (...values: unknown[]) => void;
    const { setTimeout, clearTimeout, setImmediate, clearImmediate } = globalThis;
    const { now } = Date;
    Object.assign(globalThis, {
      setTimeout: (run: Callback, ms: number, ...rest: unknown[]) => this.timer(ms, () => run(...rest), this.current),
      setImmediate: (run: Callback, ...rest: unknown[]) => this.timer(TURN_MS, () => run(...rest), this.current),
      clearTimeout: cancel,
      clearImmediate: cancel,
    });
    Date.now = () => this.now;
    return () => {
      Object.assign(globalThis, { setTimeout, clearTimeout, setImmediate, clearImmediate });
      Date.now = now;
      process.removeAllListeners('unhandledRejection').removeAllListeners('uncaughtException');
    };
  }

  private step(): void {
    for (let event = this.pop(); event; event = this.pop()) {
      const { run, owner, at } = event;
      if (!run || owner?.state === 'dead') continue;
      if (at > this.elapsed) this.elapsed = at;
      if (owner?.state === 'frozen') {
        owner.held.push(event);
        continue;
      }
      this.current = owner;
      run();
      return;
    }
  }

  private push(event: Event): void {
    const { heap } = this;
    let place = heap.length;
    for (let parent = (place - 1) >> 1; place > 0 && isBefore(event, heap[parent]); parent = (place - 1) >> 1) {
      heap[place] = heap[parent];
      place = parent;
    }
    heap[place] = event;
  }

  private pop(): Event | undefined {
    const { heap } = this;
    const first = heap[0];
    const last = heap.pop();
    if (!last || last === first) return first;
    let place = 0;
    for (let child = 1; child < heap.length; child = 2 * place + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[place] = heap[child];
      place = child;
    }
    heap[place] = last;
    return first;
  }
}
