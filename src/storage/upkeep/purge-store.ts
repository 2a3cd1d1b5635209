// Removes old events in windows of keys, each bounded in events, bytes, deliveries and attempts.

import { type Expression, type SqlBool, sql } from 'kysely';
import { firstKeyAt, type Key } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import type { Database, Dialect, Session, Transaction } from '../sql/database.js';
import { inIndexOrder, isStateByEndpoint, oldestFirstByIndex } from '../sql/indexes.js';
import { deleteAmong, isAmong, selectAmong } from '../sql/query-builder.js';
import { ERASED_TENANT, State } from '../sql/schema.js';
import { ERASURE_TASK } from './erasure-store.js';

/** On SQLite every publish waits for a step. On PostgreSQL none does, and a small one is mostly round trips. */
const STEP: Record<Dialect, { events: number; bytes: number; rows: number }> = {
  sqlite: { events: 250, bytes: 2 * MIB, rows: 500 },
  postgres: { events: 2000, bytes: 8 * MIB, rows: 4000 },
};
const MOST_GROWTH = 8;
const TASKS_PER_STEP = 500;

/** Both ends are left out. */
export interface OpenRange {
  after: Key;
  below: Key;
  /** Only this tenant's events. */
  tenant?: string;
  /** A delivery that ended between these times counts as unfinished. */
  moment?: { asOf: number; horizon: number };
  /** Events and deliveries that were stored since the last window. This one grows by as many, so as to keep up. */
  arrivals?: number;
}

function isUnfinished({ moment }: OpenRange): Expression<SqlBool> {
  const isOpen = sql<SqlBool>`state not in (${sql.lit(State.delivered)}, ${sql.lit(State.cancelled)})`;
  return moment ? sql`(${isOpen} or (ended_at > ${moment.asOf} and ended_at <= ${moment.horizon}))` : isOpen;
}

interface WindowContents {
  /** The events whose deliveries have all been delivered or cancelled. */
  finished: Key[];
  /** How many others there are. */
  kept: number;
  /** The window's last event, or null if the range has none. */
  reached: Key | null;
}

/** Picks the rows of these events, which are the first of the range. Other tenants' may lie between a tenant's. */
function isOfEvents(session: Session, { after, tenant }: OpenRange, events: Key[]): Expression<SqlBool> {
  return tenant === undefined ? sql`event > ${after} and event <= ${events.at(-1)}` : isAmong(session, 'event', events);
}

/** An event is never split, so a window holds at least one. */
async function nextWindow(session: Session, range: OpenRange): Promise<Key[]> {
  const { db, dialect } = session;
  const { after, below, tenant, arrivals = 0 } = range;
  const step = STEP[dialect];
  const growth = Math.min(1 + Math.floor(arrivals / step.events), MOST_GROWTH);
  const most = { events: step.events * growth, bytes: step.bytes * growth, rows: step.rows * growth };
  const all = db.selectFrom('events');
  const inOrder =
    tenant === undefined ? all.orderBy('key') : all.where('tenant', '=', tenant).orderBy('key', oldestFirstByIndex);
  const events = await inOrder
    .select(['key', sql<number>`length(data)`.as('size')])
    .where('key', '>', after)
    .where('key', '<', below)
    .limit(most.events)
    .execute();
  if (events.length === 0) return [];
  const candidates = events.map((event) => event.key);
  let last = candidates.at(-1) as Key;
  for (const table of ['deliveries', 'attempts'] as const) {
    const rows = db
      .selectFrom(table)
      .select('event')
      .where(isOfEvents(session, range, candidates))
      .where('event', '<=', last);
    last = (await rows.orderBy('event').limit(1).offset(most.rows).executeTakeFirst())?.event ?? last;
  }
  const keys: Key[] = [];
  let bytes = 0;
  for (const { key, size } of events) {
    if (keys.length > 0 && (key > last || bytes >= most.bytes)) break;
    keys.push(key);
    bytes += size;
  }
  return keys;
}

function without(events: Key[], deliveries: { event: Key }[]): Key[] {
  const named = new Set(deliveries.map((delivery) => delivery.event));
  return events.filter((event) => !named.has(event));
}

