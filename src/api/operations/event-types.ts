import { z } from 'zod';
import type { Changes } from '../../catalogue/catalogue.js';
import { type ListedType, listTypes } from '../../catalogue/listing.js';
import { isHiddenFrom } from '../../catalogue/type-attributes.js';
import { RawJson } from '../../common/json/raw-json.js';
import { MAX_DOCUMENT_BYTES, MIB } from '../../common/limits.js';
import { EVENT_TYPE } from '../../common/names.js';
import { nameSchema } from '../../common/validation.js';
import { answering, operation } from '../operation.js';
import { cursorLike, DELETION, noInput, pageFields, pageOf, queryBoolean } from '../paging.js';
import { byTenantField, found, OPERATOR_READS, OPERATOR_WRITES, operatorsOnly } from '../scope.js';
import {
  decodeImport,
  decodeTypeFields,
  eventTypeView,
  eventTypeViewSchema,
  exportSchema,
  importSchema,
  listedTypeSchema,
  summaryView,
  typeFieldsSchema,
} from '../views/event-type.js';
import { admitEvents, BATCH } from './events.js';

const ONE_TYPE = { path: '/event-types/:type', endsInName: true } as const;

const typesSchema = z.array(z.string());

const problemSchema = z.object({
  index: z.int().describe("The event's place in the batch."),
  field: z.string(),
  code: z.string(),
  values: z.record(z.string(), z.unknown()).optional(),
  message: z.string(),
});

function listedView(listed: ListedType, includesSchema: boolean): z.output<typeof listedTypeSchema> {
  if (!('description' in listed)) return listed;
  return includesSchema && 'schema' in listed ? eventTypeView(listed) : summaryView(listed);
}

export const eventTypeOperations = {
  'events.types': operation({
    method: 'GET',
    path: '/event-types',
    summary: 'List the event types that are described, or have been published',
    description:
      'In alphabetical order, capitals first. One that is not described leaves the list after the retention period. ' +
      "For a tenant it has the described types, and the tenant's own.",
    permission: 'read',
    confine: byTenantField,
    input: z.strictObject({
      tenant: nameSchema.optional(),
      search: nameSchema.optional().describe('A part of the type or its description.'),
      described: queryBoolean.optional(),
      archived: queryBoolean.optional(),
      include_schema: queryBoolean
        .default(true)
        .describe('With `false`, `schema` and `examples` are left out. With them, a page ends at 512 KiB.'),
      ...pageFields(),
      cursor: cursorLike(EVENT_TYPE),
    }),
    output: pageOf(listedTypeSchema),
    async run({ services: { ops, catalogue, platform }, caller, input }) {
      const published = (after: string, limit: number) => ops.rollups.eventTypes(input.tenant, after, limit);
      const sources = { database: platform.database, own: catalogue.own, published };
      const { types, next } = await listTypes(sources, { ...input, reader: caller });
      return { data: types.map((listed) => listedView(listed, input.include_schema)), next_cursor: next };
    },
  }),

  'eventTypes.get': operation({
    ...ONE_TYPE,
    method: 'GET',
    summary: "Read an event type's description",
    description: 'The type `export` is read as `~export`, since its own path is that of the export.',
    permission: 'read',
    // One catalogue serves all tenants.
    confine: () => undefined,
    input: noInput,
    output: eventTypeViewSchema,
    async run({ services, caller, params }) {
      const type = await services.catalogue.find(params.type === '~export' ? 'export' : (params.type as string));
      return eventTypeView(found(type && isHiddenFrom(caller, type) ? undefined : type, 'event type'));
    },
  }),

  'eventTypes.put': operation({
    ...ONE_TYPE,
    method: 'PUT',
    summary: 'Describe an event type',
    description: 'Replaces all that was said of it. Every tenant can read the description.',
    permission: 'admin',
    confine: operatorsOnly,
    input: typeFieldsSchema,
    output: eventTypeViewSchema,
    raw: { maxBytes: 2 * MIB, decode: decodeTypeFields },
    run: async ({ services, params, input }) =>
      eventTypeView(await services.catalogue.save(params.type as string, input)),
  }),

  'eventTypes.delete': operation({
    ...ONE_TYPE,
    ...DELETION,
    summary: "Remove an event type's description",
    description: 'Its events, and the subscriptions to it, stay.',
    permission: 'admin',
    confine: operatorsOnly,
    run: ({ services, params }) => services.catalogue.remove(params.type as string),
  }),

  'eventTypes.import': operation({
    ...OPERATOR_WRITES,
    path: '/event-types/import',
    summary: 'Describe the webhooks of an OpenAPI document, all or none',
    description: 'Other types stay as they are. So do `validate` and `archived`, unless the document names them.',
    input: importSchema,
    output: z.object({ created: typesSchema, updated: typesSchema, unchanged: typesSchema }),
    raw: { maxBytes: MAX_DOCUMENT_BYTES, decode: decodeImport },
    run: (call) =>
      answering(
        call,
        (changes: Changes) => changes,
        (keep) => call.services.catalogue.importDocument(call.input.document, call.input, keep),
      ),
  }),

  'eventTypes.export': operation({
    ...OPERATOR_READS,
    path: '/event-types/export',
    summary: 'Read the described types as an OpenAPI document',
    input: z.strictObject({ format: z.enum(['json', 'yaml']).default('json') }),
    output: exportSchema,
    answersYaml: true,
    async run({ services, input: { format } }) {
      const text = await services.catalogue.exportDocument(format);
      return format === 'yaml' ? text : (new RawJson(text) as unknown as Record<string, unknown>);
    },
  }),

  'eventTypes.check': operation({
    ...BATCH,
    path: '/event-types/check',
    summary: 'Find the events of a batch that the catalogue would refuse, and publish none',
    output: z.object({
      enforced: z.boolean().describe('False if the catalogue refuses nothing at all.'),
      problems: z.array(problemSchema),
    }),
    async run({ services: { publisher, platform }, input }) {
      const events = admitEvents(input);
      const found = await publisher.gate?.problemsOf(events, platform.database);
      return { enforced: !!found, problems: (found ?? []).flatMap((each, index) => (each ? { index, ...each } : [])) };
    },
  }),
};
