import type { Term } from '../../cluster/leases.js';
import { withChannels } from '../../common/attributes.js';
import { SECOND } from '../../common/clock.js';
import { fieldsError, SurehookError } from '../../common/errors.js';
import { firstKeyAt } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import { isSystemTenant, systemTenantError } from '../../common/names.js';
import type { Core } from '../../delivery/core.js';
import type { Receipt } from '../../events/draft.js';
import { type FeatureReport, healthProblem } from '../../ops/health-report.js';
import type { Sweeper } from '../../ops/retention.js';
import type { OutboxFields, OutboxTables, RejectedRow } from '../../storage/migrations/003-outbox.js';
import type { NewEvent } from '../../storage/queue/commit.js';
import type { Transaction } from '../../storage/sql/database.js';
import type { OwnedTable } from '../../storage/upkeep/erasure-store.js';
import type { FeatureServer, RunningFeature } from '../feature.js';
import { eventTypes } from './event-types.js';
import { HeldRows, KeyHeld, withoutWaiting } from './held-rows.js';
import {
  deleteOutboxRowsOf,
  firstOutboxRowAt,
  type HeldRow,
  insertRejectedRows,
  removeRejectedRows,
  takeOutboxRows,
} from './outbox-store.js';

/** The table is polled, the more often the busier it is: a NOTIFY in the writers' transactions would serialise them. */
const SHORTEST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = SECOND / 2;
const ROWS_PER_STEP = 2000;
const BYTES_PER_STEP = 4 * MIB;
const DELIVERIES_PER_STEP = 20_000;
const STUCK_MS = 30 * SECOND;

const healthMessages = { outbox_stuck: 'Rows have been waiting in the outbox for more than 30 s.' };

declare module '../../api/services.js' {
  interface Services {
    outbox: Outbox;
  }
}
declare module '../../events/publisher.js' {
  interface OperationalTypes {
    outbox: 'rejected';
  }
}
declare module '../../storage/sql/schema.js' {
  interface Schema extends OutboxTables {}
}

export const server: FeatureServer = {
  service: 'outbox',
  create: (services) => new Outbox(services),
  healthMessages,
  eventTypes,
};

/** The table's trigger has checked the row, and PostgreSQL its JSON. */
function toEvent({ tenant, type, data, idempotency_key, ordering_key, channels }: OutboxFields): NewEvent {
  return {
    tenant,
    type,
    idempotencyKey: idempotency_key,
    orderingKey: ordering_key,
    data: Buffer.from(data.trim()),
    attributes: withChannels(channels),
  };
}

/** One operational event for each tenant, however many of its rows were set aside together. */
async function setAside({ platform, publisher }: Core, tx: Transaction, rejected: RejectedRow[]): Promise<void> {
  await insertRejectedRows(tx, rejected);
  for (const tenant of new Set(rejected.map((row) => row.tenant))) {
    const rows = rejected.filter((row) => row.tenant === tenant);
    const { type, idempotency_key } = rows[0] as RejectedRow;
    const about = { tenant, count: rows.length, type, idempotency_key };
    const what = rows.length === 1 ? 'An outbox row' : `${rows.length} outbox rows`;
    const message = `${what} of the tenant ${tenant} could not be published. The reason is in surehook.outbox_rejected.`;
    await publisher.report(tx, { type: 'outbox.rejected', data: { message, ...about } });
  }
  tx.afterCommit(() => platform.log.warn({ count: rejected.length }, 'outbox.rejected'));
}

/** For each event, its receipt or why it was left out. */
async function publishAdmitted(
  { publisher }: Core,
  tx: Transaction,
  events: NewEvent[],
): Promise<(Receipt | SurehookError)[]> {
  const problems = await publisher.gate?.problemsOf(events, tx);
  const refusals = events.map(({ tenant }, index) => {
    const found = problems?.[index];
    // The table's trigger knows only `system`.
    if (isSystemTenant(tenant)) return systemTenantError(tenant);
    return found && fieldsError('invalid_request', [found]);
  });
  const admitted = events.filter((_, index) => !refusals[index]);
  const outcomes = (await publisher.publishEachIn(tx, admitted)).values();
  return refusals.map((refusal) => refusal ?? (outcomes.next().value as Receipt | SurehookError));
}

