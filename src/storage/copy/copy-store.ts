import type Sqlite from 'better-sqlite3';
import pg from 'pg';
import type { Clock } from '../../common/clock.js';
import { messageOf, StartupError } from '../../common/errors.js';
import { MIB } from '../../common/limits.js';
import { HASHED_KEY_TABLES } from '../migrations/017-hashed-keys.js';
import {
  MIGRATIONS,
  migrate,
  migrateIn,
  refuseNewerStore,
  refuseRunningNodes,
  tablesWithData,
} from '../migrations/migrate.js';
import { listNodes, removeNodes } from '../node-store.js';
import { type Database, type Transaction, tableName } from '../sql/database.js';
import { openSqlite, readStoreFile, requireStoreFile } from '../sqlite/sqlite-database.js';
import { markCopied, refuseCopiedStore, unmarkCopied } from './copied-mark.js';

export interface CopyOptions {
  /** Tables that are not Surehook's and are to stay behind. */
  skip: string[];
  clock: Clock;
  /** Creates a projection's tables in the target. */
  createTables(tx: Transaction): Promise<void>;
  onTable(name: string, rows: number): void;
}

const OUR_TABLES = MIGRATIONS.flatMap((migration) => migration.tables);

const VALUES_PER_INSERT = 10_000;
const BYTES_PER_INSERT = 2 * MIB;

/** The same table in both stores. `to` is ready for SQL, and `from` is a bare name. */
interface TablePair {
  from: string;
  to: string;
}

