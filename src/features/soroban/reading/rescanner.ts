import { conflict } from '../../../common/errors.js';
import type { Transaction } from '../../../storage/sql/database.js';
import { NamesAwaited } from '../descriptions/descriptions.js';
import type { RescanRequest } from '../fields.js';
import type { SorobanParts } from '../parts.js';
import { completedLedger, earliest, endOfLedger, fillGaps, type Gap, gapsOf, type Position } from '../position.js';
import { Lagging } from '../rpc/chain.js';
import { OutOfRange } from '../rpc/get-events.js';
import { RpcError } from '../rpc/rpc-client.js';
import { failureColumns, problemOf } from '../status.js';
import {
  deleteRescans,
  insertRescan,
  isRunning,
  listRescans,
  type RescanRow,
  type SourceRow,
  updateRescan,
  updateSource,
} from '../store/source-store.js';
import { Ingest } from './ingest.js';
import { Outdated, type SourceRun } from './source-run.js';

/** A rescan gives up in the end, because others wait behind it. */
const MOST_FAILURES = 12;
const MOST_REFUSALS = 3;
const MOST_RUNNING = 20;
const ENDED_KEPT = 5;

/** Whoever stops a rescan does not want it to begin again. Gives the last that was stopped short of this gap's end. */
export function stoppedIn(gap: Gap, rescans: RescanRow[]): RescanRow | undefined {
  return rescans.findLast(
    ({ state, cursor, to_ledger }) =>
      state === 'cancelled' && completedLedger(cursor) < gap.to_ledger && to_ledger >= gap.from_ledger,
  );
}

/** `source` is locked. */
export async function queueRescan(
  { platform }: SorobanParts,
  tx: Transaction,
  source: SourceRow,
  { from_ledger, to_ledger, project, reprocess, rpc_url }: Gap & Partial<RescanRequest>,
): Promise<RescanRow> {
  const earlier = await listRescans(tx, [source.key]);
  const ended = earlier.filter((rescan) => !isRunning(rescan));
  if (earlier.length - ended.length >= MOST_RUNNING) {
    const message = `The source has ${MOST_RUNNING} rescans waiting. Let them end first.`;
    throw conflict('too_many_rescans', message, { max: MOST_RUNNING });
  }
  const stillNeeded = new Set(gapsOf(source).map((gap) => stoppedIn(gap, ended)));
  const old = ended.slice(0, -ENDED_KEPT).filter((rescan) => !stillNeeded.has(rescan));
  await deleteRescans(tx, old);
  const state = project || from_ledger < source.records_from ? 'running_by_spans' : 'running';
  const row: RescanRow = {
    ...{ key: platform.keys.next(), source: source.key, state, last_error: null, last_problem: null, covered_to: null },
    ...{ reprocess: reprocess ? 1 : 0, project: project ? 1 : 0 },
    ...{ from_ledger, to_ledger, cursor: endOfLedger(from_ledger - 1) },
    rpc_url: rpc_url === undefined ? null : platform.cipher.seal(rpc_url),
  };
  await insertRescan(tx, row);
  return row;
}

/** False if it has failed for good. */
export async function rescan(run: SourceRun, row: RescanRow): Promise<boolean> {
  const chains = run.openChains(row.cursor, row.rpc_url);
  const ingest = new Ingest(run, chains, { reprocess: row.reprocess === 1, project: row.project === 1 });
  const last = endOfLedger(row.to_ledger);

  async function update(tx: Transaction, changes: Partial<RescanRow>): Promise<void> {
    if (!(await updateRescan(tx, { ...row, cursor: chains.position }, changes))) throw new Outdated();
  }

  async function save(tx: Transaction, source: SourceRow, cursor: Position): Promise<void> {
    await update(tx, {
      cursor,
      covered_to: cursor,
      last_error: null,
      ...(cursor === last && { state: 'done', rpc_url: null }),
    });
    const gaps = JSON.stringify(fillGaps(gapsOf(source), row.from_ledger, completedLedger(cursor)));
    if (gaps !== source.gaps) await updateSource(tx, source.key, { gaps });
    tx.afterCommit(() => chains.advance(cursor));
  }

  let failures = 0;
  /** These end by themselves, so they are no reason to give up. */
  let holds = 0;
  while (chains.position < last) {
    try {
      const { events, end } = await chains.read();
      const latest = completedLedger(end);
      if (end === chains.position) throw new Lagging(latest + 1, latest);
      await ingest.store({ events: events.filter((event) => event.id <= last), end: earliest([end, last]) }, save);
      [failures, holds] = [0, 0];
    } catch (error) {
      if (error instanceof Outdated || run.signal.aborted) throw error;
      if (error instanceof NamesAwaited) [failures, holds] = [0, holds + 1];
      else failures++;
      const givesUp =
        error instanceof RpcError && failures >= (error instanceof OutOfRange ? MOST_REFUSALS : MOST_FAILURES);
      const ending = givesUp && { state: 'failed' as const, rpc_url: null };
      await run.transaction((tx) => update(tx, { ...failureColumns(problemOf(error)), ...ending }));
      if (givesUp) return false;
      await run.backOff(failures + holds, chains);
    }
  }
  return true;
}

/** Runs a source's rescans, one after the other. */
export async function runRescans(run: SourceRun): Promise<void> {
  for (const row of await listRescans(run.parts.platform.database, [run.source.key])) {
    if (isRunning(row)) await rescan(run, row);
  }
}
