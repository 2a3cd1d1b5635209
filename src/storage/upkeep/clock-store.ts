// What is stored as a time to wait for, and so has to go back when the clock does.
import { type RawBuilder, type SqlBool, sql } from 'kysely';
import { type Clock, LEAST_STEP_MS } from '../../common/clock.js';
import { type DeliveryKey, firstKeyAt } from '../../common/keys.js';
import { writeMeta } from '../meta-store.js';
import { type Database, type Transaction, tableName } from '../sql/database.js';
import { hasKeys, IS_UNDELIVERED, inIndexOrder } from '../sql/indexes.js';
import { databaseNow } from '../sql/query-builder.js';
import { State } from '../sql/schema.js';

export const CLOCK_MARK = 'clock_mark';

/** Each is moved in one statement, and may be moved twice: coming early must do it no harm. */
const WAITS = [
  ['lanes', 'due_at'],
  ['wakeups', 'created_at'],
  ['dead_letter_notices', 'due_at'],
] as const;

export interface Retry extends DeliveryKey {
  due_at: number;
  /** When its last attempt began, if it has had one. */
  attempted_at: number | null;
}

/** The time that the store last saw. Until `tx` ends, no other node can read it this way. */
export async function lockClockMark({ db }: Transaction): Promise<number | undefined> {
  const row = await db.selectFrom('meta').select('value').where('name', '=', CLOCK_MARK).forUpdate().executeTakeFirst();
  return row && Number(row.value);
}

export async function readDatabaseTime(tx: Transaction): Promise<number> {
  return (await tx.db.selectNoFrom(databaseNow(tx).as('now')).executeTakeFirstOrThrow()).now;
}

/** For a time that a node has gone by without marking it. If the clock is back by now, the next look sees the step. */
export async function raiseClockMark(tx: Transaction, time: number): Promise<void> {
  if (time > ((await lockClockMark(tx)) ?? 0)) await writeMeta(tx, CLOCK_MARK, String(time));
}

/** Makes the lanes due that were released at a time still to come. */
export async function wakeLanesReleasedAfter({ db }: Transaction, now: number): Promise<void> {
  const releasedLater = db.updateTable('lanes').where('active_until', '>=', now + LEAST_STEP_MS);
  await releasedLater.set({ due_at: now }).where('due_at', '>', now).execute();
}

function earlier(column: string, byMs: number, now: number): RawBuilder<number> {
  const moved = sql`${sql.ref(column)} - ${byMs}`;
  return sql`case when ${moved} > ${now} then ${moved} else ${now} end`;
}

export async function moveWaitsBack(tx: Transaction, byMs: number, now: number): Promise<void> {
  // Only a lane's owner can shorten the waits of its circuit and its hold.
  const withWaits = tx.db.updateTable('lanes').where('condition', 'is not', null);
  await withWaits.set({ due_at: now }).where('due_at', '>', now).execute();
  for (const [table, column] of WAITS) {
    await sql`update ${sql.raw(tableName(tx.dialect, table))} set ${sql.ref(column)} = ${earlier(column, byMs, now)}
      where ${sql.ref(column)} > ${now}`.execute(tx.db);
  }
}

/** Spares those that were made from `since` until `now`, which is after the step. */
export async function moveExpiriesBack({ db }: Transaction, byMs: number, since: number, now: number): Promise<void> {
  await db
    .updateTable('credentials')
    .set({ expires_at: earlier('expires_at', byMs, now) })
    .where('expires_at', '>', now)
    .where((row) => row.or([row('key', '<', firstKeyAt(since)), row('key', '>=', firstKeyAt(now + 1))]))
    .execute();
}

export function nextRetries(tx: Transaction, after: DeliveryKey, limit: number): Promise<Retry[]> {
  return inIndexOrder(tx, ({ db }) =>
    db
      .selectFrom('deliveries')
      .select(['event', 'endpoint', 'due_at'])
      .select((row) =>
        row
          .selectFrom('attempts')
          // A record is a JSON array that begins with the 13 digits of its start.
          .select(sql<number>`cast(substr(record, 2, 13) as bigint)`.as('started_at'))
          .whereRef('attempts.event', '=', 'deliveries.event')
          .whereRef('attempts.endpoint', '=', 'deliveries.endpoint')
          .whereRef('number', '=', 'attempt_count')
          .as('attempted_at'),
      )
      .where(IS_UNDELIVERED)
      .where('state', '=', State.retrying)
      .where(sql<SqlBool>`(event, endpoint) > (cast(${after.event} as bigint), cast(${after.endpoint} as bigint))`)
      .orderBy('event')
      .orderBy('endpoint')
      .limit(limit)
      .$narrowType<{ due_at: number }>()
      .execute(),
  );
}

export async function moveRetriesBack(tx: Transaction, keys: DeliveryKey[], byMs: number, now: number): Promise<void> {
  await tx.db
    .updateTable('deliveries')
    .set({ due_at: earlier('due_at', byMs, now) })
    .where(hasKeys(tx, keys))
    .where(sql<SqlBool>`due_at + 0 > ${now}`)
    .execute();
}

/** Surehook's own writes are short. Whatever lasts longer is another program's. */
const LONGEST_WAIT_MS = 250;
const POLL_MS = 10;

/** Resolves once the writes that had begun before the call have ended. */
export async function waitForWritesUnderWay(database: Database, clock: Clock): Promise<void> {
  if (database.dialect === 'sqlite') return database.control.transaction(async () => undefined);
  const { db } = database;
  const { rows } = await sql<{ id: string }>`select cast(txid_current() as text) as id`.execute(db);
  const earlier = sql`select where txid_snapshot_xmin(txid_current_snapshot()) < cast(${rows[0]?.id} as bigint)`;
  const deadline = clock.monotonic() + LONGEST_WAIT_MS;
  while ((await earlier.execute(db)).rows.length > 0 && clock.monotonic() < deadline) await clock.sleep(POLL_MS);
}
