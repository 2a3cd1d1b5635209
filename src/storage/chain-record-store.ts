// The deduplication records of Soroban sources.
import { sql } from 'kysely';
import type { Key } from '../common/keys.js';
import type { Session, Transaction } from './database.js';
import { isAmong } from './query-builder.js';

/** A source, between two resets. */
export interface SourceEpoch {
  key: Key;
  epoch: number;
}

export interface ChainRecord {
  epoch: number;
  event_id: string;
  stored_at: number;
}

/** Gives the ids that had no record yet. */
export async function insertRecords(
  tx: Transaction,
  { key, epoch }: SourceEpoch,
  ids: string[],
  now: number,
): Promise<Set<string>> {
  const rows =
    tx.dialect === 'postgres'
      ? sql`select ${key}::bigint, ${epoch}::int, ${now}::bigint, unnest(${`{${ids.join()}}`}::text[])`
      : sql`select ${key}, ${epoch}, ${now}, value from json_each(${JSON.stringify(ids)}) where true`;
  const inserted = await tx.db
    .insertInto('soroban_records')
    .columns(['source', 'epoch', 'stored_at', 'event_id'])
    .expression(rows)
    .onConflict((conflict) => conflict.doNothing())
    .returning('event_id')
    .execute();
  return new Set(inserted.map((row) => row.event_id));
}

export async function deleteRecords(tx: Transaction, { key, epoch }: SourceEpoch, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const ofEpoch = tx.db.deleteFrom('soroban_records').where('source', '=', key).where('epoch', '=', epoch);
  await ofEpoch.where(isAmong(tx, 'event_id', ids, 'texts')).execute();
}

export function readFirstRecords({ db }: Session, source: Key, limit: number): Promise<ChainRecord[]> {
  const query = db.selectFrom('soroban_records').select(['epoch', 'event_id', 'stored_at']);
  return query.where('source', '=', source).orderBy('epoch').orderBy('event_id').limit(limit).execute();
}

/** `first` and `last` are of one epoch. */
export async function deleteRecordRange(
  { db }: Transaction,
  source: Key,
  first: ChainRecord,
  last: ChainRecord,
): Promise<void> {
  const ofEpoch = db.deleteFrom('soroban_records').where('source', '=', source).where('epoch', '=', first.epoch);
  await ofEpoch.where('event_id', '>=', first.event_id).where('event_id', '<=', last.event_id).execute();
}
