import { wakeLanes } from '../cluster/hints.js';
import { SECOND } from '../common/clock.js';
import { conflict, invalid, notFound, SurehookError } from '../common/errors.js';
import { Limiter } from '../common/flow/queues.js';
import { FIRST_KEY, type Key } from '../common/keys.js';
import { MAX_PORTAL_ENDPOINTS, MAX_PORTAL_SETTINGS_BYTES, USUAL_SETTINGS_BYTES } from '../common/limits.js';
import { DEFAULT_TENANT } from '../common/names.js';
import { hasRoomForTwo } from '../common/signing/recipe.js';
import { kindOf } from '../destinations/kinds.js';
import type { AddressGuard } from '../destinations/network/address-guard.js';
import { refuseMask } from '../destinations/secret-mask.js';
import type { Scripts } from '../destinations/transform/scripts.js';
import type { Platform } from '../runtime/platform.js';
import type { TaskKind } from '../runtime/tasks.js';
import * as store from '../storage/endpoint-store.js';
import { hastenRetries, unblockFollowers } from '../storage/queue/queue-store.js';
import { readRequirements, requireOfNodes } from '../storage/requirements.js';
import { type Keep, keeping, type Session, type Transaction } from '../storage/sql/database.js';
import { type EndpointRow, WakeReason } from '../storage/sql/schema.js';
import { applyChanges, type Configuration, refuseMovingSecrets, sealConfiguration } from './changes.js';
import { differInAccess, NO_CREDENTIALS, parseTokenUrl } from './credentials.js';
import type { Directory } from './directory.js';
import { Endpoint, readSettings, requirementsOf, type StoredSettings } from './endpoint.js';
import { DEFAULT_SETTINGS, type EndpointChanges, type NewEndpoint } from './fields.js';
import { changeLabels, type SvixLabels } from './labels.js';
import { imposeLocks, locksOf, NO_LOCKS, obeyLocks, refuseDeletingLocked } from './locks.js';
import { refuseAboveTenantLimit, underTenantLimit } from './tenant-limit.js';
import { parseEndpointUrl } from './url.js';

export type DisabledReason = 'manual' | 'gone' | 'circuit_open';

/** Who makes a change: a key without a tenant, a tenant's admin key, or a portal token. */
export type Author = 'operator' | 'tenant' | 'portal';

/** `disabled` is for what its receiver did, and `updated` for what a caller does. */
export type EndpointChange = 'created' | 'updated' | 'deleted' | 'disabled';

export interface CreatedEndpoint {
  row: EndpointRow;
  secret: string;
}

/** The field that a change of the stored settings has lengthened most. */
function mostGrown(before: string, after: string): string {
  const [was, is] = [readSettings(before), readSettings(after)];
  const growth = (field: keyof StoredSettings): number =>
    JSON.stringify(is[field] ?? null).length - JSON.stringify(was[field] ?? null).length;
  const fields = ['url', ...Object.keys(DEFAULT_SETTINGS)] as (keyof StoredSettings)[];
  return fields.reduce((most, field) => (growth(field) > growth(most) ? field : most));
}

/** Every node keeps the settings of the tenants that it routes for in memory. A change that shortens them always passes. */
async function refuseLargeSettings(tx: Transaction, tenant: string, before: string, after: string): Promise<void> {
  if (Buffer.byteLength(after) <= Math.max(Buffer.byteLength(before), USUAL_SETTINGS_BYTES)) return;
  if ((await store.excessOfSettings(tx, tenant, USUAL_SETTINGS_BYTES)) <= MAX_PORTAL_SETTINGS_BYTES) return;
  const message =
    "and the other settings of all of a tenant's endpoints may take 2 MiB with a portal token. Shorten some.";
  throw invalid(mostGrown(before, after), 'settings_too_large', message, { max: MAX_PORTAL_SETTINGS_BYTES });
}

/** With `overlap_seconds`, the secret that a change replaces goes on signing for that long. */
function withOverlap(
  before: Configuration,
  after: Configuration,
  changes: EndpointChanges,
  now: number,
): Configuration {
  if (changes.overlap_seconds === undefined) return after;
  const { settings, secrets } = after;
  if (changes.secret === undefined)
    throw invalid('overlap_seconds', 'needs_field', 'needs secret', { other: 'secret' });
  if (settings.signing.scheme !== before.settings.signing.scheme)
    throw invalid('overlap_seconds', 'wrong_format', 'cannot go with a change of scheme');
  // With room for one signature, receivers know only the secret that is signing now.
  // A call that is repeated with the same secret must not end the overlap either.
  const keepsPrevious = !hasRoomForTwo(settings.signing) || secrets.secret === before.secrets.secret;
  const { previous } = before.secrets;
  const { secret } = keepsPrevious && previous && previous.until > now ? previous : before.secrets;
  return { settings, secrets: { ...secrets, previous: { secret, until: now + changes.overlap_seconds * SECOND } } };
}

