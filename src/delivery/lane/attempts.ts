import { isoTime, SECOND } from '../../common/clock.js';
import { SurehookError } from '../../common/errors.js';
import { Fifo } from '../../common/flow/queues.js';
import { type Key, timeOf } from '../../common/keys.js';
import { merged } from '../../common/merged.js';
import type { Outgoing } from '../../destinations/destination.js';
import type { ScriptResult, Transformed } from '../../destinations/transform/job.js';
import type { Configuration } from '../../endpoints/changes.js';
import { differInAccess } from '../../endpoints/credentials.js';
import type { Message } from '../../events/message.js';
import { saveProbe } from '../../storage/queue/delivery-store.js';
import { type Attempt, recordOf } from '../attempt/attempt.js';
import { traceAttempt } from '../attempt/attempt-span.js';
import { Batch } from '../attempt/batch.js';
import {
  CANCELLED,
  logFields,
  type NextState,
  retryAt,
  stateAfter,
  TRANSFORM_FAILED,
} from '../attempt/delivery-result.js';
import { Target } from '../attempt/target.js';
import { jobOf, unsent } from '../attempt/transformation.js';
import { Cooldown } from '../own-failures.js';
import { Share } from '../scheduler.js';
import { HUGE_BYTES } from '../shared-reads.js';
import type { Backlog, PendingDelivery } from './backlog.js';
import type { Batcher } from './batcher.js';
import type { EndpointHealth } from './endpoint-health.js';
import type { LaneContext, LaneLink, LaneState } from './lane-context.js';

/** A lane with requests in flight counts as stuck once it has had no answer for this long. */
const PATIENCE_MS = 2 * SECOND;
/** A delivery whose request cannot be built waits as long as it is old, within these. */
const REBUILD_MS = { least: SECOND, most: 30 * SECOND };
/** Bounds the work for many such deliveries, and hardly delays the others. */
const COOLDOWN_AFTER_BUILD_MS = 20;
const COOLDOWN_WITHOUT_ROOM_MS = 250;

interface SendingLane extends LaneLink {
  readonly batcher: Batcher;
  state(now: number): LaneState;
  isCancelled(event: Key): boolean;
  settle(delivery: PendingDelivery, next: NextState, attempt: Attempt | null): void;
}

/** One lane's attempts in flight: their limits, sending them, and what follows from their outcomes. */
export class Attempts {
  lastStartAt = 0;
  private count = 0;
  /** Of those, how many wait for their script. The rate limit keeps a place for each. */
  private transforming = 0;
  /** What its script made last. Room for as much is taken first, so that no script runs only to find none. */
  private madeBytes = 0;
  private probe: PendingDelivery | null = null;
  private answeredAt = -Infinity;
  private hasTimedOut = false;
  private target: Target | undefined;
  private rate: RateWindow | undefined;
  /** Only after a failure of the node's own, until a request gets through. */
  private cooldown: Cooldown | undefined;

  constructor(
    private readonly context: LaneContext,
    private readonly lane: SendingLane,
    private readonly backlog: Pick<Backlog, 'putBack'>,
    private readonly health: Readonly<EndpointHealth>,
    /** Until when a former owner may have started requests. */
    private readonly formerlyActiveUntil: number | null,
  ) {}

  get isProbing(): boolean {
    return this.probe !== null;
  }

  get hasRoom(): boolean {
    const { max_concurrency, rate_limit } = this.lane.endpoint.settings;
    if (rate_limit !== null && this.transforming >= rate_limit) return false;
    return this.count < max_concurrency && this.count < this.health.circuit.window;
  }

  get isMoving(): boolean {
    return (
      !this.hasTimedOut && (this.count === 0 || this.context.platform.clock.monotonic() - this.answeredAt < PATIENCE_MS)
    );
  }

  /** How much of its tenant's capacity the lane may fill. */
  get share(): Share {
    return !this.isMoving ? Share.stuck : this.count === 0 ? Share.first : Share.moving;
  }

  /** The endpoint has changed. */
  retarget(): void {
    this.target?.destination.close?.();
    this.target = undefined;
    this.madeBytes = 0;
    this.probe = null;
  }

  /** Until the next request may start. */
  waitMs(): number {
    return Math.max(this.cooldown?.leftMs ?? 0, this.rateWaitMs(this.transforming));
  }

  private rateWaitMs(placesKept = 0): number {
    const limit = this.lane.endpoint.settings.rate_limit;
    if (limit === null) return 0;
    const { clock } = this.context.platform;
    this.rate ??= new RateWindow(clock.monotonic() - (clock.now() - (this.formerlyActiveUntil ?? 0)));
    return this.rate.waitMs(Math.max(1, limit - placesKept), clock.monotonic());
  }

