import { randomBytes } from 'node:crypto';
import { nameProblem } from '../../common/names.js';
import type { Context } from '../context.js';
import { badInput, EXIT, Failure, interruption, toFailure, unreadable } from '../failure.js';
import { counted, note, Progress } from '../output.js';
import { batchesOf, type Run } from './batches.js';
import { checkByCatalogue } from './catalogue.js';
import { checkFile } from './check.js';
import { type InputFile, openInput } from './lines.js';
import { chooseBatchesAtOnce, Upload } from './upload.js';

/** Longer runs say their token at the start, in case they are killed outright. */
const LONG_RUN_EVENTS = 10_000;

interface Resumption {
  id: string;
  line: number;
  checksum: number;
}

function formatToken({ id, line, checksum }: Resumption): string {
  return `${id}-${line}-${checksum.toString(36)}`;
}

function parseToken(token: string): Resumption {
  const [, id, line, checksum = ''] = /^([0-9a-z]{1,40})-(\d{1,15})-([0-9a-z]{1,7})$/.exec(token.trim()) ?? [];
  if (!id) throw badInput('--resume takes the token that the stopped run printed.');
  return { id, line: Number(line), checksum: Number.parseInt(checksum, 36) };
}

/** Checks the file, and gives the run and the number of events that it has to send. */
async function plan({ client, fields }: Context, file: InputFile): Promise<Run & { events: number }> {
  const { tenant, again } = fields;
  const resumed = fields.resume === undefined ? undefined : parseToken(fields.resume);
  const problem = tenant === undefined ? null : nameProblem(tenant);
  if (problem) throw badInput(`--tenant ${problem.message}.`);
  const ofKey = (await client.keys.me()).tenant;
  const firstLine = resumed?.line ?? 1;
  let skipped = 0;
  let checksumThere: number | undefined;
  const summary = await checkFile(file, { given: tenant, ofKey }, (line) => {
    if (line.number < firstLine) skipped++;
    else checksumThere ??= line.checksum;
  });
  const { events, checksum } = summary;
  if (resumed && resumed.checksum !== (checksumThere ?? checksum)) {
    throw badInput(
      `The ${file.unit}s before ${file.unit} ${firstLine} are not those that the stopped run sent. Nothing was published.`,
    );
  }
  // The same file, untouched, is the same run. One that has been written anew is a new one.
  const ownId = again ? randomBytes(8).toString('hex') : file.modifiedMs.toString(36) + checksum.toString(36);
  const batchesAtOnce = fields.dry_run ? 1 : await chooseBatchesAtOnce(client, summary);
  return { id: resumed?.id ?? ownId, firstLine, tenant, batchesAtOnce, events: events - skipped };
}

function stopped(error: unknown, signal: AbortSignal, { id }: Run, { unconfirmed }: Upload, unit: string): Failure {
  const cause = signal.aborted ? new Failure('Interrupted.', EXIT.interrupted) : toFailure(error);
  if (!unconfirmed) return cause;
  const { number: line, checksum } = unconfirmed;
  return new Failure(
    [
      `Stopped at ${unit} ${line}: ${cause.message}`,
      `The ${unit}s before it are published. To go on with no duplicates, add: --resume ${formatToken({ id, line, checksum })}`,
    ],
    cause.exitCode,
  );
}

async function send(context: Context, file: InputFile, run: Run & { events: number }): Promise<Upload> {
  const signal = interruption();
  const upload = new Upload(context.connectPatiently, signal, run.batchesAtOnce);
  const progress = new Progress(`Publishing ${counted(run.events, 'event')}`);
  if (run.events >= LONG_RUN_EVENTS && !context.fields.resume) {
    note(
      `The file is sound. If this run is cut off, add: --resume ${formatToken({ id: run.id, line: 1, checksum: 0 })}`,
    );
  }
  try {
    await upload.sendAll(batchesOf(file, run), (done) => progress.show(done, run.events));
    return upload;
  } catch (error) {
    throw stopped(error, signal, run, upload, file.unit);
  } finally {
    progress.end();
  }
}

export async function publishFile(context: Context): Promise<void> {
  const { file: path, dry_run, resume } = context.fields;
  const file = await openInput(path).catch(unreadable);
  try {
    const run = await plan(context, file);
    await checkByCatalogue(context.connectPatiently(), file, run);
    const { events } = run;
    if (dry_run) return await context.say({ events }, `Would publish ${counted(events, 'event')}.`);
    const { published, duplicates, deliveries } = await send(context, file, run);
    const made = `Published ${counted(published, 'event')}, making ${counted(deliveries, 'delivery', 'deliveries')}.`;
    const known = duplicates > 0 ? ` ${counted(duplicates, 'event was', 'events were')} there already.` : '';
    await context.say({ events, published, duplicates, deliveries }, made + known);
    if (duplicates > 0 && published === 0 && !resume)
      note('--again publishes the events without an idempotency key anew.');
  } finally {
    await file.handle.close();
  }
}
