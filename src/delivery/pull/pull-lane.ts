import { SECOND, type Timer } from '../../common/clock.js';
import type { Key } from '../../common/keys.js';
import type { Endpoint } from '../../endpoints/endpoint.js';
import type { Message } from '../../events/message.js';
import type { TakenLane } from '../../storage/queue/lane-store.js';
import { WakeReason } from '../../storage/sql/schema.js';
import type { LaneContext, OwnedLane, Tenure } from '../lane/lane-context.js';
import { takesDeliveries } from '../recovery/dead-letters.js';
import { attentionAt } from './endpoint-round.js';
import { Leases } from './leases.js';
import { PullHealth } from './pull-health.js';
import { Round } from './round.js';

/** A longer wait is made in steps, which follow the clock if it is set. */
const LONGEST_TIMER_MS = 10 * SECOND;

/**
 * A lane with no sender. It holds no deliveries, and does only what must happen while nobody pulls: it ends leases that
 * have run out, notices that the consumer has gone, and ends what is pending when the endpoint is disabled or deleted.
 */
export class PullLane implements OwnedLane {
  readonly takenAt: number;
  readonly lastActiveAt: number;
  tenure: Tenure = 'owned';
  private isAttending = false;
  private handovers = 0;
  private hasNews = false;
  /** When it counts as failing if deliveries wait, as far as is known. Later pulls only put that off. */
  private absentAt = 0;
  private nextAt = Infinity;
  /** When `nextAt` was worked out. */
  private plannedAt = 0;
  private wakeReason: WakeReason = WakeReason.work;
  private timer: Timer | undefined;

  constructor(
    private readonly context: LaneContext,
    private readonly node: string,
    public endpoint: Endpoint,
  ) {
    this.takenAt = context.platform.clock.now();
    this.lastActiveAt = this.takenAt;
  }

  get isQuiet(): boolean {
    return !this.isAttending && this.handovers === 0;
  }

  dueAt(now: number): number | null {
    return this.nextAt === Infinity ? null : Math.max(now, this.nextAt);
  }

  catchUp(row: TakenLane): void {
    const { context, endpoint } = this;
    const now = context.platform.clock.now();
    const hasPending = row.first_fresh !== null || row.next_retry_at !== null;
    const mustClose = row.circuit_opened_at !== null && !endpoint.settings.circuit_breaker;
    const health = new PullHealth(context, endpoint, row);
    this.absentAt = health.absentAt;
    this.wakeReason = Math.max(this.wakeReason, row.wakeReason) as WakeReason;
    if (row.wakeReason > WakeReason.work || mustClose || row.first_cancellation || !takesDeliveries(endpoint.status))
      this.plan(now);
    else this.plan(attentionAt(new Leases(row.pull_leases, now), health, hasPending));
  }

  /** Every change of an endpoint also wakes its lane. */
  update(endpoint: Endpoint): void {
    if (endpoint.row.version > this.endpoint.row.version) this.endpoint = endpoint;
  }

  noteDoubt(): void {
    this.plan(0);
  }

  letGo(tenure: Exclude<Tenure, 'owned'>): void {
    if (this.tenure !== 'abandoned') this.tenure = tenure;
    this.advance();
  }

  /** This spares each commit a wake-up. */
  expectHandover(): boolean {
    if (this.tenure === 'owned') this.handovers++;
    return this.tenure === 'owned';
  }

  offer(event: Key, message: () => Message, orderingKey: string | null): void {
    this.hasNews = true;
    if (orderingKey === null) this.context.recentMessages.offer(this.endpoint.key, event, message);
  }

  handoverEnded(): void {
    const { hasNews, endpoint } = this;
    this.handovers--;
    this.hasNews = false;
    // For the long polls of every node.
    if (hasNews) this.context.platform.hints.announce('work', [endpoint.key]);
    const at = !hasNews ? Infinity : takesDeliveries(endpoint.status) ? this.absentAt : 0;
    if (at < this.nextAt || this.tenure !== 'owned') this.plan(at);
  }

  wake(): void {}

  oldestDueAt(): number {
    return Infinity;
  }

  private plan(at: number): void {
    this.nextAt = Math.min(this.nextAt, at);
    this.plannedAt = Math.max(this.plannedAt, this.context.platform.clock.now());
    this.advance();
  }

  private advance(): void {
    const { clock } = this.context.platform;
    const now = clock.now();
    clock.cancel(this.timer);
    if (this.isAttending) return;
    if (this.tenure !== 'owned') this.context.onQuiet();
    else if (this.nextAt <= now || now < this.plannedAt - SECOND) void this.attend();
    else if (this.nextAt !== Infinity)
      this.timer = clock.after(Math.min(this.nextAt - now, LONGEST_TIMER_MS), () => this.advance());
  }

  private async attend(): Promise<void> {
    const { context, wakeReason } = this;
    const { platform, queries, registry } = context;
    const { key, tenant } = this.endpoint;
    [this.isAttending, this.nextAt, this.plannedAt, this.wakeReason] = [true, Infinity, 0, WakeReason.work];
    let nextAt = 0;
    try {
      const attend = () =>
        platform.membership.transaction(this.node, async (tx): Promise<[number, boolean]> => {
          const attended = await new Round(context, tx).attend(key, wakeReason);
          if (!attended) return [Infinity, false];
          const { part, nextAt } = attended;
          tx.afterCommit(() => {
            this.absentAt = part.health.absentAt;
          });
          return [nextAt, part.health.abandonedAt <= part.now];
        });
      const [at, isAbandoned] = await queries.run(attend, tenant);
      if (isAbandoned) await registry.delete(key, 'operator');
      nextAt = at;
    } catch (error) {
      this.wakeReason = Math.max(this.wakeReason, wakeReason) as WakeReason;
      await context.pauseAfter(error);
    }
    this.isAttending = false;
    this.plan(nextAt);
  }
}
