import type { Endpoint } from '../api/types.js';
import { type Earlier, editsOf, type Fields, type FormValues } from '../ui/forms/form-values.js';
import { editedMetadata } from '../ui/Metadata.js';
import { readChanges, readFields } from './endpoint-request.js';

const MASK = '********';
const LISTS = ['headers', 'event_headers', 'event_types', 'filter', 'channels', 'metadata'] as const;
const GROUPS = ['destination', 'auth', 'tls'] as const;
/** The API replaces each of these whole, so two people who each edit a part would undo each other. */
export const MERGED_FIELDS = [...LISTS, ...GROUPS];

export function mergeList<Item>(mine: Item[], opened: Item[], current: Item[], idOf: (item: Item) => string): Item[] {
  const lacks = (list: Item[], item: Item): boolean => !list.some((other) => idOf(other) === idOf(item));
  const kept = mine.filter((item) => lacks(opened, item) || !lacks(current, item));
  return [...kept, ...current.filter((item) => lacks(opened, item) && lacks(mine, item))];
}

type Headers = Record<string, string> | null;

export function mergeHeaders(mine: Headers, opened: Headers, current: Headers): Record<string, string> {
  const entries = (given: Headers): [string, string][] => Object.entries(given ?? {});
  return Object.fromEntries(
    mergeList(entries(mine), entries(opened), entries(current), ([name]) => name.toLowerCase()),
  );
}

/** A secret that was typed goes with the address and the name that stood beside it, and not with another person's. */
function mergeGroup(edited: Fields, opened: Fields, current: Fields): Fields {
  const hasSecret = Object.keys(edited).some((name) => JSON.stringify(opened[name])?.includes(MASK));
  return { ...(hasSecret ? opened : current), ...edited };
}

/** `changes` were made to `opened`. Gives them with what others have added to its lists since, or removed. */
function mergeLists(changes: Fields, opened: Endpoint, current: Endpoint): Fields {
  const merged = { ...changes };
  const { headers, event_headers, event_types, filter, channels } = changes as Partial<Endpoint>;
  if (headers) merged.headers = mergeHeaders(headers, opened.headers, current.headers);
  if (event_headers !== undefined) {
    const all = mergeHeaders(event_headers, opened.event_headers, current.event_headers);
    merged.event_headers = Object.keys(all).length > 0 ? all : null;
  }
  if (event_types) merged.event_types = mergeList(event_types, opened.event_types, current.event_types, String);
  if (channels !== undefined) {
    const all = mergeList(channels ?? [], opened.channels ?? [], current.channels ?? [], String);
    merged.channels = all.length > 0 ? all : null;
  }
  if (filter !== undefined) {
    const conditions = mergeList(filter ?? [], opened.filter ?? [], current.filter ?? [], ({ path, op, value }) =>
      JSON.stringify([path, op, value]),
    );
    merged.filter = conditions.length > 0 ? conditions : null;
  }
  return merged;
}

/** The request that makes the form's edits to `current`. The form was opened on `opened`. */
export function mergeChanges(form: FormValues, earlier: Earlier, opened: Endpoint, current: Endpoint): Fields {
  const changes = readChanges(form, earlier);
  let merged = mergeLists(changes, opened, current);
  for (const tried of earlier.slice(1))
    merged = mergeLists(changes, { ...opened, ...readFields(tried) }, { ...current, ...merged });
  for (const name of GROUPS) {
    const read = (values: FormValues): Fields => (readFields(values)[name] ?? {}) as Fields;
    if (changes[name] && opened[name] && current[name])
      merged[name] = mergeGroup(editsOf(read, form, earlier), opened[name], current[name]);
  }
  if (changes.metadata) merged.metadata = editedMetadata(form, earlier, current.metadata);
  return { ...merged, if_updated_at: current.updated_at };
}
