import { sql } from 'kysely';
import type { Key } from '../common/keys.js';
import type { Session, Transaction } from './database.js';
import type { OutboxFields, RejectedRow } from './migrations/003-outbox.js';

const REMOVALS_PER_STEP = 500;

/** When the first row was inserted, if there is one. */
export async function firstOutboxRowAt({ db }: Session): Promise<number | undefined> {
  const first = await db.selectFrom('outbox').select('created_at').orderBy('id').limit(1).executeTakeFirst();
  return first?.created_at.getTime();
}

/** Removes the first rows and gives them in order. It goes past `bytes` by one row at most. */
export async function takeOutboxRows({ db }: Transaction, limit: number, bytes: number): Promise<OutboxFields[]> {
  const first = db.selectFrom('outbox').select(['id', 'size']).orderBy('id').limit(limit);
  const measured = db
    .selectFrom(first.as('first'))
    .select(['id', sql<number>`sum(size) over (order by id) - size`.as('bytes_before')]);
  const fitting = db.selectFrom(measured.as('measured')).select('id').where('bytes_before', '<', bytes);
  const rows = await db
    .deleteFrom('outbox')
    .where(sql<boolean>`id = any(array${fitting})`)
    .returning(['id', 'tenant', 'type', 'idempotency_key', 'ordering_key', sql<string>`data::text`.as('data')])
    .execute();
  return rows.sort((a, b) => a.id - b.id);
}

export async function insertRejectedRows({ db }: Transaction, rows: RejectedRow[]): Promise<void> {
  const values = rows.map(({ key, tenant, type, data, idempotency_key, ordering_key, reason }) => ({
    ...{ key, tenant, type, data },
    ...{ idempotency_key, ordering_key, reason },
  }));
  await db.insertInto('outbox_rejected').values(values).execute();
}

/** Gives how many it removed. */
export async function removeRejectedRows({ db }: Session, before: Key): Promise<number> {
  const old = db
    .selectFrom('outbox_rejected')
    .select('key')
    .where('key', '<', before)
    .orderBy('key')
    .limit(REMOVALS_PER_STEP);
  return Number((await db.deleteFrom('outbox_rejected').where('key', 'in', old).executeTakeFirst()).numDeletedRows);
}
