import type { Platform } from '../../cluster/platform.js';
import { DAY, MINUTE } from '../../common/clock.js';
import { Doorbell } from '../../common/doorbell.js';
import type { Key } from '../../common/keys.js';
import type { Job } from '../../common/supervisor.js';
import { deleteChainDeadLetters, nameChainDeadLetters } from '../../storage/chain-dead-letter-store.js';
import { type ChainRecord, deleteRecordRange, readFirstRecords } from '../../storage/chain-record-store.js';
import type { Transaction } from '../../storage/database.js';
import {
  listRescans,
  lockSource,
  readAllSources,
  removeSourceRow,
  type SourceRow,
  updateSource,
} from '../../storage/source-store.js';
import { ledgerOf } from './position.js';

const ROWS_PER_STEP = 2000;

/** Deletes a source's first records, as far as they have expired. Gives the last of them. */
async function dropRecords(tx: Transaction, source: SourceRow, before: number): Promise<ChainRecord | undefined> {
  const records = await readFirstRecords(tx, source.key, ROWS_PER_STEP);
  const [first] = records;
  const isKept = ({ epoch, stored_at }: ChainRecord): boolean =>
    epoch !== first?.epoch || (epoch === source.epoch && stored_at >= before);
  const firstKept = records.findIndex(isKept);
  const last = firstKept < 0 ? records.at(-1) : records[firstKept - 1];
  if (first && last) await deleteRecordRange(tx, source.key, first, last);
  return last;
}

/** Gives whether there may be more to do. */
async function step(tx: Transaction, key: Key, before: number): Promise<boolean> {
  const source = await lockSource(tx, key);
  if (!source) return false;
  if (source.state === 'deleted') {
    const letters = await nameChainDeadLetters(tx, key, {}, ROWS_PER_STEP);
    await deleteChainDeadLetters(tx, letters);
    if (letters.length === 0 && !(await dropRecords(tx, source, Infinity))) await removeSourceRow(tx, key);
    return true;
  }
  // A rescan relies on the records that were there when it was accepted.
  if ((await listRescans(tx, [key])).some((rescan) => rescan.state === 'running')) return false;
  const last = await dropRecords(tx, source, before);
  if (last?.epoch === source.epoch) {
    await updateSource(tx, key, { records_from: Math.max(source.records_from, ledgerOf(last.event_id) + 1) });
  }
  return last !== undefined;
}

/** Clears expired records, and what deleted sources and former epochs have left. */
export class Janitor implements Job {
  readonly name = 'soroban-cleanup';
  private readonly bell = new Doorbell();
  private hasSources = false;

  constructor(private readonly platform: Platform) {}

  /** Spares an idle node a poll of its own. */
  notice(sources: SourceRow[]): void {
    const isFirstSight = !this.hasSources && sources.length > 0;
    this.hasSources = sources.length > 0;
    if (isFirstSight || sources.some((source) => source.state === 'deleted')) this.bell.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, settings } = this.platform;
    while (!signal.aborted) {
      if (this.hasSources) await this.clean(clock.now() - settings.retentionDays * DAY, signal);
      await this.bell.wait(MINUTE, signal);
    }
  }

  async clean(before: number, signal?: AbortSignal): Promise<void> {
    const { database } = this.platform;
    for (const { key } of await readAllSources(database)) {
      let hasMore = true;
      while (hasMore && !signal?.aborted) hasMore = await database.transaction((tx) => step(tx, key, before));
    }
  }
}
