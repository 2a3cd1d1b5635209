import { LRUCache } from 'lru-cache';
import { HOUR, SECOND } from '../../../common/clock.js';
import { type Problem, problem } from '../../../common/errors.js';
import type { Xdr } from '../../xdr.js';
import type { SourceSettings } from '../fields.js';
import type { SorobanParts } from '../parts.js';
import { ledgerOf, type Position } from '../position.js';
import { Lagging } from '../rpc/chain.js';
import type { Chains } from '../rpc/chains.js';
import type { RawEvent } from '../rpc/get-events.js';
import { RpcError } from '../rpc/rpc-client.js';
import type { SourceRow } from '../store/source-store.js';
import { type Description, NO_DESCRIPTION, readDescription } from './description.js';
import { type Executable, LedgerEntries, type Upgrade, upgradeIn } from './ledger-entries.js';
import { KEYS_AT_ONCE, Lookups } from './lookups.js';
import { namingOf } from './naming.js';

/** Beside those of `contract_ids`. */
const CONTRACTS_REMEMBERED = 10_000;
const MOST_UPGRADES = 100;
const OPERATION_DIGITS = 19;
/** Far less than an RPC keeps ledgers for. */
const LONGEST_HOLD_MS = HOUR;
/** About ten minutes. Any closer to the RPC's oldest ledger, a hold could cost events and not only their names. */
const LEDGERS_TO_SPARE = 120;

/** Events are held until they can be named. */
export class NamesAwaited extends RpcError {
  constructor(failure: Problem | null) {
    const error = failure?.message ?? 'The RPC is slow to answer.';
    const message = `Events wait for their names, which come from getLedgerEntries, for an hour at most. ${error}`;
    super(problem('names_awaited', message, { error }));
  }
}

/** Which Wasm a contract runs at each position from the reader's on. */
interface History {
  /** As the RPC last showed it. Undefined until then. */
  current?: Executable;
  upgrades: Upgrade[];
  /** The ledger at which it was not deployed yet. */
  absentAt?: number;
}

interface Context {
  parts: SorobanParts;
  xdr: Xdr;
  source: SourceRow;
  settings: SourceSettings;
  signal: AbortSignal;
}

function executablesAt({ current, upgrades }: History, id: Position): Executable[] {
  if (current === undefined) return [];
  const last = upgrades.findLast((upgrade) => upgrade.id < id);
  if (!last) return [upgrades[0] ? upgrades[0].from : current];
  // The old code runs on until the call that upgraded it returns.
  return id.startsWith(last.id.slice(0, OPERATION_DIGITS)) ? [last.from, last.to] : [last.to];
}

function addUpgrade(history: History, upgrade: Upgrade): void {
  const others = history.upgrades.filter(({ id }) => id !== upgrade.id);
  history.upgrades = [...others, upgrade].sort((a, b) => (a.id < b.id ? -1 : 1));
  const dropped = history.upgrades.splice(0, Math.max(0, history.upgrades.length - MOST_UPGRADES));
  if (dropped.length > 0) history.upgrades[0] = { ...(history.upgrades[0] as Upgrade), from: null };
}

