// What an import reads of either side, in one form. Older servers say `rateLimit` and `filterTypes`.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';

const text = z.string().nullish();
const rate = z.number().nullish();
const flag = z
  .boolean()
  .nullish()
  .transform((value) => value ?? false);
/** Svix holds these as sets, so their order means nothing. */
const names = z
  .array(z.string())
  .nullish()
  .transform((list) => (list?.length ? list.toSorted() : null));
const strings = z
  .record(z.string(), z.string())
  .nullish()
  .transform((record) => record ?? {});

const common = {
  id: z.string().regex(/^\w+$/),
  uid: text,
  throttleRate: rate,
  rateLimit: rate,
  metadata: strings,
  createdAt: z.string(),
  updatedAt: z.string(),
};

export const applicationSchema = z
  .object({ ...common, name: z.string() })
  .transform(({ id, createdAt, updatedAt, name, uid = null, throttleRate, rateLimit, metadata }) => ({
    id,
    createdAt,
    updatedAt,
    fields: { name, uid, throttleRate: throttleRate || rateLimit || null, metadata },
  }));

export const endpointSchema = z
  .object({
    ...common,
    url: z.string(),
    description: text,
    disabled: flag,
    eventTypes: names,
    filterTypes: names,
    channels: names,
    version: z.number().nullish(),
    surehookId: text,
  })
  .transform(({ id, createdAt, updatedAt, disabled, surehookId, version, ...given }) => ({
    ...{ id, createdAt, updatedAt, disabled, surehookId, version },
    fields: {
      url: given.url,
      description: given.description ?? '',
      uid: given.uid ?? null,
      eventTypes: given.eventTypes ?? given.filterTypes,
      channels: given.channels,
      throttleRate: given.throttleRate || given.rateLimit || null,
      metadata: given.metadata,
    },
  }));

export const eventTypeSchema = z
  .object({
    name: z.string(),
    description: text,
    archived: flag,
    deprecated: flag,
    schemas: z.record(z.string(), z.unknown()).nullish(),
    featureFlag: text,
    featureFlags: names,
    groupName: text,
    updatedAt: text,
  })
  .transform(({ name, updatedAt, description, schemas, featureFlag, featureFlags, ...given }) => ({
    name,
    updatedAt,
    fields: {
      ...{ ...given, description: description ?? '', groupName: given.groupName ?? null },
      schemas: schemas && Object.keys(schemas).length > 0 ? schemas : null,
      featureFlags: featureFlags ?? (featureFlag ? [featureFlag] : null),
    },
  }));

export const secretSchema = z.object({ key: z.string() });
/** `sensitive` names those whose values are not shown. */
export const headersSchema = z.object({ headers: strings, sensitive: z.array(z.string()).default([]) });
export const transformationSchema = z.object({ enabled: flag, code: text, variables: strings, updatedAt: text });
export const importedSchema = z.object({ imported: z.boolean() });
export const messageSchema = z.object({ id: z.string() });

export type Application = z.output<typeof applicationSchema>;
export type Endpoint = z.output<typeof endpointSchema>;
export type Headers = z.output<typeof headersSchema>;

/** The fields of `wanted` that `held` does not have so. */
export function differences<Fields extends object>(held: Fields, wanted: Fields): Partial<Fields> {
  const differs = ([name, value]: [string, unknown]): boolean => !isDeepStrictEqual(held[name as keyof Fields], value);
  return Object.fromEntries(Object.entries(wanted).filter(differs)) as Partial<Fields>;
}
