import { conflict, databaseUnavailable, notFound } from '../../common/errors.js';
import type { DeliveryKey, Key } from '../../common/keys.js';
import { Endpoint } from '../../endpoints/endpoint.js';
import { Tally } from '../../events/tally.js';
import { insertWakeups } from '../../storage/queue/lane-store.js';
import * as store from '../../storage/queue/pull-store.js';
import type { Transaction } from '../../storage/sql/database.js';
import { WakeReason } from '../../storage/sql/schema.js';
import type { DeliveryResult } from '../attempt/delivery-result.js';
import { endSomePending } from '../lane/backlog-reader.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import { takesDeliveries } from '../recovery/dead-letters.js';
import { type Acknowledgement, type Ask, attentionAt, EndpointRound, ROUND_BYTES } from './endpoint-round.js';
import { type Selection, selectDue, selectProbe } from './selection.js';

const NOTHING: Selection = { free: [], followers: [], isPartial: false };

/** What one endpoint's consumers want of a round. */
export interface Calls {
  endpoint: Key;
  asks: Ask[];
  acks: Acknowledgement[];
  /** How many `acks` hold. */
  receipts: number;
  /** Leases whose answer never left this node. */
  unsent: Key[];
}

export interface Served {
  /** If it has one, its acknowledgements are stored. */
  part?: EndpointRound;
  refusal?: Error;
  /** The rest would have held the others up, and needs a round to itself. */
  isLeftOver?: boolean;
}

export interface Owners {
  /** When its lane will next look at its row, if that is owned here. Otherwise, never. */
  plannedAt(endpoint: Key): number;
}

type Share = Calls & Served;
type ActiveShare = Share & { part: EndpointRound };

export function notPullEndpoint(): Error {
  return conflict('not_pull_endpoint', 'This is no pull endpoint. Create one with the destination {"type": "pull"}.');
}

function refusalOf(endpoint: Endpoint): Error | undefined {
  if (endpoint.status === 'deleted') return notFound('endpoint');
  if (endpoint.settings.destination?.type !== 'pull') return notPullEndpoint();
  return endpoint.isServable ? undefined : endpoint.refusal();
}

/** One transaction's work on pull endpoints. Each step is one statement for all of them. */
export class Round {
  /** It has failed since a delivery was not as it had assumed, or was locked. */
  wasRefused = false;

  constructor(
    private readonly parts: DeliveryParts,
    private readonly tx: Transaction,
  ) {}

  /** Stores acknowledgements, and then leases. With `skip`, an endpoint that another transaction holds is left over. */
  async serve(calls: Calls[], ifLocked: 'wait' | 'skip', owners: Owners): Promise<Served[]> {
    const { parts, tx } = this;
    const isShared = calls.length > 1;
    const endpoints = calls.map(({ endpoint }) => endpoint);
    const rows = new Map((await store.lockPullRows(tx, endpoints, ifLocked)).map((row) => [row.endpoint, row]));
    const shares = calls.map((call): Share => {
      const row = rows.get(call.endpoint);
      if (!row) return ifLocked === 'skip' ? { ...call, isLeftOver: true } : { ...call, refusal: notFound('endpoint') };
      const endpoint = new Endpoint(row);
      const refusal = refusalOf(endpoint);
      if (refusal) return { ...call, refusal };
      const part = new EndpointRound(parts, tx, endpoint, row);
      return isShared && !part.isOrdinary ? { ...call, isLeftOver: true } : { ...call, part };
    });
    const active = shares.filter((share): share is ActiveShare => share.part !== undefined);
    for (const { part, unsent } of active) part.giveBack(unsent);
    await this.settle(active, ifLocked === 'skip');
    await this.lease(
      active.filter(({ asks }) => asks.length > 0),
      isShared,
    );
    await this.store(active.map(({ part }) => part));
    const woken = active
      .filter(({ part }) => part.needsOwner(owners.plannedAt(part.endpoint.key)))
      .map(({ endpoint }) => endpoint);
    await insertWakeups(tx, woken, WakeReason.work, parts.platform.clock.now());
    return shares;
  }

