// What the cloud services have in common: calls over HTTP that carry several messages, and what their answers mean.
import { hash } from 'node:crypto';
import { decodeXML } from 'entities/decode';
import { SECOND } from '../../common/clock.js';
import { KIB } from '../../common/limits.js';
import { NO_RECEIPT, type OnOutcome, type Outcome, type Outgoing, type Receipt } from '../destination.js';
import { type FailureCode, failureText, oneLine, readFailure } from '../failure-codes.js';
import { type CallLimits, type Gathered, Gatherer } from '../gatherer.js';
import { parseRetryAfter } from '../http/retry-after.js';
import type { Answer, OutboundRequest, Sender } from '../http/sender.js';
import type { Outlet } from '../kind.js';
import type { SecretMask } from '../secret-mask.js';

/** Why a service did not take a call, or one message of it. */
export interface Complaint {
  code: string;
  message: string;
}

/**
 * - `credentials`: they are wrong, or lack a permission
 * - `load`: the service asks for less
 * - `service`: it is down, or the queue is missing, full or set up wrongly
 * - `message`: it may take this message another time, and others now
 * - `unfit`: it will never take this message
 */
export type Blame = 'credentials' | 'load' | 'service' | 'message' | 'unfit';

/** What a successful call says of one message. */
export interface Result {
  said: unknown;
  complaint?: Complaint;
}

export interface Service<Entry extends Gathered> {
  limits: CallLimits;
  mask: SecretMask;
  /** If not the node's own. */
  sender?: Pick<Sender, 'send'>;
  /** Gives a failure's text for a message that the service would refuse. */
  entryOf(message: Outgoing): Entry | string;
  /** `now` is the time as the service has it. */
  requestOf(entries: Entry[], now: number): Omit<OutboundRequest, 'timeoutMs'>;
  /** Of a 2xx, in the order of the entries. It may throw: an entry without a result is not delivered. */
  resultsOf(answer: Answer, count: number): (Result | undefined)[];
  /** Where the status alone would mislead. */
  blame(complaint: Complaint, status: number): Blame | undefined;
}

interface Waiting<Entry> extends Gathered {
  entry: Entry;
  /** Monotonic. */
  since: number;
  done: OnOutcome;
}

type Ending = [Outcome, Receipt];

const DONE: Outcome = { kind: 'done', error: null };
const RECORDED_LENGTH = 4 * KIB;
/** Ample for what a service says of one message. */
const RESULT_BYTES = 400;
/** The services count their quotas by the second. */
const THROTTLED_MS = SECOND;

const FAILURES: Record<Blame, [Outcome['kind'], FailureCode]> = {
  // No message would fare better, so the circuit spares their attempts.
  credentials: ['outage', 'credentials_refused'],
  load: ['outage', 'queue_throttled'],
  service: ['outage', 'queue_refused'],
  message: ['try_again', 'queue_refused'],
  unfit: ['refused', 'message_unfit'],
};

export function tooLarge(size: number, max: number): string {
  return failureText('message_too_large', { size, max });
}

export function unfit(detail: string): string {
  return failureText('message_unfit', { detail: oneLine(detail) });
}

export function attributesOf({ headers }: Outgoing): [name: string, value: string][] {
  return headers.flatMap((name, at) => (at % 2 === 0 ? [[name, headers[at + 1] as string]] : []));
}

export function lengthOf(texts: string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}

/** What the service keeps together and in order. A key that is not `allowed` goes as its hash. */
export function groupOf({ event, delivery }: Outgoing, allowed = /^/): string {
  const key = delivery?.orderingKey ?? event.orderingKey ?? event.id;
  if (key === '') return '-';
  return allowed.test(key) ? key : hash('sha256', key);
}

/** For a service that drops repeats: the same for a retry, and another for a replay or another endpoint. */
export function sendingId({ event, delivery }: Outgoing, { endpoint }: Outlet): string {
  return `${event.id}.${endpoint}.${delivery?.attemptsBefore ?? 0}`;
}

