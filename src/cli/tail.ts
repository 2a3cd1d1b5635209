import { type Client, type Event, SurehookError } from '../client/index.js';
import { type Clock, isoTime, MINUTE, SECOND, systemClock } from '../common/clock.js';
import type { Context } from './context.js';
import { interruption } from './failure.js';
import { cellText, jsonText, note, print, write } from './output.js';

const POLL_MS = 300;
/**
 * An event gets its time before it commits, so it can appear behind newer ones: by milliseconds in a cluster, and
 * by as long as a transaction stays open in the library. Each span of time is therefore read at each of these ages.
 */
const AGES_MS = [0, SECOND, 5 * SECOND, 20 * SECOND, MINUTE, 3 * MINUTE, 10 * MINUTE];
/** The nodes of a cluster agree on the time more closely than this. */
const CLOCK_SLACK_MS = SECOND;
const PAGE = 250;
const MOST_PAGES_HELD = 8;

interface EventFilter {
  tenant?: string;
  type?: string;
}

/** The node's time, and the monotonic times between which it was read. This machine's own clock may be wrong. */
interface ClockReading {
  now: number;
  askedAt: number;
  answeredAt: number;
}

function timeOf(event: Event): number {
  return Date.parse(event.timestamp);
}

function spanOf(since: number, until?: number): object {
  return { since: isoTime(since), until: until === undefined ? undefined : isoTime(until), limit: PAGE };
}

/** Finds the events that are new, each once. */
export class EventFollower {
  private readonly seen = new Map<string, number>();
  /** For each age, the time up to which it has read. */
  private readonly sweeps = AGES_MS.map((age) => ({ age, reached: 0 }));
  /** Events below this id are older than the start. */
  private floor = '';
  private lastReading: ClockReading | undefined;

  constructor(
    private readonly client: Client,
    private readonly filter: EventFilter,
    private readonly clock: Clock,
    private readonly signal?: AbortSignal,
  ) {}

  /** Gives the latest `count` events, oldest first, and follows on from them. */
  async start(count: number): Promise<Event[]> {
    this.lastReading = await this.readClock();
    const { now } = this.lastReading;
    await this.passOverFuture(now);
    const latest: Event[] = [];
    for await (const event of this.list({ limit: Math.max(count, 1), until: isoTime(now + CLOCK_SLACK_MS) }))
      if (latest.push(event) >= count) break;
    const oldest = latest.at(-1);
    if (!oldest) return [];
    this.floor = oldest.id;
    for (const sweep of this.sweeps) sweep.reached = timeOf(oldest);
    return this.unseen(latest).slice(0, count);
  }

  /** Gives what has appeared since the last call, in groups. */
  async *poll(): AsyncGenerator<Event[]> {
    const reading = await this.readClock();
    if (this.lastReading) yield* this.followStepBack(this.lastReading, reading);
    this.lastReading = reading;
    for (const sweep of this.sweeps) {
      const until = reading.now - sweep.age;
      if (sweep.age > 0 && until - sweep.reached < sweep.age / 10) continue;
      if (sweep.age === 0) yield* this.read(sweep.reached, Math.max(until, sweep.reached) + CLOCK_SLACK_MS);
      else if (await this.hasLatecomers(sweep.reached, until)) yield* this.read(sweep.reached, until);
      sweep.reached = Math.max(sweep.reached, until);
    }
    const settled = Math.min(...this.sweeps.map((sweep) => sweep.reached));
    for (const [id, time] of this.seen) {
      if (time >= settled) break;
      this.seen.delete(id);
    }
  }

  private async readClock(): Promise<ClockReading> {
    const askedAt = this.clock.monotonic();
    const { now } = await this.client.keys.me({ signal: this.signal });
    return { now: Date.parse(now), askedAt, answeredAt: this.clock.monotonic() };
  }

  /** If the node's clock has been set back, new events lie below those that have been read. */
  private async *followStepBack(before: ClockReading, after: ClockReading): AsyncGenerator<Event[]> {
    if (after.now > before.now + (after.askedAt - before.answeredAt) - CLOCK_SLACK_MS) return;
    yield* this.read(before.now - CLOCK_SLACK_MS);
    await this.passOverFuture(after.now);
    const earliest = Math.floor(after.now - (after.answeredAt - before.askedAt));
    this.floor = '';
    for (const sweep of this.sweeps) sweep.reached = Math.min(sweep.reached, earliest);
  }

  /** Events whose time is still to come are from before a step back. They must not pass for new when it comes. */
  private async passOverFuture(since: number): Promise<void> {
    const ahead = new Map<string, number>();
    for await (const event of this.list({ ...spanOf(since + CLOCK_SLACK_MS), include_data: false }))
      ahead.set(event.id, timeOf(event));
    if (ahead.size === 0) return;
    const { now } = await this.readClock();
    for (const [id, time] of ahead) if (time > now + CLOCK_SLACK_MS) this.seen.set(id, time);
  }

  private async hasLatecomers(since: number, until: number): Promise<boolean> {
    for await (const event of this.list({ ...spanOf(since, until), include_data: false })) {
      if (this.isNew(event)) return true;
    }
    return false;
  }

  /** Lists come newest first, so a span with too many events to turn around in memory is halved. */
  private async *read(since: number, until?: number): AsyncGenerator<Event[]> {
    const events: Event[] = [];
    let cursor: string | undefined;
    for (let pages = 1; pages === 1 || cursor; pages++) {
      const page = await this.list({ ...spanOf(since, until), cursor });
      events.push(...page.data);
      cursor = page.next_cursor ?? undefined;
      const middle = events[0] ? Math.ceil((since + timeOf(events[0])) / 2) : since;
      if (cursor && pages >= MOST_PAGES_HELD && middle > since) {
        events.length = 0;
        yield* this.read(since, middle);
        return yield* this.read(middle, until);
      }
    }
    yield this.unseen(events);
  }

  private list(query: object): ReturnType<Client['events']['list']> {
    return this.client.events.list({ ...this.filter, ...query }, { exactData: true, signal: this.signal });
  }

  private isNew({ id }: Event): boolean {
    return id >= this.floor && !this.seen.has(id);
  }

  private unseen(newestFirst: Event[]): Event[] {
    const events = newestFirst.filter((event) => this.isNew(event)).reverse();
    for (const event of events) this.seen.set(event.id, timeOf(event));
    return events;
  }
}

function show(events: Event[], json: boolean): Promise<void> {
  if (json) return write(events.map((event) => `${jsonText(event)}\n`).join(''));
  return print(
    events.map(({ timestamp, id, tenant, type, data }) => [timestamp, id, tenant, type, cellText(data)].join('  ')),
  );
}

/** Outlasts a restart of the node, and then prints what came meanwhile. */
async function follow(follower: EventFollower, json: boolean, signal: AbortSignal): Promise<void> {
  let isLost = false;
  while (!signal.aborted) {
    try {
      for await (const events of follower.poll()) await show(events, json);
      if (isLost) note('The node answers again.');
      isLost = false;
    } catch (error) {
      if (!(error instanceof SurehookError && error.code === 'unavailable')) throw error;
      if (!isLost) note(`${error.message} Waiting for it.`);
      isLost = true;
    }
    await systemClock.sleep(POLL_MS, signal);
  }
}

export async function tail({ client, json, fields: { lines, ...filter } }: Context): Promise<void> {
  const signal = interruption();
  const follower = new EventFollower(client, filter, systemClock, signal);
  try {
    await show(await follower.start(lines), json);
    note('Waiting for events. Ctrl-C stops.');
    await follow(follower, json, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
