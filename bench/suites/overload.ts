import { setTimeout as sleep } from 'node:timers/promises';
import { onEachStore, type Stage, verdict } from '../lib/each-store.js';
import { createEndpoints, lineItems } from '../lib/load.js';
import { peakRssMb } from '../lib/probes.js';
import { checked } from '../lib/sink.js';
import { now, time } from '../lib/stats.js';
import type { Options } from '../lib/suite.js';
import { figure, type Row } from '../lib/table.js';

export const description = 'Ten times the load that a node can take';

const BATCH = 100;
const MOST_CONNECTIONS = 4000;
const GOAL_MB = 512;

async function measureOverload({ surehook, client, sink }: Stage, { scale }: Options): Promise<Row[]> {
  const seconds = 20 * scale;
  const tenants = await createEndpoints(surehook, client, sink, { tenants: 20, endpoints: 1 });
  const data = lineItems(10);
  const events = Array.from({ length: BATCH }, (_, n) => `{"type":"a","tenant":"${tenants[n % 20]}","data":${data}}`);
  const body = `{"events":[${events}]}`;
  const counts = { offered: 0, accepted: 0, refused: 0, failed: 0 };
  const publish = async (): Promise<void> => {
    counts.offered++;
    const outcome = await client.request('POST', '/events/batch', body, 202).then(
      () => 'accepted' as const,
      (error: Error) => (error.message.includes('answered 503') ? 'refused' : 'failed'),
    );
    counts[outcome]++;
  };

  const calmUntil = now() + 2000;
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      while (now() < calmUntil) await publish();
    }),
  );
  const calm = counts.accepted;
  const [perMs, start, requests] = [(10 * calm) / 2000, now(), [] as Promise<void>[]];
  for (; now() < start + seconds * 1000; await sleep(1)) {
    const open = (): number => counts.offered - counts.accepted - counts.refused - counts.failed;
    while (requests.length < (now() - start) * perMs && open() < MOST_CONNECTIONS) requests.push(publish());
  }
  await Promise.all(requests);

  const afterwards = await time(() => client.request('POST', '/events', '{"type":"a","data":1}', 202), 21);
  const { received } = checked(await sink.take(counts.accepted * BATCH, 120_000), counts.accepted * BATCH);
  const peak = peakRssMb(surehook.nodes[0].pid);
  return [
    {
      'takes events/s': figure((calm * BATCH) / 2),
      'offered events/s': figure((requests.length * BATCH) / seconds),
      '202 / 503 / other': `${counts.accepted - calm} / ${counts.refused} / ${counts.failed}`,
      'events accepted / delivered': `${counts.accepted * BATCH} / ${received}`,
      'all answered': verdict(counts.failed === 0),
      'publish afterwards ms': figure(afterwards.median, 1),
      'peak RSS MB': figure(peak),
      [`under ${GOAL_MB} MB`]: verdict(peak < GOAL_MB),
    },
  ];
}

export function run(options: Options): Promise<void> {
  return onEachStore(options, (stage) => measureOverload(stage, options));
}
