import type { Step } from '../cluster/tasks.js';
import type { DeliveryKey } from '../common/ids.js';
import { FIRST_KEY, type Key, LAST_KEY } from '../common/keys.js';
import { type DeadLetterSummary, keysWithin, nextDeadLetters } from '../storage/bulk-store.js';
import type { Session, Transaction } from '../storage/database.js';
import type { DeliveryFilter } from '../storage/delivery-search.js';
import { findDeliveries } from '../storage/delivery-store.js';
import { State } from '../storage/schema.js';
import { type DeadLetters, takesDeliveries } from './dead-letters.js';

const ROWS_PER_COUNT = 1000;
const ROWS_PER_STEP = 250;

export type DeadLetterAction = 'replay' | 'discard';

/** The dead letters that a replay or discard has yet to deal with. */
export interface Selection {
  action: DeadLetterAction;
  filter: DeliveryFilter;
  /** It only moves forward, so a delivery that dies again is not met again. */
  after: DeliveryKey;
  lastEvent: Key;
  /** What died later was not counted, and is left alone. */
  diedBy: number;
}

function isSelected({ action, filter, diedBy }: Selection, row: DeadLetterSummary): boolean {
  const matches = (field: 'tenant' | 'reason' | 'type'): boolean => (filter[field] ?? row[field]) === row[field];
  const isPossible = action === 'discard' || takesDeliveries(row.endpoint_status);
  return isPossible && (row.ended_at as number) <= diedBy && matches('tenant') && matches('reason') && matches('type');
}

async function readOn(
  session: Session,
  selection: Selection,
  limit: number,
): Promise<{ rows: DeadLetterSummary[]; rest: Selection | null }> {
  const rows = await nextDeadLetters(session, selection.filter, selection.after, selection.lastEvent, limit + 1);
  const end = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    rows: rows.slice(0, limit).filter((row) => isSelected(selection, row)),
    rest: end ? { ...selection, after: { event: end.event, endpoint: end.endpoint } } : null,
  };
}

/** Counts in short reads, and narrows the selection to the span of what it found. */
export async function selectDeadLetters(
  session: Session,
  action: DeadLetterAction,
  filter: DeliveryFilter,
): Promise<{ count: number; selection: Selection }> {
  const range = keysWithin(filter);
  const after = { event: range.after, endpoint: LAST_KEY };
  const selection = { action, filter, after, lastEvent: FIRST_KEY, diedBy: 0 };
  let unread: Selection | null = { ...selection, lastEvent: range.last, diedBy: Infinity };
  let count = 0;
  while (unread) {
    const { rows, rest } = await readOn(session, unread, ROWS_PER_COUNT);
    for (const { event, ended_at } of rows) {
      if (count++ === 0) selection.after = { event, endpoint: FIRST_KEY };
      selection.lastEvent = event;
      selection.diedBy = Math.max(selection.diedBy, ended_at as number);
    }
    unread = rest;
  }
  return { count, selection };
}

export async function stepDeadLetters(
  deadLetters: DeadLetters,
  tx: Transaction,
  selection: Selection,
): Promise<Step<Selection>> {
  const { rows, rest: next } = await readOn(tx, selection, ROWS_PER_STEP);
  // Another call may have had some of them between the read and the lock.
  const locked = (await findDeliveries(tx, rows, 'lock')).filter(
    ({ state, ended_at }) => state === State.dead && (ended_at as number) <= selection.diedBy,
  );
  if (locked.length === 0) return { done: 0, next };
  return { done: await deadLetters[selection.action === 'replay' ? 'reopen' : 'cancel'](tx, locked), next };
}
