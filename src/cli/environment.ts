import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { environmentName, parseSettings, SETTING_NAMES, type Settings } from '../common/settings.js';
import { suggest } from '../common/suggest.js';

/** The environment wins over `./.env`, and an empty value counts as none. */
export function readSettings(): { settings: Settings; warnings: string[] } {
  const file = existsSync('.env') ? parseEnv(new TextDecoder().decode(readFileSync('.env'))) : {};
  const environment: Record<string, string | undefined> = { ...file, ...process.env };
  const known = SETTING_NAMES.map(environmentName);
  const warnings = Object.keys(environment)
    .filter((name) => name.startsWith('SUREHOOK_') && !known.includes(name))
    .map((name) => `${name} is not a setting. ${suggest(name, known)}`);
  const values = SETTING_NAMES.map((setting) => [setting, environment[environmentName(setting)]?.trim() || undefined]);
  return { settings: parseSettings(Object.fromEntries(values), environmentName), warnings };
}
