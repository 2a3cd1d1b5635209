import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The paths of all files under a folder, sorted. */
export function filesIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

/** Changes when any of the files does, or a dependency. */
export function fingerprint(files) {
  const hash = createHash('sha256');
  for (const file of ['package-lock.json', ...files].filter(existsSync)) hash.update(file).update(readFileSync(file));
  return hash.digest('hex');
}

export function writeIfChanged(path, text, mode) {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}
