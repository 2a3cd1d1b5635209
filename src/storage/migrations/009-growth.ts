import { COMMIT_PARAMETERS, COMMIT_STATEMENTS, createCommitFunction } from '../postgres/commit-function.js';
import type { Ddl, Migration } from './migration.js';

const REFUSAL =
  'This store uses features that Surehook 0.1.0 would serve wrongly, so that release cannot run on it. Start a later one.';

/** Release 0.1.0 starts on any later store and reads no requirements. But it alone leaves `serves` empty. */
function refuseFirstRelease({ dialect, table }: Ddl): string[] {
  const isRequired = `exists (select 1 from ${table('requirements')})`;
  const trigger = `create trigger surehook_nodes_too_old before insert on ${table('nodes')}
    for each row when (new.serves is null)`;
  if (dialect === 'sqlite') return [`${trigger} begin select raise(abort, '${REFUSAL}') where ${isRequired}; end`];
  return [
    `create function surehook.refuse_old_node() returns trigger language plpgsql as $$
    begin
      -- Waits for a requirement that is being stored.
      perform from surehook.sequences where name = 'routing_version' for share;
      if ${isRequired} then raise '${REFUSAL}'; end if;
      return new;
    end $$`,
    `${trigger} execute function surehook.refuse_old_node()`,
  ];
}

/** Lets endpoints and events gain what older releases do not know. */
export const growth: Migration = {
  name: 'growth',
  tables: ['requirements'],
  columns: { nodes: ['serves text'], endpoints: ['requires text'], events: ['attributes text'] },
  up: (ddl) => [
    `create table ${ddl.table('requirements')} (name ${ddl.text} primary key)`,
    ...refuseFirstRelease(ddl),
    ...(ddl.dialect === 'postgres' ? [createCommitFunction('commit_v2', COMMIT_PARAMETERS, COMMIT_STATEMENTS)] : []),
  ],
  indexes: [{ table: 'endpoints', name: 'requiring', definition: '(requires) where requires is not null' }],
  down: ({ dialect }) =>
    dialect === 'postgres'
      ? ['drop function surehook.commit_v2', 'drop function surehook.refuse_old_node cascade']
      : ['drop trigger surehook_nodes_too_old'],
};
