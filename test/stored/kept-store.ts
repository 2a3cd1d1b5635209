import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { SettingsInput } from '../../src/common/settings/settings.js';
import type { Json } from '../support/api.js';
import { createStore, type StoreName } from '../support/node.js';
import { findProgram } from '../support/servers.js';
import type { LaterFeatures } from './later-features.js';

export const RELEASES = fileURLToPath(new URL('releases', import.meta.url));
/** The kept history must not age out, however late the test runs. */
export const KEEP_EVERYTHING = { retentionDays: 36_500 };

/** What the release answered, and the secrets that its users would hold. */
export interface Notes {
  answers: Record<string, Json>;
  endpointSecret: string;
  tenantKey: string;
  paused: string;
  deadLetter: string;
  keyedEvent: string;
  /** Release 0.1.0 has none. */
  later?: LaterFeatures;
}

const postgresTool = (name: string) => join(dirname(findProgram('postgres')), name);

/** The store's node must have stopped. */
export function keepStore(release: string, name: StoreName, { dataDir, databaseUrl }: SettingsInput, notes: Notes) {
  const bytes = databaseUrl
    ? execFileSync(postgresTool('pg_dump'), ['--no-owner', '--no-privileges', databaseUrl])
    : readFileSync(join(dataDir as string, 'surehook.db'));
  mkdirSync(join(RELEASES, release), { recursive: true });
  writeFileSync(join(RELEASES, release, `${name}.store.gz`), gzipSync(bytes));
  writeFileSync(join(RELEASES, release, `${name}.notes.gz`), gzipSync(JSON.stringify(notes)));
}

export async function restoreStore(release: string, name: StoreName) {
  const read = (what: string) => gunzipSync(readFileSync(join(RELEASES, release, `${name}.${what}.gz`)));
  const store = await createStore(name);
  if (store.databaseUrl) {
    execFileSync(postgresTool('psql'), ['-qX', '-v', 'ON_ERROR_STOP=1', store.databaseUrl], { input: read('store') });
  } else {
    writeFileSync(join(store.dataDir as string, 'surehook.db'), read('store'));
  }
  return { store, notes: JSON.parse(read('notes').toString()) as Notes };
}
