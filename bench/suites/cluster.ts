import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../lib/client.js';
import { openSession } from '../lib/disk/disk.js';
import { goalRow } from '../lib/each-store.js';
import { createEndpoints, lineItems, type Shape, startLoad } from '../lib/load.js';
import { seedStore } from '../lib/seed.js';
import { checked, type Receipts, startSink } from '../lib/sink.js';
import { now, percentile } from '../lib/stats.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { type Surehook, type SurehookOptions, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';
import { startParts } from '../lib/target.js';

export const description =
  'Wake-ups between nodes, the outbox beside batches, and what an idle node asks of PostgreSQL';

const TWENTY_TENANTS: Shape = { tenants: 20, endpoints: 1 };
const STEADY: Shape = { ...TWENTY_TENANTS, rate: 200 };
const WARM_UP_SECONDS = 2;
const GOAL_LATENCY_MS = 10;
const GOAL_OUTBOX_SHARE = 0.5;
const GOAL_STATEMENTS = 10;

const FILL_OUTBOX = `insert into surehook.outbox (tenant, type, data)
  select ($1::text[])[n % cardinality($1::text[]) + 1], 'order.created', $2::json from generate_series(1, $3) n`;

const median = (values: number[]): number => percentile(values, 0.5);

async function withCluster(options: SurehookOptions, work: (surehook: Surehook) => Promise<Row>): Promise<Row> {
  const surehook = await startSurehook('postgres', options);
  return work(surehook).finally(() => surehook.stop());
}

/** Crashes PostgreSQL under a load of its own, and returns once every node is healthy and that load is delivered. */
async function crashDatabase(surehook: Surehook): Promise<void> {
  const [load, client] = [await startLoad(surehook, STEADY), connect(surehook)];
  const hasRecovered = async (): Promise<boolean> => {
    const replies = await Promise.all(surehook.nodes.map(({ url }) => fetch(`${url}/health`)));
    const reports = (await Promise.all(replies.map((reply) => reply.json()))) as { status: string }[];
    if (reports.some(({ status }) => status !== 'ok')) return false;
    return (
      (await client.json<{ data: unknown[] }>('GET', '/webhooks/deliveries?status=pending&limit=1', undefined, 200))
        .data.length === 0
    );
  };
  try {
    // It ends at the first refused publish.
    const interrupted = load.run(WARM_UP_SECONDS).catch(() => undefined);
    await sleep(WARM_UP_SECONDS * 500);
    await surehook.postgres?.halt();
    await interrupted;
    await surehook.postgres?.resume();
    for (const deadline = now() + 60_000; !(await hasRecovered()); await sleep(100)) {
      if (now() > deadline) throw new Error('the cluster did not recover from the crash within a minute');
    }
  } finally {
    client.close();
    await load.stop();
  }
}

function latency(
  { redis, afterCrash }: { redis?: boolean; afterCrash?: boolean },
  { rounds, seconds, profile }: Options,
): Promise<Row> {
  const nodes = [{ SUREHOOK_ROLE: 'api' }, { SUREHOOK_ROLE: 'worker' }];
  return withCluster({ nodes, redis, profile }, async (surehook) => {
    if (afterCrash) await crashDatabase(surehook);
    const load = await startLoad(surehook, STEADY);
    const runs: Receipts[] = [];
    try {
      await load.run(WARM_UP_SECONDS);
      while (runs.length < rounds) runs.push(await load.run(seconds).then((run) => checked(run, run.events)));
    } finally {
      await load.stop();
    }
    const [p50, p99] = [median(runs.map((run) => run.p50)), median(runs.map((run) => run.p99))];
    const measure = `api to worker through ${redis ? 'Redis' : 'PostgreSQL'}${afterCrash ? ' after its crash' : ''}, 200 events a second`;
    const result = `p50 ${figure(p50, 1)} ms, p99 ${figure(p99, 1)} ms`;
    return goalRow(measure, result, `p50 under ${GOAL_LATENCY_MS} ms`, p50 < GOAL_LATENCY_MS);
  });
}

