import { type Expression, type SqlBool, sql } from 'kysely';
import type { Key } from '../../common/keys.js';
import { merged } from '../../common/merged.js';
import { isUnservable } from '../requirements.js';
import type { Session, Transaction } from '../sql/database.js';
import { IS_PENDING_BY_ENDPOINT, inIndexOrder, isStateByEndpoint, oldestFirstByIndex } from '../sql/indexes.js';
import { databaseNow, isAmong, selectAmong } from '../sql/query-builder.js';
import { type HealthColumns, type LaneTable, State, WakeReason } from '../sql/schema.js';

export interface WaitingLane {
  endpoint: Key;
  node: string | null;
  since: number;
}

export interface TakenLane extends LaneTable {
  wakeReason: WakeReason;
  first_fresh: Key | null;
  next_retry_at: number | null;
  first_cancellation: Key | null;
}

export type SavedCondition = Pick<LaneTable, 'circuit_opened_at' | 'condition' | 'circuit_notes' | 'failing_incident'>;

/**
 * Written so that it cannot use the index by node, which would walk all of the node's lanes. Null stands for any node
 * that has locked the row.
 */
function ownedBy(node: string | null): Expression<SqlBool> {
  return node === null ? sql`true` : sql`node || '' = ${node}`;
}

export async function insertWakeups(
  tx: Transaction,
  endpoints: Key[],
  wakeReason: WakeReason,
  now: number,
): Promise<void> {
  const rows = endpoints.map((endpoint) => ({ endpoint, nudge: wakeReason, created_at: now }));
  if (rows.length > 0) await tx.db.insertInto('wakeups').values(rows).execute();
}

/** Lanes that have been woken, if this node or none owns them, and unowned lanes that are due and that it can serve. */
export function findWaitingLanes(session: Session, node: string, now: number, limit: number): Promise<WaitingLane[]> {
  const { db } = session;
  const woken = db
    .selectFrom('wakeups')
    .select((row) => [
      'endpoint',
      row.selectFrom('lanes').select('node').whereRef('lanes.endpoint', '=', 'wakeups.endpoint').as('node'),
      row.fn.min('created_at').as('since'),
    ])
    .groupBy('endpoint');
  const due = db
    .selectFrom('lanes')
    .select(['endpoint', 'node', 'due_at as since'])
    .where('due_at', '<=', now)
    .where((row) => row.not(isUnservable(session, 'lanes.endpoint')))
    .$narrowType<{ since: number }>();
  return db
    .selectFrom(woken.unionAll(due).as('waiting'))
    .selectAll()
    .where((row) => row.or([row('node', 'is', null), row('node', '=', node)]))
    .limit(limit)
    .execute();
}

export async function lanesOwnedBy({ db }: Session, node: string): Promise<Key[]> {
  const lanes = await db.selectFrom('lanes').select('endpoint').where('node', '=', node).execute();
  return lanes.map((lane) => lane.endpoint);
}

/** Leaves the free ones that this node cannot serve due for a node that can, so that their wake-ups do not pile up. */
async function leaveUnservable(tx: Transaction, endpoints: Key[]): Promise<void> {
  const free = selectAmong(tx, 'lanes', 'endpoint', endpoints).select('endpoint').where('node', 'is', null);
  const rows = await free.where(isUnservable(tx, 'lanes.endpoint')).forUpdate().skipLocked().execute();
  if (rows.length === 0) return;
  const left = rows.map((row) => row.endpoint);
  const isLeft = isAmong(tx, 'endpoint', left);
  const now = databaseNow(tx);
  await tx.db.deleteFrom('wakeups').where(isLeft).where('nudge', '=', WakeReason.work).execute();
  await tx.db
    .updateTable('lanes')
    .set({ due_at: now })
    .where(isLeft)
    .where((row) => row.or([row('due_at', 'is', null), row('due_at', '>', now)]))
    .execute();
}

/** Takes those of these lanes that are free and that it can serve, and tells what waits in each that the node now owns. */
export async function takeLanes(tx: Transaction, node: string, endpoints: Key[]): Promise<TakenLane[]> {
  const chosen = selectAmong(tx, 'lanes', 'endpoint', endpoints);
  const free = chosen.select('endpoint').where('node', 'is', null).forUpdate().skipLocked();
  const servable = free.where((row) => row.not(isUnservable(tx, 'lanes.endpoint')));
  await tx.db.updateTable('lanes').set({ node, due_at: null }).where('endpoint', 'in', servable).execute();

  // Wake-ups go before the look at the deliveries: work committed after it leaves a wake-up behind.
  const owned = chosen.where(ownedBy(node));
  const consume = tx.db.deleteFrom('wakeups').where('endpoint', 'in', owned.select('endpoint'));
  const reasons = new Map<Key, WakeReason>();
  for (const { endpoint, nudge } of await consume.where('nudge', '>', WakeReason.work).returningAll().execute()) {
    if (nudge > (reasons.get(endpoint) ?? WakeReason.work)) reasons.set(endpoint, nudge);
  }
  await consume.where('nudge', '=', WakeReason.work).execute();

  const surveyed = owned.selectAll().select((lane) => {
    const deliveries = lane.selectFrom('deliveries').whereRef('deliveries.endpoint', '=', 'lanes.endpoint').limit(1);
    const fresh = deliveries.where(isStateByEndpoint(State.fresh)).orderBy('event', oldestFirstByIndex);
    const retries = deliveries.where('deliveries.due_at', 'is not', null).orderBy('deliveries.due_at');
    const requests = lane.selectFrom('cancellations').whereRef('cancellations.endpoint', '=', 'lanes.endpoint');
    return [
      fresh.select('event').as('first_fresh'),
      retries.select('deliveries.due_at').as('next_retry_at'),
      requests.select('event').limit(1).as('first_cancellation'),
    ];
  });
  const lanes = await inIndexOrder(tx, () => surveyed.execute());
  if (lanes.length < endpoints.length) await leaveUnservable(tx, endpoints);
  return lanes.map((lane) => merged(lane, { wakeReason: reasons.get(lane.endpoint) ?? WakeReason.work }));
}

