import { MINUTE } from '../../../common/clock.js';
import type { NewEvent } from '../../../storage/queue/commit.js';
import type { Transaction } from '../../../storage/sql/database.js';
import { Coverage, type Outcome, SpanWriter, scopeOf } from '../coverage/coverage.js';
import { type DeadLetterCause, type Decoded, Decoder } from '../decoding/decoder.js';
import { Descriptions } from '../descriptions/descriptions.js';
import { earliest, endOfLedger, type Position } from '../position.js';
import type { Stretch } from '../rpc/chain.js';
import type { Chains } from '../rpc/chains.js';
import type { RawEvent } from '../rpc/get-events.js';
import { alert } from '../status.js';
import { insertRecords } from '../store/chain-coverage-store.js';
import {
  areAllReplaying,
  deleteChainDeadLetters,
  findDeadEvents,
  insertChainDeadLetters,
  readReplaying,
  updateChainDeadLetters,
} from '../store/chain-dead-letter-store.js';
import { type SourceRow, updateSource } from '../store/source-store.js';
import { WalletFilter } from '../wallets/wallet-filter.js';
import { type Addressed, addressToWallets, MissedWallet, Selection } from '../wallets/watch.js';
import { type Applied, Slicer } from './slicer.js';
import { Outdated, type SourceRun } from './source-run.js';

const LETTERS_AT_ONCE = 100;

interface IngestRules {
  /** Whether the projection gets an event that it lacks even if the source's tenant has had it. */
  project: boolean;
  /** Whether tenants get again what they have had. */
  reprocess?: boolean;
  /** Whether the events are the source's dead letters, and not a stretch of the chain. */
  isReplay?: boolean;
  /** Whether it reads on from the source's cursor. */
  isFollowing?: boolean;
}

function isWanted(item: Decoded): boolean {
  return item.problem !== undefined || item.events.length > 0;
}

function idsOf(items: Decoded[]): string[] {
  return items.map((item) => item.raw.id);
}

/** Stores that everything up to `position` has been dealt with. */
type SavePosition = (tx: Transaction, source: SourceRow, position: Position) => Promise<void>;

/**
 * Applies each chain event once and publishes it once for each tenant, whichever sources come across it. One
 * transaction holds the projection's writes, the published events, the account of both, the dead letters and the position.
 */
export class Ingest {
  readonly descriptions: Descriptions;
  private readonly slicer: Slicer;
  private readonly coverage: Coverage;
  private readonly published: SpanWriter;
  private readonly projected: SpanWriter;
  private readonly filter: WalletFilter | undefined;

  constructor(
    private readonly run: SourceRun,
    chains: Chains,
    private readonly rules: IngestRules,
  ) {
    const { parts, settings } = run;
    // A dead letter was wanted when it came, whatever the contracts and topics are now.
    const scope = { ...scopeOf(settings), ...(rules.isReplay && { contract_ids: null, topics: [] }) };
    if (scope.wallets_only && !rules.isFollowing) scope.pass = parts.platform.keys.next();
    this.filter = scope.wallets_only && !rules.isReplay ? new WalletFilter(run.source.key) : undefined;
    this.descriptions = new Descriptions(run, chains);
    this.slicer = new Slicer(run, new Decoder(run.xdr, run.source, { ...settings, ...scope }, this.descriptions));
    this.coverage = new Coverage(parts, run.xdr);
    this.published = new SpanWriter(parts, { audience: 'tenants', scope }, !rules.isReplay);
    this.projected = new SpanWriter(parts, { audience: 'projection', scope }, !rules.isReplay);
  }

  /** Each stretch must begin where the one before it ended. */
  async store({ events, end }: Pick<Stretch, 'events' | 'end'>, save: SavePosition): Promise<void> {
    this.descriptions.notice(events, end);
    if (!this.filter) return this.storeEach(events, end, save);
    let storedTo = '';
    for (;;) {
      const rest = events.filter((event) => event.id > storedTo);
      const selection = await Selection.of(this.filter, this.run.parts.platform.database, rest);
      try {
        return await this.storeEach(selection.events, end, async (tx, source, position) => {
          await selection.confirm(tx, source);
          await save(tx, source, position);
          tx.afterCommit(() => {
            storedTo = position;
          });
        });
      } catch (error) {
        if (!(error instanceof MissedWallet)) throw error;
      }
    }
  }

  private async storeEach(events: RawEvent[], end: Position, save: SavePosition): Promise<void> {
    await this.descriptions.insistOn(events);
    return this.slicer.inSlices(events, async (tx, source, decoded, offset) => {
      const slice = await this.address(tx, source, decoded);
      const applied = slice.some(isWanted) ? await this.take(tx, source, slice) : undefined;
      if (applied?.problems.size) await this.deadLetter(tx, source, [...applied.problems]);
      const count = (applied?.done ?? slice).length;
      await save(tx, source, offset + count === events.length ? end : (slice[count - 1] as Decoded).raw.id);
      return count;
    });
  }

