import { onTestFinished } from 'vitest';
import { createSurehook, type SurehookOptions } from '../../src/index.js';
import { createStore, ENCRYPTION_KEY, type StoreName } from '../support/node.js';

/** A library on a new store, unless the options name one. It stops when the test ends. */
export async function startLibrary(store: StoreName | SurehookOptions, options: SurehookOptions = {}) {
  const where = typeof store === 'string' ? await createStore(store) : store;
  const defaults = { encryptionKey: ENCRYPTION_KEY, allowNetworks: ['127.0.0.0/8'], logLevel: 'silent' as const };
  const surehook = await createSurehook({ ...defaults, ...where, ...options });
  onTestFinished(surehook.stop);
  return { surehook, store: where };
}

export async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
