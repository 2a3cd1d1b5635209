import { MINUTE } from '../../../common/clock.js';
import { type Gap, gapsOf, positionOf } from '../position.js';
import type { LedgerRange } from '../rpc/get-events.js';
import { RpcError } from '../rpc/rpc-client.js';
import { findSource, listRescans } from '../store/source-store.js';
import { queueRescan, rescan, stoppedIn } from './rescanner.js';
import type { SourceRun } from './source-run.js';

const POLLS_BETWEEN_LOOKS = 15;
const LONGEST_WAIT_MS = 10 * MINUTE;

/** The oldest ledgers that one of the RPCs holds, as those are the next to be dropped. */
function firstHeld(gaps: Gap[], ranges: LedgerRange[]): Gap | undefined {
  const parts = gaps.flatMap((gap) =>
    ranges.map(({ oldest, latest }) => ({
      from_ledger: Math.max(gap.from_ledger, oldest),
      to_ledger: Math.min(gap.to_ledger, latest),
    })),
  );
  return parts.filter((part) => part.from_ledger <= part.to_ledger).sort((a, b) => a.from_ledger - b.from_ledger)[0];
}

/** Rescans some of what is missing. `idle` if nothing is. */
async function fillOne(run: SourceRun): Promise<'idle' | 'filled' | 'failed'> {
  const { database } = run.parts.platform;
  const source = await findSource(database, run.source.key);
  if (!source || gapsOf(source).length === 0) return 'idle';
  const rescans = await listRescans(database, [source.key]);
  const gaps = gapsOf(source).filter((gap) => !stoppedIn(gap, rescans));
  if (gaps.length === 0) return 'idle';
  const views = await run.openChains(positionOf(source)).inspect();
  const ranges = views.flatMap((view) => (view instanceof RpcError ? [] : view));
  const held = firstHeld(gaps, ranges);
  if (!held) return 'failed';
  const row = await run.transaction((tx, locked) => queueRescan(run.parts, tx, locked, held));
  return (await rescan(run, row)) ? 'filled' : 'failed';
}

/** Rescans a source's gaps whenever one of its RPCs holds them. */
export async function keepFillingGaps(run: SourceRun): Promise<void> {
  const { settings, signal, parts } = run;
  const shortest = Math.min(POLLS_BETWEEN_LOOKS * settings.poll_interval_ms, MINUTE);
  for (let wait = shortest; !signal.aborted; ) {
    const outcome = await fillOne(run);
    if (outcome !== 'filled') await parts.platform.clock.sleep(outcome === 'idle' ? shortest : wait, signal);
    wait = outcome === 'failed' ? Math.min(2 * wait, LONGEST_WAIT_MS) : shortest;
  }
}
