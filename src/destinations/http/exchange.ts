import { type Clock, SECOND, type Timer } from '../../common/clock.js';
import type { Receipt } from '../destination.js';
import { AnswerReader } from './answer-reader.js';
import type { Connection, SocketHandler } from './connection.js';
import type { Identity } from './connector.js';
import { codeOf, failureOf, isOwnFailure, SendFailure } from './failure.js';
import { Reply, type ReplyText } from './reply.js';

export interface OutboundRequest {
  origin: string;
  /** POST unless given. */
  method?: string;
  path: string;
  /** Flat: name, value, name, value. */
  headers: string[];
  body: Buffer;
  /** One deadline, from the look-up to the last byte. */
  timeoutMs: number;
  /** How much of that has gone on earlier requests of the same attempt. */
  spentMs?: number;
  identity?: Identity;
  /** Of the answer's body, if more than the usual 4 KiB are needed. */
  keptBytes?: number;
  wantsEtag?: boolean;
}

export interface Answer extends Receipt {
  /** Set exactly when `status` is null. Never holds the URL's path, query or credentials. */
  error: string | null;
  /** The deadline passed before a status arrived. */
  timedOut: boolean;
  /** No status arrived through this node's fault, such as a lack of file descriptors. It says nothing of the receiver. */
  isOwnFailure: boolean;
  /** The raw header of an answer other than 2xx. */
  retryAfter: string | null;
  /** The raw header, if the request wants it. */
  etag?: string | null;
}

/** What an exchange needs of the sender. */
export interface Transport {
  clock: Clock;
  connect(request: OutboundRequest, signal: AbortSignal): Promise<Connection>;
  /** `reusable` is the exchange's connection, if that is fit for another request. */
  ended(exchange: Exchange, reusable: Connection | undefined): void;
  /** The exchange has ended, and gives its answer when this resolves. */
  decoding(answered: Promise<void>): void;
}

/** Of an answer as it travels, with its head and its framing. */
const MOST_BYTES = 256 * 1024;
/** Each chunk counts for this much more, which bounds how many are read. */
const CHUNK_OVERHEAD = 32;
/** Long enough for the last messages of a TLS handshake to be acknowledged. */
const SETTLING_MS = 300;
/** A malformed answer may never show where it ends, so a pause this long ends it unless more is due. */
const QUIET_MS = SECOND;
/** It counts only if no status has arrived. */
const INVALID_ANSWER = new SendFailure('invalid_answer');

/** One request, from its start to its one answer. */
export class Exchange implements SocketHandler {
  /** In the sender's set of requests in flight. */
  position = -1;
  private readonly deadline: Timer;
  private reply: Reply;
  /** From the answer's first byte. */
  private reader: AnswerReader | undefined;
  private quiet: Timer | undefined;
  private connecting: AbortController | undefined;
  private connection: Connection | undefined;
  private reused = false;
  private isSettlingFirst = false;
  private over = false;
  private bytesRead = 0;

  constructor(
    private readonly transport: Transport,
    private readonly request: OutboundRequest,
    private readonly done: (answer: Answer, request: never) => void,
  ) {
    this.reply = new Reply(request.keptBytes);
    this.deadline = transport.clock.after(
      Math.max(1, request.timeoutMs - (request.spentMs ?? 0)),
      Exchange.expire,
      this,
    );
  }

  private static expire(exchange: Exchange): void {
    const kind = exchange.connection ? 'answer_timeout' : 'connect_timeout';
    const failure = new SendFailure(kind, { timeout_ms: exchange.request.timeoutMs });
    // Timers run before sockets are read: if this process stalled, an answer that came in time is still waiting.
    exchange.transport.clock.soon(() => exchange.abort(failure, true));
  }

  start(idle: Connection | undefined): void {
    this.reused = idle !== undefined;
    if (idle) this.post(idle);
    else this.connect();
  }

  /** Ends now and drops the socket. If a status has arrived, that is still the answer. */
  abort(failure: SendFailure, timedOut = false): void {
    if (this.over) return;
    this.connecting?.abort();
    this.connection?.close();
    this.end(failure, timedOut, undefined);
  }

  onBytes(chunk: Buffer): void {
    this.reader ??= new AnswerReader(this.reply);
    const { reader } = this;
    reader.read(chunk);
    this.bytesRead += chunk.length + CHUNK_OVERHEAD;
    if (this.isPartingWord()) this.startAgain();
    else if (reader.allowsAnother) this.end(null, false, this.connection);
    else if (reader.isOver) this.stopReading();
    else if (this.bytesRead > MOST_BYTES || this.reply.isFull) this.stopReadingSoon();
    else if (reader.isOdd) this.awaitQuiet(reader);
  }

