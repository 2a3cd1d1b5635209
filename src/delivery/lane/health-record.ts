import { MINUTE, SECOND } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import type { Platform } from '../../runtime/platform.js';
import { saveHealth } from '../../storage/queue/lane-store.js';
import type { HealthColumns } from '../../storage/sql/schema.js';
import { countFailingAnew } from '../../storage/tenants/tenant-store.js';

const FAILURES_TO_FAIL = 3;
/** How far the stored time of the last success may lag. */
export const SUCCESS_PRECISION_MS = MINUTE;
const RECORDS_PER_WRITE = 1000;
const PAUSE_MS = SECOND / 4;

export const ENDPOINT_HEALTHS = ['healthy', 'failing', 'unknown'] as const;

export function healthOf({
  failing_since,
  last_success_at,
}: Pick<HealthColumns, 'failing_since' | 'last_success_at'>): (typeof ENDPOINT_HEALTHS)[number] {
  if (failing_since !== null) return 'failing';
  return last_success_at === null ? 'unknown' : 'healthy';
}

/** An endpoint is failing from its third failed attempt in a row until its next success. */
export class HealthRecord {
  private readonly current: HealthColumns;
  readonly columns: Readonly<HealthColumns>;
  /** Reaches `columns` when a write is due. A field that can be null would allocate for each time. */
  private successAt = 0;

  constructor(private stored: HealthColumns) {
    const { failures, failing_since, last_success_at, last_success_type } = stored;
    this.current = { failures, failing_since, last_success_at, last_success_type };
    this.columns = this.current;
    this.successAt = last_success_at ?? 0;
  }

  /** Whether it is worth a write now. One more success of a healthy endpoint is not, until its lane closes. */
  isStale(isLastChance: boolean): boolean {
    const { current, stored } = this;
    const hasChanged = current.failures !== stored.failures || current.failing_since !== stored.failing_since;
    const lagMs = Math.abs(this.successAt - (stored.last_success_at ?? 0));
    if (!hasChanged && (isLastChance ? lagMs === 0 : lagMs < SUCCESS_PRECISION_MS)) return false;
    current.last_success_at = this.successAt || null;
    return true;
  }

  /** Whether it has begun or ceased to fail since it was stored. */
  get hasTurned(): boolean {
    return (this.current.failing_since === null) !== (this.stored.failing_since === null);
  }

  noteSuccess(type: string, now: number): void {
    const { current } = this;
    current.failures = 0;
    current.failing_since = null;
    this.successAt = now;
    // Each event has its own copy of the text, which would else outlive it here.
    if (current.last_success_type !== type) current.last_success_type = type;
  }

  noteFailure(now: number): void {
    const { current } = this;
    if (current.failing_since === null && ++current.failures >= FAILURES_TO_FAIL) current.failing_since = now;
  }

  /** Nobody has pulled for too long. */
  noteAbsence(now: number): void {
    this.current.failing_since ??= now;
  }

  /** A pull ends only the failing that its absence caused. */
  noteReturn(): void {
    if (this.current.failures < FAILURES_TO_FAIL) this.current.failing_since = null;
  }

  /** The clock may have been set back. */
  boundTimes(now: number): void {
    if ((this.current.failing_since ?? now) > now) this.current.failing_since = now;
  }

  noteStored(columns: HealthColumns): void {
    this.stored = columns;
  }
}

export interface HealthOwner {
  readonly node: string;
  readonly endpoint: { key: Key };
  readonly health: { readonly record: HealthRecord };
  /** Called after each write of its record, also one that failed. */
  advance(): void;
}

/** Stores the health of all of a node's lanes together, a few times a second at most. */
export class HealthWriter {
  private readonly waiting = new Set<HealthOwner>();
  private writing = new Set<HealthOwner>();
  private isRunning = false;

  constructor(private readonly platform: Pick<Platform, 'membership' | 'clock' | 'log'>) {}

  add(owner: HealthOwner): void {
    if (this.writing.has(owner)) return;
    this.waiting.add(owner);
    if (!this.isRunning) void this.run();
  }

  has(owner: HealthOwner): boolean {
    return this.waiting.has(owner) || this.writing.has(owner);
  }

  private async run(): Promise<void> {
    const { clock, log, membership } = this.platform;
    this.isRunning = true;
    while (this.waiting.size > 0) {
      const node = membership.id;
      for (const owner of this.waiting) {
        this.waiting.delete(owner);
        if (owner.node === node && this.writing.add(owner).size === RECORDS_PER_WRITE) break;
      }
      const owners = [...this.writing];
      if (node === null || owners.length === 0) continue;
      // The heartbeat reports a database that is lost, and each lane asks again.
      await this.write(node, owners).catch((err) => log.debug({ err }, 'cannot store the health of endpoints'));
      this.writing = new Set();
      for (const owner of owners) owner.advance();
      if (this.waiting.size < RECORDS_PER_WRITE) await clock.sleep(PAUSE_MS);
    }
    this.isRunning = false;
  }

  private async write(node: string, owners: HealthOwner[]): Promise<void> {
    const rows = owners.map(({ endpoint, health }) => ({ endpoint: endpoint.key, ...health.record.columns }));
    const turned = owners.filter(({ health }) => health.record.hasTurned).map(({ endpoint }) => endpoint.key);
    await this.platform.membership.transaction(node, async (tx) => {
      await saveHealth(tx, node, rows);
      if (turned.length > 0) await countFailingAnew(tx, turned);
    });
    for (const [index, row] of rows.entries()) owners[index]?.health.record.noteStored(row);
  }
}
