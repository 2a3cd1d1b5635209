import { z } from 'zod';
import { isoTime } from '../../common/clock.js';
import { formatId } from '../../common/ids.js';
import { timeOf } from '../../common/keys.js';
import { timeOutput } from '../../common/validation.js';
import { settingsOf, topicsSchema } from '../../sources/soroban/fields.js';
import { gapsOf } from '../../sources/soroban/gaps.js';
import { sourceId } from '../../sources/soroban/parts.js';
import { completedLedger, ledgerOf } from '../../sources/soroban/position.js';
import { lagOf, ledgerRead, SOURCE_STATES, stateOf } from '../../sources/soroban/status.js';
import type { ChainDeadLetterRow } from '../../storage/chain-dead-letter-store.js';
import type { RescanRow, SourceRow } from '../../storage/source-store.js';

const ledgers = { from_ledger: z.int(), to_ledger: z.int().describe('Inclusive.') };
const lastRead = z.int().describe('The last ledger that has been read to its end.');

const rescanSchema = z
  .object({
    id: z.string(),
    ...ledgers,
    ledger: lastRead,
    reprocess: z.boolean(),
    state: z.enum(['running', 'done', 'failed']),
    last_error: z.string().nullable(),
  })
  .meta({ id: 'Rescan' });

export const sourceSchema = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    tenant: z.string(),
    rpc_url: z.string().describe('Masked after its origin.'),
    network: z.string().describe('The passphrase.'),
    contract_ids: z.array(z.string()),
    topics: topicsSchema,
    tenant_topics: z.array(z.int()),
    poll_interval_ms: z.int(),
    start_ledger: z.int(),
    paused: z.boolean(),
    projected: z.boolean().describe('Whether it runs only on nodes that have the projection.'),
    state: z.enum(SOURCE_STATES),
    cursor: z.string().nullable(),
    ledger: lastRead,
    latest_ledger: z.int().describe('The highest ledger that the RPC has shown.'),
    lag: z.int().describe('In ledgers.'),
    gaps: z.array(z.object(ledgers)),
    last_error: z.string().nullable(),
    rescans: z.array(rescanSchema).describe('Those that run and the last few that have ended, newest first.'),
    dead_letters: z.int(),
    created_at: timeOutput,
  })
  .meta({ id: 'Source' });

function rescanView(row: RescanRow): z.output<typeof rescanSchema> {
  const { from_ledger, to_ledger, state, last_error } = row;
  const ledger = completedLedger(row.cursor);
  return {
    id: formatId('rsc', row.key),
    from_ledger,
    to_ledger,
    ledger,
    reprocess: row.reprocess === 1,
    state,
    last_error,
  };
}

export function sourceView(row: SourceRow, rescans: RescanRow[]): z.output<typeof sourceSchema> {
  const { name, rpc_url, contract_ids, topics, tenant_topics, poll_interval_ms } = settingsOf(row);
  const { tenant, network, start_ledger, cursor, latest_ledger, last_error, dead_letters } = row;
  const ownRescans = rescans.filter((rescan) => rescan.source === row.key);
  return {
    ...{ id: sourceId(row.key), name, tenant, rpc_url, network, contract_ids, topics, tenant_topics, poll_interval_ms },
    ...{ start_ledger, paused: row.paused === 1, projected: row.projected === 1, state: stateOf(row), cursor },
    ...{ ledger: ledgerRead(row), latest_ledger, lag: lagOf(row), gaps: gapsOf(row), last_error, dead_letters },
    rescans: ownRescans.map(rescanView).reverse(),
    created_at: isoTime(timeOf(row.key)),
  };
}

export const sourceDeadLetterSchema = z
  .object({
    id: z.string(),
    event_id: z.string().describe("The chain's id for the event."),
    contract_id: z.string(),
    ledger: z.int(),
    reason: z.enum(['undecodable', 'too_large', 'projection_failed']),
    error: z.string(),
    attempt_count: z.int(),
    replaying: z.boolean(),
    raw: z.record(z.string(), z.unknown()).describe('The event as the RPC gave it.'),
    created_at: timeOutput,
  })
  .meta({ id: 'SourceDeadLetter' });

export function sourceDeadLetterView(row: ChainDeadLetterRow): z.output<typeof sourceDeadLetterSchema> {
  const { event_id, reason, error, attempt_count } = row;
  const raw = JSON.parse(row.raw);
  return {
    ...{ id: formatId('sdl', row.key), event_id, contract_id: raw.contractId, ledger: ledgerOf(event_id) },
    ...{ reason, error, attempt_count, replaying: row.replaying === 1, raw, created_at: isoTime(timeOf(row.key)) },
  };
}
