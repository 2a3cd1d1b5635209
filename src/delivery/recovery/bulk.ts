import { wakeLanes } from '../../cluster/hints.js';
import { SECOND } from '../../common/clock.js';
import { conflict } from '../../common/errors.js';
import type { Slices } from '../../common/flow/sharing.js';
import { type DeliveryKey, FIRST_KEY, type Key, LAST_KEY, timeOf } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import { Endpoint } from '../../endpoints/endpoint.js';
import { Tally } from '../../events/tally.js';
import type { Platform } from '../../runtime/platform.js';
import type { Step, TaskKind } from '../../runtime/tasks.js';
import { findEndpoints, tenantOfEndpoint } from '../../storage/endpoint-store.js';
import * as store from '../../storage/queue/bulk-store.js';
import { findDeliveries } from '../../storage/queue/delivery-store.js';
import type { DeliveryFilter } from '../../storage/search/delivery-search.js';
import { findEvents, type TimeRange } from '../../storage/search/event-store.js';
import type { Keep, Session, Transaction } from '../../storage/sql/database.js';
import { State, type TaskRow, WakeReason } from '../../storage/sql/schema.js';
import { findTask } from '../../storage/task-store.js';
import { waitForWritesUnderWay } from '../../storage/upkeep/clock-store.js';
import { isBeingErased } from '../../storage/upkeep/erasure-store.js';
import type { Core } from '../core.js';
import { takesDeliveries } from './dead-letters.js';

/** A job up to this size is worth waiting for. */
const SMALL_JOB = 5000;
const LONGEST_WAIT_MS = SECOND;
const POLL_MS = 25;
const EVENTS_PER_STEP = 250;
/** Applies where a filter has to read the payloads. */
const BYTES_PER_STEP = 2 * MIB;
const ROWS_PER_COUNT = 1000;
const ROWS_PER_STEP = 250;

export interface BulkOutcome {
  count: number;
  task: TaskRow | null;
  /** Only for a dry run. */
  asOf?: number;
}

export interface BulkCall {
  isDryRun: boolean;
  asOf: number | undefined;
  slices: Slices;
  keep: Keep<BulkOutcome> | undefined;
}

/** Gives the workers a moment to finish a task, so that a caller seldom has to follow one. */
export async function waitBriefly({ database, clock }: Platform, started: TaskRow): Promise<TaskRow> {
  const deadline = clock.monotonic() + LONGEST_WAIT_MS;
  let task = started;
  while (task.finished_at === null && clock.monotonic() < deadline) {
    await clock.sleep(POLL_MS);
    // The task is stored and will be done, so failing to look at it must not fail the call.
    task = (await findTask(database, task.key).catch(() => undefined)) ?? task;
  }
  return task;
}

/** Changes to many deliveries at once, in steps that survive a restart. */
export class Bulk {
  private readonly deadLetterTasks: Record<DeadLetterAction, TaskKind<Selection>>;
  private readonly backfillTask: TaskKind<Backfill>;

  constructor(private readonly core: Core) {
    const { tasks } = core.platform;
    const define = (action: DeadLetterAction): TaskKind<Selection> =>
      tasks.define<Selection>(action, (tx, selection) => stepDeadLetters(core, tx, selection), { mayFail: true });
    this.deadLetterTasks = { replay: define('replay'), discard: define('discard') };
    this.backfillTask = tasks.define<Backfill>('backfill', (tx, backfill) => stepBackfill(core, tx, backfill), {
      mayFail: true,
    });
  }

  async changeDeadLetters(action: DeadLetterAction, filter: DeliveryFilter, call: BulkCall): Promise<BulkOutcome> {
    const { platform } = this.core;
    call.slices.end();
    const asOf = await chooseAsOf(platform, call.asOf, call.isDryRun);
    const { count, selection } = await selectDeadLetters(platform, { action, filter, diedBy: asOf }, call);
    if (call.isDryRun) return { count, task: null, asOf };
    const tenant = filter.tenant ?? (filter.endpoint && (await tenantOfEndpoint(platform.database, filter.endpoint)));
    return this.start(this.deadLetterTasks[action], selection, tenant, count, call);
  }

