import { z } from 'zod';
import { operation } from '../operation.js';
import { byDelivery, deliveryKey } from '../scope.js';

const input = z.strictObject({ delivery_id: z.string() });
const output = z.object({ count: z.int() });

export const bulkOperations = {
  'dlq.replay': operation({
    method: 'POST',
    path: '/webhooks/dlq/replay',
    summary: 'Replay dead letters',
    status: 202,
    permission: 'manage',
    confine: (call, tenant) => byDelivery(call, tenant, call.input.delivery_id),
    input,
    output,
    async run({ services, input }) {
      await services.deadLetters.replay(deliveryKey(input.delivery_id));
      return { count: 1 };
    },
  }),

  'dlq.discard': operation({
    method: 'POST',
    path: '/webhooks/dlq/discard',
    summary: 'Discard dead letters',
    status: 202,
    permission: 'manage',
    confine: (call, tenant) => byDelivery(call, tenant, call.input.delivery_id),
    input,
    output,
    async run({ services, input }) {
      await services.deadLetters.discard(deliveryKey(input.delivery_id));
      return { count: 1 };
    },
  }),
};
