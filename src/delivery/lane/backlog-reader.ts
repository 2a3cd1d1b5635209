import { deletionOf } from '../../common/attributes.js';
import type { Key } from '../../common/keys.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import { Message } from '../../events/message.js';
import { Tally } from '../../events/tally.js';
import { findEndpoints } from '../../storage/endpoint-store.js';
import * as store from '../../storage/queue/queue-store.js';
import type { Transaction } from '../../storage/sql/database.js';
import { BLOCKED, logDeadLetter, type NextState } from '../attempt/delivery-result.js';
import { SHALLOW_PAGE, type ShallowPage, type ShallowReads } from '../shared-reads.js';
import type { Backlog, PendingDelivery } from './backlog.js';
import type { Circuit } from './circuit.js';
import type { DeliveryParts, LaneContext, LaneLink } from './lane-context.js';
import { ProbeFinder } from './probe-finder.js';

const PAGE = 256;
/** For a lane that is not moving, or when memory is short. */
const SMALL_PAGE = 16;
/** Before looking for a probe again, if the one that was found is still under way. */
const REREAD_MS = 100;
/** How long a batch waits for its followers to be stored as blocked, before it goes without them. */
const BLOCKING_WAITS = { count: 50, ms: 2 };
const ENDED_PER_STEP = 500;

interface ReadingLane extends LaneLink {
  readonly isMoving: boolean;
  readonly cancellations: { noteDeleted(event: Key): void };
  settle(delivery: PendingDelivery, next: NextState, attempt: null): void;
}

/** Brings a lane's pending deliveries from the database into its backlog, one read at a time. */
export class BacklogReader {
  /** Includes waiting for a turn at the database. */
  isBusy = false;
  /** The last read found enough to be worth a statement of its own. */
  private readonly isDeep = { fresh: false, retries: false };
  private wasPageFull = false;
  private lastBlocked: Key | undefined;
  private interjected: (() => Promise<void>)[] | undefined;
  private finder: ProbeFinder | undefined;
  private probe: Key | undefined;

  constructor(
    private readonly context: LaneContext,
    private readonly lane: ReadingLane,
    private readonly backlog: Readonly<Backlog>,
    private readonly circuit: Readonly<Circuit>,
  ) {}

  refill(now: number): void {
    if (this.wantsFresh() || this.wantsRetries(now)) this.start(() => this.readPages());
  }

  /** A read is under way that is known to find more. */
  get isBringingMore(): boolean {
    return this.isBusy && this.wasPageFull;
  }

  /** Runs a batch's read of its followers, while no page is being read and no follower being blocked. */
  readBetweenPages(read: () => Promise<void>): Promise<void> {
    const afterBlocking = async (): Promise<void> => {
      for (let waits = 0; waits < BLOCKING_WAITS.count && this.backlog.held.has(this.lastBlocked as Key); waits++)
        await this.context.platform.clock.sleep(BLOCKING_WAITS.ms);
      this.lastBlocked = undefined;
      await read();
    };
    return new Promise((resolve, reject) => {
      const job = (): Promise<void> => afterBlocking().then(resolve, reject);
      if (this.isBusy) this.interjected = [...(this.interjected ?? []), job];
      else this.start(job);
    });
  }

  /** Made when it is first needed, which for most lanes is never. */
  get probes(): ProbeFinder {
    const { lane, backlog, context } = this;
    this.finder ??= new ProbeFinder(lane.endpoint.key, this.circuit, backlog.held, (work) =>
      this.query(() => work(context.platform.database)),
    );
    return this.finder;
  }

  /** Whether the next in the queue was chosen as a probe. */
  get hasProbe(): boolean {
    return this.backlog.queued === 1 && this.backlog.peek()?.event === this.probe;
  }

  noteArrival(): void {
    this.backlog.expectFresh();
    this.finder?.noteArrival();
  }

  readProbe(now: number): void {
    this.start(() => this.queueProbe(now));
  }

  /** For work that a read must not overlap. While one is under way nothing happens: the lane advances after it. */
  runAlone(work: () => Promise<void>): void {
    this.start(() => this.query(work));
  }

  /** For an endpoint that is disabled or deleted. */
  endAll(): void {
    if (!this.backlog.mayHaveStored) return;
    this.start(async () => {
      this.backlog.expectNo('more');
      if (await this.query(() => this.endSome().finally(() => this.context.directory.refresh())))
        this.backlog.expectAnything();
    });
  }

  private get pageSize(): number {
    const { isMoving, endpoint } = this.lane;
    if (!this.backlog.hasMemory(isMoving)) return 1;
    if (endpoint.settings.batch) return PAGE;
    return isMoving ? Math.min(PAGE, Math.max(SMALL_PAGE, endpoint.settings.rate_limit ?? PAGE)) : SMALL_PAGE;
  }

  /** A queue that is shorter than this is refilled. */
  private get lowMark(): number {
    const { pageSize } = this;
    return Math.max(pageSize / 2, pageSize > 1 ? (this.lane.endpoint.settings.batch?.max_events ?? 0) : 0);
  }

  private wantsFresh(): boolean {
    return this.backlog.mayHaveFresh && this.backlog.fresh.size < this.lowMark;
  }

  private wantsRetries(now: number): boolean {
    return this.backlog.nextRetryAt <= now && this.backlog.retries.size < this.lowMark;
  }

  private endSome(): Promise<boolean> {
    const { context, lane } = this;
    const inFlight = [...this.backlog.held];
    return context.platform.membership.transaction(lane.node, (tx) =>
      endSomePending(context, tx, lane.endpoint, inFlight),
    );
  }

  private async readPages(): Promise<void> {
    this.probe = undefined;
    if (this.wantsFresh()) await this.readFresh();
    if (this.wantsRetries(this.context.platform.clock.now())) await this.readRetries();
  }

