import { QueryClient, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { type ReactNode, useMemo, useState } from 'react';
import { ApiError, Client } from '../api/client.js';
import type { Me } from '../api/types.js';
import { Loaded } from '../ui/Loaded.js';
import { Toasts } from '../ui/Toasts.js';
import { SessionContext, sessionOf } from './session.js';

interface Props {
  apiKey: string;
  /** Called when the node no longer takes the key. */
  onRefused(): void;
  children: ReactNode;
}

function createCache(): QueryClient {
  const retry = (failures: number, error: Error): boolean =>
    failures < 1 && !(error instanceof ApiError && error.status >= 400 && error.status < 500);
  // A node on this machine answers even when the browser thinks that it is offline.
  const networkMode = 'always';
  return new QueryClient({
    defaultOptions: { queries: { retry, networkMode, staleTime: 1000 }, mutations: { networkMode, gcTime: 0 } },
  });
}

function WithSession({ apiKey, onRefused, children }: Props): ReactNode {
  const api = useMemo(() => new Client(apiKey, onRefused), [apiKey, onRefused]);
  const me = useQuery({ queryKey: ['/me'], queryFn: () => api.get<Me>('/me'), staleTime: 'static' });
  const session = useMemo(() => me.data && sessionOf(api, me.data), [api, me.data]);
  if (session) return <SessionContext value={session}>{children}</SessionContext>;
  return <main className="centered">{me.error && <Loaded reading={me}>{() => null}</Loaded>}</main>;
}

/** What was read with one key is thrown away with it. */
export function Authenticated(props: Props): ReactNode {
  const [cache] = useState(createCache);
  return (
    <QueryClientProvider client={cache}>
      <Toasts>
        <WithSession {...props} />
      </Toasts>
    </QueryClientProvider>
  );
}
