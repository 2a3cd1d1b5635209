import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { systemClock } from '../common/clock.js';
import { MIB } from '../common/limits.js';

const LEAST_GROWTH_PERCENT = 60;
const LEAST_GROWTH_BYTES = 64 * MIB;
/** Often enough that a heap which swells is not given the percentage of a small one. */
const LOOK_MS = 250;

/**
 * By default V8 lets the heap grow to four times what is live, which is too much for a large one. But it also counts
 * passing buffers as growth, so a small heap with little room is collected whole after every few megabytes of payloads.
 */
export function boundHeapGrowth(formerPercent?: number): void {
  const oldBytes = getHeapSpaceStatistics().find((space) => space.space_name === 'old_space')?.space_used_size ?? 0;
  const percent = Math.max(LEAST_GROWTH_PERCENT, 20 * Math.round((5 * LEAST_GROWTH_BYTES) / Math.max(oldBytes, MIB)));
  if (percent !== formerPercent) setFlagsFromString(`--heap-growing-percent=${percent}`);
  systemClock.after(LOOK_MS, boundHeapGrowth, percent).unref();
}
