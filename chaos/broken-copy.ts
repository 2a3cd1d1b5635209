import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Patch } from './breakages.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const BUILD = "await (await import('./scripts/build-server.mjs')).buildServer()";

/** The patched text of each file. Throws if the source has moved on from a patch. */
export function applyPatches(patches: Patch[]): Map<string, string> {
  const texts = new Map<string, string>();
  for (const { file, find, replace } of patches) {
    const parts = (texts.get(file) ?? readFileSync(join(ROOT, file), 'utf8')).split(find);
    if (parts.length !== 2) {
      throw new Error(
        `${file} has "${find}" ${parts.length - 1} times, not once. Mend the patch in chaos/breakages.ts.`,
      );
    }
    texts.set(file, parts.join(replace));
  }
  return texts;
}

/** Builds a patched copy of the server in `folder`, and gives its `surehook` command. */
export async function buildBrokenCopy(patches: Patch[], folder: string): Promise<string> {
  const patched = applyPatches(patches);
  for (const name of ['src', 'scripts', 'package.json', 'tsconfig.json']) {
    cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  for (const [file, text] of patched) writeFileSync(join(folder, file), text);
  await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', BUILD], { cwd: folder });
  return join(folder, 'dist/cli/main.js');
}
