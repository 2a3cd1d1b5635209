import { fieldError, type Problem, problem, type SurehookError } from './errors.js';
import { MAX_NAME_LENGTH } from './limits.js';

export const DEFAULT_TENANT = 'default';
/** The tenant that operational events are published for. */
export const SYSTEM_TENANT = 'system';
/** Likewise for the operational webhooks of Svix's API. */
export const SVIX_SYSTEM_TENANT = 'system:svix';

export function isSystemTenant(tenant: string | null): boolean {
  return tenant === SYSTEM_TENANT || tenant === SVIX_SYSTEM_TENANT;
}

export function systemTenantError(tenant: string | null): SurehookError {
  return fieldError('forbidden', 'tenant', 'system_tenant', `"${tenant}" is kept for operational events`);
}

export function refuseSystemTenant(tenant: string | null): void {
  if (isSystemTenant(tenant)) throw systemTenantError(tenant);
}

export const EVENT_TYPE = /^[\w-]+(?:[./:][\w-]+)*$/;
const CONTROL_OR_BROKEN = /[\p{Cc}\p{Cs}]/u;
const WRONG_LENGTH = `must be 1 to ${MAX_NAME_LENGTH} characters long`;

/** Why this cannot be a tenant, an idempotency key or an ordering key. */
export function nameProblem(name: string): Problem | null {
  const isTooLong =
    name.length > MAX_NAME_LENGTH && (name.length > 2 * MAX_NAME_LENGTH || [...name].length > MAX_NAME_LENGTH);
  if (name === '') return problem('too_short', WRONG_LENGTH, { min: 1 });
  if (isTooLong) return problem('too_long', WRONG_LENGTH, { max: MAX_NAME_LENGTH });
  return CONTROL_OR_BROKEN.test(name)
    ? problem('forbidden_character', 'must not hold a control character or half of a surrogate pair')
    : null;
}

export function eventTypeProblem(type: string): Problem | null {
  if (type.length <= MAX_NAME_LENGTH && EVENT_TYPE.test(type)) return null;
  const message =
    'must be dot-separated parts of letters, digits, "_" and "-", such as "order.created". "/" and ":" separate parts too.';
  return nameProblem(type) ?? problem('invalid_event_type', message);
}
