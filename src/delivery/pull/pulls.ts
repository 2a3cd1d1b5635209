import { LRUCache } from 'lru-cache';
import { type Clock, SECOND, type Timer } from '../../common/clock.js';
import { notFound, tooManyRequests, unavailable } from '../../common/errors.js';
import { SharedLimit } from '../../common/flow/sharing.js';
import type { Key } from '../../common/keys.js';
import { tenantOfEndpoint } from '../../storage/endpoint-store.js';
import { findWithWork } from '../../storage/queue/pull-store.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import { Desk, type DeskHost, type Poll } from './desk.js';
import type { Acknowledgement, Ask } from './endpoint-round.js';
import type { PulledMessage } from './handout.js';
import type { PullReceipt } from './leases.js';
import { Pace } from './pace.js';
import type { Owners } from './round.js';
import { Rounds } from './rounds.js';

/** Finds what no hint announces: a retry that has become due, and news whose hint was lost. */
const LOOK_MS = SECOND / 2;
const ENDPOINTS_PER_LOOK = 250;
const WAITING_RECEIPTS = 200_000;
/** What an acknowledgement counts for besides its receipts. */
const ACK_OVERHEAD = 100;

/** The caller of an operation that waits. */
export interface Waiter {
  /** Aborts when it hangs up. */
  signal: AbortSignal;
  /** Asked before it is given anything. Throws if its token has ended meanwhile, or it has too many unread answers. */
  confirm(): Promise<void>;
}

/** Serves consumers' calls on any node, whichever owns the lane. */
export class Pulls implements DeskHost {
  readonly clock: Clock;
  private readonly pace: Pace;
  private readonly desks = new Map<Key, Desk>();
  /** Half of the connections that tenants may have, which leaves room for acknowledgements and the portal. */
  private readonly polls: SharedLimit;
  private readonly receipts = new SharedLimit(WAITING_RECEIPTS);
  private readonly rounds: Rounds;
  /** Endpoints whose last round achieved nothing, and that have had no news since. */
  private readonly askedInVain = new LRUCache<Key, true>({ max: 10_000 });
  private readonly stopping = new AbortController();
  private isLooking = false;

  constructor(
    private readonly parts: DeliveryParts,
    owners: Owners,
  ) {
    const { clock, hints, sockets } = parts.platform;
    this.clock = clock;
    this.pace = new Pace(clock, parts.publisher.group);
    this.rounds = new Rounds(parts, owners, this.pace);
    this.polls = new SharedLimit(sockets.callers / 2);
    for (const topic of ['work', 'lanes'] as const) hints.on(topic, (endpoints) => this.hear(endpoints));
  }

  /** `tenant` is the endpoint's, if the caller is known to be of it. */
  async pull(
    endpoint: Key,
    tenant: string | null,
    ask: Ask & { waitMs: number },
    waiter: Waiter | undefined,
  ): Promise<PulledMessage[]> {
    const owner = tenant ?? (await this.tenantOf(endpoint));
    if (this.stopping.signal.aborted) throw unavailable('node_stopping', 'This node is stopping.');
    if (!this.polls.tryTake(owner, 1))
      throw tooManyRequests('too_many_requests', 'This tenant has too many pulls waiting. Use fewer.');
    try {
      const pausedMs = await this.pace.beforePull(endpoint, ask.waitMs);
      if (waiter?.signal.aborted || this.stopping.signal.aborted) return [];
      return await this.poll(this.deskOf(endpoint, owner), ask, ask.waitMs - pausedMs, waiter);
    } finally {
      this.polls.giveBack(owner, 1);
    }
  }

  private poll(desk: Desk, ask: Ask, waitMs: number, waiter: Waiter | undefined): Promise<PulledMessage[]> {
    const { clock } = this;
    let timer: Timer | undefined;
    return new Promise<PulledMessage[]>((resolve, reject) => {
      const confirm = async (): Promise<void> => waiter?.confirm();
      const poll: Poll = { ...ask, resolve, reject, confirm, isOver: waitMs === 0, hasLooked: false };
      waiter?.signal.addEventListener('abort', () => desk.dropPoll(poll));
      desk.addPoll(poll);
      if (waitMs === 0) return;
      timer = clock.after(waitMs, () => desk.endPoll(poll));
      if (!this.isLooking) void this.keepLooking();
    }).finally(() => clock.cancel(timer));
  }

  /** Resolves once it is stored, with a set that has those of `done` which came too late. */
  async acknowledge(endpoint: Key, tenant: string | null, ack: Acknowledgement): Promise<Set<PullReceipt>> {
    const owner = tenant ?? (await this.tenantOf(endpoint));
    const weight = ACK_OVERHEAD + ack.done.length + ack.failed.length;
    if (!this.receipts.tryTake(owner, weight))
      throw tooManyRequests('too_many_requests', 'This tenant has too many acknowledgements waiting.');
    try {
      await this.pace.beforeAck(endpoint, ack);
      return await new Promise((resolve, reject) => this.deskOf(endpoint, owner).addAck({ ...ack, resolve, reject }));
    } finally {
      this.receipts.giveBack(owner, weight);
    }
  }

  /** Answers the long polls with nothing, and takes no more. Acknowledgements go on. */
  stop(): void {
    this.stopping.abort();
    for (const desk of this.desks.values()) desk.dropAllPolls();
  }

  /** Delivering takes turns with other tenants' deliveries. Asking in vain again counts as any call of the tenant's. */
  async inTurn(desk: Desk): Promise<void> {
    const { endpoint, tenant } = desk;
    const slices = this.askedInVain.has(endpoint) && this.parts.platform.sharedTime.slices(tenant, () => false);
    if (slices) await slices.next();
    this.askedInVain.set(endpoint, true);
    if (await this.rounds.serve(desk)) this.askedInVain.delete(endpoint);
    if (slices) slices.end();
  }

  onEmpty(desk: Desk): void {
    if (this.desks.get(desk.endpoint) === desk) this.desks.delete(desk.endpoint);
  }

  private async tenantOf(endpoint: Key): Promise<string> {
    const tenant = this.desks.get(endpoint)?.tenant ?? (await tenantOfEndpoint(this.parts.platform.database, endpoint));
    if (tenant === undefined) throw notFound('endpoint');
    return tenant;
  }

  private deskOf(endpoint: Key, tenant: string): Desk {
    const desk = this.desks.get(endpoint) ?? new Desk(this, endpoint, tenant);
    this.desks.set(endpoint, desk);
    return desk;
  }

  private hear(endpoints: Key[]): void {
    this.pace.noteNews(endpoints);
    if (this.desks.size + this.askedInVain.size === 0) return;
    for (const endpoint of endpoints) {
      this.askedInVain.delete(endpoint);
      this.desks.get(endpoint)?.wake();
    }
  }

  /** One statement for many endpoints, and only while some poll waits. */
  private async keepLooking(): Promise<void> {
    const { clock, database, log } = this.parts.platform;
    const { signal } = this.stopping;
    this.isLooking = true;
    while (this.desks.size > 0 && !signal.aborted) {
      await clock.sleep(LOOK_MS, signal);
      try {
        for (const waiting = [...this.desks.keys()]; waiting.length > 0 && !signal.aborted; ) {
          const found = await findWithWork(database, waiting.splice(0, ENDPOINTS_PER_LOOK), clock.now());
          for (const endpoint of found) this.desks.get(endpoint)?.wake();
        }
      } catch (err) {
        // The heartbeat reports a database that is lost.
        log.debug({ err }, 'cannot look for deliveries to pull');
      }
    }
    this.isLooking = false;
  }
}
