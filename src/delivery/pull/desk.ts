import type { Clock, Timer } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import type { Acknowledgement, Ask, EndpointRound } from './endpoint-round.js';
import type { PulledMessage } from './handout.js';
import type { PullReceipt } from './leases.js';
import type { Calls } from './round.js';

/** Bounds an endpoint's part of a round, however many calls wait. */
const RECEIPTS_PER_ROUND = 2000;
const ASKS_PER_ROUND = 1000;

interface Reply<Answer> {
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

export interface Poll extends Ask, Reply<PulledMessage[]> {
  /** Its time is up. It still gets one look, if it has had none. */
  isOver: boolean;
  hasLooked: boolean;
  /** See `Waiter`. */
  confirm(): Promise<void>;
}

export interface PendingAck extends Acknowledgement, Reply<Set<PullReceipt>> {}

export interface DeskHost {
  clock: Clock;
  /** Has its calls served in a round, when it is the tenant's turn. */
  inTurn(desk: Desk): Promise<void>;
  onEmpty(desk: Desk): void;
}

/** The calls for one pull endpoint on this node. All that wait share one round, so a thousand long polls cost as one. */
export class Desk {
  /** Longest waiting first. */
  private readonly polls = new Set<Poll>();
  /** Those in the round under way, which may yet be given something. */
  private serving = new Set<Poll>();
  private servingAcks: PendingAck[] = [];
  private readonly acks: PendingAck[] = [];
  private readonly unsent: Key[] = [];
  private isRunning = false;
  private mayHaveNews = false;
  private timer: Timer | undefined;

  constructor(
    private readonly host: DeskHost,
    readonly endpoint: Key,
    readonly tenant: string,
  ) {}

  addPoll(poll: Poll): void {
    this.polls.add(poll);
    this.wake();
  }

  addAck(ack: PendingAck): void {
    this.acks.push(ack);
    this.wake();
  }

  /** Answers it with nothing, as soon as it has had a look. */
  endPoll(poll: Poll): void {
    poll.isOver = true;
    if (poll.hasLooked && !this.serving.has(poll)) this.dropPoll(poll);
  }

  /** Whatever is being leased for it is given back. */
  dropPoll(poll: Poll): void {
    if (this.polls.delete(poll)) poll.resolve([]);
    this.leaveIfEmpty();
  }

  dropAllPolls(): void {
    for (const poll of this.polls) this.dropPoll(poll);
  }

  wake(): void {
    this.mayHaveNews = true;
    if (!this.isRunning) void this.run();
  }

  /** Begins a round. One of `putBack`, `fail` and `answerPolls` ends it. */
  takeCalls(): Calls {
    this.mayHaveNews = false;
    this.serving = new Set(this.polls);
    let [count, receipts] = [0, 0];
    for (const { done, failed } of this.acks) {
      if (receipts >= RECEIPTS_PER_ROUND) break;
      receipts += 1 + done.length + failed.length;
      count++;
    }
    this.servingAcks = this.acks.splice(0, count);
    const asks = [...this.polls].slice(0, ASKS_PER_ROUND);
    return { endpoint: this.endpoint, asks, acks: this.servingAcks, unsent: this.unsent.splice(0), receipts };
  }

  /** What has not been answered waits for another round. */
  putBack(unsent: Key[]): void {
    this.acks.unshift(...this.servingAcks);
    this.mayHaveNews = true;
    this.endRound(unsent);
  }

  fail(error: unknown, unsent: Key[]): void {
    for (const ack of this.servingAcks) ack.reject(error);
    for (const poll of this.serving) this.refuse(poll, error);
    this.endRound(unsent);
  }

  answerAcks(late: Set<PullReceipt>): void {
    for (const ack of this.servingAcks.splice(0)) ack.resolve(late);
  }

  /** There is an answer for each of the part's grants. */
  async answerPolls({ grants, hasMore, refillAt }: EndpointRound, answers: PulledMessage[][]): Promise<void> {
    const { clock } = this.host;
    const polls = [...this.serving];
    const unsent: Key[] = [];
    for (const [at, { lease }] of grants.entries()) {
      const poll = polls[at] as Poll;
      await poll.confirm().catch((error) => this.refuse(poll, error));
      if (this.polls.delete(poll)) poll.resolve(answers[at] as PulledMessage[]);
      else if (lease) unsent.push(lease.key);
    }
    if (hasMore || grants.length === ASKS_PER_ROUND) this.mayHaveNews = true;
    else for (const poll of polls) poll.hasLooked = true;
    clock.cancel(this.timer);
    if (refillAt !== Infinity) this.timer = clock.after(refillAt - clock.now(), () => this.wake());
    this.endRound(unsent);
  }

  private endRound(unsent: Key[]): void {
    const polls = this.serving;
    [this.serving, this.servingAcks] = [new Set(), []];
    this.unsent.push(...unsent);
    for (const poll of polls) if (poll.isOver) this.endPoll(poll);
  }

  private async run(): Promise<void> {
    this.isRunning = true;
    while (this.acks.length + this.unsent.length > 0 || (this.mayHaveNews && this.polls.size > 0))
      await this.host.inTurn(this);
    this.isRunning = false;
    this.leaveIfEmpty();
  }

  private leaveIfEmpty(): void {
    if (this.isRunning || this.polls.size > 0) return;
    this.host.clock.cancel(this.timer);
    this.host.onEmpty(this);
  }

  private refuse(poll: Poll, error: unknown): void {
    if (this.polls.delete(poll)) poll.reject(error);
  }
}
