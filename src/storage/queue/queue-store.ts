// What a lane's owner reads and writes of its pending deliveries, besides what rides in a `Commit`.

import { type RawBuilder, type SqlBool, sql, type UpdateObject } from 'kysely';
import { type DeliveryKey, type Key, LAST_KEY } from '../../common/keys.js';
import { KIB } from '../../common/limits.js';
import { type Session, type Transaction, tableName } from '../sql/database.js';
import { hasKeys, inIndexOrder, isStateByEndpoint, oldestFirstByIndex } from '../sql/indexes.js';
import { dueNow, isAmong, type Rows, selectAmong } from '../sql/query-builder.js';
import { type DeadReason, type EventRow, isPending, PENDING_STATES, type Schema, State } from '../sql/schema.js';
import { type Ahead, MOST_AHEAD } from './commit.js';

/** Larger payloads are left for `readEventContent`, which bounds the bytes that one read can bring. */
export const READ_AHEAD_BYTES = 32 * KIB;

/** The due time of a delivery that someone has asked for. It goes before all others, also through an open circuit. */
export const REQUESTED = 0;

export interface PendingRow {
  event: Key;
  endpoint: Key;
  state: State;
  due_at: number | null;
  attempt_count: number;
  attempts_before: number;
  line: string | null;
  ahead: Ahead;
  type: string;
  attributes?: string | null;
  ordering_key?: string | null;
  size: number;
  data: Buffer | null;
}

const PENDING_COLUMNS = ['event', 'endpoint', 'state', 'due_at', 'attempt_count', 'attempts_before', 'line'] as const;

type Deliveries = Rows<'deliveries'>;

export function deliveriesOf(session: Session, endpoint: Key, except: Key[] = []): Deliveries {
  return session.db
    .selectFrom('deliveries')
    .where('endpoint', '=', endpoint)
    .where((row) => row.not(isAmong(session, 'event', except)));
}

export function inState(deliveries: Deliveries, state: State): Deliveries {
  return deliveries.where(isStateByEndpoint(state)).orderBy('event', oldestFirstByIndex);
}

async function withEvents({ db, dialect }: Session, chosen: Deliveries): Promise<PendingRow[]> {
  const page = chosen.select([...PENDING_COLUMNS, 'place']);
  return db
    .selectFrom(page.as('page'))
    .innerJoin('events', 'events.key', 'page.event')
    .select([
      ...PENDING_COLUMNS,
      'type',
      'attributes',
      'ordering_key',
      sql<number>`length(data)`.as('size'),
      sql<Buffer | null>`case when length(data) <= ${sql.lit(READ_AHEAD_BYTES)} then data end`.as('data'),
      sql<Ahead>`case when line is not null then (select string_agg(cast(event as text), ',') from (
        select event from ${sql.raw(tableName(dialect, 'deliveries'))}
        where endpoint = page.endpoint and line = page.line and place < page.place
        order by place desc limit ${sql.lit(MOST_AHEAD)}) as nearest) end`.as('ahead'),
    ])
    .execute();
}

function oldestFirst(rows: PendingRow[]): PendingRow[] {
  return rows.sort((a, b) => (a.event < b.event ? -1 : 1));
}

export async function readFresh(session: Session, endpoint: Key, except: Key[], limit: number): Promise<PendingRow[]> {
  const rows = await inIndexOrder(session, (pinned) =>
    withEvents(pinned, inState(deliveriesOf(pinned, endpoint, except), State.fresh).limit(limit)),
  );
  return oldestFirst(rows);
}

/** For each of these values, the few deliveries of `endpoint` that `rest` picks. Both may name it as `wanted.value`. */
function forEachOf(
  session: Session,
  [values, type]: [values: string[], type: 'bigint' | 'text'],
  endpoint: RawBuilder<unknown>,
  rest: RawBuilder<unknown>,
): Deliveries {
  const json = type === 'text' ? JSON.stringify(values) : `[${values.join()}]`;
  const chosen =
    session.dialect === 'postgres'
      ? sql`(select d.* from unnest(${values}::${sql.raw(type)}[]) as wanted (value),
             lateral (select * from surehook.deliveries where endpoint = ${endpoint} and ${rest}) as d)`
      : sql`(select d.* from json_each(${json}) as wanted cross join surehook_deliveries as d
             where d.endpoint = ${endpoint}
               and d.event in (select event from surehook_deliveries where endpoint = ${endpoint} and ${rest}))`;
  return session.db.selectFrom(chosen.as('deliveries')) as unknown as Deliveries;
}

