import { onEachStore, type Stage, verdict } from '../lib/each-store.js';
import { inParallel, type Load, lineItems, startLoad } from '../lib/load.js';
import { peakRssMb } from '../lib/probes.js';
import { checked } from '../lib/sink.js';
import { percentile } from '../lib/stats.js';
import { type Options, scaled } from '../lib/suite.js';
import { figure, type Row } from '../lib/table.js';

export const description = 'A healthy endpoint beside 100 that hang, with 1,000,000 pending deliveries';

const HANGING = 100;
const TENANTS = 10;
const BATCH = 50;
const GOAL_MB = 400;

/** With the default three runs of 5 s, this spans the moment when all hanging requests time out. */
async function latency(load: Load, { rounds, seconds }: Options): Promise<{ p50: number; p99: number; worst: number }> {
  const runs = [];
  while (runs.length < rounds) runs.push(await load.run(seconds));
  for (const run of runs) checked(run, run.events);
  const [p50s, p99s] = [runs.map((run) => run.p50), runs.map((run) => run.p99)];
  return { p50: percentile(p50s, 0.5), p99: percentile(p99s, 0.5), worst: percentile(p99s, 1) };
}

async function pileUp({ client, sink }: Stage, deliveries: number): Promise<void> {
  await inParallel(HANGING, (n) => {
    const endpoint = { url: `${sink.url}/hang/${n}`, tenant: `stuck-${n % TENANTS}`, circuit_breaker: false };
    return client.json('POST', '/webhooks/endpoints', endpoint, 201);
  });
  const data = lineItems(10);
  await inParallel(Math.ceil(deliveries / (HANGING / TENANTS) / BATCH), (n) => {
    const event = `{"type":"order.created","tenant":"stuck-${n % TENANTS}","data":${data}}`;
    return client.request('POST', '/events/batch', `{"events":[${Array(BATCH).fill(event)}]}`, 202);
  });
}

async function measureIsolation(stage: Stage, options: Options): Promise<Row[]> {
  const healthy = await startLoad(stage.surehook, { tenants: 1, endpoints: 1, rate: 200 });
  try {
    await healthy.run(2);
    const alone = await latency(healthy, options);
    const pending = scaled(1_000_000, options);
    await pileUp(stage, pending);
    const beside = await latency(healthy, options);
    const peak = peakRssMb(stage.surehook.nodes[0].pid);
    const show = ({ p50, p99, worst }: typeof alone): string =>
      [p50, p99, worst].map((ms) => figure(ms, 1)).join(' / ');
    return [
      {
        pending: figure(pending),
        'requests that hung': figure((await stage.sink.take()).hung),
        'alone: p50 / p99 / worst p99 ms': show(alone),
        'beside them': show(beside),
        'p99 within 2× or 10 ms': verdict(beside.p99 <= Math.max(2 * alone.p99, alone.p99 + 10)),
        'peak RSS MB': figure(peak),
        [`under ${GOAL_MB} MB`]: verdict(peak < GOAL_MB),
      },
    ];
  } finally {
    await healthy.stop();
  }
}

export function run(options: Options): Promise<void> {
  return onEachStore(options, (stage) => measureIsolation(stage, options));
}
