import type { Duplex } from 'node:stream';
import { type Clock, MINUTE, SECOND, type Timer } from '../../common/clock.js';
import { Link } from '../../common/flow/collections.js';
import { KIB } from '../../common/limits.js';
import type { Route } from './connector.js';
import { codeOf, failureOf, type SendFailure } from './failure.js';
import { headerLines } from './headers.js';

const IDLE_MS = 30 * SECOND;
/** An idle socket is closed this long before the receiver has said that it would. */
const IDLE_MARGIN_MS = SECOND;
const IDLE_LIMIT = /timeout=(\d+)/i;
/** Only a new socket looks the name up, so a busy endpoint would otherwise never follow a change in DNS. */
const MAX_AGE_MS = 5 * MINUTE;
/** Node writes a text up to this long without allocating for it. */
const SHORT_REQUEST_BYTES = 16 * KIB;
const PATH = /^\/[\x21-\xff]*$/;

type Posted = { method?: string; path: string; headers: string[]; body: Buffer };
type WriteCallback = (error?: Error | null) => void;

const HUNG_UP = new Set<string | undefined>(['EPIPE', 'ECONNRESET', 'ECONNABORTED']);

export interface SocketHandler {
  onBytes(chunk: Buffer): void;
  /** Without an error, it was closed in order. */
  onEnd(error?: Error): void;
}

/** HTTP/1.1 on one socket, one request at a time. It never reconnects: it ends with its socket. */
export class Connection {
  readonly socket: Duplex;
  /** Among the sender's idle connections. */
  readonly link: Link<Connection> = new Link(this);
  /** Why TLS ended. */
  tlsFailure: SendFailure | undefined;
  /** The receiver hung up before it could have had the whole request. */
  wasCutOff = false;
  private readonly pathPrefix: string;
  /** What follows the path in every request. */
  private readonly commonLines: string;
  private handler: SocketHandler | undefined;
  private isTooOld = false;
  private idle: { ms: number; timer: Timer } | undefined;

  constructor(
    origin: string,
    readonly pool: string,
    { socket, relay }: Route,
    private readonly clock: Clock,
  ) {
    this.socket = socket;
    this.pathPrefix = relay?.origin ?? '';
    const common = ['host', new URL(origin).host, 'connection', 'keep-alive', ...(relay?.headers ?? [])];
    this.commonLines = ` HTTP/1.1\r\n${headerLines(common)}`;
    outliveFailedWrites(socket, () => {
      this.wasCutOff = true;
    });
    const ageing = clock
      .after(MAX_AGE_MS, () => {
        this.isTooOld = true;
      })
      .unref();
    // What an idle socket says, such as a parting 408, is no answer to the next request.
    socket.on('data', (chunk: Buffer) => (this.handler ? this.handler.onBytes(chunk) : socket.destroy()));
    socket.on('end', () => this.end()).on('error', (error) => this.end(error));
    socket.on('close', () => {
      clock.cancel(ageing);
      clock.cancel(this.idle?.timer);
      this.end();
    });
  }

  /** False, and nothing is sent, if the path or a header is not valid. */
  post({ method = 'POST', path, headers, body }: Posted, handler: SocketHandler): boolean {
    const { socket } = this;
    const lines = headerLines(headers);
    if (lines === null || !PATH.test(path)) return false;
    const head = `${method} ${this.pathPrefix}${path}${this.commonLines}${lines}content-length: ${body.length}\r\n\r\n`;
    this.handler = handler;
    if (head.length + body.length <= SHORT_REQUEST_BYTES) {
      socket.write(head + body.toString('latin1'), 'latin1');
    } else {
      socket.cork();
      socket.write(head, 'latin1');
      socket.write(body);
      socket.uncork();
    }
    return true;
  }

  /** Lets go of the finished request, so that an idle connection holds no payload. `keepAlive` is the answer's header. */
  rest(keepAlive: string | null): void {
    this.handler = undefined;
    const seconds = keepAlive && IDLE_LIMIT.exec(keepAlive)?.[1];
    const ms = seconds ? Math.min(Number(seconds) * SECOND - IDLE_MARGIN_MS, IDLE_MS) : IDLE_MS;
    if (this.isTooOld || ms <= 0) this.close();
    else if (this.idle?.ms === ms) this.idle.timer.refresh();
    else {
      this.clock.cancel(this.idle?.timer);
      this.idle = { ms, timer: this.clock.after(ms, () => this.handler ?? this.close()).unref() };
    }
  }

  /** Its request hears no more of it. */
  close(): void {
    this.handler = undefined;
    this.socket.destroy();
  }

  private end(error?: Error): void {
    const { handler } = this;
    // The hang-up may be met by a read, while a write is still waiting.
    this.wasCutOff ||= this.socket.writableLength > 0;
    if (codeOf(error)?.startsWith('ERR_SSL_')) this.tlsFailure ??= failureOf(error, 'tls_failed');
    this.close();
    handler?.onEnd(error);
  }
}

/**
 * A receiver may answer and hang up while the request is still being written. Node would destroy the socket at the
 * failed write, with the answer unread. Reading meets the same end, just after the answer.
 */
function outliveFailedWrites(socket: Duplex, cutOff: () => void): void {
  const { _write: write, _writev: writeMany } = socket;
  // A stream has one write under way at a time.
  let pending: WriteCallback;
  const written: WriteCallback = (error) => {
    if (!HUNG_UP.has(codeOf(error))) return pending(error);
    cutOff();
    pending();
  };
  socket._write = (chunk, encoding, callback) => {
    pending = callback;
    write.call(socket, chunk, encoding, written);
  };
  if (!writeMany) return;
  socket._writev = (chunks, callback) => {
    pending = callback;
    writeMany.call(socket, chunks, written);
  };
}
