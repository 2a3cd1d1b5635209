import { sql } from 'kysely';
import { SECOND } from '../../common/clock.js';
import { StartupError } from '../../common/errors.js';
import { listNodes } from '../node-store.js';
import { type Database, SCHEMA, type Session, type Transaction, tableName } from '../sql/database.js';
import { engine } from './001-engine.js';
import { access } from './002-access.js';
import { outbox } from './003-outbox.js';
import { soroban } from './004-soroban.js';
import { prices } from './005-prices.js';
import { rollups } from './006-rollups.js';
import { resilience } from './007-resilience.js';
import { chainCoverage } from './008-chain-coverage.js';
import { growth } from './009-growth.js';
import { records } from './010-records.js';
import { catalogue } from './011-catalogue.js';
import { tenants } from './012-tenants.js';
import { applications } from './013-applications.js';
import { pull } from './014-pull.js';
import { sourceRpcs } from './015-source-rpcs.js';
import { wallets } from './016-wallets.js';
import { hashedKeys } from './017-hashed-keys.js';
import { addedColumns, alterColumns, ddlFor, indexName, type LiveIndex, type Migration } from './migration.js';

/** A migration's version is its position here, from 1. */
export const MIGRATIONS: readonly Migration[] = [
  engine,
  access,
  outbox,
  soroban,
  prices,
  rollups,
  resilience,
  chainCoverage,
  growth,
  records,
  catalogue,
  tenants,
  applications,
  pull,
  sourceRpcs,
  wallets,
  hashedKeys,
];

const MIGRATION_LOCK = 0x5375726568;
/** Writes queue behind a migration that waits for a table. So it soon gives way, before a deadlock would end one of them. */
const LOCK_WAIT = '400ms';
const LOCK_TRIES = 40;
const LOCK_PAUSE_MS = 400;
const LOCK_FAILURE = /^(55P03|40P01)$/;
const INSUFFICIENT_PRIVILEGE = '42501';

/** The names of the applied migrations, oldest first. There are more than `MIGRATIONS` if a later release has run. */
export async function appliedMigrations({ db }: Pick<Session, 'db'>): Promise<string[]> {
  try {
    return (await db.selectFrom('migrations').select('name').orderBy('version').execute()).map((row) => row.name);
  } catch (error) {
    const { code, message } = error as Error & { code?: string };
    if (code === '42P01' || message.startsWith('no such table')) return [];
    throw explain(error);
  }
}

function explain(error: unknown): unknown {
  const { code, message } = error as Error & { code?: string };
  if (code !== INSUFFICIENT_PRIVILEGE) return error;
  return new StartupError(
    `The user of SUREHOOK_DATABASE_URL must own the schema ${SCHEMA} (${message}). ` +
      `For a new store, have an administrator run: CREATE SCHEMA ${SCHEMA} AUTHORIZATION <that user>`,
  );
}

