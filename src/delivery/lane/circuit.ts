import { DAY, HOUR, MINUTE, type Random, SECOND } from '../../common/clock.js';
import { FIRST_KEY, type Key, timeOf } from '../../common/keys.js';
import { LONGEST_WAIT_MS, type Outcome } from '../../destinations/destination.js';
import type { SavedCondition } from '../../storage/queue/lane-store.js';
import { backoffMs, longestWaitMs } from '../attempt/backoff.js';
import type { PendingDelivery } from './backlog.js';

const FAILURES_TO_OPEN = 10;
const MOST_TYPES = 32;
const PROBE_WAITS = { base_ms: 5 * SECOND, factor: 2, max_delay_ms: 5 * MINUTE };
const EXTRA_PROBE_WAITS = { base_ms: SECOND, factor: 2, max_delay_ms: MINUTE };
const LONGEST_OPEN_MS = 5 * DAY;
/** A probe that ends later than this after its time was kept back by a pause, a stop or a step of the clock. */
const LATE_MS = 10 * MINUTE;
/** How long an answer shows that the receiver is up, and only refuses the events that fail. */
const TRUST_MS = HOUR;
/** A circuit that refused events keep opening is announced once in this time. */
const QUIET_MS = HOUR;

type SavedCircuit = Pick<SavedCondition, 'circuit_opened_at' | 'condition' | 'circuit_notes'>;

export type CircuitState = 'closed' | 'open' | 'half_open';

/**
 * What a probe looks for if every waiting type has failed:
 * - `nothing`: it is not on the schedule, and can be left out
 * - `newest`: the newest that has not been tried, for a receiver that refuses some payloads
 * - `oldest_type`: one of the type that failed longest ago, which a stream of another type cannot crowd out
 */
export type Fallback = 'nothing' | 'newest' | 'oldest_type';

export type TriedDelivery = Pick<PendingDelivery, 'event' | 'type' | 'attempts' | 'attemptsBefore'>;

/** Nodes of every release read and write this, so it gains no fields. */
interface Condition {
  /** The deliveries that have failed since the last other answer. */
  failing: Key[];
  probes: number;
  probeAt: number;
  lastProbed: Key;
  /** When an open circuit disables its endpoint. */
  giveUpAt: number;
  lastError: string | null;
  /** From `Retry-After`: no request starts before this. */
  holdUntil: number;
}

interface Notes {
  /** Probes that failed between those on the schedule, and when the next may go. */
  extraProbes: number;
  extraProbeAt: number;
  /** How long the hold was meant to be. */
  holdMs: number;
  announcedAt: number;
  /** The circuit is open, and operators have not been told. */
  isUnannounced: boolean;
}

function soundCondition(): Condition {
  return { failing: [], probes: 0, probeAt: 0, lastProbed: FIRST_KEY, giveUpAt: 0, lastError: null, holdUntil: 0 };
}

const NO_NOTES: Notes = { extraProbes: 0, extraProbeAt: 0, holdMs: 0, announcedAt: 0, isUnannounced: false };
const SOUND = JSON.stringify(soundCondition());
const NOTHING_NOTED = JSON.stringify(NO_NOTES);

/**
 * closed → open: ten different deliveries meet an outage with no other answer between them. Events that the receiver is
 * known to refuse do not count.
 * open → half_open: the time for a probe has come. A failed probe doubles the wait. Extra probes, of types that have
 * not failed, have a schedule of their own.
 * open or half_open → closed: any other answer. Concurrency then ramps up from one.
 */
export class Circuit {
  openedAt: number | null;
  condition: Condition;
  notes: Notes;
  readonly failedTypes: FailedTypes;
  /** How many requests the ramp allows at once. */
  window = Infinity;
  /** It opened on what may be a run of bad payloads, just after the receiver had answered. */
  deservesQuickProbe = false;
  private successes = 0;
  /** A field that began as `undefined` would allocate for each time. */
  private answeredAt = 0;
  private isHastened = false;
  private hasPassedTest = false;

  constructor({
    circuit_opened_at,
    condition,
    circuit_notes,
  }: Omit<SavedCircuit, 'circuit_notes'> & Partial<SavedCircuit>) {
    this.openedAt = circuit_opened_at;
    this.condition = condition ? JSON.parse(condition) : soundCondition();
    const saved: Partial<Notes> & { types?: SavedTypes; answeredAt?: number } = JSON.parse(circuit_notes ?? '{}');
    const { types, answeredAt = 0, ...notes } = saved;
    this.notes = { ...NO_NOTES, ...notes };
    this.failedTypes = new FailedTypes(types);
    this.answeredAt = answeredAt;
    if (this.condition.holdUntil > 0) this.startRamp();
  }