const ROWS_PER_STEP = 1000;

interface Hastening {
  endpoint: Key;
  /** The last event dealt with. Each is visited once, so a retry that fails again keeps its new wait. */
  after: Key;
}

/** Makes an endpoint's waiting retries due. */
function defineRetryNow(platform: Platform): TaskKind<Hastening> {
  return platform.tasks.define<Hastening>('retry_now', async (tx, { endpoint, after }) => {
    const { clock } = platform;
    const { hastened, last } = await hastenRetries(tx, endpoint, after, ROWS_PER_STEP, clock.now(), clock.sureTime);
    if (hastened > 0) await wakeLanes(platform, tx, [endpoint], WakeReason.work);
    return { done: hastened, next: last ? { endpoint, after: last } : null };
  });
}

/** Frees the deliveries that wait their turn at an endpoint that is no longer ordered. */
function defineUnblock(platform: Platform): TaskKind<Key> {
  return platform.tasks.define<Key>('unblock', async (tx, endpoint) => {
    const [row] = await store.findEndpoints(tx, [endpoint]);
    if (!row || new Endpoint(row).settings.ordered) return { done: 0, next: null };
    const done = await unblockFollowers(tx, endpoint, ROWS_PER_STEP);
    await wakeLanes(platform, tx, [endpoint], WakeReason.work);
    return { done, next: done < ROWS_PER_STEP ? null : endpoint };
  });
}

