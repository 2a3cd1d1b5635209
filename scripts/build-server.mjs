import { readFileSync, rmSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { build } from 'esbuild';
import { DASHBOARD_OUTPUT } from './build-dashboard.mjs';
import { DOCS_OUTPUT } from './build-docs.mjs';
import { filesIn, writeIfChanged } from './files.mjs';
import { licensesOf } from './licenses.mjs';

const ENTRIES = ['src/cli/main.ts', 'src/index.ts', 'src/client/index.ts', 'src/storage/sqlite/worker.ts'];
/** Users install it only for its types. */
const BUNDLED_ANYWAY = 'zod';
/** Bundled CommonJS packages need it to load Node's own modules. */
const REQUIRE =
  "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";

/**
 * Bundles src/ into dist/, with the development dependencies that it imports: that halves the time to start.
 * Each `import()` stays lazy. Only what changed is written, so a node may start from dist/ meanwhile.
 */
export async function buildServer() {
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { outputFiles, metafile } = await build({
    entryPoints: ENTRIES,
    outdir: 'dist',
    outbase: 'src',
    // As deep as a folder of src/, so that a path from `import.meta.url` holds in both.
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    external: Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => name !== BUNDLED_ANYWAY),
    banner: { js: REQUIRE },
    platform: 'node',
    format: 'esm',
    target: 'node20',
    preserveSymlinks: true,
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    write: false,
  });
  for (const { path, text } of outputFiles) writeIfChanged(path, text, text.startsWith('#!') ? 0o755 : 0o644);
  writeIfChanged('dist/LICENSES.txt', licensesOf(Object.keys(metafile.inputs)));
  removeAllBut(new Set(outputFiles.map(({ path }) => path)));
}

/** Deletes the code of earlier builds. */
function removeAllBut(built) {
  for (const file of filesIn(resolve('dist'))) {
    const isPage = [DASHBOARD_OUTPUT, DOCS_OUTPUT].some((folder) => file.startsWith(folder + sep));
    if (/\.js(\.map)?$/.test(file) && !built.has(file) && !isPage) rmSync(file);
  }
}
