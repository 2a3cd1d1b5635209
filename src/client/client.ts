import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalid } from '../common/errors.js';
import { RawJson } from '../common/json/raw-json.js';
import { type ConsumeOptions, consume, type MessageHandler } from './consume.js';
import { encodeJson } from './encode.js';
import { ApiError, ConnectionError, exchange } from './exchange.js';
import { checkOptionNames, createMethods, type MethodCall, type Methods, type Transport } from './methods.js';
import type { KeyOptions, ReadOptions, Route, TraceOptions } from './shapes.js';

export const DEFAULT_TIMEOUT_MS = 70_000;

export interface ClientOptions {
  /** Where the node is. `http://127.0.0.1:4780` unless given. */
  url?: string;
  /** An API key or a portal token. */
  apiKey: string;
  /** How often a request is sent again after a passing failure, where that is safe. 4 unless given. */
  retries?: number;
  /** For each try. 70,000 unless given, since testing an endpoint can take a minute. */
  timeoutMs?: number;
  fetch?: typeof fetch;
}

export interface RequestOptions extends ReadOptions {
  signal?: AbortSignal;
}

type ChangeOptions = RequestOptions & KeyOptions & TraceOptions;

export interface Client extends Methods<RequestOptions, ChangeOptions> {
  /** Hands a pull endpoint's deliveries to `handler` until the signal aborts. One that throws is a failed attempt. */
  consume(endpointId: string, handler: MessageHandler, options?: ConsumeOptions): Promise<void>;
}

const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 10_000;
/** Asked to wait longer than this, the client gives the error to its caller. */
const LONGEST_WAIT_MS = 60_000;
/** Below the idle time of most proxies. */
const LONG_POLL_MS = 20_000;
const PASSING_STATUSES = [408, 500, 502, 503, 504];

const CONSUMING = ['endpoints.pull', 'endpoints.ack'];

function mayRetry({ name, method, keyed }: Route, error: unknown): boolean {
  const isRepeatable = method === 'GET' || method === 'PUT' || keyed || CONSUMING.includes(name);
  if (error instanceof ConnectionError) return isRepeatable || !error.mayHaveArrived;
  if (!(error instanceof ApiError)) return false;
  // Even a 503 can follow a commit whose answer was lost. After a 429 nothing was done.
  return error.status === 429 || (isRepeatable && PASSING_STATUSES.includes(error.status));
}

function waitAfter(failures: number, error: unknown): number {
  const backoff = Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_BACKOFF_MS);
  return Math.max((backoff * (1 + Math.random())) / 2, (error as ApiError).retryAfterMs ?? 0);
}

function mayHaveHadEffect(error: unknown): boolean {
  return error instanceof ApiError ? error.status !== 429 : error instanceof ConnectionError && error.mayHaveArrived;
}

/** The last try may have found nobody listening because the node fell over just after it carried out an earlier one. */
function toFinalError(error: unknown, { method }: Route, mayHaveArrived: boolean): unknown {
  if (!(error instanceof ConnectionError) || !mayHaveArrived) return error;
  const warning = method === 'GET' ? '' : ' The request may have had its effect.';
  return new ConnectionError(error.message + warning, true, error.cause);
}

/** A URL would read these as steps between folders, and so name another route. */
const DOT_SEGMENT = /^\.\.?$/;

function dotSegmentError(name: string, value: string, { method, path }: Route): Error {
  const request = `${method} ${path.replace('{tenant}', value)}`;
  const otherWay = name === 'tenant' ? `. Use the library, or send ${request} with curl --path-as-is.` : '';
  return invalid(name, 'wrong_format', `cannot be "${value}" in a URL${otherWay}`);
}

function pathOf({ route, params }: MethodCall<unknown>): string {
  return route.path.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = params[name] as string;
    if (DOT_SEGMENT.test(value)) throw dotSegmentError(name, value, route);
    // Its own path is that of `eventTypes.export`.
    if (route.name === 'eventTypes.get' && value === 'export') return '~export';
    return encodeURIComponent(value);
  });
}

function queryOf(json: string): string {
  const fields: unknown = JSON.parse(json);
  if (typeof fields !== 'object' || Array.isArray(fields))
    throw invalid('fields', 'wrong_type', 'must be an object', { expected: 'object' });
  const pairs = Object.entries(fields as object).map(([name, value]): [string, string] => {
    if (typeof value === 'object')
      throw invalid(name, 'wrong_format', 'must be a string, a number, true or false, or be left out');
    if (/\p{Cs}/u.test(value)) throw invalid(name, 'forbidden_character', 'must not hold half of a surrogate pair');
    return [name, String(value)];
  });
  return new URLSearchParams(pairs).toString();
}

