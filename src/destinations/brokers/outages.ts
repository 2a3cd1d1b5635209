import type { OnOutcome } from '../destination.js';

/**
 * Hundreds of messages share a connection, so one that drops would open the circuit by itself. When a broker that was
 * working fails, all that is under way counts as one failure. If it goes on failing, each message counts.
 */
export class Outages {
  private hasConnected = false;
  private isFailing = false;
  private started = 0;
  /** Messages up to this one were under way at the failure that has been counted. */
  private countedUpTo = 0;

  /** The broker has taken a login, or answered a request. */
  noteConnected(): void {
    this.hasConnected = true;
  }

  /** Call it as a message starts. */
  watch(done: OnOutcome): OnOutcome {
    const place = ++this.started;
    return (outcome, receipt) => {
      const isOutage = outcome.kind === 'outage';
      if (place <= this.countedUpTo) return done(isOutage ? { ...outcome, isRepeat: true } : outcome, receipt);
      if (isOutage && this.hasConnected && !this.isFailing) this.countedUpTo = this.started;
      if (outcome.kind !== 'own_failure') this.isFailing = isOutage;
      done(outcome, receipt);
    };
  }
}
