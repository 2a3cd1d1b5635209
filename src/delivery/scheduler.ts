import { FairQueue } from '../common/queues.js';
import { Capacity } from './capacity.js';
import type { Lane } from './lane.js';
import type { DeliveryParts } from './lane-context.js';

/** Few enough that answers and publishes are never kept waiting for long. */
const STARTS_PER_TURN = 128;
/** Attempts start only on endpoints as they stood less than a second ago. */
const OLDEST_SETTINGS_MS = 900;
const REFRESH_AFTER_MS = 400;
/** Past this, the database is not keeping up, and more requests would only be sent again after a crash. */
const MAX_UNSETTLED = 20_000;
const RECHECK_MS = 25;

/** Starts requests: tenants take turns, and within a tenant its lanes. */
export class Scheduler {
  readonly capacity = new Capacity();
  private readonly ready = new FairQueue<Lane>();
  private readonly starved = new Set<Lane>();
  private hasFreedCapacity = false;
  private isScheduled = false;
  private isRefreshing = false;
  private recheck: NodeJS.Timeout | undefined;

  constructor(private readonly parts: DeliveryParts) {}

  enqueue(lane: Lane): void {
    if (lane.isReady) return;
    lane.isReady = true;
    this.ready.push(lane.endpoint.tenant, lane);
    this.schedule();
  }

  /** The lane is tried again once some capacity has been given back. */
  starve(lane: Lane): void {
    this.starved.add(lane);
    if (this.hasFreedCapacity) this.recheckSoon();
  }

  giveBack(tenant: string, units: number): void {
    this.capacity.giveBack(tenant, units);
    this.hasFreedCapacity = true;
    if (this.starved.size > 0) this.recheckSoon();
  }

  private schedule(): void {
    if (this.isScheduled || this.ready.isEmpty) return;
    this.isScheduled = true;
    setImmediate(() => this.startSome());
  }

  private startSome(): void {
    this.isScheduled = false;
    if (!this.mayStart()) {
      this.recheckSoon();
      return;
    }
    const now = this.parts.platform.clock.now();
    for (let started = 0; started < STARTS_PER_TURN; ) {
      const lane = this.ready.shift();
      if (!lane) return;
      lane.isReady = false;
      if (lane.startNext(now)) started++;
    }
    this.schedule();
  }

  private mayStart(): boolean {
    const { platform, directory, publisher } = this.parts;
    if (platform.membership.id === null) return false;
    const { age } = directory;
    if (age > REFRESH_AFTER_MS && !this.isRefreshing) void this.refreshSettings();
    return age < OLDEST_SETTINGS_MS && publisher.group.results.size < MAX_UNSETTLED;
  }

  private async refreshSettings(): Promise<void> {
    this.isRefreshing = true;
    // The heartbeat reports a database that is lost.
    await this.parts.directory.refresh().catch(() => this.parts.platform.clock.sleep(REFRESH_AFTER_MS));
    this.isRefreshing = false;
    this.schedule();
  }

  private recheckSoon(): void {
    this.recheck ??= setTimeout(() => {
      this.recheck = undefined;
      if (this.hasFreedCapacity) {
        this.hasFreedCapacity = false;
        for (const lane of this.starved) this.enqueue(lane);
        this.starved.clear();
      }
      this.schedule();
    }, RECHECK_MS).unref();
  }

  /** Forgets all lanes. */
  clear(): void {
    while (this.ready.shift());
    this.starved.clear();
  }
}
