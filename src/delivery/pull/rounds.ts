import { FairQueue, Limiter } from '../../common/flow/queues.js';
import type { Key } from '../../common/keys.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import type { Desk } from './desk.js';
import type { EndpointRound } from './endpoint-round.js';
import { Handout } from './handout.js';
import type { Pace } from './pace.js';
import { type Calls, type Owners, Round, type Served } from './round.js';

const ENDPOINTS_PER_ROUND = 100;
const RECEIPTS_PER_ROUND = 3000;
/** A shared round that takes longer may be waiting for a lock, and the next begins beside it. */
const LONGEST_ROUND_MS = 100;

interface Entry extends Served {
  desk: Desk;
  calls: Calls;
}

function leasesOf({ grants }: EndpointRound): Key[] {
  return grants.flatMap(({ lease }) => lease?.key ?? []);
}

/**
 * A round costs much the same however many endpoints it has, so all that came during one share the next. If not all
 * fit, tenants take turns. What is large, slow or failing is left over for a round of its own, beside the shared ones.
 */
export class Rounds {
  private readonly waiting = new FairQueue<{ desk: Desk; onServed(served: Served): void }>();
  private readonly shared = new Limiter(2);
  private readonly alone = new Limiter(2);
  private isSharing = false;

  constructor(
    private readonly parts: DeliveryParts,
    private readonly owners: Owners,
    private readonly pace: Pace,
  ) {}

  /** Tells whether anything was leased or settled. Never throws: a failure goes to the calls that it concerns. */
  async serve(desk: Desk): Promise<boolean> {
    const first = await new Promise<Served>((onServed) => {
      this.waiting.push(desk.tenant, { desk, onServed });
      if (!this.isSharing) void this.keepSharing();
    });
    const alone = (): Promise<Served[]> => this.run([{ desk, calls: desk.takeCalls() }], 'wait');
    const rest = first.isLeftOver ? await this.alone.run(alone, desk.tenant) : [];
    return [first, ...rest].some(({ part }) => part?.isFruitful);
  }

  private async keepSharing(): Promise<void> {
    const { clock } = this.parts.platform;
    this.isSharing = true;
    while (!this.waiting.isEmpty) {
      // Calls that came together share a round, and the last round's answers go out first.
      await new Promise<void>((resolve) => clock.soon(resolve));
      await new Promise<void>((beginNext) => void this.shared.run(() => this.share(beginNext)));
    }
    this.isSharing = false;
  }

  private async share(beginNext: () => void): Promise<void> {
    const { clock } = this.parts.platform;
    const taken: (Entry & { onServed(served: Served): void })[] = [];
    for (let receipts = 0; receipts < RECEIPTS_PER_ROUND && taken.length < ENDPOINTS_PER_ROUND; ) {
      const next = this.waiting.shift();
      if (!next) break;
      const calls = next.desk.takeCalls();
      taken.push({ ...next, calls });
      receipts += calls.receipts;
    }
    const timer = clock.after(LONGEST_ROUND_MS, beginNext);
    const served = await this.run(taken, 'skip');
    clock.cancel(timer);
    for (const [at, { onServed }] of taken.entries()) onServed(served[at] as Served);
    beginNext();
  }

  private async run(entries: Entry[], ifLocked: 'wait' | 'skip'): Promise<Served[]> {
    const { parts } = this;
    const { membership } = parts.platform;
    const calls = entries.map((entry) => entry.calls);
    let round: Round | undefined;
    // As the node's own transaction, it is ended by the others if the node freezes with rows locked.
    const served = await membership
      .transaction(membership.id ?? '', (tx) => {
        round = new Round(parts, tx);
        return round.serve(calls, ifLocked, this.owners);
      })
      .catch((refusal: Error) => {
        // One endpoint may be to blame, and should fail alone. And a round of its own assumes nothing.
        const isLeftOver = calls.length > 1 || (ifLocked === 'skip' && round?.wasRefused);
        return calls.map((): Served => ({ refusal, isLeftOver }));
      });
    const answerable: [Desk, EndpointRound][] = [];
    for (const [at, { desk, calls }] of entries.entries()) {
      const { part, refusal, isLeftOver } = served[at] as Served;
      if (part) desk.answerAcks(part.late);
      if (isLeftOver) desk.putBack(part ? [] : calls.unsent);
      else if (part) answerable.push([desk, part]);
      else desk.fail(refusal, []);
    }
    await this.handOut(answerable);
    return served;
  }

  /** Payloads are read and signed after the commit, so that no row is held meanwhile. The smallest answers go first. */
  private async handOut(answerable: [Desk, EndpointRound][]): Promise<void> {
    const handout = new Handout(
      this.parts,
      answerable.map(([, part]) => part),
    );
    const answering: Promise<void>[] = [];
    for (const [desk, part] of answerable.sort(([, one], [, other]) => one.granted.length - other.granted.length)) {
      try {
        const answers = await handout.answersOf(part);
        if (answers.length > 0) this.pace.noteHandout(desk.endpoint, part);
        answering.push(desk.answerPolls(part, answers));
      } catch (error) {
        desk.fail(error, leasesOf(part));
      }
    }
    await Promise.all(answering);
  }
}
