// Walks JSON as bytes, checking its grammar and building nothing, so that a payload can be kept exactly as it came.
// Each function takes the offset of a value's first byte and returns the offset after its last.

export class JsonSyntaxError extends Error {
  constructor(expected: string, bytes: Buffer, at: number) {
    super(`expected ${expected} ${at < bytes.length ? `at byte ${at}` : 'but the text ends'}`);
  }
}

export class JsonDepthError extends Error {}

export const QUOTE = 0x22;
export const OPEN_OBJECT = 0x7b;
export const OPEN_ARRAY = 0x5b;
const CLOSE_OBJECT = 0x7d;
const CLOSE_ARRAY = 0x5d;
const BACKSLASH = 0x5c;
const COLON = 0x3a;
const COMMA = 0x2c;
const MINUS = 0x2d;
const PLUS = 0x2b;
const DOT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const SPACE = 0x20;
const LOWER_E = 0x65;
const UPPER_E = 0x45;
const LOWER_U = 0x75;

function byteSet(has: (byte: number) => boolean): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(has(byte)));
}

const PLAIN_IN_STRING = byteSet((byte) => byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH);
const SHORT_ESCAPE = byteSet((byte) => '"\\/bfnrt'.includes(String.fromCharCode(byte)));
const HEX_DIGIT = byteSet((byte) => /[0-9a-f]/i.test(String.fromCharCode(byte)));
const WORDS = ['true', 'false', 'null'].map((word) => Buffer.from(word));

/** Past the end it gives 0, which is valid nowhere. */
function byteAt(bytes: Buffer, at: number): number {
  return at < bytes.length ? (bytes[at] as number) : 0;
}

export function skipSpace(bytes: Buffer, at: number): number {
  for (; ; at++) {
    const byte = byteAt(bytes, at);
    if (byte > SPACE || (byte !== SPACE && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return at;
  }
}

function skipEscape(bytes: Buffer, at: number): number {
  const kind = byteAt(bytes, at + 1);
  if (SHORT_ESCAPE[kind]) return at + 2;
  if (kind !== LOWER_U) throw new JsonSyntaxError('a valid escape', bytes, at);
  for (let digit = at + 2; digit < at + 6; digit++) {
    if (!HEX_DIGIT[byteAt(bytes, digit)]) throw new JsonSyntaxError('four hex digits', bytes, digit);
  }
  return at + 6;
}

export function skipString(bytes: Buffer, at: number): number {
  if (byteAt(bytes, at) !== QUOTE) throw new JsonSyntaxError('a name in double quotes', bytes, at);
  const { length } = bytes;
  for (at++; ; at = skipEscape(bytes, at)) {
    while (at < length && PLAIN_IN_STRING[bytes[at] as number] === 1) at++;
    const byte = byteAt(bytes, at);
    if (byte === QUOTE) return at + 1;
    if (byte !== BACKSLASH) throw new JsonSyntaxError('a closing quote (escape control characters)', bytes, at);
  }
}

function skipDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (byteAt(bytes, at) >= ZERO && byteAt(bytes, at) <= NINE) at++;
  if (at === start) throw new JsonSyntaxError('a digit', bytes, at);
  return at;
}

function skipNumber(bytes: Buffer, at: number): number {
  if (byteAt(bytes, at) === MINUS) at++;
  at = byteAt(bytes, at) === ZERO ? at + 1 : skipDigits(bytes, at);
  if (byteAt(bytes, at) === DOT) at = skipDigits(bytes, at + 1);
  const exponent = byteAt(bytes, at);
  if (exponent !== LOWER_E && exponent !== UPPER_E) return at;
  const sign = byteAt(bytes, at + 1);
  return skipDigits(bytes, sign === MINUS || sign === PLUS ? at + 2 : at + 1);
}

function skipWord(bytes: Buffer, at: number): number {
  const word = WORDS.find((candidate) => candidate.every((byte, index) => byte === byteAt(bytes, at + index)));
  if (!word) throw new JsonSyntaxError('a value', bytes, at);
  return at + word.length;
}

function skipColon(bytes: Buffer, at: number): number {
  at = skipSpace(bytes, at);
  if (byteAt(bytes, at) !== COLON) throw new JsonSyntaxError('":"', bytes, at);
  return skipSpace(bytes, at + 1);
}

function skipComma(bytes: Buffer, at: number, closer: number): number {
  if (byteAt(bytes, at) !== COMMA) throw new JsonSyntaxError(`"," or "${String.fromCharCode(closer)}"`, bytes, at);
  return skipSpace(bytes, at + 1);
}

/** `levels` is how deep objects and arrays may nest. */
export function skipValue(bytes: Buffer, at: number, levels: number): number {
  const first = byteAt(bytes, at);
  if (first === QUOTE) return skipString(bytes, at);
  if (first === MINUS || (first >= ZERO && first <= NINE)) return skipNumber(bytes, at);
  if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) return skipWord(bytes, at);
  if (levels === 0) throw new JsonDepthError();
  const closer = first === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
  at = skipSpace(bytes, at + 1);
  for (let index = 0; byteAt(bytes, at) !== closer; index++) {
    if (index > 0) at = skipComma(bytes, at, closer);
    if (first === OPEN_OBJECT) at = skipColon(bytes, skipString(bytes, at));
    at = skipSpace(bytes, skipValue(bytes, at, levels - 1));
  }
  return at + 1;
}

/**
 * Visits each child of the object or array at `at`, by its name or index.
 * `visit` returns the offset after that child's value.
 */
export function eachChild(bytes: Buffer, at: number, visit: (name: string, valueAt: number) => number): number {
  const closer = bytes[at] === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
  at = skipSpace(bytes, at + 1);
  for (let index = 0; byteAt(bytes, at) !== closer; index++) {
    if (index > 0) at = skipComma(bytes, at, closer);
    if (closer === CLOSE_ARRAY) {
      at = visit(String(index), at);
    } else {
      const nameEnd = skipString(bytes, at);
      at = visit(readString(bytes, at, nameEnd), skipColon(bytes, nameEnd));
    }
    at = skipSpace(bytes, at);
  }
  return at + 1;
}

/** The text of a string that `skipString` has passed over. */
export function readString(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start + 1, end - 1);
  return text.includes('\\') ? JSON.parse(`"${text}"`) : text;
}
