import { DAY, SECOND } from '../../src/common/clock.js';
import { type Run, type Shape, startLoad } from '../lib/load.js';
import { randomKey } from '../lib/payloads.js';
import { cpuMicros } from '../lib/probes.js';
import { MODELS, oldestEventAt, repeatHistory, stopNodes } from '../lib/seed.js';
import { checked } from '../lib/sink.js';
import { percentile, sum } from '../lib/stats.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';

export const description = 'Keyed events at full load while history expires as fast as it comes';

const SHAPE: Shape = { tenants: 20, endpoints: 1, publishers: 64, members: randomKey };
/** `short` keeps half a minute of its own load. `large` starts with a history whose oldest events are just expiring. */
const SCENARIOS = ['short', 'large'] as const;
const RETAINED_SECONDS = 30;
const STORED_EVENTS = 5_000_000;
const WARM_UP_SECONDS = 3;

interface Measured {
  perSecond: number;
  /** Of the node and the database, for each delivery. */
  micros: number;
  /** From publish to arrival: the median of the rounds'. */
  p99: number;
  /** After each round, how long ago the oldest event expired. */
  lagSeconds: number[];
}

/** Restarts the node with this retention period, and measures it once it has had `warmUp` seconds of load. */
export async function measure(
  surehook: Surehook,
  { rounds, seconds }: Options,
  retainedMs: number,
  warmUp = WARM_UP_SECONDS,
): Promise<Measured> {
  await stopNodes(surehook);
  surehook.url = (await surehook.startNode({ SUREHOOK_RETENTION_DAYS: (retainedMs / DAY).toFixed(12) })).url;
  const load = await startLoad(surehook, SHAPE);
  const used = (): number => cpuMicros(...surehook.pids.nodes, ...surehook.pids.databases);
  try {
    await load.run(warmUp);
    const [usedBefore, runs, lagSeconds] = [used(), [] as Run[], [] as number[]];
    for (let round = 0; round < rounds; round++) {
      const run = await load.run(seconds);
      checked(run, run.events);
      runs.push(run);
      lagSeconds.push((Date.now() - retainedMs - (await oldestEventAt(surehook))) / SECOND);
    }
    return {
      perSecond: sum(runs.map((run) => run.perSecond)) / rounds,
      micros: (used() - usedBefore) / sum(runs.map((run) => run.received)),
      p99: percentile(
        runs.map((run) => run.p99),
        0.5,
      ),
      lagSeconds,
    };
  } finally {
    await load.stop();
  }
}

/** As if the load had run at this rate until the store held so many events. */
export async function fill(surehook: Surehook, events: number, perSecond: number): Promise<void> {
  const load = await startLoad(surehook, { ...SHAPE, rate: MODELS });
  await load.run(1.5).finally(load.stop);
  await repeatHistory(surehook, events, Math.round(perSecond));
}

export async function measureFilled(surehook: Surehook, options: Options): Promise<Measured> {
  return measure(surehook, options, Date.now() - (await oldestEventAt(surehook)));
}

async function onNewStore(
  store: Store,
  profile: string | undefined,
  work: (surehook: Surehook) => Promise<Measured>,
): Promise<Measured> {
  const surehook = await startSurehook(store, { profile });
  return work(surehook).finally(surehook.stop);
}

export async function run(options: Options): Promise<void> {
  const [retained, events] = [scaled(RETAINED_SECONDS, options), scaled(STORED_EVENTS, options)];
  const rows: Row[] = [];
  for (const store of choose(options.targets, STORES)) {
    const measureAs = (name: string, work: (surehook: Surehook) => Promise<Measured>): Promise<Measured> => {
      progress(`Measuring ${store}, ${name}`);
      return onNewStore(store, options.profile && `${options.profile}/${store}-${name}`, work);
    };
    // Briefly, or it would not be empty. The machine drifts, so each scenario has such a run on either side.
    const measureEmpty = (): Promise<Measured> =>
      measureAs('empty', (surehook) => measure(surehook, { ...options, rounds: 1 }, DAY));
    let before = await measureEmpty();
    for (const scenario of choose(options.scenarios, SCENARIOS)) {
      const expiring = await measureAs(scenario, async (surehook) => {
        if (scenario === 'short') return measure(surehook, options, retained * SECOND, retained + WARM_UP_SECONDS);
        await fill(surehook, events, before.perSecond);
        return measureFilled(surehook, options);
      });
      const after = await measureEmpty();
      const all = [before, expiring, after];
      rows.push({
        store,
        retained: scenario === 'short' ? `${retained} s` : `${figure(events)} events`,
        'deliveries/s: empty; expiring; empty': all.map((each) => figure(each.perSecond)).join('; '),
        ratio: figure((2 * expiring.perSecond) / (before.perSecond + after.perSecond), 2),
        'CPU µs': all.map((each) => figure(each.micros)).join('; '),
        'p99 ms': all.map((each) => figure(each.p99)).join('; '),
        'retention is behind by, s': expiring.lagSeconds.map((lag) => figure(lag, 1)).join(', '),
      });
      before = after;
    }
  }
  console.log(`${describeMachine()}. ${options.rounds} rounds of ${options.seconds} s.\n`);
  printTable(rows);
}
