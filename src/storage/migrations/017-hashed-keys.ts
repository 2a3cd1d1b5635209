import type { Migration } from './migration.js';

/** PostgreSQL has neither: all its keys are in the unique index, which is what nodes can share. */
export const HASHED_KEY_TABLES = ['surehook_key_hashes', 'surehook_key_changes'];

const LOG_RELEASE = 'insert into surehook_key_changes (hash, event, is_held) values (old.key_hash, old.key, 0)';
const MOVE_TO_INDEX = `update surehook_events set idempotency_key = hashed_key where key_hash is not null
  and key in (select event from surehook_key_hashes union all select event from surehook_key_changes)`;

const TRIGGERS = {
  surehook_key_deleted: `after delete on surehook_events when old.key_hash is not null begin ${LOG_RELEASE}; end`,
  surehook_key_replaced: `after update of idempotency_key on surehook_events when old.key_hash is not null begin
    ${LOG_RELEASE}; update surehook_events set hashed_key = null, key_hash = null where key = old.key; end`,
  // Release 0.1.0 knows only the index.
  surehook_keys_for_old_node: `after insert on surehook_nodes when new.serves is null begin ${MOVE_TO_INDEX}; end`,
};

const UP = [
  'alter table surehook_events add column hashed_key text',
  'alter table surehook_events add column key_hash integer',
  'create table surehook_key_hashes (hash integer, event integer, primary key (hash, event)) without rowid',
  'create table surehook_key_changes (id integer primary key, hash integer, event integer, is_held integer)',
  ...Object.entries(TRIGGERS).map(([name, definition]) => `create trigger ${name} ${definition}`),
];

const DOWN = [
  MOVE_TO_INDEX,
  ...Object.keys(TRIGGERS).map((name) => `drop trigger ${name}`),
  ...HASHED_KEY_TABLES.map((table) => `drop table ${table}`),
  ...['hashed_key', 'key_hash'].map((column) => `alter table surehook_events drop column ${column}`),
];

/** A place for idempotency keys outside their unique index: see `sqlite/hashed-keys.ts`. */
export const hashedKeys: Migration = {
  name: 'hashed_keys',
  tables: [],
  up: ({ dialect }) => (dialect === 'sqlite' ? UP : []),
  down: ({ dialect }) => (dialect === 'sqlite' ? DOWN : []),
};
