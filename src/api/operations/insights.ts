import { z } from 'zod';
import { isoTime } from '../../common/clock.js';
import { DEAD_REASONS, type DeadReason } from '../../common/dead-reasons.js';
import { endpointId, LAST_KEY } from '../../common/keys.js';
import { nameSchema, timeOutput } from '../../common/validation.js';
import type { StoredSettings } from '../../endpoints/endpoint.js';
import { isSilent } from '../../ops/health.js';
import { listNodes } from '../../storage/node-store.js';
import { countLanesByNode } from '../../storage/queue/lane-store.js';
import { operation } from '../operation.js';
import { cursorLike, pageFields, pageOf, toPage } from '../paging.js';
import { byTenantField, OPERATOR_READS } from '../scope.js';
import { failureFields, failureView } from '../views/failure.js';

const groupSchema = z
  .object({
    endpoint_id: z.string(),
    endpoint_url: z.string(),
    endpoint_status: z.enum(['active', 'paused', 'disabled', 'deleted']),
    tenant: z.string(),
    reason: z.enum(DEAD_REASONS),
    count: z.int(),
    ...failureFields('last_error', 'Of the latest attempt that made one of them.'),
  })
  .meta({ id: 'DeadLetterGroup' });

const nodeSchema = z
  .object({
    id: z.string(),
    role: z.string().describe('`all`, `api` or `worker`.'),
    host: z.string(),
    draining: z.boolean(),
    is_silent: z.boolean().describe('It has missed two heartbeats. Unless it comes back, it soon leaves the list.'),
    started_at: timeOutput,
    leases: z.array(z.string()).describe('The jobs that it leads.'),
    lanes: z.int().describe('How many endpoints it is sending for.'),
    is_self: z.boolean(),
  })
  .meta({ id: 'ClusterNode' });

const GROUP_CURSOR = new RegExp(`^[0-8][0-9]{18}-(${DEAD_REASONS.join('|')})$`);

export const insightsOperations = {
  'dlq.groups': operation({
    method: 'GET',
    path: '/webhooks/dlq/groups',
    summary: 'Count dead letters by endpoint and reason',
    permission: 'read',
    confine: byTenantField,
    input: z.strictObject({ tenant: nameSchema.optional(), ...pageFields(), cursor: cursorLike(GROUP_CURSOR) }),
    output: pageOf(groupSchema),
    async run({ services, input: { tenant, cursor = `${LAST_KEY}-`, limit } }) {
      const [endpoint, reason] = cursor.split('-') as [string, DeadReason];
      const groups = await services.ops.rollups.deadLetterGroups(tenant, { endpoint, reason }, limit + 1);
      const rows = groups.map((group) => ({ ...group, key: `${group.endpoint}-${group.reason}` }));
      return toPage(rows, limit, (row) => ({
        endpoint_id: endpointId(row.endpoint),
        endpoint_url: (JSON.parse(row.settings) as StoredSettings).url,
        endpoint_status: row.status,
        tenant: row.tenant,
        reason: row.reason,
        count: row.count,
        ...failureView('last_error', row.last_error),
      }));
    },
  }),

  'cluster.nodes': operation({
    ...OPERATOR_READS,
    path: '/cluster/nodes',
    summary: 'List the nodes that are running',
    input: z.strictObject({ ...pageFields(), cursor: cursorLike(/^\d{13}-\w+$/) }),
    output: pageOf(nodeSchema),
    async run({ services, input: { cursor, limit } }) {
      const { database, membership, clock } = services.platform;
      const [nodes, lanes] = await Promise.all([listNodes(database), countLanesByNode(database)]);
      const rows = nodes
        .map((node) => ({
          ...node,
          is_silent: isSilent(node, database, clock.now()),
          key: `${node.started_at}-${node.id}`,
        }))
        .filter(({ expired, key }) => !expired && (cursor === undefined || key < cursor))
        .sort((a, b) => (a.key < b.key ? 1 : -1));
      return toPage(rows, limit, ({ id, role, host, draining, is_silent, started_at, leases }) => ({
        id,
        role,
        host,
        draining: draining === 1,
        is_silent,
        started_at: isoTime(started_at),
        leases: leases.sort(),
        lanes: lanes.get(id) ?? 0,
        is_self: id === membership.id,
      }));
    },
  }),
};
