import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { goalRow, onEachStore, type Stage } from '../lib/each-store.js';
import { createEndpoints, lineItems, type Shape, startLoad } from '../lib/load.js';
import { peakRssMb } from '../lib/probes.js';
import { checked } from '../lib/sink.js';
import { now, spread, time } from '../lib/stats.js';
import { type Options, progress, scaled } from '../lib/suite.js';
import { COMMAND, type Surehook } from '../lib/surehook.js';
import { figure, type Row } from '../lib/table.js';

export const description = 'The command: --help, the start of a node, and a file of 1,000,000 lines';

/** The headline's scenario of this name. */
const BATCH: Shape = { tenants: 20, endpoints: 1, publishers: 8, batch: 100 };
const LINES_PER_WRITE = 5000;
/** A file goes in faster than it is delivered. */
const DRAIN_MS = 300_000;

async function measureHelp(): Promise<Row> {
  const took = async (...args: string[]): Promise<number> =>
    (await time(() => promisify(execFile)(process.execPath, args))).median;
  const extra: number[] = [];
  while (extra.length < 11) extra.push((await took(COMMAND, '--help')) - (await took('-e', '')));
  const { median } = spread(extra);
  return goalRow('--help, over bare node', `${figure(median)} ms`, '≤ 100 ms', median <= 100);
}

/** From the process's start to the first `/health/ready` that succeeds. Leaves the last node running. */
async function measureStart(surehook: Surehook): Promise<Row> {
  const times: number[] = [];
  while (times.length < 5) {
    await surehook.nodes.pop()?.stop('SIGTERM');
    const start = now();
    surehook.url = (await surehook.startNode()).url;
    while (!(await fetch(`${surehook.url}/health/ready`)).ok);
    times.push(now() - start);
  }
  const { median } = spread(times);
  return goalRow('serve, until ready', `${figure(median)} ms`, '≤ 1,000 ms', median <= 1000);
}

async function writeEvents(file: string, count: number, tenants: string[]): Promise<void> {
  const data = `{"sent_at":${now().toFixed(3)},"items":${lineItems(10)}}`;
  const line = (n: number): string =>
    `{"type":"order.created","tenant":"${tenants[n % tenants.length]}","data":${data}}\n`;
  for (let at = 0; at < count; at += LINES_PER_WRITE)
    await appendFile(
      file,
      Array.from({ length: Math.min(LINES_PER_WRITE, count - at) }, (_, i) => line(at + i)).join(''),
      // Left to the system, writing it out would compete with the node's commits.
      { flush: at + LINES_PER_WRITE >= count },
    );
}

/** The time includes the command's start and its check of the whole file. */
async function publishFile(
  surehook: Surehook,
  count: number,
  tenants: string[],
): Promise<{ start: number; end: number; peakMb: number }> {
  const cwd = await mkdtemp(join(tmpdir(), 'surehook-file-'));
  try {
    await writeEvents(join(cwd, 'events.jsonl'), count, tenants);
    const env = { SUREHOOK_URL: surehook.url, SUREHOOK_API_KEY: surehook.key };
    const start = now();
    const child = spawn(process.execPath, [COMMAND, 'publish', '--json', '--file', 'events.jsonl'], { cwd, env });
    let peakMb = Number.NaN;
    const watch = setInterval(() => {
      peakMb = peakRssMb(child.pid as number) || peakMb;
    }, 20);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    clearInterval(watch);
    if (code !== 0 || JSON.parse(stdout).published !== count) throw new Error(`publish failed: ${stdout}${stderr}`);
    return { start, end: now(), peakMb };
  } finally {
    await rm(cwd, { recursive: true });
  }
}

async function measureFile({ surehook, client, sink }: Stage, options: Options): Promise<Row[]> {
  const load = await startLoad(surehook, BATCH);
  await load.run(2);
  const { perSecond: batchRate } = await load.run(options.seconds);
  await load.stop();

  const tenants = await createEndpoints(surehook, client, sink, BATCH);
  const count = scaled(1_000_000, options);
  const tenth = Math.ceil(count / 10);
  const small = await publishFile(surehook, tenth, tenants);
  checked(await sink.take(tenth, DRAIN_MS), tenth);
  progress(`Publishing ${figure(count)} lines`);
  const { start, end, peakMb } = await publishFile(surehook, count, tenants);
  const { lastAt } = checked(await sink.take(count, DRAIN_MS), count);
  const rate = (count * 1000) / (end - start);
  return [
    goalRow(
      `${figure(count)} lines of 1 KB go in`,
      `${figure(rate)}/s`,
      `≥ batch, ${figure(batchRate)}/s`,
      rate >= batchRate,
    ),
    { what: 'they are delivered, each once', measured: `${figure((count * 1000) / (lastAt - start))}/s` },
    goalRow(
      "the command's peak memory",
      `${figure(peakMb)} MB`,
      `≤ 1.25 × a tenth's ${figure(small.peakMb)} MB`,
      peakMb <= 1.25 * small.peakMb,
    ),
  ];
}

export function run(options: Options): Promise<void> {
  return onEachStore(options, async (stage) => {
    const help = await measureHelp();
    const file = await measureFile(stage, options);
    return [help, await measureStart(stage.surehook), ...file];
  });
}
