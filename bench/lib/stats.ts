export interface Spread {
  median: number;
  min: number;
  max: number;
}

/** Milliseconds on the monotonic clock, which all processes of a machine share. */
export const now = (): number => Number(process.hrtime.bigint()) / 1e6;

export const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);

/** `fraction` is 0.5 for the median and 0.99 for p99. NaN when there are no values. */
export function percentile(values: number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.min(Math.floor(sorted.length * fraction), sorted.length - 1)] ?? Number.NaN;
}

export function spread(values: number[]): Spread {
  return { median: percentile(values, 0.5), min: percentile(values, 0), max: percentile(values, 1) };
}

/** Milliseconds that `work` takes, over `times` calls in a row. */
export async function time(work: () => Promise<unknown>, times = 1): Promise<Spread> {
  const durations: number[] = [];
  while (durations.length < times) {
    const start = now();
    await work();
    durations.push(now() - start);
  }
  return spread(durations);
}
