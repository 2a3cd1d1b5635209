import { databaseUnavailable } from '../../common/errors.js';
import type { Key } from '../../common/keys.js';
import {
  type Ahead,
  type Commit,
  type CommitColumns,
  type CommitResult,
  MOST_AHEAD,
  PLACES_PER_COMMIT,
  toColumns,
  type Verdict,
} from '../queue/commit.js';
import type { QueryAnswer } from '../sql/database.js';
import { ERASED_TENANT, State } from '../sql/schema.js';
import { bigints, ints, texts } from './binary-arrays.js';
import { STORE_NOT_WHOLE } from './server-guard.js';

/** After `select`: has this transaction wait for the disk, even on a server that is set not to. */
export const WAIT_FOR_DISK = `set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`;

/** The statements in which the function's versions differ. */
export interface CommitStatements {
  /** Its events are `e`, so that an order can follow. */
  insertEvents: string;
  /** The last of them updates one row for each settlement. */
  settle: string;
}

const IS_PENDING = `s.state between ${State.fresh} and ${State.blocked}`;

export const COMMIT_STATEMENTS: CommitStatements = {
  insertEvents: `
  insert into surehook.events (key, tenant, type, idempotency_key, ordering_key, attributes, stored_after, data)
  select e.key, e.tenant, e.type, e.idempotency_key, e.ordering_key, e.attributes,
         (select pg_sequence_last_value('surehook.place')), substring(p_data from e.start for e.size)
  from (select unnest(e_key) key, unnest(e_tenant) tenant, unnest(e_type) type, unnest(e_idempotency) idempotency_key,
               unnest(e_ordering) ordering_key, unnest(e_attributes) attributes, unnest(e_start) as start,
               unnest(e_size) size) e`,
  settle: `if s_record is not null then
      insert into surehook.attempts (event, endpoint, number, record)
      select * from (select unnest(s_event), unnest(s_endpoint), unnest(s_was_attempts) + 1, unnest(s_record) record) s
      where record is not null on conflict do nothing;
    end if;
    update surehook.deliveries d set
      state = s.state, due_at = s.due_at, reason = s.reason, attempt_count = d.attempt_count + s.is_attempt,
      ended_at = case when not ${IS_PENDING} then p_now end,
      line = case when ${IS_PENDING} then d.line end,
      place = case when ${IS_PENDING} then d.place end,
      last_response_code = case when s.is_attempt = 0 then d.last_response_code else s.code end,
      last_error = case when s.is_attempt = 0 then d.last_error else s.error end,
      first_attempt = coalesce(s.first_attempt, d.first_attempt)
    from (
      select unnest(s_event) event, unnest(s_endpoint) endpoint, unnest(s_was_state) was_state,
             unnest(s_was_attempts) was_attempts, unnest(s_state) state, unnest(s_due_at) due_at, unnest(s_reason) reason,
             unnest(s_is_attempt) is_attempt, unnest(s_first_attempt) first_attempt, unnest(s_code) code,
             unnest(s_error) error
    ) s, lateral (
      -- The limit makes this one index look-up a row, whatever the planner believes of the table's size.
      select ctid from surehook.deliveries
      where event = s.event and endpoint = s.endpoint and state = s.was_state and attempt_count = s.was_attempts
      limit 1
    ) found_row
    where d.ctid = found_row.ctid`,
};

/**
 * The PostgreSQL form of a `Commit`. As a function it takes one round trip, and it keeps its plans and planner settings
 * behind a pooler, where prepared statements and `set` do not last. Running nodes call it by name, so a change to it
 * needs a new name and a migration, and must leave the text of the released ones as it is.
 */
export function createCommitFunction(
  name: string,
  parameters: string,
  { insertEvents, settle }: CommitStatements,
): string {
  return `
create function surehook.${name}(
  ${parameters},
  out verdict text, out routing_version bigint, out unblocked bigint[], out ahead text[]
) language plpgsql
set plan_cache_mode = force_generic_plan set jit = off set lock_timeout = '250ms'
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  first_place bigint;
  settled int;
begin
  perform ${WAIT_FOR_DISK};
  select value into routing_version from surehook.sequences where name = 'routing_version';
  if p_node is not null then
    perform from surehook.nodes where id = p_node and epoch = p_epoch for key share;
    if not found then verdict := 'fenced'; return; end if;
  end if;

  if e_key is not null then
    -- The database has gone back in time, unless the caller's snapshot is merely older than the routes.
    if routing_version < p_routing_version and current_setting('transaction_isolation') = 'read committed' then
      verdict := 'stale_routes'; return;
    end if;
    if routing_version > p_routing_version then
      perform from (select tenant from surehook.endpoints where version > p_routing_version offset 0) changed
      where changed.tenant = '${ERASED_TENANT}' or changed.tenant = any(e_tenant) limit 1;
      if found then verdict := 'stale_routes'; return; end if;
    end if;
    if e_idempotency is null then
      ${insertEvents};
    else
      -- One order for all nodes, so that two commits with the same keys cannot deadlock.
      ${insertEvents} order by e.idempotency_key collate "C", e.tenant collate "C";
    end if;
  end if;

  if d_event is not null then
    if d_line is not null then first_place := nextval('surehook.place') * ${PLACES_PER_COMMIT}; end if;
    insert into surehook.deliveries (event, endpoint, tenant, state, line, place)
    select unnest(d_event), unnest(d_endpoint), unnest(d_tenant), ${State.fresh}, unnest(d_line),
           first_place + unnest(d_index);
  end if;

  if p_wakeups is not null then
    insert into surehook.wakeups (endpoint, nudge, created_at) select unnest(p_wakeups), 0, p_now;
  end if;

  if s_event is not null then
    ${settle};
    get diagnostics settled = row_count;
    if settled < cardinality(s_event) then raise no_data_found; end if;
  end if;

  if s_line is not null then
    with moved as (
      update surehook.deliveries d set state = ${State.fresh}
      from (select distinct unnest(s_endpoint) endpoint, unnest(s_line) line) l, lateral (
        select ctid, state from surehook.deliveries where endpoint = l.endpoint and line = l.line order by place limit 1
      ) head
      where d.ctid = head.ctid and head.state = ${State.blocked}
      returning d.endpoint
    )
    select array_agg(distinct endpoint) into unblocked from moved;
  end if;

  if d_line is not null and p_node is not null then
    ahead := array(
      select (select string_agg(event::text, ',') from (
        select event from surehook.deliveries where endpoint = d.endpoint and line = d.line
          and place < first_place + d.index order by place desc limit ${MOST_AHEAD}) nearest)
      from (select unnest(d_endpoint) endpoint, unnest(d_line) line, unnest(d_index) index) d);
  end if;

  if p_tally is not null then insert into surehook.tallies (at, counts) values (p_now, p_tally); end if;
  verdict := 'committed';
exception
  when unique_violation then verdict := 'key_taken';
  when no_data_found then verdict := 'outdated';
  when lock_not_available or deadlock_detected then verdict := 'busy';
end
$$`;
}

