// Lets the user's own code run SQL inside one of our transactions, without being able to end it.
import { SurehookError } from '../common/errors.js';
import type { Dialect, Row, Transaction } from './database.js';

const SAVEPOINT = 'surehook_guest';
const QUERY_CANCELED = '57014';
const CONTROL = /^\s*(begin|start|commit|end|rollback|abort|savepoint|release|prepare\s+transaction)\b/i;
const SQLITE_LEAD = /^(?:[\s;]|--[^\n]*|\/\*.*?\*\/)*/s;
/** Comments, escape strings, strings, quoted names, dollar quotes, and words (which may hold a `$` or end in `e`). */
const POSTGRES_TOKEN =
  /--[^\n\r]*|\/\*|e'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(\$(?:[a-z_\x80-\uffff][\w\x80-\uffff]*)?\$).*?\1|[a-z_\x80-\uffff][\w$\x80-\uffff]*|./isy;

function skipNestedComment(sql: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1; depth > 0; ) {
    const mark = marks.exec(sql);
    if (!mark) return sql.length;
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

/** Without their comments. SQLite itself refuses a second statement. */
function statementsOf(sql: string, dialect: Dialect): string[] {
  if (dialect === 'sqlite') return [sql.replace(SQLITE_LEAD, '')];
  const statements = [''];
  const tokens = new RegExp(POSTGRES_TOKEN);
  for (let match = tokens.exec(sql); match; match = tokens.exec(sql)) {
    const [token] = match;
    if (token === '/*') tokens.lastIndex = skipNestedComment(sql, tokens.lastIndex);
    if (token === ';') statements.push('');
    else statements[statements.length - 1] += token === '/*' || token.startsWith('--') ? ' ' : token;
  }
  return statements;
}

export function controlsTransaction(sql: string, dialect: Dialect): boolean {
  const mayControl = /begin|start|commit|end|rollback|abort|savepoint|release|prepare/i.test(sql);
  return mayControl && statementsOf(sql, dialect).some((statement) => CONTROL.test(statement));
}

/** Whether the database failed, and not the statement. A statement that ran out of time is itself at fault. */
export function isDatabaseFailure(error: unknown): boolean {
  return error instanceof SurehookError && (error.cause as { code?: string } | undefined)?.code !== QUERY_CANCELED;
}

/** For the rest of `tx`. A wait for a lock ends sooner, and counts as the database's failure. */
export async function limitStatements(tx: Transaction, ms: number): Promise<void> {
  if (tx.dialect === 'postgres')
    await tx.query(`set local statement_timeout = ${ms}; set local lock_timeout = ${ms / 2}`);
}

/** Keeps other nodes waiting until `tx` ends, since even `create table if not exists` can race. */
export async function lockGuestSchema({ db }: Transaction): Promise<void> {
  await db.selectFrom('meta').select('name').where('name', '=', 'store_tag').forUpdate().execute();
}

/** One visit of the user's code: all its statements count, or none. */
export class GuestSession {
  /** The first failure of a statement, whether or not the user's code caught it. */
  failure: Error | undefined;
  private hasSavepoint = false;
  private isClosed = false;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly tx: Transaction) {}

  /** One at a time and none after a failure, which on SQLite may have ended the transaction. */
  query(sql: string, params?: readonly unknown[]): Promise<Row[]> {
    const { isClosed } = this;
    const result = this.last.then(() => {
      if (isClosed) throw new Error('tx.query was called after the handler had ended. Await every query.');
      return this.run(sql, params);
    });
    // This also keeps a query that nobody awaits from ending the process.
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Takes no more statements, and waits for those that were asked for. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.last;
  }

  async keep(): Promise<void> {
    if (this.hasSavepoint) await this.tx.query(`release savepoint ${SAVEPOINT}`);
  }

  async undo(): Promise<void> {
    if (this.hasSavepoint) await this.tx.query(`rollback to savepoint ${SAVEPOINT}`);
    await this.keep();
  }

  private async run(sql: string, params?: readonly unknown[]): Promise<Row[]> {
    if (this.failure) throw this.failure;
    try {
      if (controlsTransaction(sql, this.tx.dialect)) {
        throw new Error('A projection cannot begin, commit or roll back. Throw to undo its writes.');
      }
      if (!this.hasSavepoint) await this.tx.query(`savepoint ${SAVEPOINT}`);
      this.hasSavepoint = true;
      return await this.tx.query(sql, params);
    } catch (error) {
      this.failure = error as Error;
      throw error;
    }
  }
}
