import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { Byte } from '../../common/json/scanner.js';
import { KIB, MAX_EVENT_BYTES } from '../../common/limits.js';
import { badInput } from '../failure.js';

const CHUNK_BYTES = 256 * KIB;
const LONGEST_LINE = MAX_EVENT_BYTES + KIB;
/** Not in UTF-16, which is refused by its name. */
const ARRAY_START = /^\s*\[(?!\0)/;
/** Around the array, in the body that the API takes for a batch. */
const BATCH_HEAD = /^\s*\{\s*"events"\s*:\s*(?=\[)/;
const BATCH_TAIL = /(,\s*)?\}\s*$/;
const BLANK = /^\s*$/;
const LINE_FEED = 0x0a;
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

interface Place {
  /** From 1: the line of a JSON Lines file, or the position in an array. */
  number: number;
  /** Where it starts, as an editor counts. */
  line: number;
}

/** Cuts a file into pieces that each hold an event, or nothing. It sees each byte once, in order. */
interface Splitter {
  /** Where the piece ends, or -1 if it goes on after these bytes. */
  findEnd(bytes: Buffer, from: number): number;
  /** Of the piece that has just ended. */
  takePlace(): Place;
  /** Throws if the file may not end here. */
  end(): void;
}

function lineSplitter(): Splitter {
  let line = 0;
  return {
    findEnd: (bytes, from) => bytes.indexOf(LINE_FEED, from),
    takePlace: () => ({ number: ++line, line }),
    end: () => undefined,
  };
}

/** Follows only strings and brackets. Each event's grammar is checked later, as that of a line is. */
class ArraySplitter implements Splitter {
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  private firstLine = 0;
  private count = 0;

  constructor(private line: number) {}

  findEnd(bytes: Buffer, from: number): number {
    for (let at = from; at < bytes.length; at++) {
      const byte = bytes[at] as number;
      if (this.isInString) this.readInString(byte);
      else if (byte === LINE_FEED) this.line++;
      else if (byte > Byte.space && this.endsPiece(byte)) return at;
    }
    return -1;
  }

  takePlace(): Place {
    const line = this.firstLine || this.line;
    this.firstLine = 0;
    return { number: this.count, line };
  }

  end(): void {
    if (this.depth > 0) throw this.broken('the array is never closed. The file is cut short, or a bracket is missing');
  }

  private readInString(byte: number): void {
    if (byte === LINE_FEED) throw this.broken(`a string is not closed on line ${this.line}`);
    if (byte === Byte.quote && !this.isEscaped) this.isInString = false;
    this.isEscaped = byte === Byte.backslash && !this.isEscaped;
  }

  private endsPiece(byte: number): boolean {
    if (this.depth === 0) return this.opensArray(byte);
    if (this.depth === 1 && (byte === Byte.comma || byte === Byte.closeArray)) {
      if (byte === Byte.closeArray) this.depth = 0;
      this.count++;
      return true;
    }
    this.firstLine ||= this.line;
    if (byte === Byte.quote) this.isInString = true;
    else if (byte === Byte.openObject || byte === Byte.openArray) this.depth++;
    else if (byte === Byte.closeObject || byte === Byte.closeArray) this.depth--;
    if (this.depth === 0) throw this.broken(`a } on line ${this.line} closes nothing`);
    return false;
  }

  /** Another array may follow the first, as when pages are joined. */
  private opensArray(byte: number): boolean {
    if (BYTE_ORDER_MARK.includes(byte)) return false;
    if (byte !== Byte.openArray) throw badInput(`Line ${this.line}: text follows the array. Nothing was published.`);
    this.depth = 1;
    return true;
  }

  private broken(problem: string): Error {
    return badInput(
      `Event ${this.count + 1} (line ${this.firstLine || this.line}): ${problem}. Nothing was published.`,
    );
  }
}

/** A line, or an element of an array. */
export interface Line extends Place {
  /** Good only until the next lines are read. Null for a line too long to be an event. */
  bytes: Buffer | null;
  /** Of the events before this one, and of the lines that they are on. */
  checksum: number;
}

export interface InputFile {
  handle: FileHandle;
  /** What stands before the array of a batch, and is not read. */
  head: string;
  /** Where its events ended when it was opened: what is appended later is neither checked nor sent. */
  size: number;
  modifiedMs: number;
  /** What its events are counted in: `event` for an array. */
  unit: 'line' | 'event';
}

/** A file without a name, which goes with the process however that ends. */
export async function openScratchFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `surehook-${randomUUID()}`);
  const handle = await open(path, 'wx+', 0o600);
  await rm(path);
  return handle;
}

