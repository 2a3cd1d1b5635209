import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { build } from 'esbuild';
import { DASHBOARD_OUTPUT } from './build-dashboard.mjs';
import { DOCS_OUTPUT } from './build-docs.mjs';
import { filesIn } from './files.mjs';

/** Compiles src/ to dist/, file for file. Only what changed is written, so a node may start from dist/ meanwhile. */
export async function buildServer() {
  const { outputFiles } = await build({
    entryPoints: ['src/**/*.ts'],
    outdir: 'dist',
    outbase: 'src',
    platform: 'node',
    format: 'esm',
    target: 'node20',
    write: false,
  });
  for (const { path, text } of outputFiles) {
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
  removeAllBut(new Set(outputFiles.map(({ path }) => path)));
}

/** Deletes the code and declarations of sources that are gone. */
function removeAllBut(compiled) {
  for (const file of filesIn(resolve('dist'))) {
    const code = file.replace(/\.d\.ts$/, '.js');
    const isPage = [DASHBOARD_OUTPUT, DOCS_OUTPUT].some((folder) => file.startsWith(folder + sep));
    if (code.endsWith('.js') && !compiled.has(code) && !isPage) rmSync(file);
  }
}
