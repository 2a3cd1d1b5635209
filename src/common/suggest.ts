import { closest, distance } from 'fastest-levenshtein';

/** "Did you mean …?" if one of `known` is near enough to be what was meant, else the list of them. */
export function suggest(given: string, known: readonly string[]): string {
  if (known.length === 0) return 'None is allowed here.';
  const typed = given.slice(0, 100);
  const nearest = closest(typed, known);
  const isNear = distance(typed, nearest) <= Math.max(2, nearest.length / 3);
  return isNear ? `Did you mean "${nearest}"?` : `Allowed: ${known.join(', ')}.`;
}
