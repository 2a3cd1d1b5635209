import type { Term } from '../cluster/leases.js';
import { DAY, HOUR, MINUTE, SECOND } from '../common/clock.js';
import { stepAndRest } from '../common/flow/rest.js';
import { FIRST_KEY, firstKeyAt, type Key } from '../common/keys.js';
import type { Meter } from '../events/tally.js';
import type { Platform } from '../runtime/platform.js';
import type { Job } from '../runtime/supervisor.js';
import { readMeta, writeMeta } from '../storage/meta-store.js';
import type { Transaction } from '../storage/sql/database.js';
import * as store from '../storage/upkeep/purge-store.js';
import { deleteEventTypesSeenBefore } from '../storage/upkeep/tally-store.js';
import { sweepCounts } from '../tenants/counts.js';

/** One short step of removing rows that are older than `before`. True if more may be left. */
export type Sweeper = (tx: Transaction, before: number) => Promise<boolean>;

/** Every event up to this key has been looked at once. */
const FRONTIER = 'retention_frontier';
/** Where the round over the events that had to be kept goes on. */
const REVISIT = 'retention_revisit';
/** While so many expire in a second, they go every second, or a minute's worth would slow publishing in bursts. */
const BUSY_EVENTS = 100;
/** Half of a small step's cost is its commit and its round trips, so steps grow with what expires. */
const STEPS_PER_WALK = 5;
const KEPT_PER_PASS = 4000;
/** A deleted endpoint without deliveries goes after this, however long history is kept. */
const DELETED_ENDPOINTS_MS = HOUR;
const ENDPOINT_STEPS_PER_PASS = 200;
/** New events soon fill less free space than this, which is cheaper than giving it back. */
const MOST_FREE_SHARE = 0.1;

/** Removes finished history once it is older than the retention period. */
export class Retention {
  private readonly sweepers: Sweeper[] = [
    store.deleteOldTasks,
    // A node reports a type that it keeps seeing once an hour.
    async (tx, before) => (await deleteEventTypesSeenBefore(tx, before - HOUR)) > 0,
    (tx, before) => sweepCounts(tx, before, this.platform.clock.now()),
  ];

  private lastDeletedEndpoint: Key = FIRST_KEY;
  /** How many events the last walk over those that had newly expired removed. */
  private lastExpired = 0;

  constructor(
    private readonly platform: Platform,
    private readonly meter: Meter,
  ) {}

  /** Lets a feature have its own old rows removed, by retention and by a purge. */
  include(sweeper: Sweeper): void {
    this.sweepers.push(sweeper);
  }

  /** One step of removing all that is not an event. True if more may be left. */
  async sweep(tx: Transaction, before: number): Promise<boolean> {
    for (const sweeper of this.sweepers) if (await sweeper(tx, before)) return true;
    return false;
  }

  job(): Job {
    const { leases, clock, settings } = this.platform;
    const periodMs = Math.round(settings.retentionDays * DAY);
    return leases.lead('retention', async (term) => {
      while (!term.signal.aborted) {
        await this.pass(term, clock.now() - periodMs);
        const nextPassAt = clock.monotonic() + Math.max(SECOND, Math.min(periodMs / 10, MINUTE));
        while (this.lastExpired >= BUSY_EVENTS && clock.monotonic() + SECOND < nextPassAt && !term.signal.aborted) {
          await clock.sleep(SECOND, term.signal);
          await this.removeExpired(term, firstKeyAt(clock.now() - periodMs));
        }
        await clock.sleep(Math.max(nextPassAt - clock.monotonic(), 0), term.signal);
      }
    });
  }

  /** Its cost follows what has newly expired and what it removes, and not how much has to be kept. */
  async pass(term: Term, before: number): Promise<void> {
    const { database, log } = this.platform;
    // First, so that only room is given back which new events have not needed since the last pass.
    if (database.dialect === 'sqlite' && (await term.transaction(store.freeShare)) > MOST_FREE_SHARE) {
      await this.repeat(term, (tx) => store.releaseFreePages(database, tx));
      await store.truncateFiles(database);
    }
    const below = firstKeyAt(before);
    const frontier = (await readMeta(database, FRONTIER)) ?? FIRST_KEY;
    let events = await this.removeExpired(term, below);
    if (frontier !== FIRST_KEY) events += await this.walk(term, REVISIT, below, KEPT_PER_PASS);
    await this.repeat(term, (tx) => this.sweep(tx, before));
    await this.removeDeletedEndpoints(term, Math.max(before, this.platform.clock.now() - DELETED_ENDPOINTS_MS));
    if (events > 0) log.debug({ events }, 'retention removed old events');
  }

  private async removeExpired(term: Term, below: Key): Promise<number> {
    this.lastExpired = await this.walk(term, FRONTIER, below, Infinity, this.lastExpired / STEPS_PER_WALK);
    return this.lastExpired;
  }

  /** By this node, and roughly: a delivery counts when it is done. */
  private get rowsStored(): number {
    return this.meter.totals.accepted + this.meter.totals.delivered;
  }

  /** Goes on from where `cursor` was left, until it has passed `mostKept` events that must stay. Gives how many went. */
  private async walk(term: Term, cursor: string, below: Key, mostKept: number, leastStep = 0): Promise<number> {
    let after = (await readMeta(this.platform.database, cursor)) ?? FIRST_KEY;
    let [removed, passed] = [0, 0];
    let storedBefore = this.rowsStored;
    const step = async (tx: Transaction): Promise<boolean> => {
      const arrivals = this.rowsStored - storedBefore;
      storedBefore += arrivals;
      const range = { after, below, arrivals: Math.max(arrivals, leastStep) };
      const { finished, kept, reached } = await store.purgeWindow(tx, range);
      if (reached === null && (cursor === FRONTIER || after === FIRST_KEY)) return false;
      after = reached ?? FIRST_KEY;
      removed += finished.length;
      passed += kept;
      await writeMeta(tx, cursor, after);
      return reached !== null && passed < mostKept;
    };
    await this.repeat(term, step);
    return removed;
  }

  private async removeDeletedEndpoints(term: Term, before: number): Promise<void> {
    let steps = 0;
    await this.repeat(term, async (tx) => {
      const reached = await store.removeDeletedEndpoints(tx, this.lastDeletedEndpoint, before);
      this.lastDeletedEndpoint = reached ?? FIRST_KEY;
      return reached !== null && ++steps < ENDPOINT_STEPS_PER_PASS;
    });
  }

  /** Takes each step in a transaction of its own, until one says that nothing is left. */
  private async repeat({ signal, transaction }: Term, step: (tx: Transaction) => Promise<boolean>): Promise<void> {
    while (!signal.aborted && (await stepAndRest(this.platform.clock, signal, () => transaction(step))));
  }
}
