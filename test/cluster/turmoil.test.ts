import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  connect,
  expectLinesInOrder,
  seededDice,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { startNode } from '../support/node.js';
import { createDatabase } from '../support/postgres.js';
import { type Received, startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

const SEED = 1;
const STEPS = 50;
const TENANTS = 4;
const PUBLISHERS = 12;

const CUT_A_CONNECTION = `select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'
  order by query ~ 'commit' desc, state_change desc limit $1`;

test.runIf(isInstalled('postgres'))(
  'cut connections, restarts, edits and failures in any order strand nothing and keep each line in order',
  async () => {
    const dice = seededDice(SEED);
    const store = { databaseUrl: await createDatabase() };
    const nodes = await Promise.all([1, 2, 3].map(() => startNode(store)));
    const admin = await connect(store.databaseUrl);
    const successes: Record<string, Received[]> = { '/ordered': [], '/free': [] };
    const receiver = await startReceiver(async (request) => {
      if (dice(6) === 0) return 500;
      successes[request.path].push(request);
      return sleep(dice(10), 200);
    });
    const retry = { base_ms: 10, factor: 1, max_attempts: 100 };
    const endpoints: string[] = [];
    for (let n = 0; n < 2 * TENANTS; n++) {
      const ordered = n % 2 === 0;
      const url = `${receiver.url}/${ordered ? 'ordered' : 'free'}`;
      const { id } = await nodes[0].createEndpoint({
        tenant: `t${n >> 1}`,
        url,
        ordered,
        retry,
        circuit_breaker: false,
      });
      endpoints.push(`/webhooks/endpoints/${id}`);
    }
    const lineOf = (publisher: number) => ({ tenant: `t${publisher % TENANTS}`, ordering_key: `${publisher}` });
    const load = startPublishers(nodes, PUBLISHERS, lineOf);

    const edit = (method: string, suffix: string, body?: object) =>
      nodes[dice(3)].call(method, endpoints[dice(endpoints.length)] + suffix, body);
    const upsets = [
      () => admin.query(CUT_A_CONNECTION, [1 + dice(3)]),
      () => admin.query(CUT_A_CONNECTION, [1]),
      () => edit('PATCH', '', { status: 'paused' }),
      () => edit('PATCH', '', { status: 'active' }),
      () => edit('PATCH', '', { status: 'active', max_concurrency: 1 + dice(8) }),
      () => edit('POST', '/retry-now'),
      async () => {
        const index = dice(3);
        await Promise.all([nodes[index].stop(), sleep(5).then(() => admin.query(CUT_A_CONNECTION, [dice(3)]))]);
        nodes[index] = await startNode(store);
      },
    ];
    for (let step = 0; step < STEPS; step++) {
      await upsets[dice(upsets.length)]();
      await sleep(dice(100));
    }

    const accepted = await load.stop();
    // Only those that are paused: an edit would wake a lane that had been forgotten.
    for (const { id } of await nodes[0].all('/webhooks/endpoints?status=paused')) {
      await nodes[0].patch(`/webhooks/endpoints/${id}`, { status: 'active' });
    }
    await waitUntilNothingIsPending(nodes[0]);
    for (const arrived of Object.values(successes)) {
      await expect.poll(() => [...new Set(arrived.map((request) => request.id))].sort()).toEqual(accepted.sort());
    }
    expectLinesInOrder(successes['/ordered'], PUBLISHERS);
    expect(load.refusals.filter((refusal) => refusal.status !== 503)).toEqual([]);
    const totals = { accepted: accepted.length, delivered: 2 * accepted.length };
    await expect.poll(() => nodes[1].get('/stats?range=1h')).toMatchObject({ backlog: 0, totals });
  },
);
