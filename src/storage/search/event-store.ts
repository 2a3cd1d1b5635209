import { type Expression, type SqlBool, sql } from 'kysely';
import { FIRST_KEY, firstKeyAt, type Key, LAST_KEY } from '../../common/keys.js';
import type { Database, Session, Transaction } from '../sql/database.js';
import { inIndexOrder, newestFirstByIndex } from '../sql/indexes.js';
import { deleteAmong, type Rows, selectAmong } from '../sql/query-builder.js';
import { type Stretch, scan, type Walk, WINDOW } from '../sql/scan.js';
import type { EventRow } from '../sql/schema.js';
import { eventColumns, possibleHolders } from './key-holders.js';

export interface TimeRange {
  since?: number;
  until?: number;
}

export interface EventFilter extends TimeRange {
  tenant?: string;
  type?: string;
  idempotency_key?: string;
  channel?: string;
}

export type EventSummary = Omit<EventRow, 'data'> & { size: number };
export type Events = Rows<'events'>;

const INDEXED_FILTERS = ['idempotency_key', 'tenant', 'type'] as const;
/** Each tenant can hold an idempotency key once. One that this many hold is found by walking. */
export const MOST_SORTED = 5 * WINDOW;

export function lowestKey({ since }: TimeRange): Key {
  return since === undefined ? FIRST_KEY : firstKeyAt(since);
}

export function keyAbove({ until }: TimeRange): Key {
  return until === undefined ? LAST_KEY : firstKeyAt(until);
}

/** Events newest first, by the index of one column. */
export function eventsWith({ db }: Session, column: 'tenant' | 'type', value: string): Events {
  return db.selectFrom('events').where(column, '=', value).orderBy('key', newestFirstByIndex);
}

/** The key at which a window over these events ends, or null if they fit in it. */
export async function windowEnd(events: Events): Promise<Key | null> {
  const last = events.select('key').offset(WINDOW - 1);
  return (await last.limit(1).executeTakeFirst())?.key ?? null;
}

function hasChannel({ dialect }: Session, channel: string): Expression<SqlBool> {
  return dialect === 'postgres'
    ? sql`jsonb_exists(cast(attributes as jsonb) -> 'channels', ${channel})`
    : sql`exists (select 1 from json_each(attributes, '$.channels') where value = ${channel})`;
}

function walkEvents(session: Session, source: Events, filter: EventFilter): Walk<EventSummary> {
  return async (before, wanted) => {
    const range = source.where('key', '<', before).where('key', '>=', lowestKey(filter));
    const window = range.select(eventColumns(session)).select(sql<number>`length(data)`.as('size')).limit(WINDOW);
    let query = session.db.selectFrom(window.as('recent')).selectAll();
    for (const column of INDEXED_FILTERS) {
      if (filter[column] !== undefined) query = query.where(column, '=', filter[column]);
    }
    if (filter.channel !== undefined) query = query.where(hasChannel(session, filter.channel));
    const rows = await query.orderBy('key', newestFirstByIndex).limit(wanted).execute();
    return { rows, reached: rows[wanted - 1]?.key ?? (await windowEnd(range)) };
  };
}

async function chooseSources(session: Session, { idempotency_key, ...filter }: EventFilter): Promise<Events[]> {
  const events = session.db.selectFrom('events');
  if (idempotency_key !== undefined) {
    const holders = await possibleHolders(session, [idempotency_key, filter.tenant], MOST_SORTED);
    if (holders.length < MOST_SORTED) return [selectAmong(session, 'events', 'key', holders).orderBy('key', 'desc')];
  }
  const sources = (['tenant', 'type'] as const).flatMap((column) =>
    filter[column] === undefined ? [] : eventsWith(session, column, filter[column]),
  );
  return sources.length > 0 ? sources : [events.orderBy('key', 'desc')];
}

export function listEvents(
  session: Session & Pick<Database, 'clock'>,
  filter: EventFilter,
  before: Key | undefined,
  limit: number,
): Promise<Stretch<EventSummary>> {
  const top = before && before < keyAbove(filter) ? before : keyAbove(filter);
  const list = async (pinned: Session): Promise<Stretch<EventSummary>> => {
    const walks = (await chooseSources(pinned, filter)).map((source) => walkEvents(pinned, source, filter));
    return scan(session.clock, walks, (event) => event.key, top, limit);
  };
  return inIndexOrder(session, list);
}

/** Newest first. */
export function findEvents(session: Session, keys: Key[]): Promise<EventRow[]> {
  const events = selectAmong(session, 'events', 'key', keys).select(eventColumns(session));
  return events.select('data').orderBy('key', 'desc').execute();
}

export async function tenantOfEvent({ db }: Session, key: Key): Promise<string | undefined> {
  return (await db.selectFrom('events').select('tenant').where('key', '=', key).executeTakeFirst())?.tenant;
}

export async function releaseIdempotencyKey({ db }: Session, key: Key): Promise<void> {
  await db.updateTable('events').set({ idempotency_key: null }).where('key', '=', key).execute();
}

export function deleteAttemptsOf(tx: Transaction, events: Key[]): Promise<void> {
  return deleteAmong(tx, 'attempts', 'event', events);
}

export function deleteEvents(tx: Transaction, events: Key[]): Promise<void> {
  return deleteAmong(tx, 'events', 'key', events);
}
