import { STATUS_CODES } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { ROLES_FOR } from '../auth/caller.js';
import type { ErrorCode } from '../common/errors.js';
import { MAX_NAME_LENGTH } from '../common/limits.js';
import { timeOutput } from '../common/validation.js';
import { VERSION } from '../common/version.js';
import { healthSchema } from '../ops/health-report.js';
import type { AnyOperation } from './operation.js';
import type { Api } from './operations/index.js';
import { dataSchema } from './views/event.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

function tidy({ jsonSchema }: { jsonSchema: JsonSchema }, io: 'input' | 'output'): void {
  delete jsonSchema.id;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.format === 'date-time') delete jsonSchema.pattern;
  // A later release may add fields to an answer.
  if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
}

/** Turns zod schemas into JSON Schema, and gathers those that have an id. */
export class Schemas {
  readonly named: Record<string, JsonSchema> = {};

  convert(schema: z.ZodType, io: 'input' | 'output'): JsonSchema {
    // Wrapped, so that a schema with an id is referred to at the root too.
    const converted = z.toJSONSchema(z.array(schema), { io, override: (context) => tidy(context, io) });
    const { items, $defs = {} } = JSON.parse(
      JSON.stringify(converted).replaceAll('"#/$defs/', '"#/components/schemas/'),
    );
    for (const [name, definition] of Object.entries<JsonSchema>($defs)) {
      if (!isDeepStrictEqual(this.named[name] ?? definition, definition)) {
        throw new Error(`The id ${name} names two schemas. A schema used for both input and output can have none.`);
      }
      this.named[name] = definition;
    }
    return items;
  }

  resolve(schema: JsonSchema): JsonSchema {
    return this.named[schema.$ref?.split('/').at(-1) ?? ''] ?? schema;
  }
}

export function jsonContent(schema: JsonSchema): { 'application/json': { schema: JsonSchema } } {
  return { 'application/json': { schema } };
}

const ERRORS = {
  400: ['invalid_request', 'The input is wrong. The message names the field and the mend.'],
  401: ['unauthorized', 'The key is missing, wrong, revoked or expired.'],
  403: ['forbidden', 'The key may not use this action, field or tenant.'],
  404: ['not_found', "No such thing, or it is another tenant's."],
  409: ['conflict', 'The present state forbids this.'],
  413: ['too_large', 'The body, or the URL and headers, are too large.'],
  429: ['too_many_requests', 'The caller has used up its share of the node for now. Nothing was done.'],
  503: ['unavailable', 'The node is overloaded or has lost its database.'],
} as const satisfies Record<number, [ErrorCode, string]>;

type ErrorStatus = keyof typeof ERRORS;

const refusalCode = z.string().describe('Stable, such as `at_most`. Later releases add more.');
const values = z
  .record(z.string(), z.union([z.string(), z.number(), z.array(z.string())]))
  .optional()
  .describe('What a message of your own needs, such as `{"max": 1000}`.');

const errorSchema = z
  .object({
    error: z.object({
      code: z.string().describe('Such as `invalid_request`.'),
      reason: refusalCode,
      values,
      message: z.string(),
      request_id: z.string().describe("Also in the node's log."),
      details: z.array(z.object({ field: z.string(), code: refusalCode, values, message: z.string() })).optional(),
    }),
  })
  .meta({ id: 'ErrorBody' });

function errorStatusesOf({ method, path, raw }: AnyOperation): ErrorStatus[] {
  const statuses: ErrorStatus[] = [400, 401, 403, 413, 429, 503];
  if (path.includes(':') || !raw) statuses.push(404);
  if (path.includes(':') || method !== 'GET') statuses.push(409);
  return statuses;
}

function referToErrors(statuses: ErrorStatus[]): Record<string, { $ref: string }> {
  return Object.fromEntries(
    statuses.map((status) => [status, { $ref: `#/components/responses/${ERRORS[status][0]}` }]),
  );
}

function errorResponses(schemas: Schemas): Record<string, object> {
  const content = jsonContent(schemas.convert(errorSchema, 'output'));
  const retryAfter = { 'Retry-After': { description: 'Seconds to wait.', schema: { type: 'integer' } } };
  return Object.fromEntries(
    Object.values(ERRORS).map(([code, description]) => [
      code,
      {
        description,
        content,
        headers: code === 'unavailable' || code === 'too_many_requests' ? retryAfter : undefined,
      },
    ]),
  );
}

const probeSchema = z.object({ status: z.enum(['ok', 'stopping', 'unhealthy']) });

const webhookSchema = z
  .object({ id: z.string(), type: z.string(), timestamp: timeOutput, data: dataSchema })
  .meta({ id: 'Webhook' });

/** The routes that are no operations. */
function nodePaths({ healthMessages, healthLists }: Api, schemas: Schemas): Record<string, object> {
  const health = healthSchema(Object.keys(healthMessages), healthLists);
  const probe = (action: string, summary: string, schema: z.ZodType, failure?: string): object => {
    const content = jsonContent(schemas.convert(schema, 'output'));
    const responses = { 200: { description: 'OK', content }, 503: failure && { description: failure, content } };
    return { get: { operationId: `health.${action}`, tags: ['health'], summary, security: [], responses } };
  };
  return {
    '/health': probe('get', "Read the node's health", health, 'The node is unhealthy.'),
    '/health/live': probe('live', 'Check that the process answers', probeSchema),
    '/health/ready': probe('ready', 'Check that the node takes requests', probeSchema, 'Send requests elsewhere.'),
    '/metrics': {
      get: {
        operationId: 'health.metrics',
        tags: ['health'],
        summary: 'Read the Prometheus metrics',
        description: 'Needs an `admin` or `read` key without a tenant.',
        responses: {
          200: { description: 'OK', content: { 'text/plain': { schema: { type: 'string' } } } },
          ...referToErrors([401, 403, 503]),
        },
      },
    },
  };
}

