import { isIPv6 } from 'node:net';
import { MINUTE, SECOND } from '../../common/clock.js';
import { Fifo } from '../../common/flow/queues.js';
import { KIB } from '../../common/limits.js';
import type { OnOutcome, Outcome, Outgoing } from '../destination.js';
import { failureOf, isOwnFailure, SendFailure } from '../http/failure.js';
import type { Outlet } from '../kind.js';
import { type BrokerAddress, originOf, parseHostAndPort } from './addresses.js';
import { DONE, failed, outcomeOfFailure, type Publication } from './brokers.js';
import type { KafkaFields } from './fields.js';
import { KafkaSession } from './kafka-session.js';
import { type KafkaRecord, metadata, partitionOf, produce, type Request } from './kafka-wire.js';
import { Linger } from './linger.js';
import { Outages } from './outages.js';

/** Half of what a topic takes by default. A larger message goes alone. */
const REQUEST_BYTES = 512 * KIB;
/** So that new partitions are noticed. */
const LAYOUT_KEPT_MS = MINUTE;
/** A layout that is younger when a message is routed by it, and proves wrong, was wrong from the start. */
const LAYOUT_TRUSTED_MS = SECOND;
/** A silent broker in `brokers` takes no more than this part of the time from the next. */
const MOST_TURNS = 3;
/** More than any cluster has. Checking as many addresses as an answer can hold would stall the event loop. */
const MOST_LEADERS = 1000;

/** `moved`: nothing was written. `size` and `record`: nor here, and one record may be to blame for its batch. */
type Meaning = 'moved' | 'size' | 'record' | 'denied' | 'outage';
const ERRORS: Record<number, [Meaning, string]> = {
  2: ['record', 'CORRUPT_MESSAGE'],
  3: ['moved', 'UNKNOWN_TOPIC_OR_PARTITION - the topic must exist'],
  5: ['outage', 'LEADER_NOT_AVAILABLE'],
  6: ['moved', 'NOT_LEADER_OR_FOLLOWER'],
  7: ['outage', 'REQUEST_TIMED_OUT'],
  10: ['size', "MESSAGE_TOO_LARGE - it is over the topic's max.message.bytes"],
  17: ['outage', 'INVALID_TOPIC_EXCEPTION'],
  18: ['size', "RECORD_LIST_TOO_LARGE - it is over the topic's segment.bytes"],
  19: ['outage', "NOT_ENOUGH_REPLICAS - fewer are in sync than the topic's min.insync.replicas"],
  20: ['outage', 'NOT_ENOUGH_REPLICAS_AFTER_APPEND'],
  29: ['denied', 'TOPIC_AUTHORIZATION_FAILED'],
  31: ['denied', 'CLUSTER_AUTHORIZATION_FAILED'],
  32: ['record', 'INVALID_TIMESTAMP'],
  44: ['record', 'POLICY_VIOLATION'],
  56: ['outage', 'KAFKA_STORAGE_ERROR'],
  87: ['record', 'INVALID_RECORD - a compacted topic, for one, needs an ordering_key'],
};
const LEADER_NOT_AVAILABLE = 5;

function failureOfCode(code: number): SendFailure {
  const [meaning, detail] = ERRORS[code] ?? ['outage', `Kafka's error ${code}`];
  if (meaning === 'size') return new SendFailure('message_unfit', { detail });
  return new SendFailure(meaning === 'denied' ? 'credentials_refused' : 'queue_refused', { detail });
}

/** Who leads each of the topic's partitions. */
interface Layout {
  leaders: (BrokerAddress | undefined)[];
  /** The partitions that have a leader. */
  available: number[];
  readAt: number;
}

interface Pending extends KafkaRecord {
  publication: Publication;
  partition: number;
  layout?: Layout;
  /** The leader may have changed between reading the layout and routing this. */
  mayHaveMoved?: boolean;
}

/** Produces to a topic. Each broker has one request at a time, and the messages that wait for it share the next. */
export class Kafka {
  private readonly linger: Linger;
  private readonly outages = new Outages();
  private readonly sessions = new Map<string, KafkaSession>();
  private readonly waiting = new Map<string, Fifo<Pending>>();
  private layout: Layout | undefined;
  private reading: Promise<Layout> | undefined;
  private refreshAt = 0;
  /** Which of `brokers` is asked first. */
  private favourite = 0;
  /** Messages without a key go to one partition until a request leaves, which keeps batches large. */
  private chance: number | undefined;
  private underWay = 0;
  private isClosed = false;

