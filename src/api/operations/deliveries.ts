import { z } from 'zod';
import type { DeliveryKey } from '../../common/ids.js';
import { RawJson } from '../../common/json/raw-json.js';
import { viewOfRecord } from '../../delivery/attempt.js';
import { listDeliveries } from '../../storage/delivery-search.js';
import { findDeliveries, readAttempts } from '../../storage/delivery-store.js';
import { readEventData } from '../../storage/queue-store.js';
import {
  deadLetterFilterSchema,
  deliveryFilterSchema,
  type FilterFields,
  toDeliveryFilter,
} from '../delivery-filter.js';
import { type Call, operation } from '../operation.js';
import { noInput, pageFields, pageOf } from '../paging.js';
import { byDelivery, byEndpoint, byTenantField, deliveryKey, endpointKey, found } from '../scope.js';
import type { Services } from '../services.js';
import { attemptSchema, deliverySchema, deliveryView } from '../views/delivery.js';
import { dataSchema } from '../views/event.js';

const deliveryPageSchema = pageOf(deliverySchema);

async function list(
  { services, input }: Call<FilterFields & { cursor?: string; limit: number }>,
  fixed: FilterFields = {},
): Promise<z.output<typeof deliveryPageSchema>> {
  const { database, eventIds } = services.platform;
  const filter = toDeliveryFilter({ ...input, ...fixed }, eventIds);
  const { rows, reached } = await listDeliveries(database, filter, input.cursor, input.limit);
  return { data: rows.map((row) => deliveryView(row, eventIds)), next_cursor: reached };
}

export async function readDelivery({ platform }: Services, key: DeliveryKey): Promise<z.output<typeof deliverySchema>> {
  return deliveryView(found((await findDeliveries(platform.database, [key]))[0], 'delivery'), platform.eventIds);
}

export const deliveryOperations = {
  'deliveries.list': operation({
    method: 'GET',
    path: '/webhooks/deliveries',
    summary: 'List deliveries',
    permission: 'read',
    confine: byTenantField,
    input: deliveryFilterSchema.extend(pageFields(2)),
    output: deliveryPageSchema,
    run: (call) => list(call),
  }),

  'endpoints.deliveries': operation({
    method: 'GET',
    path: '/webhooks/endpoints/:id/deliveries',
    summary: "List an endpoint's deliveries",
    permission: 'read',
    confine: byEndpoint,
    input: deliveryFilterSchema.omit({ tenant: true, endpoint_id: true }).extend(pageFields(2)),
    output: deliveryPageSchema,
    async run(call) {
      await call.services.registry.get(endpointKey(call));
      return list(call, { endpoint_id: call.params.id });
    },
  }),

  'deliveries.get': operation({
    method: 'GET',
    path: '/webhooks/deliveries/:id',
    summary: 'Read a delivery, with its payload and attempts',
    permission: 'read',
    confine: byDelivery,
    input: noInput,
    output: deliverySchema.extend({ attempts: z.array(attemptSchema).describe('Oldest first.'), data: dataSchema }),
    async run({ services, params }) {
      const { database, eventIds } = services.platform;
      const row = found((await findDeliveries(database, [deliveryKey(params.id)]))[0], 'delivery');
      const attempts = (await readAttempts(database, row)).map(viewOfRecord);
      const data = new RawJson(found(await readEventData(database, row.event), 'delivery').toString());
      return { ...deliveryView(row, eventIds), attempts, data };
    },
  }),

  'deliveries.resend': operation({
    method: 'POST',
    path: '/webhooks/deliveries/:id/resend',
    summary: 'Send a delivered one again, or a pending one now',
    status: 202,
    permission: 'manage',
    confine: byDelivery,
    input: noInput,
    output: deliverySchema,
    async run({ services, params }) {
      await services.deadLetters.resend(deliveryKey(params.id));
      return readDelivery(services, deliveryKey(params.id));
    },
  }),

  'dlq.list': operation({
    method: 'GET',
    path: '/webhooks/dlq',
    summary: 'List dead letters',
    permission: 'read',
    confine: byTenantField,
    input: deadLetterFilterSchema.extend(pageFields(2)),
    output: deliveryPageSchema,
    run: (call) => list(call, { status: 'dead_letter' }),
  }),
};
