// Asks an RPC which Wasm a contract runs, which it ran before, and for that Wasm itself.

import { hash } from 'node:crypto';
import { z } from 'zod';
import { MIB } from '../../../common/limits.js';
import type { Xdr } from '../../xdr.js';
import { toReadable } from '../decoding/readable.js';
import { endOfLedger, type Position } from '../position.js';
import type { Chains } from '../rpc/chains.js';
import { GetEventsFeed, OutOfRange, type RawEvent } from '../rpc/get-events.js';
import { badAnswer } from '../rpc/rpc-client.js';

/** The hash of a Wasm file, in hex. Null for the built-in asset contract, and for any executable of a later protocol. */
export type Executable = string | null;

export interface Upgrade {
  id: Position;
  from: Executable;
  to: Executable;
}

export interface Instance {
  executable: Executable;
  modifiedAt: number;
}

/** Several times what the public network takes. */
const MOST_ENTRY_BYTES = MIB;
const UPGRADES_PER_PAGE = 200;
/** Over a year of ledgers. */
const MOST_PAGES = 1000;

const answerSchema = z.object({
  entries: z.array(z.object({ key: z.string(), xdr: z.string(), lastModifiedLedgerSeq: z.uint32() })).nullish(),
  latestLedger: z.uint32(),
});

type Entry = NonNullable<z.output<typeof answerSchema>['entries']>[number];

interface EntryData {
  contract_data?: { val: { contract_instance?: { executable: { wasm?: string } } } };
  contract_code?: { code: string };
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Only the network itself emits `system` events. */
export function upgradeIn(xdr: Xdr, { id, type, topic }: RawEvent): Upgrade | undefined {
  if (type !== 'system' || !Array.isArray(topic)) return undefined;
  const [name, ...executables] = topic.slice(0, 3).map((base64) => attempt(() => toReadable(xdr.decode(base64))));
  const [from = null, to = null] = executables.map((each) =>
    Array.isArray(each) && each[0] === 'Wasm' && /^[0-9a-f]{64}$/.test(String(each[1])) ? String(each[1]) : null,
  );
  return name === 'executable_update' ? { id, from, to } : undefined;
}

export class LedgerEntries {
  constructor(
    private readonly xdr: Xdr,
    private readonly chains: Pick<Chains, 'rpc' | 'askAny'>,
  ) {}

  /** As of `latestLedger`, and in the order asked. Undefined for one that is not deployed. */
  async instances(contracts: string[]): Promise<{ found: (Instance | undefined)[]; latestLedger: number }> {
    const key = { key: 'ledger_key_contract_instance', durability: 'persistent' };
    const { entries, latestLedger } = await this.ask(
      contracts.map((contract) => ({ contract_data: { contract, ...key } })),
    );
    const found = entries.map(
      (entry) =>
        entry && {
          executable: this.decode(entry.xdr)?.contract_data?.val.contract_instance?.executable.wasm ?? null,
          modifiedAt: entry.lastModifiedLedgerSeq,
        },
    );
    return { found, latestLedger };
  }

  /** Gives each when it is asked for, since decoding takes a while. Undefined for one that is missing or too large. */
  async *wasm(hashes: string[]): AsyncGenerator<[hash: string, wasm: Buffer | undefined]> {
    const { entries } = await this.ask(hashes.map((hash) => ({ contract_code: { hash } })));
    for (const [i, wanted] of hashes.entries()) {
      const code = entries[i] && this.decode(entries[i].xdr)?.contract_code?.code;
      const wasm = code === undefined ? undefined : Buffer.from(code, 'hex');
      if (wasm && hash('sha256', wasm) !== wanted) throw badAnswer('The RPC gave another Wasm than was asked for.');
      yield [wanted, wasm];
    }
  }

  /** Those after a position, at least up to a ledger, as far as the RPC still holds them. */
  async upgrades(contracts: string[], after: Position, ledger: number): Promise<[contract: string, Upgrade][]> {
    const feed = new GetEventsFeed(this.chains.rpc, 'system');
    const found: [string, Upgrade][] = [];
    for (let pages = 0; after < endOfLedger(ledger); pages++) {
      const page = await feed.read(contracts, after, UPGRADES_PER_PAGE).catch((error) => {
        if (!(error instanceof OutOfRange && error.needed < error.range.oldest)) throw error;
        return { events: [], end: endOfLedger(error.range.oldest) };
      });
      if (page.end <= after || pages === MOST_PAGES) throw badAnswer("The RPC did not list the contracts' upgrades.");
      for (const event of page.events) {
        const upgrade = upgradeIn(this.xdr, event);
        if (upgrade) found.push([event.contractId, upgrade]);
      }
      after = page.end;
    }
    return found;
  }

  private async ask(wanted: object[]): Promise<{ entries: (Entry | undefined)[]; latestLedger: number }> {
    const keys = wanted.map((key) => this.xdr.encode('LedgerKey', key));
    const { entries, latestLedger } = await this.chains.askAny((rpc) =>
      rpc.call('getLedgerEntries', answerSchema, { keys }),
    );
    return { entries: keys.map((key) => entries?.find((entry) => entry.key === key)), latestLedger };
  }

  private decode(base64: string): EntryData | undefined {
    const isTooLarge = Buffer.byteLength(base64, 'base64') > MOST_ENTRY_BYTES;
    return isTooLarge ? undefined : attempt(() => this.xdr.decodeAs<EntryData>('LedgerEntryData', base64));
  }
}
