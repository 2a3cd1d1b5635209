import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { filesIn } from '../../scripts/files.mjs';
import { isoTime } from '../../src/common/clock.js';
import { MIB } from '../../src/common/limits.js';
import { type Client, connect } from '../lib/client.js';
import { lineItems } from '../lib/load.js';
import { seedStore } from '../lib/seed.js';
import { type Sink, startSink } from '../lib/sink.js';
import { now, percentile, sum } from '../lib/stats.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { STORES, type Surehook, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';
import { startParts } from '../lib/target.js';

export const description = 'Publishing while 1,000,000 events are purged';

const EVENTS = 1_000_000;
const PUBLISHES_PER_SECOND = 200;
const GOAL_P99_MS = 100;

/** Publishes at a steady rate, whatever the answers, until `work` ends. Gives how long each publish took. */
async function publishDuring(client: Client, work: Promise<unknown>): Promise<number[]> {
  const event = `{"type":"order.created","tenant":"live","data":${lineItems(10)}}`;
  const publishes: Promise<number>[] = [];
  const ended = work.then(() => true);
  const start = now();
  do {
    while (publishes.length < ((now() - start) * PUBLISHES_PER_SECOND) / 1000) {
      const sentAt = now();
      publishes.push(client.request('POST', '/events', event, 202).then(() => now() - sentAt));
    }
  } while (!(await Promise.race([ended, sleep(2)])));
  return Promise.all(publishes);
}

async function purge(client: Client, before: number): Promise<number> {
  type Answer = { count: number; task_id?: string };
  const { count, task_id } = await client.json<Answer>('POST', '/maintenance/purge', { before: isoTime(before) });
  if (!task_id) return count;
  for (; ; await sleep(200)) {
    const task = await client.json<{ done: number; finished: boolean }>('GET', `/tasks/${task_id}`);
    if (task.finished) return task.done;
  }
}

async function measurePurge(surehook: Surehook, sink: Sink, events: number): Promise<Row> {
  const history = { deliveries: events * 2, endpoints: 1000, url: sink.url, dead: 0, pending: false };
  const { until } = await seedStore(surehook, history);
  const fileMb = (): string =>
    figure(
      surehook.postgres ? undefined : sum(filesIn(surehook.dataDir).map((file: string) => statSync(file).size)) / MIB,
    );
  const client = connect(surehook);
  await client.json('POST', '/webhooks/endpoints', { url: sink.url, tenant: 'live' }, 201);
  const quiet = await publishDuring(client, sleep(2000));
  const [mbBefore, start] = [fileMb(), now()];
  const purging = purge(client, until);
  const times = await publishDuring(client, purging).finally(client.close);
  const [purged, p99] = [await purging, percentile(times, 0.99)];
  if (purged !== events) throw new Error(`${purged} of ${events} events were purged`);
  return {
    'events purged': figure(purged),
    seconds: figure((now() - start) / 1000, 1),
    'file MB before / after': `${mbBefore} / ${fileMb()}`,
    'publish p99 ms before': figure(percentile(quiet, 0.99), 1),
    'p50 / p99 / most during': [0.5, 0.99, 1].map((share) => figure(percentile(times, share), 1)).join(' / '),
    [`p99 under ${GOAL_P99_MS}`]: p99 < GOAL_P99_MS ? 'met' : 'MISSED',
  };
}

export async function run(options: Options): Promise<void> {
  const rows: Row[] = [];
  const events = scaled(EVENTS, options);
  for (const store of choose(options.targets, STORES)) {
    progress(`${store}: seeding ${figure(events)} events`);
    const { row, stop } = await startParts(async (keep) => {
      const surehook = keep(await startSurehook(store, { profile: options.profile }));
      return { row: await measurePurge(surehook, keep(await startSink()), events) };
    });
    await stop();
    rows.push({ store, ...row });
  }
  console.log(`${describeMachine()}. Two deliveries an event; ${PUBLISHES_PER_SECOND} publishes a second.\n`);
  printTable(rows);
}
