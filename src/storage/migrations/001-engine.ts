import { randomBytes } from 'node:crypto';
import { type CommitStatements, createCommitFunction } from '../postgres/commit-function.js';
import type { Ddl, Migration } from './migration.js';

function createTables({ table, text, bytes, int64, serial, clustered }: Ddl): string[] {
  return [
    `create table ${table('meta')} (name ${text} primary key, value text not null)`,
    `create table ${table('sequences')} (name ${text} primary key, value ${int64} not null)`,
    `create table ${table('endpoints')} (
      key ${int64} primary key, tenant ${text} not null, status ${text} not null, version ${int64} not null,
      settings text not null, secrets ${text}, disabled_at ${int64}, disabled_reason text, updated_at ${int64} not null)`,
    `create table ${table('events')} (
      key ${int64} primary key, tenant ${text} not null, type ${text} not null,
      idempotency_key ${text}, ordering_key ${text}, data ${bytes} not null)`,
    `create table ${table('deliveries')} (
      event ${int64} not null, endpoint ${int64} not null, state integer not null,
      attempt_count integer not null default 0, attempts_before integer not null default 0, last_response_code integer,
      due_at ${int64}, ended_at ${int64}, place ${int64}, tenant ${text} not null, line ${text},
      last_error text, reason text, first_attempt text,
      primary key (event, endpoint)) ${clustered}`,
    `create table ${table('attempts')} (
      event ${int64} not null, endpoint ${int64} not null, number integer not null, record text not null,
      primary key (event, endpoint, number))`,
    `create table ${table('nodes')} (
      id ${text} primary key, slot integer not null unique, epoch integer not null, role text not null,
      host text not null, draining integer not null, started_at ${int64} not null, expires_at ${int64} not null,
      unique (id, epoch))`,
    `create table ${table('leases')} (name ${text} primary key, node ${text} not null)`,
    `create table ${table('lanes')} (
      endpoint ${int64} primary key, node ${text}, due_at ${int64}, active_until ${int64},
      circuit_opened_at ${int64}, condition text)`,
    `create table ${table('wakeups')} (
      endpoint ${int64} not null, nudge integer not null, created_at ${int64} not null)`,
    `create table ${table('tasks')} (
      key ${int64} primary key, kind text not null, tenant ${text}, progress text not null,
      done ${int64} not null, total ${int64}, finished_at ${int64})`,
    `create table ${table('tallies')} (id ${serial}, at ${int64} not null, counts text not null)`,
  ];
}

// The statistics of a queue are always out of date, so these indexes leave the planner no choice: see indexes.ts.
function createIndexes({ index, dialect }: Ddl): string[] {
  const pinned = dialect === 'postgres' ? 'nulls first' : '';
  return [
    index('endpoints', 'by_tenant', '(tenant, key)'),
    index('endpoints', 'by_status', '(status, key)'),
    index('endpoints', 'by_version', '(version)'),
    index('events', 'by_tenant', `(tenant, key ${pinned})`),
    index('events', 'by_type', `(type, key ${pinned})`),
    index('events', 'by_idempotency_key', '(idempotency_key, tenant) where idempotency_key is not null', 'unique'),
    // In two parts, so that the one which changes twice for every delivery stays small.
    index('deliveries', 'delivered_by_endpoint', `(endpoint, event ${pinned}) where state - 0 = 0`),
    index('deliveries', 'by_endpoint', `(endpoint, state, event ${pinned}) where state - 0 > 0`),
    index('deliveries', 'undelivered', '(state, event, endpoint) where state + 0 > 0'),
    index('deliveries', 'troubled', '(tenant, state, event, endpoint) where state * 1 > 1'),
    index('deliveries', 'by_due_time', '(endpoint, due_at) where due_at is not null'),
    index('deliveries', 'by_line', '(endpoint, line, place) where line is not null'),
    index('lanes', 'by_node', '(node) where node is not null'),
    index('lanes', 'by_due_time', '(due_at) where due_at is not null'),
    index('lanes', 'open', '(circuit_opened_at) where circuit_opened_at is not null'),
    index('wakeups', 'by_endpoint', '(endpoint)'),
    index('tasks', 'unfinished', '(key) where finished_at is null'),
  ];
}

