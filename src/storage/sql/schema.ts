import type { Generated } from 'kysely';
import type { DeadReason } from '../../common/dead-reasons.js';
import type { Key } from '../../common/keys.js';

/** Where a delivery stands. `fresh`, `retrying` and `blocked` (behind another of its ordering key) all show as `pending`. */
export const State = { delivered: 0, fresh: 1, retrying: 2, blocked: 3, dead: 4, cancelled: 5 } as const;
export type State = (typeof State)[keyof typeof State];

export const PENDING_STATES: State[] = [State.fresh, State.retrying, State.blocked];

export function isPending(state: State): boolean {
  return state >= State.fresh && state <= State.blocked;
}

export type { DeadReason };

/** What a wake-up asks of its lane, besides looking for work. Each includes those before it. */
export const WakeReason = { work: 0, probe: 1, liftHold: 2, passedTest: 3 } as const;
export type WakeReason = (typeof WakeReason)[keyof typeof WakeReason];

/** The tenant of an erased tenant's endpoints, whose rows stay so that every node learns that they are gone. */
export const ERASED_TENANT = '';

export interface EndpointRow {
  key: Key;
  tenant: string;
  /** A deleted endpoint's row stays, without its secrets, so that every node learns of the deletion. */
  status: 'active' | 'paused' | 'disabled' | 'deleted';
  /** The value of the counter `routing_version` at its last change. */
  version: number;
  /** JSON. */
  settings: string;
  /** Sealed JSON. */
  secrets: string | null;
  disabled_at: number | null;
  disabled_reason: string | null;
  updated_at: number;
  /** JSON: the requirements that a node must meet to serve it, if there are any. */
  requires?: string | null;
  /** When it last stopped being disabled. Like `locks`, it is null or missing until a change sets it. */
  enabled_at?: number | null;
  /** JSON: the `Locks` that admin keys have set. */
  locks?: string | null;
  /** Unique among its tenant's endpoints that have not been deleted. */
  uid?: string | null;
  /** JSON. */
  metadata?: string | null;
  /** The id that it had at Svix. */
  imported_id?: string | null;
  /** JSON: what only Svix's API shows. */
  svix_notes?: string | null;
}

/** A tenant as Svix's API names it. */
export interface ApplicationRow {
  key: Key;
  id: string;
  uid: string | null;
  tenant: string;
  created_at: number;
  updated_at: number;
}

export interface EventRow {
  key: Key;
  tenant: string;
  type: string;
  idempotency_key: string | null;
  ordering_key: string | null;
  data: Buffer;
  /** See `NewEvent`. */
  attributes?: string | null;
}

export interface DeliveryTable {
  event: Key;
  endpoint: Key;
  tenant: string;
  state: State;
  attempt_count: Generated<number>;
  /** Attempts made before the last replay, which do not count against the present set. */
  attempts_before: Generated<number>;
  /** Set while `retrying`. */
  due_at: number | null;
  ended_at: number | null;
  /** Its ordering key, and its place in that key's queue. Set only while it is pending for an ordered endpoint. */
  line: string | null;
  place: number | null;
  last_response_code: number | null;
  last_error: string | null;
  reason: DeadReason | null;
  /** The record of a first attempt that succeeded. All other attempts are rows of `attempts`. */
  first_attempt: string | null;
}

export interface NodeRow {
  id: string;
  slot: number;
  /** Raised after a write whose outcome is unknown, which keeps that write from landing later. */
  epoch: number;
  role: string;
  host: string;
  draining: 0 | 1;
  started_at: number;
  expires_at: number;
  /** JSON: the requirements that it meets. Null for a node of release 0.1.0, which knows of none. */
  serves: string | null;
}

/** What an endpoint's attempts have come to. */
export interface HealthColumns {
  /** Attempts that have failed in a row, counted until it is failing. */
  failures: number;
  failing_since: number | null;
  last_success_at: number | null;
  /** The type of the event that succeeded then. */
  last_success_type: string | null;
}

/** Only a pull endpoint's lane has these. */
export interface PullColumns {
  /** Up to 10 s behind. */
  pulled_at?: number | null;
  /** JSON: see `Leases`. */
  pull_leases?: string | null;
  /** JSON: a list of `PullTest`. */
  pull_tests?: string | null;
}

