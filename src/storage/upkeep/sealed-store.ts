// Every column that holds sealed text, for the sake of changing the key.

import { type RawBuilder, sql } from 'kysely';
import { FINGERPRINT_LENGTH } from '../../common/encryption.js';
import type { Key } from '../../common/keys.js';
import { appliedMigrations, MIGRATIONS } from '../migrations/migrate.js';
import { addedColumns, type Migration } from '../migrations/migration.js';
import type { Session, Transaction } from '../sql/database.js';
import type { Schema } from '../sql/schema.js';

export interface SealedColumn {
  table: { [Table in keyof Schema]: Schema[Table] extends { key: unknown } ? Table : never }[keyof Schema];
  column: string;
}

export function withCoreColumns(ofFeatures: SealedColumn[]): SealedColumn[] {
  return [{ table: 'endpoints', column: 'secrets' }, ...ofFeatures, { table: 'answers', column: 'sealed' }];
}

/** Leaves out those that a migration has yet to add to this store. */
export async function presentIn(session: Session, columns: SealedColumn[]): Promise<SealedColumn[]> {
  const pending = MIGRATIONS.slice((await appliedMigrations(session)).length);
  const isAddedBy = ({ table, column }: SealedColumn, migration: Migration): boolean =>
    migration.tables.includes(table) || addedColumns(migration).includes(`${table}.${column}`);
  return columns.filter((sealed) => !pending.some((migration) => isAddedBy(sealed, migration)));
}

/** Spelled as in the index `endpoints_by_fingerprint`. */
function fingerprintIn({ column }: SealedColumn): RawBuilder<string> {
  return sql`substr(${sql.ref(column)}, 1, ${sql.lit(FINGERPRINT_LENGTH)})`;
}

/** The fingerprints of the keys that this column needs: one look-up for each, however many rows there are. */
export async function fingerprintsIn({ db }: Session, sealed: SealedColumn): Promise<string[]> {
  const fingerprint = fingerprintIn(sealed);
  const first = db.selectFrom(sealed.table).select(fingerprint.as('fingerprint')).orderBy(fingerprint).limit(1);
  const found: string[] = [];
  for (;;) {
    const row = await first.where(fingerprint, '>', found.at(-1) ?? '').executeTakeFirst();
    if (!row) return found;
    found.push(row.fingerprint);
  }
}

/** Seals anew up to `limit` values that were sealed with the key of this fingerprint. Gives how many. */
export async function resealSome(
  { db }: Transaction,
  sealed: SealedColumn,
  fingerprint: string,
  limit: number,
  reseal: (text: string) => string,
): Promise<number> {
  const { table, column } = sealed;
  // A change to an endpoint holds this row from its read to its write, and could else put the old text back.
  if (table === 'endpoints')
    await db.selectFrom('sequences').select('value').where('name', '=', 'routing_version').forUpdate().execute();
  const rows: { key: Key; text: string }[] = await db
    .selectFrom(table)
    .select(['key', sql<string>`${sql.ref(column)}`.as('text')])
    .where(fingerprintIn(sealed), '=', fingerprint)
    .limit(limit)
    .forUpdate()
    .execute();
  if (rows.length === 0) return 0;
  const cases = rows.map(({ key, text }) => sql`when cast(${key} as bigint) then ${reseal(text)}`);
  const keys = rows.map((row) => row.key);
  await db
    .updateTable(table)
    .set({ [column]: sql`case key ${sql.join(cases, sql` `)} end` })
    .where('key', 'in', keys)
    .execute();
  return rows.length;
}
