import { HOUR, LEAST_STEP_MS, SECOND } from '../../common/clock.js';
import { timeOf } from '../../common/keys.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import { saveCondition, saveHealth } from '../../storage/queue/lane-store.js';
import type { Transaction } from '../../storage/sql/database.js';
import type { LaneTable } from '../../storage/sql/schema.js';
import { countFailingAnew } from '../../storage/tenants/tenant-store.js';
import { HealthRules, type Write } from '../lane/endpoint-health.js';
import { SUCCESS_PRECISION_MS } from '../lane/health-record.js';
import type { DeliveryParts } from '../lane/lane-context.js';

const ABSENT_AFTER_MS = HOUR;

/** A pull endpoint's circuit and health for one transaction, which holds its row. */
export class PullHealth extends HealthRules {
  pulledAt: number | null;
  private readonly writes: Write[] = [];

  constructor(
    parts: DeliveryParts,
    private readonly endpoint: Endpoint,
    row: LaneTable,
  ) {
    super(parts, { endpoint }, row);
    const now = parts.platform.clock.now();
    this.pulledAt = row.pulled_at ?? null;
    if (this.idleSince > now + LEAST_STEP_MS) this.pulledAt = now;
    this.record.boundTimes(now);
  }

  private get idleSince(): number {
    return this.pulledAt ?? timeOf(this.endpoint.key);
  }

  /** When it counts as failing, if deliveries wait then. */
  get absentAt(): number {
    const mayFail = this.endpoint.status === 'active' && this.record.columns.failing_since === null;
    return mayFail ? this.idleSince + ABSENT_AFTER_MS : Infinity;
  }

  /** When it deletes itself. */
  get abandonedAt(): number {
    const { status, settings } = this.endpoint;
    const { destination } = settings;
    const seconds = status !== 'deleted' && destination?.type === 'pull' && destination.delete_after_idle_seconds;
    return seconds ? this.idleSince + seconds * SECOND : Infinity;
  }

  /** Otherwise one more success would change nothing that is stored, and need not be observed. */
  isSuccessNews(now: number): boolean {
    const { failures, failing_since, last_success_at } = this.record.columns;
    const isHealthy = failures === 0 && failing_since === null;
    const { circuit_opened_at, condition, circuit_notes } = this.stored;
    const isSound = circuit_opened_at === null && condition === null && !circuit_notes;
    return !isHealthy || !isSound || Math.abs(now - (last_success_at ?? 0)) >= SUCCESS_PRECISION_MS;
  }

  /** A pull that finds nothing is worth a write only now and then. */
  notePull(now: number, isWritingAnyway: boolean): void {
    if (isWritingAnyway || this.pulledAt === null || now - this.pulledAt >= 10 * SECOND) this.pulledAt = now;
    this.record.noteReturn();
  }

  override save(write?: Write): void {
    if (write) this.writes.push(write);
  }

  async store(tx: Transaction, now: number): Promise<void> {
    const { key: endpoint } = this.endpoint;
    this.reportIncident(now, true);
    for (const write of this.writes) await write(tx);
    const condition = this.unsaved();
    if (condition) await saveCondition(tx, null, endpoint, condition);
    if (this.record.isStale(false)) await saveHealth(tx, null, [{ endpoint, ...this.record.columns }]);
    if (this.record.hasTurned) await countFailingAnew(tx, [endpoint]);
  }
}
