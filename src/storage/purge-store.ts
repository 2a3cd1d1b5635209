// Removes old events in windows of keys, each bounded in events, bytes, deliveries and attempts.
import { type SqlBool, sql } from 'kysely';
import { firstKeyAt, type Key } from '../common/keys.js';
import { MIB } from '../common/limits.js';
import type { Session, Transaction } from './database.js';
import { inIndexOrder } from './planner.js';
import { isAmong } from './query-builder.js';
import { State } from './schema.js';

const EVENTS_PER_STEP = 250;
const BYTES_PER_STEP = 2 * MIB;
const ROWS_PER_STEP = 500;
const TASKS_PER_STEP = 500;

/** Both ends are left out. */
export interface KeyRange {
  after: Key;
  below: Key;
}

export interface Survey {
  /** The events whose deliveries have all been delivered or cancelled. */
  finished: Key[];
  /** How many others there are. */
  kept: number;
  /** The window's last event, or null if the range has none. */
  reached: Key | null;
}

/** An event is never split, so a window holds at least one. */
async function nextWindow({ db }: Session, { after, below }: KeyRange): Promise<Key[]> {
  const events = await db
    .selectFrom('events')
    .select(['key', sql<number>`length(data)`.as('size')])
    .where('key', '>', after)
    .where('key', '<', below)
    .orderBy('key')
    .limit(EVENTS_PER_STEP)
    .execute();
  if (events.length === 0) return [];
  let last = events.at(-1)?.key as Key;
  for (const table of ['deliveries', 'attempts'] as const) {
    const rows = db.selectFrom(table).select('event').where('event', '>', after).where('event', '<=', last);
    last = (await rows.orderBy('event').limit(1).offset(ROWS_PER_STEP).executeTakeFirst())?.event ?? last;
  }
  const keys: Key[] = [];
  let bytes = 0;
  for (const { key, size } of events) {
    if (keys.length > 0 && (key > last || bytes >= BYTES_PER_STEP)) break;
    keys.push(key);
    bytes += size;
  }
  return keys;
}

/** Leaves out the events that have a pending delivery or a dead letter. */
async function onlyFinished(session: Session, events: Key[], lock?: 'lock'): Promise<Key[]> {
  if (events.length === 0) return [];
  const deliveries = session.db
    .selectFrom('deliveries')
    .select(['event', 'state'])
    .where(isAmong(session, 'event', events))
    .$if(lock !== undefined, (query) => query.forUpdate());
  // A plain condition on the state would keep the finished ones from being locked.
  const unfinished = await session.db
    .selectFrom(deliveries.as('all_of_them'))
    .select('event')
    .groupBy('event')
    .having(sql<SqlBool>`count(*) filter (where state not in (${State.delivered}, ${State.cancelled})) > 0`)
    .execute();
  const kept = new Set(unfinished.map((row) => row.event));
  return events.filter((event) => !kept.has(event));
}

/** Looks at the first window of the range, and changes nothing. */
export function surveyWindow(session: Session, range: KeyRange): Promise<Survey> {
  return inIndexOrder(session, async (pinned) => {
    const events = await nextWindow(pinned, range);
    const finished = await onlyFinished(pinned, events);
    return { finished, kept: events.length - finished.length, reached: events.at(-1) ?? null };
  });
}

/**
 * Removes those of these events that are still finished, and gives how many. The lock on an event keeps a backfill
 * out, and the locks on its deliveries a resend.
 */
export async function deleteFinishedEvents(tx: Transaction, candidates: Key[]): Promise<number> {
  if (candidates.length === 0) return 0;
  return inIndexOrder(tx, async () => {
    const chosen = tx.db
      .selectFrom('events')
      .select('key')
      .where(isAmong(tx, 'key', candidates));
    const locked = (await chosen.forUpdate().skipLocked().execute()).map((row) => row.key);
    const events = await onlyFinished(tx, locked, 'lock');
    await tx.db
      .deleteFrom('attempts')
      .where(isAmong(tx, 'event', events))
      .execute();
    await tx.db
      .deleteFrom('deliveries')
      .where(isAmong(tx, 'event', events))
      .execute();
    await tx.db
      .deleteFrom('events')
      .where(isAmong(tx, 'key', events))
      .execute();
    return events.length;
  });
}

/** One step. True if more may be left. */
export async function deleteOldTasks({ db }: Transaction, before: number): Promise<boolean> {
  const old = db
    .selectFrom('tasks')
    .select('key')
    .where('key', '<', firstKeyAt(before))
    .where('finished_at', '<', before);
  const [deleted] = await db.deleteFrom('tasks').where('key', 'in', old.limit(TASKS_PER_STEP)).execute();
  return Number(deleted?.numDeletedRows) === TASKS_PER_STEP;
}
