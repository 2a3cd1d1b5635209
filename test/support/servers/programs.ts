import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The names that each program's executable goes by. */
const EXECUTABLES = {
  postgres: ['postgres'],
  redis: ['redis-server'],
  pgbouncer: ['pgbouncer'],
  // The same engine without a browser's windows, at half the processor time.
  chromium: ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'],
  promtool: ['promtool'],
  go: ['go'],
  java: ['java'],
  maven: ['mvn'],
  rabbitmq: ['rabbitmq-server'],
  epmd: ['epmd'],
  python3: ['python3'],
  faketime: ['faketime'],
};

export type Program = keyof typeof EXECUTABLES;

/** Debian keeps these off an ordinary user's PATH. The `rabbitmq-server` that root finds would run the system's own. */
function foldersFor(program: Program): string[] {
  const path = (process.env.PATH ?? '').split(delimiter);
  if (program === 'pgbouncer') return [...path, '/usr/sbin'];
  if (program === 'rabbitmq') return ['/usr/lib/rabbitmq/bin', ...path];
  if (program !== 'postgres') return path;
  const { status, stdout } = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' });
  return status === 0 ? [stdout.trim(), ...path] : path;
}

function locate(program: Program): string | undefined {
  const folders = foldersFor(program);
  return EXECUTABLES[program]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((file) => existsSync(file));
}

/** The full path of a program that must be there. */
export function findProgram(program: Program): string {
  const file = locate(program);
  if (!file) throw new Error(`${program} is not installed: put ${EXECUTABLES[program].join(' or ')} on the PATH`);
  return file;
}

/** For `describe.skipIf(!isInstalled(…))`. A missing program is announced, and under CI it is a failure. */
export function isInstalled(program: Program): boolean {
  if (process.env.CI) return Boolean(findProgram(program));
  if (locate(program)) return true;
  const rule = '!'.repeat(80);
  process.stderr.write(`\n${rule}\n${program} IS NOT INSTALLED: the tests that need it are SKIPPED\n${rule}\n\n`);
  return false;
}
