import type { Arrival, Fault } from '../history.js';
import { type Evidence, wasTaken } from './evidence.js';

/** A fault can catch a result that is this old and not yet committed, on a busy machine. */
const BEFORE_MS = 2000;
/** A node can need this long after a fault to find that it has lost its place. */
const AFTER_MS = 3000;

/** A request that a receiver took although it had taken the same one before. */
export interface Duplicate {
  earlier: Arrival;
  /** A fault; or `timeout`, if the node logged that the answer did not reach it in time; or nothing. */
  cause: Fault | 'timeout' | undefined;
}

/** Faults overlap, so this is a best guess: of those that were near, the one that began nearest. */
function blame(faults: Fault[], at: number): Fault | undefined {
  const near = faults.filter(({ mayRepeat, from, to }) => mayRepeat && from - BEFORE_MS <= at && at <= to + AFTER_MS);
  const distance = ({ from, to }: Fault): number => Math.max(from - at, at - to, 0) + Math.abs(from - at) / 100;
  return near.sort((a, b) => distance(a) - distance(b))[0];
}

export function findDuplicates(evidence: Evidence): Duplicate[] {
  return [...evidence.arrivalGroups.values()].flatMap((arrivals) =>
    arrivals
      .filter(wasTaken)
      .slice(0, -1)
      .map((earlier): Duplicate => {
        const attempts = evidence.deliveryOf(evidence.endpointOf(earlier), earlier.id)?.attempts ?? [];
        const timeouts = attempts.filter(({ error }) => /timed out|timeout/i.test(error ?? '')).length;
        const hasTimedOut = timeouts > arrivals.filter((arrival) => arrival.hasHung).length;
        return {
          earlier,
          cause: blame(evidence.history.faults, earlier.takenAt) ?? (hasTimedOut ? 'timeout' : undefined),
        };
      }),
  );
}