  async backfill(key: Key, times: TimeRange, call: BulkCall): Promise<BulkOutcome> {
    const { platform } = this.core;
    call.slices.end();
    const asOf = await chooseAsOf(platform, call.asOf, call.isDryRun);
    await call.slices.next();
    const endpoint = new Endpoint(await this.core.registry.get(key));
    if (endpoint.status === 'disabled')
      throw conflict('endpoint_disabled', 'This endpoint is disabled. Enable it first.');
    if (await isBeingErased(platform.database, endpoint.tenant))
      throw conflict(
        'tenant_being_erased',
        "This tenant's earlier events are being erased. Try again when that has finished.",
      );
    if (call.asOf !== undefined && isLater(endpoint.row.updated_at, momentOf(platform, asOf)))
      throw conflict('count_outdated', 'This endpoint has been changed since the dry run. Count again.');
    const { count, backfill } = await planBackfill(
      platform,
      endpoint,
      times,
      takesAll(call) ? undefined : asOf,
      call.slices,
    );
    if (call.isDryRun) return { count, task: null, asOf };
    return this.start(this.backfillTask, backfill, endpoint.tenant, count, call);
  }

  private async start<Progress>(
    kind: TaskKind<Progress>,
    progress: Progress,
    tenant: string | undefined,
    total: number,
    { keep, slices }: BulkCall,
  ): Promise<BulkOutcome> {
    const { platform } = this.core;
    const outcomeOf = (task: TaskRow): BulkOutcome => ({ count: task.finished_at === null ? total : task.done, task });
    const started = await platform.database.transaction(async (tx) => {
      const task = await kind.start(tx, progress, { tenant, total });
      await keep?.(tx, outcomeOf(task));
      return task;
    });
    slices.end();
    return outcomeOf(total <= SMALL_JOB ? await waitBriefly(platform, started) : started);
  }
}

// A dry run counts things as they stood at one moment, and the real call that is given it leaves alone what came later.

/** How far the clocks of two nodes may differ. */
const SKEW_MS = 10;

export interface Moment {
  asOf: number;
  /** A stored time beyond this is not later. It is from before the clock was set back. */
  horizon: number;
}

export function momentOf({ clock }: Pick<Platform, 'clock'>, asOf: number): Moment {
  return { asOf, horizon: clock.now() + SECOND };
}

export function isLater(time: number | null | undefined, { asOf, horizon }: Moment): boolean {
  return typeof time === 'number' && time > asOf && time <= horizon;
}

/** With no dry run to agree with, it takes all that it finds. After a step back, some of that bears a time to come. */
function takesAll({ isDryRun, asOf }: BulkCall): boolean {
  return !isDryRun && asOf === undefined;
}

/** The time by which a bulk action goes: the one given, or else the present. */
export async function chooseAsOf(platform: Platform, given: number | undefined, isDryRun: boolean): Promise<number> {
  const { clock, database } = platform;
  if (given !== undefined) {
    if (given <= clock.now() + SECOND) return given;
    throw conflict('count_outdated', 'as_of lies in the future: the clock may have been set back. Count again.');
  }
  const asOf = clock.now() + SKEW_MS;
  if (isDryRun) {
    // What bears an earlier time must be stored before the count, or the real call would find more.
    await clock.sleep(2 * SKEW_MS + 1);
    await waitForWritesUnderWay(database, clock);
  }
  return asOf;
}

export type DeadLetterAction = 'replay' | 'discard';

/** The dead letters that a replay or discard has yet to deal with. */
interface Selection {
  action: DeadLetterAction;
  filter: DeliveryFilter;
  /** It only moves forward, so a delivery that dies again is not met again. */
  after: DeliveryKey;
  lastEvent: Key;
  /** What died later was not counted, and is left alone. */
  diedBy: number;
}

function isSelected({ action, filter }: Selection, moment: Moment, row: store.DeadLetterSummary): boolean {
  const matches = (field: 'tenant' | 'reason' | 'type'): boolean => (filter[field] ?? row[field]) === row[field];
  const wasPossible =
    action === 'discard' || (takesDeliveries(row.endpoint_status) && !isLater(row.endpoint_enabled_at, moment));
  return wasPossible && !isLater(row.ended_at, moment) && matches('tenant') && matches('reason') && matches('type');
}

async function readOn(
  platform: Platform,
  session: Session,
  selection: Selection,
  limit: number,
): Promise<{ rows: store.DeadLetterSummary[]; rest: Selection | null }> {
  const rows = await store.nextDeadLetters(session, selection.filter, selection.after, selection.lastEvent, limit + 1);
  const moment = momentOf(platform, selection.diedBy);
  const end = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    rows: rows.slice(0, limit).filter((row) => isSelected(selection, moment, row)),
    rest: end ? { ...selection, after: { event: end.event, endpoint: end.endpoint } } : null,
  };
}

