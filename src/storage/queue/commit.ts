import type { Key } from '../../common/keys.js';
import { type DeadReason, State } from '../sql/schema.js';

/** A node's right to write to its lanes. It holds while the node's row exists with this epoch. */
export interface Fence {
  node: string;
  epoch: number;
}

export interface NewEvent {
  tenant: string;
  type: string;
  idempotencyKey: string | null;
  orderingKey: string | null;
  /** Valid JSON. */
  data: Buffer;
  /** A JSON object of facts that travel beside the payload: see `common/attributes.ts`. */
  attributes?: string | null;
}

/** A change to a pending delivery, made by its lane's owner: usually the result of an attempt. */
export interface Settlement {
  event: Key;
  endpoint: Key;
  /** It applies only if the delivery still has the state and count that were read. */
  wasState: State;
  wasAttempts: number;
  orderingKey: string | null;
  state: State;
  dueAt: number | null;
  reason: DeadReason | null;
  /** The attempt to add to the log. Without one, the count and the last result stay as they are. */
  record: string | null;
  responseCode: number | null;
  error: string | null;
}

export interface Commit {
  now: number;
  fence: Fence | null;
  /** The events were routed by endpoints as they stood at this version. */
  routingVersion: number;
  keys: Key[];
  events: NewEvent[];
  /** Parallel lists, an entry for each delivery. `events` are indexes into the list above. */
  deliveries: { events: number[]; endpoints: Key[]; orderingKeys: (string | null)[] };
  wakeups: Key[];
  settlements: Settlement[];
  tally: string | null;
}

/**
 * Anything but `committed` means that nothing was written:
 * - `fenced`: the fence no longer holds
 * - `stale_routes`: an endpoint of one of these tenants has changed
 * - `key_taken`: an event with one of these idempotency keys exists
 * - `outdated`: a settled delivery is no longer as it was read
 * - `busy`: another transaction holds a row that this one needs
 */
export type Verdict = 'committed' | 'fenced' | 'stale_routes' | 'key_taken' | 'outdated' | 'busy';

/** The events of the pending deliveries of its key before this one, the nearest `MOST_AHEAD` at most, with commas between. */
export type Ahead = string | null;
export const MOST_AHEAD = 24;

export interface CommitResult {
  verdict: Verdict;
  /** The newest routing version, which confirms a cache that has it. */
  routingVersion: number;
  /** Endpoints at which a blocked delivery has come to the head of its key's queue. */
  unblocked: Key[];
  /** For each new delivery. Empty without order, or without a fence. */
  ahead: Ahead[];
}

export function withoutWrites(verdict: Verdict, routingVersion: number): CommitResult {
  return { verdict, routingVersion, unblocked: [], ahead: [] };
}

/** A delivery's place in its key's queue is a sequence number times this, plus the index of its event in the commit. */
export const PLACES_PER_COMMIT = 65_536;
/** A longer record of a first attempt gets its own row, which keeps the rows of deliveries small. */
const INLINE_RECORD_LENGTH = 512;

/** A commit as lists of plain values, which cross to a thread or a server far more cheaply than objects. */
export interface CommitColumns extends Omit<Commit, 'keys' | 'events' | 'deliveries' | 'settlements'> {
  keys: BigInt64Array;
  events: Columns<Required<Omit<NewEvent, 'data'>>> & { size: number[] };
  /** The data of all events, end to end, in memory that nothing else shares. */
  data: Uint8Array;
  deliveries: Omit<Commit['deliveries'], 'endpoints'> & { endpoints: BigInt64Array };
  /** An attempt's record is either in `firstAttempt`, for the delivery's own row, or in `record`. */
  settlements: Columns<Omit<Settlement, 'event' | 'endpoint'> & { isAttempt: number; firstAttempt: string | null }> & {
    event: BigInt64Array;
    endpoint: BigInt64Array;
  };
}

type Columns<T> = { [Field in keyof T]: T[Field][] };

/** Not `map`, whose arrays may have holes as far as V8 knows, and so take thrice as long to cross to a thread. */
function column<Row, Value>(rows: Row[], pick: (row: Row) => Value): Value[] {
  const values: Value[] = [];
  for (const row of rows) values.push(pick(row));
  return values;
}

function keyColumn<Row>(rows: Row[], pick: (row: Row) => Key): BigInt64Array {
  const keys = new BigInt64Array(rows.length);
  for (let index = 0; index < rows.length; index++) keys[index] = BigInt(pick(rows[index] as Row));
  return keys;
}

function isInline({ wasAttempts, state, record }: Settlement): boolean {
  return wasAttempts === 0 && state === State.delivered && (record?.length ?? 0) <= INLINE_RECORD_LENGTH;
}

export function toColumns(commit: Commit): CommitColumns {
  const { keys, events, deliveries, settlements } = commit;
  const size = column(events, (event) => event.data.length);
  const data = Buffer.allocUnsafeSlow(size.reduce((sum, bytes) => sum + bytes, 0));
  let offset = 0;
  for (const event of events) {
    data.set(event.data, offset);
    offset += event.data.length;
  }
  return {
    data,
    ...commit,
    keys: keyColumn(keys, String),
    deliveries: { ...deliveries, endpoints: keyColumn(deliveries.endpoints, String) },
    events: {
      tenant: column(events, (event) => event.tenant),
      type: column(events, (event) => event.type),
      idempotencyKey: column(events, (event) => event.idempotencyKey),
      orderingKey: column(events, (event) => event.orderingKey),
      // Empty if no event has any.
      attributes: events.some((event) => event.attributes) ? column(events, (event) => event.attributes ?? null) : [],
      size,
    },
    settlements: {
      event: keyColumn(settlements, (settlement) => settlement.event),
      endpoint: keyColumn(settlements, (settlement) => settlement.endpoint),
      wasState: column(settlements, (settlement) => settlement.wasState),
      wasAttempts: column(settlements, (settlement) => settlement.wasAttempts),
      orderingKey: column(settlements, (settlement) => settlement.orderingKey),
      state: column(settlements, (settlement) => settlement.state),
      dueAt: column(settlements, (settlement) => settlement.dueAt),
      reason: column(settlements, (settlement) => settlement.reason),
      isAttempt: column(settlements, (settlement) => Number(settlement.record !== null)),
      firstAttempt: column(settlements, (settlement) => (isInline(settlement) ? settlement.record : null)),
      record: column(settlements, (settlement) => (isInline(settlement) ? null : settlement.record)),
      responseCode: column(settlements, (settlement) => settlement.responseCode),
      error: column(settlements, (settlement) => settlement.error),
    },
  };
}
