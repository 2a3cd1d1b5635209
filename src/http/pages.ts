import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Services } from '../api/services.js';

/** Serves the dashboard, `/docs` and `/openapi.json`. Gives false if nothing is at this path. */
export type Pages = (request: IncomingMessage, response: ServerResponse) => Promise<boolean>;

export function createPages(_services: Services): Pages {
  return async () => false;
}