async function spool(stream: AsyncIterable<Buffer>): Promise<FileHandle> {
  const copy = await openScratchFile();
  for await (const chunk of stream) await copy.appendFile(chunk);
  return copy;
}

async function textAt(handle: FileHandle, position: number): Promise<string> {
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(CHUNK_BYTES), 0, CHUNK_BYTES, position);
  return buffer.toString('utf8', 0, bytesRead);
}

/** A pipe is copied to disk, because the input is read twice. */
export async function openInput(path: string): Promise<InputFile> {
  let handle = path === '-' ? await spool(process.stdin) : await open(path);
  const kind = await handle.stat();
  if (kind.isDirectory()) {
    await handle.close();
    throw badInput(`${path} is a folder. Name a file of JSON Lines, or with a JSON array.`);
  }
  if (!kind.isFile()) handle = await spool(handle.createReadStream());
  const { size, mtimeMs } = await handle.stat();
  const start = await textAt(handle, 0);
  const [head = ''] = BATCH_HEAD.exec(start) ?? [];
  const [tail = ''] = (head && BATCH_TAIL.exec(await textAt(handle, Math.max(0, size - CHUNK_BYTES)))) || [];
  const unit = head || ARRAY_START.test(start) ? 'event' : 'line';
  return { handle, head, size: size - Buffer.byteLength(tail), modifiedMs: Math.floor(mtimeMs), unit };
}

/** Splits a file into the lines or elements that are not blank, through one buffer of a fixed size. */
export class LineReader {
  /** How many bytes have been read. */
  position: number;
  /** Of the lines so far. */
  checksum = 0;
  private readonly splitter: Splitter;

  constructor(private readonly file: InputFile) {
    this.position = Buffer.byteLength(file.head);
    this.splitter = file.unit === 'line' ? lineSplitter() : new ArraySplitter(file.head.split('\n').length);
  }

  async *groups(): AsyncGenerator<Line[]> {
    const { handle, size } = this.file;
    const { splitter } = this;
    const buffer = Buffer.allocUnsafe(LONGEST_LINE + CHUNK_BYTES);
    let kept = 0;
    let isOverlong = false;
    while (this.position < size) {
      const { bytesRead } = await handle.read(buffer, kept, Math.min(CHUNK_BYTES, size - this.position), this.position);
      if (bytesRead === 0) throw badInput('The file was cut short while it was being read.');
      this.position += bytesRead;
      const filled = buffer.subarray(0, kept + bytesRead);
      const lines: Line[] = [];
      let start = 0;
      for (let end = splitter.findEnd(filled, kept); end >= 0; end = splitter.findEnd(filled, start)) {
        this.add(lines, isOverlong ? null : filled.subarray(start, end));
        isOverlong = false;
        start = end + 1;
      }
      if (this.position === size) {
        splitter.end();
        this.add(lines, isOverlong ? null : filled.subarray(start));
      }
      yield lines;
      isOverlong ||= filled.length - start > LONGEST_LINE;
      kept = isOverlong ? 0 : filled.copy(buffer, 0, start);
    }
  }

  private add(lines: Line[], bytes: Buffer | null): void {
    const { number, line } = this.splitter.takePlace();
    if (bytes && !bytes.includes(Byte.openObject) && BLANK.test(bytes.toString())) return;
    lines.push({ number, line, bytes, checksum: this.checksum });
    if (bytes) this.checksum = crc32(bytes, (this.checksum ^ number) >>> 0);
  }
}
