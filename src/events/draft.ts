import { channelSetOf, checksumOf, deletionOf, soleEndpointOf } from '../common/attributes.js';
import { DAY } from '../common/clock.js';
import { fieldError, type SurehookError } from '../common/errors.js';
import type { Key } from '../common/keys.js';
import { MAX_DELIVERIES_PER_PUBLISH } from '../common/limits.js';
import { merged } from '../common/merged.js';
import type { Directory, Routes } from '../endpoints/directory.js';
import type { Endpoint } from '../endpoints/endpoint.js';
import { PayloadReader } from '../endpoints/filter.js';
import type { Platform } from '../runtime/platform.js';
import type { Commit, NewEvent } from '../storage/queue/commit.js';
import { findKeyHolders, type KeyHolder } from '../storage/search/key-holders.js';
import type { Session } from '../storage/sql/database.js';
import { FILTER_SLICE_MS, FilterVerdicts } from './filter-verdicts.js';
import type { Meter, Tally } from './tally.js';

export interface Receipt {
  id: string;
  deliveries: number;
  duplicate: boolean;
}

/** Why a publish is not in its draft: filters had taken too long, or it makes more deliveries than were allowed. */
type LeftOut = 'unrouted' | 'large';

/** How one publish ends, if its draft commits. */
export type Outcome = Receipt[] | SurehookError | LeftOut;

type Holder = Pick<KeyHolder, 'type' | 'ordering_key' | 'data' | 'attributes'> & { receipt: Receipt };

/** Enough to share a commit's fixed cost, and few enough to keep it short. */
const DELIVERIES_PER_COMMIT = 10_000;
const EVENTS_PER_COMMIT = 2000;
const BYTES_PER_COMMIT = 8_000_000;

function keyName(tenant: string, idempotencyKey: string | null): string {
  return `${tenant}\n${idempotencyKey}`;
}

function isSameContent(event: NewEvent, holder: Omit<Holder, 'receipt'>): boolean {
  if (event.type !== holder.type || event.orderingKey !== holder.ordering_key) return false;
  if (channelSetOf(event.attributes) !== channelSetOf(holder.attributes)) return false;
  const deletion = deletionOf(holder.attributes);
  return deletion ? deletion.checksum === checksumOf(event.data) : !!holder.data?.equals(event.data);
}

/** Publishes that will share a commit: routed, given their keys, and cleared of duplicates. */
export class Draft {
  readonly keys: Key[] = [];
  readonly ids: string[] = [];
  readonly events: NewEvent[] = [];
  readonly deliveries: Commit['deliveries'] = { events: [], endpoints: [], orderingKeys: [] };
  readonly endpoints = new Set<Key>();
  /** One for each publish that was added. */
  readonly outcomes: Outcome[] = [];
  private readonly holders = new Map<string, Holder>();
  private readonly disabledBefore: number;
  private bytes = 0;
  private filtersEndAt: number | undefined;

  constructor(
    private readonly platform: Platform,
    readonly routes: Routes,
    private readonly verdicts: FilterVerdicts,
    stored: KeyHolder[],
  ) {
    this.disabledBefore = platform.clock.now() - platform.settings.retentionDays * DAY;
    for (const holder of stored) {
      const name = keyName(holder.tenant, holder.idempotency_key);
      // There is a row for each publish of the key, without data where the lengths differ.
      if (!holder.data && this.holders.has(name)) continue;
      const receipt = { id: platform.eventIds.format(holder.key), deliveries: holder.deliveries, duplicate: true };
      this.holders.set(name, merged(holder, { receipt }));
    }
  }

  get isFull(): boolean {
    const { events, deliveries, bytes } = this;
    return (
      events.length >= EVENTS_PER_COMMIT ||
      deliveries.events.length >= DELIVERIES_PER_COMMIT ||
      bytes >= BYTES_PER_COMMIT
    );
  }

  /** Adds all of one publish's events, or none of them. */
  add(events: NewEvent[], mostDeliveries: number): void {
    const targets = this.findConflict(events) ?? this.routeAll(events, mostDeliveries);
    this.outcomes.push(
      Array.isArray(targets) ? events.map((event, i) => this.addEvent(event, targets[i] as Endpoint[])) : targets,
    );
  }

  private findConflict(events: NewEvent[]): SurehookError | undefined {
    let earlier: Map<string, Omit<Holder, 'receipt'>> | undefined;
    for (const [index, event] of events.entries()) {
      if (event.idempotencyKey === null) continue;
      const name = keyName(event.tenant, event.idempotencyKey);
      const holder = this.holders.get(name) ?? earlier?.get(name);
      if (holder && !isSameContent(event, holder)) {
        const field = events.length > 1 ? `events.${index}.idempotency_key` : 'idempotency_key';
        return fieldError(
          'conflict',
          field,
          'idempotency_key_reused',
          'was used for an event with another type, ordering key, channels or data. Use a new key.',
        );
      }
      earlier ??= new Map();
      earlier.set(name, {
        type: event.type,
        ordering_key: event.orderingKey,
        data: event.data,
        attributes: event.attributes,
      });
    }
    return undefined;
  }

