import { z } from 'zod';
import { isoTime } from '../../common/clock.js';
import { invalid, notFound } from '../../common/errors.js';
import { formatId, parseId } from '../../common/keys.js';
import { readMetadata } from '../../common/metadata.js';
import { nameSchema } from '../../common/validation.js';
import {
  type ApplicationRow,
  findApplication,
  listApplications,
  wasImported,
} from '../../storage/application-store.js';
import type { Session } from '../../storage/sql/database.js';
import { findTenantRows } from '../../storage/tenants/tenant-store.js';
import type { ApplicationChanges, Made } from '../../tenants/applications.js';
import { answering, type Call } from '../operation.js';
import { shownTo } from '../operations/tenants.js';
import { queryBoolean } from '../paging.js';
import { found, OPERATOR_READS, OPERATOR_WRITES } from '../scope.js';
import { asPatch, commonFields, commonOutput, importedSchema, plainSchema, rateOf, unsupported } from './fields.js';
import { orderedPageQuery, pageOf, readPage } from './paging.js';
import { applicationOf, byApplication, NO_CONTENT, READS, route } from './route.js';

export const applicationInSchema = z.object({ name: nameSchema, uid: plainSchema('app_').nullish(), ...commonFields });

export type ApplicationIn = z.output<typeof applicationInSchema>;

const applicationSchema = z
  .object({
    ...commonOutput,
    uid: z.string().optional(),
    name: z.string(),
    rateLimit: z.int().optional(),
    metadata: z.record(z.string(), z.string()).describe('Empty for a portal token.'),
    tenant: z.string().describe("Its name in Surehook's own API. Svix has no such field."),
  })
  .meta({ id: 'ApplicationOut' });

type ApplicationOut = z.output<typeof applicationSchema>;

const NO_FILTER = unsupported("List each application's endpoints.");

async function viewsOf(session: Session, rows: ApplicationRow[]): Promise<ApplicationOut[]> {
  const names = rows.map((row) => row.tenant);
  const tenants = new Map((await findTenantRows(session, names)).map((row) => [row.tenant, row]));
  return rows.map(({ id, uid, tenant, created_at, updated_at }) => {
    const { name, metadata, rate_limit = null } = tenants.get(tenant) ?? {};
    return {
      id,
      uid: uid ?? undefined,
      name: name ?? tenant,
      throttleRate: rate_limit,
      rateLimit: rate_limit ?? undefined,
      metadata: readMetadata(metadata),
      createdAt: isoTime(created_at),
      updatedAt: isoTime(updated_at),
      tenant,
    };
  });
}

async function viewOf(session: Session, row: ApplicationRow): Promise<ApplicationOut> {
  return (await viewsOf(session, [row]))[0] as ApplicationOut;
}

function changesOf(fields: Partial<ApplicationIn>): ApplicationChanges {
  return { name: fields.name, uid: fields.uid, metadata: fields.metadata, rate_limit: rateOf(fields) };
}

/** What is left out is cleared. */
function replacementOf(fields: ApplicationIn): ApplicationChanges {
  return changesOf({ uid: null, metadata: null, throttleRate: null, ...fields });
}

/** The application of the path, which a call may bring along in case there is none yet. */
export async function findOrCreate(
  call: Call<unknown>,
  fields: ApplicationIn | null | undefined,
): Promise<ApplicationRow> {
  const { services, caller, params } = call;
  if (!fields || caller.tenant !== null || (await services.applications.find(params.app_id as string)))
    return applicationOf(call);
  if (fields.uid !== params.app_id)
    throw invalid('application.uid', 'wrong_format', 'must be the uid in the path, since no application has that yet');
  return (await services.applications.create(changesOf(fields), { mayExist: true })).row;
}

export const applicationRoutes = {
  'v1.application.list': route({
    ...OPERATOR_READS,
    path: '/app',
    summary: 'List applications',
    query: orderedPageQuery.extend({
      exclude_apps_with_no_endpoints: NO_FILTER,
      exclude_apps_with_disabled_endpoints: NO_FILTER,
      exclude_apps_with_svix_play_endpoints: NO_FILTER,
    }),
    output: pageOf(applicationSchema),
    run({ services, input }) {
      const { database } = services.platform;
      return readPage(
        input,
        'ascending',
        {
          positionOf: (row: ApplicationRow) => row.key,
          format: (key) => formatId('app', key),
          parse: async (id) => parseId('app', id) ?? (await findApplication(database, 'id', id))?.key,
        },
        (course) => listApplications(database, course),
        (rows) => viewsOf(database, rows),
      );
    },
  }),

  'v1.application.create': route({
    ...OPERATOR_WRITES,
    path: '/app',
    summary: 'Create an application',
    description: 'Its tenant is its `uid` if no tenant has that name, and else its id.',
    status: 201,
    query: z.object({
      get_if_exists: queryBoolean.default(false).describe('Answer 200 with the holder of the `uid`.'),
    }),
    body: applicationInSchema.extend({ imported: importedSchema('app_').optional().describe('Keeps its id at Svix.') }),
    output: applicationSchema,
    run(call) {
      const { get_if_exists: mayExist, imported } = call.input;
      return answering(
        call,
        async ({ row, isNew }: Made, session) => ({ ...(await viewOf(session, row)), isNew }),
        (keep) => call.services.applications.create(changesOf(call.input), { mayExist, imported, keep }),
      );
    },
  }),

  'v1.application.was-imported': route({
    ...OPERATOR_READS,
    path: '/imported/:svix_id',
    summary: 'Tell whether an application or endpoint was ever imported',
    description: 'Svix has no such route. An import uses it to leave out what has been deleted here since.',
    output: z.object({ imported: z.boolean() }),
    run: async ({ services, params }) => ({
      imported: await wasImported(services.platform.database, params.svix_id as string),
    }),
  }),

  'v1.application.get': route({
    ...READS,
    path: '/app/:app_id',
    summary: 'Read an application',
    output: applicationSchema,
    async run(call) {
      const { database } = call.services.platform;
      const { id } = await applicationOf(call);
      return shownTo(
        call.caller,
        await viewOf(database, found(await findApplication(database, 'id', id), 'application')),
      );
    },
  }),

  'v1.application.update': route({
    ...OPERATOR_WRITES,
    method: 'PUT',
    path: '/app/:app_id',
    summary: 'Replace or create an application',
    body: applicationInSchema,
    output: applicationSchema,
    async run({ services: { applications, platform }, params, input }) {
      const changed = await applications.change(params.app_id as string, replacementOf(input));
      const { row, isNew } = changed ? { row: changed, isNew: false } : await applications.create(changesOf(input));
      return { ...(await viewOf(platform.database, row)), isNew };
    },
  }),

  'v1.application.patch': route({
    ...OPERATOR_WRITES,
    method: 'PATCH',
    path: '/app/:app_id',
    summary: 'Change an application',
    body: applicationInSchema.partial(),
    output: applicationSchema,
    async run({ services: { applications, platform }, params, input }) {
      const row = await applications.change(params.app_id as string, changesOf(asPatch(input)));
      if (!row) throw notFound('application');
      return viewOf(platform.database, row);
    },
  }),

  'v1.application.delete': route({
    ...NO_CONTENT,
    method: 'DELETE',
    path: '/app/:app_id',
    summary: 'Delete an application, and erase its tenant',
    permission: 'admin',
    confine: byApplication,
    async run(call) {
      const { tenants, platform } = call.services;
      // Not from memory: the name of an erased tenant can pass to another application.
      const { id } = await applicationOf(call);
      await tenants.erase(found(await findApplication(platform.database, 'id', id), 'application').tenant);
    },
  }),
};
