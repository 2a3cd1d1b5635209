// Finds events by their idempotency keys. On SQLite a key is in the unique index, or is found by its hash.
import { type AliasedRawBuilder, type RawBuilder, sql } from 'kysely';
import type { Key } from '../../common/keys.js';
import type { NewEvent } from '../queue/commit.js';
import type { Session, WantedKey } from '../sql/database.js';
import type { EventRow } from '../sql/schema.js';

export interface KeyHolder extends Omit<EventRow, 'data'> {
  /** Null if its length alone shows that it differs. */
  data: Buffer | null;
  deliveries: number;
}

type Column = 'tenant' | 'type' | 'ordering_key' | 'attributes' | 'key';

/** All of an event but its data. The column `idempotency_key` alone lacks the hashed keys. */
export function eventColumns({ dialect }: Session): (Column | AliasedRawBuilder<string | null, 'idempotency_key'>)[] {
  const key = sql.raw<string | null>(
    dialect === 'sqlite' ? 'coalesce(idempotency_key, hashed_key)' : 'idempotency_key',
  );
  return ['key', 'tenant', 'type', key.as('idempotency_key'), 'ordering_key', 'attributes'];
}

/** The events that hold this key, and by chance a few others. If it gives `most` or more, some may be missing. */
export async function possibleHolders(session: Session, [key, tenant]: WantedKey, most: number): Promise<Key[]> {
  const holders = session.db.selectFrom('events').select('key').where('idempotency_key', '=', key);
  const indexed = await (tenant === undefined ? holders : holders.where('tenant', '=', tenant)).limit(most).execute();
  const hashed = (await session.findHashed?.([[key, tenant]], most)) ?? [];
  return [...indexed.map((row) => row.key), ...hashed.map((candidate) => candidate.event)];
}

/** Each of `wanted` has a key, a tenant, a length, and the key of an event if `isHolder` needs one. */
function readHolders(session: Session, wanted: unknown[][], isHolder: RawBuilder<boolean>): Promise<KeyHolder[]> {
  const json = JSON.stringify(wanted);
  const elements = session.dialect === 'postgres' ? sql`json_array_elements(${json})` : sql`json_each(${json})`;
  const keys = sql`(select value ->> 0 as name, value ->> 1 as owner, cast(value ->> 2 as integer) as size,
    cast(value ->> 3 as bigint) as candidate from ${elements})`;
  return session.db
    .selectFrom(keys.as('wanted'))
    .innerJoin('events', (join) => join.on(isHolder))
    .select(eventColumns(session))
    .select((event) => [
      sql<Buffer | null>`case when length(data) = size then data end`.as('data'),
      event
        .selectFrom('deliveries')
        .select((all) => all.fn.countAll<number>().as('count'))
        .whereRef('event', '=', 'events.key')
        .$asScalar()
        .$notNull()
        .as('deliveries'),
    ])
    .execute();
}

/** The stored events that hold the idempotency keys of these. */
export async function findKeyHolders(session: Session, events: NewEvent[]): Promise<KeyHolder[]> {
  const names = events.map((event): WantedKey => [event.idempotencyKey as string, event.tenant]);
  const wanted = events.map((event) => [event.idempotencyKey, event.tenant, event.data.length]);
  const indexed = await readHolders(session, wanted, sql`idempotency_key = name and tenant = owner`);
  const candidates = (await session.findHashed?.(names, -1)) ?? [];
  if (candidates.length === 0) return indexed;
  const hashed = candidates.map((candidate) => [...(wanted[candidate.wanted] as unknown[]), candidate.event]);
  const isHolder = sql<boolean>`key = candidate and hashed_key = name and +tenant = owner`;
  return [...indexed, ...(await readHolders(session, hashed, isHolder))];
}
