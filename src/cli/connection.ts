import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { baseOf } from '../client/client.js';
import { type Client, type ClientOptions, createClient } from '../client/index.js';
import { localUrl } from '../common/addresses.js';
import { messageOf } from '../common/errors.js';
import { KEY_FILES, readKeyFile, type Settings } from '../common/settings/settings.js';
import { badInput, EXIT, Failure } from './failure.js';

const LOOPBACK_URL = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(\/|$)/;

export interface NodeAddress {
  url: string;
  apiKey: string;
}

/** Without a slash or `/api/v1` at its end. */
export function urlOf(settings: Settings, flag?: string): string {
  try {
    return baseOf(flag ?? settings.url ?? localUrl(settings.host, settings.port));
  } catch (error) {
    throw badInput(`The node's ${messageOf(error)}.`);
  }
}

/** The key in the data folder is the local node's, so it is sent to no other machine. */
export function keyFor(url: string, settings: Settings): string {
  const isLocal = LOOPBACK_URL.test(url) || url === urlOf({ ...settings, url: undefined });
  const apiKey = settings.apiKey ?? (isLocal ? readKeyFile(settings.dataDir, 'apiKey') : undefined);
  if (apiKey) return apiKey;
  const file = join(settings.dataDir, KEY_FILES.apiKey);
  const otherwise = isLocal ? `, or run this where "surehook serve" has made ${file}` : '';
  throw new Failure(`No API key for the node. Set SUREHOOK_API_KEY${otherwise}.`, EXIT.refusedKey);
}

/** Node 20 would optimise the WebAssembly with which `fetch` reads answers, which takes a fifth of a short command. */
function skipOptimisingFetch(): void {
  // This loads `fetch` first, since Node compiles its own modules afresh once a flag has changed.
  void Response;
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
}

/** With one retry unless told otherwise, so that a person hears at once that the node is not there. */
export function connect(options: ClientOptions): Client {
  skipOptimisingFetch();
  return createClient({ retries: 1, ...options });
}
