import { unescape as percentDecode } from 'node:querystring';
import { z } from 'zod';
import { type Clock, SECOND } from '../../../common/clock.js';
import { type Problem, problem } from '../../../common/errors.js';
import { KIB, MIB, readAtMost } from '../../../common/limits.js';
import { USER_AGENT } from '../../../common/version.js';
import { failureOf } from '../../../destinations/http/failure.js';
import { parseRetryAfter } from '../../../destinations/http/retry-after.js';
import { SecretMask } from '../../../destinations/secret-mask.js';
import type { RpcAddress } from './rpc-address.js';

/** Longer than the server's own limits, so that its errors arrive first. */
const TIMEOUT_MS = 30 * SECOND;
const MAX_ANSWER_BYTES = 32 * MIB;
const MAX_REFUSAL_BYTES = 64 * KIB;
const SHORTEST_SECRET = 6;
const QUOTED_LENGTH = 300;

/** Its message holds nothing of the URL or the headers. */
export class RpcError extends Error {
  constructor(
    readonly problem: Problem,
    /** The JSON-RPC error's code, and the HTTP status if that is a failure too. */
    readonly codes: (number | 'too_large')[] = [],
  ) {
    super(problem.message);
  }
}

/** The answer is not what a Stellar RPC would give. */
export function badAnswer(message: string): RpcError {
  return new RpcError(problem('rpc_bad_answer', message));
}

const envelopeSchema = z.object({
  result: z.unknown().optional(),
  error: z.object({ code: z.number(), message: z.string() }).nullish(),
});
const networkSchema = z.object({ passphrase: z.string().regex(/^[\x20-\x7e]{1,200}$/) });
const healthSchema = z.object({ oldestLedger: z.uint32(), latestLedger: z.uint32() });

async function readJson({ body }: Response, maxBytes: number): Promise<unknown> {
  const bytes = await readAtMost(body ?? [], maxBytes);
  if (!bytes)
    throw new RpcError(problem('rpc_answer_too_large', "The RPC's answer is larger than 32 MiB."), ['too_large']);
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw badAnswer("The RPC's answer is not JSON, or was cut short. Check that the URL is a Stellar RPC.");
  }
}

function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, method: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const where = result.error.issues[0]?.path.join('.') || 'its top';
  throw badAnswer(`The RPC's answer to ${method} is malformed at ${where}. It must be Stellar RPC 22 or later.`);
}

/** For each URL, the monotonic time before which it has asked not to be called. */
export type Holds = Map<string, number>;

/** JSON-RPC calls to one Stellar RPC server. Every failure is an `RpcError`. */
export class RpcClient {
  private readonly url: string;
  private readonly target: URL;
  private readonly secrets: string[];
  private readonly headers: Record<string, string> = {
    'content-type': 'application/json',
    'user-agent': USER_AGENT,
  };

  constructor(
    { url, headers }: RpcAddress,
    private readonly parts: { clock: Clock; holds: Holds; fetch?: typeof fetch },
    private readonly signal?: AbortSignal,
  ) {
    this.url = url;
    this.target = new URL(url);
    Object.assign(this.headers, headers);
    const { username, password, pathname, search } = this.target;
    const basic = Buffer.from(percentDecode(`${username}:${password}`)).toString('base64');
    if (username || password) this.headers.authorization = `Basic ${basic}`;
    Object.assign(this.target, { username: '', password: '' });
    const inHeaders = Object.values(headers).flatMap((value) => [value.trim(), ...value.split(/[\s=;,]/)]);
    const pieces = [basic, username, password, ...pathname.split('/'), ...search.split(/[?&=]/), ...inHeaders];
    this.secrets = pieces.filter((piece) => piece.length >= SHORTEST_SECRET);
  }

  /** How much of a `Retry-After` is left. */
  get heldForMs(): number {
    const { clock, holds } = this.parts;
    const left = (holds.get(this.url) ?? 0) - clock.monotonic();
    if (left <= 0) holds.delete(this.url);
    return Math.max(left, 0);
  }

