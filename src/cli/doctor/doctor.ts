import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { SECOND, systemClock } from '../../common/clock.js';
import type { Cipher } from '../../common/encryption.js';
import { messageOf } from '../../common/errors.js';
import { createLogger } from '../../common/logger.js';
import { parseDatabaseUrl } from '../../common/settings/database-url.js';
import { apiKeyOf, cipherOf, type Settings } from '../../common/settings/settings.js';
import { FEATURES } from '../../features/index.js';
import { readLogo } from '../../http/brand.js';
import type { HealthReport } from '../../ops/health-report.js';
import { refuseCopiedStore } from '../../storage/copy/copied-mark.js';
import { appliedMigrations, MIGRATIONS, unbuiltIndexes } from '../../storage/migrations/migrate.js';
import { indexName } from '../../storage/migrations/migration.js';
import { openDatabase } from '../../storage/open.js';
import { readServerFacts } from '../../storage/postgres/server-guard.js';
import { tlsWarning } from '../../storage/postgres/tls-modes.js';
import type { Session } from '../../storage/sql/database.js';
import { hasStoreFile, readStoreFile } from '../../storage/sqlite/sqlite-database.js';
import { connect, keyFor, urlOf } from '../connection.js';
import type { GlobalFlags } from '../context.js';
import { readSettings } from '../environment.js';
import { EXIT, toFailure } from '../failure.js';
import { counted, printJson, Table } from '../output.js';
import { provenCipher } from '../store-keys.js';
import { attempt, type Check, type FeatureDoctor, verdict } from './check.js';

const LITTLE_SPACE = 500e6;
const PATIENCE_MS = 5 * SECOND;
const NODE_STATUS = { ok: 'ok', degraded: 'warning', unhealthy: 'failed' } as const;

async function checkContents(settings: Settings, store: Session, features: FeatureDoctor[]): Promise<Check[]> {
  if (store.dialect === 'sqlite') await refuseCopiedStore(store, settings.dataDir);
  const pending = MIGRATIONS.length - (await appliedMigrations(store)).length;
  let cipher: Cipher | undefined;
  const secrets = await attempt('Secrets', async () => {
    cipher = await provenCipher(settings, store);
    return [verdict('Secrets', true, 'All that are stored can be opened.')];
  });
  if (pending > 0)
    return [verdict('Migrations', true, `The next start applies ${counted(pending, 'migration')}.`), ...secrets];
  for (const feature of features) await feature.readStore(store, cipher);
  const unbuilt = (await unbuiltIndexes(store)).map(indexName).join(', ');
  const detail = `Yet to be built: ${unbuilt}. A running node does that, or run: surehook migrate`;
  if (unbuilt) return [{ name: 'Migrations', status: 'warning', detail }, ...secrets];
  return [verdict('Migrations', true, pending < 0 ? 'A later release has migrated it.' : 'Up to date.'), ...secrets];
}

function checkFolder(dataDir: string): Check[] {
  let nearest = resolve(dataDir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) return [verdict('Database', false, `${nearest} is not a folder.`)];
  accessSync(nearest, constants.W_OK);
  const { bavail, bsize } = statfsSync(nearest);
  const isNew = !hasStoreFile(dataDir);
  const where = isNew ? `The first start makes a SQLite store in ${dataDir}` : `SQLite in ${dataDir}`;
  const detail = `${where}, with ${((bavail * bsize) / 1e9).toFixed(1)} GB free.`;
  const checks: Check[] = [{ name: 'Database', status: bavail * bsize < LITTLE_SPACE ? 'warning' : 'ok', detail }];
  if (!isNew && process.platform !== 'win32' && statSync(dataDir).mode & 0o077) {
    checks.push({
      name: 'Database',
      status: 'warning',
      detail: `Others can open the folder. Run: chmod 700 ${dataDir}`,
    });
  }
  return checks;
}

async function checkSqlite(settings: Settings, features: FeatureDoctor[]): Promise<Check[]> {
  const folder = checkFolder(settings.dataDir);
  if (!hasStoreFile(settings.dataDir)) return folder;
  return [...folder, ...(await readStoreFile(settings.dataDir, (file) => checkContents(settings, file, features)))];
}

