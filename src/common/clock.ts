import { setTimeout as delay } from 'node:timers/promises';

export interface Timer {
  /** Lets the process end while it waits. */
  unref(): this;
  /** Starts its wait again, even if it has fired. */
  refresh(): this;
}

/** Where an engine gets its time and its timers, so that it can run on simulated time. */
export interface Clock {
  /** Whole milliseconds since the epoch. In a cluster this follows the database's clock. It can step either way. */
  now(): number;
  /** Milliseconds that never step, for measuring spans. */
  monotonic(): number;
  /** Resolves after `ms`, or as soon as the signal aborts. Never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** The callback is given `argument`, which saves a hot path a closure. */
  after<T = void>(ms: number, callback: (argument: T) => void, argument?: T): Timer;
  cancel(timer: Timer | undefined): void;
  /** Calls back once the event loop has looked at its sockets. */
  soon(callback: () => void): void;
}

/** Uniform in [0, 1). */
export type Random = () => number;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Clocks that differ by less are taken to agree. */
export const LEAST_STEP_MS = 2 * SECOND;
/** A retry that was set this shortly before a step back may be taken for one that was set after it. */
const BRIEF_STEP_MS = 5 * SECOND;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }).catch(() => undefined),
  after: (ms, callback, argument) => setTimeout(callback as (argument: unknown) => void, ms, argument),
  cancel: (timer) => clearTimeout(timer as NodeJS.Timeout | undefined),
  soon: (callback) => void setImmediate(callback),
};

/** A clock that can be set to agree with another machine's. From then on, setting this machine's does not move it. */
export class AlignedClock implements Clock {
  /** The latest time that it has given since `marked`. */
  private latest = 0;
  /** The time less the monotonic clock, as the store last heard it. */
  private markedOrigin = -Infinity;
  /** By the monotonic clock. A start counts as such a step. */
  private steppedForwardAt = 0;
  /** The time at which the monotonic clock read 0. */
  private origin: number | undefined;
  /** `origin` as it was when the two machines last agreed. */
  private agreedOrigin = 0;
  private outsideOffset = 0;

  constructor(private readonly base: Clock) {}

  now(): number {
    const now = this.origin === undefined ? this.base.now() : Math.floor(this.origin + this.base.monotonic());
    if (now > this.latest) this.latest = now;
    return now;
  }

  monotonic(): number {
    return this.base.monotonic();
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return this.base.sleep(ms, signal);
  }

  after<T = void>(ms: number, callback: (argument: T) => void, argument?: T): Timer {
    return this.base.after(ms, callback, argument);
  }

  cancel(timer: Timer | undefined): void {
    this.base.cancel(timer);
  }

  soon(callback: () => void): void {
    this.base.soon(callback);
  }

  /** The latest time that it has given, if a step forward that the store does not know of has led there. */
  get unmarkedTime(): number | undefined {
    return this.latest - (this.markedOrigin + this.base.monotonic()) >= LEAST_STEP_MS ? this.latest : undefined;
  }

  /** The time, or 0 just after a step forward: if that is undone at once, what it made due may wait again. */
  get sureTime(): number {
    const now = this.now();
    return this.unmarkedTime === undefined && this.monotonic() - this.steppedForwardAt >= BRIEF_STEP_MS ? now : 0;
  }

  /** The store has heard the time, which was then `origin` ahead of the monotonic clock. */
  marked(origin: number): void {
    if (origin - this.markedOrigin >= LEAST_STEP_MS) this.steppedForwardAt = this.monotonic();
    this.markedOrigin = origin;
    this.latest = 0;
  }

  /** How far this machine's own clock is ahead of the other's. */
  get skew(): number {
    return this.base.now() - this.now();
  }

  /** The time as a receiver's clock most likely has it, which differs if the other machine's alone has stepped. */
  outsideNow(): number {
    return this.now() + this.outsideOffset;
  }

  /** How far the other machine's clock has provably stepped since the last `align`, or 0. */
  stepTo(reading: number, roundTripMs: number): number {
    const error = reading + roundTripMs / 2 - this.now();
    return this.origin !== undefined && Math.abs(error) >= roundTripMs / 2 + LEAST_STEP_MS ? error : 0;
  }

  /** `reading` was taken on the other machine within the last `roundTripMs`. Only a provable error is corrected. */
  align(reading: number, roundTripMs: number): void {
    const isFirst = this.origin === undefined;
    const ownOrigin = this.base.now() - this.base.monotonic();
    this.origin ??= ownOrigin;
    // Nothing was stored by this machine's own time.
    if (isFirst) this.latest = 0;
    const error = reading + roundTripMs / 2 - Math.floor(this.origin + this.base.monotonic());
    if (Math.abs(error) > roundTripMs / 2 + 5) this.origin += error;
    if (isFirst || Math.abs(ownOrigin - this.origin) < LEAST_STEP_MS) this.agreedOrigin = this.origin;
    // Of three clocks, the middle one is right if any two are.
    const middle = [this.origin, ownOrigin, this.agreedOrigin].sort((a, b) => a - b)[1] as number;
    this.outsideOffset = Math.abs(middle - this.origin) < LEAST_STEP_MS ? 0 : Math.round(middle - this.origin);
  }
}

export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}

/** Lets one loop sleep until there is something to do. Waking it while it is busy ends its next sleep at once. */
export class Sleeper {
  private isWoken = false;
  private endSleep: (() => void) | undefined;

  wake(): void {
    this.isWoken = true;
    this.endSleep?.();
  }

  async sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
    if (!this.isWoken && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const end = (): void => {
          clock.cancel(timer);
          signal?.removeEventListener('abort', end);
          this.endSleep = undefined;
          resolve();
        };
        const timer = clock.after(ms, end);
        signal?.addEventListener('abort', end);
        this.endSleep = end;
      });
    }
    this.isWoken = false;
  }
}
