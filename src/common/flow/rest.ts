// Long work goes in steps, and after each leaves as much time to publishing as it took.
import type { Clock } from '../clock.js';

const LONGEST_REST_MS = 100;

/** `since` is monotonic. The rest has a limit, as a step may have been waiting, or the process standing still. */
export function restFromWork(clock: Clock, since: number, longestMs: number, signal?: AbortSignal): Promise<void> {
  return clock.sleep(Math.min(clock.monotonic() - since, longestMs), signal);
}

/** Rests only if `step` says that it moved. */
export async function stepAndRest(clock: Clock, signal: AbortSignal, step: () => Promise<boolean>): Promise<boolean> {
  const startedAt = clock.monotonic();
  const hasMoved = await step();
  if (hasMoved) await restFromWork(clock, startedAt, LONGEST_REST_MS, signal);
  return hasMoved;
}
