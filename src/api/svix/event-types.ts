// Svix's event types are the described ones. Version 1 of `schemas` is the type's schema, and gives its examples.

import { z } from 'zod';
import type { SaveOptions } from '../../catalogue/catalogue.js';
import {
  type Description,
  descriptionOf,
  elementsOf,
  type Summary,
  summaryOf,
  type TypeFields,
} from '../../catalogue/description.js';
import {
  firstShownTo,
  isHiddenFrom,
  readTypeAttributes,
  type TypeAttributes,
} from '../../catalogue/type-attributes.js';
import { isoTime } from '../../common/clock.js';
import { conflict, invalid, type SurehookError } from '../../common/errors.js';
import { parseStrictJson, scanDocument } from '../../common/json/document.js';
import { RawJson } from '../../common/json/raw-json.js';
import { Byte, eachChild } from '../../common/json/scanner.js';
import { KIB, MIB } from '../../common/limits.js';
import { eventTypeProblem } from '../../common/names.js';
import { timeOutput, validate } from '../../common/validation.js';
import { skipData } from '../../events/envelope.js';
import { findDescribed, listSummaries, pageSummaries, type TypeSummary } from '../../storage/catalogue-store.js';
import { answering, type Call } from '../operation.js';
import { queryBoolean } from '../paging.js';
import { found, OPERATOR_WRITES } from '../scope.js';
import { SvixError } from './errors.js';
import { newerOr, plainSchema, textSchema, typeNameSchema } from './fields.js';
import { orderedPageQuery, pageOf, readPage, stretchOf } from './paging.js';
import { NO_CONTENT, route, within } from './route.js';

const TYPE = '/event-type/:event_type_name';
const MAIN_VERSION = '1';
const UNENFORCEABLE = ['unsupported_pattern', 'schema_too_costly'];
const PAGE_BYTES = 512 * KIB;
const PING = { type: 'svix.ping', example: '{"success": true}' };
/** One catalogue serves all tenants. */
const SHARED_READS = { method: 'GET', permission: 'read', confine: () => undefined } as const;

const updateSchema = z.object({
  description: textSchema,
  archived: z.boolean().optional(),
  deprecated: z.boolean().optional(),
  schemas: z.record(z.string(), z.unknown()).nullish().describe('JSON Schemas by version.'),
  featureFlag: plainSchema().nullish().describe('The former name of `featureFlags`.'),
  featureFlags: z
    .array(plainSchema())
    .max(100)
    .nullish()
    .describe('A portal token sees the type only with one of them.'),
  groupName: plainSchema().nullish(),
});

const createSchema = updateSchema.extend({ name: typeNameSchema });
const patchSchema = updateSchema.partial();

/** With each schema as JSON text, in which every number keeps its digits. */
type WithTexts<Fields> = Omit<Fields, 'schemas'> & { schemas?: Record<string, string> | null };
type Changes = WithTexts<z.output<typeof patchSchema>>;

const typeSchema = z
  .object({
    name: z.string(),
    description: z.string(),
    archived: z.boolean(),
    deprecated: z.boolean(),
    schemas: z.record(z.string(), z.unknown()).nullable(),
    featureFlag: z.string().nullable(),
    featureFlags: z.array(z.string()).optional(),
    groupName: z.string().optional(),
    createdAt: timeOutput,
    updatedAt: timeOutput,
  })
  .meta({ id: 'EventTypeOut' });

type TypeOut = z.output<typeof typeSchema>;

/** The bytes of each member of a JSON object. Undefined for any other value. */
function membersOf(json: Buffer): Map<string, Buffer> | undefined {
  const members = new Map<string, Buffer>();
  const keep = (name: string, at: number): number => {
    const end = skipData(json, at, name);
    members.set(name, json.subarray(at, end));
    return end;
  };
  let isObject = false;
  scanDocument(json, (at) => {
    isObject = json[at] === Byte.openObject;
    return isObject ? eachChild(json, at, keep) : skipData(json, at, 'body');
  });
  return isObject ? members : undefined;
}