  private async readFresh(): Promise<void> {
    const { backlog, context } = this;
    const { endpoint } = this.lane;
    backlog.expectNo('fresh');
    const isShallow = !this.isDeep.fresh && backlog.held.size < SHALLOW_PAGE / 2 && this.pageSize >= SHALLOW_PAGE;
    const { rows } = await (isShallow
      ? this.readShared(context.freshReads)
      : this.readOwn((held, limit) => store.readFresh(context.platform.database, endpoint.key, held, limit)));
    this.isDeep.fresh = rows.length >= SHALLOW_PAGE;
    if (this.wasPageFull) backlog.expectFresh();
    this.admit(rows);
  }

  private async readRetries(): Promise<void> {
    const { backlog, context } = this;
    const { database, clock } = context.platform;
    const { key } = this.lane.endpoint;
    const now = clock.now();
    backlog.expectNo('retries');
    const isShallow = !this.isDeep.retries && this.pageSize >= SHALLOW_PAGE;
    const { rows, nextAt } = await (isShallow
      ? this.readShared(context.retryReads)
      : this.readOwn((held, limit) => store.readDueRetries(database, key, held, limit, now)));
    this.isDeep.retries = rows.length >= SHALLOW_PAGE;
    this.admit(rows);
    if (this.wasPageFull) backlog.expectRetry(now);
    else backlog.expectRetry(isShallow ? nextAt : await this.query(() => store.nextRetryAfter(database, key, now)));
  }

  private async readShared(reads: ShallowReads): Promise<ShallowPage> {
    const page = await reads.read(this.lane.endpoint);
    this.wasPageFull = page.rows.length === SHALLOW_PAGE;
    return page;
  }

  private readOwn(read: (held: Key[], limit: number) => Promise<store.PendingRow[]>): Promise<ShallowPage> {
    return this.query(async () => {
      // Its tenant's other lanes may have filled the memory while this one waited for its turn.
      const { pageSize } = this;
      const rows = await read([...this.backlog.held], pageSize);
      this.wasPageFull = rows.length === pageSize;
      return { rows, nextAt: null };
    });
  }

  private async queueProbe(now: number): Promise<void> {
    const { backlog, probes } = this;
    let row = await probes.findRequested();
    if (!row && this.circuit.state(now) === 'half_open') {
      backlog.expectNo('more');
      row = await probes.findScheduled();
    } else {
      row ??= await probes.findExtra(now);
    }
    if (!row) return;
    backlog.expectAnything();
    if (!backlog.isNews(row)) return this.context.platform.clock.sleep(REREAD_MS);
    backlog.drop();
    this.probe = row.event;
    this.admit([row]);
  }

  private admit(rows: store.PendingRow[]): void {
    const { backlog, lane } = this;
    for (const row of rows) {
      const { event, type, data, size, state, due_at, attempt_count, attempts_before, line, ahead } = row;
      if (!backlog.isNews({ event, state })) continue;
      if (deletionOf(row.attributes)) {
        lane.cancellations.noteDeleted(event);
        continue;
      }
      const { eventIds } = this.context.platform;
      const message = data && new Message(event, eventIds.format(event), type, data, row.attributes, row.ordering_key);
      const delivery = {
        event,
        type,
        message,
        size,
        state,
        dueAt: due_at !== null && due_at <= store.REQUESTED ? this.context.platform.clock.now() : due_at,
        attempts: attempt_count,
        attemptsBefore: attempts_before,
        orderingKey: line,
      };
      if (line === null || !lane.endpoint.settings.ordered) backlog.add(delivery);
      else if (!backlog.addInOrder(delivery, line, ahead)) this.block(delivery);
    }
  }

  private block(delivery: PendingDelivery): void {
    this.backlog.holdFollower(delivery.event);
    this.lastBlocked = delivery.event;
    this.lane.settle(delivery, BLOCKED, null);
  }

  private start(read: () => Promise<void>): void {
    if (this.isBusy) return;
    this.isBusy = true;
    void this.perform(read);
  }

  private async perform(read: () => Promise<void>): Promise<void> {
    this.backlog.beginRead();
    try {
      await read();
    } catch (error) {
      this.backlog.expectAnything();
      await this.context.pauseAfter(error);
    }
    this.backlog.endRead();
    this.isBusy = false;
    const job = this.interjected?.shift();
    if (job) this.start(job);
    this.lane.advance();
  }

  private query<T>(work: () => Promise<T>): Promise<T> {
    return this.context.queries.run(work, this.lane.endpoint.tenant);
  }
}

/** One step of ending what is pending and not in flight. True if more may be left. */
export async function endSomePending(
  { platform, meter }: DeliveryParts,
  tx: Transaction,
  { key: endpoint, tenant }: Endpoint,
  inFlight: Key[],
): Promise<boolean> {
  const events = await store.lockPending(tx, endpoint, inFlight, ENDED_PER_STEP);
  if (events.length === 0) return false;
  // Read after the deliveries, so that none is ended which was published once the endpoint was enabled again.
  const [row] = await findEndpoints(tx, [endpoint]);
  if (row?.status !== 'disabled' && row?.status !== 'deleted') return true;

  const reason = row.status === 'disabled' ? 'endpoint_disabled' : null;
  await store.endDeliveries(tx, endpoint, events, reason, platform.clock.now());
  const tally = new Tally();
  if (reason) tally.addDeadLetters(endpoint, reason, events.length);
  else tally.changePending(endpoint, -events.length);
  await meter.record(tx, tally);
  tx.afterCommit(() => {
    if (reason) for (const event of events) logDeadLetter(platform, { event, endpoint }, tenant, reason, null);
  });
  return true;
}
