import { z } from 'zod';
import type { Issued } from '../../auth/access.js';
import type { Caller } from '../../auth/caller.js';
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../common/clock.js';
import { fieldError } from '../../common/errors.js';
import { metadataSchema } from '../../common/metadata.js';
import { nameSchema, timeOutput, validate } from '../../common/validation.js';
import { endpointSettingsSchema } from '../../endpoints/fields.js';
import { lagSchema } from '../../ops/stats.js';
import type { Tenant } from '../../tenants/profiles.js';
import { answering, type Call, operation } from '../operation.js';
import { cursorLike, noInput, pageFields, pageOf, queryBoolean, toPage } from '../paging.js';
import { forceTenant, found } from '../scope.js';
import { taskId } from './bulk.js';

const tenantParameter = z.object({ tenant: nameSchema });
const rateLimitSchema = endpointSettingsSchema.shape.rate_limit.describe('The default of each of its endpoints.');

const tenantSchema = z
  .object({
    tenant: z.string(),
    name: z.string().nullable(),
    metadata: z.record(z.string(), z.string()).describe('Empty for a portal token.'),
    rate_limit: rateLimitSchema,
    endpoints: z.int(),
    failing_endpoints: z.int().describe('Those whose `health` is `failing`, unless they are disabled.'),
    backlog: z.int().describe('Pending deliveries.'),
    dead_letters: z.int(),
    last_event_at: timeOutput.nullable(),
    lag_seconds: lagSchema,
  })
  .meta({ id: 'Tenant' });

/** Metadata is the operator's note about a customer, and not for that customer's eyes. */
export function shownTo<View extends Pick<Tenant, 'metadata'>>({ role }: Caller, tenant: View): View {
  return role === 'portal' ? { ...tenant, metadata: {} } : tenant;
}

function tenantInPath({ params }: Call<unknown>): string {
  return validate(tenantParameter, params).tenant;
}

function byTenantInPath(call: Call<unknown>, tenant: string): void {
  forceTenant({ tenant: tenantInPath(call) }, tenant);
}

async function read(call: Call<unknown>): Promise<z.output<typeof tenantSchema>> {
  return shownTo(call.caller, found(await call.services.tenants.profiles.get(tenantInPath(call)), 'tenant'));
}

/** A cursor is a tenant's name, in a form that needs no quoting. */
function cursorOf(tenant: string): string {
  return Buffer.from(tenant).toString('base64url');
}

function tenantAt(cursor: string): string {
  return Buffer.from(cursor, 'base64url').toString().replaceAll('\0', '');
}

/** Browsers send a fragment to no server, so the token stays out of access logs. */
export function portalUrl(publicUrl: string, token: string): string {
  return `${publicUrl}/portal#token=${token}`;
}

export const tenantOperations = {
  'tenants.list': operation({
    method: 'GET',
    path: '/tenants',
    summary: 'List tenants, with their figures',
    description: 'In alphabetical order, capitals first. A caller with a tenant gets only its own.',
    permission: 'read',
    // `run` narrows it.
    confine: () => undefined,
    input: z.strictObject({
      search: z
        .union([z.literal(''), nameSchema])
        .optional()
        .describe('The start of the tenant or of its name, in any case.'),
      failing: queryBoolean.optional().describe('Whether it has a failing endpoint.'),
      ...pageFields(),
      cursor: cursorLike(/^[\w-]{1,1400}$/),
    }),
    output: pageOf(tenantSchema),
    async run({ services, caller, input: { search, failing, cursor = '', limit } }) {
      const filter = { search, failing, tenant: caller.tenant ?? undefined };
      const tenants = await services.tenants.profiles.list(filter, tenantAt(cursor), limit + 1);
      const rows = tenants.map((tenant) => ({ tenant, key: cursorOf(tenant.tenant) }));
      return toPage(rows, limit, ({ tenant }) => shownTo(caller, tenant));
    },
  }),

  'tenants.get': operation({
    method: 'GET',
    path: '/tenants/:tenant',
    summary: 'Read a tenant, with its figures',
    description: 'A tenant exists once it has an endpoint, an event or a PUT.',
    permission: 'read',
    confine: byTenantInPath,
    input: noInput,
    output: tenantSchema,
    run: read,
  }),

  'tenants.put': operation({
    method: 'PUT',
    path: '/tenants/:tenant',
    summary: 'Name a tenant, or give its endpoints a rate limit',
    description: 'Creates it if need be. A field that is left out stays as it is, and `null` clears one.',
    permission: 'admin',
    confine: (call, tenant) => {
      byTenantInPath(call, tenant);
      if (call.input.rate_limit !== undefined)
        throw fieldError('forbidden', 'rate_limit', 'operators_only', 'can be set only by a key without a tenant');
    },
    input: z.strictObject({
      name: nameSchema.nullish(),
      metadata: metadataSchema.nullish(),
      rate_limit: rateLimitSchema.optional(),
    }),
    output: tenantSchema,
    async run(call) {
      await call.services.tenants.profiles.put(tenantInPath(call), call.input);
      return read(call);
    },
  }),

  'tenants.portalLink': operation({
    method: 'POST',
    path: '/tenants/:tenant/portal-link',
    summary: "Make a link to a tenant's portal",
    description: "Until it expires, its token reads the tenant's endpoints, deliveries and events.",
    permission: 'admin',
    confine: byTenantInPath,
    input: z.strictObject({
      role: z.enum(['admin', 'read']).default('admin').describe('`admin` also manages endpoints and deliveries.'),
      expires_in: z
        .int()
        .min(MINUTE / SECOND)
        .max((7 * DAY) / SECOND)
        .default(HOUR / SECOND)
        .describe('Seconds.'),
    }),
    output: z.object({ url: z.string(), token: z.string(), expires_at: timeOutput }),
    run(call) {
      const { access, publicUrl } = call.services;
      const terms = { isReadOnly: call.input.role === 'read', lifeMs: call.input.expires_in * SECOND };
      const view = ({ row, token }: Issued) => ({
        url: portalUrl(publicUrl, token),
        token,
        expires_at: isoTime(row.expires_at as number),
      });
      return answering(call, view, (keep) => access.createPortalToken(tenantInPath(call), call.caller, keep, terms));
    },
  }),

  'tenants.erase': operation({
    method: 'DELETE',
    path: '/tenants/:tenant',
    summary: "Erase all of a tenant's data",
    description: 'Its keys, portal tokens and endpoints end at once. A long history goes in steps: follow the task.',
    status: 202,
    permission: 'admin',
    confine: byTenantInPath,
    input: noInput,
    output: z.object({ task_id: z.string() }),
    run: async (call) => ({ task_id: taskId(await call.services.tenants.erase(tenantInPath(call))) }),
  }),
};
