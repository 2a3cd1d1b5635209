// What all of a node's RabbitMQ and Kafka endpoints have in common: a bound on connections, and attempts with a deadline.
import type { Duplex } from 'node:stream';
import { type Clock, SECOND, type Timer } from '../../common/clock.js';
import { Limiter } from '../../common/flow/queues.js';
import { SharedLimit } from '../../common/flow/sharing.js';
import { type CredentialedSenders, explainTlsFailure } from '../credentials/credentials.js';
import { type ClientTls, NO_RECEIPT, type OnOutcome, type Outcome } from '../destination.js';
import { type FailureCode, type FailureValues, failureText } from '../failure-codes.js';
import type { Connector, Identity } from '../http/connector.js';
import { failureOf, isOwnFailure, SendFailure } from '../http/failure.js';
import { type BrokerAddress, originOf } from './addresses.js';

/** Well within the time after which load balancers forget a silent connection, so it needs no heartbeats. */
const IDLE_MS = 30 * SECOND;
const GOODBYE_MS = SECOND;
const HANG_UPS: FailureCode[] = ['connection_reset', 'connection_closed'];

export const DONE: Outcome = { kind: 'done', error: null };

export function outcomeOfFailure(error: unknown): Outcome {
  const { kind, message } = failureOf(error);
  if (kind === 'broker_no_room') return { kind: 'own_failure', error: message, isPassing: true };
  const timedOut = kind === 'answer_timeout' || kind === 'connect_timeout';
  return { kind: isOwnFailure(error) ? 'own_failure' : 'outage', error: message, timedOut };
}

export function failed(kind: Outcome['kind'], code: FailureCode, values?: FailureValues): Outcome {
  return { kind, error: failureText(code, values) };
}

/** One message's attempt. Its first outcome counts. */
export interface Publication {
  readonly isOver: boolean;
  /** On the monotonic clock. */
  readonly deadline: number;
  end(outcome: Outcome): void;
}

/** A socket to a broker. It lives while something holds it, and for a while after unless it is retired. */
export class BrokerConnection {
  /** The protocol sets it once the broker has made sense. Until then, a hang-up points to a wrong port or setting. */
  isEstablished = false;
  /** It takes no new work. */
  isRetired = false;
  /** Asks the broker to close, where its protocol has a way. */
  sayGoodbye: (() => void) | undefined;
  private holds = 0;
  private socket: Duplex | undefined;
  private timer: Timer | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly connector: Connector,
    private readonly clock: Clock,
    private readonly tls: ClientTls | null,
    private readonly identity: () => Identity,
  ) {}

  get isIdle(): boolean {
    return this.holds === 0;
  }

  get isConnected(): boolean {
    return this.socket !== undefined;
  }

  async open(address: BrokerAddress): Promise<Duplex> {
    const { signal } = this.closing;
    const socket = await this.connector.openStream(originOf(address), signal, this.identity());
    socket.on('error', (error) => this.close(error));
    socket.on('close', () => this.close(new SendFailure('connection_closed')));
    if (signal.aborted) socket.destroy();
    signal.throwIfAborted();
    this.socket = socket;
    return socket;
  }

  onClose(listener: (failure: SendFailure) => void): void {
    const { signal } = this.closing;
    signal.addEventListener('abort', () => listener(signal.reason));
  }

  timeoutFailure(timeout_ms: number): SendFailure {
    return new SendFailure(this.socket ? 'answer_timeout' : 'connect_timeout', { timeout_ms });
  }

  hold(): void {
    this.holds++;
  }

  release(): void {
    if (--this.holds > 0 || this.closing.signal.aborted) return;
    if (this.isRetired || !this.isEstablished) this.finish();
    else if (this.timer) this.timer.refresh();
    else this.timer = this.clock.after(IDLE_MS, () => this.isIdle && this.retire()).unref();
  }

  retire(): void {
    if (this.isRetired) return;
    this.isRetired = true;
    if (this.isIdle) this.finish();
  }

  /** At once. What is under way fails with this. */
  close(error: unknown = new SendFailure('connection_closed')): void {
    if (this.closing.signal.aborted) return;
    this.isRetired = true;
    this.clock.cancel(this.timer);
    this.socket?.destroy();
    this.closing.abort(this.explain(failureOf(error)));
  }

  private finish(): void {
    this.isRetired = true;
    if (!this.sayGoodbye) {
      this.close();
      return;
    }
    this.clock.cancel(this.timer);
    this.timer = this.clock.after(GOODBYE_MS, () => this.close()).unref();
    this.sayGoodbye();
  }

  /** The connector's words are about HTTP. */
  private explain(failure: SendFailure): SendFailure {
    if (this.isEstablished) return failure;
    if (failure.kind === 'blocked_plain_http') return new SendFailure('blocked_plain_broker');
    if (failure.kind === 'tls_not_spoken') return new SendFailure('broker_nonsense');
    const better = this.tls && explainTlsFailure(failure.message, this.tls);
    if (better) return new SendFailure(better.code, better.values);
    return HANG_UPS.includes(failure.kind) ? new SendFailure('broker_hung_up') : failure;
  }
}

