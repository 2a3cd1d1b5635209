// Fills a store with history by SQL, far faster than publishing could.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { DAY, HOUR, MINUTE, SECOND } from '../../src/common/clock.js';
import { endpointId } from '../../src/common/keys.js';
import { Counts } from '../../src/ops/fold.js';
import { State } from '../../src/storage/sql/schema.js';
import { openFile } from '../../src/storage/sqlite/connection.js';
import { hashOf } from '../../src/storage/sqlite/hashed-keys.js';
import { DATABASE_FILE, readStoreFile } from '../../src/storage/sqlite/sqlite-database.js';
import { connect } from './client.js';
import { openSession } from './disk/disk.js';
import type { Surehook } from './surehook.js';

/**
 * Each tenant, `tenant-0` and up, has two endpoints, and each event a delivery for both. `tenant-0` has half of the
 * events, and the last tenant only the oldest ten. Half of the events are `order.created`, a quarter `invoice.paid`,
 * which `tenant-0` never has, and the oldest ten `account.closed`. Every tenth has the idempotency key `key-<n>`.
 */
export interface History {
  deliveries: number;
  /** At least 8. */
  endpoints: number;
  /** Where all the endpoints point. */
  url: string;
  /** The share of deliveries that are dead letters; 0.02 by default. */
  dead?: number;
  /** Unless false, some wait for a retry tomorrow, and all of those for the paused second endpoint of `tenant-1`. */
  pending?: boolean;
  payloadBytes?: number;
  /** Events are spread over this many days, up to a minute ago; 25 by default. */
  days?: number;
  /** Leaves PostgreSQL's statistics as they were for an empty store. */
  staleStatistics?: boolean;
  /** Stores what only one suite needs. The keys of the endpoints count up from `firstEndpoint`. */
  addMore?(sql: Sql, seeded: Seeded, firstEndpoint: bigint): Promise<void>;
}

export interface Seeded {
  events: number;
  tenants: number;
  since: number;
  until: number;
  /** Endpoints 2n and 2n + 1 are those of `tenant-<n>`. */
  endpointId(n: number): string;
}

export interface Sql {
  isPostgres: boolean;
  /** `$.` stands for the prefix of Surehook's tables. */
  run(statement: string): Promise<Record<string, string | number>[]>;
  /** Puts all that was written on the disk, or the node's first sync would pay for it. */
  close(): Promise<unknown>;
}

async function openSql(surehook: Surehook): Promise<Sql> {
  if (surehook.postgres) {
    const session = await openSession(surehook);
    await session.query("set synchronous_commit = off; set maintenance_work_mem = '512MB'; set work_mem = '64MB'");
    const run: Sql['run'] = async (statement) => (await session.query(statement.replaceAll('$.', 'surehook.'))).rows;
    return { isPostgres: true, run, close: () => session.query('checkpoint').finally(() => session.end()) };
  }
  const path = join(surehook.dataDir, DATABASE_FILE);
  const file = openFile(path);
  for (const pragma of ['journal_mode = delete', 'synchronous = off', 'cache_size = -500000']) file.pragma(pragma);
  file.function('hash_of', (key, tenant) => hashOf([key as string, tenant as string]));
  file.function('gen_random_uuid', () => crypto.randomUUID());
  const run: Sql['run'] = async (statement) => {
    const prepared = file.prepare<[], Record<string, string | number>>(statement.replaceAll('$.', 'surehook_'));
    if (prepared.reader) return prepared.all();
    prepared.run();
    return [];
  };
  const close = async (): Promise<void> => {
    file.close();
    const written = await open(path, 'r+');
    await written.sync().finally(() => written.close());
  };
  return { isPostgres: false, run, close };
}

export function series({ isPostgres }: Sql, count: number): string {
  return isPostgres
    ? `(select generate_series(0, ${count - 1}::bigint) as n) s`
    : `(with recursive s (n) as (select 0 union all select n + 1 from s where n < ${count - 1}) select n from s) s`;
}

/** Building an index afterwards is several times faster than keeping it up. */
async function withoutIndexes(sql: Sql, work: () => Promise<void>): Promise<void> {
  const indexes = await sql.run(
    sql.isPostgres
      ? `select 'surehook.' || indexname as name, indexdef as sql from pg_indexes
         where schemaname = 'surehook' and tablename in ('events', 'deliveries') and indexname not like '%pkey'`
      : "select name, sql from sqlite_master where sql like '%index%' and tbl_name in ('$.events', '$.deliveries')",
  );
  for (const { name } of indexes) await sql.run(`drop index ${name}`);
  await work();
  for (const index of indexes) await sql.run(String(index.sql));
}