/** Publishes the rows in order, sets aside those that are refused, and gives the number of deliveries. */
async function publishRows(core: Core, tx: Transaction, rows: OutboxFields[]): Promise<number> {
  const outcomes = await publishAdmitted(core, tx, rows.map(toEvent));
  const rejected: RejectedRow[] = [];
  let deliveries = 0;
  outcomes.forEach((outcome, index) => {
    if (outcome instanceof SurehookError) {
      rejected.push({ ...(rows[index] as OutboxFields), key: core.platform.keys.next(), reason: outcome.message });
    } else if (!outcome.duplicate) {
      deliveries += outcome.deliveries;
    }
  });
  if (rejected.length > 0) await setAside(core, tx, rejected);
  return deliveries;
}

/** Publishes what applications insert into `surehook.outbox`. A row is deleted in the transaction that publishes it. */
export class Outbox implements RunningFeature {
  readonly erase = deleteOutboxRowsOf;
  readonly erasedTables: OwnedTable[] = ['outbox_rejected'];
  readonly sweep: Sweeper = async (tx, before) => (await removeRejectedRows(tx, firstKeyAt(before))) > 0;
  /** Follows the fan-out of the last step, which keeps each transaction short. */
  private rowLimit = 1;

  constructor(private readonly core: Core) {}

  async start(): Promise<void> {
    const { database, settings, supervisor, leases } = this.core.platform;
    if (database.dialect === 'postgres' && settings.role !== 'api')
      supervisor.start(leases.lead('outbox', (term) => this.drain(term)));
  }

  private async drain(term: Term): Promise<void> {
    const { database, clock } = this.core.platform;
    let pause = LONGEST_PAUSE_MS;
    const held = new HeldRows(this.core);
    while (!term.signal.aborted) {
      await held.review();
      if ((await firstOutboxRowAt(database, held.rows)) === undefined) {
        await clock.sleep(pause, term.signal);
        pause = Math.min(Math.ceil(pause * 1.5), LONGEST_PAUSE_MS);
      } else {
        // Rows that trickle in wait a moment to share a commit.
        if (!(await this.step(term, held))) await clock.sleep(SHORTEST_PAUSE_MS, term.signal);
        pause = SHORTEST_PAUSE_MS;
      }
    }
  }

  /** True if more rows are likely to be waiting. */
  private async step(term: Term, held: HeldRows): Promise<boolean> {
    try {
      return await term.transaction((tx) => this.publishFirst(tx, held.rows));
    } catch (error) {
      if (!(error instanceof KeyHeld)) throw error;
      await held.add(error.rows);
      return true;
    }
  }

  /** True if it took as many rows as it may. */
  private async publishFirst(tx: Transaction, held: HeldRow[]): Promise<boolean> {
    const limit = this.rowLimit;
    const rows = await takeOutboxRows(tx, limit, BYTES_PER_STEP, held);
    const deliveries = await publishRows(this.core, withoutWaiting(tx, rows), rows);
    const fitting = Math.ceil((DELIVERIES_PER_STEP * (rows.length + 1)) / (deliveries + 1));
    this.rowLimit = Math.min(fitting, 10 * (rows.length + 1), ROWS_PER_STEP);
    return rows.length === limit;
  }

  async report(): Promise<FeatureReport> {
    const { database, clock } = this.core.platform;
    if (database.dialect !== 'postgres') return { problems: [] };
    const firstAt = await firstOutboxRowAt(database);
    // A row from before the clock went back must not pass for a new one.
    const waitedMs = firstAt ? Math.abs(clock.now() - firstAt) : 0;
    const help = 'How long the first row of the outbox has been waiting';
    return {
      problems: waitedMs > STUCK_MS ? [healthProblem(healthMessages, 'outbox_stuck')] : [],
      gauges: [{ name: 'outbox_lag_seconds', help, values: [{ value: waitedMs / SECOND }] }],
    };
  }
}
