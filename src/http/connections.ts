import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type Clock, SECOND } from '../common/clock.js';
import { tooManyRequests } from '../common/errors.js';
import type { SocketLimits } from '../common/flow/descriptors.js';
import { SharedLimit } from '../common/flow/sharing.js';

interface Connection {
  name: string;
  /** Whose key it showed last: null for the operator's, undefined for none. */
  tenant: string | null | undefined;
  /** Requests that wait for the answer before theirs to be read. */
  waiting: number;
}

const MOST_WAITING = 4096;
/** Time enough to show a key. */
const STRANGER_GRACE_MS = SECOND;

/** Bounds the connections to the API, and the requests that are lined up on them. The operator's are not counted. */
export class Connections {
  private readonly connections = new WeakMap<Socket, Connection>();
  private readonly ofTenants: SharedLimit;
  private readonly waiting = new SharedLimit(MOST_WAITING);
  /** When each was accepted, oldest first. */
  private readonly strangers = new Map<Socket, number>();
  private accepted = 0;

  constructor(
    private readonly limits: SocketLimits,
    private readonly clock: Clock,
  ) {
    this.ofTenants = new SharedLimit(limits.callers);
  }

  accept(socket: Socket): void {
    const connection: Connection = { name: String(this.accepted++), tenant: undefined, waiting: 0 };
    this.connections.set(socket, connection);
    socket.once('close', () => {
      this.disown(socket, connection);
      if (connection.waiting > 0) this.waiting.giveBack(connection.name, connection.waiting);
    });
    const now = this.clock.monotonic();
    for (const [oldest, acceptedAt] of this.strangers) {
      if (this.strangers.size < this.limits.strangers || now - acceptedAt < STRANGER_GRACE_MS) break;
      this.strangers.delete(oldest);
      oldest.destroy();
    }
    this.strangers.set(socket, now);
  }

  /** Browsers and `fetch` open connections ahead. Node does not count those as idle, so a stop would wait for them. */
  closeUnused(): void {
    const now = this.clock.monotonic();
    for (const [socket, acceptedAt] of this.strangers)
      if (socket.bytesRead === 0 && now - acceptedAt >= STRANGER_GRACE_MS) socket.destroy();
  }

  /** Counts the connection as this caller's, since a proxy's serves many in turn. Throws a 429 if it has too many. */
  claim(response: ServerResponse, tenant: string | null): void {
    const { socket } = response.req;
    const connection = this.connections.get(socket) as Connection;
    if (connection.tenant === tenant || socket.destroyed) return;
    if (tenant !== null && !this.ofTenants.tryTake(tenant, 1)) {
      response.setHeader('connection', 'close');
      throw tooManyRequests('too_many_requests', 'This tenant has too many connections open. Use fewer.');
    }
    this.disown(socket, connection);
    connection.tenant = tenant;
  }

  /** Puts off a pipelined request until the answers before it have gone out, so one that is never read costs nothing. */
  whenAnswerable(response: ServerResponse, serve: () => void): void {
    const { socket } = response.req;
    if (socket.destroyed) return;
    const connection = this.connections.get(socket) as Connection;
    if (!this.waiting.tryTake(connection.name, 1)) return void socket.destroy();
    connection.waiting++;
    response.once('socket', () => {
      if (socket.destroyed) return;
      connection.waiting--;
      this.waiting.giveBack(connection.name, 1);
      // Node is still handing the socket over, and a long line must not keep the event loop.
      this.clock.soon(serve);
    });
  }

  private disown(socket: Socket, { tenant }: Connection): void {
    if (tenant === undefined) this.strangers.delete(socket);
    else if (tenant !== null) this.ofTenants.giveBack(tenant, 1);
  }
}