function ofEachEndpoint(session: Session, endpoints: Key[], rest: RawBuilder<unknown>): Deliveries {
  return forEachOf(session, [endpoints, 'bigint'], sql`wanted.value`, rest);
}

/**
 * The first few fresh deliveries of each of many endpoints, in one statement. It spares the round trips of
 * `inIndexOrder`, since a lane with a long backlog comes here once and then uses `readFresh`.
 */
export async function readFirstFresh(session: Session, endpoints: Key[], limit: number): Promise<PendingRow[]> {
  const first = sql`${isStateByEndpoint(State.fresh)} order by event nulls first limit ${sql.lit(limit)}`;
  return oldestFirst(await withEvents(session, ofEachEndpoint(session, endpoints, first)));
}

export type NextRetry = Pick<PendingRow, 'endpoint' | 'due_at'>;

/** Of each of many endpoints: the first few retries that are due, and the first that is not. */
export function readFirstRetries(
  session: Session,
  endpoints: Key[],
  limit: number,
  now: number,
): Promise<{ due: PendingRow[]; next: NextRetry[] }> {
  return inIndexOrder(session, async (pinned) => {
    const due = ofEachEndpoint(pinned, endpoints, sql`due_at <= ${now} order by due_at limit ${sql.lit(limit)}`);
    const next = ofEachEndpoint(pinned, endpoints, sql`due_at > ${now} order by due_at limit 1`);
    return {
      due: (await withEvents(pinned, due)).sort((one, other) => (one.due_at as number) - (other.due_at as number)),
      next: await next.select(['endpoint', 'due_at']).execute(),
    };
  });
}

export function readDueRetries(
  session: Session,
  endpoint: Key,
  except: Key[],
  limit: number,
  now: number,
): Promise<PendingRow[]> {
  const due = deliveriesOf(session, endpoint, except).where('due_at', '<=', now);
  return inIndexOrder(session, (pinned) => withEvents(pinned, due.orderBy('due_at').limit(limit)));
}

export async function readRequested(session: Session, endpoint: Key, except: Key[]): Promise<PendingRow | undefined> {
  return (await readDueRetries(session, endpoint, except, 1, REQUESTED))[0];
}

/** One that is blocked stays behind the head of its key's queue. */
export async function requestDelivery(tx: Transaction, key: DeliveryKey): Promise<void> {
  const delivery = tx.db.updateTable('deliveries').where(hasKeys(tx, [key]));
  await delivery.set({ due_at: REQUESTED }).where('state', '!=', State.blocked).execute();
}

export async function readPending(session: Session, endpoint: Key, event: Key): Promise<PendingRow | undefined> {
  const chosen = session.db.selectFrom('deliveries').where(hasKeys(session, [{ event, endpoint }]));
  return (await withEvents(session, chosen)).find((row) => isPending(row.state));
}

export function nextRetryAfter(session: Session, endpoint: Key, time: number): Promise<number | null> {
  return inIndexOrder(session, async (pinned) => {
    const later = deliveriesOf(pinned, endpoint).where('due_at', '>', time).orderBy('due_at');
    return (await later.select('due_at').limit(1).executeTakeFirst())?.due_at ?? null;
  });
}

export interface NextWaiting {
  row: PendingRow;
  /** Pass it as `after` to get the next one. */
  cursor: Key;
}

/** The first waiting delivery after the event `after`, due or not; or, if that is ordered, the first of its key. */
export function readNextWaiting(session: Session, endpoint: Key, after: Key): Promise<NextWaiting | undefined> {
  return inIndexOrder(session, (pinned) => findNextWaiting(pinned, endpoint, after));
}

async function findNextWaiting(session: Session, endpoint: Key, after: Key): Promise<NextWaiting | undefined> {
  const later = deliveriesOf(session, endpoint).where('event', '>', after).limit(1);
  const [fresh] = await withEvents(session, inState(later, State.fresh));
  const [retry] = await withEvents(session, inState(later, State.retrying));
  const next = fresh && retry && retry.event < fresh.event ? retry : (fresh ?? retry);
  if (!next?.ahead) return next && { row: next, cursor: next.event };
  const head = deliveriesOf(session, endpoint).where('line', '=', next.line).orderBy('place').limit(1);
  const [row = next] = await withEvents(session, head);
  return { row, cursor: next.event };
}

