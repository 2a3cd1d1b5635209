// Reads and writes the catalogue. Schemas and examples stay text, so that their numbers keep their digits.
import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { RawJson } from '../../../src/common/json/raw-json.js';
import { type Client, hasStatus, withQuery } from '../api/client.js';
import { parseKeeping, partsOf } from '../api/json-text.js';
import { CATALOGUE, typePath } from '../api/paths.js';
import { refreshAfterFailure, SLOW_REFRESH_MS } from '../api/queries.js';
import type { EventType, ListedEventType, Page } from '../api/types.js';
import { useSession } from '../app/session.js';

/** As many as the catalogue holds. Types that are only published have no such bound. */
export const MOST_OFFERED = 5000;
const SUMMARY_LENGTH = 160;

export type Described = Omit<EventType, 'schema' | 'examples'> & { schema: string | null; examples: string[] };
export type TypeFields = Pick<
  Described,
  'description' | 'schema' | 'examples' | 'validate' | 'deprecated' | 'archived'
>;

/** Null if nobody has described it. */
export async function readType(api: Client, type: string): Promise<Described | null> {
  try {
    // The path of the type `export` is that of the export.
    const answer = await api.getText(typePath(type === 'export' ? '~export' : type));
    const kept = parseKeeping<EventType & { schema: string; examples: string }>(answer, 'schema', 'examples');
    const examples = partsOf(kept.examples).map(([, text]) => text);
    return { ...kept, schema: kept.schema === 'null' ? null : kept.schema, examples };
  } catch (error) {
    if (hasStatus(error, 404)) return null;
    throw error;
  }
}

export function useType(type: string): UseQueryResult<Described | null> {
  const { api } = useSession();
  return useQuery({
    queryKey: ['type', type],
    queryFn: () => readType(api, type),
    refetchInterval: ({ state }) => refreshAfterFailure(state.error) || SLOW_REFRESH_MS,
  });
}

export function saveType(api: Client, type: string, fields: TypeFields): Promise<unknown> {
  const { description, schema, examples, validate, deprecated, archived } = fields;
  const texts = { schema: schema && new RawJson(schema), examples: examples.map((text) => new RawJson(text)) };
  return api.put(typePath(type), { description, ...texts, validate, deprecated, archived });
}

/** The API replaces a description whole, so this puts the changes over what is stored now, others' edits included. */
export async function changeType(api: Client, known: Described, changes: Partial<TypeFields>): Promise<unknown> {
  return saveType(api, known.type, { ...((await readType(api, known.type)) ?? known), ...changes });
}

/** Every type that is not archived, without schemas and examples. */
export async function readOffered(api: Client, tenant?: string): Promise<ListedEventType[]> {
  const types: ListedEventType[] = [];
  let cursor: string | null = null;
  do {
    const query = { tenant, archived: false, include_schema: false, limit: 250, cursor };
    const page: Page<ListedEventType> = await api.get(withQuery(CATALOGUE, query));
    types.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor && types.length < MOST_OFFERED);
  return types;
}

export function useOffered(tenant?: string, enabled = true): UseQueryResult<ListedEventType[]> {
  const { api } = useSession();
  return useQuery({ queryKey: ['types', tenant], queryFn: () => readOffered(api, tenant), enabled });
}

/** Whether a subscription, such as `order.*`, takes in this type. */
export function covers(pattern: string, type: string): boolean {
  return pattern.endsWith('*') ? type.startsWith(pattern.slice(0, -1)) : pattern === type;
}

/** Joins the lines of a sentence that its file had wrapped, which a narrower page would break twice. */
export function unwrapped(description: string): string {
  return description.trim().replace(/(?<=\S) ?\r?\n(?=\p{Ll})/gu, ' ');
}

/** The first sentence of a description, for a list. */
export function summaryOf(description = ''): string {
  const start = [...(unwrapped(description).split(/\n|(?<=\p{Ll}{3}\.) (?=\p{Lu})/u, 1)[0] as string)];
  return start.length > SUMMARY_LENGTH ? `${start.slice(0, SUMMARY_LENGTH).join('').trimEnd()}…` : start.join('');
}
