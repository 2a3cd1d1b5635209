import { hash } from 'node:crypto';
import { fieldError, invalid } from '../common/errors.js';
import { eachChild, skipValue } from '../common/json/scanner.js';
import { KIB, MAX_EVENT_BYTES, MIB } from '../common/limits.js';
import { eventTypeProblem } from '../common/names.js';
import type { TypeSummary } from '../storage/catalogue-store.js';
import type { DescribedTypeRow } from '../storage/sql/schema.js';

export const MAX_DESCRIPTION_LENGTH = 10_000;
export const MAX_SCHEMA_BYTES = 512 * KIB;
export const MAX_EXAMPLES = 100;
export const MAX_TYPES = 5000;
/** Below `MAX_DOCUMENT_BYTES`, so that an export can be imported. */
export const MAX_CATALOGUE_BYTES = 24 * MIB;

/** What is said of a type. The schema and the examples are JSON text, in which every number keeps its digits. */
export interface TypeFields {
  description: string;
  schema: string | null;
  examples: string[];
  deprecated: boolean;
  /** Left out, these three stay as they are stored. */
  validate?: boolean;
  archived?: boolean;
  /** JSON that another API keeps beside the type. */
  attributes?: string | null;
}

export interface NamedType extends TypeFields {
  type: string;
}

export interface Summary extends Required<Omit<NamedType, 'schema' | 'examples'>> {
  /** Surehook publishes it, and nobody has described it otherwise. It then has no times. */
  built_in: boolean;
  has_schema: boolean;
  example_count: number;
  created_at: number | null;
  updated_at: number | null;
}

export type Description = Summary & Pick<TypeFields, 'schema' | 'examples'>;

export function summaryOf(row: TypeSummary): Summary {
  const { type, description, attributes, example_count, created_at, updated_at } = row;
  return {
    ...{ type, description, attributes, example_count, created_at, updated_at },
    validate: row.validate === 1,
    deprecated: row.deprecated === 1,
    archived: row.archived === 1,
    has_schema: row.has_schema === 1,
    built_in: false,
  };
}

/** The text of each element of a JSON array. */
export function elementsOf(array: Buffer): string[] {
  const elements: string[] = [];
  eachChild(array, 0, (_, at) => {
    const end = skipValue(array, at, Infinity);
    elements.push(array.toString('utf8', at, end));
    return end;
  });
  return elements;
}

export function descriptionOf(row: DescribedTypeRow): Description {
  return { ...summaryOf(row), schema: row.schema, examples: elementsOf(Buffer.from(row.examples)) };
}

export function sizeOf({ type, description, schema, examples }: NamedType): number {
  return [type, description, schema ?? '', ...examples].reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}

export function rowOf(given: NamedType, stored: TypeSummary | undefined, now: number): DescribedTypeRow {
  const { type, description, schema, attributes = stored?.attributes ?? null } = given;
  const flag = (value: boolean | undefined, kept: 0 | 1 = 0): 0 | 1 => (value === undefined ? kept : value ? 1 : 0);
  const examples = `[${given.examples.join()}]`;
  const flags = {
    validate: schema === null ? 0 : flag(given.validate, stored?.validate),
    deprecated: flag(given.deprecated),
    archived: flag(given.archived, stored?.archived),
  } as const;
  return {
    ...{ type, description, schema, examples, attributes, ...flags },
    has_schema: flag(schema !== null),
    example_count: given.examples.length,
    size: sizeOf(given),
    digest: hash('sha256', [JSON.stringify([description, attributes, flags]), schema, examples].join('\n'), 'base64'),
    created_at: stored?.created_at ?? now,
    updated_at: now,
  };
}

export function tooManyBytes(field: string, max: number): Error {
  return invalid(field, 'too_many_bytes', `may be ${max / KIB} KiB at most, without spacing`, { max });
}

export function documentTooLarge(message: string, max: number): Error {
  return fieldError('too_large', 'body', 'too_many_bytes', message, { max });
}

/** Throws a 400 for all that can be told without reading the schema. */
export function checkFields({ type, description, schema, examples, validate }: NamedType): void {
  const problem = eventTypeProblem(type);
  if (problem) throw invalid('type', problem);
  if (description.length > MAX_DESCRIPTION_LENGTH) {
    const max = MAX_DESCRIPTION_LENGTH;
    throw invalid('description', 'too_long', `must be at most ${max} characters long`, { max });
  }
  if (/[\0\p{Cs}]/u.test(description))
    throw invalid('description', 'forbidden_character', 'must not hold a NUL character or half of a surrogate pair');
  if (validate && schema === null) throw invalid('validate', 'needs_field', 'needs a schema', { other: 'schema' });
  if (Buffer.byteLength(schema ?? '') > MAX_SCHEMA_BYTES) throw tooManyBytes('schema', MAX_SCHEMA_BYTES);
  if (examples.length > MAX_EXAMPLES)
    throw invalid('examples', 'too_many_items', `must have at most ${MAX_EXAMPLES} items`, { max: MAX_EXAMPLES });
  if (Buffer.byteLength(examples.join('')) > MAX_EVENT_BYTES) throw tooManyBytes('examples', MAX_EVENT_BYTES);
}
