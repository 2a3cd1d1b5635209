// A node's way to the store: the `Database` that its engine is given, with all that can go wrong on the way.
import type { CompiledQuery } from 'kysely';
import type { Clock } from '../../src/common/clock.js';
import { databaseUnavailable } from '../../src/common/errors.js';
import type { CreateLink, LinkEvents } from '../../src/common/link.js';
import {
  type Database,
  type QueryAnswer,
  type Row,
  type Transaction,
  transact,
} from '../../src/storage/sql/database.js';
import { createQueryBuilder } from '../../src/storage/sql/query-builder.js';
import type { QuickDice } from './quick-dice.js';
import { type Sqlite, type Statement, type Store, Turn } from './store.js';
import type { Owner, Timeline } from './timeline.js';

/** What befalls the next commit. */
export interface Mishap {
  /**
   * - `slow`: it keeps the writer for `ms`
   * - `fail`: it is refused
   * - `doubt`: it lands, and the node is told that it failed
   * - `late`: the node is told that it failed, and it lands `ms` later
   * - `none`: it lands, for a fault that only wants that moment
   */
  kind: 'slow' | 'fail' | 'doubt' | 'late' | 'none';
  ms: number;
  /** Passes over single statements, most of which are heartbeats. */
  sparesStatements: boolean;
  onStrike(): void;
}

/** What all links to one store share. */
export interface Wiring {
  time: Timeline;
  store: Store;
  dice: QuickDice;
  /** One way. */
  latencyMs: number;
  syncMs: number;
  losesHints: boolean;
  listeners: Map<LinkEvents, StoreLink>;
  mishaps: Mishap[];
}

interface Caller<T> {
  resolve(value: T): void;
  reject(error: unknown): void;
}

const lost = (why: string): Error => databaseUnavailable(why, undefined);

/** One direction of a link. */
class Wire {
  /** While it is stalled. */
  private held: (() => void)[] | undefined;

  constructor(
    private readonly wiring: Wiring,
    private readonly to?: Owner,
  ) {}

  send(arrive: () => void): void {
    const { time, dice, latencyMs } = this.wiring;
    if (this.held) this.held.push(arrive);
    else time.schedule(dice.around(latencyMs), arrive, this.to);
  }

  stall(): void {
    this.held ??= [];
  }

  flow(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const arrive of held) this.send(arrive);
  }
}

export class StoreLink {
  readonly requests: Wire;
  readonly replies: Wire;
  /** Every statement fails at once. */
  isRefused = false;
  private isClosed = false;
  private readonly callers = new Set<Caller<never>>();
  /** The transactions whose connection still stands. */
  private readonly turns = new Set<Turn>();

  constructor(
    private readonly wiring: Wiring,
    private readonly owner: Owner,
  ) {
    this.requests = new Wire(wiring);
    this.replies = new Wire(wiring, owner);
  }

  /** Breaks every connection. What is on its way to the store still gets there. */
  cut(): void {
    const { time, store, listeners } = this.wiring;
    const tell = (onError: (error: Error) => void): void =>
      void time.schedule(0, () => onError(lost('connection lost')), this.owner);
    for (const { reject } of this.callers) tell(reject);
    for (const turn of this.turns) this.requests.send(() => store.abandon(turn));
    for (const [events, link] of listeners) if (link === this && listeners.delete(events)) tell(events.onError);
    this.callers.clear();
    this.turns.clear();
  }

  close(): void {
    this.isClosed = true;
    this.cut();
  }

  database(clock: Clock): Database {
    const { store } = this.wiring;
    const run = ({ query, sql, parameters }: CompiledQuery): Promise<QueryAnswer> =>
      query.kind === 'SelectQueryNode' || /^\s*select/.test(sql)
        ? this.ask(({ resolve }) => resolve(store.read(sql, parameters)))
        : this.writeAlone((sqlite) => sqlite.run(sql, parameters), true);
    const session: Database['control'] = {
      dialect: 'sqlite',
      isShared: store.isShared,
      db: createQueryBuilder('sqlite', run),
      commit: (commit) => this.writeAlone((sqlite) => sqlite.commit(commit), false),
      findHashed: (wanted, most) => this.ask(({ resolve }) => resolve(store.findHashed(wanted, most))),
      transaction: (work) => this.transaction(work),
    };
    return {
      ...session,
      clock,
      control: session,
      createLink: this.createHintLink,
      trouble: undefined,
      runLong: async (sql) => void (await this.writeAlone((sqlite) => sqlite.run(sql), true)),
      read: (sql, parameters) => this.ask(({ resolve }) => resolve(store.read(sql, parameters).rows)),
      confirmFit: async () => undefined,
      dropConnections: () => this.cut(),
      close: async () => this.close(),
    };
  }