function* batchesOf(rows: Iterable<unknown[]>): Generator<unknown[][]> {
  let batch: unknown[][] = [];
  let bytes = 0;
  for (const row of rows) {
    batch.push(row);
    for (const value of row) bytes += typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 8;
    if (bytes < BYTES_PER_INSERT && batch.length * row.length < VALUES_PER_INSERT) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** As its author most likely wrote it: SQLite ignores the case of a name, and PostgreSQL folds it unless it is quoted. */
async function matchColumns(tx: Transaction, table: string, columns: string[]): Promise<string[]> {
  const rows = await tx.query('select attname from pg_attribute where attrelid = $1::regclass', [table]);
  const known = new Set(rows.map((row) => row.attname));
  return columns.map((column) => pg.escapeIdentifier(known.has(column) ? column : column.toLowerCase()));
}

/** Has serial and identity columns count on from the rows that were copied. */
async function advanceCounters(tx: Transaction, table: string): Promise<void> {
  const columns = await tx.query(
    `select quote_ident(attname) as name, pg_get_serial_sequence(attrelid::regclass::text, attname) as counter
     from pg_attribute where attrelid = $1::regclass and attnum > 0 and not attisdropped`,
    [table],
  );
  for (const { name, counter } of columns) {
    if (counter) await tx.query(`select setval($1, max(${name})) from ${table} having max(${name}) > 0`, [counter]);
  }
}

/** Their names, and how each is read. Generated columns are left out, and hashed keys join the others. */
function columnsOf(source: Sqlite.Database, table: string): [names: string[], values: string[]] {
  const all = source.prepare('select name from pragma_table_info(?)').pluck().all(table) as string[];
  if (table !== tableName('sqlite', 'events')) return [all, all.map(pg.escapeIdentifier)];
  const names = all.filter((name) => name !== 'hashed_key' && name !== 'key_hash');
  return [names, names.map((name) => (name === 'idempotency_key' ? `coalesce(${name}, hashed_key)` : name))];
}

/** Copies a table's rows, a few at a time, and gives their number. */
async function copyRows(source: Sqlite.Database, tx: Transaction, { from, to }: TablePair): Promise<number> {
  const [columns, values] = columnsOf(source, from);
  const select = `select ${values.join()} from ${pg.escapeIdentifier(from)}`;
  let count = 0;
  try {
    const insert = `insert into ${to} (${(await matchColumns(tx, to, columns)).join()}) overriding system value values`;
    for (const batch of batchesOf(source.prepare<[], unknown[]>(select).raw().safeIntegers().iterate())) {
      const rows = batch.map((row, i) => `(${row.map((_, j) => `$${i * row.length + j + 1}`).join()})`);
      await tx.query(`${insert} ${rows.join()}`, batch.flat());
      count += batch.length;
    }
    await advanceCounters(tx, to);
  } catch (error) {
    throw new StartupError(`Cannot copy the table ${from}: ${messageOf(error)}\nNothing was copied.`);
  }
  return count;
}

/** In the order of their making, which puts a table after those it refers to. */
function namesIn(source: Sqlite.Database, except: string[]): string[] {
  const all = source.prepare("select name from sqlite_schema where type = 'table' order by rowid").pluck().all();
  return (all as string[]).filter((name) => !name.startsWith('sqlite_') && !except.includes(name));
}

async function findTable(tx: Transaction, name: string): Promise<string | undefined> {
  const find = 'select coalesce(to_regclass(quote_ident($1)), to_regclass(quote_ident(lower($1))))::text as name';
  return ((await tx.query(find, [name]))[0]?.name as string | null) ?? undefined;
}

/**
 * Pairs a projection's own tables with those of the same name in PostgreSQL. They must come along, because the store
 * remembers their chain events as applied. Their types and constraints cannot be guessed, so `createTables` or the user
 * makes them.
 */
async function pairOtherTables(
  source: Sqlite.Database,
  tx: Transaction,
  except: string[],
  createTables: (tx: Transaction) => Promise<void>,
): Promise<TablePair[]> {
  const names = namesIn(source, except);
  for (const name of names) {
    const table = await findTable(tx, name);
    if (!table) continue;
    await tx.query(`lock table ${table} in exclusive mode`);
    if ((await tx.query(`select 1 from ${table} limit 1`)).length > 0) {
      throw new StartupError(`The table ${table} has rows in PostgreSQL already. Empty it, or pass --skip ${name}.`);
    }
  }
  if (names.length > 0) await createTables(tx);
  const pairs: TablePair[] = [];
  for (const from of names) {
    const to = await findTable(tx, from);
    if (to) pairs.push({ from, to });
  }
  const missing = names.filter((name) => !pairs.some((pair) => pair.from === name));
  if (missing.length === 0) return pairs;
  throw new StartupError(
    `The store also holds tables that PostgreSQL lacks: ${missing.join(', ')}. Set SUREHOOK_PROJECTION to a module ` +
      `whose setup creates them there, create them yourself, or leave them behind with --skip ${missing.join(' ')}.`,
  );
}

async function prepareTarget(tx: Transaction): Promise<void> {
  await migrateIn(tx);
  await refuseNewerStore(tx);
  await refuseRunningNodes(tx);
  const used = await tablesWithData(tx, OUR_TABLES);
  if (used.length > 0) {
    throw new StartupError(
      `That database holds a Surehook store already (data in ${used.join(', ')}), and two cannot be merged. ` +
        'Use an empty database.',
    );
  }
}

async function copyTables(source: Sqlite.Database, tx: Transaction, options: CopyOptions): Promise<void> {
  await prepareTarget(tx);
  const ours = OUR_TABLES.map((table) => ({ from: tableName('sqlite', table), to: tableName('postgres', table) }));
  const except = [
    ...ours.map((pair) => pair.from),
    tableName('sqlite', 'migrations'),
    ...HASHED_KEY_TABLES,
    ...options.skip,
  ];
  const pairs = [...ours, ...(await pairOtherTables(source, tx, except, options.createTables))];
  // The rows that a migration starts a table with give way to the source's, such as the tag in every event id.
  for (const { to } of pairs.toReversed()) await tx.query(`delete from ${to}`);
  for (const pair of pairs) options.onTable(pair.to, await copyRows(source, tx, pair));

  await tx.query("select setval('surehook.place', value + 1) from surehook.sequences where name = 'place'");
  // A node that crashed is still listed. Removing it makes its lanes due.
  const crashed = (await listNodes(tx)).map((node) => node.id);
  await removeNodes(tx, crashed, 'all');
}

/** No node can start on it meanwhile. */
async function withStore<T>(dataDir: string, work: (store: Database) => Promise<T>): Promise<T> {
  requireStoreFile(dataDir);
  const store = await openSqlite(dataDir);
  return work(store).finally(() => store.close());
}

/** Copies the SQLite store in `dataDir` into an empty PostgreSQL, all or nothing, and closes it to nodes. */
export function copyStore(dataDir: string, target: Database, options: CopyOptions): Promise<void> {
  return withStore(dataDir, async (source) => {
    await refuseCopiedStore(source, dataDir);
    await refuseNewerStore(source);
    await migrate(source);
    await target.transaction(async (tx) => {
      await readStoreFile(dataDir, ({ handle }) => copyTables(handle, tx, options));
      // Before the commit, so that no crash leaves both stores open to nodes.
      await markCopied(source, options.clock.now());
    });
  });
}

/** Lets nodes use a store that has been copied. False if they could already. */
export function reopenStore(dataDir: string): Promise<boolean> {
  return withStore(dataDir, unmarkCopied);
}