  /** Tries again the dead letters that are marked for it. One that succeeds is applied, published and removed at once. */
  static async replay(run: SourceRun): Promise<void> {
    for (;;) {
      const marked = await readReplaying(run.parts.platform.database, run.source.key, LETTERS_AT_ONCE);
      const epoch = marked[0]?.epoch;
      if (epoch === undefined) return;
      const letters = marked.filter((letter) => letter.epoch === epoch);
      const events = letters.map((letter) => JSON.parse(letter.raw));
      const chains = run.openChains(earliest(letters.map((letter) => letter.event_id)));
      const ingest = new Ingest(run, chains, { project: true, isReplay: true });
      // The contracts of a chain that has been reset are gone.
      if (epoch === run.source.epoch) await ingest.descriptions.prepare(events);
      await ingest.slicer.inSlices(events, async (tx, source, decoded, offset) => {
        const slice = await ingest.address(tx, source, decoded);
        const own = letters.slice(offset, offset + slice.length);
        if (!(await areAllReplaying(tx, own))) throw new Outdated();
        const { done, problems } = await ingest.take(tx, { ...source, epoch }, slice);
        const mended = own.slice(0, done.length).filter((_, i) => !problems.has(done[i] as Decoded));
        for (const [i, letter] of own.entries()) {
          const problem = problems.get(slice[i] as Decoded);
          const attempt_count = letter.attempt_count + 1;
          if (problem) await updateChainDeadLetters(tx, [letter], { ...problem, attempt_count, replaying: 0 });
        }
        await deleteChainDeadLetters(tx, mended);
        await updateSource(tx, source.key, { dead_letters: source.dead_letters - mended.length });
        return done.length;
      });
    }
  }

  private async address(tx: Transaction, source: SourceRow, slice: Decoded[]): Promise<Addressed[]> {
    return this.run.settings.wallets_only ? addressToWallets(this.run.xdr, tx, source, slice) : slice;
  }

  /** Takes as much of the slice as one transaction has time for. The caller sees to the events that failed. */
  private async take(tx: Transaction, source: SourceRow, slice: Addressed[]): Promise<Applied> {
    const { project, reprocess, isReplay } = this.rules;
    const { projector, publisher, platform } = this.run.parts;
    const decoded = slice.filter((item) => item.events.length > 0);
    const had = await this.coverage.find(tx, source, decoded);
    const dead = isReplay || source.dead_letters === 0 ? undefined : await findDeadEvents(tx, source, idsOf(slice));
    const isDue = (item: Addressed): boolean => {
      const before = had.get(item);
      if (dead?.has(item.raw.id)) return false;
      if (!before || item.problem) return true;
      const owners = item.wallets ? item.events : [source];
      return !before.isApplied && (project || !owners.some(({ tenant }) => before.tenants.has(tenant)));
    };
    const applied = await this.slicer.apply(tx, slice, isDue);

    const taken: Addressed[] = applied.done.filter(isWanted);
    const events: NewEvent[] = [];
    const published: Outcome[] = [];
    const projected: Outcome[] = [];
    for (const item of taken) {
      const { raw, wallets } = item;
      const before = had.get(item);
      const hasFailed = applied.problems.has(item) || dead?.has(raw.id) === true;
      const lacking = before ? item.events.filter((event) => !before.tenants.has(event.tenant)) : item.events;
      if (!hasFailed) events.push(...(reprocess ? item.events : lacking));
      if (!before || lacking.length > 0) published.push({ raw, wallets, isGiven: !hasFailed });
      if (!before?.isApplied) projected.push({ raw, wallets, isGiven: !hasFailed && isDue(item) });
    }
    const refusal = (await publisher.publishEachIn(tx, events)).find((end) => end instanceof Error);
    if (refusal) throw refusal;
    await this.published.write(tx, source, published);
    if (projector) await this.projected.write(tx, source, projected);
    const forgottenTo = endOfLedger(source.records_from - 1);
    const recent = idsOf(taken).filter((id) => id > forgottenTo);
    await insertRecords(tx, source, recent, platform.clock.now());
    return applied;
  }

  private async deadLetter(tx: Transaction, source: SourceRow, failed: [Decoded, DeadLetterCause][]): Promise<void> {
    const { parts } = this.run;
    const { keys, clock } = parts.platform;
    const letters = failed.map(([{ raw }, problem]) => ({
      ...problem,
      ...{ key: keys.next(), source: source.key, epoch: source.epoch, event_id: raw.id },
      ...{ raw: JSON.stringify(raw), attempt_count: 1, replaying: 0 as const },
    }));
    await insertChainDeadLetters(tx, letters);
    await updateSource(tx, source.key, { dead_letters: source.dead_letters + letters.length });
    const [[{ raw }, { reason }]] = failed as [[Decoded, DeadLetterCause]];
    await alert(parts, tx, source, {
      type: 'source.dead_lettered',
      // The error is left out: a projection may have put anything in it.
      data: { message: `has new dead letters, beginning with ${raw.id} (${reason}).`, event_id: raw.id, reason },
      incident: `${source.key}:${Math.floor(clock.now() / MINUTE)}`,
    });
  }
}
