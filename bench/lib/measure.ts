import { type Load, type Run, type Shape, startLoad } from './load.js';
import { cpuMicros, peakRssMb } from './probes.js';
import { type Spread, spread, sum } from './stats.js';
import type { Options } from './suite.js';
import { figure, type Row, range } from './table.js';
import { startParts, type Target } from './target.js';

const WARM_UP_SECONDS = 2;

export interface Result {
  perSecond: Spread;
  p50: Spread;
  p99: Spread;
  /** These four include the warm-up. */
  events: number;
  lost: number;
  duplicates: number;
  badSignatures: number;
  idleRssMb?: number;
  peakRssMb: number;
  /** CPU time for each delivery. */
  nodeMicros: number;
  databaseMicros: number;
}

interface Sample extends Run {
  nodeMicros: number;
  databaseMicros: number;
}

/**
 * Warms each target up, then runs them in turn, round after round, so that a machine's drift falls on all alike.
 * Gives their results in the same order. A lost, duplicate or badly signed delivery makes the command fail.
 */
export async function measure(
  targets: Target[],
  shape: Shape,
  { rounds, seconds }: Pick<Options, 'rounds' | 'seconds'>,
): Promise<Result[]> {
  const { results, stop } = await startParts(async (keep) => {
    const loads = await Promise.all(targets.map(async (target) => keep(await startLoad(target, shape))));
    const samples: Sample[][] = targets.map(() => []);
    for (let round = 0; round <= rounds; round++) {
      const length = round === 0 ? Math.min(WARM_UP_SECONDS, seconds) : seconds;
      for (let turn = 0; turn < targets.length; turn++) {
        const i = (round + turn) % targets.length; // nobody is always first
        samples[i].push(await sample(targets[i], loads[i], length));
      }
    }
    return { results: targets.map((target, i) => summarise(target, samples[i])) };
  });
  await stop();
  if (!results.every(counts)) process.exitCode = 1;
  return results;
}

async function sample({ pids }: Target, load: Load, seconds: number): Promise<Sample> {
  const used = (): number[] => [cpuMicros(...pids.nodes), cpuMicros(...pids.databases)];
  const before = used();
  const run = await load.run(seconds);
  const [nodeMicros, databaseMicros] = used().map((after, i) => after - before[i]);
  return { ...run, nodeMicros, databaseMicros };
}

function summarise(target: Target, samples: Sample[]): Result {
  const measured = (name: keyof Sample): number[] => samples.slice(1).map((run) => run[name]);
  // Without `abs`, a surplus in one run would hide a loss in another.
  const total = (name: keyof Sample): number => sum(samples.map((run) => Math.abs(run[name])));
  return {
    perSecond: spread(measured('perSecond')),
    p50: spread(measured('p50')),
    p99: spread(measured('p99')),
    events: total('events'),
    lost: total('lost'),
    duplicates: total('duplicates'),
    badSignatures: total('badSignatures'),
    idleRssMb: target.idleRssMb,
    peakRssMb: Math.max(...target.pids.nodes.map(peakRssMb)),
    nodeMicros: sum(measured('nodeMicros')) / sum(measured('received')),
    databaseMicros: sum(measured('databaseMicros')) / sum(measured('received')),
  };
}

/** A figure counts only if every delivery came once, and well signed. */
export function counts({ lost, duplicates, badSignatures }: Result): boolean {
  return lost + duplicates + badSignatures === 0;
}

/** A result's columns in a table. */
export function columns(result: Result): Row {
  const latency = (ms: Spread): string => range(ms, ms.median < 100 ? 1 : 0);
  return {
    'deliveries/s': range(result.perSecond),
    'p50 ms': latency(result.p50),
    'p99 ms': latency(result.p99),
    'lost / dup / bad': `${result.lost} / ${result.duplicates} / ${result.badSignatures}`,
    'RSS MB idle / peak': `${figure(result.idleRssMb)} / ${figure(result.peakRssMb)}`,
    'CPU µs node / db': `${figure(result.nodeMicros)} / ${figure(result.databaseMicros)}`,
  };
}
