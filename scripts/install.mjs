// Installs the dependencies when they are missing or older than the lock file.
import { spawnSync } from 'node:child_process';
import { lstatSync } from 'node:fs';

const stat = (path) => lstatSync(path, { throwIfNoEntry: false });

function needsInstall() {
  // `npm ci` would empty the folder behind a link, which belongs to someone else.
  if (stat('node_modules')?.isSymbolicLink()) return false;
  // npm writes this file last, so an interrupted install has none.
  const installed = stat('node_modules/.package-lock.json');
  return !installed || installed.mtimeMs < stat('package-lock.json').mtimeMs;
}

if (needsInstall()) {
  // The build tools are development dependencies. Standard output is left to the server's log.
  const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund', { shell: true, stdio: ['ignore', 2, 2] });
  process.exitCode = status ?? 1;
}
