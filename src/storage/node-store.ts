import { type AliasedExpression, type RawBuilder, sql } from 'kysely';
import { LEAST_STEP_MS, SECOND } from '../common/clock.js';
import type { Fence } from './queue/commit.js';
import { SERVED } from './requirements.js';
import type { Session, Transaction } from './sql/database.js';
import { databaseNow, isAmong } from './sql/query-builder.js';
import type { NodeRow } from './sql/schema.js';

export const LEASE_MS = 9 * SECOND;

export interface ClusterNode extends NodeRow {
  /** It has not shown yet that it knows of a step back of the database's clock. */
  isAhead: boolean;
  /** By the database's clock, it has not been renewed within the last `LEASE_MS`. */
  expired: boolean;
  leases: string[];
}

export interface Renewal {
  /** By the database's clock. */
  at: number;
  expiresAt: number;
  /** Tells the table of nodes from one that a restore has put in its place. */
  table: number;
  /** When the database's server started. */
  server: string;
}

function tableId({ dialect }: Session): RawBuilder<number> {
  return dialect === 'postgres' ? sql`tableoid::bigint` : sql`0`;
}

function serverStart({ dialect }: Session): AliasedExpression<string, 'server'> {
  return (dialect === 'postgres' ? sql<string>`pg_postmaster_start_time()::text` : sql.lit('')).as('server');
}

/** Gives nothing if the slot is taken. */
export async function insertNode(
  session: Session,
  node: Pick<NodeRow, 'id' | 'slot' | 'role' | 'host'>,
): Promise<Renewal | undefined> {
  const now = databaseNow(session);
  const row = await session.db
    .insertInto('nodes')
    .values({
      ...node,
      serves: JSON.stringify(SERVED),
      epoch: 0,
      draining: 0,
      started_at: now,
      expires_at: sql`${now} + ${LEASE_MS}`,
    })
    .onConflict((conflict) => conflict.doNothing())
    .returning(['expires_at', tableId(session).as('table'), serverStart(session)])
    .executeTakeFirst();
  return row && { at: row.expires_at - LEASE_MS, expiresAt: row.expires_at, table: row.table, server: row.server };
}

/**
 * Gives nothing if the node has been removed or the database has lost its last renewal. A node whose `ownTime` is ahead
 * is renewed by that, and so stays `isAhead`: it may never hear this answer.
 */
export async function renewNode(
  session: Session,
  id: string,
  isDraining: boolean,
  last: Renewal,
  ownTime: number,
): Promise<Renewal | undefined> {
  const [now, own] = [databaseNow(session), sql`cast(${ownTime} as bigint)`];
  const from = sql`case when ${own} - ${now} >= ${LEAST_STEP_MS} then ${own} else ${now} end`;
  const row = await session.db
    .updateTable('nodes')
    .set({ expires_at: sql`${from} + ${LEASE_MS}`, draining: isDraining ? 1 : 0 })
    .where('id', '=', id)
    .where('expires_at', '>=', last.expiresAt)
    // A renewal whose answer was lost has moved it a little. Only a restore moves it further.
    .where('expires_at', '<=', last.expiresAt + LEASE_MS)
    .where(tableId(session), '=', last.table)
    .returning(['expires_at', now.as('at'), serverStart(session)])
    .executeTakeFirst();
  return row && { at: row.at, expiresAt: row.expires_at, table: last.table, server: row.server };
}

/** False if another node has that slot. */
export async function moveNode({ db }: Session, id: string, slot: number): Promise<boolean> {
  const holder = db.selectFrom('nodes').select('id').where('slot', '=', slot);
  const update = db.updateTable('nodes').set({ slot }).where('id', '=', id).returning('id');
  return (await update.where(({ not, exists }) => not(exists(holder))).execute()).length > 0;
}

/** Waits for writes under the old epoch to end, and keeps later ones out. False if the node has been removed. */
export async function raiseEpoch({ db }: Session, { node, epoch }: Fence): Promise<boolean> {
  const update = db.updateTable('nodes').set({ epoch }).where('id', '=', node).where('epoch', '<=', epoch);
  return (await update.returning('id').execute()).length > 0;
}