  onEnd(error?: Error): void {
    const { reader } = this;
    const failure = this.connection?.tlsFailure ?? (error ? failureOf(error) : new SendFailure('connection_closed'));
    if (reader) {
      // A receiver that closes with bytes unread resets the connection.
      if (!error || codeOf(error) === 'ECONNRESET') reader.readEnd();
      this.abort(reader.isOver ? INVALID_ANSWER : failure);
    } else if (this.reused) {
      // The receiver had given up on this socket, which says nothing about the receiver.
      this.startAgain();
    } else if (this.mayHaveLostAnswer()) {
      this.isSettlingFirst = true;
      this.startAgain();
    } else {
      this.abort(failure);
    }
  }

  /** Some receivers close an idle socket with a 408, which a request can cross on its way. */
  private isPartingWord(): boolean {
    return this.reused && this.reply.status === 408 && /close/i.test(this.reply.header('connection') ?? '');
  }

  private awaitQuiet(reader: AnswerReader): void {
    // Timers run before sockets are read.
    this.quiet ??= this.transport.clock.after(QUIET_MS, () => reader.isMoreDue || this.stopReadingSoon()).unref();
    this.quiet.refresh();
  }

  /**
   * A receiver's system may hold an early answer back behind the TLS session tickets, and drop it when the receiver
   * hangs up. The request never arrived whole, so it can go once more, after those tickets.
   */
  private mayHaveLostAnswer(): boolean {
    const { connection } = this;
    if (!connection?.wasCutOff || connection.tlsFailure || this.isSettlingFirst) return false;
    return this.request.origin.startsWith('https:');
  }

  private startAgain(): void {
    this.connection?.close();
    this.connection = this.reader = undefined;
    this.reply = new Reply(this.request.keptBytes);
    this.start(undefined);
  }

  private stopReading(): void {
    if (!this.over) this.abort(INVALID_ANSWER);
  }

  /** The rest may have arrived already, and then the socket is worth keeping. */
  private stopReadingSoon(): void {
    this.transport.clock.soon(() => this.stopReading());
  }

  private connect(): void {
    this.connecting = new AbortController();
    this.transport.connect(this.request, this.connecting.signal).then(
      (connection) => {
        this.connecting = undefined;
        if (this.over) connection.close();
        else if (this.isSettlingFirst) this.postLater(connection);
        else this.post(connection);
      },
      (error: unknown) => {
        this.connecting = undefined;
        this.abort(failureOf(error, 'connection_failed'));
      },
    );
  }

  private postLater(connection: Connection): void {
    this.connection = connection;
    this.transport.clock.after(SETTLING_MS, () => this.over || this.post(connection)).unref();
  }

  private post(connection: Connection): void {
    this.connection = connection;
    if (connection.socket.destroyed) this.abort(new SendFailure('connection_closed_early'));
    else if (!connection.post(this.request, this)) this.abort(new SendFailure('invalid_request'));
  }

  private end(failure: SendFailure | null, timedOut: boolean, reusable: Connection | undefined): void {
    this.over = true;
    this.transport.clock.cancel(this.deadline);
    if (this.quiet) this.transport.clock.cancel(this.quiet);
    reusable?.rest(this.reply.header('keep-alive'));
    this.transport.ended(this, reusable);
    const text = this.reply.text();
    if (text instanceof Promise) this.transport.decoding(text.then((plain) => this.answer(plain, failure, timedOut)));
    else this.answer(text, failure, timedOut);
  }

  private answer({ body, isTruncated }: ReplyText, failure: SendFailure | null, timedOut: boolean): void {
    const { reply } = this;
    const { status } = reply;
    const isRefusal = status !== null && status >= 300;
    const location = isRefusal && status < 400 ? reply.header('location') : null;
    const answer: Answer = {
      status,
      body,
      isTruncated,
      error: status === null ? (failure?.message ?? null) : null,
      timedOut: status === null && timedOut,
      isOwnFailure: status === null && isOwnFailure(failure),
      location: location && Buffer.from(location, 'latin1').toString(),
      retryAfter: isRefusal ? reply.header('retry-after') : null,
    };
    if (this.request.wantsEtag) answer.etag = reply.header('etag');
    // A request can fail within `send`, whose caller expects the answer later.
    if (failure) process.nextTick(this.done, answer, this.request);
    else this.done(answer, this.request as never);
  }
}
