import { join } from 'node:path';
import { systemClock } from '../../common/clock.js';
import { StartupError } from '../../common/errors.js';
import { createLogger } from '../../common/logger.js';
import { environmentName, KEY_FILES, readKeyFile, type Settings } from '../../common/settings/settings.js';
import { FEATURES } from '../../features/index.js';
import { parseSettings } from '../../features/settings.js';
import { copyStore, reopenStore } from '../../storage/copy/copy-store.js';
import {
  appliedMigrations,
  buildIndexes,
  MIGRATIONS,
  migrate,
  migrateDown,
  unbuiltIndexes,
} from '../../storage/migrations/migrate.js';
import { indexName, type Migration } from '../../storage/migrations/migration.js';
import { openDatabase } from '../../storage/open.js';
import type { Database } from '../../storage/sql/database.js';
import { hasStoreFile, readStoreFile, requireStoreFile } from '../../storage/sqlite/sqlite-database.js';
import type { GlobalFlags } from '../context.js';
import { readSettings } from '../environment.js';
import { note, print, say } from '../output.js';
import { provenCipher } from '../store-keys.js';

export interface CopyFlags extends GlobalFlags {
  from?: string;
  to?: string;
  skip?: string[];
  reopen?: boolean;
}

const COPIERS = FEATURES.flatMap((feature) => feature.copy ?? []);

/** A misspelt setting could point these commands at another store, so it is never passed over in silence. */
function currentSettings(): Settings {
  const { settings, warnings } = readSettings(['dataDir', 'databaseUrl', ...COPIERS.flatMap((each) => each.settings)]);
  note(warnings);
  return settings;
}

async function withDatabase<T>(settings: Settings, work: (database: Database) => Promise<T>): Promise<T> {
  const database = await openDatabase(settings, await createLogger('silent'));
  return work(database).finally(() => database.close());
}

export async function migrateUp({ json }: GlobalFlags): Promise<void> {
  const applied = await withDatabase(currentSettings(), async (database) => {
    const names = await migrate(database);
    const indexes = await unbuiltIndexes(database);
    if (indexes.length > 0) note([`Building ${indexes.map(indexName).join(', ')}. Nodes can run meanwhile.`]);
    await buildIndexes(database, indexes);
    return names;
  });
  await say(json, { applied }, applied.length > 0 ? `Applied ${applied.join(', ')}.` : 'The database is up to date.');
}

async function readApplied(settings: Settings): Promise<string[]> {
  if (settings.databaseUrl) return withDatabase(settings, appliedMigrations);
  return hasStoreFile(settings.dataDir) ? readStoreFile(settings.dataDir, appliedMigrations) : [];
}

export async function showMigrations({ json }: GlobalFlags): Promise<void> {
  const settings = currentSettings();
  const applied = await readApplied(settings);
  const unbuilt = settings.databaseUrl ? await withDatabase(settings, unbuiltIndexes) : [];
  const stateOf = (migration: Migration | undefined): string => {
    if (!migration) return 'applied by a later release';
    return migration.indexes?.some((index) => unbuilt.includes(index)) ? 'applied, with an index to build' : 'applied';
  };
  const names = [...applied, ...MIGRATIONS.slice(applied.length).map((migration) => migration.name)];
  const migrations = names.map((name, index) => ({
    name,
    state: index >= applied.length ? 'pending' : stateOf(MIGRATIONS[index]),
  }));
  const lines = migrations.map(
    ({ name, state }, index) => `${String(index + 1).padStart(3)}  ${name.padEnd(12)}  ${state}`,
  );
  await say(json, { migrations }, lines);
}

export async function undoMigration({ json }: GlobalFlags): Promise<void> {
  const settings = currentSettings();
  if (!settings.databaseUrl) requireStoreFile(settings.dataDir);
  const undone = await withDatabase(settings, migrateDown);
  await say(json, { undone }, `Undid ${undone}.`);
}

/** After a change of the key, the data folder still holds the one that was generated. */
async function isKeyFileOutdated(settings: Settings): Promise<boolean> {
  const withFile = { ...settings, databaseUrl: undefined, encryptionKey: undefined };
  return readStoreFile(settings.dataDir, (store) => provenCipher(withFile, store)).then(
    () => false,
    () => true,
  );
}

/** Names the files and never prints a key: the output may be kept in a log. */
async function describeKeys(settings: Settings): Promise<string[]> {
  const isOutdated = { apiKey: false, encryptionKey: await isKeyFileOutdated(settings) };
  return (['apiKey', 'encryptionKey'] as const).map((setting) => {
    const isGenerated = !isOutdated[setting] && readKeyFile(settings.dataDir, setting) !== undefined;
    const value = isGenerated ? `the contents of ${join(settings.dataDir, KEY_FILES[setting])}` : 'as before';
    return `  ${environmentName(setting).padEnd(23)}  ${value}`;
  });
}

export async function copy({ from, to, skip = [], json }: CopyFlags): Promise<void> {
  const given = currentSettings();
  const { databaseUrl } = parseSettings({ databaseUrl: to ?? given.databaseUrl }, () => '--to');
  if (!databaseUrl) throw new StartupError('Name the PostgreSQL to copy into: set SUREHOOK_DATABASE_URL or pass --to.');
  const settings = { ...given, databaseUrl, dataDir: from ?? given.dataDir };
  const tables: Record<string, number> = {};
  const onTable = (name: string, rows: number): void => {
    tables[name] = rows;
    // A reader that has gone must not undo the copy.
    if (rows > 0 && !json) print(`${rows.toLocaleString('en').padStart(13)}  ${name}`).catch(() => undefined);
  };
  await withDatabase(settings, (target) =>
    copyStore(settings.dataDir, target, {
      skip,
      clock: systemClock,
      async createTables(tx) {
        for (const { createTables } of COPIERS) await createTables(settings, tx);
      },
      onTable,
    }),
  );
  const lines = [
    '',
    'Copied. Start every node with SUREHOOK_DATABASE_URL and the keys that the store has had:',
    ...(await describeKeys(settings)),
    `${settings.dataDir} keeps its data, but no node starts on it. To go back to it: surehook copy --reopen`,
  ];
  await say(json, { tables }, lines);
}

export async function reopen({ from, json }: CopyFlags): Promise<void> {
  const dataDir = from ?? currentSettings().dataDir;
  const reopened = await reopenStore(dataDir);
  const outcome = reopened
    ? 'can be served again, as it was when it was copied. Keep the nodes on PostgreSQL stopped.'
    : 'can be served already.';
  await say(json, { reopened }, `${dataDir} ${outcome}`);
}
