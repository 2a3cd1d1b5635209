import { hash } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../common/clock.js';
import { merged } from '../../common/merged.js';
import type { ClientTls, Credentials } from '../destination.js';
import { type FailureCode, type FailureValues, failureText, readFailure } from '../failure-codes.js';
import type { Identity } from '../http/connector.js';
import type { Answer, OutboundRequest, Sender } from '../http/sender.js';
import { TokenSource, unanswered } from './oauth.js';

export type Sending = Pick<Sender, 'send'>;

const KEPT_CREDENTIALS = 4096;
const REFUSING_ALERT = /ALERT_.*(CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED|DECRYPT_ERROR)/;
const HANG_UPS: FailureCode[] = ['connection_reset', 'connection_closed', 'connection_closed_early'];
const UNTRUSTED: FailureCode[] = ['tls_untrusted', 'tls_incomplete_chain'];

/** An intermediate authority, or the receiver's own certificate, can stand in `ca` as well as a root. */
export function secureContextOf(tls: ClientTls): SecureContext {
  return createSecureContext({ ...tls, allowPartialTrustChain: tls.ca !== undefined });
}

/** The sender's words assume that there is no client certificate and no private authority. */
export function explainTlsFailure(error: string, tls: ClientTls): { code: FailureCode; values: FailureValues } | null {
  const { code, values } = readFailure(error);
  if (tls.ca && UNTRUSTED.includes(code)) return { code: 'tls_other_authority', values };
  if (!tls.cert) return null;
  if (code === 'tls_client_certificate' || REFUSING_ALERT.test(String(values.cause)))
    return { code: 'tls_certificate_refused', values };
  return HANG_UPS.includes(code) ? { code: 'tls_hung_up', values } : null;
}

function explain(answer: Answer, tls: ClientTls | null): Answer {
  const better = answer.error !== null && tls && explainTlsFailure(answer.error, tls);
  return better ? { ...answer, error: failureText(better.code, better.values) } : answer;
}

/** Sends with one set of credentials, over connections that no other set uses. */
class CredentialedSender implements Sending {
  readonly identity: Identity;
  private readonly tokens: TokenSource | null;
  /** A private receiver often takes the tokens of a public provider. */
  private publicIdentity: Identity | undefined;

  constructor(
    private readonly sender: Sending,
    private readonly clock: Clock,
    name: string,
    private readonly credentials: Credentials,
  ) {
    const { auth, tls } = credentials;
    this.identity = { name, secureContext: tls ? secureContextOf(tls) : undefined };
    this.tokens = auth && new TokenSource(auth, clock, (request) => this.askTokenServer(request));
  }

  send<Request extends OutboundRequest>(request: Request, done: (answer: Answer, request: Request) => void): void {
    const answered = this.tokens ? this.postWithToken(request, this.tokens) : this.post(request, this.identity);
    // Outside the promise, where a throw would count as its rejection.
    void answered.then((answer) => process.nextTick(done, answer, request));
  }

  private post(request: OutboundRequest, identity: Identity): Promise<Answer> {
    return new Promise((resolve) =>
      this.sender.send(merged(request, { identity }), (answer) => resolve(explain(answer, this.credentials.tls))),
    );
  }

  private async askTokenServer(request: OutboundRequest): Promise<Answer> {
    const began = this.clock.monotonic();
    const answer = await this.post(request, this.identity);
    if (answer.error === null || readFailure(answer.error).code !== 'tls_other_authority') return answer;
    const secureContext =
      this.publicIdentity?.secureContext ?? secureContextOf({ ...this.credentials.tls, ca: undefined });
    this.publicIdentity = { name: `${this.identity.name} public`, secureContext };
    const spentMs = (request.spentMs ?? 0) + this.clock.monotonic() - began;
    return this.post({ ...request, spentMs }, this.publicIdentity);
  }

  /** A kept token may have been revoked. That says nothing of the message, which then goes once more with a new one. */
  private async postWithToken(request: OutboundRequest, tokens: TokenSource): Promise<Answer> {
    const began = this.clock.monotonic();
    const spent = (): number => this.clock.monotonic() - began;
    for (let kept = tokens.current(); ; kept = undefined) {
      const token = kept ?? tokens.current() ?? (await tokens.obtain(request.timeoutMs, spent()));
      if ('error' in token) return unanswered(token);
      const headers = [...request.headers, 'authorization', token.header];
      const answer = await this.post(merged(request, { headers, spentMs: spent() }), this.identity);
      const isReplaced = tokens.noteStatus(token, answer.status);
      if (!kept || !isReplaced) return token.conceal(answer);
    }
  }
}

/** Keeps tokens and TLS contexts past a change of their endpoint, an idle lane or a test send. */
export class CredentialedSenders {
  private readonly byName = new LRUCache<string, CredentialedSender>({ max: KEPT_CREDENTIALS });

  constructor(
    private readonly sender: Sending,
    private readonly clock: Clock,
  ) {}

  for(credentials: Credentials): Sending {
    return this.find(credentials);
  }

  /** For a connection to a broker. Making a TLS context for each would take milliseconds of the event loop. */
  identityOf(tls: ClientTls | null): Identity {
    return this.find({ auth: null, tls }).identity;
  }

  private find(credentials: Credentials): CredentialedSender {
    const name = hash('sha256', JSON.stringify(credentials), 'base64');
    const found = this.byName.get(name) ?? new CredentialedSender(this.sender, this.clock, name, credentials);
    this.byName.set(name, found);
    return found;
  }
}
