import type { Key } from '../common/keys.js';
import type { Transaction } from '../storage/database.js';
import { insertWakeups } from '../storage/lane-store.js';
import type { Nudge } from '../storage/schema.js';
import type { Platform } from './platform.js';

/** Has the owners of these lanes look at them again once `tx` commits. */
export async function wakeLanes(
  { clock, hints }: Pick<Platform, 'clock' | 'hints'>,
  tx: Transaction,
  endpoints: Key[],
  nudge: Nudge,
): Promise<void> {
  await insertWakeups(tx, endpoints, nudge, clock.now());
  tx.afterCommit(() => hints.announce('lanes', endpoints));
}
