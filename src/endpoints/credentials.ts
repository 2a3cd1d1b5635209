// An endpoint's `auth` and `tls`. The settings hold them as they are shown, and the secrets hold what the masks stand for.
import type { KeyObject, X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { isoTime } from '../common/clock.js';
import { invalid } from '../common/errors.js';
import { KIB } from '../common/limits.js';
import { timeOutput } from '../common/validation.js';
import { secureContextOf } from '../destinations/credentials/credentials.js';
import { holdsKey, readCertificates, readKey } from '../destinations/credentials/pem.js';
import type { ClientTls, Credentials } from '../destinations/destination.js';
import { codeOf } from '../destinations/http/failure.js';
import { MASK, refuseMask } from '../destinations/secret-mask.js';
import { originOf, parseEndpointUrl } from './url.js';

const text = (most: number): z.ZodString => z.string().trim().max(most);

export const authSchema = z
  .strictObject({
    type: z.literal('oauth2'),
    token_url: text(2048).min(1),
    client_id: text(1000).min(1),
    client_secret: text(4096).min(1).describe('Shown masked.'),
    scope: text(2000).optional().describe('Separated by spaces.'),
    audience: text(2000).optional().describe('For providers that ask which API the token is for.'),
  })
  .describe('OAuth 2 client credentials. The token is kept until it expires or draws a 401.');

export const tlsSchema = z
  .strictObject({
    cert: text(32 * KIB)
      .optional()
      .describe('The client certificate, with any intermediates.'),
    key: text(32 * KIB)
      .optional()
      .describe('Its private key. Shown masked.'),
    ca: text(64 * KIB)
      .optional()
      .describe('The authorities that this endpoint trusts, in place of the public ones.'),
  })
  .describe('As PEM.');

export const clientCertificateSchema = z.object({ subject: z.string(), expires_at: timeOutput });

type Auth = z.output<typeof authSchema>;
export type ClientCertificate = z.output<typeof clientCertificateSchema>;

interface Shown {
  auth: Auth | null;
  tls: ClientTls | null;
}

export interface CredentialSecrets {
  clientSecret?: string;
  tlsKey?: string;
}

interface Stored {
  settings: Shown & { destination?: object | null };
  secrets: CredentialSecrets & { url: string; basicAuth: string | null; destination?: object };
}

export const NO_CREDENTIALS = { auth: null, tls: null, client_certificate: null };

/** With their secrets in place. Null for an endpoint that has neither. */
export function credentialsOf({ auth, tls }: Shown, secrets: CredentialSecrets): (Credentials & Shown) | null {
  if (!auth && !tls) return null;
  return {
    auth: auth && { ...auth, client_secret: secrets.clientSecret as string },
    tls: tls && { ...tls, key: secrets.tlsKey },
  };
}

/** In the address, the credentials or the destination's fields. A failure under one then says nothing of the other. */
export function differInAccess(before: Stored, after: Stored): boolean {
  const textOf = ({ settings, secrets }: Stored): string =>
    JSON.stringify([
      secrets.url,
      secrets.basicAuth,
      credentialsOf(settings, secrets),
      settings.destination,
      secrets.destination,
    ]);
  return textOf(before) !== textOf(after);
}

function unmasked(field: string, given: string, stored: string | undefined): string {
  if (given !== MASK) refuseMask(field, given);
  else if (!stored) throw invalid(field, 'masked_value', 'is masked, but none is stored. Send its value.');
  return given === MASK ? (stored as string) : given;
}

export function parseTokenUrl(given: string): URL {
  refuseMask('auth.token_url', given);
  const url = parseEndpointUrl(given, 'auth.token_url');
  if (!url.username && !url.password && !url.searchParams.has('client_secret')) return url;
  const message = 'is shown, so it must not hold credentials. Give them as client_id and client_secret.';
  throw invalid('auth.token_url', 'credentials_in_url', message);
}

function checkAuth({ scope, audience, ...given }: Auth, stored: CredentialSecrets): Auth {
  return {
    ...given,
    token_url: parseTokenUrl(given.token_url).href,
    client_secret: unmasked('auth.client_secret', given.client_secret, stored.clientSecret),
    ...(scope && { scope }),
    ...(audience && { audience }),
  };
}

/** TLS sends the holder's certificate first, wherever the file has it. */
function chainFor(key: KeyObject, certificates: X509Certificate[]): X509Certificate[] {
  const own = certificates.find((each) => each.checkPrivateKey(key));
  if (!own) throw invalid('tls.key', 'key_mismatch', 'is not the key of the certificate in tls.cert');
  return [own, ...certificates.filter((each) => each !== own)];
}

function checkIdentity({ cert, key }: ClientTls, stored: CredentialSecrets): ClientTls {
  if (!cert && key) throw invalid('tls.cert', 'needs_field', 'is required with tls.key', { other: 'tls.key' });
  if (!cert) return {};
  const certificates = readCertificates('tls.cert', cert);
  // One file often holds both.
  const isInCert = (!key || key === MASK) && holdsKey('tls.cert', cert);
  if (!key && !isInCert) throw invalid('tls.key', 'needs_field', 'is required with tls.cert', { other: 'tls.cert' });
  const privateKey = isInCert
    ? readKey('tls.cert', cert)
    : readKey('tls.key', unmasked('tls.key', key as string, stored.tlsKey));
  const identity = {
    cert: chainFor(privateKey, certificates).join(''),
    key: privateKey.export({ format: 'pem', type: 'pkcs8' }) as string,
  };
  try {
    secureContextOf(identity);
  } catch (error) {
    const mend = 'Use RSA of 2,048 to 4,096 bits, ECDSA or Ed25519, signed with SHA-256 or better.';
    throw invalid('tls.cert', 'key_unusable', `cannot be used for TLS (${codeOf(error)}). ${mend}`);
  }
  return identity;
}

/** It is written anew from what was parsed, so a key that was pasted beside a certificate is never shown. */
function checkTls(given: ClientTls, stored: CredentialSecrets): ClientTls | null {
  const ca = given.ca && readCertificates('tls.ca', given.ca).join('');
  const tls = { ...checkIdentity(given, stored), ...(ca && { ca }) };
  return tls.cert || tls.ca ? tls : null;
}

function describeCertificate(pem: string | undefined): ClientCertificate | null {
  const [own] = pem ? readCertificates('tls.cert', pem) : [];
  if (!own) return null;
  const subject = own.subject?.replaceAll('\n', ', ') ?? own.subjectAltName ?? '';
  return { subject, expires_at: isoTime(Date.parse(own.validTo) || 0) };
}

/** Each of the two is replaced as a whole, and a mask in it keeps the stored secret. Throws a 400. */
export function changeCredentials(
  stored: Stored | null,
  changes: Partial<Shown>,
  url: string,
): { shown: Shown & { client_certificate: ClientCertificate | null }; hidden: CredentialSecrets } {
  const secrets = stored?.secrets ?? {};
  const before = stored && credentialsOf(stored.settings, secrets);
  const auth = changes.auth === undefined ? (before?.auth ?? null) : changes.auth && checkAuth(changes.auth, secrets);
  const tls = changes.tls === undefined ? (before?.tls ?? null) : changes.tls && checkTls(changes.tls, secrets);
  if (tls && ![url, auth?.token_url].some((address) => /^\w+s:/.test(address ?? ''))) {
    if (url.startsWith('http:'))
      throw invalid('url', 'url_not_https', 'must start with https://, or tls would not be used.');
    throw invalid('tls', 'tls_not_used', 'would not be used. Use amqps:// for RabbitMQ, and tls: true for Kafka.');
  }
  return {
    shown: {
      auth: auth && { ...auth, client_secret: MASK },
      tls: tls && { ...tls, key: tls.key && MASK },
      client_certificate: describeCertificate(tls?.cert),
    },
    hidden: { clientSecret: auth?.client_secret, tlsKey: tls?.key },
  };
}

/**
 * The masked fields that this change would put to use at another origin. The token server gets the secret, the receiver
 * gets the tokens that it buys, and both are shown the certificate.
 */
export function credentialsMoved(before: Stored, after: Stored, { auth, tls }: Partial<Shown>): string[] {
  const originsOf = ({ settings, secrets }: Stored): (string | undefined)[] =>
    [secrets.url, settings.auth?.token_url].map((address) => address && originOf(address));
  const former = originsOf(before);
  if (originsOf(after).every((origin, at) => !origin || origin === former[at])) return [];
  const isKeyKept = !tls || (tls.key === MASK && !holdsKey('tls.cert', tls.cert as string));
  return [
    ...(after.secrets.clientSecret && (auth?.client_secret ?? MASK) === MASK ? ['auth.client_secret'] : []),
    ...(after.secrets.tlsKey && isKeyKept ? ['tls.key'] : []),
  ];
}
