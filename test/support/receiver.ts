import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import type { Json } from './api.js';
import { listenOnLoopback } from './servers/loopback.js';

export interface Received {
  path: string;
  headers: IncomingHttpHeaders & Record<string, string>;
  body: Buffer;
  /** The `webhook-id`. */
  id: string;
  /** The parsed body. */
  json: Json;
  at: number;
}

/** Gives a status, or answers through `response`, or does neither and so hangs. */
export type Responder = (request: Received, response: ServerResponse) => unknown;

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

/** A real HTTP server on loopback that records what it gets. It stops when the test ends. */
export async function startReceiver(respond: Responder = () => 200, port?: number) {
  const requests: Received[] = [];
  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', async () => {
      const body = Buffer.concat(chunks);
      const headers = request.headers as Received['headers'];
      const received = {
        path: request.url as string,
        headers,
        body,
        id: headers['webhook-id'] as string,
        get json() {
          return JSON.parse(body.toString());
        },
        at: Date.now(),
      };
      requests.push(received);
      const status = await receiver.respond(received, response);
      if (typeof status === 'number' && !response.headersSent) response.writeHead(status).end();
    });
  });
  const receiver = {
    ...(await listenOnLoopback(server, port)),
    requests,
    /** Replace it to change how the receiver answers. */
    respond,
    /** Waits for at least this many requests, and gives all so far. */
    async waitFor(count: number) {
      await expect.poll(() => requests.length).toBeGreaterThanOrEqual(count);
      return requests;
    },
  };
  onTestFinished(receiver.stop);
  return receiver;
}
