// Links to an application's portal.
import { z } from 'zod';
import type { Issued } from '../../auth/access.js';
import { SECOND } from '../../common/clock.js';
import { forbidden, invalid } from '../../common/errors.js';
import { answering, type Call } from '../operation.js';
import { portalUrl } from '../operations/tenants.js';
import { applicationInSchema, findOrCreate } from './applications.js';
import { plainSchema, unsupported } from './fields.js';
import { byApplication, NO_CONTENT, route } from './route.js';

const WEEK_SECONDS = 604_800;
const VIEWING = ['ViewBase', 'ViewEndpointSecret'];
const CHANGING = ['ManageEndpoint', 'ManageEndpointSecret', 'ManageTransformations', 'CreateAttempts'];

const accessSchema = z.object({
  application: applicationInSchema.nullish().describe('Created if the path names none yet.'),
  featureFlags: z.array(plainSchema()).max(100).nullish().describe('It sees the event types that have one of them.'),
  expiry: z.int().min(60).max(WEEK_SECONDS).nullish().describe('In seconds. A week unless given.'),
  readOnly: z.boolean().nullish(),
  capabilities: z
    .array(z.enum([...VIEWING, ...CHANGING]))
    .nullish()
    .describe('Either all that change something, or none of them. No portal token reads a secret.'),
  sessionId: unsupported('Log a token out by itself.'),
});

const linkSchema = z
  .object({
    url: z.string(),
    token: z.string(),
    tenant: z.string().describe("The application's name in Surehook's own API. Svix has no such field."),
  })
  .meta({ id: 'AppPortalAccessOut' });

const LINK = {
  method: 'POST',
  permission: 'admin',
  confine: byApplication,
  output: linkSchema,
} as const;

async function createLink(
  call: Call<unknown>,
  fields: z.output<typeof accessSchema>,
): Promise<z.output<typeof linkSchema>> {
  const { access, publicUrl } = call.services;
  const { capabilities, featureFlags, expiry, readOnly } = fields;
  const granted = CHANGING.filter((name) => capabilities?.includes(name) ?? true);
  if (granted.length > 0 && granted.length < CHANGING.length)
    throw invalid('capabilities', 'wrong_format', `must have all or none of ${CHANGING.join(', ')}`);
  const { tenant } = await findOrCreate(call, fields.application);
  const isReadOnly = !!readOnly || granted.length === 0;
  const terms = { isReadOnly, lifeMs: (expiry ?? WEEK_SECONDS) * SECOND, featureFlags: featureFlags ?? undefined };
  return answering(
    call,
    // If this call made the application, an erasure finds the kept answer only by its `tenant`.
    ({ token }: Issued) => ({ url: portalUrl(publicUrl, token), token, tenant }),
    (keep) => access.createPortalToken(tenant, call.caller, keep, terms),
  );
}

export const accessRoutes = {
  'v1.authentication.app-portal-access': route({
    ...LINK,
    path: '/auth/app-portal-access/:app_id',
    summary: "Make a link to an application's portal",
    body: accessSchema,
    run: (call) => createLink(call, call.input),
  }),

  'v1.authentication.dashboard-access': route({
    ...LINK,
    path: '/auth/dashboard-access/:app_id',
    summary: 'Make such a link, as older SDKs do',
    run: (call) => createLink(call, {}),
  }),

  'v1.authentication.logout': route({
    ...NO_CONTENT,
    method: 'POST',
    path: '/auth/logout',
    summary: 'End the calling portal token',
    permission: 'read',
    // It touches nothing but the caller.
    confine: () => undefined,
    async run({ services, caller: { role, credential } }) {
      if (role !== 'portal' || !credential)
        throw forbidden('role_forbidden', 'Only a portal token can log out.', { role });
      await services.access.revokePortalToken(credential);
    },
  }),
};
