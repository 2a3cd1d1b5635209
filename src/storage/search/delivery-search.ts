import { type Selectable, type SqlBool, sql } from 'kysely';
import { type DeliveryKey, FIRST_KEY, type Key } from '../../common/keys.js';
import { tenantOfEndpoint } from '../endpoint-store.js';
import type { Database, Session } from '../sql/database.js';
import { IS_TROUBLED, IS_UNDELIVERED, inIndexOrder, isStateByEndpoint, newestFirstByIndex } from '../sql/indexes.js';
import type { Rows } from '../sql/query-builder.js';
import { merged, type Position, type Stretch, scan, type Walk, WINDOW } from '../sql/scan.js';
import { type DeadReason, type DeliveryTable, PENDING_STATES, State } from '../sql/schema.js';
import { type Events, eventsWith, keyAbove, lowestKey, type TimeRange, windowEnd } from './event-store.js';

export interface DeliveryFilter extends TimeRange {
  tenant?: string;
  endpoint?: Key;
  event?: Key;
  type?: string;
  states?: State[];
  reason?: DeadReason;
}

export type DeliveryRow = Selectable<DeliveryTable> & { type: string };

type Deliveries = Rows<'deliveries'>;

const IN_ORDER_OF_LIFE = [State.blocked, State.fresh, State.retrying, State.delivered, State.dead, State.cancelled];

/**
 * Each state is read by a statement of its own. In this order, a delivery that moves on meanwhile is still found. The
 * pending states are then read again, for one that has moved back, as by a replay.
 */
export function readingOrder(states: State[]): State[] {
  const first = IN_ORDER_OF_LIFE.filter((state) => states.includes(state));
  return [...first, ...first.slice(0, -1).filter((state) => PENDING_STATES.some((pending) => pending === state))];
}

export function positionOf({ event, endpoint }: DeliveryKey): Position {
  return event + endpoint;
}

function keyAt(position: Position): DeliveryKey {
  return { event: position.slice(0, FIRST_KEY.length), endpoint: position.slice(FIRST_KEY.length) };
}

function newestFirst(deliveries: Deliveries): Deliveries {
  return deliveries.orderBy('event', 'desc').orderBy('endpoint', 'desc');
}

/** Finds the matches in a window over `source`, which has been narrowed to what lies below the cursor. */
async function examine(
  { db }: Session,
  source: Deliveries,
  filter: DeliveryFilter,
  wanted: number,
): Promise<Stretch<DeliveryRow>> {
  const typeOf = db.selectFrom('events').select('type').where(sql<SqlBool>`key = recent.event`).$asScalar();
  // Most pages fill at once, so a small window is tried first.
  for (const size of [wanted, WINDOW]) {
    let query = db.selectFrom(source.selectAll('deliveries').limit(size).as('recent')).selectAll();
    for (const column of ['tenant', 'endpoint', 'event', 'reason'] as const) {
      if (filter[column] !== undefined) query = query.where(column, '=', filter[column]);
    }
    if (filter.states) query = query.where('state', 'in', filter.states);
    if (filter.type !== undefined) query = query.where(typeOf, '=', filter.type);
    const page = query.orderBy('event', 'desc').orderBy('endpoint', 'desc').limit(wanted).as('recent');
    const rows = await db.selectFrom(page).selectAll().select(typeOf.as('type')).execute();
    rows.sort((a, b) => (positionOf(a) < positionOf(b) ? 1 : -1));
    if (rows.length === wanted) return { rows, reached: positionOf(rows[wanted - 1] as DeliveryRow) };
    const last = source.select(['event', 'endpoint']).offset(size - 1);
    const end = await last.limit(1).executeTakeFirst();
    if (!end || size >= WINDOW) return { rows, reached: end ? positionOf(end) : null };
  }
  return { rows: [], reached: null };
}

function below(deliveries: Deliveries, before: Position, filter: DeliveryFilter): Deliveries {
  const { event, endpoint } = keyAt(before);
  return deliveries
    .where(sql<SqlBool>`(event, endpoint) < (cast(${event} as bigint), cast(${endpoint} as bigint))`)
    .where('event', '>=', lowestKey(filter));
}

