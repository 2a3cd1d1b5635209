import type { DeliveryKey, Key } from '../../common/keys.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import { type DuePage, findStandings, readDue, readLines, type Standing } from '../../storage/queue/pull-store.js';
import type { Transaction } from '../../storage/sql/database.js';
import { State } from '../../storage/sql/schema.js';
import type { Circuit } from '../lane/circuit.js';
import { ProbeFinder } from '../lane/probe-finder.js';
import type { Free } from './leases.js';
import type { RecentMessages } from './recent-messages.js';

/** Many of an ordered endpoint's deliveries may turn out to wait behind others. */
const ORDERED_PAGE = 500;
/** Of each list, for all endpoints of a round together. */
const ROWS_PER_ROUND = 5000;

/** An endpoint that may lease up to `most` deliveries now. */
export interface Want {
  endpoint: Endpoint;
  leased: Key[];
  most: number;
}

export interface Selection {
  free: Free[];
  /** They must be blocked, or every pull would read them again. */
  followers: Standing[];
  /** Followers may hide others that are free. */
  isPartial: boolean;
}

function pageSizeOf({ endpoint, most }: Want): number {
  return endpoint.settings.ordered ? Math.max(most, ORDERED_PAGE) : most;
}

interface Candidates extends Want {
  events: Key[];
  /** More may be due. */
  isFull: boolean;
  /** It was given fewer rows than it wanted. */
  isCut: boolean;
}

/** Fresh deliveries and retries take turns, so that neither starves the other. */
function inTurns({ retries, fresh }: DuePage): Key[] {
  if (retries.length === 0) return fresh;
  // One that was asked for by name is in both lists.
  const due = new Set<Key>();
  for (let at = 0; at < Math.max(retries.length, fresh.length); at++)
    for (const event of [retries[at], fresh[at]]) if (event) due.add(event);
  return [...due];
}

async function findCandidates(tx: Transaction, wants: Want[], now: number): Promise<Candidates[]> {
  // A statement has one limit, so only those that want about as many share it.
  const groups = new Map<number, Want[]>();
  for (const want of wants) {
    const magnitude = Math.ceil(Math.log2(pageSizeOf(want)) / 2);
    groups.set(magnitude, [...(groups.get(magnitude) ?? []), want]);
  }
  const all: Candidates[] = [];
  for (const group of groups.values()) {
    const limit = Math.min(Math.max(...group.map(pageSizeOf)), Math.floor(ROWS_PER_ROUND / wants.length));
    const wanted = group.map(({ endpoint, leased }) => ({ endpoint: endpoint.key, leased }));
    const pages = await readDue(tx, wanted, limit, now);
    for (const want of group) {
      const { endpoint, leased, most } = want;
      const page = pages.get(endpoint.key) as DuePage;
      const isFull = Math.max(page.retries.length, page.fresh.length) === limit;
      const events = endpoint.settings.ordered ? inTurns(page) : inTurns(page).slice(0, most);
      all.push({ endpoint, leased, most, events, isFull, isCut: isFull && limit < pageSizeOf(want) });
    }
  }
  return all;
}

function freeOf({ event, size, state, attempts, orderingKey }: Standing): Free {
  return { event, size, isUntried: state === State.fresh && attempts === 0 && orderingKey === null };
}

/** What each may lease. One that needs more than its share of the round's rows is left out. */
export async function selectDue(
  tx: Transaction,
  wants: Want[],
  recent: RecentMessages,
  now: number,
): Promise<Map<Key, Selection>> {
  const selections = new Map<Key, Selection>();
  const unknown: Candidates[] = [];
  const keys: DeliveryKey[] = [];
  for (const candidates of await findCandidates(tx, wants, now)) {
    const { endpoint, events, most, isCut } = candidates;
    if (isCut && events.length < most) continue;
    const free = endpoint.settings.ordered ? undefined : recent.describe(endpoint.key, events);
    if (free) selections.set(endpoint.key, { free, followers: [], isPartial: false });
    else {
      unknown.push(candidates);
      for (const event of events) keys.push({ event, endpoint: endpoint.key });
    }
  }
  const standings = await findStandings(tx, keys);
  for (const candidates of unknown) {
    const { endpoint, events, most, isCut } = candidates;
    const found = standings.get(endpoint.key);
    const selection = await selectFrom(
      tx,
      candidates,
      events.flatMap((event) => found?.get(event) ?? []),
    );
    if (!isCut || selection.free.length === most) selections.set(endpoint.key, selection);
  }
  return selections;
}

async function selectFrom(
  tx: Transaction,
  { endpoint, leased, most, isFull }: Candidates,
  rows: Standing[],
): Promise<Selection> {
  if (!endpoint.settings.ordered) return { free: rows.map(freeOf), followers: [], isPartial: false };
  // Another node may have committed an earlier one of a leased delivery's key late.
  const busy = new Set(leased.length > 0 && rows.length > 0 ? await readLines(tx, endpoint.key, leased) : []);
  const heads = rows.filter(({ follows, orderingKey }) => !follows && (orderingKey === null || !busy.has(orderingKey)));
  const free = heads.slice(0, most).map(freeOf);
  const followers = rows.filter((row) => row.follows);
  return { free, followers, isPartial: isFull && followers.length > 0 && free.length < most };
}

/** The one delivery that an open circuit lets through, if it is time for one. */
export async function selectProbe(
  tx: Transaction,
  { endpoint, leased }: Want,
  circuit: Readonly<Circuit>,
  now: number,
): Promise<Selection> {
  const finder = new ProbeFinder(endpoint.key, circuit, new Set(leased), (work) => work(tx));
  finder.noteRequest();
  const requested = await finder.findRequested();
  const scheduled = async () => (circuit.state(now) === 'half_open' ? finder.findScheduled() : undefined);
  const row = requested && !requested.ahead ? requested : await scheduled();
  const free = row && !leased.includes(row.event) ? [{ event: row.event, size: row.size, isUntried: false }] : [];
  return { free, followers: [], isPartial: false };
}
