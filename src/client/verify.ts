import {
  createHmac,
  createPrivateKey,
  createPublicKey,
  type KeyObject,
  timingSafeEqual,
  verify as verifyEd25519,
} from 'node:crypto';
import { RawJson } from '../common/json/raw-json.js';
import { hasOwnHeader, type Recipe, recipeOf } from '../common/signing/recipe.js';
import { SIGNING_STYLES, type SigningStyle, STYLE_NAMES, type StyleName } from '../common/signing/styles.js';
import { parseWithExactData } from './decode.js';
import type { Webhook } from './generated/types.js';
import { checkOptionNames } from './methods.js';
import { readClaim } from './own-header.js';
import type { ReadOptions } from './shapes.js';

/** The request is not a webhook that this secret signed just now. Answer it with a 401. */
export class VerificationError extends Error {
  override readonly name = 'VerificationError';
}

/** `Headers`, a `Map`, pairs, or an object such as Node's `request.headers`. Names may be in any case. */
export type HeaderSource = Iterable<readonly [string, unknown]> | Record<string, unknown>;

export interface VerifyOptions extends ReadOptions {
  /** The sender whose signature the endpoint has. */
  style?: StyleName;
  /** In place of a style: as in the endpoint. The schemes `standard` and `ed25519` need none. */
  signing?: SigningStyle['signing'];
  /** As in the endpoint, if what is signed beside the body travels in them. */
  event_headers?: SigningStyle['event_headers'];
  /** As in the endpoint. With `raw`, the result is the event's data. */
  format?: string;
  /** For an endpoint with `batch`. The result is then always a list, also of a body that is one event. */
  batch?: boolean;
  /** Short for `signing` with the scheme `hex`. */
  hex?: { header: string; prefix?: string };
  /** How far the signed time may be from now. 300 unless given. A scheme that signs no time has none. */
  toleranceSeconds?: number;
  /** In milliseconds since 1970, to check a stored request. */
  now?: number;
}

/** What precedes an Ed25519 public key in its SPKI form, and a seed in its PKCS #8 form (RFC 8410). */
const SPKI_HEAD = '302a300506032b6570032100';
const PKCS8_HEAD = '302e020100300506032b657004220420';
const ED25519_BYTES = 32;
/** Bounds the work that a stranger's header can cause. */
const MOST_SIGNATURES = 16;
const OPTION_NAMES = [
  'style',
  'signing',
  'event_headers',
  'format',
  'batch',
  'hex',
  'toleranceSeconds',
  'now',
  'exactData',
];
const SCHEME_HINT = 'For the scheme hmac, pass {style} or {signing}. For hex, pass {hex: {header}}.';

function bytesOf(body: string | Uint8Array | ArrayBuffer): Buffer {
  if (typeof body === 'string' || body instanceof Uint8Array) return Buffer.from(body);
  if (body instanceof ArrayBuffer) return Buffer.from(body);
  throw new TypeError("body must be the request's raw bytes or text. Read it before any JSON parser does.");
}

function findHeader(headers: HeaderSource, wanted: string): string | undefined {
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    if (value && name.toLowerCase() === wanted.toLowerCase()) return [value].flat().join(' ');
  }
  return undefined;
}

function headerOf(headers: HeaderSource, wanted: string, hint = ''): string {
  const value = findHeader(headers, wanted);
  if (value === undefined) throw new VerificationError(`The header ${wanted} is missing. ${hint}`.trim());
  return value;
}

function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function ed25519Key(prefix: string, bytes: Buffer): KeyObject | undefined {
  const der = (head: string): Buffer => Buffer.from(head + bytes.toString('hex', 0, ED25519_BYTES), 'hex');
  if (prefix === 'whpk_' && bytes.length === ED25519_BYTES) {
    return createPublicKey({ key: der(SPKI_HEAD), format: 'der', type: 'spki' });
  }
  // A private key is the seed, which its public key may follow.
  if (prefix === 'whsk_' && [ED25519_BYTES, 2 * ED25519_BYTES].includes(bytes.length)) {
    return createPublicKey(createPrivateKey({ key: der(PKCS8_HEAD), format: 'der', type: 'pkcs8' }));
  }
  return undefined;
}

/** Gives a test of one entry of `webhook-signature`. */
function checkerFor(secret: string, content: Buffer): (entry: string) => boolean {
  const [, prefix = 'whsec_', base64 = ''] =
    /^(wh(?:sec|pk|sk)_)?([A-Za-z0-9+/]{22,}={0,2})$/.exec(secret.trim()) ?? [];
  const key = Buffer.from(base64, 'base64');
  if (prefix === 'whsec_' && key.length > 0) {
    const expected = `v1,${createHmac('sha256', key).update(content).digest('base64')}`;
    return (entry) => isSame(entry, expected);
  }
  const publicKey = ed25519Key(prefix, key);
  if (!publicKey) {
    throw new TypeError(
      `secret must be the endpoint's secret (whsec_…), or for ed25519 its public_key (whpk_…). ${SCHEME_HINT}`,
    );
  }
  return (entry) =>
    entry.startsWith('v1a,') && verifyEd25519(null, content, publicKey, Buffer.from(entry.slice(4), 'base64'));
}

