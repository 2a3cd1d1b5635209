import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { type Answer, type OutboundRequest, Sender, type SenderOptions } from '../../src/destinations/http/sender.js';
import { AddressGuard, type AddressGuardOptions } from '../../src/destinations/network/address-guard.js';
import { systemNetwork } from '../../src/destinations/network/network.js';
import { freePort } from '../support/servers.js';

export const OK = 'HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok';
export const SECRET_PATH = '/hook/path-token?key=query-token';
export const hasIpv6 = Object.values(networkInterfaces()).some((list) =>
  list?.some(({ address }) => address === '::1'),
);

/** Listens until the test ends, and counts connections. */
export async function listen(server: Server, host = '127.0.0.1', wantedPort = 0) {
  const open = new Set<Socket>();
  const counts = { accepted: 0 };
  server.on('connection', (socket) => {
    counts.accepted++;
    open.add(socket);
    socket.on('close', () => open.delete(socket)).on('error', () => undefined);
  });
  await once(server.listen(wantedPort, host), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of open) socket.destroy();
  });
  const { port } = server.address() as AddressInfo;
  return Object.assign(counts, { port, origin: `http://${host.includes(':') ? `[${host}]` : host}:${port}`, open });
}

export function httpReceiver(handle: RequestListener = (_, response) => response.end('ok')) {
  return listen(createHttpServer(handle));
}

/** Listens on `host` alone, at a port that is free on the other loopback address too. */
export async function receiverOnOneLoopback(host: string) {
  const server = createHttpServer((_, response) => response.end());
  return listen(server, host, await freePort());
}

/** Lets `answer` write any bytes in reply to each request, which is numbered from 1 on its socket. */
export function rawReceiver(answer: (socket: Socket, nth: number) => unknown) {
  return listen(
    createServer({ noDelay: true }, (socket) => {
      let requests = 0;
      socket.on('data', (chunk) => chunk.toString().endsWith('{}') && answer(socket, ++requests));
    }),
  );
}

/** A sender that may call loopback alone, and for which every name is 127.0.0.1. */
export function createSender(guardOptions: Partial<AddressGuardOptions> = {}, options: Partial<SenderOptions> = {}) {
  const guard = new AddressGuard({
    clock: systemClock,
    allowNetworks: ['127.0.0.0/8', '::1'],
    allowHttp: false,
    resolve: async () => ['127.0.0.1'],
    ...guardOptions,
  });
  const sender = new Sender({ guard, clock: systemClock, network: systemNetwork(systemClock), ...options });
  onTestFinished(() => sender.close());
  const post = (origin: string, request: Partial<OutboundRequest> = {}) =>
    new Promise<Answer>((resolve) =>
      sender.send(
        { origin, path: SECRET_PATH, headers: [], body: Buffer.from('{}'), timeoutMs: 30_000, ...request },
        resolve,
      ),
    );
  return { sender, post };
}

/** An egress proxy, which tunnels to loopback alone. */
export async function startProxy(manner: 'tunnel' | 'refuse' | 'hang' = 'tunnel', identity?: object) {
  const tunnels: { target?: string; headers: IncomingHttpHeaders }[] = [];
  const server = identity ? createHttpsServer(identity) : createHttpServer();
  server.on('connect', ({ url, headers }, socket) => {
    tunnels.push({ target: url, headers });
    if (manner === 'refuse') return socket.end('HTTP/1.1 407 Who\r\n\r\n');
    if (manner === 'hang' || url?.startsWith('127.0.0.2:')) return socket.on('end', () => socket.end()).resume();
    socket.write('HTTP/1.1 200 Connected\r\n\r\n');
    pipeline(socket, connect(Number(url?.split(':')[1]), '127.0.0.1'), socket, () => undefined);
  });
  return Object.assign(await listen(server), { tunnels });
}