async function checkPostgres(settings: Settings, features: FeatureDoctor[]): Promise<Check[]> {
  const database = await openDatabase(settings, await createLogger('silent'));
  try {
    const { version, isStandby, isFsyncOff } = await readServerFacts(database);
    const risks = [
      isFsyncOff && 'fsync is off, so a crash can lose accepted events.',
      tlsWarning(parseDatabaseUrl(settings.databaseUrl as string)),
    ].flatMap((detail): Check[] => (detail ? [{ name: 'Database', status: 'warning', detail }] : []));
    const what = `PostgreSQL ${version}${isStandby ? ' is a standby. Name the primary' : ''}.`;
    return [verdict('Database', !isStandby, what), ...risks, ...(await checkContents(settings, database, features))];
  } finally {
    await database.close();
  }
}

/** Only reads, so a node may be running on the store. */
function checkStore(settings: Settings, features: FeatureDoctor[]): Promise<Check[]> {
  return attempt('Database', () => (settings.databaseUrl ? checkPostgres : checkSqlite)(settings, features));
}

function checkSettings(settings: Settings, warnings: string[], features: FeatureDoctor[]): Promise<Check[]> {
  return attempt('Settings', async () => {
    // With PostgreSQL these generate nothing, and throw if the key is not set.
    if (settings.databaseUrl) for (const requireKey of [apiKeyOf, cipherOf]) requireKey(settings);
    if (settings.role !== 'worker') readLogo(settings);
    for (const feature of features) feature.checkSettings?.(settings);
    if (warnings.length === 0) return [verdict('Settings', true, 'All are valid.')];
    return warnings.map((detail) => ({ name: 'Settings', status: 'warning', detail }));
  });
}

async function checkRedis(url: string): Promise<Check[]> {
  const { RedisLink } = await import('../../cluster/broadcast-redis.js');
  const ended = new AbortController();
  // One capped stream for all runs, which no node reads.
  const link = new RedisLink(url, 'surehook:doctor:hints', { onMessage: () => undefined, onError: () => undefined });
  try {
    const isUp = await Promise.race([link.open(), systemClock.sleep(PATIENCE_MS, ended.signal)]);
    return [verdict('Redis', isUp === true, isUp ? 'It takes writes to a stream.' : 'It does not answer.')];
  } finally {
    ended.abort();
    link.close();
  }
}

/** A local node need not be running yet. One that was named must be. */
async function checkNode(settings: Settings, flag: string | undefined): Promise<Check[]> {
  const url = urlOf(settings, flag);
  let response: Response;
  try {
    response = await fetch(`${url}/health`, { redirect: 'manual', signal: AbortSignal.timeout(PATIENCE_MS) });
  } catch (error) {
    const detail = `None answers at ${url} (${messageOf((error as Error).cause ?? error)}).`;
    return [{ name: 'Node', status: (flag ?? settings.url) ? 'failed' : 'skipped', detail }];
  }
  const health = (await response.json().catch(() => undefined)) as HealthReport | undefined;
  if (!health?.problems) return [verdict('Node', false, `Another program answers at ${url}.`)];
  const detail = [`${url} is ${health.status}.`, ...health.problems].join(' ');
  const key = await attempt('API key', async () => {
    const { keys } = connect({ url, apiKey: keyFor(url, settings) });
    const { role } = await keys.me().catch((error: unknown) => Promise.reject(toFailure(error)));
    return [verdict('API key', true, `The node takes it, with the role ${role}.`)];
  });
  return [{ name: 'Node', status: NODE_STATUS[health.status], detail }, ...key];
}

async function checkAll(flags: GlobalFlags, features: FeatureDoctor[]): Promise<Check[]> {
  const { settings, warnings } = readSettings();
  const { redisUrl } = settings;
  const store = await checkStore(settings, features);
  const checks = await Promise.all([
    checkSettings(settings, warnings, features),
    store,
    redisUrl ? attempt('Redis', () => checkRedis(redisUrl)) : [],
    attempt('Node', () => checkNode(settings, flags.node)),
    ...features.map((feature) => feature.check(settings)),
  ]);
  return checks.flat();
}

/** Contacts only what the settings, the store or the flags name. */
export async function doctor(flags: GlobalFlags & Record<string, string>): Promise<void> {
  const features = await Promise.all(FEATURES.flatMap((feature) => feature.doctor?.create(flags) ?? []));
  const checks = await attempt('Settings', () => checkAll(flags, features));
  const ok = checks.every((check) => check.status !== 'failed');
  if (!ok) process.exitCode = EXIT.failed;
  await (flags.json ? printJson({ ok, checks }) : new Table<Check>(['status', 'name', 'detail']).add(checks));
}
