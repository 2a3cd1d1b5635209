// Google Cloud Pub/Sub, by topics.publish.
import { sign } from 'node:crypto';
import { HOUR, SECOND } from '../../common/clock.js';
import { KIB, MIB } from '../../common/limits.js';
import type { OAuthClient, Outgoing } from '../destination.js';
import type { Outlet } from '../kind.js';
import type { Sending } from '../load-later.js';
import { SecretMask } from '../secret-mask.js';
import { readServiceAccount } from './accounts.js';
import { attributesOf, type Blame, CloudDestination, groupOf, lengthOf, unfit } from './cloud-destination.js';
import { PUBSUB_ATTRIBUTE, type PubSubFields } from './fields.js';

/** Half and a tenth of what Pub/Sub allows. No message of ours comes near its 10 MB. */
const LIMITS = { count: 500, bytes: MIB };
const LONGEST_VALUE = KIB;
const SCOPE = 'https://www.googleapis.com/auth/pubsub';
const BLAMES = new Map<string, Blame>([['INVALID_ARGUMENT', 'message']]);

/** Signs the assertions for which Google gives tokens: RFC 7523. */
function clientOf({ service_account }: PubSubFields, { platform: { clock } }: Outlet): OAuthClient {
  const { email, keyId, key, tokenUrl } = readServiceAccount(service_account);
  const assertion = (): string => {
    const iat = Math.floor(clock.outsideNow() / SECOND);
    const claims = { iss: email, scope: SCOPE, aud: tokenUrl, iat, exp: iat + HOUR / SECOND };
    const parts = [{ alg: 'RS256', typ: 'JWT', kid: keyId }, claims];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
    return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
  };
  const client_secret = key.export({ format: 'jwk' }).d as string;
  return { token_url: tokenUrl, client_id: `${email} ${keyId}`, client_secret, assertion };
}

/** A call may have only one ordering key, so only an ordered endpoint sends one. */
function entryOf(message: Outgoing): { bytes: number; group?: string; body: Buffer; attributes: object } | string {
  const { body, headers, delivery } = message;
  const attributes = attributesOf(message);
  const [wrong] =
    attributes.find(([name, value]) => !PUBSUB_ATTRIBUTE.test(name) || value.length > LONGEST_VALUE) ?? [];
  if (wrong)
    return unfit(`Pub/Sub does not allow the name of the attribute ${wrong}, or a value over ${LONGEST_VALUE} bytes.`);
  return {
    bytes: body.length + lengthOf(headers),
    group: typeof delivery?.orderingKey === 'string' ? groupOf(message) : undefined,
    body,
    attributes: Object.fromEntries(attributes),
  };
}

export function open(fields: PubSubFields, outlet: Outlet, address: string): Sending {
  const { origin, pathname } = new URL(address);
  return new CloudDestination(outlet, {
    limits: LIMITS,
    // The key never leaves, and this sender masks its tokens.
    mask: new SecretMask([]),
    sender: outlet.credentialed.for({ auth: clientOf(fields, outlet), tls: null }),
    entryOf,
    requestOf(entries) {
      const messages = entries.map(({ body, attributes, group }) => ({
        data: body.toString('base64'),
        attributes,
        orderingKey: group,
      }));
      const body = Buffer.from(JSON.stringify({ messages }));
      return { origin, path: `${pathname}:publish`, headers: ['content-type', 'application/json'], body };
    },
    resultsOf({ body }, count) {
      const { messageIds } = JSON.parse(body);
      return messageIds.length === count ? messageIds.map((messageId: string) => ({ said: { messageId } })) : [];
    },
    blame: ({ code }) => BLAMES.get(code),
  });
}
