import type { Key } from '../common/keys.js';
import type { PendingDelivery } from './pending-delivery.js';

/** More followers than this wait in the database, where they cost the lane nothing. */
const FOLLOWERS_IN_MEMORY = 32;

/** An ordered lane's lines that are moving: each is its head, queued or in flight, and those directly behind it. */
export class Lines {
  private readonly lines = new Map<string, PendingDelivery[]>();

  /** `ahead` is the pending delivery just before this one. If that is not in memory, this one is `blocked`. */
  admit(delivery: PendingDelivery, name: string, ahead: Key | null): 'head' | 'follower' | 'blocked' {
    const line = this.lines.get(name);
    if (!line) {
      if (ahead !== null) return 'blocked';
      this.lines.set(name, [delivery]);
      return 'head';
    }
    // With nothing ahead, it was published at the same time as the head in flight, so either may go first.
    if (ahead !== null && (line.at(-1)?.event !== ahead || line.length > FOLLOWERS_IN_MEMORY)) return 'blocked';
    line.push(delivery);
    return 'follower';
  }

  /** This head has ended: gives the next. */
  advance(name: string, head: Key): PendingDelivery | undefined {
    const line = this.lines.get(name);
    if (line?.[0]?.event !== head) return undefined;
    line.shift();
    if (line.length === 0) this.lines.delete(name);
    return line[0];
  }

  /** This head stays pending: gives its followers, which are forgotten. */
  dissolve(name: string, head: Key): PendingDelivery[] {
    const line = this.lines.get(name);
    if (line?.[0]?.event !== head) return [];
    this.lines.delete(name);
    return line.slice(1);
  }

  /** Forgets all followers, and gives them. */
  dropFollowers(): PendingDelivery[] {
    return [...this.lines.values()].flatMap((line) => line.splice(1));
  }
}