export async function releaseLanes(
  tx: Transaction,
  node: string,
  endpoints: Key[],
  times: Pick<LaneTable, 'due_at' | 'active_until'>,
): Promise<void> {
  const release = tx.db.updateTable('lanes').set({ node: null, ...times });
  const isChosen = isAmong(tx, 'endpoint', endpoints);
  await release.where(isChosen).where(ownedBy(node)).execute();
}

export async function saveCondition(
  { db }: Transaction,
  node: string | null,
  endpoint: Key,
  saved: SavedCondition,
): Promise<void> {
  await db.updateTable('lanes').set(saved).where('endpoint', '=', endpoint).where(ownedBy(node)).execute();
}

/** An endpoint's pending deliveries are counted up to this. */
export const MOST_COUNTED = 1000;

export async function saveHealth(
  tx: Transaction,
  node: string | null,
  rows: (HealthColumns & { endpoint: Key })[],
): Promise<void> {
  const json = JSON.stringify(rows);
  const given = tx.dialect === 'postgres' ? sql`jsonb_array_elements(${json}::text::jsonb)` : sql`json_each(${json})`;
  const field = (name: string) => sql<number>`cast(given.value ->> ${sql.lit(name)} as bigint)`;
  // An attempt that outlasts an erasure must not bring a type back.
  const status = tx.db.selectFrom('endpoints').select('status').where(sql<boolean>`key = endpoint`);
  await tx.db
    .updateTable('lanes')
    .from(given.as('given'))
    .set({
      failures: field('failures'),
      failing_since: field('failing_since'),
      last_success_at: field('last_success_at'),
      last_success_type: sql`case when ${status} <> 'deleted' then given.value ->> 'last_success_type' end`,
    })
    .where('endpoint', '=', field('endpoint').$castTo<Key>())
    .where(ownedBy(node))
    .execute();
}

export async function countBacklogs(session: Session, endpoints: Key[]): Promise<Map<Key, number>> {
  const rows = await inIndexOrder(session, ({ db }) =>
    db
      .selectFrom('lanes')
      .where(isAmong(session, 'endpoint', endpoints))
      .select((lane) => {
        const pending = lane
          .selectFrom('deliveries')
          .select('state')
          .whereRef('deliveries.endpoint', '=', 'lanes.endpoint')
          .where(IS_PENDING_BY_ENDPOINT)
          .limit(MOST_COUNTED);
        return ['endpoint', sql<number>`(select count(*) from ${pending} as pending)`.as('count')];
      })
      .execute(),
  );
  return new Map(rows.map(({ endpoint, count }) => [endpoint, count]));
}

/** Not those that are disabled or deleted, which get no attempt that could end it. */
export async function countFailingEndpoints({ db }: Session): Promise<number> {
  const failing = db
    .selectFrom('lanes')
    .innerJoin('endpoints', 'endpoints.key', 'lanes.endpoint')
    .where('failing_since', 'is not', null)
    .where('status', 'not in', ['disabled', 'deleted']);
  return (await failing.select(db.fn.countAll<number>().as('count')).executeTakeFirstOrThrow()).count;
}

/** Wake-ups pile up while no worker runs. If they do, any sample holds an old one. */
const WAKEUPS_SAMPLED = 1000;

/** Since when a wake-up, or a lane without an owner, has been waiting. It may lie ahead. */
export async function readWaitingSince({ db }: Session): Promise<number | null> {
  const wakeups = db.selectFrom('wakeups').select('created_at as since').limit(WAKEUPS_SAMPLED);
  const lanes = db.selectFrom('lanes').select('due_at as since').where('due_at', 'is not', null).orderBy('due_at');
  const both = db
    .selectFrom(lanes.limit(1).as('due'))
    .selectAll()
    .unionAll(db.selectFrom(wakeups.as('woken')).selectAll());
  const oldest = db.selectFrom(both.as('waiting')).select(sql<number | null>`min(since)`.as('since'));
  return (await oldest.executeTakeFirstOrThrow()).since;
}

export async function countOpenCircuits({ db }: Session): Promise<number> {
  const open = db.selectFrom('lanes').where('circuit_opened_at', 'is not', null);
  return (await open.select(db.fn.countAll<number>().as('count')).executeTakeFirstOrThrow()).count;
}

export async function countLanesByNode({ db }: Session): Promise<Map<string | null, number>> {
  const owned = db.selectFrom('lanes').where('node', 'is not', null).groupBy('node');
  const rows = await owned.select(['node', db.fn.countAll<number>().as('count')]).execute();
  return new Map(rows.map(({ node, count }) => [node, count]));
}
