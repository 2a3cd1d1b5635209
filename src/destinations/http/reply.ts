import { isAscii } from 'node:buffer';
import type { Transform } from 'node:stream';
import { MIMEType, TextDecoder } from 'node:util';
import zlib from 'node:zlib';

export interface ReplyText {
  body: string;
  isTruncated: boolean;
}

export const ENCODING = 'content-encoding';
const KEPT_BYTES = 4096;
/** Of a compressed body: ample for what is kept. */
const KEPT_COMPRESSED_BYTES = 16 * 1024;
const NO_TEXT: ReplyText = { body: '', isTruncated: false };

/** What a receiver has said so far: its status, its headers and the start of its body. */
export class Reply {
  status: number | null = null;
  /** The body has ended where it said it would. */
  isWhole = false;
  /** Flat: name, value, name, value, one character a byte. */
  private headers: string[] | undefined;
  private kept: Buffer | undefined;
  private size = 0;
  private limit: number;
  private encodings: string[] | undefined;

  constructor(private readonly keptBytes = KEPT_BYTES) {
    this.limit = keptBytes;
  }

  get isFull(): boolean {
    return this.size > this.limit;
  }

  begin(status: number, headers: string[]): void {
    this.status = status;
    this.headers = headers;
  }

  add(chunk: Buffer): void {
    if (this.isFull) return;
    if (!this.kept) {
      this.readEncodings();
      this.kept = chunk;
    } else {
      if (this.kept.length < this.limit) this.kept = Buffer.concat([this.kept], this.limit);
      chunk.copy(this.kept, this.size);
    }
    this.size += chunk.length;
  }

  /** `name` is in lower case. */
  header(name: string): string | null {
    const { headers } = this;
    for (let at = 0; headers && at < headers.length; at += 2) {
      const found = headers[at] as string;
      if (found.length === name.length && found.toLowerCase() === name) return headers[at + 1] as string;
    }
    return null;
  }

  /** A promise only if the body is compressed. It never rejects. */
  text(): ReplyText | Promise<ReplyText> {
    const { kept, encodings } = this;
    const isCut = this.isFull || (!this.isWhole && (this.status ?? 0) >= 200);
    if (!kept) return isCut ? { body: '', isTruncated: true } : NO_TEXT;
    const size = Math.min(this.size, this.limit);
    const bytes = size < kept.length ? kept.subarray(0, size) : kept;
    if (!encodings) return this.textOf(bytes, isCut);
    return decompress(bytes, encodings, this.limit).then((plain) => this.textOf(plain.bytes, isCut || plain.isCut));
  }

  private readEncodings(): void {
    if (this.header(ENCODING) === null) return;
    const declared = this.headers?.filter((_, at, all) => at % 2 === 1 && all[at - 1]?.toLowerCase() === ENCODING);
    this.encodings =
      declared
        ?.join()
        .toLowerCase()
        .match(/[\w-]+/g) ?? undefined;
    if (this.encodings) this.limit = Math.max(this.keptBytes, KEPT_COMPRESSED_BYTES);
  }

  private textOf(bytes: Buffer, isCut: boolean): ReplyText {
    const isTruncated = isCut || bytes.length > this.keptBytes;
    const start = bytes.length > this.keptBytes ? bytes.subarray(0, this.keptBytes) : bytes;
    // What nearly every success says reads the same in any charset, and a decoder is slow to make.
    const isPlainSuccess = (this.status ?? 0) < 300 && isAscii(start) && !start.includes(0);
    const body = isPlainSuccess ? start.toString() : decodeText(start, this.header('content-type'), isTruncated);
    return { body, isTruncated };
  }
}

interface Decompressed {
  bytes: Buffer;
  isCut: boolean;
}

const MOST_ENCODINGS = 3;
const UNREADABLE: Decompressed = { bytes: Buffer.alloc(0), isCut: true };
/** The low bits of a zlib stream's first byte. Some servers send `deflate` without that wrapper. */
const ZLIB_METHOD = 8;
const UTF_16_BE_MARK = Buffer.from([0xfe, 0xff]);

/** Undefined before Node 22.15. */
const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform };
const DECOMPRESSORS = new Map<string, ((bytes: Buffer) => Transform) | undefined>([
  ['gzip', () => zlib.createUnzip()],
  ['x-gzip', () => zlib.createUnzip()],
  ['deflate', ([first = 0]) => (first % 16 === ZLIB_METHOD ? zlib.createInflate() : zlib.createInflateRaw())],
  ['br', () => zlib.createBrotliDecompress()],
  ['zstd', createZstdDecompress && (() => createZstdDecompress())],
  ['compress', undefined],
]);

/** Undoes a `Content-Encoding`, and stops once it has `limit` bytes. Names of no compression are passed over. */
async function decompress(bytes: Buffer, encodings: string[], limit: number): Promise<Decompressed> {
  const steps = encodings.filter((name) => DECOMPRESSORS.has(name)).reverse();
  if (steps.length > MOST_ENCODINGS) return UNREADABLE;
  let result: Decompressed = { bytes, isCut: false };
  for (const name of steps) {
    const create = DECOMPRESSORS.get(name);
    if (!create) return UNREADABLE;
    const step = await readStart(create, result.bytes, limit).catch(() => UNREADABLE);
    // A proxy may decompress and leave the header in place, or repeat the header.
    if (step.bytes.length === 0 && isText(result.bytes)) break;
    result = { bytes: step.bytes, isCut: result.isCut || step.isCut };
  }
  return result;
}

/** Invalid bytes are replaced, and so is NUL, which PostgreSQL cannot store. A character split by a cut is dropped. */
function decodeText(bytes: Buffer, contentType: string | null, isCut: boolean): string {
  const declared = decoderFor(contentType);
  const isBigEndian = declared.encoding === 'utf-16le' && UTF_16_BE_MARK.equals(bytes.subarray(0, 2));
  const decoder = isBigEndian ? new TextDecoder('utf-16be') : declared;
  // As a stream even when whole: otherwise some releases of Node read windows-1252 as ISO 8859-1.
  const text = decoder.decode(bytes, { stream: true }) + (isCut ? '' : decoder.decode());
  return text.replaceAll('\0', '\uFFFD');
}

function decoderFor(contentType: string | null): TextDecoder {
  try {
    return new TextDecoder((contentType && new MIMEType(contentType).params.get('charset')) || 'utf-8');
  } catch {
    return new TextDecoder();
  }
}

/** A stream, unlike zlib's single calls, gives what it has when its input is cut or its output too long. */
function readStart(create: (bytes: Buffer) => Transform, bytes: Buffer, limit: number): Promise<Decompressed> {
  return new Promise((resolve) => {
    const stream = create(bytes);
    let start = Buffer.alloc(0);
    const finish = (isCut: boolean): void => {
      stream.destroy();
      resolve({ bytes: start, isCut });
    };
    stream.on('data', (chunk: Buffer) => {
      start = Buffer.concat([start, chunk]);
      if (start.length >= limit) finish(true);
    });
    stream.on('end', () => finish(false)).on('error', () => finish(true));
    // In two steps, so that what a cut stream holds comes out before the error of its missing end.
    stream.write(bytes, () => stream.end());
  });
}

function isText(bytes: Buffer): boolean {
  return !/[^\P{Cc}\s]|\uFFFD/u.test(new TextDecoder().decode(bytes, { stream: true }));
}
