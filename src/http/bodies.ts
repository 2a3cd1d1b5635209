import type { IncomingMessage, ServerResponse } from 'node:http';
import { type Clock, MINUTE, SECOND } from '../common/clock.js';
import { fieldError, invalid, type SurehookError, tooManyRequests, unavailable } from '../common/errors.js';
import { OPERATORS_SHARE, SharedLimit } from '../common/flow/sharing.js';
import { KIB, MIB, SMALL_BODY_BYTES } from '../common/limits.js';

function tooLarge(maxBytes: number): SurehookError {
  const limit = maxBytes >= MIB ? `${Math.floor(maxBytes / MIB)} MiB` : `${maxBytes / KIB} KiB`;
  return fieldError('too_large', 'body', 'too_many_bytes', `may be ${limit} at most. Send less in one request.`, {
    max: maxBytes,
  });
}

/** So the operator's 64 MiB let the node check 16 MiB a second in vain. */
const IN_VAIN = { factor: 4, ms: SECOND };

/** Reads request bodies, bounding the memory that all of them take together. */
export class BodyReader {
  private readonly ofTenants = new SharedLimit(64 * MIB);
  private readonly ofOperator = new SharedLimit(128 * MIB);

  constructor(private readonly clock: Clock) {}

  /** What is left of a refused body is thrown away as it comes, so that the client can read the refusal. */
  read(request: IncomingMessage, maxBytes: number, tenant: string | null, part: number): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const { 'content-length': length, 'content-encoding': encoding } = request.headers;
      if (Number(length) > maxBytes) return reject(tooLarge(maxBytes));
      if (encoding && encoding !== 'identity')
        return reject(invalid('content-encoding', 'invalid_http', 'is not supported. Send plain JSON.'));
      let chunks: Buffer[] | null = [];
      let size = 0;
      const sender = tenant ?? OPERATORS_SHARE;
      const arriving = tenant === null ? this.ofOperator : this.ofTenants;
      const finish = (error?: SurehookError): void => {
        if (!chunks) return;
        arriving.giveBack(sender, size);
        if (error) reject(error);
        else resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, size));
        chunks = null;
      };
      request.on('data', (chunk: Buffer) => {
        if (!chunks) return;
        chunks.push(chunk);
        size += chunk.length;
        // The operator's small bodies are every tenant's events.
        const hasRoom = (tenant === null && size <= SMALL_BODY_BYTES) || arriving.hasRoom(sender, chunk.length, part);
        arriving.take(sender, chunk.length);
        if (size > maxBytes) finish(tooLarge(maxBytes));
        else if (!hasRoom) finish(unavailable('overloaded', 'Too much is being sent at once. Try again shortly.'));
      });
      request.on('end', finish);
      request.on('error', () => finish(invalid('body', 'invalid_http', 'ended early')));
      if (request.destroyed) finish(invalid('body', 'invalid_http', 'ended early'));
    });
  }

  /**
   * Whose events the operator sends cannot be told unread, and under overload, checking bodies that are then refused
   * would take all of the node's time. So such a body goes on counting for a moment, in the place of later ones.
   */
  countReadInVain(bytes: number): void {
    if (bytes <= SMALL_BODY_BYTES) return;
    const counted = IN_VAIN.factor * bytes;
    this.ofOperator.take(OPERATORS_SHARE, counted);
    this.clock.after(IN_VAIN.ms, () => this.ofOperator.giveBack(OPERATORS_SHARE, counted)).unref();
  }
}

const LONGEST_READ_MS = MINUTE;

/** Bounds the memory of large answers that their callers have yet to read. The kernel takes a small one at once. */
export class UnreadAnswers {
  private readonly ofTenants = new SharedLimit(48 * MIB);
  private readonly ofOperator = new SharedLimit(256 * MIB);

  constructor(private readonly clock: Clock) {}

  /** Throws a 429 if the caller should first read what it has asked for. */
  check(tenant: string | null, part = 1): void {
    if (!this.limitOf(tenant).hasRoom(tenant ?? OPERATORS_SHARE, SMALL_BODY_BYTES, part))
      throw tooManyRequests('too_many_requests', 'Too many answers are waiting to be read. Read them first.');
  }

  /** Counts an answer until it has gone out, and ends the connection if that takes too long. */
  count(tenant: string | null, response: ServerResponse, bytes: number): void {
    if (bytes <= SMALL_BODY_BYTES || response.req.socket.destroyed) return;
    const [limit, name] = [this.limitOf(tenant), tenant ?? OPERATORS_SHARE];
    limit.take(name, bytes);
    const deadline = this.clock.after(LONGEST_READ_MS, () => response.destroy()).unref();
    response.once('close', () => {
      this.clock.cancel(deadline);
      limit.giveBack(name, bytes);
    });
  }

  private limitOf(tenant: string | null): SharedLimit {
    return tenant === null ? this.ofOperator : this.ofTenants;
  }
}
