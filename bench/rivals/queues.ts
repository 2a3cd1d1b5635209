// Rivals made from a queue library and a few lines of glue. The benchmark starts them and their servers itself.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { freePort, launch, startPostgres, startRedis } from '../../test/support/servers.js';
import { surehookApi } from '../lib/api.js';
import { rssMb } from '../lib/probes.js';
import { POSTGRES_SETTINGS, startParts, type Target } from '../lib/target.js';

const here = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

interface Queue {
  script: string;
  /** Whether its 202 survives a power cut. Only these are rivals; the others show the ceiling. */
  durable: boolean;
  postgres?: boolean;
  /** Its Redis's `appendfsync`. */
  redis?: 'always' | 'everysec';
  env?: Record<string, string>;
}

export const QUEUES: Record<string, Queue> = {
  bullmq: { script: 'bullmq.mjs', durable: true, redis: 'always' },
  graphile: { script: 'graphile.mjs', durable: true, postgres: true },
  'graphile-grouped': { script: 'graphile.mjs', durable: true, postgres: true, env: { GROUP: '1' } },
  streams: { script: 'streams.mjs', durable: true, postgres: true, redis: 'always' },
  'bullmq-everysec': { script: 'bullmq.mjs', durable: false, redis: 'everysec' },
  relay: { script: 'relay.mjs', durable: false },
};

/** Their libraries are kept out of Surehook's own dependencies. */
export function installQueueLibraries(): void {
  execFileSync(process.execPath, [here('../../scripts/install.mjs')], { cwd: here('..'), stdio: 'inherit' });
}

export function startQueue(queue: Queue): Promise<Target> {
  return startParts(async (keep) => {
    const postgres = queue.postgres ? keep(await startPostgres({ settings: POSTGRES_SETTINGS })) : undefined;
    const redis = queue.redis && keep(await startRedis({ args: ['--appendfsync', queue.redis] }));
    const port = await freePort();
    const key = randomBytes(24).toString('hex');
    const env = { DATABASE_URL: postgres?.url, REDIS_URL: redis?.url, PORT: String(port), API_KEY: key, ...queue.env };
    const { pid } = keep(await launch(process.execPath, [here(queue.script)], { env, ready: /listening/ }));
    const pids = { nodes: [pid], databases: [postgres, redis].flatMap((server) => server?.pid ?? []) };
    return { url: `http://127.0.0.1:${port}`, key, api: surehookApi, pids, idleRssMb: rssMb(pid) };
  });
}
