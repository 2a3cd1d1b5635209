import { type Clock, SECOND } from '../common/clock.js';

const DEADLINE_MS = 2 * SECOND;

/** Asks one question at a time, however many callers want the answer, and gives up on them in time if it hangs. */
export class SharedCheck<Answer> {
  private answer: Promise<Answer | undefined> | undefined;
  private staleAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly ask: () => Promise<Answer>,
    /** How long an answer is given out again. */
    private readonly freshMs = SECOND / 4,
  ) {}

  /** The next caller gets a new answer, unless one is on its way. */
  expire(): void {
    if (this.staleAt !== Infinity) this.staleAt = -Infinity;
  }

  /** Undefined if asking failed, or is taking too long. */
  get(): Promise<Answer | undefined> {
    if (this.answer && this.clock.monotonic() < this.staleAt) return this.answer;
    this.staleAt = Infinity;
    const ended = new AbortController();
    const asked = this.ask()
      .catch(() => undefined)
      .finally(() => {
        this.staleAt = this.clock.monotonic() + this.freshMs;
      });
    const deadline = this.clock.sleep(DEADLINE_MS, ended.signal).then(() => undefined);
    this.answer = Promise.race([asked, deadline]).finally(() => ended.abort());
    return this.answer;
  }
}
