import { sql } from 'kysely';
import type { DeliveryKey } from '../common/ids.js';
import { PLACES_PER_COMMIT } from './commit.js';
import type { Session, Transaction } from './database.js';
import type { DeliveryRow } from './delivery-search.js';
import { hasKeys } from './indexes.js';
import { State } from './schema.js';

export type FoundDelivery = DeliveryRow & { ordering_key: string | null };

/** Oldest first. With `lock`, they stay as they are until the transaction ends. */
export function findDeliveries(
  session: Session,
  keys: readonly DeliveryKey[],
  lock?: 'lock',
): Promise<FoundDelivery[]> {
  return session.db
    .selectFrom('deliveries')
    .selectAll()
    .select((delivery) => {
      const event = delivery.selectFrom('events').whereRef('key', '=', 'event');
      return [event.select('type').$asScalar().$notNull().as('type'), event.select('ordering_key').as('ordering_key')];
    })
    .where(hasKeys(session, keys))
    .orderBy(sql`event + 0`)
    .orderBy('endpoint')
    .$if(lock !== undefined, (query) => query.forUpdate())
    .execute();
}

/** The records of its attempts, oldest first. */
export async function readAttempts({ db }: Session, delivery: DeliveryRow): Promise<string[]> {
  const rows = await db
    .selectFrom('attempts')
    .select('record')
    .where('event', '=', delivery.event)
    .where('endpoint', '=', delivery.endpoint)
    .where('number', '<=', delivery.attempt_count)
    .orderBy('number')
    .execute();
  return [delivery.first_attempt ?? [], ...rows.map((row) => row.record)].flat();
}

/** The first of `PLACES_PER_COMMIT` places at the back of every line. */
export async function reservePlaces(tx: Transaction): Promise<number> {
  const [row] = await tx.query(
    tx.dialect === 'postgres'
      ? "select nextval('surehook.place') as value"
      : "update surehook_sequences set value = value + 1 where name = 'place' returning value",
  );
  return Number(row?.value) * PLACES_PER_COMMIT;
}

/** Makes finished deliveries pending and due, with a fresh set of attempts. `firstPlace` puts them in their lines. */
export async function reopenDeliveries(
  tx: Transaction,
  deliveries: readonly FoundDelivery[],
  now: number,
  firstPlace: number | null,
): Promise<void> {
  const reopen = tx.db.updateTable('deliveries').set((row) => ({
    state: State.retrying,
    due_at: now,
    attempts_before: row.ref('attempt_count'),
    reason: null,
    ended_at: null,
  }));
  if (firstPlace === null) return void (await reopen.where(hasKeys(tx, deliveries)).execute());
  for (const [index, delivery] of deliveries.entries()) {
    const place = { line: delivery.ordering_key ?? '', place: firstPlace + index };
    await reopen
      .set(place)
      .where(hasKeys(tx, [delivery]))
      .execute();
  }
}

export async function cancelDeliveries(tx: Transaction, keys: readonly DeliveryKey[], now: number): Promise<void> {
  const cancelled = { state: State.cancelled, reason: null, ended_at: now };
  await tx.db.updateTable('deliveries').set(cancelled).where(hasKeys(tx, keys)).execute();
}

export async function hastenDelivery(tx: Transaction, key: DeliveryKey, now: number): Promise<void> {
  await tx.db
    .updateTable('deliveries')
    .set({ due_at: now })
    .where(hasKeys(tx, [key]))
    .execute();
}
