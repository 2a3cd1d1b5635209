import { isUtf8 } from 'node:buffer';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { type AnyOperation, authorize, type Call, perform, takesIdempotencyKey } from '../api/operation.js';
import type { Services } from '../api/services.js';
import type { Caller } from '../auth/caller.js';
import { invalid, type SurehookError, tooManyRequests, unauthorized } from '../common/errors.js';
import { SharedLimit, type Slices, UNLIMITED_SLICES, unlimitedSlices } from '../common/flow/sharing.js';
import { parseStrictJson, repeatedField } from '../common/json/document.js';
import { stringifyWithRaw } from '../common/json/raw-json.js';
import { KIB, MAX_BODY_BYTES, MIB, SMALL_BODY_BYTES } from '../common/limits.js';
import { validate } from '../common/validation.js';
import { BodyReader, UnreadAnswers } from './bodies.js';
import type { Connections } from './connections.js';
import { sendJson } from './respond.js';

const BEARER = /^bearer +/i;
/** Of tenants' calls that wait for their turn or are under way. */
const MAX_BYTES_OF_CALLS = 64 * MIB;
const CALL_OVERHEAD_BYTES = 64 * KIB;

/** How much of its share of bodies and answers a caller may fill with this call. A tenant needs all only for events. */
function partFor({ permission }: AnyOperation, tenant: string | null): number {
  return tenant === null || permission === 'publish' || permission === 'pull' ? 1 : 1 / 8;
}

function readQuery(url: string): Record<string, string> {
  const at = url.indexOf('?');
  const query = new Map<string, string>();
  for (const [name, value] of new URLSearchParams(at < 0 ? '' : url.slice(at + 1))) {
    if (query.has(name)) throw repeatedField(name);
    query.set(name, value);
  }
  return Object.fromEntries(query);
}

/** Node reads a header's bytes as Latin-1; a key in a body is UTF-8. */
function idempotencyKeyOf({ headers }: IncomingMessage): string | undefined {
  const key = headers['idempotency-key'] as string | undefined;
  if (key === undefined) return undefined;
  const bytes = Buffer.from(key, 'latin1');
  if (!isUtf8(bytes))
    throw invalid(
      'Idempotency-Key',
      'invalid_utf8',
      'is not valid UTF-8. An event can have it as idempotency_key instead.',
    );
  return bytes.toString();
}

export function authenticate({ access }: Services, { headers }: IncomingMessage): Caller | Promise<Caller> {
  const { authorization = '' } = headers;
  const token = authorization.replace(BEARER, '');
  if (token === authorization) throw unauthorized('key_missing', 'Send an API key as "Authorization: Bearer <key>".');
  return access.authenticate(token);
}

function refuseQuery(url: string): void {
  const [misplaced] = url.includes('?') ? Object.keys(readQuery(url)) : [];
  if (misplaced !== undefined)
    throw invalid(misplaced, 'field_in_query', 'cannot be in the query. This route takes its fields in the body.');
}

function decodeInput(definition: AnyOperation, request: IncomingMessage, body: Buffer | undefined): unknown {
  if (definition.foreign) return definition.foreign.decode(request.url as string, body, idempotencyKeyOf(request));
  if (!body) return validate(definition.input, readQuery(request.url as string));
  if (definition.raw) return definition.raw.decode(body, idempotencyKeyOf(request));
  return validate(definition.input, body.length > 0 ? parseStrictJson(body) : {});
}

/** Gives the length of the body. */
function sendAnswer({ status, foreign }: AnyOperation, response: ServerResponse, answer: unknown): number {
  return foreign
    ? sendJson(response, ...foreign.reply(answer, response.req.headers['user-agent']), stringifyWithRaw)
    : sendJson(response, status ?? 200, answer);
}

/** Serves operations over HTTP, within each caller's share of the node. */
export class ApiRoutes {
  private readonly bodies: BodyReader;
  private readonly calls = new SharedLimit(MAX_BYTES_OF_CALLS);
  private readonly answers: UnreadAnswers;

  constructor(
    private readonly services: Services,
    private readonly connections: Connections,
  ) {
    this.bodies = new BodyReader(services.platform.clock);
    this.answers = new UnreadAnswers(services.platform.clock);
  }

