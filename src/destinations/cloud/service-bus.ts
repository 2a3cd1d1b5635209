// Azure Service Bus, by the batch call of its REST API.
import { createHmac } from 'node:crypto';
import { HOUR, SECOND } from '../../common/clock.js';
import { KIB, MIB } from '../../common/limits.js';
import type { Outlet } from '../kind.js';
import type { Sending } from '../load-later.js';
import { SecretMask } from '../secret-mask.js';
import { type Connection, readConnectionString } from './accounts.js';
import {
  attributesOf,
  type Blame,
  CloudDestination,
  type Complaint,
  groupOf,
  lengthOf,
  type Service,
  sendingId,
  tooLarge,
} from './cloud-destination.js';
import type { ServiceBusFields } from './fields.js';

/** Within the 256 KiB of the lower tiers, with room for what the broker adds. */
const LIMITS = { count: 100, bytes: 192 * KIB };
/** Of the premium tier, over HTTP. The others say themselves when a message is too large. */
const LARGEST_BYTES = MIB;
const SESSION = /^.{1,128}$/s;
const HEADERS = ['content-type', 'application/vnd.microsoft.servicebus.json'];

interface Entry {
  bytes: number;
  group?: string;
  fields: object;
}

function tokenOf(connection: Connection, address: string, expiry: number): string {
  if ('signature' in connection) return connection.signature;
  const [sr, se] = [encodeURIComponent(address), expiry / SECOND];
  const sig = createHmac('sha256', connection.key).update(`${sr}\n${se}`).digest('base64');
  return `SharedAccessSignature sr=${sr}&sig=${encodeURIComponent(sig)}&se=${se}&skn=${encodeURIComponent(connection.keyName)}`;
}

export function open(fields: ServiceBusFields, outlet: Outlet, address: string): Sending {
  const connection = readConnectionString(fields.connection_string, fields.entity);
  const path = `/${fields.entity}/messages`;
  let token = { expiry: 0, text: '' };
  /** A partitioned entity takes only one session in a call, and says so when it meets more. */
  let isPartitioned = false;

  function renew(expiry: number): void {
    const former = token.text;
    token = { expiry, text: tokenOf(connection, address, expiry) };
    const signatures = [former, token.text].map((text) => /sig=([^&]*)/.exec(text)?.[1] ?? '');
    service.mask = new SecretMask(['key' in connection ? connection.key : '', ...signatures]);
  }

  function blame({ message }: Complaint, status: number): Blame | undefined {
    isPartitioned ||= /distinct SessionId/i.test(message);
    if (/throttled|50009/.test(message)) return 'load';
    if (status === 413 || (status < 500 && /message.{0,80}(too large|larger than|exceeds the limit)/i.test(message)))
      return 'unfit';
    // A 403 is a full or disabled queue. Wrong credentials draw a 401.
    return status === 400 ? 'message' : status === 403 ? 'service' : undefined;
  }

  const service: Service<Entry> = {
    limits: LIMITS,
    mask: new SecretMask([]),
    entryOf(message) {
      // An entity that has sessions needs one on every message, and any other ignores it.
      const SessionId = groupOf(message, SESSION);
      const BrokerProperties = { MessageId: sendingId(message, outlet), SessionId, Label: message.event.type };
      const bytes = message.body.length + lengthOf([...message.headers, ...Object.values(BrokerProperties)]);
      if (bytes > LARGEST_BYTES) return tooLarge(bytes, LARGEST_BYTES);
      const UserProperties = Object.fromEntries(attributesOf(message));
      return {
        bytes,
        group: isPartitioned ? SessionId : undefined,
        fields: { Body: message.body.toString(), BrokerProperties, UserProperties },
      };
    },
    requestOf(entries, now) {
      // Good for one to two hours, so that a clock that is a little off does no harm.
      const expiry = (Math.floor(now / HOUR) + 2) * HOUR;
      if (token.expiry !== expiry) renew(expiry);
      const body = Buffer.from(JSON.stringify(entries.map((entry) => entry.fields)));
      return { origin: connection.origin, path, headers: [...HEADERS, 'authorization', token.text], body };
    },
    // A 201 with a body is from some other API.
    resultsOf: ({ status, body }, count) =>
      status === 201 && body.trim() === '' ? Array(count).fill({ said: undefined }) : [],
    blame,
  };
  return new CloudDestination(outlet, service);
}