/** A schema may be deeper than other input, and holds numbers of any size. */
function withSchemaTexts<Body extends z.ZodObject>(body: Body) {
  const decode = (_url: string, bytes: Buffer | undefined): WithTexts<z.output<Body>> => {
    const members = membersOf(bytes as Buffer);
    const versions = members?.has('schemas') ? membersOf(members.get('schemas') as Buffer) : undefined;
    const read = ([name, json]: [string, Buffer]): [string, unknown] => [
      name,
      name === 'schemas' && versions
        ? Object.fromEntries([...versions].map(([version, schema]) => [version, `${schema}`]))
        : within(name, () => parseStrictJson(json)),
    ];
    return validate(body, members ? Object.fromEntries([...members].map(read)) : null) as WithTexts<z.output<Body>>;
  };
  return { body, raw: { maxBytes: MIB, decode } };
}

function typeView(type: Summary | Description): TypeOut {
  const { otherSchemas, featureFlags, groupName } = readTypeAttributes(type.attributes);
  const texts =
    'schema' in type && (type.schema === null ? otherSchemas : { ...otherSchemas, [MAIN_VERSION]: type.schema });
  return {
    name: type.type,
    description: type.description,
    archived: type.archived,
    deprecated: type.deprecated,
    schemas: texts
      ? Object.fromEntries(Object.entries(texts).map(([version, text]) => [version, new RawJson(text)]))
      : null,
    featureFlag: featureFlags?.[0] ?? null,
    featureFlags,
    groupName,
    createdAt: isoTime(type.created_at as number),
    updatedAt: isoTime(type.updated_at as number),
  };
}

function examplesIn(schema: string | undefined): string[] {
  const examples = schema === undefined ? undefined : membersOf(Buffer.from(schema))?.get('examples');
  return examples?.[0] === Byte.openArray ? elementsOf(examples) : [];
}

