import type { Random } from '../../common/clock.js';
import { type DeliveryKey, deliveryId, endpointId, type Key, timeOf } from '../../common/keys.js';
import type { Outcome } from '../../destinations/destination.js';
import { withoutQuotes } from '../../destinations/failure-codes.js';
import type { RetryPolicy } from '../../endpoints/fields.js';
import type { Result } from '../../events/result-queue.js';
import type { Tally } from '../../events/tally.js';
import type { Platform } from '../../runtime/platform.js';
import { type DeadReason, State } from '../../storage/sql/schema.js';
import type { PendingDelivery } from '../lane/backlog.js';
import { type Attempt, recordOf } from './attempt.js';
import { backoffMs } from './backoff.js';

/** What becomes of a delivery. */
export interface NextState {
  state: State;
  dueAt: number | null;
  reason: DeadReason | null;
}

export const BLOCKED: NextState = { state: State.blocked, dueAt: null, reason: null };
export const CANCELLED: NextState = { state: State.cancelled, dueAt: null, reason: null };
export const DELIVERED: NextState = { state: State.delivered, dueAt: null, reason: null };

/** A delivery that has failed this many times is worth a report. */
const OFTEN = 4;

export function retryAt(dueAt: number): NextState {
  return { state: State.retrying, dueAt, reason: null };
}

export const TRANSFORM_FAILED = dead('transform_failed');

function dead(reason: DeadReason): NextState {
  return { state: State.dead, dueAt: null, reason };
}

/** Decides whether and when a delivery is tried again. `attempt` counts from 1, since the publish or the last replay. */
export function stateAfter(
  outcome: Outcome,
  attempt: number,
  policy: RetryPolicy,
  now: number,
  random: Random,
): NextState {
  if (outcome.kind === 'done') return DELIVERED;
  // Disabling the endpoint ends it. If that finds the URL changed, it goes to the new one.
  if (outcome.kind === 'gone') return retryAt(now);
  if (outcome.isUnfit) return dead('message_refused');
  if (outcome.kind === 'refused' || outcome.isFinal) return dead('gave_up_on_status');
  if (attempt >= policy.max_attempts) return dead('attempts_exhausted');
  return retryAt(now + Math.max(backoffMs(policy, attempt, random), outcome.waitMs ?? 0));
}

/** A delivery's next state on its way to the database. It keeps no payload alive. */
export class DeliveryResult implements Result {
  readonly event: Key;
  readonly wasState: State;
  readonly wasAttempts: number;
  readonly orderingKey: string | null;
  readonly state: State;
  readonly dueAt: number | null;
  readonly reason: DeadReason | null;
  readonly record: string | null;
  readonly responseCode: number | null;
  readonly error: string | null;
  /** With this one, since the publish or the last replay. */
  private readonly setAttempts: number;
  private readonly startedAt: number;
  private readonly durationMs: number;

  constructor(
    readonly endpoint: Key,
    delivery: Pick<PendingDelivery, 'event' | 'state' | 'attempts' | 'attemptsBefore' | 'orderingKey'>,
    next: NextState,
    attempt: Attempt | null,
    private readonly lane: { settled(result: DeliveryResult): void },
  ) {
    this.event = delivery.event;
    this.wasState = delivery.state;
    this.wasAttempts = delivery.attempts;
    this.orderingKey = delivery.orderingKey;
    this.state = next.state;
    this.dueAt = next.dueAt;
    this.reason = next.reason;
    this.record = attempt && (attempt.record ?? recordOf(attempt));
    this.responseCode = attempt?.receipt.status ?? null;
    this.error = attempt?.outcome.error ?? null;
    this.setAttempts = delivery.attempts - delivery.attemptsBefore + 1;
    this.startedAt = attempt?.startedAt ?? 0;
    this.durationMs = attempt?.durationMs ?? 0;
  }

  count(tally: Tally): void {
    if (this.record !== null) tally.addAttempt(this.endpoint, this.durationMs, this.state === State.delivered);
    if (this.reason) tally.addDeadLetters(this.endpoint, this.reason, 1, withoutQuotes(this.error));
    if (this.state === State.cancelled) tally.changePending(this.endpoint, -1);
    if (this.state === State.delivered)
      tally.addDelivered(this.endpoint, Math.max(0, this.startedAt + this.durationMs - timeOf(this.event)));
    if (this.record !== null && (this.reason || this.setAttempts >= OFTEN)) this.noteAttempt(tally);
  }

  private noteAttempt(tally: Tally): void {
    const isDelivered = this.state === State.delivered;
    const isTurn = isDelivered ? this.setAttempts > OFTEN : this.setAttempts === OFTEN;
    if (!this.reason && !isTurn) return;
    const { event, endpoint, startedAt: at, responseCode: code } = this;
    const kind = this.reason ? 'exhausted' : isDelivered ? 'recovered' : 'failing';
    tally.notable ??= [];
    tally.notable.push({ kind, event, endpoint, number: this.wasAttempts + 1, at, code });
  }

  onSettled(): void {
    this.lane.settled(this);
  }
}

/** The ids that lead from a log line to its delivery. No URL: it may hold a token. */
export function logFields({ eventIds }: Platform, key: DeliveryKey, tenant: string): object {
  return {
    delivery_id: deliveryId(key),
    event_id: eventIds.format(key.event),
    endpoint_id: endpointId(key.endpoint),
    tenant,
  };
}

export function logDeadLetter(
  platform: Platform,
  key: DeliveryKey,
  tenant: string,
  reason: DeadReason,
  error: string | null,
): void {
  platform.log.error(
    {
      ...logFields(platform, key, tenant),
      reason,
      last_error: reason === 'transform_failed' ? withoutQuotes(error) : error,
    },
    'dead letter',
  );
}
