import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  type Expression,
  Kysely,
  type LimitNode,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type RawBuilder,
  type SchemableIdentifierNode,
  type SelectModifierNode,
  type SelectQueryBuilder,
  type SqlBool,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
  WithSchemaPlugin,
} from 'kysely';
import type { Key } from '../../common/keys.js';
import { type Dialect, type QueryAnswer, SCHEMA, type Session, type Transaction, tableName } from './database.js';
import type { Schema } from './schema.js';

export type QueryRunner = (query: CompiledQuery) => Promise<QueryAnswer>;

class PrefixingSqliteCompiler extends SqliteQueryCompiler {
  protected override visitSchemableIdentifier(node: SchemableIdentifierNode): void {
    if (node.schema) this.append(tableName('sqlite', node.identifier.name));
    else super.visitSchemableIdentifier(node);
  }

  /** SQLite compiles a statement anew each time it is run, if its limit is a bare parameter. */
  protected override visitLimit(node: LimitNode): void {
    this.append('limit +');
    this.visitNode(node.limit);
  }

  protected override visitSelectModifier(node: SelectModifierNode): void {
    if (node.rawModifier || node.modifier === 'Distinct') super.visitSelectModifier(node);
  }
}

/** Connections and transactions are the caller's; Kysely only builds the statements. */
class RunnerDriver extends DummyDriver {
  constructor(private readonly run: QueryRunner) {
    super();
  }

  override async acquireConnection(): Promise<DatabaseConnection> {
    return {
      executeQuery: async <R>(query: CompiledQuery) => {
        const { rows, changes } = await this.run(query);
        return { rows: rows as R[], numAffectedRows: BigInt(changes) };
      },
      streamQuery: () => {
        throw new Error('Read in pages, not streams');
      },
    };
  }
}

export function createQueryBuilder(dialect: Dialect, run: QueryRunner): Kysely<Schema> {
  const [Adapter, Introspector, Compiler] =
    dialect === 'postgres'
      ? [PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler]
      : [SqliteAdapter, SqliteIntrospector, PrefixingSqliteCompiler];
  return new Kysely({
    plugins: [new WithSchemaPlugin(SCHEMA)],
    dialect: {
      createDriver: () => new RunnerDriver(run),
      createAdapter: () => new Adapter(),
      createIntrospector: (db) => new Introspector(db),
      createQueryCompiler: () => new Compiler(),
    },
  });
}

/** `column in (…)` with the list as one parameter, so it may be empty or long and the statement stays the same. */
export function isAmong(
  { dialect }: Session,
  column: string,
  values: readonly (string | number)[],
  kind: 'integers' | 'texts' = 'integers',
): Expression<SqlBool> {
  if (dialect === 'postgres') return sql`${sql.ref(column)} = any(${values})`;
  const json = kind === 'integers' ? `[${values.map(BigInt).join(',')}]` : JSON.stringify(values);
  return sql`${sql.ref(column)} in (select value from json_each(${json}))`;
}

/** A `select` of these rows, which are one parameter. It may be followed by `on conflict`. */
export function givenRows(
  { dialect }: Session,
  types: ('bigint' | 'text')[],
  rows: (string | number | null)[][],
): RawBuilder<unknown> {
  const json = JSON.stringify(rows);
  const given = dialect === 'postgres' ? sql`jsonb_array_elements(${json}::text::jsonb)` : sql`json_each(${json})`;
  const columns = types.map((type, index) => `cast(value ->> ${index} as ${type})`);
  return sql`select ${sql.raw(columns.join())} from ${given} where true`;
}

export type Rows<Table extends keyof Schema> = SelectQueryBuilder<Schema, Table, object>;
type Among<Table extends keyof Schema> = [table: Table, column: keyof Schema[Table] & string, keys: readonly Key[]];

export function selectAmong<T extends keyof Schema>(session: Session, ...[table, column, keys]: Among<T>): Rows<T> {
  return (session.db.selectFrom(table) as unknown as Rows<T>).where(isAmong(session, column, keys));
}

export async function deleteAmong<T extends keyof Schema>(
  tx: Transaction,
  ...[table, column, keys]: Among<T>
): Promise<void> {
  const isChosen = isAmong(tx, column, keys);
  await tx.db
    .deleteFrom(table as keyof Schema)
    .where(isChosen)
    .execute();
}

/** The database's own time, in milliseconds. */
export function databaseNow({ dialect }: Session): RawBuilder<number> {
  return dialect === 'postgres'
    ? sql`(extract(epoch from clock_timestamp()) * 1000)::bigint`
    : sql`cast(unixepoch('subsec') * 1000 as integer)`;
}

/** For what is due at once. A node that was frozen or cut off may still go by the time from before a step back. */
export function dueNow(session: Session, now: number): RawBuilder<number> {
  const own = sql<number>`cast(${now} as bigint)`;
  if (!session.isShared) return own;
  return sql`${sql.raw(session.dialect === 'postgres' ? 'least' : 'min')}(${own}, ${databaseNow(session)})`;
}

/** Keeps a statement's parameters far below either database's limit. */
const ROWS_PER_STATEMENT = 500;

export async function inChunks<Row>(rows: Row[], write: (chunk: Row[]) => Promise<unknown>): Promise<void> {
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
    await write(rows.slice(start, start + ROWS_PER_STATEMENT));
  }
}
