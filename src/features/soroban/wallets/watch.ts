// Which of a stretch's events name a source's wallets, and whose they are.

import { merged } from '../../../common/merged.js';
import type { Session, Transaction } from '../../../storage/sql/database.js';
import type { ScVal, Xdr } from '../../xdr.js';
import type { Decoded } from '../decoding/decoder.js';
import type { RawEvent } from '../rpc/get-events.js';
import type { SourceRow } from '../store/source-store.js';
import { walletsOf } from '../tokens/token.js';
import type { WalletFilter } from './wallet-filter.js';
import { findWallets, tenantOf, type WalletRow, withoutErased } from './wallet-store.js';

/** A decoded event. On a source of wallets, `events` are for the tenants of its `wallets`. */
export interface Addressed extends Decoded {
  wallets?: WalletRow[];
}

/** A wallet has been added that an event names which had been passed over. */
export class MissedWallet extends Error {}

/** It reads the raw event, so that one which cannot be decoded in full still becomes its wallet's dead letter. */
export function addressesIn(xdr: Xdr, { topic, value }: RawEvent): string[] {
  const read = (base64: unknown): ScVal | undefined => {
    try {
      return xdr.decode(base64 as string);
    } catch {
      return undefined;
    }
  };
  return walletsOf(xdr, [topic ?? []].flat().slice(0, 3).map(read), read(value));
}

/** Gives each event to the tenants of the wallets that it names, as they stand under the source's lock. */
export async function addressToWallets(
  xdr: Xdr,
  tx: Transaction,
  source: SourceRow,
  slice: Decoded[],
): Promise<Addressed[]> {
  const named = slice.map((item) => (item.problem || item.events.length > 0 ? addressesIn(xdr, item.raw) : []));
  const watched = await withoutErased(tx, await findWallets(tx, source.key, [...new Set(named.flat())]));
  const byAddress = new Map(watched.map((wallet) => [wallet.address, wallet]));
  return slice.map((item, i) => {
    const wallets = (named[i] as string[]).flatMap((address) => byAddress.get(address) ?? []);
    if (wallets.length === 0) return { raw: item.raw, events: [], topics: [] };
    const [event] = item.events;
    const events = event ? [...new Set(wallets.map(tenantOf))].map((tenant) => ({ ...event, tenant })) : [];
    return merged(item, { wallets, events });
  });
}

/** The events of a stretch that pass the filter. Only they are decoded and taken into transactions. */
export class Selection {
  readonly events: RawEvent[];
  private place: number;

  static async of(filter: WalletFilter, session: Session, all: RawEvent[]): Promise<Selection> {
    if (all.length > 0) await filter.refresh(session);
    return new Selection(filter, all);
  }

  private constructor(
    private readonly filter: WalletFilter,
    private readonly all: RawEvent[],
  ) {
    this.place = filter.place;
    this.events = all.filter((event) => filter.mayWant(event));
  }

  /** Throws `MissedWallet` unless it is still complete, now that `source` is locked. */
  async confirm(tx: Transaction, source: SourceRow): Promise<void> {
    const place = source.wallets_place ?? 0;
    if (place <= this.place || this.all.length === 0) return;
    await this.filter.catchUp(tx);
    if (this.all.filter((event) => this.filter.mayWant(event)).length > this.events.length) throw new MissedWallet();
    // The last wallets to be added may be gone again.
    this.place = this.filter.place = place;
  }
}