/** Each round delivers as many rows from the outbox, timed from their commit, as batches have just delivered. */
function outbox({ rounds, seconds, profile }: Options): Promise<Row> {
  return withCluster({ profile }, async (surehook) => {
    const batchRates: number[] = [];
    const outboxRates: number[] = [];
    const insertRates: number[] = [];
    const parts = await startParts(async (keep) => {
      const batches = keep(await startLoad(surehook, { ...TWENTY_TENANTS, publishers: 8, batch: 100 }));
      const [sink, client, session] = [keep(await startSink()), connect(surehook), await openSession(surehook)];
      const tenants = await createEndpoints(surehook, client, sink, TWENTY_TENANTS).finally(client.close);
      for (let round = 0; round <= rounds; round++) {
        const { events, ...run } = await batches.run(round === 0 ? WARM_UP_SECONDS : seconds);
        batchRates.push(checked(run, events).perSecond);
        const begunAt = now();
        await session.query(FILL_OUTBOX, [tenants, `{"sent_at":0,"items":${lineItems(10)}}`, events]);
        const committedAt = now();
        const { lastAt } = checked(await sink.take(events, 60_000), events);
        insertRates.push((1000 * events) / (committedAt - begunAt));
        outboxRates.push((1000 * events) / (lastAt - committedAt));
      }
      return {};
    });
    await parts.stop();
    const [batch, drained, inserted] = [batchRates, outboxRates, insertRates].map((rates) => median(rates.slice(1)));
    const result = `${figure(drained)}/s, ${figure(drained / batch, 2)} of batch's ${figure(batch)}/s`;
    const measure = `outbox to receiver (one session inserts ${figure(inserted)} rows/s)`;
    return goalRow(measure, result, `at least ${GOAL_OUTBOX_SHARE} of batch`, drained / batch >= GOAL_OUTBOX_SHARE);
  });
}

/** As pg_stat_statements counts them, so each BEGIN, SET and COMMIT is one. */
function idle(endpoints: number, { seconds }: Options): Promise<Row> {
  return withCluster({}, async (surehook) => {
    await (await openSession(surehook)).query("alter system set shared_preload_libraries = 'pg_stat_statements'");
    await surehook.postgres?.halt('SIGINT');
    await surehook.postgres?.resume();
    const sink = await startSink();
    await seedStore(surehook, { endpoints, deliveries: endpoints, url: sink.url }).finally(sink.stop);
    // This answers once the node has counted the seeded endpoints, which is no idle work.
    await fetch(`${surehook.url}/api/v1/tenants?limit=1`, { headers: { authorization: `Bearer ${surehook.key}` } });
    const session = await openSession(surehook);
    await session.query('create extension pg_stat_statements');
    await sleep(WARM_UP_SECONDS * 1000);
    await session.query('select pg_stat_statements_reset()');
    const startedAt = now();
    await sleep(3 * seconds * 1000);
    const { rows } = await session.query("select sum(calls) as calls from pg_stat_statements where query !~ '_reset'");
    const rate = (1000 * Number(rows[0].calls)) / (now() - startedAt);
    const measure = `idle node, ${figure(endpoints)} endpoints`;
    return goalRow(measure, `${figure(rate, 1)} statements/s`, `under ${GOAL_STATEMENTS}`, rate < GOAL_STATEMENTS);
  });
}

export async function run(options: Options): Promise<void> {
  const scenarios: Record<string, () => Promise<Row>> = {
    notify: () => latency({}, options),
    'notify-after-crash': () => latency({ afterCrash: true }, options),
    redis: () => latency({ redis: true }, options),
    outbox: () => outbox(options),
    'idle-few': () => idle(10, options),
    'idle-many': () => idle(scaled(100_000, options), options),
  };
  const rows: Row[] = [];
  for (const name of choose(options.scenarios, Object.keys(scenarios))) {
    const result = await scenarios[name]();
    progress(Object.values(result).join(' | '));
    rows.push(result);
  }
  console.log(`${describeMachine()}. Medians of ${options.rounds} runs of ${options.seconds} s.\n`);
  printTable(rows);
}