  constructor(
    private readonly brokers: BrokerAddress[],
    private readonly fields: KafkaFields,
    private readonly outlet: Outlet,
  ) {
    this.linger = new Linger(outlet);
  }

  send({ headers, body, event }: Outgoing, done: OnOutcome): void {
    const { brokers, timeoutMs } = this.outlet;
    const ended: OnOutcome = (outcome, receipt) => {
      if (--this.underWay === 0 && this.isClosed) this.close();
      done(outcome, receipt);
    };
    this.underWay++;
    const publication = brokers.begin(timeoutMs, this.outages.watch(ended), () => {
      const hasReached = [...this.sessions.values()].every(({ connection }) => connection.isConnected);
      const timeout = failed('outage', hasReached ? 'answer_timeout' : 'connect_timeout', { timeout_ms: timeoutMs });
      publication.end({ ...timeout, timedOut: true });
    });
    const key = event.orderingKey === null ? null : Buffer.from(event.orderingKey);
    this.linger.add(() => this.start({ key, value: body, headers, publication, partition: 0 }));
  }

  private start(pending: Pending): void {
    const { publication } = pending;
    if (publication.isOver) return;
    if (!this.layout) {
      this.readLayout().then(
        (layout) => this.route(pending, layout),
        (error) => publication.end(outcomeOfFailure(error)),
      );
      return;
    }
    this.route(pending, this.layout);
    // Until that succeeds, the old one serves.
    if (this.outlet.platform.clock.monotonic() > this.refreshAt) this.readLayout().catch(() => undefined);
  }

  close(): void {
    this.isClosed = true;
    if (this.underWay === 0) for (const { connection } of this.sessions.values()) connection.retire();
  }

  private readLayout(): Promise<Layout> {
    this.refreshAt = this.outlet.platform.clock.monotonic() + LAYOUT_KEPT_MS;
    this.reading ??= this.askInTurn().finally(() => {
      this.reading = undefined;
    });
    return this.reading;
  }

  private async askInTurn(): Promise<Layout> {
    const { brokers, outlet } = this;
    const { clock } = outlet.platform;
    const deadline = clock.monotonic() + outlet.timeoutMs;
    for (let left = brokers.length; ; left--) {
      const broker = brokers[this.favourite] as BrokerAddress;
      const withinMs = (deadline - clock.monotonic()) / Math.min(left, MOST_TURNS);
      const answer = await this.ask(broker, () => metadata(this.fields.topic), withinMs).catch((error: unknown) => {
        this.favourite = (this.favourite + 1) % brokers.length;
        const isSameForAll = isOwnFailure(error) || failureOf(error).kind === 'credentials_refused';
        if (left === 1 || isSameForAll || this.underWay === 0) throw error;
      });
      if (!answer) continue;
      if (answer.error) throw failureOfCode(answer.error);
      const named = [...new Set(answer.leaders)].filter((leader) => leader !== undefined);
      if (named.length > MOST_LEADERS) throw new SendFailure('broker_nonsense');
      const addresses = new Map(
        named.map((leader) => {
          const { host, port } = leader;
          return [leader, parseHostAndPort(`${isIPv6(host) ? `[${host}]` : host}:${port}`, broker.isSecure)];
        }),
      );
      if ([...addresses.values()].includes(undefined)) throw new SendFailure('broker_nonsense');
      const leaders = answer.leaders.map((leader) => leader && addresses.get(leader));
      const available = [...leaders.keys()].filter((partition) => leaders[partition]);
      if (available.length === 0) throw failureOfCode(LEADER_NOT_AVAILABLE);
      this.outages.noteConnected();
      this.layout = { leaders, available, readAt: clock.monotonic() };
      return this.layout;
    }
  }