const COMMIT_V1_PARAMETERS = `p_now bigint, p_node text, p_epoch int, p_routing_version bigint, p_tally text, p_wakeups bigint[], p_data bytea,
  e_key bigint[], e_tenant text[], e_type text[], e_idempotency text[], e_ordering text[], e_start int[], e_size int[],
  d_event bigint[], d_endpoint bigint[], d_tenant text[], d_line text[], d_index int[],
  s_event bigint[], s_endpoint bigint[], s_was_state int[], s_was_attempts int[], s_line text[], s_state int[],
  s_due_at bigint[], s_reason text[], s_record text[], s_code int[], s_error text[]`;

const V1_IS_PENDING = 's.state between 1 and 3';
const V1_IS_INLINE = '(s.was_attempts = 0 and s.state = 0 and length(s.record) <= 512)';

const COMMIT_V1_STATEMENTS: CommitStatements = {
  insertEvents: `
  insert into surehook.events (key, tenant, type, idempotency_key, ordering_key, data)
  select e.key, e.tenant, e.type, e.idempotency_key, e.ordering_key, substring(p_data from e.start for e.size)
  from (select unnest(e_key) key, unnest(e_tenant) tenant, unnest(e_type) type, unnest(e_idempotency) idempotency_key,
               unnest(e_ordering) ordering_key, unnest(e_start) as start, unnest(e_size) size) e`,
  settle: `with s as (
      select unnest(s_event) event, unnest(s_endpoint) endpoint, unnest(s_was_state) was_state,
             unnest(s_was_attempts) was_attempts, unnest(s_state) state, unnest(s_due_at) due_at,
             unnest(s_reason) reason, unnest(s_record) record, unnest(s_code) code, unnest(s_error) error
    ), logged as (
      insert into surehook.attempts (event, endpoint, number, record)
      select event, endpoint, was_attempts + 1, record from s where record is not null and not ${V1_IS_INLINE}
      on conflict do nothing
    )
    update surehook.deliveries d set
      state = s.state, due_at = s.due_at, reason = s.reason,
      ended_at = case when not ${V1_IS_PENDING} then p_now end,
      line = case when ${V1_IS_PENDING} then d.line end,
      place = case when ${V1_IS_PENDING} then d.place end,
      attempt_count = d.attempt_count + (s.record is not null)::int,
      last_response_code = case when s.record is null then d.last_response_code else s.code end,
      last_error = case when s.record is null then d.last_error else s.error end,
      first_attempt = case when ${V1_IS_INLINE} then s.record else d.first_attempt end
    from s, lateral (
      -- The limit makes this one index look-up a row, whatever the planner believes of the table's size.
      select ctid from surehook.deliveries
      where event = s.event and endpoint = s.endpoint and state = s.was_state and attempt_count = s.was_attempts
      limit 1
    ) found_row
    where d.ctid = found_row.ctid`,
};

const POSTGRES_EXTRAS = [
  'create sequence surehook.place',
  // Compressing a payload costs more than the rest of its delivery.
  'alter table surehook.events alter data set storage external',
  'alter table surehook.deliveries set (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 20000)',
  // Truncating a table that has emptied locks out its writers.
  'alter table surehook.wakeups set (vacuum_truncate = false)',
  'alter table surehook.tallies set (vacuum_truncate = false)',
  createCommitFunction('commit_v1', COMMIT_V1_PARAMETERS, COMMIT_V1_STATEMENTS),
];

export const engine: Migration = {
  name: 'engine',
  tables: [
    ...['meta', 'sequences', 'endpoints', 'events', 'deliveries', 'attempts'],
    ...['nodes', 'leases', 'lanes', 'wakeups', 'tasks', 'tallies'],
  ],
  up: (ddl) => [
    ...createTables(ddl),
    ...createIndexes(ddl),
    `insert into ${ddl.table('meta')} values ('store_tag', '${randomBytes(4).toString('hex')}')`,
    `insert into ${ddl.table('sequences')} values ('routing_version', 0), ('place', 0)`,
    ...(ddl.dialect === 'postgres' ? POSTGRES_EXTRAS : []),
  ],
  down: ({ dialect }) =>
    dialect === 'postgres' ? ['drop function surehook.commit_v1', 'drop sequence surehook.place'] : [],
};
