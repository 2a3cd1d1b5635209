import { SECOND } from '../../common/clock.js';
import { Doorbell } from '../../common/doorbell.js';
import type { Key } from '../../common/keys.js';
import type { Job } from '../../common/supervisor.js';
import { releaseLease } from '../../storage/node-store.js';
import { lockSource, readAllSources, type SourceRow, updateSource } from '../../storage/source-store.js';
import { hasStoodStill, markStopped } from './alerts.js';
import { clearDeleted } from './cleanup.js';
import type { SorobanParts } from './parts.js';
import { canWorkOn, isReading, jobName, sourceJob } from './source-job.js';

const POLL_MS = 2.5 * SECOND;
const CLEARING_PAUSE_MS = 10;
const NO_PROJECTION =
  'It has been projected, so it runs only on a worker that has SUREHOOK_PROJECTION. ' +
  'Set that, or change the source to "projected": false.';

/** Keeps one job running for each source that this node can work on, and notices sources that have stopped moving. */
export class Overseer implements Job {
  readonly name = 'soroban';
  private readonly bell = new Doorbell();
  /** The version of each source when its job was started. */
  private readonly running = new Map<Key, number>();

  constructor(private readonly parts: SorobanParts) {
    parts.platform.hints.on('sources', () => this.bell.ring());
  }

  async run(signal: AbortSignal): Promise<void> {
    const { database, clock } = this.parts.platform;
    // Time during which this node was down, or cut off from the database, is no stall of a source.
    const watchingSince = clock.now();
    while (!signal.aborted) {
      const sources = await readAllSources(database);
      await this.matchJobs(sources.filter((source) => canWorkOn(this.parts, source)));
      for (const source of sources) {
        if (source.state === 'deleted') await database.transaction((tx) => clearDeleted(tx, source.key));
        else if (this.parts.projector && !source.projected) await this.claim(source.key);
        else if (this.isNewlyStalled(source, watchingSince)) await this.markStalled(source.key, watchingSince);
      }
      const isClearing = sources.some((source) => source.state === 'deleted');
      await this.bell.wait(isClearing ? CLEARING_PAUSE_MS : POLL_MS, signal);
    }
  }

  private async matchJobs(sources: SourceRow[]): Promise<void> {
    const { supervisor, membership, database } = this.parts.platform;
    const wanted = new Map(sources.map((source) => [source.key, source.version]));
    for (const [key, version] of this.running) {
      if (wanted.get(key) === version) continue;
      await supervisor.stop(jobName(key));
      // A job that was stopped between two failures has not given its lease back.
      if (!wanted.has(key) && membership.id !== null) await releaseLease(database, jobName(key), membership.id);
      this.running.delete(key);
    }
    for (const [key, version] of wanted) {
      supervisor.start(sourceJob(this.parts, key));
      this.running.set(key, version);
    }
  }

  /** From here on, nodes without the projection leave the source alone. */
  private async claim(key: Key): Promise<void> {
    const { database, hints } = this.parts.platform;
    await database.transaction(async (tx) => {
      const source = await lockSource(tx, key);
      if (source && !source.projected) await updateSource(tx, key, { projected: 1, version: source.version + 1 });
    });
    hints.announce('sources');
  }

  private isNewlyStalled(source: SourceRow, watchingSince: number): boolean {
    if (!isReading(source) || source.state === 'stalled') return false;
    const { clock, database } = this.parts.platform;
    const hasNoOtherNode = database.dialect === 'sqlite' && !canWorkOn(this.parts, source);
    return hasNoOtherNode || hasStoodStill(source, clock.now(), Math.max(source.moved_at, watchingSince));
  }

  private markStalled(key: Key, watchingSince: number): Promise<void> {
    return this.parts.platform.database.transaction(async (tx) => {
      const source = await lockSource(tx, key);
      if (!source || !this.isNewlyStalled(source, watchingSince)) return;
      const { nodes } = this.parts.platform.membership;
      const isLed = canWorkOn(this.parts, source) || nodes.some((node) => node.leases.includes(jobName(key)));
      const standstill = `The RPC has shown no ledger after ${source.latest_ledger} for over a minute.`;
      await markStopped(this.parts, tx, source, 'stalled', isLed ? (source.last_error ?? standstill) : NO_PROJECTION);
    });
  }
}
