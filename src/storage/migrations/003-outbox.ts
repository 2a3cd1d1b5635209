import type { Generated } from 'kysely';
import type { Key } from '../../common/keys.js';
import { CREATE_OUTBOX_CHECK } from '../postgres/outbox-check.js';
import type { Ddl, Migration } from './migration.js';

export interface OutboxFields {
  tenant: string;
  type: string;
  /** JSON, as it was written. */
  data: string;
  idempotency_key: string | null;
  ordering_key: string | null;
}

export interface RejectedRow extends OutboxFields {
  key: Key;
  reason: string;
}

export interface OutboxTables {
  outbox: OutboxFields & { id: Generated<number>; size: Generated<number>; created_at: Generated<Date> };
  outbox_rejected: RejectedRow;
}

const ON_POSTGRES = [
  // Unlike a serial column, an identity needs no grant on its sequence.
  `create table surehook.outbox (
    id bigint generated always as identity primary key, tenant text not null default 'default', type text not null,
    data json not null, idempotency_key text, ordering_key text,
    size integer generated always as (octet_length(data::text)) stored,
    created_at timestamptz not null default clock_timestamp()
  ) with (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000)`,
  'alter table surehook.outbox alter data set storage external',
  CREATE_OUTBOX_CHECK,
  `create trigger check_row before insert or update on surehook.outbox
    for each row execute function surehook.check_outbox_row()`,
  // Also for rows that come by logical replication.
  'alter table surehook.outbox enable always trigger check_row',
];

// It stays empty. It is there so that code which walks every table needs no exception.
const ON_SQLITE = [
  'create table surehook_outbox (id integer primary key, tenant text, type text, data text)',
  `create trigger surehook_outbox_refusal before insert on surehook_outbox
    begin select raise(abort, 'The outbox needs PostgreSQL'); end`,
];

function createRejected({ table, index, int64, text }: Ddl): string[] {
  return [
    `create table ${table('outbox_rejected')} (
      key ${int64} primary key, tenant ${text} not null, type text not null, data text not null,
      idempotency_key text, ordering_key text, reason text not null)`,
    index('outbox_rejected', 'by_tenant', '(tenant)'),
  ];
}

export const outbox: Migration = {
  name: 'outbox',
  tables: ['outbox', 'outbox_rejected'],
  up: (ddl) => [...(ddl.dialect === 'postgres' ? ON_POSTGRES : ON_SQLITE), ...createRejected(ddl)],
  down: ({ dialect }) => (dialect === 'postgres' ? ['drop function surehook.check_outbox_row cascade'] : []),
};