  /** The bytes to take of the node's capacity for a request. */
  bytesFor(delivery: PendingDelivery): number {
    return Math.max(delivery.size, this.madeBytes);
  }

  /** Call it with that capacity taken. It is given back when the attempt ends. */
  start(delivery: PendingDelivery): void {
    const { tenant } = this.lane.endpoint;
    delivery.size = this.bytesFor(delivery);
    this.count++;
    if (this.health.circuit.isOpen) this.probe = delivery;
    if (delivery.message && delivery.size < HUGE_BYTES) this.proceed(delivery, delivery.message, tenant);
    else void this.readAndSend(delivery, tenant);
  }

  /** `tenant` is as it was at the start: an erasure changes the endpoint's. */
  private end(delivery: PendingDelivery, tenant: string): void {
    this.count--;
    if (this.probe === delivery) this.probe = null;
    this.context.scheduler.giveBack(tenant, delivery.size);
    this.lane.advance();
  }

  /** Whether a delivery that had to wait for its payload or its script is still to go. */
  private isStillWanted(delivery: PendingDelivery): boolean {
    const { lane } = this;
    const { clock, membership } = this.context.platform;
    if (membership.id !== lane.node || lane.isCancelled(delivery.event)) return false;
    const isStillProbe = this.probe === delivery && lane.tenure === 'owned' && lane.endpoint.status === 'active';
    return isStillProbe || lane.state(clock.now()) === 'sending';
  }

  private async readAndSend(delivery: PendingDelivery, tenant: string): Promise<void> {
    const { context } = this;
    try {
      const message = await (delivery instanceof Batch
        ? this.lane.batcher.complete(delivery)
        : context.largePayloads.read(delivery, tenant));
      // A script that has taken the batch's place meanwhile must not be given an array.
      const isOutdated = delivery instanceof Batch && !this.lane.endpoint.settings.batch;
      if (message && !isOutdated && this.isStillWanted(delivery) && this.rateWaitMs() <= 0)
        return this.proceed(delivery, message, tenant);
    } catch (error) {
      await context.pauseAfter(error);
    }
    this.backlog.putBack(delivery);
    this.end(delivery, tenant);
  }

  private proceed(delivery: PendingDelivery, message: Message, tenant: string): void {
    const { script } = this.lane.endpoint;
    if (script === null) this.send(delivery, message, tenant);
    else void this.transformAndSend(delivery, message, tenant, script);
  }

  private async transformAndSend(
    delivery: PendingDelivery,
    message: Message,
    tenant: string,
    script: string,
  ): Promise<void> {
    const { scripts } = this.context.destinations;
    const { endpoint } = this.lane;
    const isWanted = (): boolean => this.lane.endpoint === endpoint && this.isStillWanted(delivery);
    // Runs that began together would else all be made, and thrown away, after the first has shown that they do not fit.
    const isWorthRunning = (): boolean => isWanted() && this.resize(delivery, this.bytesFor(delivery), tenant);
    let result: ScriptResult | null;
    this.transforming++;
    try {
      result = await scripts.run(tenant, jobOf(script, endpoint.key, endpoint.settings, message), isWorthRunning);
    } catch (error) {
      if (error instanceof SurehookError) this.holdBack(delivery, error.message);
      else this.putOff(delivery, error, this.probe === delivery);
      return this.end(delivery, tenant);
    } finally {
      this.transforming--;
    }
    if (!result || !isWanted()) this.backlog.putBack(delivery);
    else if (result.kind !== 'transformed') this.endUnsent(delivery, result);
    else if (this.rateWaitMs() <= 0 && this.makeRoomFor(delivery, result, tenant)) {
      this.send(delivery, message, tenant, result);
      return this.lane.advance();
    } else this.backlog.putBack(delivery);
    this.end(delivery, tenant);
  }

  /** The node's capacity was taken for the event, of which a script may have made something far larger. */
  private makeRoomFor(delivery: PendingDelivery, { body, headers }: Transformed, tenant: string): boolean {
    this.madeBytes = headers.reduce((sum, [, value]) => sum + value.length, Buffer.byteLength(body));
    return this.resize(delivery, this.madeBytes, tenant);
  }

  private resize(delivery: PendingDelivery, size: number, tenant: string): boolean {
    if (this.context.scheduler.resize(tenant, delivery.size, size, this.share)) {
      delivery.size = size;
      return true;
    }
    this.waitForRoom();
    return false;
  }

