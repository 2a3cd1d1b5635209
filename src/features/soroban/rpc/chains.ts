import { type Clock, MINUTE, SECOND } from '../../../common/clock.js';
import type { Problem } from '../../../common/errors.js';
import { completedLedger, type Position } from '../position.js';
import type { SourceRow } from '../store/source-store.js';
import { Chain, Lagging, NetworkReset, type Unproven } from './chain.js';
import { type ChainView, OutOfRange } from './get-events.js';
import { type LatestSeen, latestSeenBy } from './identity.js';
import type { Stretch } from './reader.js';
import { type RpcClient, RpcError } from './rpc-client.js';

/** Ledgers close every five seconds. */
const STANDSTILL_MS = 20 * SECOND;
const OLD_TIP_MS = 30 * SECOND;
const COMPARE_EVERY_MS = 30 * SECOND;
/** Servers that are up to date differ by this many ledgers. */
const USUAL_LAG = 2;
/** The first RPC may have the ledgers that a fallback lacks, so it gets this long to come back before they are a gap. */
const WAIT_FOR_FIRST_MS = 5 * MINUTE;

/** Which of a source's RPCs is read, and why each was last passed over. */
export interface RpcStatus {
  in_use: number;
  problems: (Problem | null)[];
  /** It holds only while the cursor is still `to`, since release 0.1.0 moves that alone. */
  unproven?: { after: Position; to: Position };
}

export function rpcStatusOf({ rpc_status }: Pick<SourceRow, 'rpc_status'>): RpcStatus {
  return rpc_status === null ? { in_use: 0, problems: [] } : JSON.parse(rpc_status);
}

/** What is left of the status after a change. Other RPCs read the unproven ledgers again, but other contracts must not. */
export function rpcStatusAfter(source: SourceRow, changed: { rpcs: boolean; contracts: boolean }): string | null {
  const { in_use, problems, unproven } = rpcStatusOf(source);
  const rpcs = changed.rpcs ? { in_use: 0, problems: [] } : { in_use, problems };
  return storedForm({ ...rpcs, unproven: changed.contracts ? undefined : unproven });
}

function storedForm(status: RpcStatus): string | null {
  return status.problems.length > 0 || status.unproven ? JSON.stringify(status) : null;
}

/** One stream from a source's RPCs. It reads the first that answers, has the next ledger and is up to date. */
export class Chains {
  readonly latestSeen: LatestSeen;
  /** Only a follower leaves ledgers unproven, since only it comes back to them. */
  readonly unproven: Unproven = {};
  /** The source's own RPCs, where a rescan reads another. */
  standby: Chains | undefined;
  /** How far the position lay after the oldest ledger of the RPC, at the last read. */
  ledgersToSpare = 0;
  private readonly chains: Chain[];
  private readonly problems: (Problem | null)[];
  private inUse: number;
  /** What the last comparison chose, until the next read. */
  private chosen: number | undefined;
  /** What the RPC in use showed, if it had nothing more. */
  private tip: ChainView | undefined;
  /** These three are by the monotonic clock. */
  private movedAt: number;
  private compareAt = 0;
  private failingSince: number | undefined;

  constructor(
    rpcs: RpcClient[],
    source: SourceRow,
    public position: Position,
    private readonly clock: Clock,
    isFollowing = false,
  ) {
    const latestSeen = latestSeenBy(source);
    this.latestSeen = latestSeen;
    const trust = { clock, latestSeen, unproven: isFollowing ? this.unproven : undefined };
    this.chains = rpcs.map((rpc, i) => new Chain(rpc, source, { ...trust, isFallback: i > 0 }, position));
    const { in_use, problems, unproven } = rpcStatusOf(source);
    if (isFollowing && unproven?.to === position) this.unproven.after = unproven.after;
    this.inUse = in_use < rpcs.length ? in_use : 0;
    this.problems = rpcs.map((_, i) => problems[i] ?? null);
    this.movedAt = clock.monotonic();
  }

  /** The one in use. */
  get rpc(): RpcClient {
    return (this.chains[this.inUse] as Chain).rpc;
  }

  /** How long it is until one of them may be called. */
  get heldForMs(): number {
    return Math.min(...this.chains.map(({ rpc }) => rpc.heldForMs));
  }

  /** As it is stored beside this cursor. */
  statusAt(to = this.position): string | null {
    const { after } = this.unproven;
    const problems = this.chains.length > 1 ? this.problems : [];
    return storedForm({ in_use: this.inUse, problems, unproven: after && after < to ? { after, to } : undefined });
  }

