import { LRUCache } from 'lru-cache';
import { SECOND } from '../common/clock.js';
import { type FieldProblem, fieldsError, SurehookError, unavailable } from '../common/errors.js';
import { OPERATORS_SHARE, SharedLimit } from '../common/flow/sharing.js';
import { MIB } from '../common/limits.js';
import { overloaded } from '../events/group-commit.js';
import type { Gate } from '../events/publisher.js';
import type { Platform } from '../runtime/platform.js';
import { findDescribed } from '../storage/catalogue-store.js';
import type { NewEvent } from '../storage/queue/commit.js';
import { findKeyHolders } from '../storage/search/key-holders.js';
import type { Session } from '../storage/sql/database.js';
import { TOO_SLOW, Validator } from './schemas/validator.js';
import type { Thread } from './thread.js';
import type { TypeRules } from './type-rules.js';

type Verdicts = (FieldProblem | undefined)[];

/** At worst some tens of milliseconds, and usually under one. What could take more goes to the thread. */
const MOST_STEPS_AT_ONCE = 4_000_000;
const STEPS_OF_PARSING = 32;
const SLICE_MS = 2;
const VALIDATE_MS = 5 * SECOND;
const COMPILE_MS = 30 * SECOND;
const CACHED_CODE_BYTES = 128 * MIB;
const MAX_WAITING_BYTES = 64 * MIB;
const EVENT_OVERHEAD_BYTES = 1500;
const MOST_PROBLEMS = 20;

function stepsFor({ compiled }: Validator, { data }: NewEvent): number {
  return (compiled.stepsPerByte + STEPS_OF_PARSING) * data.length;
}

function keyNameOf(tenant: string, key: string | null): string {
  return `${tenant}\n${key}`;
}

/** Holds the events of outside publishers against the catalogue. */
export class EventGate implements Gate {
  /** By the digest of their type's description. */
  private readonly validators = new LRUCache<string, Validator>({
    maxSize: CACHED_CODE_BYTES,
    sizeCalculation: ({ compiled }) => compiled.code.length,
  });
  private readonly compiling = new Map<string, Promise<Validator | undefined>>();
  /** The last of each tenant's publishes that are being judged. Later ones wait for it, and so keep their order. */
  private readonly lines = new Map<string, Promise<unknown>>();
  private readonly waitingBytes = new SharedLimit(MAX_WAITING_BYTES);

  constructor(
    private readonly platform: Platform,
    private readonly rules: TypeRules,
    private readonly thread: Thread,
  ) {}

  admit(events: NewEvent[], session: Session = this.platform.database): Promise<void> | undefined {
    const { tenant } = events[0] as NewEvent;
    if (!this.lines.has(tenant) && this.passAtOnce(events)) return undefined;
    return this.problemsOf(events, session).then((verdicts) => {
      const details = verdicts.flatMap((found, index) =>
        found ? { ...found, field: events.length > 1 ? `events.${index}.${found.field}` : found.field } : [],
      );
      if (details.length > 0) throw fieldsError('invalid_request', details.slice(0, MOST_PROBLEMS));
    });
  }

  async problemsOf(events: NewEvent[], session: Session): Promise<Verdicts> {
    const tenant = events[0]?.tenant ?? OPERATORS_SHARE;
    const bytes = events.reduce((sum, event) => sum + event.data.length + EVENT_OVERHEAD_BYTES, 0);
    if (!this.waitingBytes.tryTake(tenant, bytes)) throw overloaded();
    const { version } = this.rules;
    const judge = (): Promise<Verdicts> => this.judge(events);
    const judging = this.lines.get(tenant)?.then(judge, judge) ?? judge();
    this.lines.set(tenant, judging);
    try {
      const verdicts = await judging;
      return verdicts.some(Boolean) ? await this.review(events, verdicts, version, session) : verdicts;
    } finally {
      if (this.lines.get(tenant) === judging) this.lines.delete(tenant);
      this.waitingBytes.giveBack(tenant, bytes);
    }
  }

