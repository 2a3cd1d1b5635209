import type { Clock } from '../common/clock.js';
import type { Key } from '../common/keys.js';
import type { Directory } from '../endpoints/directory.js';
import type { Endpoint } from '../endpoints/endpoint.js';
import { PayloadReader } from '../endpoints/filter.js';
import type { NewEvent } from '../storage/queue/commit.js';

/** How long filters may keep the event loop at a time. */
export const FILTER_SLICE_MS = 3;

interface Verdicts {
  /** They hold for every endpoint that has not changed since this version. */
  version: number;
  admitted: Set<Key>;
}

/** Runs filters ahead of a draft, in slices, for publishes whose filters would hold up the others in it. */
export class FilterVerdicts {
  private byEvent = new WeakMap<NewEvent, Verdicts>();

  constructor(
    private readonly directory: Directory,
    private readonly clock: Clock,
  ) {}

  /** Whether the endpoint's filter admits the event, if that is known. */
  recall(event: NewEvent, endpoint: Endpoint): boolean | undefined {
    const verdicts = this.byEvent.get(event);
    return verdicts && endpoint.row.version <= verdicts.version ? verdicts.admitted.has(endpoint.key) : undefined;
  }

  /** For when versions may be given out again. */
  forget(): void {
    this.byEvent = new WeakMap();
  }

  async gather(events: NewEvent[], nextSlice: () => Promise<unknown>): Promise<void> {
    const { byTenant } = await this.directory.routesOf(new Set(events.map((event) => event.tenant)));
    let sliceEndsAt = -Infinity;
    for (const event of events) {
      const reader = new PayloadReader(event.data);
      const verdicts: Verdicts = { version: 0, admitted: new Set() };
      for (const endpoint of byTenant.get(event.tenant)?.to(event) ?? []) {
        if (!endpoint.filter) continue;
        if (this.clock.monotonic() > sliceEndsAt) {
          await nextSlice();
          sliceEndsAt = this.clock.monotonic() + FILTER_SLICE_MS;
        }
        if (this.recall(event, endpoint) ?? endpoint.filter(reader)) verdicts.admitted.add(endpoint.key);
        verdicts.version = Math.max(verdicts.version, endpoint.row.version);
      }
      this.byEvent.set(event, verdicts);
    }
  }
}
