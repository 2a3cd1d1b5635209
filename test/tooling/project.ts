import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';

/** A temporary project with these files, on which this repository's scripts can be run. */
export function createProject(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'surehook-project-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const path = (name: string) => join(root, name);
  const write = (name: string, text: string) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  const run = (script: string) =>
    spawnSync(process.execPath, [resolve('scripts', script)], { cwd: root, encoding: 'utf8' });
  return { root, path, write, run };
}
