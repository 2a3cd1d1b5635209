import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSurehook } from '../../dist/index.js';
import { startPostgres } from '../../test/support/servers.js';
import { connect } from '../lib/client.js';
import { goalRow } from '../lib/each-store.js';
import { lineItems } from '../lib/load.js';
import { now, spread } from '../lib/stats.js';
import { choose, type Options } from '../lib/suite.js';
import { STORES, type Store, startSurehook } from '../lib/surehook.js';
import { describeMachine, printTable, type Row, range } from '../lib/table.js';
import { POSTGRES_SETTINGS, startParts } from '../lib/target.js';

export const description = 'Publishing through the library beside HTTP';

const PUBLISHERS = 64;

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
    return goalRow(
      `library on ${store}, events/s`,
      range(ours),
      `≥ HTTP: ${range(theirs)}`,
      ours.median >= theirs.median,
    );
  } finally {
    await stop();
  }
}

export async function run(options: Options): Promise<void> {
  const rows: Row[] = [];
  for (const store of choose(options.targets, STORES)) rows.push(await measurePublishing(store, options));
  console.log(`${describeMachine()}. Median (range).\n`);
  printTable(rows);
}
