import { z } from 'zod';
import { DAY, HOUR, SECOND } from '../common/clock.js';
import { type Problem, problem } from '../common/errors.js';
import { MAX_BATCH_EVENTS, MAX_CHANNELS, MAX_SUBSCRIPTIONS } from '../common/limits.js';
import { metadataSchema } from '../common/metadata.js';
import { eventTypeProblem } from '../common/names.js';
import { checkedString, nameSchema, timeInput } from '../common/validation.js';
import { destinationSchema } from '../destinations/kinds.js';
import { SCRIPT_LIMITS } from '../destinations/transform/job.js';
import { authSchema, tlsSchema } from './credentials.js';
import { conditionSchema } from './filter.js';
import { eventHeadersSchema, SIGNING_FIELDS, signingSchema } from './signing-fields.js';

function typePatternProblem(pattern: string): Problem | null {
  if (pattern === '*' || !eventTypeProblem(pattern.replace(/[./:]\*$/, ''))) return null;
  const message = 'must be an event type such as "order.created", a prefix such as "order.*", or "*"';
  return problem('invalid_type_pattern', message);
}

const retryShape = {
  max_attempts: z.int().min(1).max(1000),
  base_ms: z.int().min(10).max(DAY),
  factor: z.number().min(1).max(100),
  max_delay_ms: z
    .int()
    .min(10)
    .max(30 * DAY),
  give_up_on: z.array(z.int().min(300).max(599)).max(300).describe('Statuses that make a dead letter at once.'),
};

export const scriptSchema = z
  .string()
  .min(1)
  .max(SCRIPT_LIMITS.length)
  .describe('JavaScript that declares `function handler(webhook)`.');

const batchSchema = z
  .strictObject({
    max_events: z.int().min(1).max(MAX_BATCH_EVENTS),
    max_wait_ms: z.int().min(0).max(60_000).default(0).describe('How long the first may wait for more.'),
  })
  .describe('Sends up to so many events, and 1 MiB, in one request, as a JSON array.');

const settingsShape = {
  destination: destinationSchema.nullable().describe('In place of `url`. Its type cannot be changed.'),
  description: z.string().max(1000).nullable(),
  event_types: z.array(checkedString(typePatternProblem)).min(1).max(MAX_SUBSCRIPTIONS),
  channels: z
    .array(nameSchema)
    .min(1)
    .max(MAX_CHANNELS)
    .nullable()
    .describe('It gets only events that have one of them.'),
  filter: z.array(conditionSchema).max(20).nullable().describe('Conditions on `data`, all of which must hold.'),
  signing: signingSchema,
  event_headers: eventHeadersSchema,
  format: z.enum(['json', 'raw', 'slack', 'discord']).describe('With `raw`, the body is the bytes of `data` alone.'),
  transform: scriptSchema.nullable(),
  transform_enabled: z.boolean().describe('With `false`, the script is kept and not run.'),
  auth: authSchema.nullable(),
  tls: tlsSchema.nullable(),
  batch: batchSchema.nullable(),
  retry: z.strictObject(retryShape),
  timeout_ms: z.int().min(100).max(60_000).describe('One deadline for the whole attempt.'),
  max_concurrency: z.int().min(1).max(1000),
  rate_limit: z.int().min(1).max(100_000).nullable().describe('Requests started in any span of one second.'),
  ordered: z.boolean().describe('One at a time for each `ordering_key`, in publish order.'),
  circuit_breaker: z.boolean(),
};

export const endpointSettingsSchema = z.object(settingsShape);
export const endpointStatusSchema = z.enum(['active', 'paused', 'disabled']);

export type EndpointSettings = z.output<typeof endpointSettingsSchema>;
export type Signing = EndpointSettings['signing'];
export type RetryPolicy = EndpointSettings['retry'];

export const DEFAULT_SETTINGS: EndpointSettings = {
  destination: null,
  description: null,
  event_types: ['*'],
  channels: null,
  filter: null,
  signing: { scheme: 'standard' },
  event_headers: null,
  format: 'json',
  transform: null,
  transform_enabled: true,
  batch: null,
  auth: null,
  tls: null,
  retry: { max_attempts: 15, base_ms: 5000, factor: 3, max_delay_ms: 12 * HOUR, give_up_on: [] },
  timeout_ms: 15_000,
  max_concurrency: 64,
  rate_limit: null,
  ordered: false,
  circuit_breaker: true,
};

function pick<T extends object>(from: T, fields: string[]): T {
  return Object.fromEntries(Object.entries(from).filter(([field]) => fields.includes(field))) as T;
}

/** Without what a later release has stored, of which this one cannot tell who may see it. */
export function knownSettings(settings: EndpointSettings): EndpointSettings {
  return {
    ...pick(settings, Object.keys(settingsShape)),
    retry: pick(settings.retry, Object.keys(retryShape)),
    signing: pick(settings.signing, SIGNING_FIELDS),
  };
}

type Resettable<Shape extends Record<string, z.ZodType>> = {
  [Field in keyof Shape]: z.ZodOptional<z.ZodNullable<Shape[Field]>>;
};

/** Every field may be left out, or be null for its default. */
function resettable<Shape extends Record<string, z.ZodType>>(shape: Shape): Resettable<Shape> {
  return Object.fromEntries(Object.entries(shape).map(([name, field]) => [name, field.nullish()])) as Resettable<Shape>;
}

export const secretSchema = z.string().min(1).max(1000);

export const newEndpointSchema = z.strictObject({
  url: z
    .string()
    .trim()
    .min(1)
    .max(2048)
    .optional()
    .describe('HTTPS. Credentials in it become basic auth. Required without `destination`.'),
  tenant: nameSchema.optional(),
  ...resettable({
    ...settingsShape,
    retry: z.strictObject(resettable(retryShape)),
    secret: secretSchema.describe('Generated unless you bring one.'),
    headers: z.record(z.string().max(100), z.string().max(4096)).describe('Sent with every request.'),
    status: endpointStatusSchema,
    uid: nameSchema.describe('Your own name for it, unique in its tenant.'),
    metadata: metadataSchema,
  }),
});

export const overlapSchema = z
  .int()
  .min(0)
  .max((365 * DAY) / SECOND);

export const endpointChangesSchema = newEndpointSchema.partial().extend({
  overlap_seconds: overlapSchema.optional().describe('With `secret`: how long the earlier one also signs.'),
  if_updated_at: timeInput.optional().describe('The `updated_at` that you read. If it has changed since, 409.'),
});

export type NewEndpoint = z.output<typeof newEndpointSchema>;
export type EndpointChanges = z.output<typeof endpointChangesSchema>;
