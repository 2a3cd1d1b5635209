import { Groups } from '../common/churn.js';
import { KIB } from '../common/limits.js';

/** A request takes one unit, and one more for each `UNIT_BYTES` of its body, which bounds sockets and memory alike. */
const UNITS = 6144;
const UNIT_BYTES = 32 * KIB;

/**
 * How much of the node a lane may fill. Endpoints that hang can take only the first half, so there is always room
 * for one that answers, and for the first request of one that is not known to hang.
 */
export const Share = { stuck: 0.5, moving: 0.75, first: 1 } as const;
export type Share = (typeof Share)[keyof typeof Share];

export function unitsFor(bytes: number): number {
  return 1 + Math.floor(bytes / UNIT_BYTES);
}

/** The node's requests in flight. One tenant gets at most half of any share. */
export class Capacity {
  private used = 0;
  private readonly tenants = new Groups(
    () => ({ used: 0 }),
    ({ used }) => used === 0,
  );

  tryTake(tenant: string, units: number, share: Share): boolean {
    const ofTenant = this.tenants.of(tenant);
    if (this.used + units > UNITS * share || ofTenant.used + units > (UNITS * share) / 2) return false;
    this.used += units;
    ofTenant.used += units;
    return true;
  }

  giveBack(tenant: string, units: number): void {
    this.used -= units;
    this.tenants.of(tenant).used -= units;
  }
}
