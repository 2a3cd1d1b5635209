import { readFileSync, statSync } from 'node:fs';
import { environmentName, parseSettings, SETTING_NAMES, type Settings } from '../common/settings.js';
import { suggest } from '../common/suggest.js';
import { parseEnvFile } from './env-file.js';

type Variables = Record<string, string | undefined>;

const SERVICE_LINK = /^SUREHOOK_(\w+_)?(SERVICE_(HOST|PORT(_\w+)?)|PORT_\d+_(TCP|UDP)\w*)$/;
const LINKED_PORT = /^SUREHOOK_(\w+_)?PORT$/;

/** Kubernetes describes a service named `surehook`, or `surehook-…`, in variables that look like settings. */
function withoutServiceLinks(variables: Variables): Variables {
  const isLink = (name: string, value = ''): boolean =>
    SERVICE_LINK.test(name) || (LINKED_PORT.test(name) && /^(tcp|udp):\/\//.test(value));
  if (!variables.KUBERNETES_SERVICE_HOST) return variables;
  return Object.fromEntries(Object.entries(variables).filter(([name, value]) => !isLink(name, value)));
}

/** `docker run --env-file` and Windows's `set` leave the quotes in a value. */
function unquoted(value = ''): string {
  return value.trim().replace(/^(["'])(.*)\1$/s, '$2');
}

function warningsAbout(variables: Variables): string[] {
  const known = SETTING_NAMES.map(environmentName);
  return Object.keys(variables)
    .filter((name) => /^SUREHOOK_/i.test(name) && !known.includes(name))
    .map((name) => `${name} is not a setting. ${suggest(name.toUpperCase(), known)}`);
}

/**
 * The environment wins over `./.env`, and an empty value gives the default. Settings outside `wanted` are not checked,
 * and keep their defaults.
 */
export function readSettings(wanted: (keyof Settings)[] = SETTING_NAMES): { settings: Settings; warnings: string[] } {
  // A folder of this name is a Python environment.
  const hasFile = statSync('.env', { throwIfNoEntry: false })?.isDirectory() === false;
  const variables: Variables = {
    ...(hasFile && parseEnvFile(readFileSync('.env'))),
    ...withoutServiceLinks(process.env),
  };
  const values = wanted.map((setting) => [setting, unquoted(variables[environmentName(setting)]) || undefined]);
  return { settings: parseSettings(Object.fromEntries(values), environmentName), warnings: warningsAbout(variables) };
}
