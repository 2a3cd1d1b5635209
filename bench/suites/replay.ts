import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isoTime } from '../../src/common/clock.js';
import { type Client, connect } from '../lib/client.js';
import { onEachStore, type Stage } from '../lib/each-store.js';
import { complete, measureJob, warmUp } from '../lib/long-jobs.js';
import { seedStore } from '../lib/seed.js';
import { now } from '../lib/stats.js';
import { choose, type Options, scaled } from '../lib/suite.js';
import { figure, type Row } from '../lib/table.js';

export const description = 'Publishing during a replay of 100,000 dead letters, and during other long jobs';

const DEAD_LETTERS = 100_000;
const ENDPOINTS = 100_000;
const SCENARIOS = ['bulk', 'rotation'] as const;

/** Waits until all that `work` made pending has been delivered. */
async function delivered(client: Client, work: Promise<number>): Promise<number> {
  const count = await work;
  const isAnyIn = async (status: string): Promise<boolean> => {
    const query = `/webhooks/deliveries?tenant=tenant-0&status=${status}&limit=1`;
    const page = await client.json<{ data: unknown[]; next_cursor: string | null }>('GET', query);
    return page.data.length > 0 || page.next_cursor !== null;
  };
  while (await isAnyIn('pending')) await sleep(200);
  if (await isAnyIn('dead_letter')) throw new Error('Dead letters are left');
  return count;
}

/** Half of the seeded dead letters are those of `tenant-0`. */
async function measureBulk({ surehook, sink }: Stage, options: Options): Promise<Row[]> {
  const { url } = sink;
  const deliveries = 2 * scaled(DEAD_LETTERS, options);
  const { since } = await seedStore(surehook, {
    deliveries,
    endpoints: 100,
    url,
    dead: 1,
    pending: false,
    payloadBytes: 1000,
  });
  const client = connect(surehook);
  await warmUp(client, url);
  const post = (path: string, body: object): Promise<number> => complete(client, 'POST', `/webhooks${path}`, body);
  const filter = { tenant: 'tenant-0' };
  const jobs: Record<string, () => Promise<number>> = {
    none: () => sleep(2000, 0),
    'dry run': () => post('/dlq/replay', { filter, dry_run: true }),
    'replay, until delivered': () => delivered(client, post('/dlq/replay', { filter })),
    discard: () => post('/dlq/discard', { filter: {} }),
    'backfill, until delivered': async () => {
      const { id } = await client.json<{ id: string }>('POST', '/webhooks/endpoints', { url, ...filter }, 201);
      return delivered(client, post(`/endpoints/${id}/backfill`, { since: isoTime(since) }));
    },
    'erase events of 3 deliveries': () => complete(client, 'DELETE', '/tenants/tenant-0'),
  };
  const rows: Row[] = [];
  for (const [job, work] of Object.entries(jobs)) rows.push(await measureJob(client, job, work));
  client.close();
  return rows;
}

async function measureRotation({ surehook, sink }: Stage, options: Options): Promise<Row[]> {
  await seedStore(surehook, { deliveries: 100, endpoints: scaled(ENDPOINTS, options), url: sink.url, pending: false });
  await Promise.all(surehook.nodes.splice(0).map((node) => node.stop('SIGTERM')));
  const keys = `${randomBytes(32).toString('base64')},${surehook.env.SUREHOOK_ENCRYPTION_KEY}`;
  const start = now();
  const node = await surehook.startNode({ SUREHOOK_ENCRYPTION_KEY: keys });
  const started = { job: 'start with a new encryption key', seconds: figure((now() - start) / 1000, 2) };
  const client = connect({ ...surehook, url: node.url });
  const resealed = await measureJob(client, "encrypt endpoints' secrets anew", async () => {
    for (; ; await sleep(100)) {
      const count = /"resealed":(\d+)/.exec(node.output())?.[1];
      if (count) return Number(count);
    }
  });
  client.close();
  return [resealed, started];
}

export async function run(options: Options): Promise<void> {
  for (const scenario of choose(options.scenarios, SCENARIOS)) {
    await onEachStore(options, (stage) => (scenario === 'bulk' ? measureBulk : measureRotation)(stage, options));
  }
}