  async network(): Promise<string> {
    return (await this.call('getNetwork', networkSchema)).passphrase;
  }

  /** Fails on a server that is more than 30 s behind its network. */
  async range(): Promise<{ oldest: number; latest: number }> {
    const { oldestLedger, latestLedger } = await this.call('getHealth', healthSchema);
    return { oldest: oldestLedger, latest: latestLedger };
  }

  async call<Schema extends z.ZodType>(method: string, schema: Schema, params?: object): Promise<z.output<Schema>> {
    const seconds = Math.ceil(this.heldForMs / SECOND);
    if (seconds > 0) {
      throw new RpcError(
        problem('rpc_asked_to_wait', `The RPC has asked not to be called for another ${seconds} s.`, { seconds }),
      );
    }
    const answer = await this.post(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }));
    const { result, error } = checked(envelopeSchema, answer, method);
    if (!error) return checked(schema, result, method);
    const said = this.quote(error.message);
    throw new RpcError(problem('rpc_refused', `The RPC refused ${method} (${error.code}): ${said}`, { said }), [
      error.code,
    ]);
  }

  /** The server's own words, made safe to show. */
  private quote(message: string): string {
    const mask = new SecretMask(this.secrets, { masksWords: true });
    const masked = mask.apply(message.slice(0, KIB), message.length > KIB);
    return masked.slice(0, QUOTED_LENGTH).replace(/[\p{Cc}\p{Cs}]/gu, ' ');
  }

  private async post(body: string): Promise<unknown> {
    // On Node 20, `AbortSignal.any` keeps something of every request for as long as the outer signal lives.
    const request = new AbortController();
    const abort = (): void => request.abort();
    const timer = this.parts.clock.after(TIMEOUT_MS, abort);
    this.signal?.addEventListener('abort', abort);
    try {
      this.signal?.throwIfAborted();
      const { headers, target, parts } = this;
      const response = await (parts.fetch ?? fetch)(target, {
        method: 'POST',
        headers,
        body,
        redirect: 'manual',
        signal: request.signal,
      });
      if (response.ok) return await readJson(response, MAX_ANSWER_BYTES);
      throw await this.refusal(response);
    } catch (error) {
      if (error instanceof RpcError) throw error;
      const seconds = TIMEOUT_MS / SECOND;
      if (request.signal.aborted)
        throw new RpcError(problem('rpc_timeout', `The RPC did not answer within ${seconds} s.`, { seconds }));
      const { kind, message } = failureOf((error as Error).cause);
      throw new RpcError(problem('rpc_unreachable', `Cannot reach the RPC. ${message}.`, { failure: kind }));
    } finally {
      this.parts.clock.cancel(timer);
      this.signal?.removeEventListener('abort', abort);
    }
  }

  private async refusal(response: Response): Promise<RpcError> {
    const { status, headers } = response;
    const { clock, holds } = this.parts;
    const wait = parseRetryAfter(headers.get('retry-after'), clock.now());
    if (wait) holds.set(this.url, clock.monotonic() + wait);
    // Stellar RPC sends its errors with a 200, but a provider's gateway may not.
    const body = await readJson(response, MAX_REFUSAL_BYTES).catch(() => undefined);
    const error = envelopeSchema.safeParse(body).data?.error;
    if (error) {
      const said = this.quote(error.message);
      const message = `The RPC answered with HTTP ${status} (${error.code}): ${said}`;
      return new RpcError(problem('rpc_refused', message, { said }), [error.code, status]);
    }
    const message = `The RPC answered with HTTP ${status}.`;
    const why =
      status < 500 && status !== 429
        ? problem('rpc_url_refused', `${message} Check the URL, and any key in it or in a header.`, { status })
        : problem('rpc_http_status', message, { status });
    return new RpcError(why, [status]);
  }
}
