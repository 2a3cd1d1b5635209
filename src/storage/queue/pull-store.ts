// A pull endpoint's leases lie in its lane's row, which any node may lock and change.

import { type RawBuilder, sql } from 'kysely';
import type { DeliveryKey, Key } from '../../common/keys.js';
import { type Session, type Transaction, tableName } from '../sql/database.js';
import { hasKeys, inIndexOrder, isStateByEndpoint, oldestFirstByIndex } from '../sql/indexes.js';
import { isAmong } from '../sql/query-builder.js';
import {
  type DeadReason,
  type EndpointRow,
  type LaneTable,
  type PullColumns,
  type Schema,
  State,
} from '../sql/schema.js';

/** A test event, signed already, from when it is asked for. */
export interface PullTest {
  key: Key;
  headers: string[];
  body: string;
  until: number;
  state: 'waiting' | 'pulled' | 'done' | 'failed';
}

const TESTS_KEPT = 8;

export type PullRow = EndpointRow & LaneTable & { first_cancellation: Key | null };

// A round's statements are written out, since the query builder would take longer over them than the database.
function table({ dialect }: Session, name: keyof Schema): RawBuilder<unknown> {
  return sql.raw(tableName(dialect, name));
}

/**
 * Until `tx` ends, nobody else leases or settles these endpoints' deliveries. With `skip`, one that another transaction
 * holds is left out.
 */
export async function lockPullRows(tx: Transaction, keys: Key[], ifLocked: 'wait' | 'skip'): Promise<PullRow[]> {
  const lock = tx.dialect === 'postgres' ? `for update of l ${ifLocked === 'skip' ? 'skip locked' : ''}` : '';
  const query = sql<PullRow>`select l.*, e.*,
      (select event from ${table(tx, 'cancellations')} where endpoint = l.endpoint limit 1) as first_cancellation
    from ${table(tx, 'lanes')} as l join ${table(tx, 'endpoints')} as e on e.key = l.endpoint
    where ${isAmong(tx, 'endpoint', keys)} and ${isAmong(tx, 'key', keys)} ${sql.raw(lock)}`;
  return (await query.execute(tx.db)).rows;
}

export type PullChanges = Required<PullColumns> & { endpoint: Key };

export async function savePullColumns(tx: Transaction, rows: PullChanges[]): Promise<void> {
  if (rows.length === 0) return;
  const json = JSON.stringify(rows.map((row) => [row.endpoint, row.pulled_at, row.pull_leases, row.pull_tests]));
  const given = tx.dialect === 'postgres' ? sql`jsonb_array_elements(${json}::text::jsonb)` : sql`json_each(${json})`;
  const endpoints = rows.map((row) => row.endpoint);
  await sql`update ${table(tx, 'lanes')}
    set pulled_at = cast(given.value ->> 1 as bigint), pull_leases = given.value ->> 2, pull_tests = given.value ->> 3
    from ${given} as given
    where endpoint = cast(given.value ->> 0 as bigint) and ${isAmong(tx, 'endpoint', endpoints)}`.execute(tx.db);
}

export function parsePullTests(row: Pick<PullColumns, 'pull_tests'> | undefined): PullTest[] {
  return JSON.parse(row?.pull_tests ?? '[]');
}

export async function readPullTests({ db }: Session, endpoint: Key): Promise<PullTest[]> {
  const lane = db.selectFrom('lanes').select('pull_tests').where('endpoint', '=', endpoint);
  return parsePullTests(await lane.executeTakeFirst());
}

export async function addPullTest(tx: Transaction, endpoint: Key, test: PullTest): Promise<void> {
  const [row] = await lockPullRows(tx, [endpoint], 'wait');
  if (!row || row.status === 'deleted') return;
  const tests = [...parsePullTests(row), test].slice(-TESTS_KEPT);
  await tx.db
    .updateTable('lanes')
    .set({ pull_tests: JSON.stringify(tests) })
    .where('endpoint', '=', endpoint)
    .execute();
}

/** What a round needs to know of a delivery. */
export interface Standing {
  event: Key;
  endpoint: Key;
  state: State;
  attempts: number;
  attemptsBefore: number;
  orderingKey: string | null;
  /** It waits behind another of its ordering key. */
  follows: 0 | 1;
  reason: DeadReason | null;
  type: string;
  size: number;
}

/** By endpoint, and then by event. */
export type Standings = Map<Key, Map<Key, Standing>>;

/**
 * With `lock`, they stay as they are until `tx` ends, and one that another transaction changed while this waited for it
 * is left out. They come as one JSON text, which crosses from a thread or a server far more cheaply than rows.
 */
