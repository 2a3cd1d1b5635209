import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import type { Api } from '../support/api.js';

export const MEGABYTE = 'x'.repeat(1_000_000);

export function times<T>(length: number, make: (n: number) => T) {
  return Array.from({ length }, (_, n) => make(n));
}

export function createEndpoints(api: Api, count: number, fields: object) {
  return Promise.all(times(count, () => api.createEndpoint(fields)));
}

/** Sends a request so many times on a new connection, whose answers wait until it is resumed. */
export function sendUnread(
  { url, key }: Api,
  repeats: number,
  method: string,
  path: string,
  body = '',
  missingBytes = 0,
) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const headers = `host: x\r\nauthorization: Bearer ${key}\r\ncontent-length: ${body.length + missingBytes}`;
  socket.pause().write(`${method} /api/v1${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`.repeat(repeats));
  return socket;
}