  /** Gives the same again until `advance` is called. Throws `OutOfRange` only where the next ledger is lost. */
  async read(): Promise<Stretch> {
    const first = this.chosen ?? this.inUse;
    this.chosen = undefined;
    const failures: RpcError[] = [];
    for (const index of new Set([first, ...this.chains.keys()])) {
      try {
        return this.accept(index, await (this.chains[index] as Chain).read());
      } catch (error) {
        if (!(error instanceof RpcError)) throw error;
        failures[index] = error;
        this.problems[index] = error.problem;
        // A fallback that still has the chain from before the reset must not hide it.
        if (index === 0 && error instanceof NetworkReset) {
          this.inUse = 0;
          throw error;
        }
      }
    }
    throw this.failureAmong(failures);
  }

  advance(position: Position): void {
    if (position > this.position) this.movedAt = this.clock.monotonic();
    this.position = position;
    for (const { reader } of this.chains) reader.advance(position);
  }

  /** Drops what has been read ahead. */
  forget(): void {
    for (const { reader } of this.chains) reader.forget();
  }

  /** What each of them holds, or why it is not believed. */
  inspect(): Promise<(ChainView | RpcError)[]> {
    return Promise.all(this.chains.map(viewOrFailure));
  }

  /** For what any RPC of the chain can answer: asks the one in use, and if that fails each other that proves its chain. */
  async askAny<T>(ask: (rpc: RpcClient) => Promise<T>): Promise<T> {
    const { rpc } = this;
    const others = [...this.chains, ...(this.standby?.chains ?? [])].filter((chain) => chain.rpc !== rpc);
    try {
      return await ask(rpc);
    } catch (error) {
      for (const other of others) {
        const [outcome] = await Promise.allSettled([other.inspect().then(() => ask(other.rpc))]);
        if (outcome.status === 'fulfilled') return outcome.value;
      }
      throw error;
    }
  }

  private accept(index: number, stretch: Stretch): Stretch {
    this.inUse = index;
    this.problems[index] = null;
    this.failingSince = undefined;
    for (const [i, { reader }] of this.chains.entries()) if (i !== index) reader.forget();
    const view = stretch.views[0] as ChainView;
    this.ledgersToSpare = completedLedger(this.position) - view.oldest;
    this.tip = stretch.isAtTip ? view : undefined;
    const now = this.clock.monotonic();
    const isStill = this.tip !== undefined && stretch.end === this.position && now - this.movedAt > STANDSTILL_MS;
    const isOld = this.clock.now() - (this.tip?.latestClosedAt ?? Infinity) > OLD_TIP_MS;
    if (this.chains.length > 1 && (index > 0 || isStill || isOld) && now >= this.compareAt) {
      this.compareAt = Infinity;
      // Beside the reading, which an RPC that hangs would otherwise hold up each time.
      void this.compare(index, view, isStill ? 0 : USUAL_LAG).finally(() => {
        this.compareAt = this.clock.monotonic() + COMPARE_EVERY_MS;
      });
    }
    return stretch;
  }

  /** Chooses the first that holds the next ledger, and is within `slack` ledgers of the furthest. */
  private async compare(inUse: number, own: ChainView, slack: number): Promise<void> {
    const needed = completedLedger(this.position) + 1;
    const views = await Promise.all(this.chains.map((chain, i) => (i === inUse ? own : viewOrFailure(chain))));
    const furthest = Math.max(
      ...views.map((view) => (view instanceof RpcError || view.oldest > needed ? 0 : view.latest)),
    );
    const failures = views.map((view) => {
      if (view instanceof RpcError) return view;
      if (view.oldest > needed) return new OutOfRange(needed, view);
      return view.latest < furthest - slack ? new Lagging(furthest, view.latest) : undefined;
    });
    for (const [i, failure] of failures.entries()) this.problems[i] = failure?.problem ?? null;
    const best = failures[0] instanceof NetworkReset ? 0 : failures.indexOf(undefined);
    if (best >= 0 && best !== inUse) this.chosen = best;
  }

  private failureAmong(failures: RpcError[]): RpcError {
    this.failingSince ??= this.clock.monotonic();
    const first = failures[0] as RpcError;
    const [longest] = failures
      .filter((failure) => failure instanceof OutOfRange)
      .sort((a, b) => a.range.oldest - b.range.oldest);
    const isLost = first instanceof OutOfRange || this.clock.monotonic() - this.failingSince >= WAIT_FOR_FIRST_MS;
    return (isLost && longest) || first;
  }
}

function viewOrFailure(chain: Chain): Promise<ChainView | RpcError> {
  return chain.inspect().catch((error: RpcError) => error);
}
