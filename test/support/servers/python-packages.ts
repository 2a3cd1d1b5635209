import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';

const CACHE = resolve('node_modules/.cache');
const run = promisify(execFile);

/** Installs them once for each list of packages and each Python, and gives the folder for PYTHONPATH. */
export async function installPythonPackages(requirements: string) {
  const { stdout: version } = await run('python3', ['--version']);
  const folder = `${CACHE}/python-${hash('sha256', version + readFileSync(requirements)).slice(0, 12)}`;
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const target = mkdtempSync(`${folder}-`);
  try {
    await run('python3', ['-m', 'pip', 'install', '--no-compile', '--target', target, '-r', requirements]);
    // Another test file may have been quicker.
    if (!existsSync(folder)) renameSync(target, folder);
  } finally {
    rmSync(target, { recursive: true, force: true });
  }
  return folder;
}
