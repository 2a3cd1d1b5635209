// Lists that can be read from either end. Each walks an index in windows, and ends a page early when time is up.

import { type Selectable, type SqlBool, sql } from 'kysely';
import { type DeliveryKey, FIRST_KEY, type Key } from '../../common/keys.js';
import { along, type Course } from '../sql/course.js';
import type { Database, Session } from '../sql/database.js';
import { inIndexOrder, isStateByEndpoint, newestFirstByIndex, oldestFirstByIndex } from '../sql/indexes.js';
import { isAmong, selectAmong } from '../sql/query-builder.js';
import { type Position, type Stretch, scan } from '../sql/scan.js';
import { type DeliveryTable, State } from '../sql/schema.js';
import { readingOrder } from './delivery-search.js';
import { type EventSummary, keyAbove, lowestKey, MOST_SORTED, type TimeRange } from './event-store.js';
import { eventColumns, possibleHolders } from './key-holders.js';

export interface EventChoice extends TimeRange {
  accepts(event: EventSummary): boolean;
}

export type Delivery = Selectable<DeliveryTable>;
export type EventDelivery = EventSummary & { delivery: Delivery };

/** An attempt's place among all attempts. A probe that failed has a number below zero. */
export interface AttemptKey extends DeliveryKey {
  at: number;
  number: number;
}

export interface LoggedAttempt extends AttemptKey {
  record: string;
  /** It followed a resend or a replay. */
  is_repeat: 0 | 1;
}

type Reader = Session & Pick<Database, 'clock'>;
type Window<Row> = (session: Session, from: Position | undefined, size: number) => Promise<Stretch<Row>>;

const WINDOW = 500;
/** Sorted at once, for a window of an endpoint's deliveries. */
const MOST_ATTEMPTS = 2000;
const SIZE = sql<number>`length(data)`.as('size');

export function positionOfAttempt({ event, at, endpoint, number }: AttemptKey): Position {
  return [event, at, endpoint, number].join(':');
}

export function attemptAt(position: Position): AttemptKey {
  const [event = '', at, endpoint = '', number] = position.split(':');
  return { event, at: Number(at), endpoint, number: Number(number) };
}

function walk<Row>(
  session: Reader,
  { from, limit }: Course,
  positionOf: (row: Row) => Position,
  read: Window<Row>,
): Promise<Stretch<Row>> {
  let windows = 0;
  return inIndexOrder(session, (pinned) => {
    // Most pages fill at once, so a small window is tried first.
    const next = (position: Position, wanted: number): Promise<Stretch<Row>> =>
      read(pinned, position || undefined, windows++ === 0 ? wanted : WINDOW);
    return scan(session.clock, [next], positionOf, from ?? '', limit);
  });
}

/** Both bounds are exclusive. Undefined if nothing lies between them, where PostgreSQL would walk the rest of an index. */
function boundsOf(times: TimeRange, isAscending: boolean, from: Key | undefined): [Key, Key] | undefined {
  const [lowest, above] = [lowestKey(times), keyAbove(times)];
  const below = lowest === FIRST_KEY ? lowest : neighbour(lowest, -1n);
  const low = isAscending && from && from > below ? from : below;
  const high = !isAscending && from && from < above ? from : above;
  return low < high ? [low, high] : undefined;
}

function neighbour(key: Key, step: bigint): Key {
  return String(BigInt(key) + step).padStart(key.length, '0');
}

export function summariesOf(session: Session, keys: Key[]): Promise<EventSummary[]> {
  return selectAmong(session, 'events', 'key', keys).select(eventColumns(session)).select(SIZE).execute();
}

export async function eventWithKey(session: Session, tenant: string, key: string): Promise<EventSummary | undefined> {
  const events = await summariesOf(session, await possibleHolders(session, [key, tenant], MOST_SORTED));
  return events.find((event) => event.tenant === tenant && event.idempotency_key === key);
}

