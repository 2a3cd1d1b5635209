import { setTimeout as delay } from 'node:timers/promises';

export interface Clock {
  /** Whole milliseconds since the epoch. In a cluster this follows the database's clock. */
  now(): number;
  /** Milliseconds that never step, for measuring spans. */
  monotonic(): number;
  /** Resolves after `ms`, or as soon as the signal aborts. Never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** Uniform in [0, 1). */
export type Random = () => number;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => delay(ms, undefined, { signal }).catch(() => undefined),
};

/** A clock that can be set to agree with another machine's. From then on, setting this machine's does not move it. */
export class AlignedClock implements Clock {
  /** The time at which the monotonic clock read 0. */
  private origin: number | undefined;

  constructor(private readonly base: Clock) {}

  now(): number {
    return this.origin === undefined ? this.base.now() : Math.floor(this.origin + this.base.monotonic());
  }

  monotonic(): number {
    return this.base.monotonic();
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return this.base.sleep(ms, signal);
  }

  /** `reading` was taken on the other machine within the last `roundTripMs`. Only a provable error is corrected. */
  align(reading: number, roundTripMs: number): void {
    const error = reading + roundTripMs / 2 - this.now();
    this.origin ??= this.base.now() - this.base.monotonic();
    if (Math.abs(error) > roundTripMs / 2 + 5) this.origin += error;
  }
}

export function isoTime(ms: number): string;
export function isoTime(ms: number | null): string | null;
export function isoTime(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}
