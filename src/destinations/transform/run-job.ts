// Gives a script its webhook, and checks what it returns.
import { type FailureCode, type FailureValues, failureText, oneLine } from '../failure-codes.js';
import { headerProblem } from '../http/headers.js';
import { keepingDigits } from './digits.js';
import { type Job, METHODS, SCRIPT_LIMITS, type ScriptResult, type Transformed } from './job.js';
import type { Sandbox } from './sandbox.js';

const CANCELLED: ScriptResult = { kind: 'cancelled' };
const JSON_TYPE = /^application\/([\w.+-]+\+)?json *(;[ -~]*)?$/i;

/** Ends a job early. */
class Forbidden {
  readonly error: string;

  constructor(
    readonly code: FailureCode,
    values?: FailureValues,
  ) {
    this.error = failureText(code, values);
  }
}

function checkMethod(given: unknown): Transformed['method'] {
  const method = METHODS.find((name) => name === String(given ?? 'POST').toUpperCase());
  if (!method) throw new Forbidden('transform_bad_method');
  return method;
}

function checkUrl(given: unknown, { url, isUrlFixed }: Job): string | null {
  if ((given ?? url) === url) return null;
  if (isUrlFixed) throw new Forbidden('transform_masked_url');
  const changed = typeof given === 'string' && URL.canParse(given, url) ? new URL(given, url) : null;
  const { origin } = new URL(url);
  // Unlike `origin`, this also rules out credentials, and a blob: around the URL.
  if (!changed?.href.startsWith(`${origin}/`)) throw new Forbidden('transform_bad_url');
  return origin + changed.pathname + changed.search;
}

function checkHeaders(given: unknown): Transformed['headers'] {
  const refuse = (detail: string): Forbidden => new Forbidden('transform_bad_header', { detail: oneLine(detail) });
  if (typeof given !== 'object' || Array.isArray(given)) throw refuse('headers must be an object.');
  const entries = Object.entries(given ?? {}).filter(([, value]) => value !== null);
  if (entries.length > SCRIPT_LIMITS.headers) throw refuse(`there may be ${SCRIPT_LIMITS.headers} at most.`);
  const headers = new Map<string, string>();
  for (const [name, value] of entries) {
    if (typeof value === 'object') throw refuse(`the value of ${name} must be text.`);
    const isType = name.toLowerCase() === 'content-type';
    if (isType && !JSON_TYPE.test(value)) throw refuse('content-type must be a JSON type, since the body is JSON.');
    const problem = !isType && headerProblem(name, String(value));
    if (problem) throw refuse(problem.message);
    headers.set(name.toLowerCase(), String(value));
  }
  return [...headers];
}

/** Null if it needs more than `mostSteps`, and the limits allow it more. */
export function runJob(sandbox: Sandbox, job: Job, mostSteps: number): ScriptResult | null {
  const { script, owner, eventId: seed, eventType, url, payload } = job;
  const allowed = SCRIPT_LIMITS.steps + SCRIPT_LIMITS.stepsPerCharacter * (payload?.length ?? 0);
  const steps = Math.min(allowed, mostSteps);
  const start = JSON.stringify({ eventType, method: 'POST', url, headers: {} }).slice(0, -1);
  const ends: (string | Forbidden)[] = [];
  const run = (json: string | null): string | null => {
    const input = json === null ? '' : `${start},"payload":${json}}`;
    const end = sandbox.run({ script, input, seed, steps, owner });
    if (typeof end !== 'string') {
      ends.push(new Forbidden(end.code, { detail: oneLine(end.detail ?? '') || 'Error' }));
      return null;
    }
    const [head = '', body] = end.split('\n');
    ends.push(head);
    return body || null;
  };

  const body = payload === null ? run(null) : keepingDigits(payload, run);
  if (steps < allowed && ends.some((end) => end instanceof Forbidden && end.code === 'transform_too_slow')) return null;
  const [head = ''] = ends;
  try {
    if (head instanceof Forbidden) throw head;
    if (head === '') return CANCELLED;
    if (body === null) throw new Forbidden('transform_no_payload');
    if (Buffer.byteLength(body) > SCRIPT_LIMITS.bodyBytes) throw new Forbidden('transform_too_large');
    const [method, changedUrl, headers] = JSON.parse(head);
    return {
      kind: 'transformed',
      method: checkMethod(method),
      url: checkUrl(changedUrl, job),
      headers: checkHeaders(headers),
      body,
    };
  } catch (error) {
    // A script that has tampered with toJSON can make the head any JSON at all.
    return { kind: 'failed', error: (error instanceof Forbidden ? error : new Forbidden('transform_no_result')).error };
  }
}
