import { RawJson } from '../common/json/raw-json.js';
import { Byte, eachChild, skipSpace, skipValue } from '../common/json/scanner.js';

type Holder = Record<string, unknown>;

/** Those of an event, and of an event type. */
const EXACT_MEMBERS = ['data', 'schema', 'examples'];

/** Calls `visit` for these members of the object at `start`, and gives the object's end. */
function atMembers(bytes: Buffer, start: number, names: string[], visit: (name: string, at: number) => number): number {
  if (bytes[start] !== Byte.openObject) return skipValue(bytes, start, Infinity);
  return eachChild(bytes, start, (name, at) =>
    names.includes(name) ? visit(name, at) : skipValue(bytes, at, Infinity),
  );
}

function keepData(bytes: Buffer, start: number, holder: Holder): number {
  const keep = (into: object, name: string, at: number): number => {
    const end = skipValue(bytes, at, Infinity);
    (into as Holder)[name] = new RawJson(bytes.toString('utf8', at, end));
    return end;
  };
  return atMembers(bytes, start, EXACT_MEMBERS, (name, at) =>
    name === 'examples'
      ? eachChild(bytes, at, (index, itemAt) => keep(holder.examples as unknown[], index, itemAt))
      : keep(holder, name, at),
  );
}

function isEventOrType(value: Holder | null): boolean {
  return typeof (value?.id ?? value?.type) === 'string';
}

/**
 * As `JSON.parse`, but these stay text: an event's `data`, also in a batch, a type's schema and examples, and an OpenAPI
 * document.
 */
export function parseWithExactData(text: string): unknown {
  const value: Holder = JSON.parse(text);
  if (typeof value?.openapi === 'string') return new RawJson(text);
  const bytes = Buffer.from(text);
  const start = skipSpace(bytes, 0);
  if (isEventOrType(value)) keepData(bytes, start, value);
  else if (Array.isArray(value))
    eachChild(bytes, start, (index, at) => {
      const member = value[Number(index)];
      return isEventOrType(member) ? keepData(bytes, at, member) : skipValue(bytes, at, Infinity);
    });
  else if (Array.isArray(value?.data)) {
    const items = value.data;
    atMembers(bytes, start, ['data'], (_, at) =>
      eachChild(bytes, at, (index, itemAt) => keepData(bytes, itemAt, items[Number(index)])),
    );
  }
  return value;
}
