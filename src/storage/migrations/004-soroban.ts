import type { Key } from '../../common/keys.js';
import type { Migration } from './migration.js';

export interface SourceRow {
  key: Key;
  tenant: string;
  /** JSON. */
  settings: string;
  /** Sealed. Null once the source is deleted. */
  rpc_url: string | null;
  /** The network's passphrase. */
  network: string;
  /** Raised by every change from outside, which stops work that began before it. */
  version: number;
  /** Raised by a reset, because a new chain repeats the ids of the old. */
  epoch: number;
  /** A deleted source's row stays until its records are gone. */
  state: 'catching_up' | 'live' | 'stalled' | 'needs_reset' | 'deleted';
  paused: 0 | 1;
  /** Whether only a node that has the projection may work on it. */
  projected: 0 | 1;
  /** The first ledger of this epoch. */
  start_ledger: number;
  /** Everything up to here has been dealt with. Null until the first page. */
  cursor: string | null;
  /** The highest ledger that the RPC has shown, and when that closed. */
  latest_ledger: number;
  latest_closed_at: number | null;
  /** JSON. */
  gaps: string;
  /** Records of earlier ledgers may have been cleaned up. */
  records_from: number;
  dead_letters: number;
  last_error: string | null;
  moved_at: number;
}

export interface RescanRow {
  key: Key;
  source: Key;
  from_ledger: number;
  to_ledger: number;
  cursor: string;
  /** Sealed. Null for the source's own, and once the rescan has ended. */
  rpc_url: string | null;
  reprocess: 0 | 1;
  state: 'running' | 'done' | 'failed';
  last_error: string | null;
}

export interface ChainDeadLetterRow {
  key: Key;
  source: Key;
  epoch: number;
  event_id: string;
  /** JSON: the event as the RPC gave it. */
  raw: string;
  reason: 'undecodable' | 'too_large' | 'projection_failed';
  error: string;
  attempt_count: number;
  replaying: 0 | 1;
}

export interface SorobanTables {
  soroban_sources: SourceRow;
  /** One for each chain event that was published or dead-lettered. */
  soroban_records: { source: Key; epoch: number; event_id: string; stored_at: number };
  soroban_rescans: RescanRow;
  soroban_dead_letters: ChainDeadLetterRow;
}

export const soroban: Migration = {
  name: 'soroban',
  tables: ['soroban_sources', 'soroban_records', 'soroban_rescans', 'soroban_dead_letters'],
  up: ({ table, index, text, int64, clustered }) => [
    `create table ${table('soroban_sources')} (
      key ${int64} primary key, tenant ${text} not null, rpc_url ${text}, network text not null,
      version integer not null, epoch integer not null, state text not null, paused integer not null,
      projected integer not null, start_ledger ${int64} not null, cursor ${text}, latest_ledger ${int64} not null,
      latest_closed_at ${int64}, gaps text not null, records_from ${int64} not null, last_error text,
      dead_letters ${int64} not null, moved_at ${int64} not null, settings text not null)`,
    `create table ${table('soroban_records')} (
      source ${int64} not null, stored_at ${int64} not null, epoch integer not null, event_id ${text} not null,
      primary key (source, epoch, event_id)) ${clustered}`,
    `create table ${table('soroban_rescans')} (
      key ${int64} primary key, source ${int64} not null, from_ledger ${int64} not null, to_ledger ${int64} not null,
      cursor ${text} not null, rpc_url ${text}, reprocess integer not null, state text not null, last_error text)`,
    `create table ${table('soroban_dead_letters')} (
      key ${int64} primary key, source ${int64} not null, epoch integer not null, event_id ${text} not null,
      reason text not null, error text not null, attempt_count integer not null, replaying integer not null,
      raw text not null)`,
    index('soroban_rescans', 'by_source', '(source, key)'),
    index('soroban_dead_letters', 'by_source', '(source, key)'),
    index('soroban_dead_letters', 'by_event', '(source, event_id, epoch)', 'unique'),
    index('soroban_dead_letters', 'replaying', '(source, epoch, event_id) where replaying = 1'),
  ],
};
