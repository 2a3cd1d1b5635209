// Migrating costs more than most tests do. So each worker migrates one store of each kind, and tests get copies.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createLogger } from '../../src/common/logger.js';
import type { SettingsInput } from '../../src/common/settings/settings.js';
import { parseSettings } from '../../src/features/settings.js';
import { migrate } from '../../src/storage/migrations/migrate.js';
import { openDatabase } from '../../src/storage/open.js';
import { openFile } from '../../src/storage/sqlite/connection.js';
import { DATABASE_FILE } from '../../src/storage/sqlite/sqlite-database.js';
import { createDatabase, dropDatabase, query } from './postgres.js';

let originalFile: Promise<Buffer> | undefined;
let originalDatabase: Promise<string> | undefined;

/** The migrations draw these at random, so no two stores have the same. */
const redraw = (meta: string, randomHex: string) =>
  `update ${meta} set value = substr(${randomHex}, 1, length(value)) where name in ('store_tag', 'token_stamp')`;

async function migrateStore(store: SettingsInput) {
  const database = await openDatabase(parseSettings(store), await createLogger('error'));
  await migrate(database).finally(() => database.close());
}

async function migrateFile() {
  const dataDir = mkdtempSync(join(tmpdir(), 'surehook-test-'));
  try {
    await migrateStore({ dataDir });
    return readFileSync(join(dataDir, DATABASE_FILE));
  } finally {
    rmSync(dataDir, { recursive: true, force: true });
  }
}

async function migrateDatabase() {
  const databaseUrl = await createDatabase();
  await migrateStore({ databaseUrl });
  return databaseUrl;
}

export async function migratedSqlite(dataDir: string): Promise<SettingsInput> {
  originalFile ??= migrateFile();
  const file = join(dataDir, DATABASE_FILE);
  writeFileSync(file, await originalFile, { mode: 0o600 });
  openFile(file)
    .exec(`pragma synchronous = off; ${redraw('surehook_meta', 'lower(hex(randomblob(32)))')}`)
    .close();
  return { dataDir };
}

/** It is dropped when the test ends, since hundreds of them would take gigabytes. */
export async function migratedPostgres(): Promise<SettingsInput> {
  originalDatabase ??= migrateDatabase();
  const databaseUrl = await createDatabase(await originalDatabase);
  // No test waits for this. A database that is still in use goes away with the server.
  onTestFinished(() => void dropDatabase(databaseUrl).catch(() => {}));
  await query(databaseUrl, redraw('surehook.meta', 'md5(random()::text) || md5(random()::text)'));
  return { databaseUrl };
}
