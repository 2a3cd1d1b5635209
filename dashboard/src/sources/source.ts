import type { Source } from '../api/types.js';

export function sourceName({ name, id }: Source): string {
  return name ?? id;
}
