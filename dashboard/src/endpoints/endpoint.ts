import type { UseQueryResult } from '@tanstack/react-query';
import { ENDPOINTS } from '../api/paths.js';
import { SLOW_REFRESH_MS, useResource } from '../api/queries.js';
import type { Endpoint } from '../api/types.js';
import type { Status } from '../ui/Badge.js';

export function endpointStatus({ status, circuit }: Endpoint): Status {
  return status === 'active' && circuit !== 'closed' ? 'failing' : status;
}

/** For the many rows that name an endpoint. One that has been deleted is not asked for again. */
export function useKnownEndpoint(id: string): UseQueryResult<Endpoint> {
  return useResource<Endpoint>(`${ENDPOINTS}/${id}`, { refreshMs: (known) => (known ? SLOW_REFRESH_MS : false) });
}
