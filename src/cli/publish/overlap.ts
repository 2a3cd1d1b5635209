import { ApiError, type Client } from '../../client/index.js';
import { MAX_BATCH_EVENTS } from '../../common/limits.js';
import type { Summary } from './check.js';

/** The node then checks one batch while it stores another. */
const OVERLAPPING = 5;
const MOST_ENDPOINTS_READ = 2000;

/** False also if the key may not list the endpoints, or there are too many to look through. */
async function isNoEndpointOrdered(client: Client): Promise<boolean> {
  let read = 0;
  try {
    for await (const { ordered } of client.endpoints.list({ limit: 250 })) {
      if (ordered || ++read > MOST_ENDPOINTS_READ) return false;
    }
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return false;
    throw error;
  }
}

/** A batch that is refused and sent again falls behind those that overlap it, so they do only where that is harmless. */
export async function chooseBatchesAtOnce(client: Client, { events, keyed }: Summary): Promise<number> {
  // Removing a line whose own key was refused would renumber later ones, which were stored under their numbers.
  const isMixed = keyed > 0 && keyed < events;
  // Only `fetch` goes through that proxy.
  if (isMixed || process.env.NODE_USE_ENV_PROXY) return 1;
  return events > MAX_BATCH_EVENTS && (await isNoEndpointOrdered(client)) ? OVERLAPPING : 1;
}