/** For one pass over the chain: what described each event when it was emitted. */
export class Descriptions {
  /** Rises whenever more is known. */
  revision = 0;
  private readonly histories: LRUCache<string, History>;
  /** Wasm that the RPC does not have. Another may, so the node's cache is not told. */
  private readonly missing = new LRUCache<string, true>({ max: MOST_UPGRADES });
  private readonly lookups: Lookups;
  /** No upgrade after this has been passed over. */
  private noticedTo: Position;
  /** One of `contract_ids` has had a description, so filters and a projection may count on `fields`. */
  private isReliedOn: boolean;
  /** By the monotonic clock. */
  private heldSince: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly chains: Chains,
  ) {
    const { parts, settings, signal } = context;
    const maxSize = settings.contract_ids.length + CONTRACTS_REMEMBERED;
    this.histories = new LRUCache({ maxSize, sizeCalculation: () => 1 });
    this.lookups = new Lookups(parts.platform.clock, signal, Math.min(settings.poll_interval_ms, SECOND));
    this.noticedTo = chains.position;
    this.isReliedOn = settings.contract_ids.length > 0 && namingOf(context.source).described > 0;
  }

  get failure(): Problem | null {
    return this.lookups.failure;
  }

  /** Call it with all of every stretch, before any of its events is decoded. */
  notice(events: RawEvent[], end: Position): void {
    this.noticedTo = end;
    for (const event of events) {
      const history = event.type === 'system' ? this.histories.peek(event.contractId) : undefined;
      const upgrade = history && upgradeIn(this.context.xdr, event);
      if (!upgrade) continue;
      addUpgrade(history, upgrade);
      this.revision++;
    }
  }

  /** Fetches what these events need. It waits some seconds at most, and never throws. Gives whether it has all. */
  async prepare(events: RawEvent[]): Promise<boolean> {
    const lastOf = new Map<string, Position>();
    for (const { contractId, id } of events) if (contractId !== '') lastOf.set(contractId, id);
    const isUnknown = (contract: string): boolean => {
      const history = this.histories.get(contract);
      return (
        history?.current === undefined || ledgerOf(lastOf.get(contract) as Position) > (history.absentAt ?? Infinity)
      );
    };
    const unknown = (): string[] => [...lastOf.keys()].filter(isUnknown);
    // The first round may only have joined a lookup from before the contract was deployed.
    for (let round = 0; round < 2; round++) await this.lookups.ensure(unknown(), (some) => this.lookUp(some, true));
    const hashes = [...new Set(events.flatMap((event) => this.executablesOf(event.contractId, event.id)))];
    await this.load(hashes);
    this.isReliedOn ||= this.context.settings.contract_ids.length > 0 && hashes.some((hash) => this.describedBy(hash));
    return unknown().length === 0 && this.lacking(hashes).length === 0;
  }

  /** As `prepare`, but where names are relied on it throws `NamesAwaited`, as long as that loses no ledger. */
  async insistOn(events: RawEvent[]): Promise<void> {
    const { parts, signal } = this.context;
    const { clock } = parts.platform;
    while (!(await this.prepare(events))) {
      if (!this.isReliedOn || !(this.failure || this.lookups.isBusy)) return;
      this.heldSince ??= clock.monotonic();
      if (clock.monotonic() - this.heldSince >= LONGEST_HOLD_MS) return;
      if (this.chains.ledgersToSpare > LEDGERS_TO_SPARE) {
        // The caller's backoff sets the pace, and its next read shows how the RPCs are doing by then.
        this.lookups.endRest();
        this.chains.forget();
        throw new NamesAwaited(this.failure);
      }
      if (this.failure) return;
      await clock.sleep(SECOND, signal);
      signal.throwIfAborted();
    }
    if (!this.failure) this.heldSince = undefined;
  }

  /** As `prepare`, for contracts that may have no events yet. True once all are known. */
  async learn(contracts: string[]): Promise<boolean> {
    const isUnknown = (contract: string): boolean => this.histories.get(contract)?.current === undefined;
    let isComplete = true;
    // A few at a time, so that events never queue behind thousands.
    for (let i = 0; i < contracts.length; i += KEYS_AT_ONCE) {
      const batch = contracts.slice(i, i + KEYS_AT_ONCE);
      await this.lookups.ensure(batch.filter(isUnknown), (some) => this.lookUp(some, false));
      const hashes = batch.map((contract) => this.latestOf(contract));
      await this.load(hashes);
      isComplete &&= !batch.some(isUnknown) && this.lacking(hashes).length === 0;
    }
    return isComplete;
  }

  /** One at most, except within the operation that upgrades the contract. */
  of({ contractId, id }: RawEvent): Description[] {
    return this.executablesOf(contractId, id).flatMap((hash) => this.describedBy(hash) ?? []);
  }

  /** What the contract runs now, as far as is known. */
  latestOf(contract: string): Executable {
    const history = this.histories.peek(contract);
    const last = history?.upgrades.at(-1);
    return last ? last.to : (history?.current ?? null);
  }

  describedBy(hash: Executable): Description | undefined {
    const description = hash === null ? undefined : this.context.parts.described.get(hash);
    return description === NO_DESCRIPTION ? undefined : description;
  }

  private executablesOf(contract: string, id: Position): Executable[] {
    const history = this.histories.peek(contract);
    return history ? executablesAt(history, id) : [];
  }

  private lacking(hashes: Executable[]): string[] {
    const { described } = this.context.parts;
    return [...new Set(hashes)].flatMap((hash) =>
      hash === null || described.get(hash) || this.missing.has(hash) ? [] : hash,
    );
  }

  private load(hashes: Executable[]): Promise<void> {
    const { parts, xdr } = this.context;
    return this.lookups.ensure(this.lacking(hashes), async (some) => {
      for await (const [hash, wasm] of new LedgerEntries(xdr, this.chains).wasm(some)) {
        if (wasm) parts.described.set(hash, readDescription(xdr, wasm));
        else this.missing.set(hash, true);
        this.revision++;
        await parts.platform.pacer.next();
      }
    });
  }

  /** One that has emitted an event and is not deployed is a classic asset. */
  private async lookUp(contracts: string[], haveEmitted: boolean): Promise<void> {
    const { position } = this.chains;
    const needed = ledgerOf(this.noticedTo);
    const histories = new Map(contracts.map((each) => [each, this.histories.get(each) ?? { upgrades: [] }]));
    // From here on, `notice` keeps their upgrades.
    for (const [contract, history] of histories) this.histories.set(contract, history);
    const entries = new LedgerEntries(this.context.xdr, this.chains);
    const { found, latestLedger } = await entries.instances(contracts);
    if (latestLedger < needed) throw new Lagging(needed, latestLedger);

    // The reader may be days behind, and the Wasm of today would then name the wrong things.
    const modifiedAt = found.map((instance) => (instance?.executable ? instance.modifiedAt : 0));
    const changed = contracts.filter((_, i) => (modifiedAt[i] as number) >= Math.max(ledgerOf(position), 1));
    const upgrades = changed.length > 0 ? await entries.upgrades(changed, position, Math.max(...modifiedAt)) : [];
    for (const [contract, upgrade] of upgrades) addUpgrade(histories.get(contract) as History, upgrade);
    for (const [i, history] of [...histories.values()].entries()) {
      history.current = found[i]?.executable ?? null;
      history.absentAt = found[i] || haveEmitted ? undefined : latestLedger;
    }
    this.revision++;
  }
}
