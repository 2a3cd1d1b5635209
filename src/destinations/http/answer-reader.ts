import { HTTPParser } from 'http-parser-js';
import { ENCODING, type Reply } from './reply.js';

// The default drops each byte's high bit.
HTTPParser.encoding = 'latin1';

interface Head {
  statusCode?: number;
  headers: string[];
  shouldKeepAlive: boolean;
}

/** What is used of the parser. Most of it is private, so the package is pinned. */
declare class Parser {
  constructor(type: 'RESPONSE');
  protected readonly state: string;
  protected readonly info: Head;
  /** What has arrived of a line. */
  protected readonly line: string;
  protected offset: number;
  protected readonly end: number;
  protected headerSize: number;
  protected execute(chunk: Buffer): number | Error;
  protected finish(): void;
  protected consumeLine(): string | undefined;
}

const HEADER_LINE = /^[!#$%&'*+.^_`|~\w-]+:[\t\x20-\x7e\x80-\xff]*$/;
/** By the parser's state. */
const PROPER_LINES: Record<string, RegExp | undefined> = {
  RESPONSE_LINE: /^HTTP\/1\.[01] [1-9]\d\d(?: [^\r]*)?$/,
  HEADER: HEADER_LINE,
  BODY_CHUNKHEAD: /^[\da-f]{1,12}(?:;[^\r]*)?$/i,
  BODY_CHUNKTRAILERS: HEADER_LINE,
};
const LENGTH = 'content-length';
const CODING = 'transfer-encoding';
const DIGITS = /^\d{1,15}$/;
const LINE_END = Buffer.from('\r\n');
const WITHOUT_BODY = 1;

const isInterim = (status: number): boolean => status < 200 && status !== 101;

/** Reads one answer into a `Reply`, and makes what it can of one that breaks the rules. */
export class AnswerReader extends (HTTPParser as unknown as typeof Parser) {
  /** It has ended, or nothing more can be made of it. */
  isOver = false;
  /** It breaks a rule, so it may never show where it ends. */
  isOdd = false;
  /** Whatever is odd about it, it has promised more. */
  isMoreDue = false;
  private keepsAlive = false;
  private hasLength = false;
  private isChunked = false;

  constructor(private readonly reply: Reply) {
    super('RESPONSE');
  }

  /** Only if there is no doubt where this answer ended, so that no byte of it can pass for the next one. */
  get allowsAnother(): boolean {
    return this.keepsAlive && this.isOver && !this.isOdd;
  }

  read(chunk: Buffer): void {
    // The caller bounds the answer as a whole.
    this.headerSize = -chunk.length;
    if (typeof this.execute(chunk) !== 'number') this.isOver = this.isOdd = true;
    // The status alone decides, even if the head never ends.
    const { statusCode = 0 } = this.info;
    if (!isInterim(statusCode)) this.reply.status ??= statusCode;
    // With no length to fall short of, whatever arrives is all of it.
    if (this.isOdd && this.state === 'BODY_RAW') this.reply.isWhole = true;
  }

  /** The receiver has hung up. */
  readEnd(): void {
    if (this.state === 'RESPONSE_LINE' && this.line) this.read(LINE_END);
    else this.finish();
  }

  /** Takes out what even this parser refuses: a stray CR, space out of place, and lengths that cannot be right. */
  protected override consumeLine(): string | undefined {
    const start = this.offset - this.line.length;
    const line = super.consumeLine();
    if (line === undefined) return line;
    if (this.offset - start !== line.length + LINE_END.length) this.isOdd = true;
    if (line === '' && this.state === 'HEADER') this.checkFraming();
    else if (PROPER_LINES[this.state]?.test(line) === false && (line || this.state === 'BODY_CHUNKHEAD')) {
      this.isOdd = true;
      if (this.state === 'RESPONSE_LINE') return line.replace(/\s+/g, ' ');
      return line.replaceAll('\r', ' ').replace(/^([^\s:]+)\s+:/, '$1:');
    }
    return line;
  }

  private checkFraming(): void {
    const { headers } = this.info;
    let length: string | undefined;
    let isBelievable = true;
    for (let at = 0; at < headers.length; at += 2) {
      const name = (headers[at] as string).toLowerCase();
      const value = headers[at + 1] as string;
      if (name === CODING) this.isChunked = value.toLowerCase() === 'chunked';
      if (name === CODING && !this.isChunked) this.readCodings(at + 1);
      if (name !== LENGTH) continue;
      isBelievable &&= DIGITS.test(value) && value === (length ?? value);
      length = value;
    }
    this.hasLength = length !== undefined && isBelievable && !this.isChunked;
    if (length === undefined || this.hasLength) return;
    this.isOdd = true;
    this.info.headers = headers.filter((_, at) => headers[at - (at % 2)]?.toLowerCase() !== LENGTH);
  }

  /** The parser knows only a lone `chunked`. What is listed before that is undone as a body's encoding is. */
  private readCodings(at: number): void {
    const { headers } = this.info;
    const codings = headers[at] as string;
    this.isOdd = true;
    this.isChunked = /,\s*chunked$/i.test(codings);
    if (!this.isChunked) return;
    headers[at] = 'chunked';
    headers.push(ENCODING, codings);
  }

  [HTTPParser.kOnHeadersComplete]({ statusCode = 0, headers, shouldKeepAlive }: Head): number | undefined {
    this.isMoreDue = this.hasLength || isInterim(statusCode);
    if (isInterim(statusCode)) {
      this.isChunked = false;
      return WITHOUT_BODY;
    }
    this.reply.begin(statusCode, headers);
    const hasNoBody = statusCode === 101 || statusCode === 204 || statusCode === 304;
    // A body that is announced where none may be could still come.
    const isInDoubt = hasNoBody && (this.isChunked || Number(this.reply.header(LENGTH)) > 0);
    this.keepsAlive = shouldKeepAlive && statusCode !== 101 && statusCode !== 408 && !isInDoubt;
    return hasNoBody ? WITHOUT_BODY : undefined;
  }

  [HTTPParser.kOnBody](chunk: Buffer, _offset: number, length: number): void {
    if (length > 0) {
      this.reply.add(chunk);
    } else {
      // A negative size would send the parser back over the same bytes for ever.
      this.isOver = this.isOdd = true;
      this.offset = Infinity;
    }
  }

  [HTTPParser.kOnMessageComplete](): void {
    if (this.isOver || isInterim(this.info.statusCode ?? 0)) return;
    this.reply.isWhole = this.isOver = true;
    if (this.offset < this.end) this.isOdd = true;
    this.offset = this.end;
  }
}
