// What Svix's API keeps beside a described type.

const TYPES_PER_READ = 250;

export interface TypeAttributes {
  /** As JSON text, the versions that are not the type's own schema. */
  otherSchemas?: Record<string, string>;
  featureFlags?: string[];
  groupName?: string;
}

export function readTypeAttributes(json: string | null | undefined): TypeAttributes {
  return json ? JSON.parse(json) : {};
}

export interface Reader {
  role: string;
  featureFlags?: string[];
}

interface FlaggedType {
  type: string;
  attributes?: string | null;
}

/** A portal token sees a type that has feature flags only if it was given one of them. */
export function isHiddenFrom({ role, featureFlags: given }: Reader, { attributes }: FlaggedType): boolean {
  if (role !== 'portal') return false;
  return readTypeAttributes(attributes).featureFlags?.every((flag) => !given?.includes(flag)) ?? false;
}

/** The first `count` that are not hidden. A page that ended at a hidden type would name it in its cursor. */
export async function firstShownTo<Row extends FlaggedType>(
  reader: Reader,
  count: number,
  read: (beyond: string | undefined, limit: number) => Promise<Row[]>,
): Promise<Row[]> {
  const shown: Row[] = [];
  let rows: Row[] = [];
  for (let limit = count; ; limit = TYPES_PER_READ) {
    rows = await read(rows.at(-1)?.type, limit);
    shown.push(...rows.filter((row) => !isHiddenFrom(reader, row)));
    if (shown.length >= count || rows.length < limit) return shown.slice(0, count);
  }
}
