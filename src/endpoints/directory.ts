import { LRUCache } from 'lru-cache';
import { type AttributesJson, channelsOf } from '../common/attributes.js';
import type { Clock } from '../common/clock.js';
import { Limiter } from '../common/flow/queues.js';
import type { Key } from '../common/keys.js';
import { MIB } from '../common/limits.js';
import * as store from '../storage/endpoint-store.js';
import type { Session } from '../storage/sql/database.js';
import { ERASED_TENANT } from '../storage/sql/schema.js';
import { Endpoint, patternsMatching } from './endpoint.js';

/** Some 25,000 ordinary endpoints. */
const CACHED_BYTES = 64 * MIB;
const CHANGES_PER_READ = 1000;
const BYTES_WHEN_EMPTY = 500;

interface Index {
  /** The endpoints that name no channel, by their patterns. */
  plain: Map<string, Endpoint[]>;
  /** The others, in two ways. A place for each pair of pattern and channel could take ten times the memory. */
  byPattern: Map<string, Set<Endpoint>>;
  byChannel: Map<string, Set<Endpoint>>;
}

function indexOf(endpoints: Iterable<Endpoint>): Index {
  const { plain, byPattern, byChannel }: Index = { plain: new Map(), byPattern: new Map(), byChannel: new Map() };
  const add = (sets: Map<string, Set<Endpoint>>, names: string[], endpoint: Endpoint): void => {
    for (const name of names) sets.set(name, (sets.get(name) ?? new Set<Endpoint>()).add(endpoint));
  };
  for (const endpoint of endpoints) {
    // For all that this node can tell, one that it cannot route for wants every event.
    const { event_types, channels } = endpoint.isRoutable ? endpoint.settings : { event_types: ['*'], channels: null };
    if (channels) {
      add(byPattern, event_types, endpoint);
      add(byChannel, channels, endpoint);
    } else {
      for (const pattern of new Set(event_types))
        if (!plain.get(pattern)?.push(endpoint)) plain.set(pattern, [endpoint]);
    }
  }
  return { plain, byPattern, byChannel };
}

function setsAt(sets: Map<string, Set<Endpoint>>, names: string[]): Set<Endpoint>[] {
  return names.flatMap((name) => sets.get(name) ?? []);
}

function union(sets: Set<Endpoint>[]): Endpoint[] {
  return [...new Set(sets.flatMap((set) => [...set]))];
}

/** The endpoints that are in a set of each side. It looks through the smaller side. */
function intersection(one: Set<Endpoint>[], other: Set<Endpoint>[]): Endpoint[] {
  const count = (sets: Set<Endpoint>[]): number => sets.reduce((sum, set) => sum + set.size, 0);
  const [smaller, larger] = count(one) < count(other) ? [one, other] : [other, one];
  return union(smaller).filter((endpoint) => larger.some((set) => set.has(endpoint)));
}

/** One tenant's endpoints, found by the event types and channels that they subscribe to. */
export class Subscribers {
  /** About how much memory it takes. */
  bytes = BYTES_WHEN_EMPTY;
  private readonly endpoints = new Map<Key, Endpoint>();
  /** Built on the first event after a change. */
  private index: Index | undefined;
  /** Set with it if all want every event. Most tenants' events then touch nothing of the index. */
  private everyone: Endpoint[] | undefined;

  get(key: Key): Endpoint | undefined {
    return this.endpoints.get(key);
  }

  apply(endpoint: Endpoint): void {
    const isDeleted = endpoint.status === 'deleted';
    this.bytes += (isDeleted ? 0 : endpoint.bytes) - (this.endpoints.get(endpoint.key)?.bytes ?? 0);
    if (isDeleted) this.endpoints.delete(endpoint.key);
    else this.endpoints.set(endpoint.key, endpoint);
    this.index = this.everyone = undefined;
  }

  /** Those that get this event, unless a filter keeps it from them. */
  to({ type, attributes }: { type: string; attributes?: AttributesJson }): readonly Endpoint[] {
    if (this.everyone) return this.everyone;
    this.index ??= indexOf(this.endpoints.values());
    const { plain, byPattern, byChannel } = this.index;
    const everything = plain.size === 1 ? plain.get('*') : undefined;
    if (byChannel.size === 0) this.everyone = everything;
    const found = everything ?? [...new Set(patternsMatching(type).flatMap((pattern) => plain.get(pattern) ?? []))];
    const channels = byChannel.size > 0 && channelsOf(attributes);
    if (!channels) return found;
    return found.concat(intersection(setsAt(byPattern, patternsMatching(type)), setsAt(byChannel, channels)));
  }

  /** Those that may get an event of this type, on any channel. */
  toType(type: string): Endpoint[] {
    this.index ??= indexOf(this.endpoints.values());
    return this.to({ type }).concat(union(setsAt(this.index.byPattern, patternsMatching(type))));
  }
}

export interface Routes {
  /** Every change up to this version is in `byTenant`. A commit refuses routes that a later one has outdated. */
  version: number;
  byTenant: Map<string, Subscribers>;
}

