import type { Kysely } from 'kysely';
import type { Clock } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import type { CreateLink } from '../../common/link.js';
import type { Commit, CommitResult } from '../queue/commit.js';
import type { Schema } from './schema.js';

export type Dialect = 'sqlite' | 'postgres';

export const SCHEMA = 'surehook';

/** SQLite has no schemas, so a prefix keeps our tables apart from those of a projection. */
export function tableName(dialect: Dialect, table: string): string {
  return `${SCHEMA}${dialect === 'postgres' ? '.' : '_'}${table}`;
}

export type Row = Record<string, unknown>;

/** An idempotency key, of one tenant or of any. */
export type WantedKey = [key: string, tenant?: string];

/** An event that may hold the wanted key with this index. */
export interface Candidate {
  wanted: number;
  event: Key;
}

/**
 * Somewhere to run queries. A failure of the database itself (lost, full, deadlocked) is thrown as a
 * `SurehookError` with the code `unavailable`.
 */
export interface Session {
  readonly dialect: Dialect;
  /** Whether other nodes may use the store too, so that they need leases and go by its clock. */
  readonly isShared: boolean;
  /** For `storage/` alone. SQLite has one writer, so `forUpdate` and its kin are left out there. */
  readonly db: Kysely<Schema>;
  /** The hot path: events, their deliveries and the results of attempts, all or nothing, in one round trip. */
  commit(commit: Commit): Promise<CommitResult>;
  /** On SQLite, for the keys that are outside the index. All or none have a tenant. A `most` of -1 sets no limit. */
  findHashed?(wanted: WantedKey[], most: number): Promise<Candidate[]>;
}

export interface Transaction extends Session {
  /** Runs a statement in the database's own SQL, with the driver's own types. */
  query(sql: string, params?: readonly unknown[]): Promise<Row[]>;
  afterCommit(callback: () => void): void;
}

export interface QueryAnswer {
  rows: Row[];
  changes: number;
}

/** An integer as JavaScript can hold it: a number if that is exact, else its digits, as every `Key` is. */
export function readInteger(value: bigint | string): number | string {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : String(value);
}

/** Stores the answer to a call in the transaction of its change, so that neither can exist without the other. */
export type Keep<Result> = (tx: Transaction, result: Result) => Promise<void>;

/** `work` for a transaction, followed in it by `keep`. */
export function keeping<T>(
  keep: Keep<T> | undefined,
  work: (tx: Transaction) => Promise<T>,
): (tx: Transaction) => Promise<T> {
  return async (tx) => {
    const result = await work(tx);
    await keep?.(tx, result);
    return result;
  };
}

export interface Database extends Session {
  /** For the spans and pauses of storage's own work. */
  readonly clock: Clock;
  /** For the few short statements that must never queue behind others: commits, heartbeats and routing. */
  readonly control: Session & Pick<Database, 'transaction'>;
  /** Inside `work`, use only its `tx`, and never wait on the network: on SQLite it holds up every other write. */
  transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
  /** Runs a user's statement, which cannot write, with the driver's own types. */
  read(sql: string, params: readonly unknown[]): Promise<Row[]>;
  /** Runs a statement outside any transaction and with no time limit. On PostgreSQL, the signal ends the wait for it. */
  runLong(sql: string, signal?: AbortSignal): Promise<void>;
  /** Carries hints to the other nodes of a shared store. */
  readonly createLink?: CreateLink;
  /** Why no new events can be stored, if that is known without trying. */
  readonly trouble: string | undefined;
  /** Throws unless the server takes writes and the store is whole. From the first call on, nothing else is used. */
  confirmFit(): Promise<void>;
  /** Fails whatever is waiting on a server that has gone silent. Later statements connect anew. */
  dropConnections(): void;
  /** Whatever still uses it then fails. It may be called again. */
  close(): Promise<void>;
}

/** Runs `work` between `begin` and a commit or rollback, on a connection that the caller holds alone. */
export async function transact<T>(
  connection: Omit<Transaction, 'afterCommit'>,
  begin: string,
  work: (tx: Transaction) => Promise<T>,
): Promise<T> {
  const callbacks: (() => void)[] = [];
  let result: T;
  try {
    await connection.query(begin);
    result = await work({ ...connection, afterCommit: (callback) => void callbacks.push(callback) });
    await connection.query('commit');
  } catch (error) {
    // The database may have ended the transaction by itself; the first error is the one that matters.
    await connection.query('rollback').catch(() => undefined);
    throw error;
  }
  for (const callback of callbacks) callback();
  return result;
}