/** Every change to an endpoint goes through here. */
export class Registry {
  /** Runs in the transaction of each change. */
  onChange: ((tx: Transaction, change: EndpointChange, row: EndpointRow) => Promise<void>) | undefined;
  /** Throws a 400 if an endpoint that `had` these patterns may not have those. */
  checkSubscription: ((patterns: string[], had: string[], tenant: string | undefined) => Promise<void>) | undefined;
  private readonly retryNowTask: TaskKind<Hastening>;
  private readonly unblockTask: TaskKind<Key>;
  private readonly turns = new Limiter(1);
  /** Why a change last failed for want of the database. */
  private outage: SurehookError | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly guard: AddressGuard,
    private readonly directory: Directory,
    private readonly scripts: Scripts,
  ) {
    this.retryNowTask = defineRetryNow(platform);
    this.unblockTask = defineUnblock(platform);
  }

  /** Throws a 404 unless it exists and has not been deleted. */
  async get(key: Key, session: Session = this.platform.database): Promise<store.ListedEndpointRow> {
    const [row] = await store.findEndpoints(session, [key]);
    if (!row || row.status === 'deleted') throw notFound('endpoint');
    return row;
  }

  async create(
    fields: NewEndpoint & SvixLabels,
    author: Author,
    keep?: Keep<CreatedEndpoint>,
  ): Promise<CreatedEndpoint> {
    const { tenant = DEFAULT_TENANT } = fields;
    const configuration = applyChanges(null, fields);
    // One that is imported keeps the subscriptions that it has.
    if (fields.event_types && !fields.svix?.id) await this.checkSubscription?.(fields.event_types, [], fields.tenant);
    await this.checkAddress(configuration);
    await this.checkTokenUrl(fields);
    if (fields.transform) await this.scripts.check(tenant, fields.transform);
    // Each endpoint multiplies the work of its tenant's events, which a customer must not do without limit.
    const most = author === 'portal' && MAX_PORTAL_ENDPOINTS;
    const locks = author === 'portal' ? NO_LOCKS : imposeLocks(NO_LOCKS, fields);
    return this.transaction(
      tenant,
      keeping(keep, async (tx) => {
        const created = await this.insert(tx, configuration, fields, locks);
        // The version's lock makes calls that race take turns.
        if (most && (await store.listEndpoints(tx, { tenant: created.tenant }, undefined, most + 1)).length > most)
          throw conflict('too_many_endpoints', `A portal token cannot add to ${most} endpoints. Delete one first.`, {
            max: most,
          });
        if (author === 'portal') refuseAboveTenantLimit(fields, readSettings(created.settings));
        if (author === 'portal') await refuseLargeSettings(tx, created.tenant, '{}', created.settings);
        return { row: created, secret: configuration.secrets.secret };
      }),
    );
  }

  /**
   * For work that takes the routing version's lock. It waits here, where tenants take turns, since at the lock each
   * would keep a connection from all other calls.
   */
  transaction<T>(tenant: string, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const earlierOutage = this.outage;
    return this.turns.run(async () => {
      // Those in line would else wait for a silent database one after the other.
      if (this.outage !== earlierOutage) throw this.outage;
      return this.platform.database.transaction(work).catch((error: unknown) => {
        if (error instanceof SurehookError && error.reason === 'database_unavailable') this.outage = error;
        throw error;
      });
    }, tenant);
  }

  /** Stores a new endpoint whose URL has been checked. */
  async insert(
    tx: Transaction,
    configuration: Configuration,
    fields: Pick<NewEndpoint, 'tenant' | 'status' | 'uid' | 'metadata'>,
    locks = NO_LOCKS,
  ): Promise<EndpointRow> {
    const { keys, clock } = this.platform;
    const { tenant = DEFAULT_TENANT } = fields;
    const created = {
      key: keys.next(),
      tenant,
      version: await store.nextRoutingVersion(tx),
      updated_at: clock.now(),
      locks: JSON.stringify(locks),
      ...(await changeLabels(tx, { tenant }, fields)),
      ...(await this.columnsOf(tx, await underTenantLimit(tx, tenant, configuration, locks))),
      ...this.statusColumns(fields.status ?? 'active', 'manual'),
    };
    await store.insertEndpoint(tx, created);
    await this.onChange?.(tx, 'created', created);
    // Its lane watches for a consumer that never comes.
    if (configuration.settings.destination) await wakeLanes(this.platform, tx, [created.key], WakeReason.work);
    return created;
  }

  /** Gives the secret if the change generated one. */
  async update(key: Key, changes: EndpointChanges & SvixLabels, author: Author): Promise<string | undefined> {
    if (changes.event_types && this.checkSubscription) {
      const { settings, tenant } = new Endpoint(await this.get(key));
      await this.checkSubscription(changes.event_types, settings.event_types, tenant);
    }
    if (changes.url !== undefined && changes.url !== new Endpoint(await this.get(key)).settings.url) {
      refuseMask('url', changes.url);
      await this.guard.checkUrl(parseEndpointUrl(changes.url));
    }
    await this.checkTokenUrl(changes);
    if (changes.transform) await this.scripts.check((await this.get(key)).tenant, changes.transform);
    if (changes.destination)
      await this.checkAddress(applyChanges(this.open(new Endpoint(await this.get(key))), changes));
    return this.change(key, async (tx, endpoint) => {
      const [{ row }, before] = [endpoint, this.open(endpoint)];
      if ((changes.tenant ?? row.tenant) !== row.tenant)
        throw invalid('tenant', 'cannot_change', 'cannot be changed. Create another endpoint.');
      if ((changes.if_updated_at ?? row.updated_at) !== row.updated_at)
        throw conflict('endpoint_changed', 'This endpoint has been changed since you read it. Read it again.');
      const locks = (author === 'portal' ? obeyLocks : imposeLocks)(locksOf(row, before.settings.rate_limit), changes);
      const changed = withOverlap(before, applyChanges(before, changes), changes, this.platform.clock.now());
      const after = await underTenantLimit(tx, row.tenant, changed, locks, changes.rate_limit);
      if (author === 'portal') refuseAboveTenantLimit(changes, after.settings);
      if (author !== 'operator') refuseMovingSecrets(before, after, changes);
      const status = changes.status === undefined ? row.status : (changes.status ?? 'active');
      await this.save(tx, {
        ...row,
        ...(await changeLabels(tx, row, changes)),
        ...(await this.columnsOf(tx, after, row)),
        ...(status !== row.status && this.statusColumns(status, 'manual')),
        ...(status !== row.status && row.status === 'disabled' && { enabled_at: this.platform.clock.now() }),
        locks: JSON.stringify(locks),
      });
      if (author === 'portal') await refuseLargeSettings(tx, row.tenant, row.settings, JSON.stringify(after.settings));
      if (differInAccess(before, after) || (status === 'active' && row.status !== 'active')) await this.hasten(tx, row);
      if (before.settings.ordered && !after.settings.ordered) await this.unblockTask.start(tx, key, row);
      return changes.secret === null ? after.secrets.secret : undefined;
    });
  }

  rotateSecret(key: Key, given: string | undefined, overlapMs: number, keep?: Keep<string>): Promise<string> {
    // In a change the mask stands for the stored secret, which this would then give away.
    refuseMask('secret', given);
    return this.change(key, async (tx, endpoint) => {
      const [{ row }, before] = [endpoint, this.open(endpoint)];
      const changes = { secret: given ?? null, overlap_seconds: overlapMs / SECOND };
      const after = withOverlap(before, applyChanges(before, changes), changes, this.platform.clock.now());
      await this.save(tx, { ...row, ...sealConfiguration(this.platform.cipher, after) });
      await keep?.(tx, after.secrets.secret);
      return after.secrets.secret;
    });
  }

  /** Its lane then cancels what is pending. */
  delete(key: Key, author: Author): Promise<void> {
    return this.change(key, (tx, { row, settings }) => {
      if (author === 'portal') refuseDeletingLocked(locksOf(row, settings.rate_limit));
      const bare = JSON.stringify({
        ...settings,
        ...NO_CREDENTIALS,
        transform: null,
        filter: null,
        channels: null,
        event_types: [],
      });
      return this.save(tx, { ...row, status: 'deleted', secrets: null, settings: bare });
    });
  }

  retryNow(key: Key, keep?: Keep<void>): Promise<void> {
    return this.platform.database.transaction(keeping(keep, async (tx) => this.hasten(tx, await this.get(key, tx))));
  }

  /** Disables an active endpoint because of what `url` answered. False if it has since been given another URL. */
  async disable(tx: Transaction, key: Key, url: string, reason: DisabledReason): Promise<boolean> {
    const version = await store.nextRoutingVersion(tx);
    const [found] = await store.findEndpoints(tx, [key]);
    if (!found || found.status === 'deleted' || found.status === 'disabled') return false;
    if (new Endpoint(found).openSecrets(this.platform.cipher).url !== url) return false;
    await this.save(tx, { ...found, version, ...this.statusColumns('disabled', reason) }, 'disabled');
    return true;
  }

  /** `row` must carry a version from `nextRoutingVersion`, taken in `tx` before the row was read. */
  async save(
    tx: Transaction,
    row: EndpointRow,
    change: EndpointChange = row.status === 'deleted' ? 'deleted' : 'updated',
  ): Promise<void> {
    // It must differ after every change, for the sake of `if_updated_at`.
    const updated_at = Math.max(this.platform.clock.now(), row.updated_at + 1);
    await store.updateEndpoint(tx, { ...row, updated_at });
    await this.onChange?.(tx, change, row);
    await wakeLanes(this.platform, tx, [row.key], WakeReason.work);
  }

  private async checkTokenUrl({ auth }: Pick<NewEndpoint, 'auth'>): Promise<void> {
    if (auth) await this.guard.checkUrl(parseTokenUrl(auth.token_url), 'auth.token_url');
  }

  private async checkAddress({ settings: { destination }, secrets }: Configuration): Promise<void> {
    if (!destination) return this.guard.checkUrl(new URL(secrets.url));
    await kindOf(destination).checkAddress?.({ ...destination, ...secrets.destination }, this.guard);
  }

  private async change<T>(key: Key, work: (tx: Transaction, endpoint: Endpoint) => Promise<T>): Promise<T> {
    const result = await this.transaction((await this.get(key)).tenant, async (tx) => {
      const version = await store.nextRoutingVersion(tx);
      return work(tx, new Endpoint({ ...(await this.get(key, tx)), version }));
    });
    // This node obeys at once, the others within a second. If it cannot read, it starts nothing either.
    await this.directory.refresh().catch(() => undefined);
    return result;
  }

  /** Throws a 503 for an endpoint that needs a later release, as this one cannot tell which changes are valid. */
  private open(endpoint: Endpoint): Configuration {
    endpoint.checkServable();
    return { settings: endpoint.settings, secrets: endpoint.openSecrets(this.platform.cipher) };
  }

  /** Throws a 409 if it gains a requirement that a running node lacks. */
  private async columnsOf(
    tx: Transaction,
    configuration: Configuration,
    stored?: EndpointRow,
  ): Promise<Pick<EndpointRow, 'settings' | 'secrets' | 'requires'>> {
    const [required, had] = [requirementsOf(configuration.settings), readRequirements(stored?.requires)];
    const gained = required.filter((name) => !had.includes(name));
    await requireOfNodes(tx, gained);
    const requires = required.length > 0 ? JSON.stringify(required) : null;
    return { ...sealConfiguration(this.platform.cipher, configuration), requires };
  }

  private async hasten(tx: Transaction, { key, tenant }: EndpointRow): Promise<void> {
    await this.retryNowTask.start(tx, { endpoint: key, after: FIRST_KEY }, { tenant });
    await wakeLanes(this.platform, tx, [key], WakeReason.liftHold);
  }

  private statusColumns(
    status: EndpointRow['status'],
    reason: DisabledReason,
  ): Pick<EndpointRow, 'status' | 'disabled_at' | 'disabled_reason'> {
    if (status !== 'disabled') return { status, disabled_at: null, disabled_reason: null };
    return { status, disabled_at: this.platform.clock.now(), disabled_reason: reason };
  }
}
