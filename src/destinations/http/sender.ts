import type { Clock } from '../../common/clock.js';
import { OrderedSet, UnorderedSet } from '../../common/flow/collections.js';
import type { AddressGuard } from '../network/address-guard.js';
import type { Network } from '../network/network.js';
import { SecretMask } from '../secret-mask.js';
import { Connection } from './connection.js';
import { Connector, EgressProxy, poolOf } from './connector.js';
import { type Answer, Exchange, type OutboundRequest, type Transport } from './exchange.js';
import { SendFailure } from './failure.js';

export type { Answer, OutboundRequest };

export interface SenderOptions {
  guard: AddressGuard;
  network: Network;
  clock: Clock;
  proxyUrl?: string;
  /** Across all origins. */
  maxIdleSockets?: number;
}

const MAX_IDLE_SOCKETS = 2048;
const ABORTED = new SendFailure('aborted');

/** Posts requests over keep-alive connections. It never queues: the caller bounds what is in flight. */
export class Sender {
  readonly connector: Connector;
  private readonly idle: IdleConnections;
  private readonly inFlight = new UnorderedSet<Exchange>();
  private readonly transport: Transport;
  private readonly decoding = new Set<Promise<void>>();
  /** A proxy's error page may quote the request, and with it the operator's credentials. */
  private readonly proxyMask: SecretMask | undefined;
  private closed = false;

  constructor({ guard, network, clock, proxyUrl, maxIdleSockets = MAX_IDLE_SOCKETS }: SenderOptions) {
    const proxy = proxyUrl ? new EgressProxy(proxyUrl, network) : undefined;
    this.connector = new Connector(guard, network, clock, proxy);
    if (proxy?.secrets.length) this.proxyMask = new SecretMask(proxy.secrets);
    this.idle = new IdleConnections(maxIdleSockets);
    this.transport = {
      clock,
      connect: async ({ origin, identity }, signal) => {
        const route = await this.connector.open(origin, signal, identity);
        const connection = new Connection(origin, poolOf(origin, identity), route, clock);
        connection.socket.on('close', () => this.idle.drop(connection));
        return connection;
      },
      ended: (exchange, reusable) => {
        this.inFlight.delete(exchange);
        if (reusable) this.idle.put(reusable);
      },
      decoding: (answered) => {
        this.decoding.add(answered);
        void answered.then(() => this.decoding.delete(answered));
      },
    };
  }

  /** Never throws. Calls `done` exactly once, and never before it returns. */
  send<Request extends OutboundRequest>(request: Request, done: (answer: Answer, request: Request) => void): void {
    const { proxyMask } = this;
    const exchange = new Exchange(
      this.transport,
      request,
      proxyMask ? (answer) => done(proxyMask.conceal(answer), request) : done,
    );
    this.inFlight.add(exchange);
    if (this.closed) exchange.abort(ABORTED);
    else exchange.start(this.idle.take(poolOf(request.origin, request.identity)));
  }

  /** Ends every request at once. One whose status has arrived keeps it. The sender stays usable. */
  abortAll(): void {
    for (const exchange of this.inFlight.all()) exchange.abort(ABORTED);
  }

  /** Aborts what is in flight and closes every socket. Resolves when each `done` has been called. */
  async close(): Promise<void> {
    this.closed = true;
    this.abortAll();
    this.idle.dropAll();
    await Promise.all(this.decoding);
    await new Promise<void>((resolve) => this.transport.clock.soon(resolve));
  }
}

/** Connections waiting for their next request, bounded across all pools. A pool is forgotten with its last one. */
class IdleConnections {
  private readonly byPool = new Map<string, Connection[]>();
  private readonly oldestFirst = new OrderedSet<Connection>();

  constructor(private readonly limit: number) {}

  /** The one used last, so that those a burst left behind expire. */
  take(pool: string): Connection | undefined {
    const stack = this.byPool.get(pool);
    for (let connection = stack?.pop(); connection; connection = stack?.pop()) {
      this.oldestFirst.delete(connection);
      if (!connection.socket.destroyed) return connection;
    }
    return undefined;
  }

  put(connection: Connection): void {
    if (connection.socket.destroyed) return;
    const stack = this.byPool.get(connection.pool);
    if (stack) stack.push(connection);
    else this.byPool.set(connection.pool, [connection]);
    this.oldestFirst.add(connection);
    if (this.oldestFirst.size > this.limit) this.drop(this.oldestFirst.oldest as Connection);
  }

  /** Must be called for every connection that closes, idle or not. */
  drop(connection: Connection): void {
    connection.socket.destroy();
    const stack = this.byPool.get(connection.pool);
    if (this.oldestFirst.delete(connection)) stack?.splice(stack.indexOf(connection), 1);
    if (stack?.length === 0) this.byPool.delete(connection.pool);
  }

  dropAll(): void {
    while (this.oldestFirst.oldest) this.drop(this.oldestFirst.oldest);
  }
}