/** Starts with the time, so that the index of keys grows at one end. */
function newKey(): string {
  return `auto_${Date.now().toString(36)}${randomBytes(12).toString('base64url')}`;
}

function hasOwnKey(input: unknown): boolean {
  const event = (input instanceof RawJson ? input.toJSON() : input) as { idempotency_key?: unknown } | null;
  return typeof event?.idempotency_key === 'string';
}

function keyHeader({ route, input, options }: MethodCall<KeyOptions>): Record<string, string> {
  if (!route.keyed) return {};
  const key = options.idempotencyKey ?? (hasOwnKey(input) ? undefined : newKey());
  if (key === undefined) return {};
  if (typeof key !== 'string' || /^$|^ | $|[\p{Cc}\p{Cs}]/u.test(key)) {
    throw invalid(
      'idempotencyKey',
      'forbidden_character',
      'must be text without control characters, or spaces at its ends',
    );
  }
  // A header holds bytes, which the node reads as UTF-8.
  return { 'idempotency-key': Buffer.from(key).toString('latin1') };
}

/** The node ignores one that is not valid, but `fetch` would refuse some. */
function traceHeader({ traceparent }: TraceOptions): Record<string, string> {
  return traceparent && /^[!-~]+$/.test(traceparent) ? { traceparent } : {};
}

/** Made once for a call, so that every try sends the same bytes under the same key. */
function toRequest(base: string, apiKey: string, call: MethodCall<ChangeOptions>): { url: URL; init: RequestInit } {
  const { method } = call.route;
  const url = new URL(base + pathOf(call));
  const json = encodeJson(call.input);
  const authorization = `Bearer ${apiKey}`;
  if (method === 'GET' || method === 'DELETE') {
    url.search = queryOf(json);
    return { url, init: { method, headers: { authorization } } };
  }
  const headers = {
    authorization,
    'content-type': 'application/json',
    ...keyHeader(call),
    ...traceHeader(call.options),
  };
  return { url, init: { method, headers, body: json } };
}

export function baseOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password || parsed.search) {
    throw new TypeError('url must be an http:// or https:// URL without credentials or a query');
  }
  return parsed.origin + parsed.pathname.replace(/(\/api\/v1)?\/*$/, '');
}

export function createClient(settings: ClientOptions): Client {
  if (typeof settings !== 'object' || settings === null) throw new TypeError('createClient takes {url, apiKey}');
  checkOptionNames(settings, ['url', 'apiKey', 'retries', 'timeoutMs', 'fetch']);
  const {
    url = 'http://127.0.0.1:4780',
    retries = 4,
    timeoutMs = DEFAULT_TIMEOUT_MS,
    fetch = globalThis.fetch,
  } = settings;
  const base = baseOf(url);
  const apiKey = typeof settings.apiKey === 'string' ? settings.apiKey.trim() : '';
  if (!/^[!-~]+$/.test(apiKey)) throw new TypeError('apiKey must be an API key: ASCII characters without spaces');
  if (!Number.isInteger(retries) || retries < 0) throw new TypeError('retries must be a whole number, 0 or more');
  if (!(timeoutMs > 0 && timeoutMs < 2 ** 31)) throw new TypeError('timeoutMs must be from 1 to 2,147,483,647');

  const send: Transport<ChangeOptions> = async (call) => {
    const { signal, exactData } = call.options;
    const request = { ...toRequest(base, apiKey, call), fetch, timeoutMs, signal, exactData };
    let mayHaveArrived = false;
    for (let failures = 0; ; failures++) {
      try {
        return await exchange(request);
      } catch (error) {
        mayHaveArrived ||= mayHaveHadEffect(error);
        if (failures === retries || !mayRetry(call.route, error)) throw toFinalError(error, call.route, mayHaveArrived);
        const waitMs = waitAfter(failures, error);
        if (waitMs > LONGEST_WAIT_MS) throw error;
        await sleep(waitMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  };
  const methods = createMethods<RequestOptions, ChangeOptions>(send, {
    all: ['signal', 'exactData'],
    publish: ['traceparent'],
  });
  const waitMs = Math.min(LONG_POLL_MS, Math.floor(timeoutMs / 2));
  return { ...methods, consume: (id, handler, options) => consume(methods.endpoints, id, waitMs, handler, options) };
}
