import { isoTime } from '../common/clock.js';
import { FIRST_KEY, type Key, timeOf } from '../common/keys.js';
import { type Metadata, readMetadata } from '../common/metadata.js';
import { refuseSystemTenant } from '../common/names.js';
import type { Core } from '../delivery/core.js';
import { readSettings } from '../endpoints/endpoint.js';
import { locksOf } from '../endpoints/locks.js';
import { TENANT_LIMIT, withTenantLimit } from '../endpoints/tenant-limit.js';
import type { Step, TaskKind } from '../runtime/tasks.js';
import { listEndpoints, lockRoutingVersion, nextRoutingVersion } from '../storage/endpoint-store.js';
import { newestEventOf } from '../storage/queue/bulk-store.js';
import { requireOfNodes } from '../storage/requirements.js';
import type { Transaction } from '../storage/sql/database.js';
import * as store from '../storage/tenants/tenant-store.js';
import { isBeingErased } from '../storage/upkeep/erasure-store.js';

const ENDPOINTS_PER_STEP = 100;

/** What is left out stays, and null clears. */
export interface TenantChanges {
  name?: string | null;
  metadata?: Metadata | null;
  rate_limit?: number | null;
}

export interface Tenant {
  tenant: string;
  name: string | null;
  metadata: Metadata;
  rate_limit: number | null;
  endpoints: number;
  failing_endpoints: number;
  backlog: number;
  dead_letters: number;
  last_event_at: string | null;
  lag_seconds: number;
}

/** The endpoints that have yet to get their tenant's limit: those below `before`, or all. */
interface Limiting {
  tenant: string;
  before?: Key;
}

function toTenant(row: Partial<store.ListedTenant> & { tenant: string }, lag_seconds: number): Tenant {
  // The counts remember an event that has been removed, and the store has one that they do not know yet.
  const lastEventAt = Math.max(row.last_event_at ?? 0, timeOf(row.newest_event ?? FIRST_KEY));
  return {
    tenant: row.tenant,
    name: row.name ?? null,
    metadata: readMetadata(row.metadata),
    rate_limit: row.rate_limit ?? null,
    endpoints: row.endpoints ?? 0,
    failing_endpoints: row.failing_endpoints ?? 0,
    backlog: Math.max(0, row.backlog ?? 0),
    dead_letters: Math.max(0, row.dead_letters ?? 0),
    last_event_at: isoTime(lastEventAt || null),
    lag_seconds,
  };
}

/** What is known of each tenant: what it was given, and its figures. */
export class Profiles {
  private readonly limiting: TaskKind<Limiting>;

  constructor(
    private readonly core: Pick<Core, 'platform' | 'registry' | 'directory'>,
    /** Brings the counts up to date, and gives by how many seconds they are still behind. */
    private readonly catchUp: () => Promise<number>,
  ) {
    this.limiting = core.platform.tasks.define<Limiting>('limit_tenant', (tx, next) => this.limitSome(tx, next));
  }

  async list(filter: store.TenantFilter, after: string, limit: number): Promise<Tenant[]> {
    const lag = await this.catchUp();
    return (await store.listTenants(this.core.platform.database, filter, after, limit)).map((row) =>
      toTenant(row, lag),
    );
  }

  async get(tenant: string): Promise<Tenant | undefined> {
    const { database } = this.core.platform;
    const lag = await this.catchUp();
    const [row] = await store.listTenants(database, { tenant }, '', 1);
    if (row) return toTenant(row, lag);
    // Its first event may not have been counted yet.
    const isNew = (await store.isTenantInUse(database, tenant)) && !(await isBeingErased(database, tenant));
    return isNew ? toTenant({ tenant, newest_event: await newestEventOf(database, tenant) }, lag) : undefined;
  }

  async put(tenant: string, changes: TenantChanges): Promise<void> {
    await this.core.registry.transaction(tenant, (tx) => this.putIn(tx, tenant, changes));
    // As after a change to an endpoint, this node obeys at once.
    if (changes.rate_limit !== undefined) await this.core.directory.refresh().catch(() => undefined);
  }

  /** Throws a 409 for a `rate_limit` while a node runs that would not keep to it. */
  async putIn(tx: Transaction, tenant: string, { name, metadata, rate_limit }: TenantChanges): Promise<void> {
    refuseSystemTenant(tenant);
    // An endpoint that is being made or changed either sees the new limit, or is seen below.
    if (rate_limit !== undefined) await lockRoutingVersion(tx);
    const isNewLimit = rate_limit !== undefined && rate_limit !== (await store.rateLimitOfTenant(tx, tenant));
    if (isNewLimit && rate_limit !== null) await requireOfNodes(tx, [TENANT_LIMIT]);
    const changes = { name, rate_limit, metadata: metadata === undefined ? undefined : JSON.stringify(metadata ?? {}) };
    await store.describeTenant(tx, tenant, this.core.platform.keys.next(), changes);
    if (isNewLimit) await this.limiting.start(tx, { tenant }, { tenant });
  }

  private async limitSome(tx: Transaction, { tenant, before }: Limiting): Promise<Step<Limiting>> {
    await lockRoutingVersion(tx);
    const limit = await store.rateLimitOfTenant(tx, tenant);
    const rows = await listEndpoints(tx, { tenant }, before, ENDPOINTS_PER_STEP);
    for (const row of rows) {
      const stored = readSettings(row.settings);
      if ((stored.tenant_limit?.tenant ?? null) === limit) continue;
      const locks = locksOf(row, stored.rate_limit);
      const settings = JSON.stringify(withTenantLimit(stored, limit, locks));
      const version = await nextRoutingVersion(tx);
      await this.core.registry.save(tx, { ...row, settings, version, locks: JSON.stringify(locks) });
    }
    const last = rows[ENDPOINTS_PER_STEP - 1];
    return { done: rows.length, next: last ? { tenant, before: last.key } : null };
  }
}