async function examine(session: Session, range: OpenRange): Promise<WindowContents> {
  const events = await nextWindow(session, range);
  const reached = events.at(-1);
  if (reached === undefined) return { finished: [], kept: 0, reached: null };
  const unfinished = session.db.selectFrom('deliveries').select('event').where(isUnfinished(range));
  const inWindow = unfinished.where(isOfEvents(session, range, events));
  const finished = without(events, await inWindow.execute());
  return { finished, kept: events.length - finished.length, reached };
}

/** Those of these events that stay finished. The lock on an event keeps a backfill out, those on its deliveries a resend. */
async function lockFinished(tx: Transaction, range: OpenRange, candidates: Key[]): Promise<Key[]> {
  const chosen = selectAmong(tx, 'events', 'key', candidates).select('key');
  const events = (await chosen.forUpdate().skipLocked().execute()).map((row) => row.key);
  const deliveries = selectAmong(tx, 'deliveries', 'event', events).select(['event', 'state', 'ended_at']);
  // A plain condition on the state would keep the finished ones from being locked.
  const unfinished = tx.db
    .selectFrom(deliveries.forUpdate().as('all_of_them'))
    .select('event')
    .groupBy('event')
    .having(sql<SqlBool>`count(*) filter (where ${isUnfinished(range)}) > 0`);
  return without(events, await unfinished.execute());
}

/** Looks at the first window of the range, and changes nothing. */
export function examineWindow(session: Session, range: OpenRange): Promise<WindowContents> {
  return inIndexOrder(session, (pinned) => examine(pinned, range));
}

/** Removes the finished events in the first window of the range, and gives them. */
export function purgeWindow(tx: Transaction, range: OpenRange): Promise<WindowContents> {
  return inIndexOrder(tx, async () => {
    const found = await examine(tx, range);
    if (found.finished.length === 0) return found;
    // SQLite has no other writer.
    const finished = tx.dialect === 'sqlite' ? found.finished : await lockFinished(tx, range, found.finished);
    // So a window that has finished whole can go as a range, which is quicker than by its keys.
    const isWhole = tx.dialect === 'sqlite' && range.tenant === undefined && found.kept === 0;
    const isRemoved = (column: string): Expression<SqlBool> =>
      isWhole ? sql`${sql.ref(column)} between ${finished[0]} and ${found.reached}` : isAmong(tx, column, finished);
    for (const table of ['attempts', 'deliveries'] as const)
      await tx.db.deleteFrom(table).where(isRemoved('event')).execute();
    await tx.db.deleteFrom('events').where(isRemoved('key')).execute();
    return { ...found, finished };
  });
}

/** One step. True if more may be left. */
export async function deleteOldTasks({ db }: Transaction, before: number): Promise<boolean> {
  const begun = db.selectFrom('tasks').select('key').where('key', '<', firstKeyAt(before));
  const old = begun.where('finished_at', '<', before);
  const [deleted] = await db.deleteFrom('tasks').where('key', 'in', old.limit(TASKS_PER_STEP)).execute();
  return Number(deleted?.numDeletedRows) === TASKS_PER_STEP;
}

// Removes rows that would otherwise grow in number for ever, and gives the space back.

const WAKEUPS_PER_STEP = 50_000;
const ENDPOINTS_PER_STEP = 100;

/** On PostgreSQL, merges wake-ups into one for each endpoint. True if more may be left. */
export async function mergeWakeups({ db }: Session): Promise<boolean> {
  const { rows } = await sql<{ count: number }>`
    with gone as (
      delete from surehook.wakeups where ctid = any(array(
        select ctid from surehook.wakeups
        where endpoint in (select endpoint from surehook.wakeups group by endpoint having count(*) > 1)
        limit ${WAKEUPS_PER_STEP} for update skip locked))
      returning endpoint, nudge, created_at),
    kept as (
      insert into surehook.wakeups (endpoint, nudge, created_at)
      select endpoint, max(nudge), min(created_at) from gone group by endpoint)
    select count(*) from gone`.execute(db);
  return rows[0]?.count === WAKEUPS_PER_STEP;
}

/**
 * Looks at the next deleted endpoints after the key `after`, and removes those that were deleted before `before` and
 * that nothing refers to. A tenant's last stays, from which a node with an old copy of the endpoints learns that it is
 * old. Gives where to go on, or null at the end.
 */