async function insertEndpoints(sql: Sql, count: number, firstKey: bigint, hasPaused: boolean): Promise<void> {
  await sql.run(`insert into $.endpoints (key, tenant, status, version, settings, secrets, updated_at)
    select ${firstKey} + n, 'tenant-' || (n / 2), case when n = 3 and ${hasPaused} then 'paused' else 'active' end,
           version + n + 1, settings, secrets, updated_at
    from ${series(sql, count)}, (select * from $.endpoints order by version desc limit 1) model`);
  await sql.run(`insert into $.lanes (endpoint) select ${firstKey} + n from ${series(sql, count)}`);
  await sql.run(`update $.sequences set value = value + ${count} where name = 'routing_version'`);
}

async function insertHistory(sql: Sql, history: History, seeded: Seeded, firstEndpoint: bigint): Promise<void> {
  const { events, tenants, since, until } = seeded;
  const { dead = 0.02, pending = true, payloadBytes = 100, url } = history;
  const numbered = `(
    select n, ${since} + n * ${until - since} / ${events} as at,
      case when n < 10 then ${tenants - 1} when n % 2 = 0 then 0 when n % 20 = 1 then 1
           else 2 + n / 2 * 7919 % ${tenants - 3} end as owner
    from ${series(sql, events)}) e`;
  const key = 'at * 1000000 + n % 1000';
  const payload = `'{"n":' || n || ',"note":"${'x'.repeat(Math.max(0, payloadBytes - 24))}"}'`;
  await sql.run(`insert into $.events (key, tenant, type, idempotency_key, data)
    select ${key}, 'tenant-' || owner,
      case when n < 10 then 'account.closed' when n % 4 = 3 then 'invoice.paid'
           when n % 4 = 1 or n % 4 = 0 then 'order.created' else 'order.step_' || (n / 4 % 20) end,
      case when n % 10 = 0 then 'key-' || n end,
      ${sql.isPostgres ? `convert_to(${payload}, 'UTF8')` : `cast(${payload} as blob)`}
    from ${numbered}`);

  const luck = '(n * 2 + side) * 2654435761 % 10007';
  const record = (code: number, error: string): string => `',12,${JSON.stringify(url)},${code},"",${error}]'`;
  const failed = `state in (${State.dead}, ${State.retrying})`;
  await sql.run(`insert into $.deliveries (event, endpoint, tenant, state, attempt_count, last_response_code, due_at,
      ended_at, last_error, reason, first_attempt)
    select ${key}, ${firstEndpoint} + owner * 2 + side, 'tenant-' || owner, state,
      case when state in (${State.fresh}, ${State.cancelled}) then 0 else 1 end,
      case when ${failed} then 500 when state = ${State.delivered} then 200 end,
      case when state = ${State.retrying} then ${until + DAY} end,
      case when state not in (${State.fresh}, ${State.retrying}) then at + 20 end,
      case when ${failed} then 'HTTP 500' end,
      case when state != ${State.dead} then null when n < 1000 then 'gave_up_on_status' else 'attempts_exhausted' end,
      case when state = ${State.delivered} then '[' || at || ${record(200, 'null')} end
    from (
      select n, at, owner, side,
        case when ${pending} and owner = 1 and side = 1 then ${State.fresh}
             when ${luck} < ${Math.round(dead * 10007)} then ${State.dead}
             when ${pending} and ${luck} > 9966 then ${State.retrying}
             when ${luck} > 9926 then ${State.cancelled} else ${State.delivered} end as state
      from ${numbered} cross join (select 0 as side union all select 1) sides limit ${events * 2} offset 0) d`);
  await sql.run(`insert into $.attempts (event, endpoint, number, record)
    select event, endpoint, 1, '[' || (event / 1000000) || ${record(500, '"HTTP 500"')} from $.deliveries where ${failed}`);
}

/** The running totals are exact. The charts get an even share of them. */
async function insertRollups(sql: Sql, { events, since, until }: Seeded): Promise<void> {
  await sql.run(`insert into $.event_types (tenant, type, seen_at)
    select tenant, type, max(key) / 1000000 from $.events group by tenant || type, tenant, type`);
  await sql.run(`insert into $.dead_letter_groups (endpoint, reason, count, last_error)
    select endpoint, reason, count(*), 'HTTP 500' from $.deliveries
    where state + 0 > 0 and state = ${State.dead} group by endpoint, reason`);
  const states = await sql.run('select state, count(*) as count from $.deliveries where state + 0 > 0 group by state');
  const of = (state: State): number => Number(states.find((row) => row.state === state)?.count ?? 0);
  const [pending, dead] = [of(State.fresh) + of(State.retrying), of(State.dead)];
  const delivered = events * 2 - pending - dead - of(State.cancelled);
  const countsFor = (share: number): string => {
    const totals = {
      accepted: events,
      delivered,
      failed: dead + of(State.retrying),
      deadLettered: dead,
      pending,
      dead,
    };
    const part = Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, Math.floor(total * share)]));
    return JSON.stringify(new Counts().add({ ...part, latencyBuckets: [0, 0, part.delivered] }));
  };
  await sql.run(`update $.rollups set counts = '${countsFor(1)}' where span = 0`);
  for (const [span, length] of [
    [MINUTE, Math.min(DAY, until - since)],
    [HOUR, until - since],
  ]) {
    await sql.run(`insert into $.rollups (span, at, counts)
      select ${span}, ${until - (until % span)} - n * ${span}, '${countsFor(span / (until - since))}'
      from ${series(sql, Math.floor(length / span))} where true on conflict do nothing`);
  }
}

