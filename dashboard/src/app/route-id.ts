import { useParams } from 'react-router';

/** The `:id` of the page's path, safe to put into a path of the API. */
export function useRouteId(): string {
  return encodeURIComponent(useParams().id ?? '');
}
