import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { messageOf, StartupError } from '../../common/errors.js';
import { type QueryAnswer, type Row, readInteger } from '../sql/database.js';

/** No one version runs on every Node. Version 13 needs Node-API 10, from Node 22.14, and crashes the process without it. */
function loadDriver(): typeof Sqlite {
  const name = Number(process.versions.napi) >= 10 ? 'better-sqlite3-13' : 'better-sqlite3';
  try {
    return createRequire(import.meta.url)(name);
  } catch (error) {
    throw new StartupError(
      `Cannot load SQLite (${messageOf(error).split('\n')[0]}). Install again, with optional dependencies and ` +
        'install scripts allowed, or set SUREHOOK_DATABASE_URL.',
    );
  }
}

export function openFile(file: string, options?: Sqlite.Options): Sqlite.Database {
  const Driver = loadDriver();
  return new Driver(file, options);
}

/** A connection that keeps its recent statements prepared. */
export class Connection {
  private readonly statements = new LRUCache<string, Sqlite.Statement>({ max: 300 });

  constructor(readonly handle: Sqlite.Database) {
    // SQLite's own `lower` knows only ASCII.
    handle.function('lower_unicode', { deterministic: true }, (text: string | null) => text?.toLowerCase() ?? null);
  }

  /** An integer that a number cannot hold exactly comes back as its digits. */
  run(sql: string, parameters: readonly unknown[]): QueryAnswer {
    const statement = this.prepare(sql);
    // The driver binds every number as a float, and no boolean.
    const values = parameters.map((value) =>
      Number.isSafeInteger(value) || typeof value === 'boolean' ? BigInt(value as number) : value,
    );
    if (!statement.reader) return { rows: [], changes: statement.run(values).changes };
    // The driver's own objects take twice as long to make, and are slow to read.
    const lists = statement.raw().all(values) as unknown[][];
    const names = lists.length > 0 ? statement.columns().map(({ name }) => name) : [];
    const rows = lists.map((list) => {
      const row: Row = {};
      list.forEach((value, at) => {
        row[names[at] as string] = typeof value === 'bigint' ? readInteger(value) : value;
      });
      return row;
    });
    return { rows, changes: rows.length };
  }

  private prepare(sql: string): Sqlite.Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.handle.prepare(sql).safeIntegers();
      this.statements.set(sql, statement);
    }
    return statement;
  }
}
