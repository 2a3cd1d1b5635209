// Walks JSON as bytes, checking its grammar and building nothing, so that a payload can be kept exactly as it came.
// Each function takes the offset of a value's first byte and returns the offset after its last.

export class JsonSyntaxError extends Error {
  constructor(expected: string, bytes: Buffer, at: number) {
    super(`expected ${expected} ${at < bytes.length ? `at byte ${at}` : 'but the text ends'}`);
  }
}

export class JsonDepthError extends Error {}

/** An enum, because the bundler writes its values in place. Constants it leaves as variables, which scan slower. */
export enum Byte {
  quote = 0x22,
  openObject = 0x7b,
  openArray = 0x5b,
  closeObject = 0x7d,
  closeArray = 0x5d,
  backslash = 0x5c,
  colon = 0x3a,
  comma = 0x2c,
  minus = 0x2d,
  plus = 0x2b,
  dot = 0x2e,
  zero = 0x30,
  nine = 0x39,
  space = 0x20,
  lowerE = 0x65,
  upperE = 0x45,
  lowerU = 0x75,
  lowerN = 0x6e,
  lowerT = 0x74,
}

function byteSet(has: (byte: number) => boolean): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(has(byte)));
}

const SHORT_ESCAPE = byteSet((byte) => '"\\/bfnrt'.includes(String.fromCharCode(byte)));
const HEX_DIGIT = byteSet((byte) => /[0-9a-f]/i.test(String.fromCharCode(byte)));

/** Past the end it gives 0, which is valid nowhere. */
function byteAt(bytes: Buffer, at: number): number {
  return at < bytes.length ? (bytes[at] as number) : 0;
}

export function skipSpace(bytes: Buffer, at: number): number {
  for (; ; at++) {
    const byte = byteAt(bytes, at);
    if (byte > Byte.space || (byte !== Byte.space && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return at;
  }
}

function skipEscape(bytes: Buffer, at: number): number {
  const kind = byteAt(bytes, at + 1);
  if (SHORT_ESCAPE[kind]) return at + 2;
  if (kind !== Byte.lowerU) throw new JsonSyntaxError('a valid escape', bytes, at);
  for (let digit = at + 2; digit < at + 6; digit++) {
    if (!HEX_DIGIT[byteAt(bytes, digit)]) throw new JsonSyntaxError('four hex digits', bytes, digit);
  }
  return at + 6;
}

function isPlainInString(byte: number): boolean {
  return byte !== Byte.quote && byte !== Byte.backslash && byte >= Byte.space;
}

// A view takes longer to make than a string to scan, so that of the latest text is kept.
let viewed: Buffer | undefined;
let view: DataView;

/** Looks at four bytes at a time, which takes a quarter off the time for a whole text. */
export function skipString(bytes: Buffer, at: number): number {
  if (byteAt(bytes, at) !== Byte.quote) throw new JsonSyntaxError('a name in double quotes', bytes, at);
  const { length } = bytes;
  if (viewed !== bytes) {
    viewed = bytes;
    view = new DataView(bytes.buffer, bytes.byteOffset, length);
  }
  const words = view;
  for (at++; ; at = skipEscape(bytes, at)) {
    for (; at + 4 <= length; at += 4) {
      const word = words.getInt32(at, true);
      // Each subtraction sets the top bit of a byte that goes below zero: a quote or control character, or a backslash.
      const found = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
      if (found === 0) continue;
      at += (31 - Math.clz32(found & -found)) >> 3;
      break;
    }
    while (at < length && isPlainInString(bytes[at] as number)) at++;
    const byte = byteAt(bytes, at);
    if (byte === Byte.quote) return at + 1;
    if (byte !== Byte.backslash) throw new JsonSyntaxError('a closing quote (escape control characters)', bytes, at);
  }
}

function skipDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (byteAt(bytes, at) >= Byte.zero && byteAt(bytes, at) <= Byte.nine) at++;
  if (at === start) throw new JsonSyntaxError('a digit', bytes, at);
  return at;
}

function skipNumber(bytes: Buffer, at: number): number {
  if (byteAt(bytes, at) === Byte.minus) at++;
  at = byteAt(bytes, at) === Byte.zero ? at + 1 : skipDigits(bytes, at);
  if (byteAt(bytes, at) === Byte.dot) at = skipDigits(bytes, at + 1);
  const exponent = byteAt(bytes, at);
  if (exponent !== Byte.lowerE && exponent !== Byte.upperE) return at;
  const sign = byteAt(bytes, at + 1);
  return skipDigits(bytes, sign === Byte.minus || sign === Byte.plus ? at + 2 : at + 1);
}

function skipWord(bytes: Buffer, at: number): number {
  const first = byteAt(bytes, at);
  const word = first === Byte.lowerN ? 'null' : first === Byte.lowerT ? 'true' : 'false';
  for (let index = 0; index < word.length; index++) {
    if (byteAt(bytes, at + index) !== word.charCodeAt(index)) throw new JsonSyntaxError('a value', bytes, at);
  }
  return at + word.length;
}

function skipColon(bytes: Buffer, at: number): number {
  at = skipSpace(bytes, at);
  if (byteAt(bytes, at) !== Byte.colon) throw new JsonSyntaxError('":"', bytes, at);
  return skipSpace(bytes, at + 1);
}

function skipComma(bytes: Buffer, at: number, closer: number): number {
  if (byteAt(bytes, at) !== Byte.comma) throw new JsonSyntaxError(`"," or "${String.fromCharCode(closer)}"`, bytes, at);
  return skipSpace(bytes, at + 1);
}

/** `levels` is how deep objects and arrays may nest. */
export function skipValue(bytes: Buffer, at: number, levels: number): number {
  const first = byteAt(bytes, at);
  if (first === Byte.quote) return skipString(bytes, at);
  if (first === Byte.minus || (first >= Byte.zero && first <= Byte.nine)) return skipNumber(bytes, at);
  if (first !== Byte.openObject && first !== Byte.openArray) return skipWord(bytes, at);
  if (levels === 0) throw new JsonDepthError();
  const closer = first === Byte.openObject ? Byte.closeObject : Byte.closeArray;
  at = skipSpace(bytes, at + 1);
  for (let index = 0; byteAt(bytes, at) !== closer; index++) {
    if (index > 0) at = skipComma(bytes, at, closer);
    if (first === Byte.openObject) at = skipColon(bytes, skipString(bytes, at));
    at = skipSpace(bytes, skipValue(bytes, at, levels - 1));
  }
  return at + 1;
}

/**
 * Visits each child of the object or array at `at`, by its name or index.
 * `visit` returns the offset after that child's value.
 */
export function eachChild(bytes: Buffer, at: number, visit: (name: string, valueAt: number) => number): number {
  const closer = bytes[at] === Byte.openObject ? Byte.closeObject : Byte.closeArray;
  at = skipSpace(bytes, at + 1);
  for (let index = 0; byteAt(bytes, at) !== closer; index++) {
    if (index > 0) at = skipComma(bytes, at, closer);
    if (closer === Byte.closeArray) {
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
