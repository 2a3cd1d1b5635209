import type { Clock } from '../../common/clock.js';
import type { Destination, DestinationSettings, OnOutcome, Outcome, Outgoing, Receipt } from '../destination.js';
import { failureText } from '../failure-codes.js';
import { isChatFormat, requestPath, userAgentFor } from '../formats/chat-formats.js';
import { MASK, SecretMask } from '../secret-mask.js';
import { parseRetryAfter } from './retry-after.js';
import type { Answer, OutboundRequest, Sender } from './sender.js';

const DONE: Outcome = { kind: 'done', error: null };
const CREDENTIALS_IN_URL = /^([a-z]*:?\/\/)[^/?#]*@/i;

type Rules = Pick<DestinationSettings, 'format' | 'giveUpOn'>;
type Post = OutboundRequest & { done: OnOutcome };

/** The one place that says what a receiver's status means. */
export function outcomeOf(answer: Answer, { format, giveUpOn }: Rules, clock: Pick<Clock, 'now'>): Outcome {
  const { status } = answer;
  if (status === null) {
    const error = (answer.error as string).replaceAll('\0', '');
    // Only a token server can ask for a wait with no status of the receiver's.
    const waitMs = parseRetryAfter(answer.retryAfter, clock.now());
    if (waitMs) return { kind: 'outage', error, waitMs, holdMs: waitMs };
    return { kind: answer.isOwnFailure ? 'own_failure' : 'outage', error, timedOut: answer.timedOut };
  }
  if (status >= 200 && status < 300) return DONE;
  const error = failureText(status >= 300 && status < 400 ? 'redirect' : 'http_status', { status });
  // Discord restricts those who go on calling a webhook that has answered 404.
  if (status === 410 || (status === 404 && format === 'discord')) return { kind: 'gone', error };
  const isFinal = giveUpOn.includes(status);
  const waitMs = parseRetryAfter(answer.retryAfter, clock.now()) ?? 0;
  if (status !== 408 && status !== 429 && status < 500)
    return { kind: isFinal ? 'refused' : 'try_again', error, waitMs };
  const holdMs = status === 429 || status === 503 ? waitMs : 0;
  const mayBeRefusal = status >= 500 && (status < 502 || status > 504);
  return { kind: 'outage', error, waitMs, holdMs, mayBeRefusal, isFinal };
}

/** Posts each message to an endpoint's URL. */
export class HttpDestination implements Destination {
  readonly headers: string[];
  private readonly origin: string;
  private readonly path: string;
  private mask: SecretMask | undefined;

  constructor(
    private readonly sender: Pick<Sender, 'send'>,
    private readonly clock: Clock,
    private readonly settings: DestinationSettings,
  ) {
    const { format, headers } = settings;
    const url = new URL(settings.url);
    this.origin = url.origin;
    this.path = requestPath(format, url);
    this.headers = ['content-type', 'application/json', 'user-agent', userAgentFor(format, url)];
    // Some firewalls refuse a request without it.
    if (!headers.some((name, at) => at % 2 === 0 && name.toLowerCase() === 'accept'))
      this.headers.push('accept', '*/*');
    this.headers.push(...headers);
  }

  send({ headers, body, method, url }: Outgoing, done: OnOutcome): void {
    const { format, timeoutMs } = this.settings;
    const path = url ? requestPath(format, new URL(url)) : this.path;
    this.sender.send({ origin: this.origin, method, path, headers, body, timeoutMs, done }, this.answered);
  }

  /** One function for all requests, which saves each a closure. */
  private readonly answered = (answer: Answer, { path, done }: Post): void => {
    let outcome = outcomeOf(answer, this.settings, this.clock);
    // What is gone is the one address that a transformation chose, and not the endpoint.
    if (outcome.kind === 'gone' && path !== this.path) outcome = { ...outcome, kind: 'refused' };
    done(outcome, answer.body || answer.location ? this.conceal(answer) : answer);
  };

  /** A receiver may quote the request, and with it a secret URL or header. */
  private conceal(answer: Answer): Receipt {
    const { location } = answer;
    this.mask ??= new SecretMask(this.settings.secrets);
    return this.mask.conceal(location ? { ...answer, location: this.showable(location) } : answer);
  }

  /** A redirect's target is shown as the endpoint's own URL is: without credentials, and for a chat without its path. */
  private showable(location: string): string {
    if (!isChatFormat(this.settings.format)) return location.replace(CREDENTIALS_IN_URL, `$1${MASK}@`);
    return URL.canParse(location, this.origin) ? `${new URL(location, this.origin).origin}/${MASK}` : MASK;
  }
}