/** Selecting this marks the transaction as the node's, for `endTransactionsOf`. */
function signedBy({ dialect }: Transaction, node: string): AliasedExpression<string, 'signed'> {
  const signing = sql<string>`set_config('application_name', ${node}, true)`;
  return (dialect === 'postgres' ? signing : sql.val(node)).as('signed');
}

/** A node that froze in the middle of sending or receiving keeps its locks, and no timeout applies to it. */
export async function endTransactionsOf({ db, dialect }: Session, nodes: string[]): Promise<void> {
  if (dialect !== 'postgres') return;
  await sql`select pg_terminate_backend(pid) from pg_stat_activity
    where application_name = any(${nodes}) and datname = current_database() and usename = current_user`.execute(db);
}

/** While `tx` lasts, the node cannot be removed and its epoch cannot change. */
export async function holdFence(tx: Transaction, { node, epoch }: Fence): Promise<boolean> {
  const query = tx.db.selectFrom('nodes').select(signedBy(tx, node)).where('id', '=', node).where('epoch', '=', epoch);
  return (await query.forKeyShare().execute()).length > 0;
}

export async function listNodes(session: Session): Promise<ClusterNode[]> {
  const rows = await session.db
    .selectFrom('nodes')
    .leftJoin('leases', 'leases.node', 'nodes.id')
    .selectAll('nodes')
    .select(['leases.name as lease', databaseNow(session).as('now')])
    .orderBy('nodes.started_at')
    .execute();
  const nodes = new Map<string, ClusterNode>();
  for (const { lease, now, ...row } of rows) {
    const isAhead = row.expires_at - now >= LEASE_MS + LEAST_STEP_MS;
    const expired = session.isShared && (isAhead || row.expires_at < now);
    const node = nodes.get(row.id) ?? { ...row, isAhead, expired, leases: [] };
    nodes.set(row.id, node);
    if (lease !== null) node.leases.push(lease);
  }
  return [...nodes.values()];
}

/** Frees all that these nodes held. Given how they were `seen`, it spares those that have renewed or are writing. */
export async function removeNodes(tx: Transaction, ids: string[], seen: 'all' | NodeRow[]): Promise<void> {
  // The heartbeat calls this, and must not wait.
  if (tx.dialect === 'postgres') await tx.query("set local lock_timeout = '1s'");
  const now = databaseNow(tx);
  const isChosen = isAmong(tx, 'id', ids, 'texts');
  const chosen = tx.db.selectFrom('nodes').select(['id', 'expires_at']).where(isChosen).forUpdate();
  const locked = await (seen === 'all' ? chosen : chosen.skipLocked()).execute();
  const isAsSeen = ({ id, expires_at }: Pick<NodeRow, 'id' | 'expires_at'>): boolean =>
    seen === 'all' || seen.some((was) => was.id === id && was.expires_at === expires_at);
  const gone = locked.filter(isAsSeen).map((node) => node.id);
  if (gone.length === 0) return;
  await tx.db.deleteFrom('nodes').where('id', 'in', gone).execute();
  await tx.db.deleteFrom('leases').where('node', 'in', gone).execute();
  const freed = { node: null, due_at: now, active_until: now };
  await tx.db.updateTable('lanes').set(freed).where('node', 'in', gone).execute();
}

/** Call it under `holdFence`, so that no lease outlives its node. */
export async function acquireLease(tx: Transaction, name: string, node: string): Promise<boolean> {
  const insert = tx.db.insertInto('leases').values({ name, node });
  await insert.onConflict((conflict) => conflict.doNothing()).execute();
  return holdLease(tx, name, node);
}

/** While `tx` lasts, the lease cannot pass to another node. */
export async function holdLease(tx: Transaction, name: string, node: string): Promise<boolean> {
  const query = tx.db.selectFrom('leases').select(signedBy(tx, node)).where('name', '=', name).where('node', '=', node);
  return (await query.forKeyShare().execute()).length > 0;
}

export async function releaseLease({ db }: Session, name: string, node: string): Promise<void> {
  await db.deleteFrom('leases').where('name', '=', name).where('node', '=', node).execute();
}
