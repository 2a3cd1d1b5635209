import type { Random } from '../common/clock.js';
import type { RetryPolicy } from '../endpoints/fields.js';

/**
 * The wait after failed attempt `attempt` (from 1), in whole milliseconds: uniform in [d/2, d), where d grows by
 * `factor` up to the cap. The fixed half keeps waits growing; the random half spreads receivers that failed together.
 */
export function backoffMs(
  { base_ms, factor, max_delay_ms }: Pick<RetryPolicy, 'base_ms' | 'factor' | 'max_delay_ms'>,
  attempt: number,
  random: Random,
): number {
  const delay = Math.min(base_ms * factor ** (attempt - 1), max_delay_ms);
  const shortest = Math.ceil(delay / 2);
  return shortest + Math.floor(random() * (Math.ceil(delay) - shortest));
}