/** Where each payload starts in the data of all, counted from 1. */
function startsOf(sizes: number[]): number[] {
  let end = 1;
  return sizes.map((size) => {
    end += size;
    return end - size;
  });
}

/** Each as it is declared, with its value. Those of `e_`, `d_` and `s_` are the columns of events, deliveries and settlements. */
const PARAMETERS = Object.entries<(commit: CommitColumns) => unknown>({
  'p_now bigint': ({ now }) => now,
  'p_node text': ({ fence }) => fence?.node,
  'p_epoch int': ({ fence }) => fence?.epoch,
  'p_routing_version bigint': ({ routingVersion }) => routingVersion,
  'p_tally text': ({ tally }) => tally,
  'p_wakeups bigint[]': ({ wakeups }) => bigints(wakeups),
  'p_data bytea': ({ data }) => data,
  'e_key bigint[]': ({ keys }) => bigints(keys),
  'e_tenant text[]': ({ events }) => texts(events.tenant),
  'e_type text[]': ({ events }) => texts(events.type),
  'e_idempotency text[]': ({ events }) => texts(events.idempotencyKey),
  'e_ordering text[]': ({ events }) => texts(events.orderingKey),
  'e_attributes text[]': ({ events }) => texts(events.attributes),
  'e_start int[]': ({ events }) => ints(startsOf(events.size)),
  'e_size int[]': ({ events }) => ints(events.size),
  'd_event bigint[]': ({ deliveries, keys }) => bigints(deliveries.events.map((event) => keys[event] as bigint)),
  'd_endpoint bigint[]': ({ deliveries }) => bigints(deliveries.endpoints),
  'd_tenant text[]': ({ deliveries, events }) =>
    texts(deliveries.events.map((event) => events.tenant[event] as string)),
  'd_line text[]': ({ deliveries }) => texts(deliveries.orderingKeys),
  'd_index int[]': ({ deliveries: { events, orderingKeys } }) =>
    ints(events.map((event, i) => (orderingKeys[i] === null ? null : event))),
  's_event bigint[]': ({ settlements }) => bigints(settlements.event),
  's_endpoint bigint[]': ({ settlements }) => bigints(settlements.endpoint),
  's_was_state int[]': ({ settlements }) => ints(settlements.wasState),
  's_was_attempts int[]': ({ settlements }) => ints(settlements.wasAttempts),
  's_line text[]': ({ settlements }) => texts(settlements.orderingKey),
  's_state int[]': ({ settlements }) => ints(settlements.state),
  's_due_at bigint[]': ({ settlements }) => bigints(settlements.dueAt),
  's_reason text[]': ({ settlements }) => texts(settlements.reason),
  's_is_attempt int[]': ({ settlements }) => ints(settlements.isAttempt),
  's_first_attempt text[]': ({ settlements }) => texts(settlements.firstAttempt),
  's_record text[]': ({ settlements }) => texts(settlements.record),
  's_code int[]': ({ settlements }) => ints(settlements.responseCode),
  's_error text[]': ({ settlements }) => texts(settlements.error),
});

/** For the migration that creates the function. */
export const COMMIT_PARAMETERS = PARAMETERS.map(([declaration]) => declaration).join(', ');
const CALL = `select * from surehook.commit_v2(${PARAMETERS.map((_, i) => `$${i + 1}`).join()})`;

export async function callCommit(
  run: (sql: string, parameters: unknown[]) => Promise<QueryAnswer>,
  commit: Commit,
): Promise<CommitResult> {
  const columns = toColumns(commit);
  const values = PARAMETERS.map(([, pick]) => pick(columns));
  const { rows } = await run(CALL, values);
  const row = rows[0] as {
    verdict: Verdict;
    routing_version: number | null;
    unblocked: Key[] | null;
    ahead: Ahead[] | null;
  };
  if (row.routing_version === null) throw databaseUnavailable(STORE_NOT_WHOLE, undefined);
  return {
    verdict: row.verdict,
    routingVersion: row.routing_version,
    unblocked: row.unblocked ?? [],
    ahead: row.ahead ?? [],
  };
}
