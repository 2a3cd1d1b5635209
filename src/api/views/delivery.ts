import { z } from 'zod';
import { isoTime } from '../../common/clock.js';
import { DEAD_REASONS } from '../../common/dead-reasons.js';
import { invalid } from '../../common/errors.js';
import { deliveryId, type EventIds, endpointId, FIRST_KEY, type Key, parseId, timeOf } from '../../common/keys.js';
import { eventTypeSchema, nameSchema, timeOutput } from '../../common/validation.js';
import { viewOfRecord } from '../../delivery/attempt/attempt.js';
import { type HistoryEntry, PROBES_KEPT } from '../../storage/queue/delivery-store.js';
import { REQUESTED } from '../../storage/queue/queue-store.js';
import type { DeliveryFilter, DeliveryRow } from '../../storage/search/delivery-search.js';
import { isPending, PENDING_STATES, State } from '../../storage/sql/schema.js';
import { timeRangeFields } from '../paging.js';
import { failureFields, failureView } from './failure.js';

export const deliveryStatusSchema = z.enum(['pending', 'delivered', 'dead_letter', 'cancelled']);
type DeliveryStatus = z.output<typeof deliveryStatusSchema>;

export const STATES_OF: Record<DeliveryStatus, State[]> = {
  pending: PENDING_STATES,
  delivered: [State.delivered],
  dead_letter: [State.dead],
  cancelled: [State.cancelled],
};

export const attemptSchema = z
  .object({
    number: z.int().describe('From 1, through all replays. A probe has that of the attempt which is still to come.'),
    probe: z
      .boolean()
      .describe(`A failed probe of an open circuit, which spent no attempt. The last ${PROBES_KEPT} are kept.`),
    started_at: timeOutput,
    duration_ms: z.int(),
    url: z.string(),
    response_code: z.int().nullable(),
    response_body: z.string().nullable().describe('The first 4 KiB, as text, with the endpoint’s secrets masked.'),
    response_truncated: z.boolean().describe('The receiver said more than `response_body` holds.'),
    response_location: z.string().nullable().describe('Where a redirect points, with the endpoint’s secrets masked.'),
    ...failureFields('error', 'Why it failed.'),
  })
  .meta({ id: 'Attempt' });

export function attemptView({ number, serial, record }: HistoryEntry): z.output<typeof attemptSchema> {
  const attempt = viewOfRecord(record);
  return { number, probe: serial !== Infinity, ...attempt, ...failureView('error', attempt.error) };
}

export const deliverySchema = z
  .object({
    id: z.string(),
    event_id: z.string(),
    event_type: z.string(),
    endpoint_id: z.string(),
    tenant: z.string(),
    status: deliveryStatusSchema,
    attempt_count: z.int().describe('All attempts, also those before a replay. Failed probes are not counted.'),
    next_attempt_at: timeOutput
      .nullable()
      .describe('When it is due. A pause, hold, open circuit or ordering key can delay it.'),
    last_response_code: z.int().nullable(),
    ...failureFields('last_error', 'Why its last attempt failed.'),
    reason: z.enum(DEAD_REASONS).nullable().describe('Why it is a dead letter.'),
    created_at: timeOutput.describe('When its event was published.'),
    ended_at: timeOutput.nullable(),
  })
  .meta({ id: 'Delivery' });

export function deliveryView(row: DeliveryRow, eventIds: EventIds): z.output<typeof deliverySchema> {
  const createdAt = timeOf(row.event);
  const dueAt = row.due_at !== null && row.due_at > REQUESTED ? row.due_at : createdAt;
  return {
    id: deliveryId(row),
    event_id: eventIds.format(row.event),
    event_type: row.type,
    endpoint_id: endpointId(row.endpoint),
    tenant: row.tenant,
    status: deliveryStatusSchema.options.find((status) => STATES_OF[status].includes(row.state)) as DeliveryStatus,
    attempt_count: row.attempt_count,
    next_attempt_at: isPending(row.state) ? isoTime(dueAt) : null,
    last_response_code: row.last_response_code,
    ...failureView('last_error', row.last_error),
    reason: row.reason,
    created_at: isoTime(createdAt),
    ended_at: isoTime(row.ended_at),
  };
}

const sharedFields = {
  tenant: nameSchema.optional(),
  endpoint_id: z.string().optional(),
  event_type: eventTypeSchema.optional(),
  ...timeRangeFields,
};

export const deliveryFilterSchema = z.strictObject({
  ...sharedFields,
  event_id: z.string().optional(),
  status: deliveryStatusSchema.optional(),
});

export const deadLetterFilterSchema = z.strictObject({ ...sharedFields, reason: z.enum(DEAD_REASONS).optional() });

export type FilterFields = z.output<typeof deliveryFilterSchema> & z.output<typeof deadLetterFilterSchema>;

/** An id of the right kind that this store never gave out matches nothing. */
function keyOf(
  field: string,
  prefix: string,
  id: string | undefined,
  parse: (id: string) => Key | undefined,
): Key | undefined {
  if (id === undefined) return undefined;
  if (!id.startsWith(`${prefix}_`)) throw invalid(field, 'wrong_format', `must be an id that starts with ${prefix}_`);
  return parse(id) ?? FIRST_KEY;
}

export function toDeliveryFilter(fields: FilterFields, eventIds: EventIds): DeliveryFilter {
  const { tenant, since, until, reason, status } = fields;
  return {
    tenant,
    since,
    until,
    reason,
    type: fields.event_type,
    states: status && STATES_OF[status],
    endpoint: keyOf('endpoint_id', 'ep', fields.endpoint_id, (id) => parseId('ep', id)),
    event: keyOf('event_id', 'evt', fields.event_id, (id) => eventIds.parse(id)),
  };
}
