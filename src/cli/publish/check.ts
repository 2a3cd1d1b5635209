import { fieldError, SurehookError } from '../../common/errors.js';
import { DEFAULT_TENANT, refuseSystemTenant } from '../../common/names.js';
import type { Envelope } from '../../events/envelope.js';
import { badInput } from '../failure.js';
import { counted, Progress } from '../output.js';
import { eventOn, fitsWith, tooLarge } from './batches.js';
import { KeyLedger } from './key-ledger.js';
import { type InputFile, type Line, LineReader } from './lines.js';

const PROBLEMS_SHOWN = 10;

interface Tenants {
  /** For lines that name none. */
  given: string | undefined;
  /** The only one that the key may publish for. */
  ofKey: string | null;
}

export interface Summary {
  events: number;
  /** How many have an idempotency key of their own. */
  keyed: number;
  checksum: number;
}

/** The first few in the file's order, and how many there are. */
export class Problems {
  count = 0;
  private first: { number: number; text: string }[] = [];

  constructor(private readonly unit: InputFile['unit']) {}

  add({ number, line }: { number: number; line?: number }, message: string): void {
    this.count++;
    const place = this.unit === 'line' ? `Line ${number}` : `Event ${number}${line ? ` (line ${line})` : ''}`;
    const text = `${place}: ${message.replace(/^body: /, '')}`;
    this.first = [...this.first, { number, text }].sort((a, b) => a.number - b.number).slice(0, PROBLEMS_SHOWN);
  }

  describe(): string[] {
    const { count, unit, first } = this;
    return [
      ...first.map(({ text }) => text),
      `${counted(count, `${unit} is`, `${unit}s are`)} wrong. Nothing was published.`,
    ];
  }
}

/** Where the whole file is of another kind, one sentence says more than a fault in every line. */
function refuseOtherKinds({ bytes }: Line): void {
  const start = bytes?.toString('utf8', 0, 4096).trim() ?? '';
  if (start.includes('\0')) throw badInput('The file is UTF-16, or no text at all. Save it as UTF-8.');
  if (/^(```|\/[/*]|#)/.test(start)) throw badInput('The file starts with a comment or a code fence. Remove those.');
  if (start === '{') throw badInput('The file spreads an event over lines. Give each one line, as "jq -c ." does.');
  if (/\}\s*\r\s*\{/.test(start)) throw badInput('The lines of the file end in CR alone. Save it with LF or CRLF.');
}

function admit(line: Line, { given, ofKey }: Tenants): Envelope {
  const event = eventOn(line, given);
  if (!fitsWith(event, null)) throw tooLarge();
  event.tenant ??= ofKey ?? DEFAULT_TENANT;
  refuseSystemTenant(event.tenant);
  if (ofKey !== null && event.tenant !== ofKey)
    throw fieldError('forbidden', 'tenant', 'other_tenant', `this key is only for "${ofKey}"`);
  return event;
}

/** Reads the whole file, and throws unless the node would take every line. `visit` sees each of them. */
export async function checkFile(file: InputFile, tenants: Tenants, visit: (line: Line) => void): Promise<Summary> {
  const reader = new LineReader(file);
  const ledger = new KeyLedger();
  const problems = new Problems(file.unit);
  const progress = new Progress('Checking');
  let [events, keyed] = [0, 0];
  const check = (line: Line): void => {
    visit(line);
    try {
      const event = admit(line, tenants);
      events++;
      if (event.idempotencyKey === null) return;
      keyed++;
      ledger.add(event, line.number);
    } catch (error) {
      if (!(error instanceof SurehookError)) throw error;
      if (events + problems.count === 0 && file.unit === 'line') refuseOtherKinds(line);
      problems.add(line, error.message);
    }
  };
  try {
    for await (const lines of reader.groups()) {
      lines.forEach(check);
      await ledger.flush();
      progress.show(reader.position, file.size);
    }
    await ledger.forEachConflict((number, first) =>
      problems.add(
        { number },
        `idempotency_key: is on ${file.unit} ${first} too, with another type, ordering key, channels or data`,
      ),
    );
  } finally {
    progress.end();
    await ledger.close();
  }
  if (problems.count > 0) throw badInput(problems.describe());
  return { events, keyed, checksum: reader.checksum };
}