  /** False also if that cannot be told at once. */
  private passAtOnce(events: NewEvent[]): boolean {
    let steps = 0;
    for (const event of events) {
      if (!this.rules.allows(event.type)) return false;
      const digest = this.rules.digestOf(event.type);
      if (digest === undefined) continue;
      const validator = this.validators.get(digest);
      if (!validator) return false;
      steps += stepsFor(validator, event);
      if (steps > MOST_STEPS_AT_ONCE || validator.problemWith(event.data.toString())) return false;
    }
    return true;
  }

  /** No event is refused by rules that have been changed since `version`, or if its idempotency key has an answer. */
  private async review(
    events: NewEvent[],
    first: Verdicts,
    version: string | undefined,
    session: Session,
  ): Promise<Verdicts> {
    await this.rules.refresh();
    const verdicts = this.rules.version === version ? first : await this.judge(events);
    const keyed = events.filter((event, index) => verdicts[index] && event.idempotencyKey !== null);
    if (keyed.length === 0) return verdicts;
    const holders = await findKeyHolders(session, keyed);
    const taken = new Set(holders.map((holder) => keyNameOf(holder.tenant, holder.idempotency_key)));
    const isRepeat = ({ tenant, idempotencyKey }: NewEvent): boolean =>
      idempotencyKey !== null && taken.has(keyNameOf(tenant, idempotencyKey));
    return events.map((event, index) => (isRepeat(event) ? undefined : verdicts[index]));
  }

  private async judge(events: NewEvent[]): Promise<Verdicts> {
    const { clock, pacer } = this.platform;
    const verdicts: Verdicts = [];
    let sliceEndsAt = clock.monotonic() + SLICE_MS;
    for (const event of events) {
      if (clock.monotonic() > sliceEndsAt) {
        await pacer.next();
        sliceEndsAt = clock.monotonic() + SLICE_MS;
      }
      const isAllowed = this.rules.allows(event.type);
      verdicts.push(isAllowed ? await this.validate(event) : { field: 'type', ...this.rules.refusalOf(event.type) });
    }
    return verdicts;
  }

  private async validate(event: NewEvent): Promise<FieldProblem | undefined> {
    const digest = this.rules.digestOf(event.type);
    const validator = digest && (this.validators.get(digest) ?? (await this.compileOnce(event.type, digest)));
    if (!validator) return undefined;
    const json = event.data.toString();
    if (stepsFor(validator, event) <= MOST_STEPS_AT_ONCE) return validator.problemWith(json);
    const limits = {
      timeoutMs: VALIDATE_MS,
      tenant: event.tenant,
      tooMuch: () => fieldsError('invalid_request', [TOO_SLOW]),
    };
    return this.thread.run('validateData', [digest, validator.compiled, json], limits).catch((error: unknown) => {
      if (error instanceof SurehookError && error.reason === TOO_SLOW.code) return TOO_SLOW;
      throw error;
    });
  }

  private compileOnce(type: string, digest: string): Promise<Validator | undefined> {
    const compiling = this.compiling.get(digest) ?? this.compile(type).finally(() => this.compiling.delete(digest));
    this.compiling.set(digest, compiling);
    return compiling;
  }

  /** By the description as it is now, which may be newer than the rules. */
  private async compile(type: string): Promise<Validator | undefined> {
    const [row] = await findDescribed(this.platform.database.control, [type]);
    if (!row?.validate || row.schema === null) return undefined;
    const known = this.validators.get(row.digest);
    if (known) return known;
    // The event is not at fault, so it must not be refused for good.
    const cannot = (): Error =>
      unavailable('overloaded', `This node cannot compile the schema of ${type} now. Try again.`);
    const compiled = await this.thread
      .run('compile', [row.schema], { timeoutMs: COMPILE_MS, tooMuch: cannot })
      .catch((error) => {
        throw error instanceof SurehookError && error.status === 400 ? cannot() : error;
      });
    const validator = new Validator(compiled);
    this.validators.set(row.digest, validator);
    return validator;
  }
}