function webhooks(schemas: Schemas): Record<string, object> {
  const header = (name: string, description: string, required = true): object => ({
    name,
    in: 'header',
    required,
    description,
    schema: { type: 'string' },
  });
  const post = {
    operationId: 'webhook',
    summary: 'What an endpoint with the format `json` receives',
    security: [],
    parameters: [
      header('webhook-id', 'The event id, the same on every attempt.'),
      header('webhook-timestamp', 'Seconds since 1970, new on each attempt.'),
      header('webhook-signature', 'As in Standard Webhooks 1.0. `hmac` and `hex` have a header of their own.', false),
    ],
    requestBody: { required: true, content: jsonContent(schemas.convert(webhookSchema, 'output')) },
    responses: {
      '2XX': { description: 'Delivered.' },
      410: { description: 'Disables the endpoint.' },
      default: { description: 'A failed attempt. `Retry-After` can lengthen the wait for the next.' },
    },
  };
  return { event: { post } };
}

const PATH_PARAMETER = /:(\w+)/g;

const DESCRIPTION = `Publish events, and manage the endpoints to which they are delivered.

Send a key as \`Authorization: Bearer <key>\`. Times are RFC 3339. Unknown and repeated fields are refused.
Lists are newest first: pass \`next_cursor\` as \`cursor\` until it is null.`;

export const SECURITY = {
  apiKey: { type: 'http', scheme: 'bearer', description: 'An API key, a portal token or a pull token.' },
};

const PUBLISH_KEY = {
  name: 'Idempotency-Key',
  in: 'header',
  description: 'Makes the request safe to repeat. In a batch, an event without a key of its own gets `<key>:<index>`.',
  schema: { type: 'string', minLength: 1, maxLength: MAX_NAME_LENGTH },
};

const TRACEPARENT = {
  name: 'traceparent',
  in: 'header',
  description: 'W3C Trace Context. The deliveries pass the trace on. A value that is not valid is ignored.',
  schema: { type: 'string' },
};

const CHANGE_KEY = {
  ...PUBLISH_KEY,
  description:
    'Makes the request safe to repeat. For a day, the same caller with the same key and request gets the first ' +
    'successful answer, secrets included. Another request under that key gets 409. A dry run ignores it.',
};

export function queryParameters({ properties = {}, required = [] }: JsonSchema): object[] {
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, { description, ...schema }]) => ({
    name,
    in: 'query',
    required: required.includes(name),
    description,
    schema,
  }));
}

export function openApiPath(path: string): string {
  return `/api/v1${path.replace(PATH_PARAMETER, '{$1}')}`;
}

export function pathParameters(path: string): object[] {
  return [...path.matchAll(PATH_PARAMETER)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string', minLength: 1 },
  }));
}

export function descriptionOf({ description, permission }: AnyOperation): string {
  const roles = `Roles: ${ROLES_FOR[permission].map((role) => `\`${role}\``).join(', ')}.`;
  return description ? `${description}\n\n${roles}` : roles;
}

function describeInput({ method, path, input, permission }: AnyOperation, schemas: Schemas): object {
  const inPath = pathParameters(path);
  const schema = schemas.convert(input, 'input');
  const fields = schemas.resolve(schema);
  if (method === 'GET' || method === 'DELETE') return { parameters: [...inPath, ...queryParameters(fields)] };
  const takesNothing = fields.type === 'object' && Object.keys(fields.properties ?? {}).length === 0;
  return {
    parameters:
      method === 'POST' && permission !== 'pull'
        ? [...inPath, ...(permission === 'publish' ? [PUBLISH_KEY, TRACEPARENT] : [CHANGE_KEY])]
        : inPath,
    requestBody: takesNothing ? undefined : { required: !input.safeParse({}).success, content: jsonContent(schema) },
  };
}

function describeOperation(name: string, definition: AnyOperation, schemas: Schemas): object {
  const { summary, status = 200, output, answersYaml } = definition;
  const content = status === 204 ? undefined : jsonContent(schemas.convert(output, 'output'));
  const asYaml = answersYaml && { 'application/yaml': content?.['application/json'] };
  return {
    operationId: name,
    tags: [name.split('.')[0]],
    summary,
    description: descriptionOf(definition),
    ...describeInput(definition, schemas),
    responses: {
      [status]: { description: STATUS_CODES[status], content: content && { ...content, ...asYaml } },
      ...referToErrors(errorStatusesOf(definition)),
    },
  };
}

/** The OpenAPI 3.1 document of the whole HTTP interface, as plain JSON. */
export function openApiDocument(api: Api): Record<string, unknown> {
  const schemas = new Schemas();
  const paths: Record<string, object> = {};
  for (const [name, definition] of Object.entries(api.operations)) {
    const path = openApiPath(definition.path);
    paths[path] = { ...paths[path], [definition.method.toLowerCase()]: describeOperation(name, definition, schemas) };
  }
  const groups = new Set(Object.keys(api.operations).map((name) => name.split('.')[0]));
  const document = {
    openapi: '3.1.0',
    info: {
      title: 'Surehook',
      version: VERSION,
      description: DESCRIPTION,
      license: { name: 'MIT', identifier: 'MIT' },
    },
    servers: [{ url: '/' }],
    security: [{ apiKey: [] }],
    tags: [...groups, 'health'].map((name) => ({ name })),
    paths: { ...paths, ...nodePaths(api, schemas) },
    webhooks: webhooks(schemas),
    components: {
      securitySchemes: SECURITY,
      responses: errorResponses(schemas),
      schemas: schemas.named,
    },
  };
  return JSON.parse(JSON.stringify(document));
}
