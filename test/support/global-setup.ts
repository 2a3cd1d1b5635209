import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { TestProject } from 'vitest/node';
import { isInstalled, startPostgres } from './servers.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** The server that all test files share, unless PostgreSQL is not installed. */
    postgresUrl: string | undefined;
  }
}

// Nothing crashes this server: a test that needs to starts its own, which is durable.
// Autovacuum would visit the database of every finished test once a minute.
const SHARED_SETTINGS = { fsync: 'off', full_page_writes: 'off', autovacuum: 'off', max_connections: 300 };

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const build = async (): Promise<void> => {
    await promisify(execFile)(process.execPath, ['scripts/build.mjs'], { cwd: project.config.root });
  };
  await build();
  project.onTestsRerun(build);
  const postgres = isInstalled('postgres') ? await startPostgres({ settings: SHARED_SETTINGS }) : undefined;
  project.provide('postgresUrl', postgres?.url);
  return async () => postgres?.stop();
}