interface Caller {
  tenant: string;
  tls: ClientTls | null;
  credentialed: CredentialedSenders;
}

export class Brokers {
  /** A SCRAM login takes one of Node's four threads for up to 10 ms, so they go one at a time, and tenants take turns. */
  readonly logins = new Limiter(1);
  private readonly sockets: SharedLimit;
  /** Each tenant's, oldest first. */
  private readonly connections = new Map<string, Set<BrokerConnection>>();
  private readonly underWay = new Set<Publication>();
  private isClosed = false;

  constructor(
    private readonly connector: Connector,
    private readonly clock: Clock,
    mostSockets: number,
  ) {
    this.sockets = new SharedLimit(mostSockets);
  }

  /** `onTimeout` must end it. */
  begin(timeoutMs: number, done: OnOutcome, onTimeout: () => void): Publication {
    const timer = this.clock.after(timeoutMs, onTimeout);
    const publication = {
      isOver: false,
      deadline: this.clock.monotonic() + timeoutMs,
      end: (outcome: Outcome): void => {
        if (publication.isOver) return;
        publication.isOver = true;
        this.clock.cancel(timer);
        this.underWay.delete(publication);
        // Never within `send`, or within a handler that takes a throw for the broker's fault.
        process.nextTick(done, outcome, NO_RECEIPT);
      },
    };
    this.underWay.add(publication);
    return publication;
  }

  /** A place for one socket, until the connection closes. Throws if the tenant has its share. */
  reserve({ tenant, tls, credentialed }: Caller): BrokerConnection {
    if (this.isClosed) throw new SendFailure('aborted');
    if (!this.sockets.hasRoom(tenant, 1)) this.makeRoom(tenant);
    if (!this.sockets.tryTake(tenant, 1)) throw new SendFailure('broker_no_room');
    const connection = new BrokerConnection(this.connector, this.clock, tls, () => credentialed.identityOf(tls));
    const own = this.connections.get(tenant) ?? new Set();
    this.connections.set(tenant, own.add(connection));
    connection.onClose(() => {
      this.sockets.giveBack(tenant, 1);
      own.delete(connection);
      if (own.size === 0) this.connections.delete(tenant);
    });
    return connection;
  }

  /** If none is idle, the oldest ends after its work, so that a tenant's endpoints take turns. */
  private makeRoom(tenant: string): void {
    const own = [...(this.connections.get(tenant) ?? [])];
    for (const connection of own) {
      if (connection.isIdle) connection.close();
      if (this.sockets.hasRoom(tenant, 1)) return;
    }
    own.find((connection) => !connection.isRetired)?.retire();
  }

  abortAll(): void {
    const aborted = new SendFailure('aborted');
    for (const publication of this.underWay) publication.end(outcomeOfFailure(aborted));
    for (const own of this.connections.values()) for (const connection of own) connection.close(aborted);
  }

  close(): void {
    this.isClosed = true;
    this.abortAll();
  }
}
