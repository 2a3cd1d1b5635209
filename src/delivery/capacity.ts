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
  private readonly usedByTenant = new Map<string, number>();

  tryTake(tenant: string, units: number, share: Share): boolean {
    const tenantUsed = this.usedByTenant.get(tenant) ?? 0;
    if (this.used + units > UNITS * share || tenantUsed + units > (UNITS * share) / 2) return false;
    this.used += units;
    this.usedByTenant.set(tenant, tenantUsed + units);
    return true;
  }

  giveBack(tenant: string, units: number): void {
    this.used -= units;
    const left = (this.usedByTenant.get(tenant) ?? 0) - units;
    if (left > 0) this.usedByTenant.set(tenant, left);
    else this.usedByTenant.delete(tenant);
  }
}
