import type { Key } from '../common/keys.js';
import type { Session, Transaction } from './sql/database.js';
import type { TaskRow } from './sql/schema.js';

export async function insertTask({ db }: Session, task: TaskRow): Promise<void> {
  await db.insertInto('tasks').values(task).execute();
}

export function findTask({ db }: Session, key: Key): Promise<TaskRow | undefined> {
  return db.selectFrom('tasks').selectAll().where('key', '=', key).executeTakeFirst();
}

export type TaskSummary = Pick<TaskRow, 'key' | 'kind' | 'tenant'>;

/** Oldest first. */
export function listUnfinishedTasks({ db }: Session, kinds: string[]): Promise<TaskSummary[]> {
  const unfinished = db.selectFrom('tasks').where('finished_at', 'is', null).where('kind', 'in', kinds);
  return unfinished.select(['key', 'kind', 'tenant']).orderBy('key').execute();
}

export async function countUnfinishedTasks({ db }: Session, kind: string, tenant: string): Promise<number> {
  const unfinished = db.selectFrom('tasks').where('finished_at', 'is', null).where('kind', '=', kind);
  const count = unfinished.where('tenant', '=', tenant).select((all) => all.fn.countAll<number>().as('count'));
  return (await count.executeTakeFirstOrThrow()).count;
}

/** A task that has ended before its last step still has its progress. */
export function hasFailed({ finished_at, progress }: TaskRow): boolean {
  return finished_at !== null && progress !== 'null';
}

export async function failTask({ db }: Session, key: Key, now: number): Promise<void> {
  const unfinished = db.updateTable('tasks').where('key', '=', key).where('finished_at', 'is', null);
  await unfinished.set({ finished_at: now }).execute();
}

/** Nothing if it has finished, or if another node is in the middle of a step. */
export function lockTask({ db }: Transaction, key: Key): Promise<TaskRow | undefined> {
  const query = db.selectFrom('tasks').selectAll().where('key', '=', key).where('finished_at', 'is', null);
  return query.forUpdate().skipLocked().executeTakeFirst();
}

/** Of the unfinished tasks of this kind. */
export async function listProgress({ db }: Session, kind: string): Promise<string[]> {
  const unfinished = db.selectFrom('tasks').where('finished_at', 'is', null).where('kind', '=', kind);
  return (await unfinished.select('progress').execute()).map(({ progress }) => progress);
}

export async function saveTask({ db }: Transaction, { key, progress, done, finished_at }: TaskRow): Promise<void> {
  await db.updateTable('tasks').set({ progress, done, finished_at }).where('key', '=', key).execute();
}