  /** One round trip. `serve` runs at the store, and its first answer counts. */
  private ask<T>(serve: (answer: Caller<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.isRefused || this.isClosed)
        return void this.wiring.time.schedule(1, () => reject(lost('connection refused')), this.owner);
      const caller = { resolve, reject };
      let isAnswered = false;
      const reply = (settle: () => void): void => {
        if (!isAnswered) this.replies.send(() => this.callers.delete(caller) && settle());
        isAnswered = true;
      };
      const answer: Caller<T> = {
        resolve: (value) => reply(() => resolve(value)),
        reject: (error) => reply(() => reject(error)),
      };
      this.callers.add(caller);
      this.requests.send(() => attempt(answer, () => serve(answer)));
    });
  }

  private takeMishap(isStatement: boolean): Mishap | undefined {
    const { mishaps } = this.wiring;
    const place = mishaps.findIndex(({ sparesStatements }) => !(isStatement && sparesStatements));
    return place < 0 ? undefined : mishaps.splice(place, 1)[0];
  }

  /** Syncs, runs `last`, commits and answers, unless the mishap has it otherwise. */
  private finish<T>(turn: Turn, last: Statement<T>, answer: Caller<T>, mishap: Mishap | undefined, ms = 0): void {
    const { time, store, dice, syncMs } = this.wiring;
    turn.isCommitting = true;
    time.schedule(dice.around(syncMs) + ms, () => {
      attempt(answer, () => {
        // A lone node's writer dies with it.
        if (this.isClosed && !store.isShared) throw lost('it is closed');
        if (store.refusesWrites || mishap?.kind === 'fail') throw lost('the disk failed');
        const result = store.write(turn, last);
        store.end(turn, 'commit');
        if (mishap?.kind === 'doubt') throw lost('no answer to a commit');
        answer.resolve(result);
      });
      store.end(turn, 'rollback');
      mishap?.onStrike();
    });
  }

  private writeAlone<T>(statement: Statement<T>, isStatement: boolean): Promise<T> {
    const { time, store } = this.wiring;
    return this.ask((answer) => {
      const turn = new Turn();
      const mishap = this.takeMishap(isStatement);
      const slowMs = mishap?.kind === 'slow' ? mishap.ms : 0;
      const write = (): void => store.begin(turn, () => this.finish(turn, statement, answer, mishap, slowMs));
      if (mishap?.kind !== 'late') return write();
      answer.reject(lost('no answer to a commit'));
      time.schedule(mishap.ms, write);
    });
  }

  private transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const { store } = this.wiring;
    const turn = new Turn();
    this.turns.add(turn);
    const ask = <Result>(serve: (answer: Caller<Result>) => void): Promise<Result> =>
      this.turns.has(turn) ? this.ask(serve) : Promise.reject(lost('connection lost'));
    const write = <Result>(statement: Statement<Result>): Promise<Result> =>
      ask(({ resolve }) => {
        store.awaitClient(turn);
        resolve(store.write(turn, statement));
      });
    const controls: Record<string, (answer: Caller<Row[]>) => void> = {
      begin: ({ resolve }) =>
        store.begin(turn, () => {
          store.awaitClient(turn);
          resolve([]);
        }),
      commit: (answer) => {
        const mishap = this.takeMishap(false);
        if (mishap?.kind === 'late') answer.reject(lost('no answer to a commit'));
        // It keeps the writer meanwhile.
        const waitMs = mishap?.kind === 'late' ? mishap.ms / 10 : mishap?.kind === 'slow' ? mishap.ms : 0;
        const fileKeys = (sqlite: Sqlite): Row[] => {
          sqlite.hashedKeys.tend();
          return [];
        };
        this.finish(turn, fileKeys, answer, mishap, waitMs);
      },
      rollback: ({ resolve }) => {
        store.abandon(turn);
        resolve([]);
      },
    };
    const connection: Omit<Transaction, 'afterCommit'> = {
      dialect: 'sqlite',
      isShared: store.isShared,
      db: createQueryBuilder('sqlite', ({ sql, parameters }) => write((sqlite) => sqlite.run(sql, parameters))),
      commit: (commit) => write((sqlite) => sqlite.commit(commit)),
      findHashed: (wanted, most) => write((sqlite) => sqlite.hashedKeys.find(wanted, most)),
      query: (sql, parameters) =>
        Object.hasOwn(controls, sql) ? ask(controls[sql]) : write((sqlite) => sqlite.run(sql, parameters).rows),
    };
    return transact(connection, 'begin', work).finally(() => this.turns.delete(turn));
  }

  private readonly createHintLink: CreateLink = (events) => {
    const { wiring } = this;
    const { listeners } = wiring;
    return {
      open: async () => {
        await this.ask<void>(({ resolve }) => resolve());
        listeners.set(events, this);
        return true;
      },
      send: (message) =>
        this.ask(({ resolve }) => {
          for (const [{ onMessage }, { replies }] of wiring.losesHints ? [] : listeners)
            replies.send(() => onMessage(message));
          resolve();
        }),
      close: () => void listeners.delete(events),
    };
  };
}

function attempt({ reject }: Caller<never>, work: () => void): void {
  try {
    work();
  } catch (error) {
    reject(error);
  }
}
