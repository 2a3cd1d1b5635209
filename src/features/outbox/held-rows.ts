import { SECOND } from '../../common/clock.js';
import type { Core } from '../../delivery/core.js';
import type { OutboxFields } from '../../storage/migrations/003-outbox.js';
import { findHeld } from '../../storage/postgres/held-keys.js';
import type { Transaction } from '../../storage/sql/database.js';
import type { HeldRow } from './outbox-store.js';

const REVIEW_MS = SECOND / 2;
/** However many rows are held, looking at them takes a tenth of the time at most. */
const REST_FACTOR = 10;

/** One of these rows has an idempotency key that another transaction holds. */
export class KeyHeld extends Error {
  constructor(readonly rows: OutboxFields[]) {
    super('Another transaction holds an idempotency key.');
  }
}

/** Publishing `rows` in this transaction throws `KeyHeld` where it would go on waiting for a key. */
export function withoutWaiting(tx: Transaction, rows: OutboxFields[]): Transaction {
  return {
    ...tx,
    async commit(commit) {
      const result = await tx.commit(commit);
      if (result.verdict === 'busy') throw new KeyHeld(rows);
      return result;
    },
  };
}

/** The rows that wait for a transaction in which `publish(event, {tx})` has used their idempotency key. */
export class HeldRows {
  rows: HeldRow[] = [];
  private reviewAt = 0;

  constructor(private readonly core: Core) {}

  /** Adds those of them that are held. */
  async add(suspects: OutboxFields[]): Promise<void> {
    this.rows.push(...(await this.find(suspects.filter((row) => row.idempotency_key !== null))));
  }

  /** Now and then, lets go of those that are no longer held. */
  async review(): Promise<void> {
    const { clock } = this.core.platform;
    const startedAt = clock.monotonic();
    if (this.rows.length === 0 || startedAt < this.reviewAt) return;
    this.rows = await this.find(this.rows);
    this.reviewAt = startedAt + Math.max(REVIEW_MS, REST_FACTOR * (clock.monotonic() - startedAt));
  }

  private async find(rows: Omit<OutboxFields, 'data'>[]): Promise<HeldRow[]> {
    const { platform, directory } = this.core;
    const held = await platform.database.transaction((tx) => findHeld(tx, rows));
    const { byTenant } = await directory.routesOf(new Set(held.map((row) => row.tenant)));
    return held.map(({ tenant, type, idempotency_key, ordering_key }) => {
      // If the holder rolls back, the row is published after all, and must not have been overtaken.
      const isOrdered = (byTenant.get(tenant)?.toType(type) ?? []).some((endpoint) => endpoint.settings.ordered);
      return { tenant, type, idempotency_key, ordering_key, isOrdered };
    });
  }
}
