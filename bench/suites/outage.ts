import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR } from '../../src/common/clock.js';
import { onEachStore, type Stage } from '../lib/each-store.js';
import { createEndpoints, inParallel, lineItems, type Shape, startLoad } from '../lib/load.js';
import { cpuMicros } from '../lib/probes.js';
import { checked, startSink } from '../lib/sink.js';
import { now, spread, sum } from '../lib/stats.js';
import { choose, type Options, scaled } from '../lib/suite.js';
import { figure, type Row, range } from '../lib/table.js';
import { startParts } from '../lib/target.js';

export const description = 'Draining a backlog against `batch`, and one failure in ten against `single`';

const BACKLOG = 30_000;
const EVENTS_PER_REQUEST = 100;
const SINGLE: Shape = { tenants: 20, endpoints: 1, publishers: 64 };
const BATCH: Shape = { ...SINGLE, publishers: 8, batch: EVENTS_PER_REQUEST };
/** With the default backoff, a run would mostly measure its last wait. */
const FAILING: Shape = { ...SINGLE, sink: { failOneIn: 10 }, endpoint: () => ({ retry: { base_ms: 100 } }) };
/** The receiver refuses every first attempt, and no retry comes due by itself. */
const REFUSING: Shape = {
  ...SINGLE,
  sink: { failOneIn: 1 },
  endpoint: () => ({ circuit_breaker: false, retry: { base_ms: HOUR } }),
};

interface Rate {
  perSecond: number;
  received: number;
}

/** It gets ready for a round, and gives what is timed. */
interface Work {
  prepare(): Promise<() => Promise<Rate>>;
  stop(): Promise<void>;
}

async function startLoaded({ surehook }: Stage, shape: Shape, { seconds }: Options): Promise<Work> {
  const load = await startLoad(surehook, shape);
  const run = (): Promise<Rate> => load.run(seconds).then((result) => checked(result, result.events));
  return { prepare: async () => run, stop: load.stop };
}

/** The backlog waits behind a pause, and is timed from the call that ends it. */
function startBacklog({ surehook, client }: Stage, shape: Shape, options: Options): Promise<Work> {
  const requests = Math.ceil(scaled(BACKLOG, options) / EVENTS_PER_REQUEST);
  const count = requests * EVENTS_PER_REQUEST;
  const data = `{"sent_at":0,"items":${lineItems(10)}}`;
  const list = <Item>(path: string): Promise<Item[]> =>
    client.json<{ data: Item[] }>('GET', `/webhooks${path}`).then((page) => page.data);
  return startParts(async (keep) => {
    const sink = keep(await startSink(shape.sink));
    const tenants = await createEndpoints(surehook, client, sink, shape);
    const endpoints = await Promise.all(tenants.map((tenant) => list<{ id: string }>(`/endpoints?tenant=${tenant}`)));
    const forEach = (work: (id: string) => Promise<unknown>): Promise<unknown> =>
      Promise.all(endpoints.flat().map(({ id }) => work(id)));
    const setStatus = (status: string): Promise<unknown> =>
      forEach((id) => client.json('PATCH', `/webhooks/endpoints/${id}`, { status }));
    const events = Array.from({ length: EVENTS_PER_REQUEST }, (_, n) =>
      surehook.api.event(tenants[n % tenants.length], 'order.created', data, ''),
    );
    const publish = (): Promise<void> => inParallel(requests, async () => surehook.api.publishBatch?.(client, events));

    async function makeDue(id: string): Promise<void> {
      await client.json('POST', `/webhooks/endpoints/${id}/retry-now`, {}, 202);
      // The newest is the last to be made due.
      const newest = () => list<{ next_attempt_at: string }>(`/deliveries?endpoint_id=${id}&limit=1`);
      while (Date.parse((await newest())[0].next_attempt_at) > Date.now()) await sleep(100);
    }
    async function fillWithRetries(): Promise<void> {
      await publish();
      while ((await sink.refusals()) < count) await sleep(100);
      await setStatus('paused');
      await forEach(makeDue);
    }
    async function drain(): Promise<Rate> {
      const start = now();
      await setStatus('active');
      const { received, lastAt } = checked(await sink.take(count), count);
      return { received, perSecond: received / ((lastAt - start) / 1000) };
    }
    const fill = shape === REFUSING ? fillWithRetries : () => setStatus('paused').then(publish);
    return { prepare: () => fill().then(() => drain) };
  });
}

const KINDS = {
  batch: { start: startLoaded, shape: BATCH, against: undefined },
  backlog: { start: startBacklog, shape: SINGLE, against: 'batch' },
  retries: { start: startBacklog, shape: REFUSING, against: 'batch' },
  single: { start: startLoaded, shape: SINGLE, against: undefined },
  failing: { start: startLoaded, shape: FAILING, against: 'single' },
};
type Kind = keyof typeof KINDS;
type Sample = Rate & { micros: number[] };

/** All kinds take turns on one node. The first round warms it up. */
async function measureKinds(stage: Stage, options: Options): Promise<Row[]> {
  const { pids } = stage.surehook;
  const used = (): number[] => [cpuMicros(...pids.nodes), cpuMicros(...pids.databases)];
  const names = choose(options.scenarios, Object.keys(KINDS) as Kind[]);
  const samples = new Map<string, Sample[]>(names.map((name) => [name, []]));
  const { stop } = await startParts(async (keep) => {
    const works = [];
    for (const name of names) works.push(keep(await KINDS[name].start(stage, KINDS[name].shape, options)));
    for (let round = 0; round <= options.rounds; round++) {
      for (const [at, work] of works.entries()) {
        const timed = await work.prepare();
        const before = used();
        const rate = await timed();
        if (round > 0) samples.get(names[at])?.push({ ...rate, micros: used().map((after, i) => after - before[i]) });
      }
    }
    return {};
  });
  await stop();
  const rateOf = (name: string) => spread((samples.get(name) ?? []).map(({ perSecond }) => perSecond));
  return names.map((name) => {
    const { against } = KINDS[name];
    const own = samples.get(name) as Sample[];
    const micros = (i: number): number =>
      sum(own.map((each) => each.micros[i])) / sum(own.map((each) => each.received));
    return {
      scenario: name,
      'deliveries/s': range(rateOf(name)),
      ratio: against ? `${figure(rateOf(name).median / rateOf(against).median, 2)} of ${against}` : '',
      'CPU µs node / db': `${figure(micros(0))} / ${figure(micros(1))}`,
    };
  });
}

export function run(options: Options): Promise<void> {
  return onEachStore(options, (stage) => measureKinds(stage, options));
}