export interface LaneTable extends HealthColumns, PullColumns {
  endpoint: Key;
  node: string | null;
  /** While it has no node: when it next needs one. */
  due_at: number | null;
  /** No request of its former owner started after this. */
  active_until: number | null;
  circuit_opened_at: number | null;
  /** JSON: the rest of its circuit, and its hold. */
  condition: string | null;
  /** JSON: what the circuit knows besides its `condition`. */
  circuit_notes: string | null;
  /** Names the incident that `endpoint.failing` was published for, until `endpoint.healthy` is. */
  failing_incident: number | null;
}

export interface TaskRow {
  key: Key;
  kind: string;
  tenant: string | null;
  /** JSON: what to do, and how far it has come. */
  progress: string;
  done: number;
  total: number | null;
  finished_at: number | null;
}

export interface DescribedTypeRow extends Record<'validate' | 'deprecated' | 'archived' | 'has_schema', 0 | 1> {
  type: string;
  example_count: number;
  /** In bytes. */
  size: number;
  /** Of all but its type and times. */
  digest: string;
  created_at: number;
  updated_at: number;
  description: string;
  /** JSON, as are the two after it. */
  attributes: string | null;
  schema: string | null;
  examples: string;
}

export interface RollupRow {
  /** How many milliseconds from `at` it sums. The one row with the span 0 sums all time. */
  span: number;
  at: number;
  /** JSON. */
  counts: string;
}

export interface DeadLetterGroupRow {
  endpoint: Key;
  reason: DeadReason;
  count: number;
  last_error: string | null;
}

/** Dead letters of one endpoint that have not been reported yet. With a count of 0 it only keeps the next one waiting. */
export interface NoticeRow {
  endpoint: Key;
  count: number;
  due_at: number;
}

/** An API key, a portal token, or a pull token, which has the key of its endpoint. */
export interface CredentialRow {
  key: Key;
  /** SHA-256 of the token, which is itself never stored. */
  digest: string;
  /** Release 0.1.0 allows a role that it does not know nothing. */
  role: 'admin' | 'publish' | 'read' | 'portal' | 'portal_read' | 'pull';
  tenant: string | null;
  name: string;
  /** The token's last characters, by which people tell keys apart. */
  hint: string;
  /** Set for portal tokens alone. */
  expires_at: number | null;
  /** The stored key that made this portal token, without which it does not work. */
  issuer: Key | null;
  /** JSON: the flags by which a portal token sees event types that others do not. */
  feature_flags?: string | null;
}

/** A call that came with an `Idempotency-Key`, from when it begins. */
export interface AnswerRow {
  /** Of the try that holds it. */
  key: Key;
  /** A digest of the caller and its `Idempotency-Key`. */
  name: string;
  /** The caller's stored key, or the one that made its portal token. */
  credential: Key | null;
  /** Whom the answer is about. */
  tenant: string | null;
  /** The node that is carrying it out, until the answer is final. */
  node: string | null;
  /** Sealed JSON: a digest of the request, and the answer once the change has been made. */
  sealed: string;
  is_answered: 0 | 1;
  /** What it takes of the room that a tenant's portal tokens have. 0 for other callers. */
  portal_bytes: number;
  expires_at: number;
}

/** A feature adds its own tables. */
export interface Schema {
  migrations: { version: number; name: string };
  meta: { name: string; value: string };
  sequences: { name: 'routing_version' | 'place'; value: number };
  endpoints: EndpointRow;
  applications: ApplicationRow;
  events: EventRow;
  deliveries: DeliveryTable;
  /** `precedes` is set for a probe that failed: the number of the attempt that was still to come. */
  attempts: { event: Key; endpoint: Key; number: number; record: string; precedes: number | null };
  nodes: NodeRow;
  /** Every requirement that anything has been stored under. */
  requirements: { name: string };
  leases: { name: string; node: string };
  lanes: Omit<LaneTable, 'failures'> & { failures: Generated<number> };
  wakeups: { endpoint: Key; nudge: WakeReason; created_at: number };
  tasks: TaskRow;
  /** One row a commit, only ever inserted, so that commits never wait for each other. `counts` is a `Tally`. */
  tallies: { id: Generated<number>; at: number; counts: string };
  rollups: RollupRow;
  dead_letter_groups: DeadLetterGroupRow;
  dead_letter_notices: NoticeRow;
  described_types: DescribedTypeRow;
  event_types: { tenant: string; type: string; seen_at: number };
  credentials: CredentialRow;
  answers: AnswerRow;
}
