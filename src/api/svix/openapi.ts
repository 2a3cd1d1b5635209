import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { VERSION } from '../../common/version.js';
import {
  descriptionOf,
  jsonContent,
  openApiPath,
  pathParameters,
  queryParameters,
  Schemas,
  SECURITY,
} from '../openapi.js';
import { errorSchema, validationErrorSchema } from './errors.js';
import { SVIX_ROUTES } from './index.js';
import type { SvixRoute } from './route.js';

const DESCRIPTION = `The routes of Svix's server, for its SDKs and its command, with a Surehook key as the token.

They show the same data as Surehook's own API: an application is a tenant, and a message an event.
Unknown fields are ignored. A route that only Svix's hosted edition has answers 501.`;

const IDEMPOTENCY_KEY = {
  name: 'idempotency-key',
  in: 'header',
  description: 'A repeat with the same key and path gets the first successful answer.',
  schema: { type: 'string' },
};

const partSchema = z.object({ status: z.enum(['ok', 'error']) });
const healthSchema = z.object({ database: partSchema, queue: partSchema, cache: partSchema });

function describe(name: string, definition: SvixRoute, schemas: Schemas): object {
  const { method, path, summary, query, body, output, status = 200 } = definition;
  const answer = (schema: z.ZodType): object => jsonContent(schemas.convert(schema, 'output'));
  const content = status === 204 ? undefined : answer(output);
  const mayCreate = method === 'PUT' && status === 200;
  const statuses = mayCreate || (query && 'get_if_exists' in query.shape) ? [200, 201] : [status];
  return {
    operationId: name,
    tags: [name.split('.')[1]],
    summary,
    description: descriptionOf(definition),
    parameters: [
      ...pathParameters(path),
      ...(query ? queryParameters(schemas.convert(query, 'input')) : []),
      ...(method === 'POST' ? [IDEMPOTENCY_KEY] : []),
    ],
    requestBody: body && { required: true, content: jsonContent(schemas.convert(body, 'input')) },
    responses: {
      ...Object.fromEntries(statuses.map((code) => [code, { description: STATUS_CODES[code], content }])),
      413: { description: "Too large. For the URL and headers, the refusal has the shape of Surehook's own API." },
      422: { description: 'A field is wrong.', content: answer(validationErrorSchema) },
      default: { description: 'Any other refusal.', content: answer(errorSchema) },
    },
  };
}

/** The OpenAPI 3.1 document of Svix's routes, as this node serves them. */
export function svixDocument(): Record<string, unknown> {
  const schemas = new Schemas();
  const probe = (action: string, summary: string, responses: object): object => {
    const common = { tags: ['health'], summary, security: [], responses };
    return {
      get: { operationId: `v1.health.${action}`, ...common },
      head: { operationId: `v1.health.${action}-head`, ...common },
    };
  };
  const content = jsonContent(schemas.convert(healthSchema, 'output'));
  const paths: Record<string, object> = {};
  for (const [name, definition] of Object.entries(SVIX_ROUTES)) {
    const path = openApiPath(definition.path);
    paths[path] = { ...paths[path], [definition.method.toLowerCase()]: describe(name, definition, schemas) };
  }
  paths['/api/v1/health'] = probe('get', "Read the node's health", {
    200: { description: 'OK', content },
    500: { description: 'The node is unhealthy.', content },
  });
  paths['/api/v1/health/ping'] = probe('ping', 'Check that the process answers', {
    204: { description: 'No Content' },
  });
  const document = {
    openapi: '3.1.0',
    info: { title: "Surehook: Svix's API", version: VERSION, description: DESCRIPTION },
    servers: [{ url: '/' }],
    security: [{ apiKey: [] }],
    paths,
    components: { securitySchemes: SECURITY, schemas: schemas.named },
  };
  return JSON.parse(JSON.stringify(document));
}
