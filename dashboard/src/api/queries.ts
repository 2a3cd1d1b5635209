import {
  keepPreviousData,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from '@tanstack/react-query';
import { useSession } from '../app/session.js';
import { parseKeepingData } from './json-text.js';

export const REFRESH_MS = 4000;
export const SLOW_REFRESH_MS = 30_000;

interface ReadOptions<T> {
  enabled?: boolean;
  /** How long to wait before reading again. */
  refreshMs?: (latest: T | undefined) => number | false;
  /** The answer has a payload, which must stay text. */
  hasPayload?: boolean;
  /** When the path changes, the last answer stays until the next has come. */
  keepsLast?: boolean;
}

/** Reads a path under the API, again and again while the page is in view. */
export function useResource<T>(path: string, options: ReadOptions<T> = {}): UseQueryResult<T> {
  const { api } = useSession();
  const { enabled, hasPayload, keepsLast, refreshMs = () => REFRESH_MS } = options;
  return useQuery({
    queryKey: [path],
    enabled,
    placeholderData: keepsLast ? keepPreviousData : undefined,
    queryFn: async ({ signal }) =>
      hasPayload ? parseKeepingData<T>(await api.text('GET', path, undefined, signal)) : api.get<T>(path, signal),
    refetchInterval: ({ state }) => refreshMs(state.data),
  });
}

/** Runs a change, after which everything on the page is read again. */
export function useChange<Input, Result>(
  run: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  const queries = useQueryClient();
  return useMutation({ mutationFn: run, onSettled: () => void queries.invalidateQueries() });
}