  private route(pending: Pending, layout: Layout): void {
    const { leaders, available } = layout;
    this.chance ??= this.outlet.platform.random();
    pending.layout = layout;
    pending.mayHaveMoved = this.outlet.platform.clock.monotonic() - layout.readAt > LAYOUT_TRUSTED_MS;
    pending.partition = pending.key
      ? partitionOf(pending.key, leaders.length)
      : (available[Math.floor(this.chance * available.length)] as number);
    const leader = leaders[pending.partition];
    if (!leader) {
      this.failUnwritten([pending], outcomeOfFailure(failureOfCode(LEADER_NOT_AVAILABLE)));
      return;
    }
    const name = originOf(leader);
    let queue = this.waiting.get(name);
    if (!queue) {
      const fresh = new Fifo<Pending>();
      this.waiting.set(name, fresh);
      this.outlet.platform.clock.soon(() => void this.drain(leader, fresh));
      queue = fresh;
    }
    queue.push(pending);
  }

  private async drain(leader: BrokerAddress, queue: Fifo<Pending>): Promise<void> {
    while (queue.size > 0) {
      const batch: Pending[] = [];
      for (let next = queue.peek(), bytes = 0; next; next = queue.peek()) {
        bytes += next.value.length;
        if (bytes > REQUEST_BYTES && batch.length > 0) break;
        batch.push(queue.shift() as Pending);
      }
      this.chance = undefined;
      await this.produce(leader, batch);
    }
    this.waiting.delete(originOf(leader));
  }

  /** Nothing is sent twice, but for the halves of a batch that was refused whole. */
  private async produce(leader: BrokerAddress, all: Pending[]): Promise<void> {
    const { clock } = this.outlet.platform;
    const batch = all.filter(({ publication }) => !publication.isOver);
    if (batch.length === 0) return;
    const partitions = new Map<number, Pending[]>();
    for (const pending of batch) {
      if (!partitions.get(pending.partition)?.push(pending)) partitions.set(pending.partition, [pending]);
    }
    const withinMs = Math.max(...batch.map(({ publication }) => publication.deadline)) - clock.monotonic();
    let isSent = false;
    const request = () => {
      isSent = true;
      return produce(this.fields.topic, partitions, clock.outsideNow(), Math.ceil(withinMs));
    };
    const codes = await this.ask(leader, request, withinMs).catch((error) =>
      isSent ? this.fail(batch, outcomeOfFailure(error)) : this.failUnwritten(batch, outcomeOfFailure(error)),
    );
    if (!codes) return;
    const halves: Pending[][] = [[], []];
    for (const [partition, records] of partitions) {
      const code = codes.get(partition) as number;
      const [meaning] = ERRORS[code] ?? [];
      if (records.length > 1 && (meaning === 'size' || meaning === 'record'))
        for (const [at, pending] of records.entries()) halves[at < records.length / 2 ? 0 : 1]?.push(pending);
      else for (const pending of records) this.conclude(pending, code);
    }
    for (const half of halves) await this.produce(leader, half);
  }

  private conclude(pending: Pending, code: number): void {
    const { publication } = pending;
    if (code === 0) {
      publication.end(DONE);
      return;
    }
    const [meaning] = ERRORS[code] ?? [];
    const error = failureOfCode(code).message;
    if (meaning === 'size') {
      publication.end({ kind: 'refused', error, isUnfit: true });
      return;
    }
    if (meaning === 'record') {
      publication.end({ kind: 'try_again', error });
      return;
    }
    if (meaning === 'moved') this.failUnwritten([pending], { kind: 'outage', error });
    else this.fail([pending], { kind: 'outage', error });
  }

  /** Leaders change at every restart of a broker, which should cost no message an attempt. */
  private failUnwritten(batch: Pending[], outcome: Outcome): void {
    const again: Outcome = { kind: 'own_failure', error: outcome.error, isPassing: true };
    for (const pending of batch)
      this.fail([pending], pending.mayHaveMoved && outcome.kind === 'outage' ? again : outcome);
  }

  /** The layout by which they were routed may be why. */
  private fail(batch: Pending[], outcome: Outcome): void {
    for (const { publication, layout } of batch) {
      if (this.layout === layout) this.layout = undefined;
      publication.end(outcome);
    }
  }

  private async ask<Answer>(broker: BrokerAddress, request: () => Request<Answer>, withinMs: number): Promise<Answer> {
    const name = originOf(broker);
    let session = this.sessions.get(name);
    if (!session?.isUsable) {
      const fresh = new KafkaSession(broker, this.fields.sasl, this.outlet);
      fresh.connection.onClose(() => this.sessions.get(name) === fresh && this.sessions.delete(name));
      this.sessions.set(name, fresh);
      session = fresh;
    }
    return session.ask(request, withinMs);
  }
}