export function removeDeletedEndpoints(tx: Transaction, after: Key, before: number): Promise<Key | null> {
  return inIndexOrder(tx, async ({ db }) => {
    const deleted = db.selectFrom('endpoints').select('key').where('status', '=', 'deleted');
    const page = await deleted.where('key', '>', after).orderBy('key').limit(ENDPOINTS_PER_STEP).execute();
    const keys = page.map((row) => row.key);
    const unused = await db
      .selectFrom('endpoints as gone')
      .select('key')
      .where(isAmong(tx, 'key', keys))
      .where('updated_at', '<', before)
      .where(({ and, or, not, exists, selectFrom, eb }) => {
        const later = selectFrom('endpoints').select('key').where('status', '=', 'deleted');
        const deliveries = selectFrom('deliveries').select('event').whereRef('endpoint', '=', 'gone.key').limit(1);
        const totals = selectFrom('tenant_totals').select('subject').whereRef('subject', '=', 'gone.key');
        const erasures = selectFrom('tasks')
          .select('key')
          .where('finished_at', 'is', null)
          .where('kind', 'like', `${ERASURE_TASK}%`);
        return and([
          // An erasure finds what is left by its endpoints.
          or([eb('tenant', '!=', ERASED_TENANT), not(exists(erasures))]),
          exists(later.whereRef('tenant', '=', 'gone.tenant').whereRef('version', '>', 'gone.version')),
          // Counts that still wait need its row to find their tenant.
          not(exists(totals.where(sql<SqlBool>`(backlog <> 0 or dead_letters <> 0)`))),
          eb(selectFrom('lanes').select('node').whereRef('endpoint', '=', 'gone.key'), 'is', null),
          ...Object.values(State).map((state) =>
            eb(deliveries.where(isStateByEndpoint(state)).orderBy('event', oldestFirstByIndex), 'is', null),
          ),
        ]);
      })
      .execute();
    const removed = unused.map((row) => row.key);
    if (removed.length > 0) {
      for (const table of ['lanes', 'wakeups', 'cancellations', 'dead_letter_groups', 'dead_letter_notices'] as const)
        await deleteAmong(tx, table, 'endpoint', removed);
      await deleteAmong(tx, 'tenant_totals', 'subject', removed);
      for (const table of ['credentials', 'endpoints'] as const) await deleteAmong(tx, table, 'key', removed);
    }
    return keys[ENDPOINTS_PER_STEP - 1] ?? null;
  });
}

/** A page costs more the more are free, so a step is bounded in time. */
const STEP_MS = 6;
const PAGES_AT_ONCE = 32;

async function readPragma(tx: Transaction, name: string): Promise<number> {
  return Number((await tx.query(`pragma ${name}`))[0]?.[name]);
}

/** The part of the file that is unused, from 0 to 1. */
export async function freeShare(tx: Transaction): Promise<number> {
  if (tx.dialect !== 'sqlite') return 0;
  return (await readPragma(tx, 'freelist_count')) / (await readPragma(tx, 'page_count'));
}

/** One step, for SQLite: PostgreSQL's autovacuum needs no help to reuse its pages. True if more may be left. */
export async function releaseFreePages(database: Database, tx: Transaction): Promise<boolean> {
  if (tx.dialect !== 'sqlite') return false;
  const free = await readPragma(tx, 'freelist_count');
  // The driver stops this pragma after its first page, however many are asked for.
  const release = (): Promise<unknown> => tx.query('pragma incremental_vacuum(1)');
  const deadline = database.clock.monotonic() + STEP_MS;
  for (let asked = 0; asked < free; asked += PAGES_AT_ONCE) {
    await Promise.all(Array.from({ length: PAGES_AT_ONCE }, release));
    if (database.clock.monotonic() > deadline) break;
  }
  // Cutting the file a little at a time never holds up a write for long. If it fails, a later checkpoint does it.
  tx.afterCommit(() => void sql`pragma wal_checkpoint(passive)`.execute(database.db).catch(() => undefined));
  const left = await readPragma(tx, 'freelist_count');
  return left > 0 && left < free;
}

/** Empties the log, which otherwise keeps its length. */
export async function truncateFiles({ dialect, db }: Database): Promise<void> {
  if (dialect === 'sqlite') await sql`pragma wal_checkpoint(truncate)`.execute(db);
}
