import { Hints } from '../cluster/hints.js';
import { Leases } from '../cluster/leases.js';
import { Membership } from '../cluster/membership.js';
import { AlignedClock, type Clock, type Random } from '../common/clock.js';
import type { Cipher } from '../common/encryption.js';
import type { SocketLimits } from '../common/flow/descriptors.js';
import type { LoopPacer } from '../common/flow/loop-pacer.js';
import { SharedTime } from '../common/flow/sharing.js';
import { EventIds, KeyMaker } from '../common/keys.js';
import type { Logger } from '../common/logger.js';
import type { Settings } from '../common/settings/settings.js';
import { readMeta } from '../storage/meta-store.js';
import { type Database, keeping, type Transaction } from '../storage/sql/database.js';
import { Supervisor } from './supervisor.js';
import { Tasks } from './tasks.js';
import type { Tracer } from './tracing.js';

export interface Surroundings {
  settings: Settings;
  log: Logger;
  clock: Clock;
  random: Random;
  fetch: typeof fetch;
  sockets: SocketLimits;
  cipher: Cipher;
  database: Database;
  pacer: LoopPacer;
  /** Only if spans are recorded. */
  tracer?: Tracer;
}

/** What every feature of a node stands on. */
export interface Platform extends Surroundings {
  clock: AlignedClock;
  keys: KeyMaker;
  eventIds: EventIds;
  supervisor: Supervisor;
  sharedTime: SharedTime;
  hints: Hints;
  membership: Membership;
  leases: Leases;
  tasks: Tasks;
  /** Runs last in each transaction, but for those of `database.control`. */
  beforeCommit?: (tx: Transaction) => Promise<void>;
}

export async function createPlatform(surroundings: Surroundings): Promise<Platform> {
  const { database: opened, log } = surroundings;
  const database: Database = {
    ...opened,
    get trouble() {
      return opened.trouble;
    },
    transaction: (work) => opened.transaction(keeping(platform.beforeCommit, work)),
  };
  const clock = new AlignedClock(surroundings.clock);
  const parts = { ...surroundings, database, clock, keys: new KeyMaker(clock), hints: new Hints() };
  const membership = new Membership(parts);
  const platform: Platform = {
    ...parts,
    eventIds: new EventIds((await readMeta(database, 'store_tag')) as string),
    supervisor: new Supervisor(clock, log),
    sharedTime: new SharedTime(clock, surroundings.pacer),
    membership,
    leases: new Leases(database, membership),
    tasks: new Tasks(parts),
  };
  return platform;
}
