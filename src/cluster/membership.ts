import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { type AlignedClock, type Clock, MINUTE, type Random, SECOND, Sleeper, type Timer } from '../common/clock.js';
import { problem, unavailable } from '../common/errors.js';
import { Limiter } from '../common/flow/queues.js';
import { type KeyMaker, SLOT_COUNT } from '../common/keys.js';
import type { Logger } from '../common/logger.js';
import type { Job } from '../runtime/supervisor.js';
import * as store from '../storage/node-store.js';
import type { Fence } from '../storage/queue/commit.js';
import { canServe, type Requirement } from '../storage/requirements.js';
import type { Database, Transaction } from '../storage/sql/database.js';
import type { Hints } from './hints.js';

/** A node stops trusting its lease this long before the others may take its work. */
const SAFETY_MS = SECOND;
const HEARTBEAT_MS = 2 * SECOND;

/** Tells which nodes have let their lease run out, whatever the database's clock does. */
class Silence {
  /** For each node, its expiry, and since when by the monotonic clock that has been seen unchanged. */
  private seen = new Map<string, { expiresAt: number; since: number }>();
  private steppedAt = -Infinity;

  constructor(private readonly clock: Clock) {}

  /** After a step forward every lease seems to have run out, though its node still trusts it. */
  noteClockStep(): void {
    this.steppedAt = this.clock.monotonic();
  }

  /** `nodes` were asked for at `askedAt`. Any step of the clock before `databaseTime` has been noted. */
  findExpired(nodes: store.ClusterNode[], askedAt: number, databaseTime: number): store.ClusterNode[] {
    const now = this.clock.monotonic();
    const before = this.seen;
    const isClockSteady = now - this.steppedAt >= store.LEASE_MS;
    this.seen = new Map();
    return nodes.filter(({ id, expires_at, expired }) => {
      const last = before.get(id);
      const since = last?.expiresAt === expires_at ? last.since : now;
      this.seen.set(id, { expiresAt: expires_at, since });
      return askedAt - since >= store.LEASE_MS || (isClockSteady && expired && expires_at < databaseTime);
    });
  }
}

function hash(text: string): number {
  let state = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    state = Math.imul(state ^ text.charCodeAt(i), 0x85ebca6b);
    state ^= state >>> 15;
  }
  return state >>> 0;
}

/** Every node picks the same one for a name, and a node that comes or goes moves only its own share. */
function preferredNode(nodes: readonly string[], name: string): string | undefined {
  if (nodes.length < 2) return nodes[0];
  return nodes.reduce((best, node) => (hash(name + node) > hash(name + best) ? node : best));
}

interface MembershipEvents {
  /** All that the node held is, or soon will be, another's. */
  lost: [];
  /** A write whose outcome was unknown can no longer land, so what is stored may be read again and trusted. */
  settled: [];
  /** The list of nodes and leases has been read anew. */
  nodesRead: [];
}

interface MembershipParts {
  database: Database;
  clock: AlignedClock;
  random: Random;
  keys: KeyMaker;
  hints: Hints;
  log: Logger;
  settings: { role: string };
}

/** This node's place in the cluster. On SQLite it is the only node, and its lease never runs out. */
export class Membership extends EventEmitter<MembershipEvents> implements Job {
  readonly name = 'heartbeat';
  /** As of the last heartbeat. */
  nodes: store.ClusterNode[] = [];
  isDraining = false;
  /** Reads anew all that the node remembers of the store, which may have been restored, before it rejoins. */
  reload: (() => Promise<void>) | undefined;
  private workers: string[] = [];
  private current: Fence | null = null;
  private formerIds: string[] = [];
  private isInDoubt = false;
  private lastEpoch = 0;
  private trustedUntil = 0;
  private renewal: store.Renewal = { at: 0, expiresAt: 0, table: 0, server: '' };
  private isSkewed = false;
  private expiry: Timer | undefined;
  private readonly sleeper = new Sleeper();
  private readonly settling = new Limiter(1);
  private readonly silence: Silence;

