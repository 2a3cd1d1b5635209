// OAuth 2's client credentials grant: RFC 6749, section 4.4.
import { type Clock, SECOND } from '../../common/clock.js';
import { KIB } from '../../common/limits.js';
import type { OAuthClient } from '../destination.js';
import { type FailureCode, type FailureValues, failureText, oneLine } from '../failure-codes.js';
import { userAgentFor } from '../formats/chat-formats.js';
import type { Answer, OutboundRequest } from '../http/sender.js';
import { SecretMask } from '../secret-mask.js';

/** Why there is no token. */
type Failure = { error: string } & Partial<Pick<Answer, 'timedOut' | 'isOwnFailure' | 'retryAfter'>>;

/** How the client's id and secret travel. */
interface Style {
  headers: string[];
  fields: Record<string, string>;
}

/** An ID token and a refresh token may come beside the one that is used. */
const KEPT_ANSWER_BYTES = 64 * KIB;
const USABLE_TOKEN = /^[!-~][ -~]{0,16383}$/;
/** A token is renewed a tenth of its life early, and at most this, so that it does not expire on the way. */
const LONGEST_MARGIN_MS = 30 * SECOND;
/** Providers charge for tokens. Once so many in a row have soon drawn a 401, the next is kept a while, whatever it draws. */
const MOST_REFUSED_TOKENS = 5;
const KEEP_REFUSED_MS = 10 * SECOND;
/** What a server says when it has looked for the credentials elsewhere, from the most telling. */
const VAGUE_ERRORS = ['invalid_client', 'invalid_request', ''];

/** To the lane, a receiver that cannot be called is down. A status of the token server must not pass for the receiver's. */
export function unanswered(failure: Failure): Answer {
  const nothing = { status: null, body: '', isTruncated: false, location: null, retryAfter: null };
  return { ...nothing, timedOut: false, isOwnFailure: false, ...failure };
}

function failure(code: FailureCode, values: FailureValues): Failure {
  return { error: failureText(code, values) };
}

