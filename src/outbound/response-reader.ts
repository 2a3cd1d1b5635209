import { StringDecoder } from 'node:string_decoder';
import { SECOND } from '../common/clock.js';

const KEPT_BYTES = 4096;
/** Bounds everything that is not body: interim answers, headers, chunk sizes and trailers. */
const MAX_FRAMING_BYTES = 128 * 1024;
const STATUS_LINE = /^HTTP\/1\.([01]) +([1-9]\d\d)(?:\s|$)/;
const CHUNK_SIZE = /^[0-9a-f]{1,12}(?=[\s;]|$)/i;
const LENGTH = /^\d{1,15}$/;

type Stage = 'status' | 'interim' | 'headers' | 'body' | 'chunk-size' | 'chunk' | 'chunk-end' | 'trailers' | 'ended';

/**
 * Reads one HTTP/1.1 answer (RFC 9112) as far as a webhook sender cares. A general client fails an answer whose
 * headers or body are malformed, whereas here the status alone decides. So this is lenient about what it reports and
 * strict about one thing: the socket is reusable only if there is no doubt where the answer ended.
 */
export class ResponseReader {
  status: number | null = null;
  retryAfter: string | null = null;
  /** How long the receiver says that it keeps an idle socket. */
  keepAliveMs = Number.POSITIVE_INFINITY;
  sawBytes = false;
  private stage: Stage = 'status';
  private keepsSocket = true;
  private chunked = false;
  private contentLength: number | undefined;
  /** Bytes left in the body or in its current chunk. */
  private remaining = 0;
  private framingBytes = 0;
  private partialLine = '';
  /** One character per byte. Holds one byte more than is kept if the body is longer. */
  private body = '';

  /** Nothing more is expected, because the answer is either complete or broken. */
  get ended(): boolean {
    return this.stage === 'ended';
  }

  get reusable(): boolean {
    return this.ended && this.keepsSocket;
  }

  get overflowed(): boolean {
    return this.body.length > KEPT_BYTES;
  }

  read(chunk: Buffer): void {
    this.sawBytes = true;
    const text = chunk.toString('latin1');
    let at = 0;
    while (at < text.length && !this.ended) at = this.remaining > 0 ? this.takeBody(text, at) : this.takeLine(text, at);
    if (at < text.length) this.keepsSocket = false;
  }

  /** The first 4 KiB. Invalid bytes are replaced, and so is NUL, which PostgreSQL cannot store. */
  bodyText(): string {
    if (this.body === '') return '';
    const bytes = Buffer.from(this.body.slice(0, KEPT_BYTES), 'latin1');
    // The decoder holds back a character that the cut has split.
    const text = this.overflowed ? new StringDecoder().write(bytes) : bytes.toString();
    return text.replaceAll('\0', '\uFFFD');
  }

  private takeBody(text: string, at: number): number {
    const length = Math.min(this.remaining, text.length - at);
    this.body += text.slice(at, at + Math.min(length, KEPT_BYTES + 1 - this.body.length));
    this.remaining -= length;
    if (this.remaining === 0) this.stage = this.stage === 'chunk' ? 'chunk-end' : 'ended';
    return at + length;
  }

  private takeLine(text: string, at: number): number {
    const newline = text.indexOf('\n', at);
    const next = newline < 0 ? text.length : newline + 1;
    const line = this.partialLine + text.slice(at, next);
    this.partialLine = newline < 0 ? line : '';
    this.framingBytes += next - at;
    if (this.framingBytes > MAX_FRAMING_BYTES) this.giveUp();
    else if (newline >= 0) this.onLine(line.slice(0, line.endsWith('\r\n') ? -2 : -1));
    return next;
  }

  private onLine(line: string): void {
    if (line === '') this.onBlankLine();
    else if (this.stage === 'headers') this.onHeader(line);
    else if (this.stage === 'status') this.onStatusLine(line);
    else if (this.stage === 'chunk-size') this.onChunkSize(line);
    else if (this.stage === 'chunk-end') this.giveUp();
  }

  private onBlankLine(): void {
    if (this.stage === 'headers') this.startBody();
    else if (this.stage === 'interim') this.stage = 'status';
    else if (this.stage === 'chunk-end') this.stage = 'chunk-size';
    else if (this.stage === 'trailers') this.stage = 'ended';
    else if (this.stage === 'chunk-size') this.giveUp();
  }

  private onStatusLine(line: string): void {
    const match = STATUS_LINE.exec(line);
    const status = Number(match?.[2]);
    if (!match) {
      this.giveUp();
    } else if (status < 200 && status !== 101) {
      this.stage = 'interim';
    } else {
      this.status = status;
      this.keepsSocket = match[1] === '1';
      this.stage = 'headers';
      // What follows a 101 is not HTTP.
      if (status === 101) this.giveUp();
    }
  }

  private onHeader(line: string): void {
    const colon = line.indexOf(':');
    const name = line.slice(0, colon).toLowerCase();
    const value = line.slice(colon + 1).trim();
    if (colon < 1 || name.trim() !== name) {
      this.keepsSocket = false;
    } else if (name === 'content-length') {
      if (!LENGTH.test(value) || (this.contentLength ?? Number(value)) !== Number(value)) this.giveUp();
      this.contentLength = Number(value);
    } else if (name === 'transfer-encoding') {
      this.chunked = value.toLowerCase() === 'chunked';
      if (!this.chunked) this.keepsSocket = false;
    } else if (name === 'connection') {
      if (/\bclose\b/i.test(value)) this.keepsSocket = false;
    } else if (name === 'keep-alive') {
      this.keepAliveMs = Number(/\btimeout=(\d+)/i.exec(value)?.[1] ?? Number.POSITIVE_INFINITY) * SECOND;
    } else if (name === 'retry-after') {
      this.retryAfter ??= value;
    }
  }

  private startBody(): void {
    if (this.status === 204 || this.status === 304) {
      if (this.chunked || this.contentLength) this.keepsSocket = false;
      this.stage = 'ended';
    } else if (this.chunked) {
      if (this.contentLength !== undefined) this.keepsSocket = false;
      this.stage = 'chunk-size';
    } else {
      // Without a length, the body ends with the socket.
      this.remaining = this.contentLength ?? Number.POSITIVE_INFINITY;
      this.stage = this.remaining > 0 ? 'body' : 'ended';
    }
  }

  private onChunkSize(line: string): void {
    const size = CHUNK_SIZE.exec(line)?.[0];
    this.remaining = size ? Number.parseInt(size, 16) : 0;
    this.stage = this.remaining > 0 ? 'chunk' : 'trailers';
    if (!size) this.giveUp();
  }

  private giveUp(): void {
    this.keepsSocket = false;
    this.stage = 'ended';
  }
}
