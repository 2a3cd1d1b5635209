import { chmodSync, closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import type { CompiledQuery } from 'kysely';
import { type Clock, systemClock } from '../../common/clock.js';
import { messageOf, StartupError } from '../../common/errors.js';
import { LoopPacer } from '../../common/flow/loop-pacer.js';
import { Limiter } from '../../common/flow/queues.js';
import type { Commit, CommitResult } from '../queue/commit.js';
import { type Database, type QueryAnswer, type Session, type Transaction, transact } from '../sql/database.js';
import { createQueryBuilder } from '../sql/query-builder.js';
import { Connection, openFile } from './connection.js';
import { translate, Writer } from './writer.js';

export const DATABASE_FILE = 'surehook.db';
const LOCK_FILE = 'surehook.lock';

/** SQLite gives its log files the mode of the file that it finds. */
function createOwnerOnly(file: string): string {
  // Closing any descriptor of a file would drop the locks that this process holds on it.
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  return file;
}

/** An open exclusive transaction is a lock that the operating system releases, however the process ends. */
function lockDataDir(dataDir: string): Sqlite.Database {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  if (!existsSync(join(dataDir, DATABASE_FILE))) chmodSync(dataDir, 0o700);
  const lock = openFile(createOwnerOnly(join(dataDir, LOCK_FILE)), { timeout: 0 });
  try {
    lock.pragma('journal_mode = memory');
    return lock.exec('begin exclusive');
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new StartupError(
      `Another Surehook is using ${dataDir}. Stop it, or give this one its own SUREHOOK_DATA_DIR; ` +
        'several nodes need PostgreSQL.',
    );
  }
}

type Group = '' | 'control';

function assemble(lock: Sqlite.Database, writer: Writer, reader: Connection, clock: Clock, pacer: LoopPacer): Database {
  const writes = new Limiter(1);
  function inTurn<T>(work: () => Promise<T>, group?: string): Promise<T> {
    return writes.run(() => {
      writer.revive();
      return work();
    }, group);
  }
  const findHashed = writer.findHashed.bind(writer);
  const inTransaction: Omit<Transaction, 'afterCommit'> = {
    dialect: 'sqlite',
    isShared: false,
    db: createQueryBuilder('sqlite', (query) => writer.query(query.sql, query.parameters)),
    commit: (commit) => writer.commit(commit),
    findHashed,
    query: async (sql, params = []) => (await writer.query(sql, params)).rows,
  };

  function run({ query, sql, parameters }: CompiledQuery, group: Group): Promise<QueryAnswer> {
    if (query.kind === 'SelectQueryNode') return read(sql, parameters, group);
    return inTurn(() => writer.query(sql, parameters), group);
  }

  async function read(sql: string, parameters: readonly unknown[], group: Group = ''): Promise<QueryAnswer> {
    // Reading blocks this thread, so a loop of reads must let other work in between. Every publish may be waiting for
    // one of `control`, which therefore does not line up with the work that can wait.
    await (group === 'control' ? new Promise<void>((resolve) => clock.soon(resolve)) : pacer.next());
    try {
      return reader.run(sql, parameters);
    } catch (error) {
      throw translate(error as Error);
    }
  }

  let isInTransaction = false;
  function transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    isInTransaction = true;
    return transact(inTransaction, 'begin immediate', work).finally(() => {
      isInTransaction = false;
    });
  }

  function commitInTurn(commit: Commit, group: string): Promise<CommitResult> {
    // Each statement of the transaction that it waits for takes a turn of the event loop, so those must be short.
    const resume = isInTransaction ? pacer.hold() : undefined;
    return inTurn(() => {
      resume?.();
      return writer.commit(commit);
    }, group);
  }

  // Two groups take turns at the writer, so a commit waits for one other transaction at most.
  const sessionOf = (group: Group): Database['control'] => ({
    dialect: 'sqlite',
    isShared: false,
    db: createQueryBuilder('sqlite', (query) => run(query, group)),
    commit: (commit) => commitInTurn(commit, group),
    findHashed,
    transaction: (work) => inTurn(() => transaction(work), group),
  });
  async function close(): Promise<void> {
    reader.handle.close();
    await writes.run(() => writer.close());
    lock.close();
  }
  return {
    ...sessionOf(''),
    clock,
    control: sessionOf('control'),
    get trouble() {
      return writer.shortage;
    },
    read: async (sql, params) => (await read(sql, params)).rows,
    runLong: async (sql) => void (await inTurn(() => writer.query(sql, []))),
    confirmFit: async () => undefined,
    dropConnections: () => undefined,
    close,
  };
}

export async function openSqlite(
  dataDir: string,
  clock: Clock = systemClock,
  pacer: LoopPacer = new LoopPacer(clock),
): Promise<Database> {
  let lock: Sqlite.Database | undefined;
  let writer: Writer | undefined;
  try {
    lock = lockDataDir(dataDir);
    const file = createOwnerOnly(join(dataDir, DATABASE_FILE));
    writer = new Writer(file, clock);
    await writer.query('select 1', []);
    const reader = openFile(file, { readonly: true });
    reader.pragma('cache_size = -4000');
    return assemble(lock, writer, new Connection(reader), clock, pacer);
  } catch (error) {
    await writer?.close();
    lock?.close();
    if (error instanceof StartupError) throw error;
    throw new StartupError(`Cannot use ${dataDir} as SUREHOOK_DATA_DIR: ${messageOf(error)}`);
  }
}

/** A store that is open for reading only. The queries that a node uses can read it. */
export interface StoreFile extends Session {
  handle: Sqlite.Database;
}

export function hasStoreFile(dataDir: string): boolean {
  return existsSync(join(dataDir, DATABASE_FILE));
}

export function requireStoreFile(dataDir: string): void {
  if (!hasStoreFile(dataDir)) throw new StartupError(`There is no ${DATABASE_FILE} in ${dataDir}. Check the folder.`);
}

/** Reads a store without its lock, so a node may be running on it. */
export async function readStoreFile<T>(dataDir: string, read: (file: StoreFile) => Promise<T>): Promise<T> {
  const handle = openFile(join(dataDir, DATABASE_FILE), { readonly: true });
  const connection = new Connection(handle);
  try {
    const db = createQueryBuilder('sqlite', async (query) => connection.run(query.sql, query.parameters));
    const commit = (): Promise<never> => Promise.reject(new Error('The store is open for reading only.'));
    return await read({ dialect: 'sqlite', isShared: false, handle, db, commit });
  } finally {
    handle.close();
  }
}

const PAGES_PER_STEP = 2000;

/** From here on, reads and the copy see the store as it is now, whatever a running node writes. */
export function holdSnapshot({ handle }: StoreFile): void {
  handle.exec('begin');
  handle.prepare('select 1 from sqlite_schema').get();
}

/**
 * Copies the snapshot page by page into a new file, and checks the copy. Without `holdSnapshot`, SQLite would start
 * over after each of the node's writes. `onStep` may throw to stop it.
 */
export async function copySnapshot(
  { handle }: StoreFile,
  file: string,
  onStep: (done: number, total: number) => void,
): Promise<void> {
  closeSync(openSync(file, 'wx', 0o600));
  await handle.backup(file, {
    progress({ totalPages, remainingPages }) {
      onStep(totalPages - remainingPages, totalPages);
      return PAGES_PER_STEP;
    },
  });
  const copy = openFile(file);
  try {
    const verdict = copy.pragma('quick_check(1)', { simple: true });
    if (verdict !== 'ok') throw new StartupError(`The store is damaged (${verdict}). Keep your earlier backups.`);
  } finally {
    copy.close();
  }
}
