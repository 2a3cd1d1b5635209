import { createContext, use } from 'react';
import type { Client } from '../api/client.js';
import type { Me } from '../api/types.js';

export interface Session {
  api: Client;
  me: Me;
  /** Sees every tenant, and the pages about the node itself. */
  isOperator: boolean;
  /** May change endpoints and deliveries. */
  canManage: boolean;
  /** May change keys, sources and prices. */
  isAdmin: boolean;
}

export const SessionContext = createContext<Session | null>(null);

export function sessionOf(api: Client, me: Me): Session {
  const isOperator = me.tenant === null;
  return { api, me, isOperator, canManage: me.role !== 'read', isAdmin: isOperator && me.role === 'admin' };
}

export function useSession(): Session {
  return use(SessionContext) as Session;
}
