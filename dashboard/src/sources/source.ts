import type { Source } from '../api/types.js';

export const SOURCES = '/soroban/sources';

export function sourceName({ name, id }: Source): string {
  return name ?? id;
}
