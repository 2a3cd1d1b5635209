import type { FeatureReport } from '../../ops/feature-probe.js';
import type { SourceRow } from '../../storage/source-store.js';
import { gapsOf } from './gaps.js';
import { sourceId } from './parts.js';
import { completedLedger, positionOf } from './position.js';

export const SOURCE_STATES = ['catching_up', 'live', 'stalled', 'paused', 'needs_reset'] as const;
export type SourceState = (typeof SOURCE_STATES)[number];

export function stateOf(source: SourceRow): SourceState {
  return source.paused ? 'paused' : (source.state as SourceState);
}

export function ledgerRead(source: SourceRow): number {
  return completedLedger(positionOf(source));
}

export function lagOf(source: SourceRow): number {
  return Math.max(0, source.latest_ledger - ledgerRead(source));
}

export function reportOn(all: SourceRow[]): FeatureReport {
  const sources = all.filter((source) => source.state !== 'deleted');
  const states = sources.map(stateOf);
  const each = (read: (source: SourceRow) => number): { labels: { source: string }; value: number }[] =>
    sources.map((source) => ({ labels: { source: sourceId(source.key) }, value: read(source) }));
  const missed = (source: SourceRow): number =>
    gapsOf(source).reduce((sum, gap) => sum + gap.to_ledger - gap.from_ledger + 1, 0);
  const stopped = (source: SourceRow): number => Number(['stalled', 'needs_reset'].includes(stateOf(source)));
  return {
    problems: [
      ...(states.includes('stalled') ? ['A Soroban source is stalled.'] : []),
      ...(states.includes('needs_reset') ? ['A Soroban source needs a reset.'] : []),
    ],
    gauges: [
      {
        name: 'source_lag_ledgers',
        help: 'Ledgers that the RPC has shown and a source has not read.',
        values: each(lagOf),
      },
      { name: 'source_stalled', help: '1 while a source is stalled or needs a reset.', values: each(stopped) },
      { name: 'source_gap_ledgers', help: "Ledgers in a source's gaps.", values: each(missed) },
      { name: 'source_dead_letters', help: "A source's dead letters.", values: each((source) => source.dead_letters) },
    ],
  };
}
