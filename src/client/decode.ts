import { RawJson } from '../common/json/raw-json.js';
import { Byte, eachChild, skipSpace, skipValue } from '../common/json/scanner.js';

type Holder = Record<string, unknown>;

/** Calls `visit` for the member `data` of the object at `start`, and gives the object's end. */
function atData(bytes: Buffer, start: number, visit: (at: number) => number): number {
  if (bytes[start] !== Byte.openObject) return skipValue(bytes, start, Infinity);
  return eachChild(bytes, start, (name, at) => (name === 'data' ? visit(at) : skipValue(bytes, at, Infinity)));
}

function keepData(bytes: Buffer, start: number, holder: Holder): number {
  return atData(bytes, start, (at) => {
    const end = skipValue(bytes, at, Infinity);
    holder.data = new RawJson(bytes.toString('utf8', at, end));
    return end;
  });
}

/** As `JSON.parse`, with an event's `data`, or that of each event on a page, left as text. */
export function parseWithExactData(text: string): unknown {
  const value: Holder = JSON.parse(text);
  const bytes = Buffer.from(text);
  const start = skipSpace(bytes, 0);
  if (typeof value?.id === 'string') keepData(bytes, start, value);
  else if (Array.isArray(value?.data)) {
    const items = value.data;
    atData(bytes, start, (at) =>
      eachChild(bytes, at, (index, itemAt) => keepData(bytes, itemAt, items[Number(index)])),
    );
  }
  return value;
}
