import { setMaxListeners } from 'node:events';
import type { Term } from '../../../cluster/leases.js';
import { SECOND } from '../../../common/clock.js';
import { backoffMs } from '../../../delivery/attempt/backoff.js';
import type { Transaction } from '../../../storage/sql/database.js';
import type { Xdr } from '../../xdr.js';
import { type SourceSettings, settingsOf } from '../fields.js';
import type { SorobanParts } from '../parts.js';
import type { Position } from '../position.js';
import { Chains } from '../rpc/chains.js';
import { addressOf, openAddresses } from '../rpc/rpc-address.js';
import { lockSource, type SourceRow } from '../store/source-store.js';

const LONGEST_BACKOFF_MS = 30 * SECOND;

/** What is stored has changed since it was read. */
export class Outdated extends Error {}

/** The work on one version of one source, by the node that holds its lease. Any change to the source ends it. */
export class SourceRun {
  readonly settings: SourceSettings;
  private readonly ending = new AbortController();
  readonly signal: AbortSignal = this.ending.signal;

  constructor(
    readonly parts: SorobanParts,
    /** As it stood at the start. */
    readonly source: SourceRow,
    readonly xdr: Xdr,
    private readonly term: Term,
  ) {
    this.settings = settingsOf(source);
    setMaxListeners(0, this.signal);
    if (term.signal.aborted) this.end();
    term.signal.addEventListener('abort', () => this.end());
  }

  end(): void {
    this.ending.abort();
  }

  /** `work` gets the source as it stands now, locked. */
  transaction<T>(work: (tx: Transaction, source: SourceRow) => Promise<T>): Promise<T> {
    return this.term.transaction(async (tx) => {
      const source = await lockSource(tx, this.source.key);
      if (source?.version !== this.source.version) throw new Outdated();
      return work(tx, source);
    });
  }

  /** `sealedUrl` stands in for all of the source's RPCs. */
  openChains(position: Position, sealedUrl: string | null = null, isFollowing = false): Chains {
    const { cipher, clock } = this.parts.platform;
    const own = openAddresses(this.source, cipher);
    const addresses = sealedUrl === null ? own : [addressOf(cipher.open(sealedUrl), own)];
    const rpcs = addresses.map((address) => this.parts.connect(address, this.signal));
    const chains = new Chains(rpcs, this.source, position, clock, isFollowing);
    if (sealedUrl !== null) chains.standby = this.openChains(position);
    return chains;
  }

  /** Waits after this many failures in a row, and for as long as the RPC has asked. */
  backOff(failures: number, { heldForMs }: Chains): Promise<void> {
    const { clock, random } = this.parts.platform;
    const base_ms = Math.min(2 * this.settings.poll_interval_ms, SECOND);
    const wait = backoffMs({ base_ms, factor: 2, max_delay_ms: LONGEST_BACKOFF_MS }, failures, random);
    return clock.sleep(Math.max(wait, heldForMs + random() * base_ms), this.signal);
  }
}