  get isOpen(): boolean {
    return this.openedAt !== null;
  }

  /** The two take turns, so that a good event waits for two probes at most. */
  get nextFallback(): Fallback {
    return this.isHastened || this.condition.probes % 2 === 1 ? 'newest' : 'oldest_type';
  }

  state(now: number): CircuitState {
    if (!this.isOpen) return 'closed';
    return now < this.condition.probeAt ? 'open' : 'half_open';
  }

  /** After the clock was set back, no wait may be longer than it was meant to be. */
  boundWaits(now: number): void {
    const { condition, notes } = this;
    if (condition.holdUntil > now)
      condition.holdUntil = Math.min(condition.holdUntil, now + (notes.holdMs || LONGEST_WAIT_MS));
    if (!this.isOpen) return;
    const probeAt = now + longestWaitMs(PROBE_WAITS, condition.probes);
    condition.probeAt = Math.min(condition.probeAt, Math.max(probeAt, condition.holdUntil));
    condition.giveUpAt = Math.min(condition.giveUpAt, now + LONGEST_OPEN_MS);
    notes.extraProbeAt = Math.min(notes.extraProbeAt, now + longestWaitMs(EXTRA_PROBE_WAITS, notes.extraProbes));
  }

  /** After a failed probe. Of a receiver that may only be refusing events, that takes a new one of a type it accepted. */
  hasGivenUp({ event, type }: TriedDelivery, outage: Outcome, acceptedType: string | null, now: number): boolean {
    if (this.openedAt === null || now < this.condition.giveUpAt) return false;
    if (!outage.mayBeRefusal || acceptedType === null) return true;
    return timeOf(event) > this.openedAt && (type === acceptedType || this.failedTypes.isFull);
  }

  /** Another outage of this event would bring it no nearer to opening. */
  hasCounted(event: Key): boolean {
    return this.condition.failing.includes(event);
  }

  /** Of a request that was no probe. */
  noteOutage(delivery: TriedDelivery, outage: Outcome, now: number, random: Random): void {
    const { condition, failedTypes } = this;
    failedTypes.noteOutage(delivery.type);
    if (this.isOpen || outage.isRepeat) return;
    if (this.isKnownRefusal(delivery, outage, now)) {
      this.rampUp();
      return;
    }
    if (condition.failing.includes(delivery.event) || condition.failing.push(delivery.event) < FAILURES_TO_OPEN) return;
    const mayBeUp = outage.mayBeRefusal || failedTypes.isRefused(delivery.type);
    this.openedAt = now;
    this.deservesQuickProbe = outage.mayBeRefusal === true && Math.abs(now - this.answeredAt) < MINUTE;
    this.notes = {
      ...NO_NOTES,
      holdMs: this.notes.holdMs,
      announcedAt: mayBeUp ? this.notes.announcedAt : 0,
      isUnannounced: true,
    };
    this.condition = { ...condition, failing: [], lastError: outage.error, giveUpAt: now + LONGEST_OPEN_MS };
    this.scheduleProbe(now, random);
  }

  noteFailedProbe(type: string, outage: Outcome, now: number, random: Random): void {
    const { condition, notes, hasPassedTest } = this;
    this.failedTypes.noteOutage(type);
    this.isHastened = false;
    this.deservesQuickProbe = false;
    this.hasPassedTest = false;
    condition.lastError = outage.error;
    if (hasPassedTest && outage.mayBeRefusal) {
      this.noteAnswer(null, false, now);
    } else if (now < condition.probeAt) {
      notes.extraProbeAt = now + backoffMs(EXTRA_PROBE_WAITS, ++notes.extraProbes, random);
    } else {
      // Only time in which the receiver was seen to be down counts towards the five days.
      if (condition.probeAt > 0 && now - condition.probeAt > LATE_MS) condition.giveUpAt += now - condition.probeAt;
      this.scheduleProbe(now, random);
    }
  }

  /** Any answer that is no outage. It closes the circuit. */
  noteAnswer(type: string | null, isSuccess: boolean, now: number): void {
    this.answeredAt = now;
    this.failedTypes.noteAnswer(type);
    if (this.isOpen) {
      this.reset();
      this.startRamp();
      return;
    }
    if (this.condition.failing.length > 0) this.condition.failing = [];
    if (isSuccess) this.rampUp();
  }

  /** True once for each opening, when operators are to be told of it. */
  takeAnnouncement(now: number): boolean {
    const { notes } = this;
    if (!this.isOpen || !notes.isUnannounced || Math.abs(now - notes.announcedAt) < QUIET_MS) return false;
    notes.isUnannounced = false;
    notes.announcedAt = now;
    return true;
  }