  /** The work of a lane's owner. Gives when it is next needed. */
  async attend(key: Key, wakeReason: WakeReason): Promise<{ part: EndpointRound; nextAt: number } | undefined> {
    const { parts, tx } = this;
    const [row] = await store.lockPullRows(tx, [key], 'wait');
    if (!row) return undefined;
    const part = new EndpointRound(parts, tx, new Endpoint(row), row);
    const { endpoint, leases, health, now } = part;
    health.obey(wakeReason);
    await this.settle([{ part, acks: [] }], false);
    if (!takesDeliveries(endpoint.status)) part.hasMore ||= await endSomePending(parts, tx, endpoint, leases.events);
    const hasPending = (await store.findWithWork(tx, [key], Number.MAX_SAFE_INTEGER)).length > 0;
    if (hasPending && now >= health.absentAt) health.record.noteAbsence(now);
    await this.store([part]);
    return { part, nextAt: part.hasMore ? now : attentionAt(leases, health, hasPending) };
  }

  private async settle(shares: Pick<ActiveShare, 'part' | 'acks'>[], mayAssume: boolean): Promise<void> {
    const keys: DeliveryKey[] = [];
    for (const { part, acks } of shares) {
      const endpoint = part.endpoint.key;
      for (const event of await part.endLeases(acks, mayAssume)) keys.push({ event, endpoint });
    }
    const rows = await store.findStandings(this.tx, keys, 'lock');
    await this.commit(shares.flatMap(({ part }) => part.settle(rows.get(part.endpoint.key) ?? new Map())));
    for (const { part } of shares) await part.noteSettled();
  }

  private async lease(shares: ActiveShare[], isShared: boolean): Promise<void> {
    const { tx } = this;
    const wanting = shares.map((share) => ({ share, ...share.part.want(share.asks) }));
    const usual = wanting.filter(({ share, most }) => most > 0 && !share.part.health.circuit.isOpen);
    const due = await selectDue(tx, usual, this.parts.recentMessages, this.parts.platform.clock.now());
    const blocked: DeliveryResult[][] = [];
    let bytesLeft = isShared ? ROUND_BYTES : Infinity;
    for (const want of wanting) {
      const { share, most } = want;
      const { health, now } = share.part;
      let selection = most > 0 ? due.get(share.endpoint) : NOTHING;
      if (most > 0 && health.circuit.isOpen) selection = await selectProbe(tx, want, health.circuit, now);
      const bytes = selection?.free.reduce((sum, { size }) => sum + size, 0) ?? 0;
      if (selection && bytes <= bytesLeft) {
        bytesLeft -= bytes;
        blocked.push(share.part.lease(share.asks, want, selection));
      } else share.isLeftOver = true;
    }
    await this.commit(blocked.flat());
  }

  private async store(all: EndpointRound[]): Promise<void> {
    await store.savePullColumns(
      this.tx,
      all.flatMap((part) => part.changes),
    );
    for (const { health, now } of all) await health.store(this.tx, now);
  }

  private async commit(settlements: DeliveryResult[]): Promise<void> {
    if (settlements.length === 0) return;
    const { platform, meter } = this.parts;
    const tally = new Tally();
    for (const result of settlements) result.count(tally);
    const deliveries = { events: [], endpoints: [], orderingKeys: [] };
    const nothingNew = { fence: null, routingVersion: 0, keys: [], events: [], deliveries, wakeups: [] };
    const now = platform.clock.now();
    const { verdict } = await this.tx.commit({ ...nothingNew, now, settlements, tally: meter.toStored(tally) });
    this.wasRefused = verdict !== 'committed';
    if (this.wasRefused) throw databaseUnavailable('another transaction has changed a delivery', undefined);
    this.tx.afterCommit(() => meter.committed(tally));
  }
}