  private waitForRoom(): void {
    const { clock, random } = this.context.platform;
    this.cooldown ??= new Cooldown(clock, random);
    this.cooldown.takeAtLeast(COOLDOWN_WITHOUT_ROOM_MS);
  }

  private endUnsent(delivery: PendingDelivery, result: Exclude<ScriptResult, Transformed>): void {
    const { clock } = this.context.platform;
    if (result.kind === 'cancelled') {
      this.answeredAt = clock.monotonic();
      this.lane.settle(delivery, CANCELLED, null);
      return;
    }
    const [outcome, receipt] = unsent(result.error);
    const attempt = { startedAt: clock.now(), durationMs: 0, url: this.lane.endpoint.settings.url, outcome, receipt };
    this.health.observeFailedScript(attempt.startedAt);
    this.lane.settle(delivery, TRANSFORM_FAILED, attempt);
  }

  private send(delivery: PendingDelivery, message: Message, tenant: string, transformed?: Transformed): void {
    const { clock } = this.context.platform;
    const target = this.currentTarget();
    if (target instanceof Error) {
      this.context.ownFailures.note("An endpoint's secrets cannot be opened with this node's key", 0);
      void this.context.pauseAfter(target).then(() => {
        this.backlog.putBack(delivery);
        this.end(delivery, tenant);
      });
      return;
    }
    const isProbe = this.probe === delivery;
    const startedAt = clock.now();
    let outgoing: Outgoing;
    try {
      outgoing = target.prepare(message, clock.outsideNow(), transformed, delivery);
    } catch (error) {
      this.putOff(delivery, error, isProbe);
      this.end(delivery, tenant);
      return;
    }
    const endSpan = message.attributes && traceAttempt(this.context.platform.tracer, message, outgoing);
    const began = clock.monotonic();
    const { rate_limit } = target.endpoint.settings;
    const url = transformed?.url ?? target.endpoint.settings.url;
    const slot = rate_limit === null ? undefined : this.rate?.start(began);
    this.lastStartAt = startedAt;
    target.destination.send(outgoing, (outcome, receipt) => {
      const ended = clock.monotonic();
      if (slot) this.rate?.end(slot, ended);
      // By the clock unless that has stepped, so that a retry's wait counts exactly from the recorded end.
      const now = clock.now();
      const hasStepped = now < startedAt || Math.abs(now - startedAt - (ended - began)) > SECOND;
      const attempt = {
        startedAt,
        durationMs: hasStepped ? Math.round(ended - began) : now - startedAt,
        url,
        outcome,
        receipt,
      };
      if (endSpan) endSpan(target.endpoint, delivery, attempt, isProbe);
      if (this.lane.tenure !== 'abandoned') this.conclude(delivery, target, attempt, isProbe, ended, now);
      this.end(delivery, tenant);
    });
  }

  /** An error if its secrets were sealed with a key that this node lacks. */
  private currentTarget(): Target | Error {
    try {
      this.target ??= new Target(this.lane.endpoint, this.context.platform.cipher, this.context.destinations);
      return this.target;
    } catch (error) {
      return error as Error;
    }
  }

  /** The endpoint has been given another address or other credentials. */
  private hasMovedFrom(target: Target): boolean {
    if (target === this.target || this.lane.endpoint.status === 'deleted') return false;
    const current = this.currentTarget();
    const opened = ({ endpoint }: Target): Configuration => ({
      settings: endpoint.settings,
      secrets: endpoint.openSecrets(this.context.platform.cipher),
    });
    return current instanceof Target && differInAccess(opened(target), opened(current));
  }

  private conclude(
    delivery: PendingDelivery,
    target: Target,
    attempt: Attempt,
    isProbe: boolean,
    ended: number,
    now: number,
  ): void {
    const { outcome } = attempt;
    if (outcome.isPassing) {
      this.waitForRoom();
      this.backlog.putBack(delivery);
      return;
    }
    if (outcome.kind === 'own_failure') {
      this.holdBack(delivery, outcome.error as string);
      return;
    }
    this.cooldown = undefined;
    const { random } = this.context.platform;
    const hasFailed = outcome.kind !== 'done';
    const hasMoved = this.hasMovedFrom(target);
    if (delivery instanceof Batch) delivery.chooseWitness(outcome, this.health.circuit);
    if (!hasMoved) {
      this.hasTimedOut = outcome.timedOut === true;
      this.answeredAt = ended;
      this.health.observe(delivery, target.url, outcome, isProbe, now);
    }
    if (isProbe && hasFailed && (hasMoved || outcome.kind === 'outage')) {
      this.keepProbe(delivery, attempt, now);
      return;
    }
    if (delivery instanceof Batch && !(hasMoved && hasFailed)) {
      const split = !this.lane.batcher.conclude(delivery, attempt, now);
      if (hasFailed) this.logFailure(delivery, attempt, { batch_size: delivery.all.length, split });
      return;
    }
    const number = delivery.attempts - delivery.attemptsBefore + 1;
    const { retry } = this.lane.endpoint.settings;
    const next = hasMoved && hasFailed ? retryAt(now) : stateAfter(outcome, number, retry, now, random);
    if (hasFailed)
      this.logFailure(delivery, attempt, { attempt: delivery.attempts + 1, next_attempt_at: isoTime(next.dueAt) });
    this.lane.settle(delivery, next, attempt);
  }

