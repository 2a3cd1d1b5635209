import type { Database, Transaction } from './database.js';
import { engine } from './migrations/001-engine.js';
import { access } from './migrations/002-access.js';
import { outbox } from './migrations/003-outbox.js';
import { soroban } from './migrations/004-soroban.js';
import { prices } from './migrations/005-prices.js';
import { rollups } from './migrations/006-rollups.js';
import { ddlFor, type Migration } from './migrations/migration.js';
import { SCHEMA, tableName } from './query-builder.js';

/** A migration's version is its position here, from 1. */
export const MIGRATIONS: readonly Migration[] = [engine, access, outbox, soroban, prices, rollups];

const MIGRATION_LOCK = 0x5375726568;

/** Waits for other nodes that are migrating, and gives the store's version. */
async function lockVersion(tx: Transaction): Promise<number> {
  if (tx.dialect === 'postgres') {
    await tx.query(`select pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    // `if not exists` would need the right to create schemas even when this one exists.
    const schemas = await tx.query('select 1 from pg_namespace where nspname = $1', [SCHEMA]);
    if (schemas.length === 0) await tx.query(`create schema ${SCHEMA}`);
  }
  const table = tableName(tx.dialect, 'migrations');
  await tx.query(`create table if not exists ${table} (version integer primary key, name text not null)`);
  return (await tx.db.selectFrom('migrations').select('version').execute()).length;
}

/** Applies what is missing, all or nothing, and gives the names. A store newer than this release is left as it is. */
export function migrate(database: Database): Promise<string[]> {
  return database.transaction(async (tx) => {
    const version = await lockVersion(tx);
    const missing = MIGRATIONS.slice(version);
    for (const [index, { name, up }] of missing.entries()) {
      for (const statement of up(ddlFor(tx.dialect))) await tx.query(statement);
      await tx.db
        .insertInto('migrations')
        .values({ version: version + index + 1, name })
        .execute();
    }
    return missing.map(({ name }) => name);
  });
}
