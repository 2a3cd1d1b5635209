import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import type { TestNode } from '../support/node.js';
import type { Certificate } from '../support/servers.js';

/** A TCP server on loopback that ends with the test. */
export async function listen(accept: (socket: Socket) => void) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    found.accepted++;
    accept(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stop);
  const found = { port: (server.address() as AddressInfo).port, sockets, accepted: 0, stop };
  return found;
}

/** The length of the frame with which the bytes begin, once there are eight. */
export type Framing = (bytes: Buffer) => number;
export const AMQP: Framing = (bytes) => (bytes.toString('latin1', 0, 4) === 'AMQP' ? 8 : bytes.readUInt32BE(3) + 8);
export const KAFKA: Framing = (bytes) => bytes.readUInt32BE() + 4;

export function onFrames(socket: Socket, framing: Framing, handle: (frame: Buffer) => void) {
  let bytes = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    bytes = Buffer.concat([bytes, chunk]);
    while (bytes.length >= 8 && bytes.length >= framing(bytes)) {
      const frame = bytes.subarray(0, framing(bytes));
      bytes = bytes.subarray(frame.length);
      handle(frame);
    }
  });
}

/** Each gives what is passed on in the frame's place. Null cuts the connection. */
export interface Edits {
  request?(frame: Buffer): Buffer | null;
  reply?(frame: Buffer): Buffer | null;
}

/** Stands before a real broker, and may change its frames. `edits` is called for each connection. */
export function startTap(port: number, framing: Framing, edits: () => Edits = () => ({})) {
  return listen((client) => {
    const broker = connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    const { request, reply } = edits();
    for (const [from, to, edit] of [[client, broker, request] as const, [broker, client, reply] as const]) {
      from.on('close', () => to.destroySoon());
      onFrames(from, framing, (frame) => {
        const edited = edit ? edit(frame) : frame;
        if (edited) to.write(edited);
        else from.destroy();
      });
    }
  });
}

export function pemOf({ caFile, certFile, keyFile }: Certificate) {
  const [ca, cert, key] = [caFile, certFile, keyFile].map((file) => readFileSync(file, 'utf8'));
  return { ca, cert, key };
}

/** An endpoint in a tenant of its own. */
export async function createEndpoint(
  node: Pick<TestNode, 'createEndpoint' | 'post' | 'publishMany' | 'waitForDeliveries'>,
  destination: object,
  more: object = {},
) {
  const tenant = `t${Math.random().toString(36).slice(2)}`;
  const endpoint = await node.createEndpoint({ tenant, destination, retry: { base_ms: 60_000 }, ...more });
  const path = `/webhooks/endpoints/${endpoint.id}`;
  return {
    ...(endpoint as { id: string; url: string; secret: string; destination: object }),
    path,
    tenant,
    /** Gives the error of a test send, or null. */
    test: async (): Promise<string | null> => (await node.post(`${path}/test`)).error,
    publish: (count: number, fields = (_: number) => ({})) =>
      node.publishMany(count, (n) => ({ tenant, ...fields(n) })),
    deliveries: (status: string, count: number) => node.waitForDeliveries(`tenant=${tenant}&status=${status}`, count),
  };
}