/** What `changes` leaves out is as in `base`. */
function fieldsOf(changes: Changes, base?: Description): TypeFields {
  const { schemas, featureFlag, groupName } = changes;
  const { [MAIN_VERSION]: main, ...others } = schemas ?? {};
  const [version] = Object.entries(schemas ?? {}).find(([, text]) => !/^(\{|true$|false$)/.test(text)) ?? [];
  if (version !== undefined)
    throw invalid(`schemas.${version}`, 'wrong_type', 'must be a JSON Schema', { expected: 'object' });
  const flags = newerOr(changes.featureFlags, typeof featureFlag === 'string' ? [featureFlag] : featureFlag);
  const attributes: TypeAttributes = {
    ...readTypeAttributes(base?.attributes),
    ...(schemas !== undefined && { otherSchemas: schemas ? others : undefined }),
    ...(flags !== undefined && { featureFlags: flags?.length ? flags : undefined }),
    ...(groupName !== undefined && { groupName: groupName ?? undefined }),
  };
  return {
    description: changes.description ?? base?.description ?? '',
    archived: changes.archived ?? base?.archived ?? false,
    deprecated: changes.deprecated ?? base?.deprecated ?? false,
    schema: schemas === undefined ? (base?.schema ?? null) : (main ?? null),
    examples: schemas === undefined ? (base?.examples ?? []) : examplesIn(main),
    attributes: JSON.stringify(attributes),
  };
}

async function typeOf(call: Call<unknown>, name = call.params.event_type_name as string): Promise<Description> {
  const [row] = await findDescribed(call.services.platform.database, [name]);
  return found(row && !isHiddenFrom(call.caller, row) ? descriptionOf(row) : undefined, 'event type');
}

/** A valid schema that the catalogue could not enforce, such as one with a lookahead, is kept beside the type instead. */
function save(
  { services: { catalogue } }: Call<unknown>,
  type: string,
  fields: TypeFields,
  options: SaveOptions,
): Promise<Description> {
  return catalogue.save(type, fields, options).catch((error: SurehookError) => {
    if (fields.schema === null || !UNENFORCEABLE.includes(error.reason)) throw error;
    const { otherSchemas, ...kept } = readTypeAttributes(fields.attributes);
    const attributes = JSON.stringify({ ...kept, otherSchemas: { ...otherSchemas, [MAIN_VERSION]: fields.schema } });
    const expect = (stored: Summary | undefined): void => {
      options.expect?.(stored);
      // Its events would no longer be validated.
      if (stored?.validate) throw error;
    };
    return catalogue.save(type, { ...fields, schema: null, attributes }, { ...options, expect });
  });
}

/** Begins again if another change comes between its reading and its writing. */
async function patch(call: Call<unknown>, changes: Changes): Promise<Description> {
  const base = await typeOf(call);
  const expect = (stored: Summary | undefined): void => {
    if (stored?.updated_at !== base.updated_at) throw conflict('count_outdated', 'It has been changed meanwhile.');
  };
  return save(call, base.type, fieldsOf(changes, base), { expect }).catch((error: SurehookError) => {
    if (error.reason !== 'count_outdated') throw error;
    return patch(call, changes);
  });
}

/** Those of these types to which the caller may subscribe an endpoint. */
export async function findUsableTypes({ services, caller }: Call<unknown>, types: string[]): Promise<string[]> {
  const rows = await listSummaries(services.platform.database, { types });
  return rows.filter((row) => !row.archived && !isHiddenFrom(caller, row)).map((row) => row.type);
}

export async function exampleOf(call: Call<unknown>, type: string, index: number): Promise<Buffer> {
  const example = type === PING.type ? PING.example : (await typeOf(call, type)).examples[index];
  if (example !== undefined) return Buffer.from(example);
  throw new SvixError(
    400,
    'invalid_scheme',
    'This event type has no such example. Add `examples` to version 1 of its schema.',
  );
}

export const eventTypeRoutes = {
  'v1.event-type.list': route({
    ...SHARED_READS,
    path: '/event-type',
    summary: 'List event types',
    query: orderedPageQuery.extend({
      include_archived: queryBoolean.default(false),
      with_content: queryBoolean.default(false).describe('With `schemas`.'),
    }),
    output: pageOf(typeSchema),
    run({ services, caller, input }) {
      const { database } = services.platform;
      const positionOf = (row: TypeSummary): string => row.type;
      return readPage(
        input,
        'ascending',
        { positionOf, format: (type) => type, parse: (type) => (eventTypeProblem(type) ? undefined : type) },
        async (course) => {
          const all = await firstShownTo(caller, course.limit + 1, (from = course.from, limit) =>
            pageSummaries(database, input.include_archived, { ...course, from, limit: limit - 1 }),
          );
          let bytes = 0;
          const fitting = all.filter(({ size }, index) => {
            bytes += size;
            return !input.with_content || index === 0 || bytes <= PAGE_BYTES;
          });
          return stretchOf(all, Math.min(course.limit, fitting.length), positionOf);
        },
        async (rows) => {
          const whole = input.with_content ? await findDescribed(database, rows.map(positionOf)) : [];
          const byType = new Map(whole.map((row) => [row.type, descriptionOf(row)]));
          return rows.map((row) => typeView(byType.get(row.type) ?? summaryOf(row)));
        },
      );
    },
  }),

  'v1.event-type.create': route({
    ...OPERATOR_WRITES,
    ...withSchemaTexts(createSchema),
    path: '/event-type',
    summary: 'Create an event type, or replace an archived one',
    status: 201,
    output: typeSchema,
    run(call) {
      const expect = (stored: Summary | undefined): void => {
        if (stored && !stored.archived) throw new SvixError(409, 'event_type_exists', 'This event type exists.');
      };
      return answering(call, typeView, (keep) => save(call, call.input.name, fieldsOf(call.input), { expect, keep }));
    },
  }),

  'v1.event-type.get': route({
    ...SHARED_READS,
    path: TYPE,
    summary: 'Read an event type',
    output: typeSchema,
    run: async (call) => typeView(await typeOf(call)),
  }),

  'v1.event-type.update': route({
    ...OPERATOR_WRITES,
    ...withSchemaTexts(updateSchema),
    method: 'PUT',
    path: TYPE,
    summary: 'Replace or create an event type',
    output: typeSchema,
    async run(call) {
      const { params, input } = call;
      let isNew = false;
      const expect = (stored: Summary | undefined): void => {
        isNew = !stored;
      };
      const saved = await save(call, params.event_type_name as string, fieldsOf(input), { expect });
      return { ...typeView(saved), isNew };
    },
  }),

  'v1.event-type.patch': route({
    ...OPERATOR_WRITES,
    ...withSchemaTexts(patchSchema),
    method: 'PATCH',
    path: TYPE,
    summary: 'Change an event type',
    output: typeSchema,
    run: async (call) => typeView(await patch(call, call.input)),
  }),

  'v1.event-type.delete': route({
    ...OPERATOR_WRITES,
    ...NO_CONTENT,
    method: 'DELETE',
    path: TYPE,
    summary: 'Archive an event type',
    query: z.object({ expunge: queryBoolean.default(false).describe('Remove it instead.') }),
    async run(call) {
      if (call.input.expunge) await call.services.catalogue.remove((await typeOf(call)).type);
      else await patch(call, { archived: true });
    },
  }),
};