export async function findStandings(tx: Transaction, keys: DeliveryKey[], lock?: 'lock'): Promise<Standings> {
  const standings: Standings = new Map();
  if (keys.length === 0) return standings;
  const isPostgres = tx.dialect === 'postgres';
  const [all, one] = isPostgres ? ['json_agg', 'json_build_array'] : ['json_group_array', 'json_array'];
  // From 3.54, SQLite takes the JSON that comes out of a subquery for a text.
  const asJson = isPostgres ? '' : 'json';
  const follows = sql`case when line is null then 0 else coalesce((
    select 1 from ${table(tx, 'deliveries')} where endpoint = held.endpoint and line = held.line and place < held.place
    order by place limit 1), 0) end`;
  const locking = isPostgres && lock ? 'order by event + 0, endpoint for update' : '';
  const query = sql<{ found: string | null }>`
    select cast(${sql.raw(`${all}(${one}`)}(
      cast(event as text), cast(endpoint as text), state, attempt_count, attempts_before, line, ${follows}, reason,
      ${sql.raw(asJson)}((select ${sql.raw(one)}(type, length(data)) from ${table(tx, 'events')} where key = event))
      )) as text) as found
    from (select event, endpoint, state, attempt_count, attempts_before, line, place, reason
          from ${table(tx, 'deliveries')} where ${hasKeys(tx, keys)} ${sql.raw(locking)}) as held`;
  const { rows } = await query.execute(tx.db);
  type Columns = [Key, Key, State, number, number, string | null, 0 | 1, DeadReason | null, [string, number] | null];
  const found: Columns[] = JSON.parse(rows[0]?.found ?? '[]');
  for (const [event, endpoint, state, attempts, attemptsBefore, orderingKey, follows, reason, content] of found) {
    const [type, size] = content ?? ['', 0];
    const standing = { event, endpoint, state, attempts, attemptsBefore, orderingKey, follows, reason, type, size };
    standings.set(endpoint, (standings.get(endpoint) ?? new Map()).set(event, standing));
  }
  return standings;
}

/** Events. Each list has the longest waiting first. */
export interface DuePage {
  retries: Key[];
  fresh: Key[];
}

/** For each endpoint, up to `limit` retries that are due and as many fresh deliveries, leaving out those it has leased. */
export async function readDue(
  tx: Transaction,
  wanted: { endpoint: Key; leased: Key[] }[],
  limit: number,
  now: number,
): Promise<Map<Key, DuePage>> {
  const endpoints = wanted.map(({ endpoint }) => endpoint);
  const leased = wanted.flatMap(({ endpoint, leased }) => leased.map((event) => endpoint + event));
  const isFree = leased.length > 0 ? sql`not (${isAmong(tx, 'pair', leased, 'texts')})` : sql`true`;
  const page = (chosen: RawBuilder<unknown>): RawBuilder<unknown> => sql`(
    select string_agg(cast(event as text), ',') from (
      select event from (select endpoint, event, state, due_at, cast(endpoint as text) || cast(event as text) as pair
                         from ${table(tx, 'deliveries')}) as paired
      where endpoint = lane.value and ${isFree} and ${chosen} limit cast(${limit} as bigint)) as page)`;
  const lanes =
    tx.dialect === 'postgres'
      ? sql`unnest(${endpoints}::bigint[]) as lane (value)`
      : sql`json_each(${`[${endpoints.join()}]`}) as lane`;
  const query = sql<{ endpoint: Key; retries: string | null; fresh: string | null }>`
    select lane.value as endpoint, ${page(sql`due_at <= ${now} order by due_at`)} as retries,
      ${page(sql`${isStateByEndpoint(State.fresh)} order by event nulls first`)} as fresh
    from ${lanes}`;
  const { rows } = await inIndexOrder(tx, () => query.execute(tx.db));
  return new Map(
    rows.map((row) => [row.endpoint, { retries: row.retries?.split(',') ?? [], fresh: row.fresh?.split(',') ?? [] }]),
  );
}

/** The ordering keys of these deliveries. */
export async function readLines(session: Session, endpoint: Key, events: Key[]): Promise<(string | null)[]> {
  const keys = events.map((event) => ({ event, endpoint }));
  const rows = await session.db.selectFrom('deliveries').select('line').where(hasKeys(session, keys)).execute();
  return rows.map((row) => row.line);
}

/** Those of these endpoints that have a test, a fresh delivery or a retry that is due by this time, leased or not. */
export async function findWithWork(session: Session, endpoints: Key[], dueBy: number): Promise<Key[]> {
  const rows = await inIndexOrder(session, ({ db }) =>
    db
      .selectFrom('lanes')
      .select('endpoint')
      .where(isAmong(session, 'endpoint', endpoints))
      .where(({ or, eb, selectFrom }) => {
        const first = selectFrom('deliveries').whereRef('deliveries.endpoint', '=', 'lanes.endpoint').limit(1);
        const fresh = first.where(isStateByEndpoint(State.fresh)).orderBy('event', oldestFirstByIndex);
        const retry = first.where('deliveries.due_at', '<=', dueBy).orderBy('deliveries.due_at');
        return or([
          eb('pull_tests', 'is not', null),
          eb(fresh.select('event'), 'is not', null),
          eb(retry.select('event'), 'is not', null),
        ]);
      })
      .execute(),
  );
  return rows.map((row) => row.endpoint);
}