export function readEventContent(
  { db }: Session,
  event: Key,
): Promise<Pick<EventRow, 'data' | 'attributes' | 'ordering_key'> | undefined> {
  return db
    .selectFrom('events')
    .select(['data', 'attributes', 'ordering_key'])
    .where('key', '=', event)
    .executeTakeFirst();
}

export function readContents(
  session: Session,
  events: Key[],
): Promise<Pick<EventRow, 'key' | 'type' | 'data' | 'attributes'>[]> {
  return selectAmong(session, 'events', 'key', events).select(['key', 'type', 'data', 'attributes']).execute();
}

export interface LineRow {
  event: Key;
  type: string;
  size: number;
  state: State;
  dueAt: number | null;
  attempts: number;
  attemptsBefore: number;
  orderingKey: string;
}

/** The first `limit` pending deliveries of each of these ordering keys, key by key and in order. */
export function readLineStarts(session: Session, endpoint: Key, lines: string[], limit: number): Promise<LineRow[]> {
  const first = sql`line = wanted.value order by place limit cast(${limit} as bigint)`;
  return inIndexOrder(session, (pinned) =>
    forEachOf(pinned, [lines, 'text'], sql`${endpoint}`, first)
      .innerJoin('events', 'events.key', 'event')
      .select(['event', 'type', sql<number>`length(data)`.as('size'), 'state', 'due_at as dueAt'])
      .select(['attempt_count as attempts', 'attempts_before as attemptsBefore', 'line as orderingKey'])
      .orderBy('line')
      .orderBy('place')
      .$narrowType<{ orderingKey: string }>()
      .execute(),
  );
}

async function firstEvents(tx: Transaction, chosen: Deliveries, limit: number): Promise<Key[]> {
  const rows = await inIndexOrder(tx, () => chosen.select('event').limit(limit).forUpdate().execute());
  return rows.map((row) => row.event);
}

/** Locks up to `limit` pending deliveries and gives their events. Followers come first, so a queue keeps its head. */
export async function lockPending(tx: Transaction, endpoint: Key, except: Key[], limit: number): Promise<Key[]> {
  for (const state of PENDING_STATES.toReversed()) {
    const events = await firstEvents(tx, inState(deliveriesOf(tx, endpoint, except), state), limit);
    if (events.length > 0) return events;
  }
  return [];
}

/** Makes them dead letters if there is a reason, else cancels them. */
export function endDeliveries(
  tx: Transaction,
  endpoint: Key,
  events: Key[],
  reason: DeadReason | null,
  now: number,
): Promise<void> {
  const ended = { state: reason ? State.dead : State.cancelled, reason, ended_at: now };
  return updateDeliveries(tx, endpoint, events, { ...ended, due_at: null, line: null, place: null });
}

/**
 * Makes the next `limit` retries after the event `after` due. Those that were due by `sureTime`, as most are after a
 * pause, are not written. Gives how many were, and the last event that it looked at unless none is left.
 */
export async function hastenRetries(
  tx: Transaction,
  endpoint: Key,
  after: Key,
  limit: number,
  now: number,
  sureTime: number,
): Promise<{ hastened: number; last: Key | undefined }> {
  const later = inState(deliveriesOf(tx, endpoint).where('event', '>', after), State.retrying);
  const endOfPage = later
    .select('event')
    .limit(1)
    .offset(limit - 1);
  const end = await inIndexOrder(tx, () => endOfPage.executeTakeFirst());
  const isWaiting = sql<SqlBool>`due_at + 0 > ${dueNow(tx, sureTime)}`;
  const events = await firstEvents(tx, later.where('event', '<=', end?.event ?? LAST_KEY).where(isWaiting), limit);
  await updateDeliveries(tx, endpoint, events, { due_at: dueNow(tx, now) });
  return { hastened: events.length, last: events[limit - 1] ?? end?.event };
}

export async function unblockFollowers(tx: Transaction, endpoint: Key, limit: number): Promise<number> {
  const events = await firstEvents(tx, inState(deliveriesOf(tx, endpoint), State.blocked), limit);
  await updateDeliveries(tx, endpoint, events, { state: State.fresh, line: null, place: null });
  return events.length;
}

type DeliveryChange = UpdateObject<Schema, 'deliveries'>;

async function updateDeliveries(tx: Transaction, endpoint: Key, events: Key[], change: DeliveryChange): Promise<void> {
  const keys = events.map((event) => ({ event, endpoint }));
  await tx.db.updateTable('deliveries').set(change).where(hasKeys(tx, keys)).execute();
}
