import { createHash } from 'node:crypto';

/** Seeded chance. Each name is a stream of its own, so one part's rolls do not shift another's. */
export class Dice {
  private rolls = 0;

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** Uniform in [0, 1). */
  random(): number {
    return (
      createHash('sha256')
        .update(`${this.seed} ${this.name} ${this.rolls++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  /** A whole number from `least` to `most`. */
  between(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)];
  }
}