/** The standard's way first. Many servers read only the body, and some do not undo the escapes in the header. */
function stylesOf({ client_id, client_secret, assertion }: OAuthClient): Style[] {
  if (assertion) return [{ headers: [], fields: { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer' } }];
  const basic = (pair: string): Style => ({
    headers: ['authorization', `Basic ${Buffer.from(pair).toString('base64')}`],
    fields: {},
  });
  const escaped = [client_id, client_secret]
    .map((text) => new URLSearchParams({ '': text }).toString().slice(1))
    .join(':');
  const plain = `${client_id}:${client_secret}`;
  return [
    basic(escaped),
    { headers: [], fields: { client_id, client_secret } },
    ...(plain === escaped ? [] : [basic(plain)]),
  ];
}

/** JSON, or a form as some older servers answer. */
function fieldsOf(body: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(body) };
  } catch {
    return Object.fromEntries(new URLSearchParams(body.trim()));
  }
}

function textOf(...candidates: unknown[]): string {
  return candidates.find((each) => typeof each === 'string') ?? '';
}

class Token {
  readonly header: string;
  private mask: SecretMask | undefined;

  constructor(
    private readonly value: string,
    /** Both are monotonic. */
    readonly obtainedAt: number,
    readonly renewAt: number,
    private readonly otherSecrets: string[],
  ) {
    this.header = `Bearer ${value}`;
  }

  conceal(answer: Answer): Answer {
    if (!answer.body && !answer.location) return answer;
    this.mask ??= new SecretMask([this.value, ...this.otherSecrets]);
    return this.mask.conceal(answer);
  }
}

/** One client's token. However many requests need a new one, it is asked for once. */
export class TokenSource {
  private readonly url: URL;
  private readonly secrets: string[];
  /** The one that last worked is first. */
  private styles: Style[];
  private token: Token | undefined;
  private asking: Promise<Token | Failure> | undefined;
  private refusedInARow = 0;

  constructor(
    private readonly client: OAuthClient,
    private readonly clock: Clock,
    private readonly post: (request: OutboundRequest) => Promise<Answer>,
  ) {
    this.url = new URL(client.token_url);
    this.styles = stylesOf(client);
    this.secrets = [client.client_secret, ...this.styles.flatMap(({ headers }) => headers[1]?.split(' ')[1] ?? [])];
  }

  current(): Token | undefined {
    return this.token && this.clock.monotonic() < this.token.renewAt ? this.token : undefined;
  }

  /** Never rejects, and keeps this caller's deadline even if another began the asking. */
  obtain(timeoutMs: number, spentMs: number): Promise<Token | Failure> {
    const isFirst = !this.asking;
    this.asking ??= this.ask(timeoutMs).finally(() => {
      this.asking = undefined;
    });
    const { asking } = this;
    // The request's own deadline says more about where it hung.
    if (isFirst && spentMs < 1) return asking;
    return new Promise((resolve) => {
      const detail = failureText('answer_timeout', { timeout_ms: timeoutMs });
      const late = { ...failure('token_unreachable', { detail }), timedOut: true };
      const deadline = this.clock.after(timeoutMs - spentMs, () => resolve(late));
      void asking.then(resolve).finally(() => this.clock.cancel(deadline));
    });
  }

  /** Takes in what the receiver answered. True if it refused a token that is no longer used. */
  noteStatus(token: Token, status: number | null): boolean {
    if (status !== 401) return false;
    if (token !== this.token) return true;
    const isYoung = this.clock.monotonic() - token.obtainedAt < KEEP_REFUSED_MS;
    if (isYoung && this.refusedInARow >= MOST_REFUSED_TOKENS) return false;
    this.refusedInARow = isYoung ? this.refusedInARow + 1 : 0;
    this.token = undefined;
    return true;
  }

  private async ask(timeoutMs: number): Promise<Token | Failure> {
    const began = this.clock.monotonic();
    const refusals: { name: string; why: Failure }[] = [];
    for (const style of this.styles) {
      const assertion = this.client.assertion?.();
      const request = this.requestIn(style, assertion);
      const answer = await this.post({ ...request, timeoutMs, spentMs: this.clock.monotonic() - began });
      const { status, error, timedOut, isOwnFailure } = answer;
      if (isOwnFailure) return { error: error as string, isOwnFailure };
      if (status === null) return { ...failure('token_unreachable', { detail: error as string }), timedOut };
      const fields = fieldsOf(answer.body);
      if (status < 300 && !fields.error) return this.keep(fields, style, began) ?? failure('token_missing', { status });
      const name = textOf(fields.error, fields.errorCode);
      const description = textOf(fields.error_description, fields.errorSummary, fields.message);
      const why = this.refusal(status, name, description, assertion);
      if (status === 429 || status === 503) return { ...why, retryAfter: answer.retryAfter };
      const mayBeStyle = status < 300 || [400, 401, 403, 422].includes(status);
      if (!mayBeStyle || name === 'invalid_scope') return why;
      refusals.push({ name, why });
    }
    refusals.sort((one, other) => VAGUE_ERRORS.indexOf(one.name) - VAGUE_ERRORS.indexOf(other.name));
    return refusals[0]?.why as Failure;
  }

  private requestIn({ headers, fields }: Style, assertion?: string): Omit<OutboundRequest, 'timeoutMs'> {
    const { scope, audience } = this.client;
    const { origin, pathname, search } = this.url;
    const form = {
      grant_type: 'client_credentials',
      ...(scope && { scope }),
      ...(audience && { audience }),
      ...(assertion && { assertion }),
      ...fields,
    };
    const kinds = ['content-type', 'application/x-www-form-urlencoded', 'accept', 'application/json'];
    return {
      origin,
      path: pathname + search,
      headers: [...kinds, 'user-agent', userAgentFor('json', this.url), ...headers],
      body: Buffer.from(new URLSearchParams(form).toString()),
      keptBytes: KEPT_ANSWER_BYTES,
    };
  }

  /** Without a usable `expires_in`, a token is kept until it draws a 401. */
  private keep({ access_token, expires_in }: Record<string, unknown>, style: Style, askedAt: number): Token | null {
    const value = textOf(access_token).trim();
    if (!USABLE_TOKEN.test(value)) return null;
    const lifeMs = Number(expires_in) * SECOND;
    const renewAt = lifeMs > 0 ? askedAt + lifeMs - Math.min(lifeMs / 10, LONGEST_MARGIN_MS) : Infinity;
    this.styles = [style, ...this.styles.filter((other) => other !== style)];
    this.token = new Token(value, this.clock.monotonic(), renewAt, this.secrets);
    return this.token;
  }

  private refusal(status: number, name: string, description: string, assertion = ''): Failure {
    const said = [name, description].filter(Boolean).join(': ');
    const mask = new SecretMask([...this.secrets, assertion.split('.')[2] ?? ''], { masksWords: true });
    const detail = oneLine(mask.apply(said.slice(0, KIB), said.length > KIB));
    return detail ? failure('token_refused', { status, detail }) : failure('token_status', { status });
  }
}
