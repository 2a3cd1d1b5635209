import { deletionOf } from '../../common/attributes.js';
import { SECOND } from '../../common/clock.js';
import type { Fifo } from '../../common/flow/queues.js';
import { type Key, timeOf } from '../../common/keys.js';
import { MIB } from '../../common/limits.js';
import { merged } from '../../common/merged.js';
import { withoutQuotes } from '../../destinations/failure-codes.js';
import { Message } from '../../events/message.js';
import { readContents, readLineStarts } from '../../storage/queue/queue-store.js';
import { type Attempt, recordOf } from '../attempt/attempt.js';
import { Batch, bytesInBatch, joinMessages } from '../attempt/batch.js';
import type { NextState } from '../attempt/delivery-result.js';
import type { Backlog, PendingDelivery } from './backlog.js';
import type { BacklogReader } from './backlog-reader.js';
import type { LaneContext, LaneLink } from './lane-context.js';

/** Of a body, less its opening bracket. A larger event goes alone. */
const MOST_BYTES = MIB - 1;

interface BatchingLane extends LaneLink {
  isCancelled(event: Key): boolean;
  advanceAt(time: number, now: number): void;
  settle(delivery: PendingDelivery, next: NextState, attempt: Attempt | null): void;
}

/** Half of a batch that was split. Its members go together, and with no others. */
interface Half {
  most: number;
}

/** An answer may quote any member, and deleting an event reaches only the records of its own deliveries. */
function sharedBy({ outcome, receipt, ...rest }: Attempt): Attempt {
  const attempt = {
    outcome: { ...outcome, error: withoutQuotes(outcome.error) },
    receipt: { ...receipt, body: '', isTruncated: false, location: null },
    ...rest,
  };
  return merged(attempt, { record: recordOf(attempt) });
}

/** Makes batches of a lane's backlog, and deals out their outcomes. */
export class Batcher {
  private readonly halves = new WeakMap<PendingDelivery, Half>();

  constructor(
    private readonly context: LaneContext,
    private readonly lane: BatchingLane,
    private readonly backlog: Readonly<Backlog>,
    private readonly reader: Readonly<BacklogReader>,
  ) {}

  /** The next batch, if it is ready. Its members are still queued. */
  peek(isProbe: boolean, now: number): Batch | undefined {
    const { fresh, retries } = this.backlog;
    const [first, second] = this.backlog.peek() === fresh.peek() ? [fresh, retries] : [retries, fresh];
    return this.gather(first, isProbe, now) ?? this.gather(second, isProbe, now);
  }

  /** `batch` came from `peek`. */
  take(batch: Batch): Batch {
    const { backlog } = this;
    const { members } = batch;
    const queue = backlog.fresh.peek() === members[0] ? backlog.fresh : backlog.retries;
    for (const _ of members) backlog.take(queue);
    backlog.resetFollowers();
    const messages = members.flatMap(({ message }) => message ?? []);
    if (messages.length === members.length && !this.takesFollowers(batch)) batch.message = joinMessages(messages);
    return batch;
  }

  /** Adds followers, and reads the payloads that are not in memory. Gives nothing if one is no longer to be sent. */
  async complete(batch: Batch): Promise<Message | undefined> {
    const { platform, queries } = this.context;
    if (this.takesFollowers(batch)) await this.reader.readBetweenPages(() => this.addFollowers(batch));
    const missing = batch.all.flatMap(({ event, message }) => (message ? [] : event));
    const read = () => readContents(platform.database, missing);
    const contents = missing.length > 0 ? await queries.run(read, this.lane.endpoint.tenant) : [];
    const found = new Map(
      contents.map(({ key, type, data, attributes }) => [
        key,
        new Message(key, platform.eventIds.format(key), type, data, attributes),
      ]),
    );
    await platform.pacer.next();
    const hasLost = found.size < missing.length || contents.some(({ attributes }) => deletionOf(attributes));
    if (hasLost || batch.all.some(({ event }) => this.lane.isCancelled(event))) return undefined;
    return (
      batch.message ?? joinMessages(batch.all.map(({ event, message }) => message ?? (found.get(event) as Message)))
    );
  }

  /** False if it was split instead. */
  conclude(batch: Batch, attempt: Attempt, now: number): boolean {
    const { retry } = this.lane.endpoint.settings;
    const states = batch.statesAfter(attempt.outcome, retry, now, this.context.platform.random);
    const mustSplit = batch.mustSplit(attempt.outcome, states);
    if (mustSplit) this.split(batch);
    else this.settle(batch, (at) => states[at] ?? (states[0] as NextState), attempt);
    return !mustSplit;
  }