  async serve(
    definition: AnyOperation,
    request: IncomingMessage,
    response: ServerResponse,
    params: Record<string, string>,
  ): Promise<void> {
    const { services } = this;
    const pending = authenticate(services, request);
    const caller = pending instanceof Promise ? await pending : pending;
    const { tenant } = caller;
    this.connections.claim(response, tenant);
    authorize(definition, caller);
    const { method, raw, foreign, permission } = definition;
    let body: Buffer | undefined;
    if (method !== 'GET' && method !== 'DELETE') {
      if (!foreign) refuseQuery(request.url as string);
      if (permission === 'publish') this.shedLoad(tenant, Number(request.headers['content-length'] ?? 0));
      body = await this.bodies.read(
        request,
        (raw ?? foreign)?.maxBytes ?? MAX_BODY_BYTES,
        tenant,
        partFor(definition, tenant),
      );
    }
    if (permission === 'pull') return this.serveConsumer(definition, response, { caller, params }, body as Buffer);
    if (permission !== 'publish') return this.serveInTurn(definition, response, { caller, params }, body);

    const { length } = body as Buffer;
    this.shedLoad(tenant, length);
    // Its answer may hold the payload.
    if (foreign && length > SMALL_BODY_BYTES) this.answers.check(tenant);
    const isCostly = tenant !== null && length > SMALL_BODY_BYTES;
    const input = isCostly
      ? await this.inTurn(tenant, request, length, () => decodeInput(definition, request, body))
      : decodeInput(definition, request, body);
    try {
      const call = {
        services,
        caller,
        params,
        input,
        slices: UNLIMITED_SLICES,
        traceparent: request.headers.traceparent,
      };
      this.answers.count(tenant, response, sendAnswer(definition, response, await perform(definition, call)));
    } catch (error) {
      if (tenant === null && (error as SurehookError).reason === 'overloaded') this.bodies.countReadInVain(length);
      throw error;
    }
  }

  private serveInTurn(
    definition: AnyOperation,
    response: ServerResponse,
    { caller, params }: Pick<Call<unknown>, 'caller' | 'params'>,
    body: Buffer | undefined,
  ): Promise<void> {
    const { services, answers } = this;
    const { req: request } = response;
    const isRead = definition.method === 'GET';
    const part = partFor(definition, caller.tenant);
    return this.inTurn(caller.tenant, request, body?.length ?? 0, async (slices) => {
      answers.check(caller.tenant, part);
      const input = decodeInput(definition, request, body);
      const idempotencyKey = takesIdempotencyKey(definition) ? idempotencyKeyOf(request) : undefined;
      const result = await perform(definition, { services, caller, params, input, slices, idempotencyKey });
      // Others may have got there meanwhile. The answer to a change is never withheld.
      if (isRead) answers.check(caller.tenant, part);
      answers.count(caller.tenant, response, sendAnswer(definition, response, result));
    });
  }

  /** Only checking the body waits for the tenant's turn. The rest is delivery, which has its own turns and bounds. */
  private async serveConsumer(
    definition: AnyOperation,
    response: ServerResponse,
    { caller, params }: Pick<Call<unknown>, 'caller' | 'params'>,
    body: Buffer,
  ): Promise<void> {
    const { services, answers } = this;
    const { req: request } = response;
    const { tenant } = caller;
    const hangUp = new AbortController();
    response.once('close', () => response.writableEnded || hangUp.abort());
    const input = await this.inTurn(tenant, request, body.length, () => decodeInput(definition, request, body));
    if (request.socket.destroyed) return;
    const confirm = async (): Promise<void> => {
      await authenticate(services, request);
      answers.check(tenant);
    };
    const waiter = { signal: hangUp.signal, confirm };
    const result = await perform(definition, { services, caller, params, input, slices: UNLIMITED_SLICES, waiter });
    answers.count(tenant, response, sendJson(response, 200, result));
    // The promises of a call that has waited are in the old heap, and would keep its messages until a full collection.
    (result as { data?: unknown[] }).data?.splice(0);
  }

  /** Does `work` when it is the tenant's turn, unless the caller has gone by then. The operator waits for none. */
  private async inTurn<T>(
    tenant: string | null,
    { socket }: IncomingMessage,
    bodyBytes: number,
    work: (slices: Slices) => T | Promise<T>,
  ): Promise<T> {
    const hasGone = (): boolean => socket.destroyed;
    if (tenant === null) return work(unlimitedSlices(hasGone));
    const bytes = CALL_OVERHEAD_BYTES + bodyBytes;
    if (!this.calls.tryTake(tenant, bytes))
      throw tooManyRequests('too_many_requests', 'This tenant has too many calls under way. Try again shortly.');
    const slices = this.services.platform.sharedTime.slices(tenant, hasGone);
    try {
      await slices.next();
      return await work(slices);
    } finally {
      slices.end();
      this.calls.giveBack(tenant, bytes);
    }
  }

  /** Under overload, keeping and checking bodies that are then refused would take all of the node's time. */
  private shedLoad(tenant: string | null, bytes: number): void {
    const refusal = this.services.publisher.group.refusal(tenant, bytes);
    if (refusal) throw refusal;
  }
}
