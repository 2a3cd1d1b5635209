import { once } from 'node:events';
import { createServer, type Server, STATUS_CODES } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { Api } from '../api/operations/index.js';
import type { Services } from '../api/services.js';
import { type Clock, SECOND } from '../common/clock.js';
import { messageOf, problem, StartupError, SurehookError } from '../common/errors.js';
import { Connections } from './connections.js';
import { errorBody } from './respond.js';
import { createRouter } from './router.js';

const LIMITS = {
  headersTimeout: 10 * SECOND,
  requestTimeout: 30 * SECOND,
  connectionsCheckingInterval: SECOND,
  // Longer than the idle time of load balancers, which is up to ten minutes, so that they close first.
  keepAliveTimeout: 620 * SECOND,
};

function refuseMalformed({ code }: NodeJS.ErrnoException, socket: Socket): void {
  // On a connection that has not been used, an answer would pass for that of the request which is just being sent.
  if (!socket.writable || code === 'ECONNRESET' || socket.bytesRead === 0) return void socket.destroy();
  const error =
    code === 'ERR_HTTP_REQUEST_TIMEOUT'
      ? new SurehookError('request_timeout', problem('request_timeout', 'The request did not arrive in time.'))
      : code === 'HPE_HEADER_OVERFLOW'
        ? new SurehookError(
            'too_large',
            problem('too_many_bytes', 'The URL and headers may be 16 KiB at most.', { max: 16_384 }),
          )
        : new SurehookError('invalid_request', problem('invalid_http', 'This is not a valid HTTP request.'));
  const body = JSON.stringify(errorBody(error));
  const head = `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}\r\nconnection: close\r\ncontent-type: application/json`;
  socket.end(`${head}\r\ncontent-length: ${body.length}\r\n\r\n${body}`, () => socket.destroy());
}

export class HttpServer {
  private readonly server: Server;
  private readonly clock: Clock;
  private readonly connections: Connections;

  constructor(services: Services, api: Api) {
    const { membership, pacer, sockets, clock } = services.platform;
    this.clock = clock;
    const connections = new Connections(sockets, clock);
    this.connections = connections;
    const route = createRouter(services, api, connections);
    this.server = createServer(LIMITS, (request, response) => {
      // Sends a client that keeps its connection on to another node.
      if (membership.isDraining) response.setHeader('connection', 'close');
      pacer.run(() => route(request, response));
    });
    this.server.on('connection', (socket) => {
      pacer.connectionAccepted();
      connections.accept(socket);
    });
    this.server.on('clientError', (error: NodeJS.ErrnoException, socket: Socket) => {
      // A caller can leave thousands of requests unfinished at one moment.
      if (error.code === 'HPE_INVALID_EOF_STATE') void pacer.next().then(() => refuseMalformed(error, socket));
      else refuseMalformed(error, socket);
    });
  }

  /** Gives the port on which it listens. */
  async listen(host: string, port: number): Promise<number> {
    try {
      await once(this.server.listen({ host, port, backlog: 4096 }), 'listening');
    } catch (error) {
      throw new StartupError(
        `Cannot listen on ${host}:${port} (${messageOf(error)}). Set SUREHOOK_HOST or SUREHOOK_PORT.`,
      );
    }
    return (this.server.address() as AddressInfo).port;
  }

  /** Takes no more connections, and lets requests that have begun end until the signal aborts. */
  async close(deadline: AbortSignal): Promise<void> {
    if (!this.server.listening) return;
    const closed = new AbortController();
    this.server.close(() => closed.abort());
    while (!closed.signal.aborted) {
      if (deadline.aborted) this.server.closeAllConnections();
      else this.server.closeIdleConnections();
      this.connections.closeUnused();
      await this.clock.sleep(20, closed.signal);
    }
  }
}