function checkTime(name: string, timestamp: string, { toleranceSeconds = 300, now = Date.now() }: VerifyOptions): void {
  if (/^\d+$/.test(timestamp) && Math.abs(Math.floor(now / 1000) - Number(timestamp)) <= toleranceSeconds) return;
  throw new VerificationError(`${name} is not within ${toleranceSeconds} s of now. Check both clocks.`);
}

interface Check {
  body: Buffer;
  headers: HeaderSource;
  secrets: string[];
  options: VerifyOptions;
}

function isStandardSigned(prefix: string, { body, headers, secrets, options }: Check): boolean {
  const timestamp = headerOf(headers, `${prefix}-timestamp`);
  const content = Buffer.concat([Buffer.from(`${headerOf(headers, `${prefix}-id`)}.${timestamp}.`), body]);
  const checkers = secrets.map((secret) => checkerFor(secret, content));
  const entries = headerOf(headers, `${prefix}-signature`, SCHEME_HINT).split(/,? +/, MOST_SIGNATURES);
  checkTime(`${prefix}-timestamp`, timestamp, options);
  return checkers.some((matches) => entries.some(matches));
}

function isHmacSigned(recipe: Recipe, eventHeaders: Record<string, string>, check: Check): boolean {
  const { body, headers, secrets, options } = check;
  const header = (name: string): string | undefined => findHeader(headers, name);
  const request = { body, isWrapped: options.format !== 'raw', eventHeaders, header };
  const claim = readClaim(recipe, headerOf(headers, recipe.header), request);
  if (!claim) return false;
  if (claim.timestamp !== undefined) checkTime('The signed time', claim.timestamp, options);
  return secrets.map(claim.expected).some((expected) => claim.signatures.some((given) => isSame(given, expected)));
}

function styleIn({ style, signing, hex, event_headers }: VerifyOptions): SigningStyle {
  if ([style, signing, hex].filter(Boolean).length > 1) throw new TypeError('Pass only one of style, signing and hex');
  if (style && !STYLE_NAMES.includes(style)) throw new TypeError(`style must be one of: ${STYLE_NAMES.join(', ')}`);
  const named: SigningStyle | undefined = style && SIGNING_STYLES[style];
  const chosen = named?.signing ?? signing ?? (hex ? { ...hex, scheme: 'hex' } : { scheme: 'standard' });
  const isUsable = hasOwnHeader(chosen)
    ? typeof chosen.header === 'string'
    : /^(standard|ed25519)$/.test(chosen.scheme);
  if (!isUsable) throw new TypeError(SCHEME_HINT);
  return { signing: chosen, event_headers: event_headers ?? named?.event_headers ?? null };
}

type Body = string | Uint8Array | ArrayBuffer;
type WebhookOf<Data> = Omit<Webhook, 'data'> & { data: Data };

/**
 * Checks a webhook's signature, and gives its parsed body or throws a `VerificationError`. `secret` is the endpoint's
 * secret, or its `public_key` for `ed25519`, or several of which one must fit.
 */
export function verify<Data = unknown>(
  body: Body,
  headers: HeaderSource,
  secret: string | string[],
  options: VerifyOptions & { format: 'raw' },
): Data;
export function verify<Data = unknown>(
  body: Body,
  headers: HeaderSource,
  secret: string | string[],
  options: VerifyOptions & { batch: true },
): WebhookOf<Data>[];
export function verify<Data = unknown>(
  body: Body,
  headers: HeaderSource,
  secret: string | string[],
  options?: VerifyOptions,
): WebhookOf<Data>;
export function verify(
  body: Body,
  headers: HeaderSource,
  secret: string | string[],
  options: VerifyOptions = {},
): unknown {
  const bytes = bytesOf(body);
  const secrets = [secret].flat();
  if (secrets.length === 0 || secrets.some((each) => !each || typeof each !== 'string')) {
    throw new TypeError('secret must be a string that is not empty, or a list of such');
  }
  if (typeof headers !== 'object' || headers === null) throw new TypeError("headers must be the request's headers");
  checkOptionNames(options, OPTION_NAMES);
  const { signing, event_headers } = styleIn(options);
  // An iterator can be walked only once.
  const check = { body: bytes, headers: Symbol.iterator in headers ? [...headers] : headers, secrets, options };
  const isSigned = hasOwnHeader(signing)
    ? isHmacSigned(recipeOf(signing), event_headers ?? {}, check)
    : isStandardSigned(signing.header_prefix ?? 'webhook', check);
  if (!isSigned) {
    throw new VerificationError('No signature matches. Check the secret, and that the body is exactly as it arrived.');
  }
  try {
    const text = bytes.toString();
    if (options.format === 'raw') return options.exactData ? new RawJson(text) : JSON.parse(text);
    const content = (options.exactData ? parseWithExactData : JSON.parse)(text);
    return options.batch ? [content].flat() : content;
  } catch (cause) {
    throw new VerificationError('The body is signed, but it is not JSON.', { cause });
  }
}
