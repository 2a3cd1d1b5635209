import { RevocableCache } from '../auth/revocable-cache.js';
import { conflict } from '../common/errors.js';
import { OPERATORS_SHARE } from '../common/flow/sharing.js';
import { formatId } from '../common/keys.js';
import { isSystemTenant, nameProblem } from '../common/names.js';
import type { Registry } from '../endpoints/registry.js';
import type { Platform } from '../runtime/platform.js';
import * as store from '../storage/application-store.js';
import { lockRoutingVersion } from '../storage/endpoint-store.js';
import { type Keep, keeping, type Session, type Transaction } from '../storage/sql/database.js';
import type { ApplicationRow } from '../storage/sql/schema.js';
import { isTenantInUse } from '../storage/tenants/tenant-store.js';
import type { Profiles, TenantChanges } from './profiles.js';

/** What is left out stays, and null clears. */
export interface ApplicationChanges extends TenantChanges {
  uid?: string | null;
}

export interface Made {
  row: ApplicationRow;
  isNew: boolean;
}

interface CreateOptions {
  /** The holder of the uid is then given, in place of a 409. */
  mayExist?: boolean;
  imported?: { id: string; createdAt?: number };
  keep?: Keep<Made>;
}

/** No uid begins as an id does. */
function read(session: Session, name: string): Promise<ApplicationRow | undefined> {
  return store.findApplication(session, name.startsWith('app_') ? 'id' : 'uid', name);
}

function taken(what: string, { id }: ApplicationRow): Error {
  return conflict('uid_taken', `The application ${id} has this ${what} already.`, { id });
}

/** The names under which Svix's API knows tenants: an id for good, and a uid that can change or pass to another. */
export class Applications {
  private readonly known: RevocableCache<ApplicationRow>;

  constructor(
    private readonly platform: Platform,
    private readonly registry: Pick<Registry, 'transaction'>,
    private readonly profiles: Profiles,
    private readonly onErased: (tx: Transaction, row: ApplicationRow) => Promise<void>,
  ) {
    this.known = new RevocableCache(platform, (name) => read(platform.database.control, name), 'forget misses');
  }

  /** Without a promise or a read, for publishing. Undefined if only `find` can tell. */
  recall(name: string): ApplicationRow | undefined {
    return this.known.recall(name) || undefined;
  }

  /** By id or uid. Its `updated_at` may be an earlier one. */
  async find(name: string): Promise<ApplicationRow | undefined> {
    // The read that the cache shares may have begun before the application was made.
    return this.recall(name) ?? ((await this.known.lookUp(name)) || read(this.platform.database, name));
  }

  async create(
    { uid = null, ...changes }: ApplicationChanges,
    { mayExist, imported, keep }: CreateOptions = {},
  ): Promise<Made> {
    const { keys, clock } = this.platform;
    const made = await this.inTurn(
      keeping(keep, async (tx) => {
        const holder = uid === null ? undefined : await read(tx, uid);
        if (holder && mayExist) return { row: holder, isNew: false };
        if (holder) throw taken('uid', holder);
        const namesake = imported && (await read(tx, imported.id));
        if (namesake) throw taken('id', namesake);
        const [key, now] = [keys.next(), clock.now()];
        const id = imported?.id ?? formatId('app', key);
        const isFree = uid !== null && !nameProblem(uid) && !isSystemTenant(uid) && !(await isTenantInUse(tx, uid));
        const row = {
          key,
          id,
          uid,
          tenant: isFree ? uid : id,
          created_at: imported?.createdAt ?? now,
          updated_at: now,
        };
        await store.insertApplication(tx, row);
        if (imported) await store.noteImported(tx, id);
        await this.profiles.putIn(tx, row.tenant, changes);
        return { row, isNew: true };
      }),
    );
    if (uid !== null) await this.known.outlastRevocation();
    return made;
  }

  /** Undefined if there is none. */
  async change(name: string, { uid, ...changes }: ApplicationChanges): Promise<ApplicationRow | undefined> {
    const changed = await this.inTurn(async (tx) => {
      const stored = await read(tx, name);
      if (!stored) return undefined;
      const row = { ...stored, uid: uid === undefined ? stored.uid : uid, updated_at: this.platform.clock.now() };
      if (row.uid !== stored.uid) {
        const holder = row.uid !== null && (await read(tx, row.uid));
        if (holder) throw taken('uid', holder);
        await this.known.noteRevocation(tx);
      }
      await store.updateApplication(tx, row);
      await this.profiles.putIn(tx, row.tenant, changes);
      return row;
    });
    if (uid && uid !== name) await this.known.outlastRevocation();
    return changed;
  }

  /** A part of a tenant's erasure, whose revocation of its keys also has every node forget the application. */
  async erase(tx: Transaction, tenant: string): Promise<void> {
    const row = await store.deleteApplicationOf(tx, tenant);
    if (row) await this.onErased(tx, row);
  }

  private inTurn<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.registry.transaction(OPERATORS_SHARE, async (tx) => {
      await lockRoutingVersion(tx);
      return work(tx);
    });
  }
}