  /** It goes into the delivery's history, and spends none of its attempts. */
  private keepProbe(delivery: PendingDelivery, attempt: Attempt, now: number): void {
    const probe = {
      event: delivery.event,
      endpoint: this.lane.endpoint.key,
      attempts: delivery.attempts,
      record: recordOf(attempt),
      responseCode: attempt.receipt.status,
      error: attempt.outcome.error,
    };
    this.logFailure(delivery, attempt, { probe: true });
    // Until it is stored it stays held, or the write could land after the delivery's next result.
    this.health.save((tx) => {
      tx.afterCommit(() => this.backlog.putBack(delivery));
      return saveProbe(tx, probe, now);
    });
  }

  /** The node lacks something that any request would need, so the whole lane waits. */
  private holdBack(delivery: PendingDelivery, cause: string): void {
    const { ownFailures, platform } = this.context;
    this.cooldown ??= new Cooldown(platform.clock, platform.random);
    this.cooldown.takeLonger();
    if (ownFailures.note(cause, this.cooldown.leftMs))
      platform.log.error({ cause }, 'cannot make requests; deliveries wait');
    this.backlog.putBack(delivery);
  }

  /** The fault may lie with this event, so it alone waits. */
  private putOff(delivery: PendingDelivery, err: unknown, isProbe: boolean): void {
    const { ownFailures, platform } = this.context;
    const { key: endpoint, tenant } = this.lane.endpoint;
    const { event } = delivery;
    const now = platform.clock.now();
    const waitMs = Math.min(Math.max(now - timeOf(event), REBUILD_MS.least), REBUILD_MS.most);
    this.cooldown ??= new Cooldown(platform.clock, platform.random);
    // An open circuit heeds no due time, and may choose it again at once.
    if (isProbe) this.cooldown.takeLonger();
    else this.cooldown.takeAtLeast(COOLDOWN_AFTER_BUILD_MS);
    const cause = `A request cannot be built (${err instanceof Error ? err.name : 'Error'})`;
    if (ownFailures.note(cause, waitMs) || delivery.dueAt === null)
      platform.log.error({ ...logFields(platform, { event, endpoint }, tenant), err }, 'cannot build a request');
    this.lane.settle(delivery, retryAt(now + waitMs), null);
  }

  private logFailure({ event }: PendingDelivery, { receipt, outcome }: Attempt, more: object): void {
    const { platform } = this.context;
    const { key: endpoint, tenant } = this.lane.endpoint;
    const ids = logFields(platform, { event, endpoint }, tenant);
    platform.log.warn(merged(ids, { response_code: receipt.status, error: outcome.error }, more), 'attempt failed');
  }
}

/** A request reaches its receiver some time after it starts: by its answer at the latest, and usually within this. */
const TRANSIT_MS = 100;

interface Slot {
  freeAt: number;
}

/** Keeps the requests that start in any span of one second within a limit, also as the receiver sees them. */
class RateWindow {
  private readonly slots = new Fifo<Slot>();
  private notBefore: number;

  /** A former owner may have used up the second before `busyUntil`. All times are monotonic. */
  constructor(busyUntil: number) {
    this.notBefore = busyUntil + SECOND + TRANSIT_MS;
  }

  /** How long until the next request may start. */
  waitMs(limit: number, now: number): number {
    // A former owner that seems to be busy still went by a clock that has since been set back.
    this.notBefore = Math.min(this.notBefore, now + SECOND + TRANSIT_MS);
    while ((this.slots.peek()?.freeAt ?? Infinity) <= now) this.slots.shift();
    const freeAt = this.slots.size < limit ? now : (this.slots.peek() as Slot).freeAt;
    return Math.max(freeAt, this.notBefore) - now;
  }

  start(now: number): Slot {
    const slot = { freeAt: now + TRANSIT_MS + SECOND };
    this.slots.push(slot);
    return slot;
  }

  end(slot: Slot, now: number): void {
    slot.freeAt = Math.min(slot.freeAt, now + SECOND);
  }
}
