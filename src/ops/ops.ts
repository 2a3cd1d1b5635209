import type { Broadcast } from '../cluster/broadcast.js';
import { SECOND } from '../common/clock.js';
import { stepAndRest } from '../common/flow/rest.js';
import type { Core } from '../delivery/core.js';
import type { Platform } from '../runtime/platform.js';
import type { Job } from '../runtime/supervisor.js';
import { buildIndexes, unbuiltIndexes } from '../storage/migrations/migrate.js';
import { indexName } from '../storage/migrations/migration.js';
import { mergeWakeups } from '../storage/upkeep/purge-store.js';
import { Health } from './health.js';
import type { HealthReport } from './health-report.js';
import { OpsAlert } from './ops-alert.js';
import { Purge } from './purge.js';
import { Retention } from './retention.js';
import { Rollups } from './rollups.js';

const INDEX_JOB = 'indexes';

/** Has one node at a time build the indexes that migrations have left for later. The start does not wait for it. */
async function startIndexBuilds({ database, leases, supervisor, log }: Platform): Promise<void> {
  if ((await unbuiltIndexes(database)).length === 0) return;
  supervisor.start(
    leases.lead(INDEX_JOB, async ({ signal }) => {
      const indexes = await unbuiltIndexes(database);
      await buildIndexes(database, indexes, signal);
      if (signal.aborted) return;
      if (indexes.length > 0) log.info({ indexes: indexes.map(indexName) }, 'built the indexes');
      void supervisor.stop(INDEX_JOB);
    }),
  );
}

const PAUSE_MS = 2 * SECOND;

/** Workers remove wake-ups as they take lanes. While none runs, the nodes that add them keep one for each endpoint. */
function mergingWakeups({ database, clock, membership }: Platform): Job {
  return {
    name: 'wakeups',
    async run(signal) {
      while (!signal.aborted) {
        const hasWorker = membership.nodes.some((node) => node.role !== 'api');
        const hasMore = !hasWorker && (await stepAndRest(clock, signal, () => mergeWakeups(database)));
        if (!hasMore) await clock.sleep(PAUSE_MS, signal);
      }
    },
  };
}

/** Health, retention and the other things that keep a node easy to run. */
export class Ops {
  readonly rollups: Rollups;
  readonly retention: Retention;
  readonly purge: Purge;
  readonly checks: Health;

  constructor(
    private readonly core: Core,
    broadcast: Broadcast,
    healthLists: string[],
  ) {
    this.rollups = new Rollups(core);
    this.retention = new Retention(core.platform, core.meter);
    this.purge = new Purge(core.platform, this.retention);
    this.checks = new Health(core, broadcast, healthLists);
  }

  async start(): Promise<void> {
    const { supervisor, settings } = this.core.platform;
    await new OpsAlert(this.core).start();
    await startIndexBuilds(this.core.platform);
    supervisor.start(this.rollups.job());
    if (settings.role !== 'api') supervisor.start(this.retention.job());
    else supervisor.start(mergingWakeups(this.core.platform));
  }

  async health(): Promise<HealthReport> {
    return (await this.checks.examine()).report;
  }
}