/** This node's copy of the endpoints that it uses, kept up to date by reading the changes after its version. */
export class Directory {
  onChange: ((endpoint: Endpoint) => void) | undefined;
  private version = 0;
  private isForgotten = false;
  /** In the present refresh. The row of a deleted endpoint may have been removed unseen. */
  private hasMissedVersions = false;
  private confirmedAt = -Infinity;
  private nextRefresh: Promise<void> | undefined;
  /** Loads and refreshes take turns, so that a change cannot slip between a load's read and its use. */
  private readonly oneAtATime = new Limiter(1);
  private readonly tenants = new LRUCache<string, Subscribers>({
    maxSize: CACHED_BYTES,
    // A tenant that is larger still is kept, since each of its events would else read all its endpoints again.
    sizeCalculation: (endpoints) => Math.min(endpoints.bytes, 0.75 * CACHED_BYTES),
  });

  constructor(
    private readonly session: Session,
    private readonly clock: Clock,
  ) {}

  async start(): Promise<void> {
    this.version = await store.readRoutingVersion(this.session);
  }

  /** For when the database may have gone back in time. Earlier changes never reach `onChange`, so no lane may be left. */
  forget(): void {
    this.isForgotten = true;
  }

  /** How long ago the copy was last known to be complete. */
  get age(): number {
    return this.clock.monotonic() - this.confirmedAt;
  }

  /** `version` was the newest one at some moment after `askedAt`. */
  confirm(version: number, askedAt: number): void {
    if (version <= this.version) this.confirmedAt = Math.max(this.confirmedAt, askedAt);
  }

  /** Resolves once every change that was committed before this call has been applied. */
  refresh(): Promise<void> {
    if (this.nextRefresh) return this.nextRefresh;
    this.nextRefresh = Promise.resolve().then(() =>
      this.oneAtATime.run(async () => {
        this.nextRefresh = undefined;
        if (this.isForgotten) await this.startAfresh();
        this.hasMissedVersions = false;
        let askedAt: number;
        do askedAt = this.clock.monotonic();
        while ((await this.applyChanges()) === CHANGES_PER_READ);
        this.confirm(this.version, askedAt);
      }),
    );
    return this.nextRefresh;
  }

  async routesOf(tenants: Set<string>): Promise<Routes> {
    const cached = this.cachedRoutes(tenants);
    if (cached.byTenant.size === tenants.size && !this.isForgotten) return cached;
    return this.oneAtATime.run(async () => {
      if (this.isForgotten) await this.startAfresh();
      const routes = this.cachedRoutes(tenants);
      const missing = [...tenants].filter((tenant) => !routes.byTenant.has(tenant));
      for (const tenant of missing) routes.byTenant.set(tenant, new Subscribers());
      for (const row of await store.endpointsOfTenants(this.session, missing)) {
        routes.byTenant.get(row.tenant)?.apply(new Endpoint(row));
      }
      for (const tenant of missing) this.tenants.set(tenant, routes.byTenant.get(tenant));
      return routes;
    });
  }

  /** Hands these endpoints to `adopt`. Every later change to them reaches `onChange`. */
  load(keys: Key[], adopt: (endpoint: Endpoint) => void): Promise<void> {
    return this.oneAtATime.run(async () => {
      if (this.isForgotten) await this.startAfresh();
      for (const row of await store.findEndpoints(this.session, keys)) {
        const cached = this.tenants.peek(row.tenant)?.get(row.key);
        adopt(cached?.row.version === row.version ? cached : new Endpoint(row));
      }
    });
  }

  private async startAfresh(): Promise<void> {
    await this.start();
    this.tenants.clear();
    this.isForgotten = false;
  }

  private cachedRoutes(tenants: Set<string>): Routes {
    const byTenant: Routes['byTenant'] = new Map();
    for (const tenant of tenants) {
      const endpoints = this.tenants.get(tenant);
      if (endpoints) byTenant.set(tenant, endpoints);
    }
    return { version: this.version, byTenant };
  }

  private applyToCache(endpoint: Endpoint): void {
    const endpoints = this.tenants.peek(endpoint.tenant);
    if (!endpoints) return;
    endpoints.apply(endpoint);
    // The cache weighs an entry only when it is added.
    this.tenants.delete(endpoint.tenant);
    this.tenants.set(endpoint.tenant, endpoints);
  }

  private async applyChanges(): Promise<number> {
    const rows = await store.endpointsChangedAfter(this.session, this.version, CHANGES_PER_READ);
    for (const row of rows) {
      const endpoint = new Endpoint(row);
      if (row.tenant === ERASED_TENANT) this.tenants.clear();
      if (row.version > this.version + 1) this.hasMissedVersions = true;
      if (row.status === 'deleted' && this.hasMissedVersions) this.tenants.delete(row.tenant);
      this.applyToCache(endpoint);
      this.onChange?.(endpoint);
      this.version = row.version;
    }
    return rows.length;
  }
}
