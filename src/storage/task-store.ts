import type { Key } from '../common/keys.js';
import type { Session, Transaction } from './database.js';
import type { TaskRow } from './schema.js';

export async function insertTask({ db }: Session, task: TaskRow): Promise<void> {
  await db.insertInto('tasks').values(task).execute();
}

export function findTask({ db }: Session, key: Key): Promise<TaskRow | undefined> {
  return db.selectFrom('tasks').selectAll().where('key', '=', key).executeTakeFirst();
}

export async function listUnfinishedTasks({ db }: Session, kinds: string[], limit: number): Promise<Key[]> {
  const query = db.selectFrom('tasks').select('key').where('finished_at', 'is', null).where('kind', 'in', kinds);
  return (await query.orderBy('key').limit(limit).execute()).map((task) => task.key);
}

/** Nothing if it has finished, or if another node is in the middle of a step. */
export function lockTask({ db }: Transaction, key: Key): Promise<TaskRow | undefined> {
  const query = db.selectFrom('tasks').selectAll().where('key', '=', key).where('finished_at', 'is', null);
  return query.forUpdate().skipLocked().executeTakeFirst();
}

export async function saveTask({ db }: Transaction, { key, progress, done, finished_at }: TaskRow): Promise<void> {
  await db.updateTable('tasks').set({ progress, done, finished_at }).where('key', '=', key).execute();
}