  constructor(private readonly parts: MembershipParts) {
    super();
    this.setMaxListeners(0);
    this.silence = new Silence(parts.clock);
    parts.keys.isAlone = !parts.database.isShared;
    parts.hints.on('nodes', () => this.sleeper.wake());
  }

  /** Null while the node has no lease that it can trust. */
  get id(): string | null {
    return this.current && this.parts.clock.monotonic() < this.trustedUntil ? this.current.node : null;
  }

  /** False while the node cannot write to the database. */
  get isSound(): boolean {
    return this.id !== null && !this.isInDoubt;
  }

  /** Among the workers that meet these requirements. */
  prefers(name: string, required?: readonly Requirement[]): boolean {
    const able = required?.length
      ? this.nodes.filter((node) => this.workers.includes(node.id) && canServe(node, required)).map((node) => node.id)
      : this.workers;
    return preferredNode(able, name) === this.current?.node;
  }

  async join(): Promise<void> {
    const { database, clock, keys, random, settings } = this.parts;
    await database.confirmFit();
    await this.reload?.();
    const others = await store.listNodes(database.control);
    // The lock on the data folder proves that any other SQLite node is gone.
    const gone = database.isShared ? this.formerIds : others.map((node) => node.id);
    if (gone.length > 0) await database.transaction((tx) => store.removeNodes(tx, gone, 'all'));
    const id = `node_${Math.floor(random() * 2 ** 48)
      .toString(16)
      .padStart(12, '0')}`;
    this.formerIds = [id];
    const firstSlot = Math.floor(random() * SLOT_COUNT);
    for (let tried = 0; tried < SLOT_COUNT && !this.current; tried++) {
      const node = { id, slot: (firstSlot + tried) % SLOT_COUNT, role: settings.role, host: hostname() };
      const askedAt = clock.monotonic();
      const renewal = await store.insertNode(database.control, node);
      if (!renewal) continue;
      keys.slot = node.slot;
      this.current = { node: id, epoch: 0 };
      this.isInDoubt = false;
      this.extendTrust(askedAt, renewal);
    }
    if (!this.current) throw new Error(`A cluster holds at most ${SLOT_COUNT} nodes`);
    await this.readNodes();
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.id === null) {
        this.lose();
        await this.join();
      }
      await this.fence();
      if (this.parts.database.isShared) await this.beat();
      await this.sleeper.sleep(this.parts.clock, HEARTBEAT_MS, signal);
    }
  }

  /** Asks the other nodes to prefer each other from now on. */
  drain(): void {
    this.isDraining = true;
    this.sleeper.wake();
  }

  async leave(): Promise<void> {
    this.parts.clock.cancel(this.expiry);
    this.current = null;
    await this.parts.database.transaction((tx) => store.removeNodes(tx, this.formerIds, 'all'));
  }

  /** The fence for the next write to this node's lanes, or null if it has none. */
  async fence(): Promise<Fence | null> {
    if (this.isInDoubt) await this.settling.run(() => this.settleDoubt());
    return this.id === null ? null : this.current;
  }

  /** Call it when a write under this fence was refused, or ended in an error and so may yet land. */
  doubt(fence: Fence): void {
    if (fence !== this.current) return;
    this.isInDoubt = true;
    this.sleeper.wake();
  }

  /** A transaction that commits only while this node still is `node`, and so owns the lanes that it took as such. */
  async transaction<T>(node: string, work: (tx: Transaction) => Promise<T>): Promise<T> {
    const fence = await this.fence();
    const refusal = problem('node_rejoining', 'This node has lost its place in the cluster, and is rejoining.');
    if (fence?.node !== node) throw unavailable(refusal);
    try {
      return await this.parts.database.transaction(async (tx) => {
        if (!(await store.holdFence(tx, fence))) throw unavailable(refusal);
        return work(tx);
      });
    } catch (error) {
      this.doubt(fence);
      throw error;
    }
  }

  private async settleDoubt(): Promise<void> {
    const doubted = this.current;
    if (!this.isInDoubt || !doubted) return;
    const fence = { node: doubted.node, epoch: ++this.lastEpoch };
    const isStillMember = await store.raiseEpoch(this.parts.database.control, fence);
    if (this.current !== doubted) return;
    if (!isStillMember) return this.lose();
    this.current = fence;
    this.isInDoubt = false;
    this.emit('settled');
  }

  private async beat(): Promise<void> {
    const { id, isDraining } = this;
    if (id === null) return;
    const { clock, database } = this.parts;
    const askedAt = clock.monotonic();
    const renewal = await store.renewNode(database.control, id, isDraining, this.renewal, clock.now());
    if (renewal && clock.stepTo(renewal.at, clock.monotonic() - askedAt) < 0) {
      await this.changeSlot(id);
      // The next renewal tells the others that this node knows.
      this.sleeper.wake();
    }
    if (!renewal || this.id !== id) return this.lose();
    // A failover that has kept the last renewal may still have lost a key that was made after it.
    if (renewal.server !== this.renewal.server) this.parts.hints.receive({ topic: 'keys', keys: [] });
    this.extendTrust(askedAt, renewal);
    const wasWorker = this.workers.includes(id);
    await this.readNodes();
    if (wasWorker && isDraining) this.parts.hints.announce('nodes');
  }

  /** The time that is about to come again has had its keys in the present slot. */
  private async changeSlot(id: string): Promise<void> {
    const { database, keys } = this.parts;
    const taken = new Set(this.nodes.map((node) => node.slot));
    for (let tried = 1; tried < SLOT_COUNT; tried++) {
      const slot = (keys.slot + tried) % SLOT_COUNT;
      if (taken.has(slot) || !(await store.moveNode(database.control, id, slot))) continue;
      keys.slot = slot;
      return;
    }
  }

  private async readNodes(): Promise<void> {
    const { database, clock } = this.parts;
    const askedAt = clock.monotonic();
    let nodes = await store.listNodes(database.control);
    const silent = this.silence.findExpired(nodes, askedAt, this.renewal.at);
    const expired = silent.map((node) => node.id);
    if (expired.length > 0) {
      await store.endTransactionsOf(database.control, expired);
      await database.control.transaction((tx) => store.removeNodes(tx, expired, silent));
      nodes = nodes.filter((node) => !silent.includes(node));
      if (this.nodes.some((node) => expired.includes(node.id))) this.parts.hints.announce('nodes');
    }
    this.nodes = nodes;
    this.workers = nodes.filter((node) => node.role !== 'api' && !node.draining).map((node) => node.id);
    this.emit('nodesRead');
  }

  private extendTrust(askedAt: number, renewal: store.Renewal): void {
    const { database, clock } = this.parts;
    if (!database.isShared) {
      this.trustedUntil = Infinity;
      return;
    }
    this.renewal = renewal;
    this.followClock(renewal.at, clock.monotonic() - askedAt);
    this.trustedUntil = askedAt + store.LEASE_MS - SAFETY_MS;
    clock.cancel(this.expiry);
    this.expiry = clock.after(this.trustedUntil - clock.monotonic(), () => {
      this.lose();
      database.dropConnections();
    });
  }

  private followClock(databaseTime: number, roundTripMs: number): void {
    const { clock, log } = this.parts;
    if (clock.stepTo(databaseTime, roundTripMs) !== 0) this.silence.noteClockStep();
    clock.align(databaseTime, roundTripMs);
    const wasSkewed = this.isSkewed;
    this.isSkewed = Math.abs(clock.skew) > MINUTE;
    if (!this.isSkewed || wasSkewed) return;
    log.warn({ seconds: Math.round(clock.skew / SECOND) }, "this machine's clock differs from the database's");
  }

  /** Gives up all that the node holds. The heartbeat then rejoins. */
  lose(): void {
    if (!this.current) return;
    this.parts.log.warn({ node: this.current.node }, 'lost the lease on the cluster; giving up all work and rejoining');
    this.current = null;
    this.parts.clock.cancel(this.expiry);
    this.sleeper.wake();
    this.emit('lost');
  }
}
