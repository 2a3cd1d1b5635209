import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { filesIn, fingerprint } from './files.mjs';

const DASHBOARD_CONFIG = resolve('dashboard/vite.config.ts');
export const DASHBOARD_OUTPUT = resolve('dist/dashboard');
/** What the last build was made from. */
const RECORD = 'dist/.dashboard.json';

/** `imported` are the modules that the dashboard pulls in, which may lie outside its folder. */
function fingerprintWith(imported) {
  return fingerprint([...filesIn('dashboard'), ...imported].filter((file) => !file.includes('node_modules')));
}

function isUpToDate() {
  if (!existsSync(RECORD) || !existsSync(join(DASHBOARD_OUTPUT, 'index.html'))) return false;
  const last = JSON.parse(readFileSync(RECORD, 'utf8'));
  return last.fingerprint === fingerprintWith(last.imported);
}

/** Bundles dashboard/ into dist/dashboard/, unless nothing it is made from has changed. */
export async function buildDashboard() {
  if (isUpToDate()) return;
  // Under a test runner's NODE_ENV, Vite would bundle React's development build.
  process.env.NODE_ENV = 'production';
  const { build } = await import('vite');
  let record;
  const recordInputs = {
    name: 'record-inputs',
    buildEnd() {
      const ours = [...this.getModuleIds()].filter((id) => !id.includes('node_modules'));
      const imported = ours.map((id) => relative('.', id.split('?')[0]));
      record = { imported, fingerprint: fingerprintWith(imported) };
    },
  };
  await build({
    root: resolve('dashboard'),
    configFile: DASHBOARD_CONFIG,
    logLevel: 'warn',
    plugins: [recordInputs],
    build: { outDir: DASHBOARD_OUTPUT, emptyOutDir: true, license: { fileName: 'LICENSES.txt' } },
  });
  writeFileSync(RECORD, JSON.stringify(record));
}
