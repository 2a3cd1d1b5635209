import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { type Clock, systemClock } from '../../src/common/clock.js';
import { createLogger } from '../../src/common/logger.js';
import { environmentName, type SettingsInput } from '../../src/common/settings/settings.js';
import { Engine, type EngineOptions } from '../../src/engine.js';
import { parseSettings } from '../../src/features/settings.js';
import { apiAt, type Json } from './api.js';
import { migratedPostgres, migratedSqlite } from './migrated-store.js';
import { createDatabase } from './postgres.js';
import { freePort } from './servers/loopback.js';
import { isInstalled } from './servers.js';

export type StoreName = 'sqlite' | 'postgres';

/** For `describe.each`. `TEST_STORES=sqlite` leaves out PostgreSQL. */
export const STORES: StoreName[] =
  process.env.TEST_STORES !== 'sqlite' && isInstalled('postgres') ? ['sqlite', 'postgres'] : ['sqlite'];
export const API_KEY = 'test-key-0123456789abcdefghij';
export const ENCRYPTION_KEY = Buffer.alloc(32, 7).toString('base64');
export const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

const DEFAULTS = { apiKey: API_KEY, encryptionKey: ENCRYPTION_KEY, allowNetworks: ['127.0.0.0/8'] };

/** Removed when the test ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'surehook-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The settings that name a new, empty store. Start several nodes on them for a restart or a cluster. */
export async function createStore(name: StoreName): Promise<SettingsInput> {
  return name === 'sqlite' ? { dataDir: temporaryFolder() } : { databaseUrl: await createDatabase() };
}

function createMigratedStore(name: StoreName): Promise<SettingsInput> {
  return name === 'sqlite' ? migratedSqlite(temporaryFolder()) : migratedPostgres();
}

export type TestNode = Awaited<ReturnType<typeof startNode>>;

/** A node inside the test's process, on a free port. A store's name gives it a new one. It stops when the test ends. */
export async function startNode(
  store: StoreName | SettingsInput,
  overrides: SettingsInput = {},
  options: Partial<EngineOptions> = {},
) {
  const where = typeof store === 'string' ? await createMigratedStore(store) : store;
  const settings = parseSettings({ ...DEFAULTS, port: await freePort(), ...where, ...overrides });
  const logs: Json[] = [];
  const log = await createLogger(settings.logLevel, { write: (line) => void logs.push(JSON.parse(line)) });
  const engine = await Engine.start({ settings, log, listen: true, ...options });
  onTestFinished(({ task }) => {
    if (task.result?.state === 'fail') console.log(logs.filter((line) => line.err).slice(0, 5));
    // Requests that hang would otherwise get their 20 s.
    engine.services.lanes.abandonAll();
    return engine.stop();
  });
  return {
    ...apiAt(engine.url as string, settings.apiKey ?? ''),
    engine,
    store: where,
    logs,
    stop: () => engine.stop(),
  };
}

/** Settings as a process gets them. */
export function environmentOf(settings: SettingsInput): NodeJS.ProcessEnv {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('SUREHOOK_'));
  return Object.fromEntries([...inherited, ...given.map(([name, value]) => [environmentName(name), String(value)])]);
}

export type NodeProcess = Awaited<ReturnType<typeof spawnNode>>;

/** `surehook serve` as a process of its own, on a free port. It is killed when the test ends. */
export async function spawnNode(
  store: SettingsInput,
  overrides: SettingsInput = {},
  env: NodeJS.ProcessEnv = {},
  { descriptors = 0, command = COMMAND } = {},
) {
  const settings = { ...DEFAULTS, port: await freePort(), ...store, ...overrides };
  const limited = descriptors ? ['sh', '-c', `ulimit -n ${descriptors} && exec "$@"`, 'sh'] : [];
  const [program, ...args] = [...limited, process.execPath, command, 'serve'];
  const child = spawn(program, args, {
    cwd: temporaryFolder(),
    env: { ...environmentOf(settings), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exited = once(child, 'close').then(([code]) => code as number | null);
  /** Sends the signal, and gives the exit code. */
  const kill = (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(async () => void (await kill()));
  const logs: Json[] = [];
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      const entry = line.endsWith('}') ? JSON.parse(line) : { msg: line };
      logs.push(entry);
      if (entry.msg.startsWith('listening')) resolve(entry.url);
    });
    void exited.then(() => reject(new Error(stderr)));
  });
  return { ...apiAt(url, settings.apiKey ?? ''), child, logs, exited, kill, stderr: () => stderr };
}

/** The real clock, which a test can also move ahead. */
export function movableClock(): Clock & { advance(ms: number): void } {
  let offset = 0;
  return {
    ...systemClock,
    now: () => Date.now() + offset,
    advance(ms) {
      offset += ms;
    },
  };
}
