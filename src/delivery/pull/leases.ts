import { LEAST_STEP_MS, SECOND } from '../../common/clock.js';
import { FIRST_KEY, formatId, type Key, parseId } from '../../common/keys.js';

/** What one pull was given, and has not acknowledged yet. */
export interface Lease {
  key: Key;
  at: number;
  until: number;
  events: Key[];
  /** It is the one delivery that an open circuit lets through. */
  isProbe?: boolean;
  /** All are fresh, never tried and in no ordering key's queue, so a result needs no look at their rows. */
  isUntried?: boolean;
}

/** A delivery that may be leased. */
export interface Free {
  event: Key;
  size: number;
  isUntried: boolean;
}

/** One delivery of one lease. A test has its own key for both. */
export interface PullReceipt {
  lease: Key;
  event: Key;
}

/** Receipts come and go lease by lease, and spelling a key costs as much as the rest of one. */
const latest = { lease: FIRST_KEY, text: formatId('rcp', FIRST_KEY) };

export function formatReceipt({ lease, event }: PullReceipt): string {
  if (lease !== latest.lease) Object.assign(latest, { lease, text: formatId('rcp', lease) });
  return latest.text + formatId('', event);
}

export function parseReceipt(text: string): PullReceipt | undefined {
  const at = Math.max(0, text.lastIndexOf('_'));
  const head = text.slice(0, at);
  const [lease, event] = [head === latest.text ? latest.lease : parseId('rcp', head), parseId('', text.slice(at))];
  if (lease && lease !== latest.lease) Object.assign(latest, { lease, text: head });
  return lease && event ? { lease, event } : undefined;
}

/** The same verdict as `parseReceipt`'s, for a fraction of its cost. */
export function isReceipt(text: string): boolean {
  return /^rcp_[0-9a-z]{12}_[0-9a-z]{12}$/.test(text);
}

type Handout = [at: number, count: number];

/** An endpoint's leases, and what its rate limit has let through in the last second. */
export class Leases {
  private out: Lease[];
  private handouts: Handout[];

  constructor(saved: string | null | undefined, now: number) {
    const { out = [], handouts = [] }: { out?: Lease[]; handouts?: Handout[] } = JSON.parse(saved ?? '{}');
    // After the clock was set back, a lease starts again.
    this.out = out.map((lease) =>
      lease.at > now + LEAST_STEP_MS ? { ...lease, at: now, until: now + lease.until - lease.at } : lease,
    );
    this.handouts = handouts.filter(([at]) => at + SECOND > now && at <= now + LEAST_STEP_MS);
  }

  get events(): Key[] {
    return ([] as Key[]).concat(...this.out.map((lease) => lease.events));
  }

  get isProbing(): boolean {
    return this.out.some((lease) => lease.isProbe);
  }

  /** When the first runs out. */
  get firstExpiry(): number {
    return Math.min(...this.out.map((lease) => lease.until));
  }

  /** When the rate limit next lets more through. */
  get refillAt(): number {
    return (this.handouts[0]?.[0] ?? Infinity) + SECOND;
  }

  leftOfRate(limit: number | null): number {
    return limit === null ? Infinity : this.handouts.reduce((left, [, count]) => left - count, limit);
  }

  add(lease: Lease, isRateLimited: boolean): void {
    this.out.push(lease);
    if (isRateLimited) this.handouts.push([lease.at, lease.events.length]);
  }

  /** Ends the leases that match, and gives them. */
  takeWhole(matches: (lease: Lease) => boolean): Lease[] {
    const taken = this.out.filter(matches);
    this.out = this.out.filter((lease) => !matches(lease));
    return taken;
  }

  /** Ends the lease of one delivery, and gives it. Nothing if it has ended already. */
  take({ lease: key, event }: PullReceipt): Lease | undefined {
    const lease = this.out.find((each) => each.key === key);
    const at = lease?.events.indexOf(event) ?? -1;
    if (!lease || at < 0) return undefined;
    if (at === 0) lease.events.shift();
    else lease.events.splice(at, 1);
    if (lease.events.length === 0) this.takeWhole((each) => each === lease);
    return lease;
  }

  save(): string | null {
    const { out, handouts } = this;
    return out.length + handouts.length > 0 ? JSON.stringify({ out, handouts }) : null;
  }
}
