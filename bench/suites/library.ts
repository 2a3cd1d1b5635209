import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { createSurehook } from '../../dist/index.js';
import { startPostgres } from '../../test/support/servers.js';
import { connect } from '../lib/client.js';
import { lineItems } from '../lib/load.js';
import { rssMb } from '../lib/probes.js';
import { now, spread, time } from '../lib/stats.js';
import { choose, type Options } from '../lib/suite.js';
import { COMMAND, STORES, type Store, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row, range } from '../lib/table.js';
import { POSTGRES_SETTINGS, startParts } from '../lib/target.js';

export const description = 'Start-up, and publishing through the library beside HTTP';

const PUBLISHERS = 64;
const STARTS = 5;

function row(what: string, value: string, goal: string, isMet: boolean): Row {
  return { what, figure: value, goal, met: isMet ? 'yes' : 'NO' };
}

async function measureHelp(): Promise<Row> {
  const run = (...args: string[]) => time(() => promisify(execFile)(process.execPath, args), 2 * STARTS);
  const extraMs = (await run(COMMAND, '--help')).median - (await run('-e', '0')).median;
  return row('`--help` over bare node, ms', figure(extraMs), '< 100', extraMs < 100);
}

async function measureStart(): Promise<Row[]> {
  const times: number[] = [];
  const sizes: number[] = [];
  while (times.length < STARTS) {
    const start = now();
    const node = await startSurehook('sqlite');
    times.push(now() - start);
    await sleep(1000);
    sizes.push(rssMb(node.nodes[0].pid));
    await node.stop();
  }
  return [
    row('`serve` ready on a new SQLite store, ms', range(spread(times)), '< 1,000', spread(times).median < 1000),
    row('idle memory, MB', range(spread(sizes)), '< 120', spread(sizes).median < 120),
  ];
}

async function eventsPerSecond(publish: () => Promise<unknown>, seconds: number): Promise<number> {
  const start = now();
  let count = 0;
  const publisher = async (): Promise<void> => {
    for (; now() < start + seconds * 1000; count++) await publish();
  };
  await Promise.all(Array.from({ length: PUBLISHERS }, publisher));
  return (count * 1000) / (now() - start);
}

/** Each event makes a delivery to a paused endpoint, so nothing is sent. Both callers start from an object. */
async function measurePublishing(store: Store, { rounds, seconds }: Options): Promise<Row> {
  const endpoint = { url: 'http://127.0.0.1:1', status: 'paused' } as const;
  const event = { type: 'order.created', data: { items: JSON.parse(lineItems(10)) } };
  const { http, library, stop } = await startParts(async (keep) => {
    const dataDir = await mkdtemp(join(tmpdir(), 'surehook-library-'));
    keep({ stop: () => rm(dataDir, { recursive: true, force: true }) });
    const postgres = store === 'postgres' ? keep(await startPostgres({ settings: POSTGRES_SETTINGS })) : undefined;
    const encryptionKey = randomBytes(32).toString('base64');
    const options = { dataDir, databaseUrl: postgres?.url, encryptionKey, allowNetworks: ['127.0.0.1'] };
    const surehook = keep(await createSurehook(options));
    await surehook.endpoints.create(endpoint);
    const client = connect(keep(await startSurehook(store)));
    keep({ stop: client.close });
    await client.json('POST', '/webhooks/endpoints', endpoint, 201);
    return {
      http: () => client.request('POST', '/events', JSON.stringify(event), 202),
      library: () => surehook.publish(event),
    };
  });
  try {
    const rates: [number[], number[]] = [[], []];
    for (const publish of [library, http]) await eventsPerSecond(publish, 1);
    for (let round = 0; round < rounds; round++) {
      for (const [i, publish] of [library, http].entries()) rates[i].push(await eventsPerSecond(publish, seconds));
    }
    const [ours, theirs] = rates.map(spread);
    return row(`library on ${store}, events/s`, range(ours), `≥ HTTP: ${range(theirs)}`, ours.median >= theirs.median);
  } finally {
    await stop();
  }
}

export async function run(options: Options): Promise<void> {
  const scenarios = choose(options.scenarios, ['start', 'publish']);
  const rows = scenarios.includes('start') ? [await measureHelp(), ...(await measureStart())] : [];
  for (const store of scenarios.includes('publish') ? choose(options.targets, STORES) : []) {
    rows.push(await measurePublishing(store, options));
  }
  console.log(`${describeMachine()}. Median (range).\n`);
  printTable(rows);
}
