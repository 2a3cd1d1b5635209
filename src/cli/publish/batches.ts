import { MAX_BATCH_EVENTS, MAX_EVENT_BYTES, MIB } from '../../common/limits.js';
import { eventOn, fitsWith, lacksOnlyKey, writeEvent, writeWithKey } from './event-line.js';
import { type InputFile, type Line, LineReader } from './lines.js';

const BATCH_BYTES = 2 * MIB;

export interface Entry extends Pick<Line, 'number' | 'checksum'> {
  json: Buffer;
  /** For an event so large that its key must travel as a header, in a request of its own. */
  headerKey?: string;
}

export interface Run {
  /** A line without an idempotency key gets `file:<id>:<line>`, so that sending it again is harmless. */
  id: string;
  firstLine: number;
  tenant: string | undefined;
  batchesAtOnce: number;
}

interface Outgoing extends Pick<Entry, 'headerKey'> {
  /** Gives where the event ends. */
  write(target: Buffer, start: number): number;
}

function outgoing(line: Line, lineKey: string, tenant: string | undefined): Outgoing {
  const { bytes } = line;
  if (bytes && tenant === undefined && lacksOnlyKey(bytes)) {
    return { write: (target, start) => writeWithKey(bytes, lineKey, target, start) };
  }
  const event = eventOn(line, tenant);
  const key = event.idempotencyKey ?? lineKey;
  const headerKey = fitsWith(event, key) ? undefined : key;
  return { headerKey, write: (target, start) => writeEvent(event, headerKey ? null : key, target, start) };
}

/** The events of a checked file, in order. Buffers take turns, so those being sent last while the next is read. */
export async function* batchesOf(file: InputFile, run: Run): AsyncGenerator<Entry[]> {
  const { id, firstLine, tenant, batchesAtOnce } = run;
  const newBuffer = (): Buffer => Buffer.allocUnsafe(BATCH_BYTES + MAX_EVENT_BYTES);
  const spares = Array.from({ length: batchesAtOnce }, newBuffer);
  let buffer = newBuffer();
  let batch: Entry[] = [];
  let used = 0;
  for await (const lines of new LineReader(file).groups()) {
    for (const line of lines.filter(({ number }) => number >= firstLine)) {
      const { number, checksum } = line;
      const { headerKey, write } = outgoing(line, `file:${id}:${number}`, tenant);
      const isFull = batch.length === MAX_BATCH_EVENTS || used >= BATCH_BYTES;
      if (batch[0] && (isFull || headerKey || batch[0].headerKey)) {
        yield batch;
        spares.push(buffer);
        [buffer, batch, used] = [spares.shift() as Buffer, [], 0];
      }
      const start = used;
      used = write(buffer, start);
      batch.push({ number, checksum, headerKey, json: buffer.subarray(start, used) });
    }
  }
  if (batch.length > 0) yield batch;
}
