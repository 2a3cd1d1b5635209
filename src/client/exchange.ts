import {
  type ErrorCode,
  type FieldProblem,
  messageOf,
  type Problem,
  problem,
  SurehookError,
} from '../common/errors.js';
import { parseWithExactData } from './decode.js';
import type { ErrorBody } from './generated/types.js';

/** The node, or a proxy before it, answered with an error. */
export class ApiError extends SurehookError {
  constructor(
    override readonly status: number,
    code: ErrorCode,
    why: Problem,
    details?: FieldProblem[],
    /** Also in the node's log. */
    readonly requestId?: string,
    /** From `Retry-After`. */
    readonly retryAfterMs?: number,
  ) {
    super(code, why, details);
  }
}

/** No answer came. */
export class ConnectionError extends SurehookError {
  constructor(
    message: string,
    /** False if the call certainly had no effect, in any of its tries. */
    readonly mayHaveArrived: boolean,
    cause: unknown,
  ) {
    super('unavailable', problem('no_answer', message), undefined, { cause });
  }
}

interface Exchange {
  url: URL;
  init: RequestInit;
  fetch: typeof fetch;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  exactData: boolean | undefined;
}

const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

function retryAfterOf({ headers }: Response): number | undefined {
  const value = headers.get('retry-after') ?? '';
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

function readAnswer(response: Response, text: string, { url, exactData }: Exchange): unknown {
  const { ok, status } = response;
  if (status === 204) return undefined;
  if (ok && response.headers.get('content-type') === 'application/yaml') return text;
  let error: ErrorBody['error'] | undefined;
  try {
    if (ok) return exactData ? parseWithExactData(text) : JSON.parse(text);
    error = JSON.parse(text).error;
  } catch {
    // Told below.
  }
  const retryAfterMs = retryAfterOf(response);
  if (error?.request_id) {
    const { code, reason, message, values, details, request_id } = error;
    const why = { code: reason, message, values } as Problem;
    throw new ApiError(status, code as ErrorCode, why, details as FieldProblem[], request_id, retryAfterMs);
  }
  const message = `${url.origin} answered ${status}, but not as Surehook does. Check the URL and any proxy.`;
  throw new ApiError(status, 'unavailable', problem('no_answer', message), undefined, undefined, retryAfterMs);
}

function toConnectionError(error: unknown, { origin }: URL): ConnectionError {
  const cause = (error as Error).cause ?? error;
  const { code = '' } = cause as NodeJS.ErrnoException;
  const message = `Cannot reach Surehook at ${origin} (${messageOf(cause)}). Check that it runs there.`;
  return new ConnectionError(message, !NEVER_CONNECTED.includes(code), error);
}

/** One request and its parsed answer. */
export async function exchange(request: Exchange): Promise<unknown> {
  const { url, init, fetch, timeoutMs, signal } = request;
  signal?.throwIfAborted();
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, timeoutMs);
  signal?.addEventListener('abort', abort);
  let response: Response;
  let text: string;
  try {
    // A redirect would turn a POST into a GET, whose answer would pass for success.
    response = await fetch(url, { ...init, redirect: 'manual', signal: stop.signal });
    text = await response.text();
  } catch (error) {
    signal?.throwIfAborted();
    if (!stop.signal.aborted) throw toConnectionError(error, url);
    throw new ConnectionError(`Surehook at ${url.origin} did not answer within ${timeoutMs} ms.`, true, error);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
  return readAnswer(response, text, request);
}