function walkIndex(session: Session, source: Deliveries, filter: DeliveryFilter): Walk<DeliveryRow> {
  return (before, wanted) => examine(session, newestFirst(below(source, before, filter)), filter, wanted);
}

function walkEndpoint(session: Session, source: Deliveries, endpoint: Key, filter: DeliveryFilter): Walk<DeliveryRow> {
  return (before, wanted) => {
    const cursor = keyAt(before);
    const range = source
      .where('endpoint', '=', endpoint)
      .where('event', endpoint < cursor.endpoint ? '<=' : '<', cursor.event)
      .where('event', '>=', lowestKey(filter));
    return examine(session, range.orderBy('event', newestFirstByIndex), filter, wanted);
  };
}

/** Deliveries have no index by tenant or type: their events' indexes serve. */
function walkEvents(session: Session, events: Events, filter: DeliveryFilter): Walk<DeliveryRow> {
  return async (before, wanted) => {
    const range = events.where('key', '<=', keyAt(before).event).where('key', '>=', lowestKey(filter));
    const keys = range.select('key').limit(WINDOW);
    // As a join, PostgreSQL may walk all the deliveries that lie between these events.
    const isOfThese =
      session.dialect === 'postgres' ? sql<SqlBool>`event = any(array${keys})` : sql<SqlBool>`event in ${keys}`;
    const source = session.db.selectFrom('deliveries').where(isOfThese);
    const { rows, reached } = await walkIndex(session, source, filter)(before, wanted);
    const end = reached ? null : await windowEnd(range);
    return { rows, reached: reached ?? (end && end + FIRST_KEY) };
  };
}

function chooseWalks(session: Session, filter: DeliveryFilter): Walk<DeliveryRow>[] {
  const { tenant, endpoint, event, type, states = Object.values(State) } = filter;
  const all: Deliveries = session.db.selectFrom('deliveries');
  if (event !== undefined) return [walkIndex(session, all.where('event', '=', event), filter)];

  const walks: Walk<DeliveryRow>[] = [];
  const byState = (walkOf: (source: Deliveries, state: State) => Walk<DeliveryRow>): Walk<DeliveryRow> =>
    merged(
      readingOrder(states).map((state) => walkOf(all.where('state', '=', state), state)),
      positionOf,
    );
  if (endpoint !== undefined) {
    walks.push(byState((_, state) => walkEndpoint(session, all.where(isStateByEndpoint(state)), endpoint, filter)));
  } else if (!states.includes(State.delivered)) {
    const narrowed = (source: Deliveries, state: State): Deliveries =>
      tenant === undefined || state === State.fresh
        ? source.where(IS_UNDELIVERED)
        : source.where(IS_TROUBLED).where('tenant', '=', tenant);
    walks.push(byState((source, state) => walkIndex(session, narrowed(source, state), filter)));
  }
  if (type !== undefined) walks.push(walkEvents(session, eventsWith(session, 'type', type), filter));
  if (tenant !== undefined && endpoint === undefined) {
    walks.push(walkEvents(session, eventsWith(session, 'tenant', tenant), filter));
  }
  return walks.length > 0 ? walks : [walkIndex(session, all, filter)];
}

/** Then nothing matches, and the cursor of an empty page would tell one tenant of another's deliveries. */
async function asksForAnothersEndpoint(session: Session, { tenant, endpoint }: DeliveryFilter): Promise<boolean> {
  if (tenant === undefined || endpoint === undefined) return false;
  return ((await tenantOfEndpoint(session, endpoint)) ?? tenant) !== tenant;
}

export async function listDeliveries(
  session: Session & Pick<Database, 'clock'>,
  filter: DeliveryFilter,
  before: Position | undefined,
  limit: number,
): Promise<Stretch<DeliveryRow>> {
  const top = keyAbove(filter) + FIRST_KEY;
  if (await asksForAnothersEndpoint(session, filter)) return { rows: [], reached: null };
  const start = before && before < top ? before : top;
  // Given bounds that contradict each other, PostgreSQL walks the rest of the index.
  if (filter.event !== undefined && start < filter.event) return { rows: [], reached: null };
  return inIndexOrder(session, (pinned) => scan(session.clock, chooseWalks(pinned, filter), positionOf, start, limit));
}
