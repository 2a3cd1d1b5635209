import type { ReactNode } from 'react';
import { withQuery } from '../api/client.js';
import { SLOW_REFRESH_MS, useResource } from '../api/queries.js';
import type { Page } from '../api/types.js';

export const EVENT_TYPES = 'event-types';

/** The types that have been published, as suggestions. */
export function useEventTypes(tenant?: string): string[] {
  const path = withQuery('/event-types', { tenant, limit: 250 });
  return (
    useResource<Page<{ type: string }>>(path, { refreshMs: () => SLOW_REFRESH_MS }).data?.data.map(
      ({ type }) => type,
    ) ?? []
  );
}

export function EventTypeSuggestions(): ReactNode {
  return (
    <datalist id={EVENT_TYPES}>
      {useEventTypes().map((type) => (
        <option key={type} value={type} />
      ))}
    </datalist>
  );
}
