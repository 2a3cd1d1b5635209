// The statistics of a queue are always out of date, and one bad plan scans a million rows. So each index on events
// and deliveries can be used only by a query that asks for it, with one of the expressions below.
// `state - 0`, `state + 0` and `state * 1` all mean `state`, but a partial index is used only if its condition is spelled
// as the query's is. Spelled alike, a small tenant's dead letters are looked for among those of all tenants.
import { type Expression, type OrderByItemBuilder, type SqlBool, sql } from 'kysely';
import type { DeliveryKey } from '../../common/keys.js';
import type { Database, Session, Transaction } from './database.js';
import { PENDING_STATES, State } from './schema.js';

/** Admits `deliveries_undelivered (state, event, endpoint)`. */
export const IS_UNDELIVERED = sql<SqlBool>`state + 0 > 0`;

/** Admits `deliveries_troubled (tenant, state, event, endpoint)`, which holds no fresh or delivered ones. */
export const IS_TROUBLED = sql<SqlBool>`state * 1 > 1`;

/** Admits `deliveries_by_endpoint (endpoint, state, event)` for all pending states at once. */
export const IS_PENDING_BY_ENDPOINT = sql<SqlBool>`state in (${sql.raw(PENDING_STATES.join())}) and state - 0 > 0`;

/** `state = …`, admitting the index by endpoint and event that holds this state. */
export function isStateByEndpoint(state: State): Expression<SqlBool> {
  return state === State.delivered ? sql`state - 0 = 0` : sql`state = ${sql.lit(state)} and state - 0 > 0`;
}

/** An order by event that only the indexes by endpoint, `events_by_tenant` and `events_by_type` can give. */
export function oldestFirstByIndex(order: OrderByItemBuilder): OrderByItemBuilder {
  return order.asc().nullsFirst();
}

export function newestFirstByIndex(order: OrderByItemBuilder): OrderByItemBuilder {
  return order.desc().nullsLast();
}

/** Picks these deliveries, each by one look-up of its primary key. */
export function hasKeys(session: Session, keys: readonly DeliveryKey[]): Expression<SqlBool> {
  if (session.dialect === 'sqlite') {
    const pairs = `[${keys.map(({ event, endpoint }) => `[${BigInt(event)},${BigInt(endpoint)}]`).join()}]`;
    return sql`(event, endpoint) in (select value ->> 0, value ->> 1 from json_each(${pairs}))`;
  }
  const [events, endpoints] = [keys.map((key) => key.event), keys.map((key) => key.endpoint)];
  return sql`ctid = any(array(
    select (select d.ctid from surehook.deliveries d where d.event = k.event and d.endpoint = k.endpoint)
    from unnest(${events}::bigint[], ${endpoints}::bigint[]) k (event, endpoint)))`;
}

const TURNED_OFF = ['enable_seqscan', 'enable_bitmapscan', 'enable_sort'];

function setAll(tx: Transaction, value: 'off' | 'default'): Promise<unknown> {
  return tx.query(TURNED_OFF.map((setting) => `set local ${setting} to ${value}`).join(';'));
}

/**
 * For queries that read a few rows in the order of an index. When PostgreSQL's statistics say that a range is small, it
 * reads all of it and sorts, and they say so of whatever has grown since they were taken.
 */
export async function inIndexOrder<T>(session: Session, work: (session: Session) => Promise<T>): Promise<T> {
  if (session.dialect === 'sqlite') return work(session);
  const pinned = (tx: Transaction): Promise<T> => setAll(tx, 'off').then(() => work(tx));
  if ('transaction' in session) return (session as Database).transaction(pinned);
  const tx = session as Transaction;
  const result = await pinned(tx);
  await setAll(tx, 'default');
  return result;
}