  /** True once, if it deserves one. */
  takeQuickProbe(): boolean {
    const { deservesQuickProbe } = this;
    this.deservesQuickProbe = false;
    return deservesQuickProbe;
  }

  /** The next probe that goes by age starts after this event. */
  noteProbed(event: Key): void {
    if (this.isOpen) this.condition.lastProbed = event;
  }

  startRamp(): void {
    this.window = 1;
    this.successes = 0;
  }

  hold(ms: number, now: number): void {
    if (now + ms <= this.condition.holdUntil) return;
    this.condition.holdUntil = now + ms;
    this.notes.holdMs = ms;
  }

  probeNow(now: number): void {
    this.condition.probeAt = Math.min(this.condition.probeAt, now);
    this.isHastened = this.isOpen;
  }

  /** Someone has seen to the endpoint, so the hold ends and the five days start again. */
  liftHold(now: number): void {
    this.condition.holdUntil = 0;
    this.condition.failing = [];
    if (this.isOpen) this.condition.giveUpAt = now + LONGEST_OPEN_MS;
  }

  /** The receiver is up, so the next probe closes the circuit even if its event is refused. */
  notePassedTest(): void {
    this.hasPassedTest = this.isOpen;
  }

  /** Closes it without a ramp. A hold stays. */
  reset(): void {
    this.openedAt = null;
    this.condition = { ...soundCondition(), holdUntil: this.condition.holdUntil };
    this.notes = { ...NO_NOTES, holdMs: this.notes.holdMs, announcedAt: this.notes.announcedAt };
    this.window = Infinity;
    this.successes = 0;
    this.hasPassedTest = false;
  }

  save(now: number): SavedCircuit {
    const { failedTypes, answeredAt } = this;
    if (this.condition.holdUntil <= now) {
      this.condition.holdUntil = 0;
      this.notes.holdMs = 0;
    }
    const condition = JSON.stringify(this.condition);
    const notes = JSON.stringify({
      ...this.notes,
      ...(failedTypes.size > 0 && { types: failedTypes.save(), answeredAt }),
    });
    return {
      circuit_opened_at: this.openedAt,
      condition: condition === SOUND ? null : condition,
      circuit_notes: notes === NOTHING_NOTED ? null : notes,
    };
  }

  /** The receiver has answered others since this delivery was published, or since its type began to fail. */
  private isKnownRefusal(delivery: TriedDelivery, outage: Outcome, now: number): boolean {
    if (!outage.mayBeRefusal || Math.abs(now - this.answeredAt) > TRUST_MS) return false;
    if (delivery.attempts > delivery.attemptsBefore && timeOf(delivery.event) < this.answeredAt) return true;
    // Once another type fails too, the receiver may be down after all.
    return this.failedTypes.isRefused(delivery.type) && this.condition.failing.length === 0;
  }

  private scheduleProbe(now: number, random: Random): void {
    const { condition } = this;
    condition.probeAt = Math.max(now + backoffMs(PROBE_WAITS, ++condition.probes, random), condition.holdUntil);
  }

  private rampUp(): void {
    if (++this.successes < this.window) return;
    this.window *= 2;
    this.successes = 0;
  }
}

type SavedTypes = [type: string, isRefused: boolean][];

/**
 * The event types that have met an outage at an endpoint, and no other answer since. One counts as refused once the
 * receiver has answered another type.
 */
class FailedTypes {
  /** The one that failed longest ago comes first. */
  private readonly types: Map<string, boolean>;
  private hasUndecided: boolean;

  constructor(saved: SavedTypes = []) {
    this.types = new Map(saved);
    this.hasUndecided = saved.length > 0;
  }

  get size(): number {
    return this.types.size;
  }

  /** Those that failed longest ago may have been forgotten. */
  get isFull(): boolean {
    return this.size === MOST_TYPES;
  }

  isRefused(type: string): boolean {
    return this.types.get(type) === true;
  }

  oldestFirst(): string[] {
    return [...this.types.keys()];
  }

  noteOutage(type: string): void {
    const isRefused = this.isRefused(type);
    if (!this.types.delete(type) && this.isFull) this.types.delete(this.oldestFirst()[0] as string);
    this.types.set(type, isRefused);
    this.hasUndecided ||= !isRefused;
  }

  /** Null stands for a test event. */
  noteAnswer(type: string | null): void {
    if (this.size === 0) return;
    if (type !== null) this.types.delete(type);
    if (this.hasUndecided) for (const other of this.types.keys()) this.types.set(other, true);
    this.hasUndecided = false;
  }

  save(): SavedTypes {
    return [...this.types];
  }
}