export function pageEvents(
  session: Reader,
  tenant: string,
  choice: EventChoice,
  course: Course,
): Promise<Stretch<EventSummary>> {
  const read: Window<EventSummary> = async ({ db }, from, size) => {
    const bounds = boundsOf(choice, course.isAscending, from);
    if (!bounds) return { rows: [], reached: null };
    const events = await db
      .selectFrom('events')
      .select(eventColumns(session))
      .select(SIZE)
      .where('tenant', '=', tenant)
      .where('key', '>', bounds[0])
      .where('key', '<', bounds[1])
      .orderBy('key', course.isAscending ? oldestFirstByIndex : newestFirstByIndex)
      .limit(size)
      .execute();
    return { rows: events.filter(choice.accepts), reached: events[size - 1]?.key ?? null };
  };
  return walk(session, course, (event) => event.key, read);
}

function deliveriesTo(
  endpoint: Key,
  states: State[],
  choice: EventChoice,
  isAscending: boolean,
): Window<EventDelivery> {
  return async (session, from, size) => {
    const bounds = boundsOf(choice, isAscending, from);
    if (!bounds) return { rows: [], reached: null };
    const found = new Map<Key, Delivery>();
    for (const state of readingOrder(states)) {
      const rows = await session.db
        .selectFrom('deliveries')
        .selectAll()
        .where('endpoint', '=', endpoint)
        .where(isStateByEndpoint(state))
        .where('event', '>', bounds[0])
        .where('event', '<', bounds[1])
        .orderBy('event', isAscending ? oldestFirstByIndex : newestFirstByIndex)
        .limit(size)
        .execute();
      for (const row of rows) found.set(row.event, row);
    }
    const sorted = [...found.keys()].sort();
    const keys = (isAscending ? sorted : sorted.reverse()).slice(0, size);
    const events = new Map((await summariesOf(session, keys)).map((event) => [event.key, event]));
    const rows = keys.flatMap((key) => {
      const event = events.get(key);
      return event && choice.accepts(event) ? { ...event, delivery: found.get(key) as Delivery } : [];
    });
    return { rows, reached: keys[size - 1] ?? null };
  };
}

/** The events of which an endpoint has a delivery in one of these states. */
export function pageEventsTo(
  session: Reader,
  endpoint: Key,
  choice: EventChoice & { states: State[]; acceptsDelivery(delivery: Delivery): boolean },
  course: Course,
): Promise<Stretch<EventDelivery>> {
  const window = deliveriesTo(endpoint, choice.states, choice, course.isAscending);
  const read: Window<EventDelivery> = async (...where) => {
    const { rows, reached } = await window(...where);
    return { rows: rows.filter(({ delivery }) => choice.acceptsDelivery(delivery)), reached };
  };
  return walk(session, course, (event) => event.key, read);
}

/** An event's deliveries that have been attempted, by endpoint: one more than the limit, if there are that many. */
export function attemptedDeliveriesOf(session: Session, event: Key, course: Course): Promise<Delivery[]> {
  const all = session.db.selectFrom('deliveries').selectAll().where('event', '=', event);
  const attempted = all.where((row) => row.or([row('attempt_count', '>', 0), row('last_error', 'is not', null)]));
  return along(attempted, 'endpoint', course).execute();
}

