import { MAX_BATCH_EVENTS, MIB } from '../../common/limits.js';
import { eventOn, eventText, fitsWith } from './event-line.js';
import { type InputFile, type Line, LineReader } from './lines.js';

const BATCH_BYTES = 2 * MIB;

export interface Entry extends Pick<Line, 'number' | 'checksum'> {
  text: string;
  /** For an event so large that its key must travel as a header, in a request of its own. */
  headerKey?: string;
}

export interface Run {
  /** A line without an idempotency key gets `file:<id>:<line>`, so that sending it again is harmless. */
  id: string;
  firstLine: number;
  tenant: string | undefined;
}

function toEntry(line: Line, { id, tenant }: Run): Entry {
  const { number, checksum } = line;
  const event = eventOn(line, tenant);
  const key = event.idempotencyKey ?? `file:${id}:${number}`;
  if (fitsWith(event, key)) return { number, checksum, text: eventText(event, key) };
  return { number, checksum, text: eventText(event, null), headerKey: key };
}

/** The events of a checked file, in order. */
export async function* batchesOf(file: InputFile, run: Run): AsyncGenerator<Entry[]> {
  let batch: Entry[] = [];
  let bytes = 0;
  for await (const lines of new LineReader(file).groups()) {
    for (const line of lines.filter(({ number }) => number >= run.firstLine)) {
      const entry = toEntry(line, run);
      const isFull = batch.length === MAX_BATCH_EVENTS || bytes >= BATCH_BYTES;
      if (batch[0] && (isFull || entry.headerKey || batch[0].headerKey)) {
        yield batch;
        batch = [];
        bytes = 0;
      }
      batch.push(entry);
      bytes += line.bytes?.length ?? 0;
    }
  }
  if (batch.length > 0) yield batch;
}
