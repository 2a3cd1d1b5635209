import { once } from 'node:events';
import { join } from 'node:path';
import { createLogger } from '../common/logger.js';
import { apiKeyOf, KEY_FILES } from '../common/settings/settings.js';
import { VERSION } from '../common/version.js';
import { Engine } from '../engine.js';
import { adoptTracingVariables, readSettings } from './environment.js';
import { interruption } from './failure.js';
import { boundHeapGrowth } from './heap.js';

const LAST_LINES_MS = 2000;
const LOOPBACK = ['127.0.0.0/8', '::1/128'];

async function run(dev: boolean | undefined): Promise<void> {
  const { settings, warnings } = readSettings();
  if (dev) settings.allowNetworks = [...settings.allowNetworks, ...LOOPBACK];
  const log = await createLogger(settings.logLevel);
  for (const warning of [...warnings, ...adoptTracingVariables()]) log.warn(warning);
  const stop = interruption();

  const engine = await Engine.start({ settings, log, listen: true, tracing: true });
  boundHeapGrowth();
  const store = settings.databaseUrl ? 'postgres' : 'sqlite';
  const api_key_file = settings.apiKey ? undefined : join(settings.dataDir, KEY_FILES.apiKey);
  log.info(
    { url: engine.url, version: VERSION, store, role: settings.role, api_key_file },
    `listening on ${engine.url}`,
  );
  if (api_key_file && process.stdout.isTTY)
    console.log(`\n  Dashboard  ${engine.url}\n  API key    ${apiKeyOf(settings)}\n`);

  if (!stop.aborted) await once(stop, 'abort');
  log.info('stopping');
  await engine.stop();
  log.info('stopped');
}

export async function serve({ dev }: { dev?: boolean }): Promise<void> {
  try {
    await run(dev);
  } finally {
    // Lines that nobody reads would keep the process alive.
    setTimeout(() => process.exit(), LAST_LINES_MS).unref();
  }
}
