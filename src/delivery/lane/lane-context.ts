import type { Limiter } from '../../common/flow/queues.js';
import type { SharedLimit } from '../../common/flow/sharing.js';
import type { Destinations } from '../../destinations/destinations.js';
import type { Directory } from '../../endpoints/directory.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import type { Registry } from '../../endpoints/registry.js';
import type { Recipient } from '../../events/handover.js';
import type { Publisher } from '../../events/publisher.js';
import type { Meter } from '../../events/tally.js';
import type { Platform } from '../../runtime/platform.js';
import type { SavedCondition, TakenLane } from '../../storage/queue/lane-store.js';
import type { OwnFailures } from '../own-failures.js';
import type { RecentMessages } from '../pull/recent-messages.js';
import type { Scheduler } from '../scheduler.js';
import type { LargePayloads, ShallowReads } from '../shared-reads.js';
import type { HealthWriter } from './health-record.js';

export interface DeliveryParts {
  platform: Platform;
  directory: Directory;
  registry: Registry;
  publisher: Publisher;
  meter: Meter;
  destinations: Destinations;
  ownFailures: OwnFailures;
  recentMessages: RecentMessages;
}

/** What all of a node's lanes share. */
export interface LaneContext extends DeliveryParts {
  scheduler: Scheduler;
  /** The memory of their queues. */
  budget: SharedLimit;
  /** Bounds the lanes' use of the database. Tenants take turns. */
  queries: Limiter;
  healthWriter: HealthWriter;
  freshReads: ShallowReads;
  retryReads: ShallowReads;
  largePayloads: LargePayloads;
  /** Reports that a lane could not read or write what it needs, and waits a moment before it tries again. */
  pauseAfter(error: unknown): Promise<void>;
  /** A lane that is closing has nothing left under way. */
  onQuiet(): void;
}

export type Tenure = 'owned' | 'closing' | 'abandoned';

/** The first that applies holds. `Lane.state` says which that is, and `Lane.advance` what each does. */
export type LaneState =
  /** It may be another node's by now, so nothing more is done for it at all. */
  | 'abandoned'
  /** It starts nothing more, and is released once quiet. */
  | 'closing'
  /** It has been asked to cancel deliveries, and starts nothing until it knows which. */
  | 'cancelling'
  /** Its endpoint is disabled or deleted, so its pending deliveries are ended. */
  | 'ending'
  | 'paused'
  /** The receiver has asked for a wait. */
  | 'held'
  /** The decision to disable its endpoint is being stored. */
  | 'disabling'
  /** Its circuit is open, and a probe is in flight or being stored: the next is chosen by what is stored of the last. */
  | 'probing'
  /** Its circuit is open, and it sends one probe when that is due. */
  | 'awaiting_probe'
  | 'sending';

/** What every part of a lane may know of it. */
export interface LaneLink {
  /** The node that took it, which fences its writes. */
  readonly node: string;
  readonly endpoint: Endpoint;
  readonly tenure: Tenure;
  /** Something has changed. */
  advance(): void;
}

/** What `Lanes` needs of a lane, whether it sends or is pulled. `Lane` says what each member means. */
export interface OwnedLane extends Recipient {
  readonly endpoint: Endpoint;
  readonly tenure: Tenure;
  readonly takenAt: number;
  readonly lastActiveAt: number;
  readonly isQuiet: boolean;
  readonly health?: { unsaved(): SavedCondition | null };
  dueAt(now: number): number | null;
  oldestDueAt(): number;
  noteDoubt(): void;
  catchUp(row: TakenLane): void;
  update(endpoint: Endpoint): void;
  letGo(tenure: Exclude<Tenure, 'owned'>): void;
}