/** From AWS's or Google's JSON, or from S3's or Service Bus's XML. */
function complaintIn(body: string): Complaint {
  try {
    const { __type, message, Message, error } = JSON.parse(body);
    const code = String(__type ?? error?.status ?? '').replace(/^.*#/s, '');
    return { code, message: String(message ?? Message ?? error?.message ?? '') };
  } catch {
    const [code = '', message = ''] = [/<Code>([^<]*)/, /<(?:Message|Detail)>([^<]*)/].map(
      (tag) => tag.exec(body)?.[1],
    );
    return { code, message: decodeXML(message) };
  }
}

function blameByStatus(status: number): Blame {
  return status === 401 || status === 403 ? 'credentials' : status === 429 ? 'load' : 'service';
}

function outcomeOfSilence({ error, isOwnFailure, timedOut }: Answer): Outcome {
  const { code, values } = readFailure(error as string);
  if (code === 'token_refused' && Number(values.status) < 404)
    return { kind: 'outage', error: failureText('credentials_refused', values) };
  return { kind: isOwnFailure ? 'own_failure' : 'outage', error, timedOut };
}

/** Sends one endpoint's messages to a service, in as few calls as it allows, with an outcome for each. */
export class CloudDestination<Entry extends Gathered> {
  private readonly gatherer: Gatherer<Waiting<Entry>>;

  constructor(
    private readonly outlet: Outlet,
    private readonly service: Service<Entry>,
  ) {
    this.gatherer = new Gatherer(outlet.platform.clock, service.limits, (items) => this.call(items));
  }

  send(message: Outgoing, done: OnOutcome): void {
    const entry = this.service.entryOf(message);
    if (typeof entry === 'string') process.nextTick(done, { kind: 'refused', error: entry, isUnfit: true }, NO_RECEIPT);
    else
      this.gatherer.add({
        entry,
        bytes: entry.bytes,
        group: entry.group,
        since: this.outlet.platform.clock.monotonic(),
        done,
      });
  }

  private call(items: Waiting<Entry>[]): void {
    const { service, outlet } = this;
    const { clock } = outlet.platform;
    const request = {
      ...service.requestOf(
        items.map(({ entry }) => entry),
        clock.outsideNow(),
      ),
      timeoutMs: outlet.timeoutMs,
      spentMs: clock.monotonic() - (items[0] as Waiting<Entry>).since,
      keptBytes: RECORDED_LENGTH + items.length * RESULT_BYTES,
    };
    (service.sender ?? outlet.sender).send(request, (answer) => {
      const endings = this.endingsOf(answer, items.length);
      if (endings) return this.finish(items, endings);
      const half = Math.ceil(items.length / 2);
      this.call(items.slice(0, half));
      this.call(items.slice(half));
    });
  }

  /** Null if one message may have spoilt the call for the others. */
  private endingsOf(answer: Answer, count: number): Ending[] | null {
    const { status, body } = answer;
    const forAll = (outcome: Outcome): Ending[] => Array(count).fill([outcome, this.receiptOf(answer, body)]);
    if (status === null) return forAll(outcomeOfSilence(answer));
    if (status >= 200 && status < 300) return this.endingsOfSuccess(answer, count);
    const complaint = complaintIn(body);
    const outcome = this.outcomeOf(complaint, answer);
    return count > 1 && outcome.kind !== 'outage' ? null : forAll(outcome);
  }

  private endingsOfSuccess(answer: Answer, count: number): Ending[] {
    let endings: (Ending | undefined)[] = [];
    try {
      endings = this.service.resultsOf(answer, count).map((result) => result && this.endingOf(result, answer));
    } catch {
      // It is not the service's answer, and confirms nothing.
    }
    let unconfirmed: Ending | undefined;
    const error = failureText('queue_unconfirmed', { status: answer.status as number });
    return Array.from({ length: count }, (_, at) => {
      if (!endings[at]) unconfirmed ??= [{ kind: 'outage', error }, this.receiptOf(answer, answer.body)];
      return (endings[at] ?? unconfirmed) as Ending;
    });
  }

  /** Its receipt holds only what was said of this message. */
  private endingOf(result: Result, answer: Answer): Ending {
    const outcome = result.complaint ? this.outcomeOf(result.complaint, answer) : DONE;
    return [outcome, this.receiptOf(answer, JSON.stringify(result.said) ?? '')];
  }

  private outcomeOf(complaint: Complaint, answer: Answer): Outcome {
    const { service, outlet } = this;
    const status = answer.status as number;
    const blame = service.blame(complaint, status) ?? blameByStatus(status);
    const [kind, code] = FAILURES[blame];
    const said = [complaint.code.replace(/^\d*$/, status < 300 ? '' : `HTTP ${status}`), complaint.message]
      .filter(Boolean)
      .join(': ');
    const detail = oneLine(service.mask.apply(said.slice(0, KIB), said.length > KIB || answer.isTruncated));
    const asked = parseRetryAfter(answer.retryAfter, outlet.platform.clock.now()) ?? 0;
    const holdMs = blame === 'load' ? asked || THROTTLED_MS : status === 503 ? asked : 0;
    return {
      kind,
      error: failureText(code, { detail: detail || 'no reason given' }),
      holdMs,
      isUnfit: blame === 'unfit',
    };
  }

  private receiptOf({ status, isTruncated }: Answer, text: string): Receipt {
    const isCut = isTruncated || text.length > RECORDED_LENGTH;
    const body = text.length > RECORDED_LENGTH ? Buffer.from(text.slice(0, RECORDED_LENGTH)).toString() : text;
    return { status, body: this.service.mask.apply(body, isCut), isTruncated: isCut, location: null };
  }

  private finish(items: Waiting<Entry>[], endings: Ending[]): void {
    const first = endings.findIndex(([{ kind }]) => kind === 'outage');
    for (const [at, { done }] of items.entries()) {
      const [outcome, receipt] = endings[at] as Ending;
      done(outcome.kind === 'outage' && at > first ? { ...outcome, holdMs: 0, isRepeat: true } : outcome, receipt);
    }
  }
}
