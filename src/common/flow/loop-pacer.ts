import type { Clock } from '../clock.js';
import { Fifo } from './queues.js';
import { restFromWork } from './rest.js';

const LONGEST_HOLD_MS = 20;
const BACKGROUND_MS_PER_TURN = 2;

/**
 * Node accepts one connection in each turn of its event loop. A busy node's turns are long, so a burst of connections
 * would wait for minutes, health checks among them. While connections keep coming, new work is held back.
 */
export class LoopPacer {
  private held: (() => void)[] | undefined;
  private hasAccepted = false;
  private readonly background = new Fifo<() => void>();
  private isReleasing = false;

  constructor(private readonly clock: Clock) {}

  connectionAccepted(): void {
    this.hasAccepted = true;
    if (this.held) return;
    this.held = [];
    this.releaseWhenCalm(this.held, this.clock.monotonic() + LONGEST_HOLD_MS);
  }

  /** Holds new work back for a moment, for something that needs many short turns. Gives the function that ends it. */
  hold(): () => void {
    this.held ??= [];
    const { held } = this;
    const timer = this.clock.after(LONGEST_HOLD_MS, () => this.release(held));
    return () => {
      this.clock.cancel(timer);
      this.clock.soon(() => this.release(held));
    };
  }

  /** Runs `work` now, or once no connection is waiting. */
  run(work: () => void): void {
    if (this.held) this.held.push(work);
    else work();
  }

  /** For work that can wait: resolves in a later turn. A publish takes several turns, so such work fills little of each. */
  next(): Promise<void> {
    if (!this.isReleasing) this.releaseInNextTurn();
    return new Promise((resolve) => this.background.push(resolve));
  }

  private releaseInNextTurn(): void {
    this.isReleasing = true;
    this.clock.soon(() => this.run(() => void this.releaseBackground()));
  }

  private async releaseBackground(): Promise<void> {
    const endAt = this.clock.monotonic() + BACKGROUND_MS_PER_TURN;
    for (let left = this.background.size; left > 0; left--) {
      this.background.shift()?.();
      // From within a microtask, a tick comes only after all that the work does at once.
      await Promise.resolve().then(() => new Promise(process.nextTick));
      if (this.clock.monotonic() > endAt) break;
    }
    // What one piece took beyond the turn's share is left to others afterwards.
    if (this.clock.monotonic() >= endAt + 1) await restFromWork(this.clock, endAt, LONGEST_HOLD_MS);
    this.isReleasing = false;
    if (this.background.size > 0) this.releaseInNextTurn();
  }

  private releaseWhenCalm(held: (() => void)[], deadline: number): void {
    this.clock.soon(() => {
      const mayHaveMore = this.hasAccepted;
      this.hasAccepted = false;
      if (mayHaveMore && this.clock.monotonic() < deadline) return this.releaseWhenCalm(held, deadline);
      this.release(held);
    });
  }

  private release(held: (() => void)[]): void {
    if (this.held !== held) return;
    this.held = undefined;
    for (const work of held) work();
  }
}
