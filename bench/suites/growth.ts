// The library, the client, the command and the pages do the same jobs on one engine, which runs in this process.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import type { Browser } from 'playwright-core';
import { createClient } from '../../dist/client/index.js';
import { createSurehook } from '../../dist/index.js';
import { launchChromium, usable } from '../../test/support/browser.js';
import { listenOnLoopback } from '../../test/support/servers/loopback.js';
import { type Server, startPostgres } from '../../test/support/servers.js';
import { CASES, type Calls, type Case, type Job, type Surroundings, until } from '../lib/growth-cases.js';
import { cpuMicros, endedChildrenMicros, peakRssMb, rssMb } from '../lib/probes.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { COMMAND, STORES } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';
import { POSTGRES_SETTINGS, startParts } from '../lib/target.js';

export const description = "The features' jobs at two sizes, through the library, HTTP, the command and the pages";

const INTERFACES = ['library', 'http', 'command', 'page'] as const;
const BAD_INPUT = 2;
const API_KEY = randomBytes(24).toString('hex');

interface Cost {
  /** CPU time of the engine, the database and the caller. For a page, that of the page's own thread is the caller's. */
  ms: number;
  /** The command's peak, or else how far the engine's process grew. */
  mb: number;
}

async function runCommand(url: string, { args, input, fails }: NonNullable<Job['command']>): Promise<number> {
  const env = { SUREHOOK_URL: url, SUREHOOK_API_KEY: API_KEY };
  const child = spawn(process.execPath, [COMMAND, ...args], { env, cwd: tmpdir(), stdio: ['pipe', 'ignore', 'pipe'] });
  child.stdin.end(input);
  let peak = 0;
  const watch = setInterval(() => (peak = peakRssMb(child.pid as number) || peak), 50);
  const [said, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'close')]);
  clearInterval(watch);
  if (code !== (fails ? BAD_INPUT : 0)) throw new Error(`surehook ${args.join(' ')} ended with ${code}: ${said}`);
  return peak;
}

/** Gives the CPU time of the page's thread, in ms. */
async function visit(browser: Browser, url: string, use: Job['use']): Promise<number> {
  const page = await browser.newPage();
  await page.addInitScript(`sessionStorage.setItem('surehook.key', '${API_KEY}')`);
  const session = await page.context().newCDPSession(page);
  await session.send('Performance.enable', { timeDomain: 'threadTicks' });
  await page.goto(url);
  await usable(page);
  await use?.(page);
  const { metrics } = await session.send('Performance.getMetrics');
  await page.context().close();
  return 1000 * (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? Number.NaN);
}

async function startReceiver(): Promise<Surroundings['receiver'] & { stop(): Promise<void> }> {
  const counts = new Map<string | undefined, number>();
  const requestsTo = (path?: string): number => counts.get(path) ?? 0;
  const server = createServer((request, response) => {
    counts.set(request.url, requestsTo(request.url) + 1);
    request.resume().on('end', () => response.end());
  });
  return { ...(await listenOnLoopback(server)), requestsTo };
}

async function newDatabase({ url }: Server): Promise<string> {
  const name = `growth_${randomBytes(4).toString('hex')}`;
  const session = new pg.Client(url);
  await session.connect();
  await session.query(`create database ${name}`).finally(() => session.end());
  return url.replace(/postgres$/, name);
}

async function measure(test: Case, size: number, browser: Browser, postgres?: Server): Promise<Map<string, Cost>> {
  const { costs, stop } = await startParts(async (keep) => {
    const dataDir = await mkdtemp(join(tmpdir(), 'surehook-growth-'));
    keep({ stop: () => rm(dataDir, { recursive: true, force: true }) });
    const receiver = keep(await startReceiver());
    Object.assign(process.env, {
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${receiver.url}/v1/traces`,
      OTEL_BSP_SCHEDULE_DELAY: '200',
    });
    const engine = keep(
      await createSurehook({
        ...{ dataDir, databaseUrl: postgres && (await newDatabase(postgres)), port: 0, apiKey: API_KEY },
        ...{ encryptionKey: randomBytes(32).toString('base64'), allowNetworks: ['127.0.0.1'] },
        ...{ logStream: { write: () => true }, ...test.settings },
      }),
    );
    const url = engine.url as string;
    const client = createClient({ url, apiKey: API_KEY }) as unknown as Calls;
    const ready = await test.prepare(engine, size, { receiver, keep });
    const usedMs = (): number => {
      const { user, system } = process.cpuUsage();
      return (user + system + endedChildrenMicros() + (postgres ? cpuMicros(postgres.pid) : 0)) / 1000;
    };
    const costs = new Map<string, Cost>();
    for (const name of INTERFACES) {
      const { call, command, page, use, isDone } = await ready(name);
      const [msBefore, mbBefore] = [usedMs(), rssMb(process.pid)];
      const cost: Partial<Cost> = {};
      if (name === 'command' && command) cost.mb = await runCommand(url, command);
      else if (name === 'page' && page) cost.ms = await visit(browser, new URL(page, url).href, use);
      else if ((name === 'library' || name === 'http') && call) await call(name === 'http' ? client : engine);
      else continue;
      if (isDone) await until(isDone);
      costs.set(name, { ms: (cost.ms ?? 0) + usedMs() - msBefore, mb: cost.mb ?? rssMb(process.pid) - mbBefore });
    }
    return { costs };
  });
  await stop();
  return costs;
}

export async function run(options: Options): Promise<void> {
  const rows: Row[] = [];
  const { stop } = await startParts(async (keep) => {
    const browser = await launchChromium();
    keep({ stop: () => browser.close() });
    for (const store of choose(options.targets, STORES)) {
      const postgres = store === 'postgres' ? keep(await startPostgres({ settings: POSTGRES_SETTINGS })) : undefined;
      for (const job of choose(options.scenarios, Object.keys(CASES))) {
        const [count, of] = CASES[job].size;
        const size = scaled(count, options);
        const small = await measure(CASES[job], size, browser, postgres);
        const large = await measure(CASES[job], 10 * size, browser, postgres);
        const both = (name: string, what: keyof Cost): string =>
          small.has(name) ? `${figure(small.get(name)?.[what])}; ${figure(large.get(name)?.[what])}` : '';
        const row = {
          ...{ store, job, sizes: `${figure(size)}; ${figure(10 * size)} ${of}` },
          ...Object.fromEntries(INTERFACES.map((name) => [`${name}, ms`, both(name, 'ms')])),
          ...{ 'library grew, MB': both('library', 'mb'), 'command, MB': both('command', 'mb') },
        };
        progress(Object.values(row).join(' | '));
        rows.push(row);
      }
    }
    return {};
  });
  await stop();
  console.log(`${describeMachine()}. CPU time at each of the two sizes.\n`);
  printTable(rows);
}
