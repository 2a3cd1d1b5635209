// The database's side: one real SQLite in memory, with one writer at a time and reads that see only what is committed.
import type { CompiledQuery } from 'kysely';
import { setup as setUpProjection } from '../../chaos/world/projection.mjs';
import { systemClock } from '../../src/common/clock.js';
import { databaseUnavailable } from '../../src/common/errors.js';
import { migrate } from '../../src/storage/migrations/migrate.js';
import { type Commit, type CommitResult, toColumns } from '../../src/storage/queue/commit.js';
import {
  type Candidate,
  type Database,
  type QueryAnswer,
  type Row,
  transact,
  type WantedKey,
} from '../../src/storage/sql/database.js';
import { createQueryBuilder } from '../../src/storage/sql/query-builder.js';
import { CommitWriter } from '../../src/storage/sqlite/commit-writer.js';
import { Connection, openFile } from '../../src/storage/sqlite/connection.js';
import { HashedKeys } from '../../src/storage/sqlite/hashed-keys.js';
import type { Timeline } from './timeline.js';

/** PostgreSQL allows 8 s. Here every other write waits meanwhile, heartbeats too. */
const IDLE_IN_TRANSACTION_MS = 1000;
const NOTHING: QueryAnswer = { rows: [], changes: 0 };

/** Migrated once. Each run is one transaction that is rolled back, so statements stay prepared from run to run. */
export class Sqlite {
  /** What SQL's own clock says. */
  time = 0;
  private readonly connection = new Connection(openFile(':memory:'));
  /** With short rounds, so that each run has many. */
  readonly hashedKeys: HashedKeys;
  private writer: CommitWriter | undefined;

  constructor() {
    this.connection.handle.exec('pragma auto_vacuum = incremental; pragma temp_store = memory');
    this.hashedKeys = new HashedKeys(this.connection, () => this.time, 20);
  }

  async migrate(): Promise<this> {
    const { handle } = this.connection;
    handle.function('unixepoch', { varargs: true }, () => (this.time + 0.5) / 1000);
    const session = {
      dialect: 'sqlite' as const,
      isShared: false,
      db: createQueryBuilder('sqlite', async ({ sql, parameters }: CompiledQuery) => this.run(sql, parameters)),
      commit: async (commit: Commit) => this.commit(commit),
      query: async (sql: string, parameters?: readonly unknown[]) => this.run(sql, parameters).rows,
    };
    const transaction: Database['transaction'] = (work) => transact(session, 'begin', work);
    const runLong = async (sql: string): Promise<void> => void this.run(sql);
    await migrate({ ...session, clock: systemClock, transaction, runLong } as unknown as Database);
    handle.exec("update surehook_meta set value = '5eed5eed' where name = 'store_tag'");
    await setUpProjection(session);
    return this;
  }

  /** Two statements do nothing here: there is no log to empty, and only PostgreSQL can merge wake-ups. */
  run(sql: string, parameters: readonly unknown[] = []): QueryAnswer {
    return sql.startsWith('pragma wal_checkpoint') || sql.includes('surehook.wakeups')
      ? NOTHING
      : this.connection.run(sql, parameters);
  }

  commit(commit: Commit): CommitResult {
    this.writer ??= new CommitWriter(this.connection.handle, this.hashedKeys);
    return this.writer.write(toColumns(commit));
  }
}

export type Statement<T> = (sqlite: Sqlite) => T;

/** The writer's turn of one transaction, or of one statement outside any. */
export class Turn {
  isOver = false;
  /** From then on it no longer depends on its client. */
  isCommitting = false;
  /** When its client was last heard. */
  idleSince: number | undefined;
  /** What it has run, and when. A read has it undone, and it is then run again. */
  readonly log: [time: number, statement: Statement<unknown>][] = [];
  isApplied = false;
}

export class Store {
  /** How wrong its clock is. */
  aheadMs = 0;
  refusesWrites = false;
  private holder: Turn | undefined;
  private readonly waiting: [Turn, () => void][] = [];

  constructor(
    private readonly sqlite: Sqlite,
    private readonly time: Timeline,
    readonly isShared: boolean,
  ) {
    sqlite.run('begin');
  }

  get now(): number {
    return this.time.now + this.aheadMs;
  }

  close(): void {
    this.sqlite.run('rollback');
  }

  read(sql: string, parameters?: readonly unknown[]): QueryAnswer {
    this.undo();
    this.sqlite.time = this.now;
    return this.sqlite.run(sql, parameters);
  }

  findHashed(wanted: WantedKey[], most: number): Candidate[] {
    this.undo();
    return this.sqlite.hashedKeys.find(wanted, most);
  }

  /** For the checks, which look past the nodes. */
  rows<Shape = Row>(sql: string, ...parameters: unknown[]): Shape[] {
    return this.read(sql, parameters).rows as Shape[];
  }

  /** Calls back when it is this one's turn, or when it has ended before that. */
  begin(turn: Turn, onTurn: () => void): void {
    this.waiting.push([turn, onTurn]);
    this.passOn();
  }

  /** Ends a shared store's transaction whose client has gone silent. */
  awaitClient(turn: Turn): void {
    if (!this.isShared || turn.isOver) return;
    const isWatched = turn.idleSince !== undefined;
    turn.idleSince = this.time.awake;
    const look = (): void => {
      const leftMs = (turn.idleSince as number) + IDLE_IN_TRANSACTION_MS - this.time.awake;
      if (turn.isOver || turn.isCommitting) return;
      if (leftMs > 0.001) this.time.schedule(leftMs, look);
      else this.end(turn, 'rollback');
    };
    if (!isWatched) this.time.schedule(IDLE_IN_TRANSACTION_MS, look);
  }

  write<T>(turn: Turn, statement: Statement<T>): T {
    this.redo(turn);
    this.sqlite.time = this.now;
    const result = statement(this.sqlite);
    turn.log.push([this.now, statement]);
    return result;
  }

  end(turn: Turn, how: 'commit' | 'rollback'): void {
    if (how === 'commit') {
      this.redo(turn);
      this.sqlite.run('release turn');
      turn.isApplied = false;
    }
    turn.isOver = true;
    if (this.holder !== turn) return;
    this.undo();
    this.holder = undefined;
    this.passOn();
  }

  abandon(turn: Turn): void {
    if (!turn.isCommitting) this.end(turn, 'rollback');
  }

  private passOn(): void {
    while (!this.holder && this.waiting.length > 0) {
      const [turn, onTurn] = this.waiting.shift() as [Turn, () => void];
      if (!turn.isOver) this.holder = turn;
      onTurn();
    }
  }

  private undo(): void {
    if (!this.holder?.isApplied) return;
    this.sqlite.run('rollback to turn');
    this.sqlite.run('release turn');
    this.holder.isApplied = false;
  }

  private redo(turn: Turn): void {
    if (turn.isOver) throw databaseUnavailable('the transaction has ended', undefined);
    if (turn.isApplied) return;
    this.sqlite.run('savepoint turn');
    turn.isApplied = true;
    for (const [time, statement] of turn.log) {
      this.sqlite.time = time;
      statement(this.sqlite);
    }
  }
}