/** The attempts at these events, by event and then by time, wherever they are stored. */
function readAttempts(
  session: Session,
  events: Key[],
  endpoint: Key | undefined,
  { isAscending, from, limit }: Course,
): Promise<LoggedAttempt[]> {
  const { db } = session;
  const isChosen = sql<SqlBool>`${isAmong(session, 'event', events)} ${endpoint ? sql`and endpoint = ${endpoint}` : sql``}`;
  const inline = db
    .selectFrom('deliveries')
    .select(['event', 'endpoint', sql<number>`1`.as('number'), sql<string>`first_attempt`.as('record')])
    .where(isChosen)
    .where('first_attempt', 'is not', null);
  const rows = db.selectFrom('attempts').select(['event', 'endpoint', 'number', 'record']).where(isChosen);
  // A record begins with the time of its attempt.
  const at = sql<number>`cast(substr(record, 2, 13) as bigint)`;
  const direction = isAscending ? 'asc' : 'desc';
  let query = db.selectFrom(rows.unionAll(inline).as('logged')).selectAll().select(at.as('at'));
  if (from) {
    const place = attemptAt(from);
    const values = [place.event, place.at, place.endpoint, place.number].map((value) => sql`cast(${value} as bigint)`);
    query = query.where(
      sql<SqlBool>`(event, ${at}, endpoint, number) ${sql.raw(isAscending ? '>' : '<')} (${sql.join(values)})`,
    );
  }
  return query
    .select((row) =>
      row
        .selectFrom('deliveries')
        .whereRef('deliveries.event', '=', 'logged.event')
        .whereRef('deliveries.endpoint', '=', 'logged.endpoint')
        .select(
          sql<0 | 1>`case when attempts_before > 0 and number > attempts_before then 1
            when first_attempt is not null and number > 1 then 1 else 0 end`.as('is_repeat'),
        )
        .$asScalar()
        .$notNull()
        .as('is_repeat'),
    )
    .orderBy('event', direction)
    .orderBy('at', direction)
    .orderBy('endpoint', direction)
    .orderBy('number', direction)
    .limit(limit)
    .execute();
}

export async function findAttempt(session: Session, key: AttemptKey): Promise<LoggedAttempt | undefined> {
  const from = positionOfAttempt({ ...key, number: key.number - 1 });
  const [next] = await readAttempts(session, [key.event], key.endpoint, { isAscending: true, from, limit: 1 });
  return next && positionOfAttempt(next) === positionOfAttempt(key) ? next : undefined;
}

function stretchOf(
  attempts: LoggedAttempt[],
  size: number,
  accepts: (attempt: LoggedAttempt) => boolean,
): Stretch<LoggedAttempt> {
  const last = attempts[size - 1];
  return { rows: attempts.filter(accepts), reached: last ? positionOfAttempt(last) : null };
}

/** By time. */
export function pageAttemptsOf(
  session: Reader,
  { event, endpoint }: { event: Key; endpoint?: Key },
  accepts: (attempt: LoggedAttempt) => boolean,
  course: Course,
): Promise<Stretch<LoggedAttempt>> {
  return walk(session, course, positionOfAttempt, async (pinned, from, limit) =>
    stretchOf(await readAttempts(pinned, [event], endpoint, { ...course, from, limit }), limit, accepts),
  );
}

/** By event and then by time, since no index has an endpoint's attempts by time. */
export function pageAttemptsTo(
  session: Reader,
  endpoint: Key,
  choice: EventChoice,
  accepts: (attempt: LoggedAttempt) => boolean,
  course: Course,
): Promise<Stretch<LoggedAttempt>> {
  const { isAscending } = course;
  const window = deliveriesTo(endpoint, Object.values(State), choice, isAscending);
  const beyond = (event: Key): Position =>
    positionOfAttempt({ event, at: isAscending ? Number.MAX_SAFE_INTEGER : 0, endpoint, number: 0 });
  return walk(session, course, positionOfAttempt, async (pinned, from, limit) => {
    // The event of the position may have more attempts, so the window begins with it.
    const start = from && neighbour(attemptAt(from).event, isAscending ? -1n : 1n);
    const { rows, reached } = await window(pinned, start, limit + 1);
    let count = 0;
    const fitting = rows.filter(({ delivery }, index) => {
      count += delivery.attempt_count;
      return index < 2 || count <= MOST_ATTEMPTS;
    });
    const events = fitting.map((event) => event.key);
    const stretch = stretchOf(await readAttempts(pinned, events, endpoint, { ...course, from, limit }), limit, accepts);
    const end = fitting.length < rows.length ? events.at(-1) : reached;
    return { rows: stretch.rows, reached: stretch.reached ?? (end ? beyond(end) : null) };
  });
}