  settle(batch: Batch, stateAt: (index: number) => NextState, attempt: Attempt | null): void {
    const { all, members, followers } = batch;
    const isDone = attempt?.outcome.kind === 'done';
    const shared = attempt && all.length > 1 ? sharedBy(attempt) : attempt;
    if (!isDone) for (const follower of followers) this.backlog.putBack(follower);
    for (const [at, delivery] of (isDone ? all : members).entries()) this.lane.settle(delivery, stateAt(at), shared);
  }

  /** It spends no attempts. */
  private split({ members, followers }: Batch): void {
    const most = Math.ceil((members.length + followers.length) / 2);
    const middle = Math.ceil(members.length / 2);
    const [first, second]: Half[] = [{ most }, { most }];
    for (const follower of followers) this.backlog.putBack(follower);
    for (const [at, member] of members.entries()) {
      this.halves.set(member, (at < middle ? first : second) as Half);
      if (this.lane.isCancelled(member.event)) this.backlog.putBack(member);
      else this.backlog.queueAgain(member);
    }
  }

  private gather(queue: Fifo<PendingDelivery>, isProbe: boolean, now: number): Batch | undefined {
    const first = queue.peek();
    const { batch: limits, ordered } = this.lane.endpoint.settings;
    if (!first || !limits) return undefined;
    const half = this.halves.get(first);
    const most = isProbe ? 1 : Math.min(half?.most ?? Infinity, limits.max_events);
    const members: PendingDelivery[] = [];
    let bytes = 0;
    for (let next: PendingDelivery | undefined = first; next; next = queue.at(members.length)) {
      const isFull = members.length === most || bytes + bytesInBatch(next) > MOST_BYTES;
      if (next !== first && (isFull || this.halves.get(next) !== half)) break;
      members.push(next);
      bytes += bytesInBatch(next);
    }
    const mayGrow = !half && members.length === queue.size && members.length < most;
    if (mayGrow && this.reader.isBringingMore) return undefined;
    if (mayGrow && first.dueAt === null && members.length + this.backlog.newFollowers < most) {
      const publishedAt = timeOf(first.event);
      const sendAt = publishedAt + limits.max_wait_ms;
      // A time of publishing that lies ahead is from before the clock went back.
      if (limits.max_wait_ms > 0 && now < sendAt && publishedAt < now + SECOND)
        return void this.lane.advanceAt(sendAt, now);
    }
    return new Batch(members, ordered && members.length < most ? Math.max(bytes, MOST_BYTES) : bytes, most);
  }

  private takesFollowers({ members, most }: Batch): boolean {
    const { ordered } = this.lane.endpoint.settings;
    return ordered && members.length < most && members.some(({ orderingKey }) => orderingKey !== null);
  }

  /** Only the database knows all of a key's queue, so followers always come from there. */
  private async addFollowers({ members, followers, most }: Batch): Promise<void> {
    const { backlog, context } = this;
    const { key, tenant } = this.lane.endpoint;
    const heads = new Map<string, Key>();
    for (const { orderingKey, event } of members) if (orderingKey !== null) heads.set(orderingKey, event);
    backlog.dropFollowers([...heads.keys()]);
    backlog.beginRead();
    const perLine = 1 + Math.ceil((most - members.length) / heads.size);
    const read = () => readLineStarts(context.platform.database, key, [...heads.keys()], perLine);
    let bytes = members.reduce((sum, member) => sum + bytesInBatch(member), 0);
    let [line, isUnbroken]: [string | undefined, boolean] = [undefined, false];
    for (const row of await context.queries.run(read, tenant)) {
      if (row.orderingKey !== line) {
        [line, isUnbroken] = [row.orderingKey, row.event === heads.get(row.orderingKey)];
        continue;
      }
      const follower = merged(row, { message: null });
      const hasRoom = members.length + followers.length < most && bytes + bytesInBatch(follower) <= MOST_BYTES;
      isUnbroken &&= hasRoom && backlog.isNews(follower);
      if (!isUnbroken) continue;
      backlog.holdUntilSettled(follower.event);
      followers.push(follower);
      bytes += bytesInBatch(follower);
    }
  }
}
