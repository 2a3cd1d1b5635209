import type { Socket } from 'node:net';
import { MINUTE, SECOND } from '../common/clock.js';
import { isSendable } from './headers.js';

/** Only a new socket looks the name up, so a busy endpoint would otherwise never follow a change in DNS. */
const MAX_AGE_MS = 5 * MINUTE;
const MAX_IDLE_MS = 30 * SECOND;
/** An idle socket is dropped this long before the receiver would drop it. */
const IDLE_MARGIN_MS = SECOND;
const PATH = /^\/[\x21-\x7e]*$/;

export interface SocketListener {
  onBytes(chunk: Buffer): void;
  onClose(error: Error | undefined): void;
}

/** One socket to an origin, carrying one request at a time. */
export class Connection {
  private readonly host: string;
  private listener: SocketListener | undefined;
  private error: Error | undefined;
  private tooOld = false;

  constructor(
    readonly origin: string,
    readonly socket: Socket,
  ) {
    this.host = new URL(origin).host;
    const ageing = setTimeout(() => {
      this.tooOld = true;
    }, MAX_AGE_MS).unref();
    socket
      // A request's deadline keeps the process alive; an idle socket must not.
      .unref()
      // Bytes between requests, such as a parting 408, would pass for the next answer.
      .on('data', (chunk: Buffer) => (this.listener ? this.listener.onBytes(chunk) : socket.destroy()))
      .on('timeout', () => this.listener ?? socket.destroy())
      .on('end', () => socket.destroy())
      .on('error', (error) => {
        this.error = error;
      })
      .on('close', () => {
        clearTimeout(ageing);
        this.listener?.onClose(this.error);
      });
  }

  /** The path and headers must have passed `isWritable`. */
  post(path: string, headers: string[], body: Buffer, listener: SocketListener): void {
    const { socket } = this;
    this.listener = listener;
    let head = `POST ${path} HTTP/1.1\r\nhost: ${this.host}\r\n`;
    for (let i = 0; i < headers.length; i += 2) head += `${headers[i]}: ${headers[i + 1]}\r\n`;
    head += `content-length: ${body.length}\r\n\r\n`;
    socket.cork();
    socket.write(head, 'latin1');
    socket.write(body);
    socket.uncork();
  }

  /** Waits for the next request, for less long than the receiver will. */
  rest(keepAliveMs: number): void {
    this.listener = undefined;
    const idleMs = Math.min(keepAliveMs - IDLE_MARGIN_MS, MAX_IDLE_MS);
    if (idleMs <= 0 || this.tooOld) this.socket.destroy();
    else if (idleMs !== this.socket.timeout) this.socket.setTimeout(idleMs);
  }
}

/** Whether a request would stay one request on the wire. */
export function isWritable(path: string, headers: string[]): boolean {
  for (let i = 0; i < headers.length; i += 2) {
    if (!isSendable(headers[i] as string, headers[i + 1] as string)) return false;
  }
  return PATH.test(path);
}