/** Counts in short reads, and narrows the selection to the span of what it found. */
async function selectDeadLetters(
  platform: Platform,
  { action, filter, diedBy }: Pick<Selection, 'action' | 'filter' | 'diedBy'>,
  call: BulkCall,
): Promise<{ count: number; selection: Selection }> {
  const range = store.keysWithin(filter);
  const after = { event: range.after, endpoint: LAST_KEY };
  const selection = { action, filter, after, lastEvent: FIRST_KEY, diedBy };
  let unread: Selection | null = { ...selection, lastEvent: range.last, diedBy: takesAll(call) ? Infinity : diedBy };
  let count = 0;
  while (unread) {
    await call.slices.next();
    const { rows, rest } = await readOn(platform, platform.database, unread, ROWS_PER_COUNT);
    for (const { event, ended_at, endpoint_enabled_at } of rows) {
      if (takesAll(call)) selection.diedBy = Math.max(selection.diedBy, ended_at ?? 0, endpoint_enabled_at ?? 0);
      if (count++ === 0) selection.after = { event, endpoint: FIRST_KEY };
      selection.lastEvent = event;
    }
    unread = rest;
  }
  return { count, selection };
}

async function stepDeadLetters(
  { platform, deadLetters }: Core,
  tx: Transaction,
  selection: Selection,
): Promise<Step<Selection>> {
  const { rows, rest: next } = await readOn(platform, tx, selection, ROWS_PER_STEP);
  // Another call may have had some of them between the read and the lock.
  const found = await findDeliveries(tx, rows, 'lock');
  const moment = momentOf(platform, selection.diedBy);
  const locked = found.filter(({ state, ended_at }) => state === State.dead && !isLater(ended_at, moment));
  if (locked.length === 0) return { done: 0, next };
  return { done: await deadLetters[selection.action === 'replay' ? 'reopen' : 'cancel'](tx, locked), next };
}

interface Backfill {
  endpoint: Key;
  range: store.KeyRange;
  /** Later events were not counted. */
  asOf?: number;
}

/** The next events that the endpoint matches and never had, oldest first. */
async function readMissed(
  platform: Platform,
  session: Session,
  endpoint: Endpoint,
  { range, asOf = Infinity }: Omit<Backfill, 'endpoint'>,
): Promise<{ missed: Key[]; rest: store.KeyRange | null }> {
  const hasFilter = !!endpoint.settings.filter?.length;
  const maxBytes = hasFilter ? BYTES_PER_STEP : Infinity;
  const { events, rest } = await store.nextEvents(session, endpoint.tenant, range, EVENTS_PER_STEP, maxBytes);
  const keys = events.map((event) => event.key);
  const had = await store.eventsHadBy(session, endpoint.key, keys);
  const unseen = keys.filter((key) => !had.has(key));
  const candidates = hasFilter
    ? (await findEvents(session, unseen)).reverse()
    : events.filter(({ key }) => !had.has(key));
  const moment = momentOf(platform, asOf);
  const missed = candidates.filter((event) => !isLater(timeOf(event.key), moment) && endpoint.subscribesTo(event));
  return { missed: missed.map((event) => event.key), rest };
}

/** Counts in short reads, and narrows the range to the span of what it found. */
async function planBackfill(
  platform: Platform,
  endpoint: Endpoint,
  times: TimeRange,
  asOf: number | undefined,
  slices: Slices,
): Promise<{ count: number; backfill: Backfill }> {
  const { after, last } = store.keysWithin(times);
  // What is published from now on is routed to it anyway, and the count must not chase that.
  const newest = (await store.newestEventOf(platform.database, endpoint.tenant)) ?? FIRST_KEY;
  const range = { after, last: after };
  let unread: store.KeyRange | null = { after, last: [last, newest].sort()[0] as Key };
  let count = 0;
  while (unread) {
    await slices.next();
    const { missed, rest } = await readMissed(platform, platform.database, endpoint, { range: unread, asOf });
    if (count === 0) range.after = unread.after;
    range.last = missed.at(-1) ?? range.last;
    count += missed.length;
    unread = rest;
  }
  return { count, backfill: { endpoint: endpoint.key, range, asOf } };
}

/** It ends early if the endpoint is disabled or deleted meanwhile. */
async function stepBackfill({ platform, meter }: Core, tx: Transaction, backfill: Backfill): Promise<Step<Backfill>> {
  const [row] = await findEndpoints(tx, [backfill.endpoint]);
  if (!row || !takesDeliveries(row.status)) return { done: 0, next: null };
  const endpoint = new Endpoint(row);
  const { missed, rest } = await readMissed(platform, tx, endpoint, backfill);
  let done = 0;
  if (missed.length > 0) {
    done = await store.insertBackfill(tx, row, missed, platform.clock.now(), endpoint.settings.ordered);
    const tally = new Tally();
    tally.changePending(row.key, done);
    await meter.record(tx, tally);
    await wakeLanes(platform, tx, [row.key], WakeReason.work);
  }
  return { done, next: rest && { ...backfill, range: rest } };
}
