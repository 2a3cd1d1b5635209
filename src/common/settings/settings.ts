import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { z } from 'zod';
import { parseCidr } from '../addresses.js';
import { Cipher } from '../encryption.js';
import { StartupError } from '../errors.js';
import { renameDurably } from '../files.js';
import * as kind from './kinds.js';

const PREFIX = 'SUREHOOK_';

export const CORE_SETTINGS = {
  host: z
    .string()
    .refine((host) => /^[\w.-]+$/.test(host) || isIPv6(host))
    .describe('an address or a name, without a scheme or a port, such as 0.0.0.0, :: or localhost')
    .default('127.0.0.1'),
  port: kind.whole(0, 65535).default(4780),
  dataDir: kind.text.default('./surehook-data'),
  databaseUrl: kind.databaseUrl().optional(),
  databasePoolSize: kind.whole(2, 100).default(8),
  redisUrl: kind.redisUrl().optional(),
  role: kind.oneOf('all', 'api', 'worker').default('all'),
  apiKey: z
    .string()
    .regex(/^[!-~]{24,}$/)
    .describe('24 or more ASCII characters without spaces; make one with: openssl rand -hex 24')
    .optional(),
  encryptionKey: kind
    .fromText((keys) => keys.trim().split(/\s*[,\n]\s*/), z.array(z.string().regex(/^[\w+/-]{43}=?$/)).min(1))
    .describe('32 bytes in base64, or several separated by commas; make one with: openssl rand -base64 32')
    .optional(),
  allowNetworks: kind.list(parseCidr, 'CIDRs separated by commas, such as 10.0.0.0/8,fd00::/8').default([]),
  allowHttp: kind.flag.default(false),
  egressProxy: kind.connectionUrl('http', 'https').optional(),
  retentionDays: kind
    .fromText(kind.numberLike(/^\d*\.?\d+$/), z.number().positive().max(36_500))
    .describe('a number of days above 0, such as 30 or 0.5')
    .default(30),
  strictEventTypes: kind.flag.default(false),
  opsAlertUrl: kind.url('https', 'http').optional(),
  opsAlertFormat: kind.oneOf('slack', 'discord').optional(),
  publicUrl: kind.publicUrl().optional(),
  frameOrigins: kind.list(kind.isOrigin, 'origins separated by commas, such as https://app.example.com').default([]),
  brandName: z
    .string()
    .trim()
    .regex(/^\P{Cc}{1,80}$/u)
    .describe('1 to 80 characters on one line')
    .optional(),
  brandLogo: kind.text.optional(),
  brandColor: kind.colour().optional(),
  logLevel: kind.oneOf('trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent').default('info'),
  /** Where the command finds a node. The server does not use it. */
  url: kind.baseUrl().optional(),
};

type CoreShapes = typeof CORE_SETTINGS;
/** A feature adds its own. */
export interface SettingShapes extends CoreShapes {}
type Schema = z.ZodObject<{ [Name in keyof SettingShapes]: SettingShapes[Name] }>;

export type Settings = z.output<Schema>;
export type SettingsInput = Omit<z.input<Schema>, 'encryptionKey'> & { encryptionKey?: string | string[] };

export const CORE_SECRETS: (keyof Settings)[] = [
  'databaseUrl',
  'redisUrl',
  'apiKey',
  'encryptionKey',
  'egressProxy',
  'opsAlertUrl',
];

export function environmentName(setting: string): string {
  return PREFIX + setting.replace(/[A-Z]/g, '_$&').toUpperCase();
}

function findConflict(settings: Settings, nameOf: (setting: string) => string): string | undefined {
  if (settings.databaseUrl) return undefined;
  const needsPostgres = `needs PostgreSQL: set ${nameOf('databaseUrl')} too, or remove it`;
  if (settings.redisUrl) return `${nameOf('redisUrl')} ${needsPostgres}`;
  return settings.role === 'all' ? undefined : `${nameOf('role')}=${settings.role} ${needsPostgres}`;
}

/** Messages never repeat a wrong value, which may be a secret. */
export function checkSettings(
  shapes: CoreShapes,
  input: object,
  nameOf: (setting: string) => string = String,
): Settings {
  const schema = z.strictObject(shapes) as unknown as Schema;
  const result = schema.safeParse(input);
  if (!result.success) {
    const problems = result.error.issues.map((issue) => {
      if (issue.code === 'unrecognized_keys') return `${issue.keys.join(', ')}: no such setting`;
      const setting = issue.path[0] as keyof Settings;
      const problem = issue.code === 'custom' ? issue.params?.problem : undefined;
      return `${nameOf(setting)} ${problem ?? `must be ${(schema.shape[setting].unwrap() as z.ZodType).description}`}`;
    });
    throw new StartupError([...new Set(problems)].join('\n'));
  }
  const conflict = findConflict(result.data, nameOf);
  if (conflict) throw new StartupError(conflict);
  return result.data;
}

export const KEY_FILES = { apiKey: 'api-key', encryptionKey: 'encryption-key' } as const;

/** Throws, naming the file, if it holds no such key. */
export function readKeyFile(dataDir: string, setting: keyof typeof KEY_FILES): string | undefined {
  const file = join(dataDir, KEY_FILES[setting]);
  if (!existsSync(file)) return undefined;
  const key = readFileSync(file, 'utf8').trim();
  checkSettings(CORE_SETTINGS, { [setting]: key }, () => file);
  return key;
}

/** The key that is saved in the data folder, or a new one, saved there whole or not at all. */
function savedKey<Name extends keyof typeof KEY_FILES>(
  settings: Settings,
  setting: Name,
  fresh: string,
): NonNullable<Settings[Name]> {
  if (settings.databaseUrl) {
    const make = setting === 'apiKey' ? 'openssl rand -hex 24' : 'openssl rand -base64 32';
    throw new StartupError(
      `${environmentName(setting)} is required with PostgreSQL, the same on every node. Make one with: ${make}`,
    );
  }
  const file = join(settings.dataDir, KEY_FILES[setting]);
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, `${fresh}\n`, { mode: 0o600 });
    renameDurably(`${file}.new`, file);
  }
  const saved = checkSettings(CORE_SETTINGS, { [setting]: readKeyFile(settings.dataDir, setting) });
  return saved[setting] as NonNullable<Settings[Name]>;
}

export function apiKeyOf(settings: Settings): string {
  return settings.apiKey ?? savedKey(settings, 'apiKey', `sk_${randomBytes(24).toString('hex')}`);
}

export function cipherOf(settings: Settings): Cipher {
  const keys = settings.encryptionKey ?? savedKey(settings, 'encryptionKey', randomBytes(32).toString('base64'));
  return new Cipher(keys.map((key) => Buffer.from(key, 'base64')) as [Buffer, ...Buffer[]]);
}
