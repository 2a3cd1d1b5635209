import { MAX_NAME_LENGTH } from './limits.js';

export const DEFAULT_TENANT = 'default';
/** The tenant that operational events are published for. */
export const SYSTEM_TENANT = 'system';

export const EVENT_TYPE = /^[\w-]+(?:\.[\w-]+)*$/;
const CONTROL_OR_BROKEN = /[\p{Cc}\p{Cs}]/u;

/** Why this cannot be a tenant, an idempotency key or an ordering key. */
export function nameProblem(name: string): string | null {
  const isTooLong =
    name.length > MAX_NAME_LENGTH && (name.length > 2 * MAX_NAME_LENGTH || [...name].length > MAX_NAME_LENGTH);
  if (name === '' || isTooLong) return `must be 1 to ${MAX_NAME_LENGTH} characters long`;
  return CONTROL_OR_BROKEN.test(name) ? 'must not hold a control character or half of a surrogate pair' : null;
}

export function eventTypeProblem(type: string): string | null {
  if (type.length <= MAX_NAME_LENGTH && EVENT_TYPE.test(type)) return null;
  return nameProblem(type) ?? 'must be dot-separated parts of letters, digits, "_" and "-", such as "order.created"';
}