/** Waits for other nodes that are migrating, and gives the store's version. */
export async function lockVersion(tx: Transaction): Promise<number> {
  if (tx.dialect === 'postgres') {
    await tx.query(`select pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    // `if not exists` would need the right to create schemas even when this one exists.
    const schemas = await tx.query('select 1 from pg_namespace where nspname = $1', [SCHEMA]);
    if (schemas.length === 0) await tx.query(`create schema ${SCHEMA}`);
  }
  const table = tableName(tx.dialect, 'migrations');
  await tx.query(`create table if not exists ${table} (version integer primary key, name text not null)`);
  return (await appliedMigrations(tx)).length;
}

/** Applies what is missing as part of `tx`, and gives the names. A PostgreSQL store that is not new gets its `indexes` later. */
export async function migrateIn(tx: Transaction): Promise<string[]> {
  try {
    const version = await lockVersion(tx);
    const missing = MIGRATIONS.slice(version);
    const ddl = ddlFor(tx.dialect);
    const isLive = tx.dialect === 'postgres' && version > 0;
    if (isLive) await tx.query(`set local lock_timeout = '${LOCK_WAIT}'`);
    for (const [index, { name, up, columns, indexes = [] }] of missing.entries()) {
      const built = isLive ? [] : indexes.map((each) => ddl.index(each.table, each.name, each.definition));
      for (const statement of [...alterColumns(ddl, 'add', columns), ...up(ddl), ...built]) await tx.query(statement);
      await tx.db
        .insertInto('migrations')
        .values({ version: version + index + 1, name })
        .execute();
    }
    return missing.map(({ name }) => name);
  } catch (error) {
    throw explain(error);
  }
}

/**
 * Applies what is missing, all or nothing, and gives the names. A store that lacks nothing, or is newer than this
 * release, is only read: such a start waits for no lock and needs no right to create anything.
 */
export async function migrate(database: Database): Promise<string[]> {
  if ((await appliedMigrations(database)).length >= MIGRATIONS.length) return [];
  for (let tries = 1; ; tries++) {
    try {
      return await database.transaction(migrateIn);
    } catch (error) {
      if (!LOCK_FAILURE.test(((error as Error).cause as { code?: string } | undefined)?.code ?? '')) throw error;
    }
    if (tries === LOCK_TRIES) {
      throw new StartupError(
        'Cannot migrate: a long transaction, such as a backup or the building of an index, keeps a table locked. ' +
          'Nothing was changed. Try again when it has ended.',
      );
    }
    await database.clock.sleep(LOCK_PAUSE_MS);
  }
}

// `surehook migrate down`, and the checks that it shares with `surehook copy`, which also replaces tables.

/** Which rows of a table are a user's data, where a migration or an idle node writes some too. */
const IS_DATA: Record<string, string> = {
  meta: 'false',
  sequences: 'false',
  nodes: 'false',
  leases: 'false',
  price_polling: 'false',
  rollups: `counts <> '{}'`,
  tenants: 'metadata is not null',
  tenant_tallies: 'false',
  tenant_totals: 'false',
  tenant_rollups: 'false',
};

/** Those of our tables that hold data. None of them gains any while `tx` lasts. */
export async function tablesWithData(tx: Transaction, tables: string[]): Promise<string[]> {
  const found: string[] = [];
  for (const table of tables) {
    const name = tableName(tx.dialect, table);
    if (tx.dialect === 'postgres') await tx.query(`lock table ${name} in exclusive mode`);
    const rows = await tx.query(`select 1 from ${name} where ${IS_DATA[table] ?? 'true'} limit 1`);
    if (rows.length > 0) found.push(table);
  }
  return found;
}

/** The added columns that hold what a user gave. A node can work the others out again, or do without them. */
const GIVEN_COLUMNS = [
  ...['uid', 'metadata', 'imported_id', 'svix_notes'].map((column) => `endpoints.${column}`),
  ...['events.attributes', 'outbox.channels', 'outbox_rejected.channels', 'credentials.feature_flags'],
  ...['soroban_sources.rpc_secrets', 'soroban_sources.wallets'],
];

async function columnsWithData(tx: Transaction, migration: Migration): Promise<string[]> {
  const found: string[] = [];
  for (const name of addedColumns(migration).filter((each) => GIVEN_COLUMNS.includes(each))) {
    const [table, column] = name.split('.') as [string, string];
    const rows = await tx.query(`select 1 from ${tableName(tx.dialect, table)} where ${column} is not null limit 1`);
    if (rows.length > 0) found.push(name);
  }
  return found;
}

/** On SQLite, the lock on the data folder has shown this already. */
export async function refuseRunningNodes(tx: Transaction): Promise<void> {
  if (tx.dialect === 'sqlite') return;
  const hosts = (await listNodes(tx)).filter((node) => !node.expired).map((node) => node.host);
  if (hosts.length > 0) {
    throw new StartupError(
      `Surehook is running on this database, from ${[...new Set(hosts)].join(', ')}. Stop every node first.`,
    );
  }
}

export async function refuseNewerStore(session: Session): Promise<void> {
  const unknown = (await appliedMigrations(session)).slice(MIGRATIONS.length);
  if (unknown.length > 0) {
    throw new StartupError(
      `A later release has migrated this store (${unknown.join(', ')}). Use that release's command.`,
    );
  }
}

