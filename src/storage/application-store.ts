import { hash } from 'node:crypto';
import { readMeta, writeMeta } from './meta-store.js';
import { along, type Course } from './sql/course.js';
import type { Session, Transaction } from './sql/database.js';
import { isAmong } from './sql/query-builder.js';
import type { ApplicationRow } from './sql/schema.js';

export type { ApplicationRow };

export function findApplication(
  { db }: Session,
  column: 'id' | 'uid',
  value: string,
): Promise<ApplicationRow | undefined> {
  return db.selectFrom('applications').selectAll().where(column, '=', value).executeTakeFirst();
}

export function applicationsOf(session: Session, tenants: string[]): Promise<ApplicationRow[]> {
  const isTheirs = isAmong(session, 'tenant', tenants, 'texts');
  return session.db.selectFrom('applications').selectAll().where(isTheirs).execute();
}

/** One more than the limit, if there are that many. */
export function listApplications({ db }: Session, course: Course): Promise<ApplicationRow[]> {
  return along(db.selectFrom('applications').selectAll(), 'key', course).execute();
}

export async function insertApplication({ db }: Transaction, row: ApplicationRow): Promise<void> {
  await db.insertInto('applications').values(row).execute();
}

export async function updateApplication({ db }: Transaction, { key, uid, updated_at }: ApplicationRow): Promise<void> {
  await db.updateTable('applications').set({ uid, updated_at }).where('key', '=', key).execute();
}

export function deleteApplicationOf({ db }: Transaction, tenant: string): Promise<ApplicationRow | undefined> {
  return db.deleteFrom('applications').where('tenant', '=', tenant).returningAll().executeTakeFirst();
}

/** It outlasts an erasure, so it does not hold the id itself. */
function markOf(svixId: string): string {
  return `imported:${hash('sha256', svixId)}`;
}

/** Kept for good, so that a later import can tell what was deleted here from what it has yet to bring. */
export function noteImported(tx: Transaction, svixId: string): Promise<void> {
  return writeMeta(tx, markOf(svixId), '');
}

export async function wasImported(session: Session, svixId: string): Promise<boolean> {
  return (await readMeta(session, markOf(svixId))) !== undefined;
}
