const STEPS = [1, 2, 2.5, 5, 10];

/** Three round marks, lowest first, whose range holds every value. */
export function marksFor(low: number, high: number, isWhole: boolean): [number, number, number] {
  const span = Math.max(high - low, high / 1000) || 1;
  for (let power = 10 ** Math.floor(Math.log10(span / 2)); ; power *= 10) {
    for (const step of STEPS.map((factor) => factor * power)) {
      const bottom = Math.floor(low / step) * step;
      if (bottom + 2 * step >= high && (!isWhole || Number.isInteger(step)))
        return [bottom, bottom + step, bottom + 2 * step];
    }
  }
}

export type Point = [x: number, y: number];

/** Splits a line where it has no value. */
export function stretchesOf(points: (Point | null)[]): Point[][] {
  const stretches: Point[][] = [];
  for (const [index, point] of points.entries()) {
    if (point && !points[index - 1]) stretches.push([]);
    if (point) stretches.at(-1)?.push(point);
  }
  return stretches;
}
