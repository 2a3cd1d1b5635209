import { type SqlBool, sql } from 'kysely';
import { MIB } from '../common/limits.js';
import { readMeta, writeMeta } from './meta-store.js';
import { along, type Course } from './sql/course.js';
import type { Session, Transaction } from './sql/database.js';
import type { DescribedTypeRow } from './sql/schema.js';

/** All but the two columns that can be large. */
export type TypeSummary = Omit<DescribedTypeRow, 'schema' | 'examples'>;
export type TypeRule = Pick<DescribedTypeRow, 'type' | 'digest' | 'validate' | 'archived' | 'attributes'>;

const VERSION = 'catalogue_version';
const CHANGES = 'catalogue_changes';
const CHANGES_KEPT = 50;
const ROWS_PER_STATEMENT = 200;
const FIXED_COLUMNS = ['type', 'created_at'] as const;
const SUMMARY_COLUMNS = [
  ...(['validate', 'deprecated', 'archived', 'has_schema', 'example_count'] as const),
  ...(['size', 'digest', 'updated_at', 'description', 'attributes'] as const),
];

/** It differs after every change, and is missing until the first. */
export function readCatalogueVersion(session: Session): Promise<string | undefined> {
  return readMeta(session, VERSION);
}

/** The version that a change made, and its type if it had only one. */
type Change = [version: string, type: string | null];

async function readLastChanges(session: Session): Promise<Change[]> {
  return JSON.parse((await readMeta(session, CHANGES)) ?? '[]');
}

/** Also makes changes take turns. Give `type` if no other will change. */
export async function writeCatalogueVersion(tx: Transaction, version: string, type: string | null): Promise<void> {
  await writeMeta(tx, VERSION, version);
  const changes: Change[] = [...(await readLastChanges(tx)), [version, type]];
  await writeMeta(tx, CHANGES, JSON.stringify(changes.slice(-CHANGES_KEPT)));
}

/** Nothing if any type may have changed. */
export async function typesChangedSince(session: Session, version: string | undefined): Promise<string[] | undefined> {
  const changes = await readLastChanges(session);
  const known = changes.findIndex(([made]) => made === version);
  const types = changes.slice(known + 1).map(([, type]) => type);
  return known >= 0 && types.every((type) => type !== null) ? types : undefined;
}

interface TypeChoice {
  types?: string[];
  after?: string;
  /** A part of the type or its description, in either case. */
  search?: string;
  limit?: number;
}

/** In the order of their bytes. */
export async function listSummaries({ db, dialect }: Session, choice: TypeChoice): Promise<TypeSummary[]> {
  const { types, after = '', search, limit } = choice;
  if (types?.length === 0) return [];
  let query = db
    .selectFrom('described_types')
    .select([...FIXED_COLUMNS, ...SUMMARY_COLUMNS])
    .where('type', '>', after)
    .orderBy('type');
  if (types) query = query.where('type', 'in', types);
  if (search) {
    const [position, lower] = (dialect === 'postgres' ? ['strpos', 'lower'] : ['instr', 'lower_unicode']).map(sql.raw);
    const has = (column: string) => sql<SqlBool>`${position}(${lower}(${sql.ref(column)}), ${lower}(${search})) > 0`;
    query = query.where(({ or }) => or([has('type'), has('description')]));
  }
  return (limit ? query.limit(limit) : query).execute();
}

/** One more than the limit, if there are that many. */
export function pageSummaries({ db }: Session, withArchived: boolean, course: Course): Promise<TypeSummary[]> {
  const all = db.selectFrom('described_types').select([...FIXED_COLUMNS, ...SUMMARY_COLUMNS]);
  return along(withArchived ? all : all.where('archived', '=', 0), 'type', course).execute();
}

export async function findDescribed({ db }: Session, types: string[]): Promise<DescribedTypeRow[]> {
  if (types.length === 0) return [];
  return db.selectFrom('described_types').selectAll().where('type', 'in', types).orderBy('type').execute();
}

export async function listRules({ db }: Session, which: 'all' | 'validated', among?: string[]): Promise<TypeRule[]> {
  if (among?.length === 0) return [];
  let rules = db.selectFrom('described_types').select(['type', 'digest', 'validate', 'archived', 'attributes']);
  if (among) rules = rules.where('type', 'in', among);
  return (which === 'all' ? rules : rules.where('validate', '=', 1)).execute();
}

export function measureCatalogue({ db }: Session): Promise<{ count: number; bytes: number }> {
  const bytes = sql<number>`cast(coalesce(sum(size), 0) as bigint)`.as('bytes');
  const totals = db.selectFrom('described_types').select(({ fn }) => [fn.countAll<number>().as('count'), bytes]);
  return totals.executeTakeFirstOrThrow();
}

/** Runs of rows that one statement can carry without holding up the event loop. */
export function* inShortRuns<Row extends { size: number }>(rows: Row[], mostBytes = MIB): Generator<Row[]> {
  let [run, bytes] = [[] as Row[], 0];
  for (const row of rows) {
    if (run.length === ROWS_PER_STATEMENT || (run.length > 0 && bytes + row.size > mostBytes)) {
      yield run;
      [run, bytes] = [[], 0];
    }
    run.push(row);
    bytes += row.size;
  }
  if (run.length > 0) yield run;
}

export async function upsertDescribed({ db }: Transaction, rows: DescribedTypeRow[]): Promise<void> {
  if (rows.length === 0) return;
  const changes = [...SUMMARY_COLUMNS, 'schema', 'examples'].map((column) => [column, sql.ref(`excluded.${column}`)]);
  const insert = db.insertInto('described_types').values(rows);
  await insert.onConflict((taken) => taken.column('type').doUpdateSet(Object.fromEntries(changes))).execute();
}

/** False if there was none. */
export async function deleteDescribed({ db }: Transaction, type: string): Promise<boolean> {
  return (await db.deleteFrom('described_types').where('type', '=', type).executeTakeFirstOrThrow()).numDeletedRows > 0;
}
