import type { Clock } from './clock.js';

const LONGEST_HOLD_MS = 20;

/**
 * Node accepts one connection in each turn of its event loop. A busy node's turns are long, so a burst of connections
 * would wait for minutes, health checks among them. While connections keep coming, new work is held back.
 */
export class Turns {
  private held: (() => void)[] | undefined;
  private hasAccepted = false;

  constructor(private readonly clock: Clock) {}

  connectionAccepted(): void {
    this.hasAccepted = true;
    if (this.held) return;
    this.held = [];
    this.releaseWhenCalm(this.held, this.clock.monotonic() + LONGEST_HOLD_MS);
  }

  /** Runs `work` now, or once no connection is waiting. */
  run(work: () => void): void {
    if (this.held) this.held.push(work);
    else work();
  }

  private releaseWhenCalm(held: (() => void)[], deadline: number): void {
    setImmediate(() => {
      const mayHaveMore = this.hasAccepted;
      this.hasAccepted = false;
      if (mayHaveMore && this.clock.monotonic() < deadline) return this.releaseWhenCalm(held, deadline);
      this.held = undefined;
      for (const work of held) work();
    });
  }
}