/** Undoes the newest migration and gives its name, unless that would lose data or break a running node. */
export function migrateDown(database: Database): Promise<string> {
  return database.transaction(async (tx) => {
    const version = await lockVersion(tx);
    await refuseNewerStore(tx);
    const migration = MIGRATIONS[version - 1];
    if (!migration) throw new StartupError('No migration has been applied, so there is none to undo.');
    await refuseRunningNodes(tx);
    const used = [...(await tablesWithData(tx, migration.tables)), ...(await columnsWithData(tx, migration))];
    if (used.length > 0) {
      throw new StartupError(
        `Undoing "${migration.name}" would lose the data in ${used.join(', ')}, so nothing was changed. ` +
          'To go back a release, just start it: it runs on this schema.',
      );
    }
    const ddl = ddlFor(tx.dialect);
    for (const index of migration.indexes ?? []) await tx.query(`drop index if exists ${ddl.table(indexName(index))}`);
    for (const statement of migration.down?.(ddl) ?? []) await tx.query(statement);
    for (const statement of alterColumns(ddl, 'drop', migration.columns)) await tx.query(statement);
    for (const table of migration.tables.toReversed()) await tx.query(`drop table ${ddl.table(table)}`);
    await tx.db.deleteFrom('migrations').where('version', '=', version).execute();
    return migration.name;
  });
}

// Builds the indexes that migrations leave for later. PostgreSQL's own catalogue is the only record of how far that is.

const POLL_MS = SECOND / 2;

async function isBuilt({ db }: Session, index: LiveIndex): Promise<boolean> {
  const name = `${SCHEMA}.${indexName(index)}`;
  const valid = sql`select from pg_index where indexrelid = to_regclass(${name}) and indisvalid`;
  return (await valid.execute(db)).rows.length > 0;
}

/** A build goes on after its client has died. The table of another role's build is hidden, so any of those counts. */
async function isBuildUnderWay({ db }: Session, { table }: LiveIndex): Promise<boolean> {
  const builds = sql`select from pg_stat_progress_create_index
    where datname = current_database() and coalesce(relid = to_regclass(${`${SCHEMA}.${table}`}), true)`;
  return (await builds.execute(db)).rows.length > 0;
}

/** Those of the applied migrations that are missing, being built, or left invalid by a build that failed. */
export async function unbuiltIndexes(session: Session): Promise<LiveIndex[]> {
  if (session.dialect === 'sqlite') return [];
  const applied = MIGRATIONS.slice(0, (await appliedMigrations(session)).length);
  const unbuilt: LiveIndex[] = [];
  for (const index of applied.flatMap(({ indexes = [] }) => indexes)) {
    if (!(await isBuilt(session, index))) unbuilt.push(index);
  }
  return unbuilt;
}

/** Builds them on PostgreSQL without holding up any write, however long it takes. If it throws, call it again. */
export async function buildIndexes(database: Database, indexes: LiveIndex[], signal?: AbortSignal): Promise<void> {
  for (const index of indexes) {
    while (!signal?.aborted && (await isBuildUnderWay(database, index))) await database.clock.sleep(POLL_MS, signal);
    if (signal?.aborted) return;
    if (await isBuilt(database, index)) continue;
    const name = indexName(index);
    await database.runLong(`drop index concurrently if exists ${SCHEMA}.${name}`, signal);
    await database.runLong(`create index concurrently ${name} on ${SCHEMA}.${index.table} ${index.definition}`, signal);
  }
}
