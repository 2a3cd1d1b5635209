import { type Connection, isWritable, type SocketListener } from './connection.js';
import { CLOSED_EARLY, describeFailure } from './failure.js';
import { ResponseReader } from './response-reader.js';

export interface OutboundRequest {
  origin: string;
  path: string;
  /** Flat: name, value, name, value. */
  headers: string[];
  body: Buffer;
  /** One deadline, from the look-up to the last byte. */
  timeoutMs: number;
}

export interface Answer {
  /** Null when no status line arrived. */
  status: number | null;
  /** The first 4 KiB as text. Invalid bytes are replaced, and so is NUL, which PostgreSQL cannot store. */
  body: string;
  /** Set exactly when `status` is null. Never holds the URL's path, query or credentials. */
  error: string | null;
  /** The deadline passed before a status arrived. */
  timedOut: boolean;
  /** The raw header. */
  retryAfter: string | null;
}

/** What an exchange needs of the sender. */
export interface Transport {
  connect(origin: string, signal: AbortSignal): Promise<Connection>;
  /** The connection is fit for another request unless its socket has been destroyed. */
  ended(exchange: Exchange, connection: Connection | undefined): void;
}

const NOT_HTTP = 'The answer is not valid HTTP';

/** One request, from its start to its one answer. */
export class Exchange implements SocketListener {
  private readonly deadline: NodeJS.Timeout;
  private readonly response = new ResponseReader();
  private connecting: AbortController | undefined;
  private connection: Connection | undefined;
  private reused = false;
  private over = false;

  constructor(
    private readonly transport: Transport,
    private readonly request: OutboundRequest,
    private readonly done: (answer: Answer) => void,
  ) {
    this.deadline = setTimeout(Exchange.expire, request.timeoutMs, this);
  }

  private static expire(exchange: Exchange): void {
    const stage = exchange.connection ? 'waiting for an answer' : 'looking up the host or connecting';
    // Timers run before sockets are read: if this process stalled, an answer that came in time is still waiting.
    setImmediate(() => exchange.abort(`Timeout after ${exchange.request.timeoutMs} ms while ${stage}`, true));
  }

  private static post(exchange: Exchange, connection: Connection): void {
    const { path, headers, body } = exchange.request;
    if (connection.socket.destroyed) exchange.onClose(undefined);
    else connection.post(path, headers, body, exchange);
  }

  start(idle: Connection | undefined): void {
    this.connection = idle;
    this.reused = idle !== undefined;
    if (!isWritable(this.request.path, this.request.headers)) {
      this.abort('The path or a header of the request is not valid HTTP');
    } else if (idle) {
      // Lets a goodbye that has already arrived on the idle socket be read first.
      setImmediate(Exchange.post, this, idle);
    } else {
      this.connect();
    }
  }

  /** Ends now and drops the socket. If a status has arrived, that is still the answer. */
  abort(error: string, timedOut = false): void {
    this.end(false, error, timedOut);
  }

  onBytes(chunk: Buffer): void {
    const { response } = this;
    response.read(chunk);
    if (!response.ended && !response.overflowed) return;
    const socket = this.connection?.socket;
    if (!socket?.writableLength) {
      this.end(response.reusable, NOT_HTTP, false);
    } else if (response.status === null || response.status >= 300) {
      this.abort(NOT_HTTP);
    } else if (!socket.writableEnded) {
      // A receiver that says yes before the whole request has left must still get the rest.
      socket.destroySoon();
    }
  }

  onClose(error: Error | undefined): void {
    if (this.over) return;
    // A receiver that had given up on an idle socket has not failed.
    if (this.reused && !this.response.sawBytes) this.start(undefined);
    else if (error) this.abort(describeFailure(error));
    else this.abort(CLOSED_EARLY);
  }

  private connect(): void {
    this.connecting = new AbortController();
    this.transport.connect(this.request.origin, this.connecting.signal).then(
      (connection) => {
        this.connecting = undefined;
        this.connection = connection;
        if (this.over) connection.socket.destroy();
        else Exchange.post(this, connection);
      },
      (error: unknown) => {
        this.connecting = undefined;
        this.abort(describeFailure(error, 'The connection failed'));
      },
    );
  }

  /** `error` and `timedOut` count only if no status has arrived. */
  private end(keepSocket: boolean, error: string, timedOut: boolean): void {
    if (this.over) return;
    this.over = true;
    clearTimeout(this.deadline);
    this.connecting?.abort();
    const { connection, response } = this;
    if (keepSocket) connection?.rest(response.keepAliveMs);
    else connection?.socket.destroy();
    this.transport.ended(this, connection);

    const { status, retryAfter } = response;
    process.nextTick(this.done, {
      status,
      body: response.bodyText(),
      error: status === null ? error : null,
      timedOut: status === null && timedOut,
      retryAfter,
    } satisfies Answer);
  }
}