  private routeAll(events: NewEvent[], mostDeliveries: number): Endpoint[][] | SurehookError | LeftOut {
    const targets: Endpoint[][] = [];
    let count = 0;
    for (const event of events) {
      const endpoints = this.route(event);
      if (!Array.isArray(endpoints)) return endpoints;
      targets.push(endpoints);
      count += endpoints.length;
      if (count > mostDeliveries) return 'large';
      if (count > MAX_DELIVERIES_PER_PUBLISH && events.length > 1) {
        return fieldError(
          'too_large',
          'events',
          'too_many_deliveries',
          `a batch may make ${MAX_DELIVERIES_PER_PUBLISH} deliveries at most. Split it.`,
          { max: MAX_DELIVERIES_PER_PUBLISH },
        );
      }
    }
    return targets;
  }

  private route(event: NewEvent): Endpoint[] | SurehookError | 'unrouted' {
    const sole = soleEndpointOf(event.attributes);
    if (sole) return [this.routes.byTenant.get(event.tenant)?.get(sole) ?? []].flat();
    let reader: PayloadReader | undefined;
    const targets: Endpoint[] = [];
    for (const endpoint of this.routes.byTenant.get(event.tenant)?.to(event) ?? []) {
      if ((endpoint.row.disabled_at ?? Infinity) < this.disabledBefore) continue;
      if (!endpoint.isRoutable) return endpoint.refusal();
      let isAdmitted = !endpoint.filter || this.verdicts.recall(event, endpoint);
      if (isAdmitted === undefined) {
        if (!this.hasTimeToFilter()) return 'unrouted';
        reader ??= new PayloadReader(event.data);
        isAdmitted = endpoint.filter?.(reader);
      }
      if (isAdmitted) targets.push(endpoint);
    }
    return targets;
  }

  private hasTimeToFilter(): boolean {
    const now = this.platform.clock.monotonic();
    this.filtersEndAt ??= now + FILTER_SLICE_MS;
    return now < this.filtersEndAt;
  }

  private addEvent(event: NewEvent, targets: Endpoint[]): Receipt {
    const name = event.idempotencyKey === null ? null : keyName(event.tenant, event.idempotencyKey);
    const holder = name === null ? undefined : this.holders.get(name);
    if (holder) return { ...holder.receipt, duplicate: true };

    const index = this.events.push(event) - 1;
    const key = this.platform.keys.next();
    const receipt = { id: this.platform.eventIds.format(key), deliveries: targets.length, duplicate: false };
    this.keys.push(key);
    this.ids.push(receipt.id);
    this.bytes += event.data.length;
    if (name !== null)
      this.holders.set(name, {
        type: event.type,
        ordering_key: event.orderingKey,
        data: event.data,
        attributes: event.attributes,
        receipt,
      });
    for (const endpoint of targets) {
      this.deliveries.events.push(index);
      this.deliveries.endpoints.push(endpoint.key);
      this.deliveries.orderingKeys.push(endpoint.settings.ordered ? (event.orderingKey ?? '') : null);
      this.endpoints.add(endpoint.key);
    }
    return receipt;
  }
}

/** Turns publishes into the events and deliveries of a commit. */
export class Drafter {
  readonly verdicts: FilterVerdicts;

  constructor(
    private readonly platform: Platform,
    private readonly directory: Directory,
    private readonly meter: Meter,
  ) {
    this.verdicts = new FilterVerdicts(directory, platform.clock);
  }

  /**
   * Drafts as many of these publishes as fit in one commit. Most idempotency keys are new, so they are looked up,
   * in `keysIn`, only once a commit has found one taken.
   */
  async draft(publishes: NewEvent[][], keysIn: Session | null, mostDeliveries = Infinity): Promise<Draft> {
    const tenants = new Set<string>();
    for (const events of publishes) for (const event of events) tenants.add(event.tenant);
    const keyed = keysIn ? publishes.flat().filter((event) => event.idempotencyKey !== null) : [];
    const holders = keysIn && keyed.length > 0 ? await findKeyHolders(keysIn, keyed) : [];
    const draft = new Draft(this.platform, await this.directory.routesOf(tenants), this.verdicts, holders);
    for (const events of publishes) {
      if (draft.isFull) break;
      draft.add(events, mostDeliveries);
    }
    return draft;
  }

  /** A routing version below the draft's means a restore, or a failover that lost commits: nothing held is true. */
  noticeRewind(draft: Draft, routingVersion: number): void {
    if (routingVersion >= draft.routes.version) return;
    this.directory.forget();
    this.verdicts.forget();
    this.platform.membership.lose();
  }

  /** Adds the draft's counts to `tally`. Every endpoint gets a wake-up unless `rest` says otherwise. */
  toCommit(draft: Draft, tally: Tally, rest: Partial<Commit> = {}): Commit {
    const { keys, events, deliveries } = draft;
    tally.addPublished(draft);
    this.meter.noteTypes(tally, events);
    return {
      now: this.platform.clock.now(),
      fence: rest.fence ?? null,
      routingVersion: draft.routes.version,
      keys,
      events,
      deliveries,
      wakeups: rest.wakeups ?? [...draft.endpoints],
      settlements: rest.settlements ?? [],
      tally: this.meter.toStored(tally),
    };
  }
}
