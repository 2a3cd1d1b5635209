import { type Clock, SECOND, type Timer } from '../../common/clock.js';
import { SharedLimit } from '../../common/flow/sharing.js';
import { FIRST_KEY, type Key } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import type { Message } from '../../events/message.js';
import type { Free } from './leases.js';

const MOST_BYTES = 32 * MIB;
/** What a message costs in memory besides its body. */
const OVERHEAD_BYTES = 500;
/** Longer than any pause of `Pace`. */
const KEPT_MS = SECOND;

interface Kept {
  tenant: string;
  messages: Map<Key, Message>;
  bytes: number;
  timer: Timer;
}

/**
 * The messages that were just committed for pull endpoints whose consumers keep up on this node, so that they need not
 * be read back. It says nothing of what is due: only the database does.
 */
export class RecentMessages {
  private readonly kept = new Map<Key, Kept>();
  private readonly bytes = new SharedLimit(MOST_BYTES);

  constructor(private readonly clock: Clock) {}

  offer(endpoint: Key, event: Key, messageOf: () => Message): void {
    const kept = this.kept.get(endpoint);
    if (!kept) return;
    const message = messageOf();
    const bytes = message.body.length + OVERHEAD_BYTES;
    if (!this.bytes.tryTake(kept.tenant, bytes)) return;
    kept.bytes += bytes;
    kept.messages.set(event, message);
  }

  /** If it has them all. Another node may have tried one meanwhile, which the commit of its result would find. */
  describe(endpoint: Key, events: Key[]): Free[] | undefined {
    const messages = this.kept.get(endpoint)?.messages;
    const free: Free[] = [];
    for (const event of events) {
      const message = messages?.get(event);
      if (!message) return undefined;
      // A little more than its payload, which errs on the side of smaller answers.
      free.push({ event, size: message.body.length, isUntried: true });
    }
    return free;
  }

  /** Moves those that it has of `events` to `found`. If the endpoint has caught up, it keeps what comes after them. */
  take(
    { key, tenant }: { key: Key; tenant: string },
    events: Key[],
    isCaughtUp: boolean,
    found: Map<Key, Message>,
  ): void {
    const messages = this.forget(key) ?? new Map<Key, Message>();
    let newest = FIRST_KEY;
    for (const event of events) {
      const message = messages.get(event);
      if (message) found.set(event, message);
      if (event > newest) newest = event;
    }
    if (!isCaughtUp) return;
    const timer = this.clock.after(KEPT_MS, () => this.forget(key)).unref();
    this.kept.set(key, { tenant, messages: new Map(), bytes: 0, timer });
    for (const [event, message] of messages) if (event > newest) this.offer(key, event, () => message);
  }

  private forget(endpoint: Key): Map<Key, Message> | undefined {
    const kept = this.kept.get(endpoint);
    if (!kept) return undefined;
    this.kept.delete(endpoint);
    this.clock.cancel(kept.timer);
    this.bytes.giveBack(kept.tenant, kept.bytes);
    return kept.messages;
  }
}