export async function stopNodes({ nodes }: Surehook): Promise<void> {
  await Promise.all(nodes.splice(0).map((node) => node.stop('SIGTERM')));
}

/** For a store in which nothing has been published. It restarts the node, and sets `surehook.url` to the new one's. */
export async function seedStore(surehook: Surehook, history: History): Promise<Seeded> {
  const client = connect(surehook);
  await client.json('POST', '/webhooks/endpoints', { url: history.url, tenant: 'model' }, 201).finally(client.close);
  await stopNodes(surehook);

  const until = Date.now() - MINUTE;
  const since = until - (history.days ?? 25) * DAY;
  const firstEndpoint = BigInt(since - DAY) * 1_000_000n;
  const seeded = {
    events: Math.ceil(history.deliveries / 2),
    tenants: Math.max(4, Math.ceil(history.endpoints / 2)),
    since,
    until,
    endpointId: (n: number): string => endpointId(String(firstEndpoint + BigInt(n))),
  };
  const sql = await openSql(surehook);
  try {
    const tables = sql.isPostgres ? ['events', 'deliveries', 'attempts', 'endpoints', 'lanes'] : [];
    for (const table of history.staleStatistics ? tables : []) {
      await sql.run(`alter table $.${table} set (autovacuum_enabled = false); analyze $.${table}`);
    }
    await insertEndpoints(sql, seeded.tenants * 2, firstEndpoint, history.pending ?? true);
    await withoutIndexes(sql, () => insertHistory(sql, history, seeded, firstEndpoint));
    await insertRollups(sql, seeded);
    await history.addMore?.(sql, seeded, firstEndpoint);
    if (sql.isPostgres && !history.staleStatistics) await sql.run('vacuum analyze');
  } finally {
    await sql.close();
  }
  surehook.url = (await surehook.startNode()).url;
  return seeded;
}

/** How many of the stored events are copied, in turn. */
export const MODELS = 200;

/**
 * For a store whose events have idempotency keys, and one delivery each. Adds older copies of them, each with a random
 * key of its own, as if so many had come each second. It leaves the node stopped.
 */
export async function repeatHistory(surehook: Surehook, events: number, perSecond: number): Promise<void> {
  await stopNodes(surehook);
  const sql = await openSql(surehook);
  /** Each copy has the columns of its model, but for these. */
  async function copy(table: string, id: string, own: Record<string, string>, oldest: number): Promise<void> {
    await sql.run(`create temp table model as select row_number() over (order by ${id}) - 1 as turn, *
      from $.${table} order by ${id} limit ${MODELS}`);
    await sql.run('create unique index model_by_turn on model (turn)');
    const [{ turn: _, ...model }] = await sql.run('select * from model limit 1');
    const key = `(${oldest - 1} - (${events} - n) * ${SECOND} / ${perSecond}) * 1000000 + n % 1000`;
    const values = Object.keys(model).map((column) => (column === id ? key : (own[column] ?? column)));
    // The limit has each random key drawn once.
    const drawn = `select n, cast(gen_random_uuid() as text) as drawn from ${series(sql, events)} limit ${events} offset 0`;
    await sql.run(`insert into $.${table} (${Object.keys(model)})
      select ${values} from (${drawn}) copies cross join model where turn = n % ${MODELS}`);
    await sql.run('drop table model');
  }
  try {
    const [{ oldest }] = await sql.run('select min(key) / 1000000 as oldest from $.events');
    const keyed: Record<string, string> = sql.isPostgres
      ? { idempotency_key: 'drawn' }
      : { hashed_key: 'drawn', key_hash: 'hash_of(drawn, tenant)' };
    await withoutIndexes(sql, async () => {
      await copy('events', 'key', keyed, Number(oldest));
      await copy('deliveries', 'event', {}, Number(oldest));
    });
    if (sql.isPostgres) await sql.run('vacuum analyze');
    else await sql.run('insert into $.key_hashes select key_hash, key from $.events order by 1 on conflict do nothing');
  } finally {
    await sql.close();
  }
}

/** A node may be running. */
export async function oldestEventAt(surehook: Surehook): Promise<number> {
  const select = (table: string): string => `select min(key) / 1000000 as at from ${table}`;
  if (surehook.postgres) {
    const session = await openSession(surehook);
    return Number((await session.query(select('surehook.events')).finally(() => session.end())).rows[0].at);
  }
  return readStoreFile(
    surehook.dataDir,
    async ({ handle }) => handle.prepare(select('surehook_events')).pluck().get() as number,
  );
}
