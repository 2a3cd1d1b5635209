import { fieldError } from '../../common/errors.js';
import { MAX_EVENT_BYTES } from '../../common/limits.js';
import { type Envelope, parseEvent } from '../../events/envelope.js';
import type { Line } from './lines.js';

export function tooLarge(): Error {
  return fieldError('too_large', 'body', 'an event may be 1 MiB at most, and each must have a line of its own.');
}

/** Checked as the node would check it. `tenant` is for a line that names none. */
export function eventOn({ bytes }: Line, tenant: string | undefined): Envelope {
  if (!bytes) throw tooLarge();
  const event = parseEvent(bytes);
  event.tenant ??= tenant;
  return event;
}

function headOf({ type, tenant, orderingKey }: Envelope, key: string | null): string {
  const member = (name: string, value?: string | null): string => (value ? `"${name}":${JSON.stringify(value)},` : '');
  return `{"type":"${type}",${member('tenant', tenant)}${member('ordering_key', orderingKey)}${member('idempotency_key', key)}"data":`;
}

/** Whether the event stays within the limit with this idempotency key in it. */
export function fitsWith(event: Envelope, key: string | null): boolean {
  if (event.data.length < MAX_EVENT_BYTES / 2) return true;
  return Buffer.byteLength(headOf(event, key)) + event.data.length + 1 <= MAX_EVENT_BYTES;
}

/** With the bytes of `data` untouched. */
export function eventText(event: Envelope, key: string | null): string {
  return `${headOf(event, key)}${event.data.toString()}}`;
}
