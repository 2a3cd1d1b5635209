import { KIB } from '../common/limits.js';
import { SYSTEM_TENANT } from '../common/names.js';
import { findDescribed, inShortRuns, listSummaries } from '../storage/catalogue-store.js';
import type { Session } from '../storage/sql/database.js';
import { type Description, descriptionOf, type Summary, summaryOf } from './description.js';
import type { OwnTypes } from './own-types.js';
import { firstShownTo, isHiddenFrom, type Reader } from './type-attributes.js';

/** Making a page keeps the event loop, so one of large schemas ends early. */
const PAGE_BYTES = 512 * KIB;
/** How many published types one page looks through for those that a filter admits. */
const FILTERED_WINDOW = 1000;

export interface TypeQuery {
  reader: Reader;
  tenant?: string;
  search?: string;
  described?: boolean;
  archived?: boolean;
  include_schema: boolean;
  cursor?: string;
  limit: number;
}

export type ListedType = { type: string } | Summary | Description;

interface Sources {
  database: Session;
  own: OwnTypes;
  /** The types that have been published, in order. */
  published(after: string, limit: number): Promise<string[]>;
}

/** A customer cannot get operational events, and is shown Surehook's other types once it has had one. */
function ownNamesFor(own: OwnTypes, tenant: string | undefined): string[] {
  if (tenant === undefined) return own.names();
  return tenant === SYSTEM_TENANT ? own.names('operational') : [];
}

/** The next names of all three sources, and whether more follow the last. */
async function nextNames(sources: Sources, query: TypeQuery): Promise<{ names: string[]; next: string | null }> {
  const { database, own } = sources;
  const { reader, tenant, search = '', described, cursor: after = '', limit } = query;
  const window = search || described !== undefined ? FILTERED_WINDOW : limit + 1;
  const published = await sources.published(after, window);
  const readStored = (beyond: string | undefined, limit: number) =>
    listSummaries(database, { after: beyond ?? after, search, limit });
  const stored = described === false ? [] : await firstShownTo(reader, limit + 1, readStored);
  const isFound = (text = ''): boolean => text.toLowerCase().includes(search.toLowerCase());
  const others = [...published, ...ownNamesFor(own, tenant).filter((type) => type > after)]
    .filter((type) => isFound(type) || isFound(own.find(type)?.description))
    .filter((type) => described === undefined || described === own.has(type));
  // Published types beyond this one have not been read, and may come before a described one.
  const horizon = published[window - 1];
  const all = [...new Set([...stored.map((row) => row.type), ...others])].sort();
  const known = all.filter((type) => horizon === undefined || type <= horizon);
  return { names: known.slice(0, limit), next: (known.length > limit ? known[limit - 1] : horizon) ?? null };
}

/** One page of the published and the described types together, in the order of their bytes. */
export async function listTypes(
  sources: Sources,
  query: TypeQuery,
): Promise<{ types: ListedType[]; next: string | null }> {
  const { database, own } = sources;
  const { names, next } = await nextNames(sources, query);
  const summaries = await listSummaries(database, { types: names });
  const [fitting = []] = query.include_schema ? inShortRuns(summaries, PAGE_BYTES) : [summaries];
  const shown = names.slice(
    0,
    fitting.length < summaries.length ? names.indexOf(fitting.at(-1)?.type ?? '') + 1 : undefined,
  );
  const stored = query.include_schema
    ? (await findDescribed(database, shown)).map(descriptionOf)
    : summaries.map(summaryOf);
  const byType = new Map(stored.map((each) => [each.type, each]));
  const types = shown.flatMap((type): ListedType[] => {
    const found = byType.get(type) ?? own.find(type);
    const [described, archived] = [found !== undefined, found?.archived ?? false];
    const isWanted = (query.described ?? described) === described && (query.archived ?? archived) === archived;
    return isWanted && !(found && isHiddenFrom(query.reader, found)) ? [found ?? { type }] : [];
  });
  return { types, next: shown.length < names.length ? (shown.at(-1) as string) : next };
}
