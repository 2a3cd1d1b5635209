import { conflict, type FieldProblem, fieldsError, invalid, notFound, problem } from '../../../common/errors.js';
import type { Key } from '../../../common/keys.js';
import { merged } from '../../../common/merged.js';
import { takePlace } from '../../../storage/queue/delivery-store.js';
import { type Keep, keeping, type Transaction } from '../../../storage/sql/database.js';
import { loadXdr } from '../../xdr.js';
import type { SorobanParts } from '../parts.js';
import { findSource, lockSource, type SourceRow, updateSource } from '../store/source-store.js';
import { fingerprintOf, MOST_WALLETS, whyNoAddress } from './address.js';
import * as store from './wallet-store.js';

const MOST_PROBLEMS = 20;

export interface NewWallet {
  address: string;
  tenant?: string | null;
}

export interface Additions {
  added: number;
  moved: number;
  unchanged: number;
  wallets: number;
}

export interface WalletQuery {
  address?: string;
  tenant?: string;
  before?: store.WalletPlace;
}

type Checked = Pick<store.WalletRow, 'address' | 'tenant' | 'fingerprint'>;

/** Gives each address once, or throws a 400 that names the places of the wrong ones. */
async function check(wallets: NewWallet[]): Promise<Checked[]> {
  const xdr = await loadXdr();
  const checked = new Map<string, Checked>();
  const problems: FieldProblem[] = [];
  for (const [i, { address, tenant: given = null }] of wallets.entries()) {
    const tenant = given === address ? null : given;
    const fingerprint = fingerprintOf(address, xdr);
    const earlier = checked.get(address);
    if (fingerprint === undefined) problems.push({ field: `wallets.${i}.address`, ...whyNoAddress(address) });
    else if (!earlier) checked.set(address, { address, tenant, fingerprint });
    else if (earlier.tenant !== tenant) {
      const why = problem('wallet_repeated', 'stands earlier in the list with another tenant. A wallet has one.');
      problems.push({ field: `wallets.${i}.address`, ...why });
    }
    if (problems.length === MOST_PROBLEMS) break;
  }
  if (problems.length > 0) throw fieldsError('invalid_request', problems);
  return [...checked.values()];
}

async function checkAddress(address: string): Promise<void> {
  if (fingerprintOf(address, await loadXdr()) === undefined) throw invalid('address', whyNoAddress(address));
}

/** Gives how many wallets it has. */
function countOf(source: SourceRow | undefined): number {
  if (!source || source.state === 'deleted') throw notFound('source');
  if (source.wallets !== null) return source.wallets;
  throw conflict('source_not_for_wallets', 'This source watches no wallets. Create one with "wallets_only": true.');
}

function newestFirst(one: store.WalletPlace, other: store.WalletPlace): number {
  return other.place - one.place || Number(other.address > one.address) - Number(other.address < one.address);
}

/**
 * Adds, lists and removes a source's wallets. A change holds the lock under which the source stores each stretch of
 * the chain, so it counts from the source's cursor on, whichever node reads, and interrupts nothing.
 */
export class Wallets {
  constructor(private readonly parts: SorobanParts) {}

  async add(key: Key, wallets: NewWallet[], keep?: Keep<Additions>): Promise<Additions> {
    const checked = await check(wallets);
    return this.parts.platform.database.transaction(keeping(keep, (tx) => this.put(tx, key, checked)));
  }

  async list(key: Key, { address, tenant, before }: WalletQuery, limit: number): Promise<store.WalletRow[]> {
    const { database } = this.parts.platform;
    countOf(await findSource(database, key));
    if (address !== undefined) await checkAddress(address);
    const listed = address === undefined ? await store.listWallets(database, key, { tenant, before }, limit) : [];
    // A wallet that was given no tenant is its own.
    const exact = await store.findWallets(database, key, [address ?? tenant ?? []].flat());
    return [...listed, ...exact]
      .filter((wallet) => (tenant ?? store.tenantOf(wallet)) === store.tenantOf(wallet))
      .filter((wallet) => !before || newestFirst(before, wallet) < 0)
      .sort(newestFirst)
      .slice(0, limit);
  }

  async remove(key: Key, address: string): Promise<void> {
    await checkAddress(address);
    await this.parts.platform.database.transaction(async (tx) => {
      countOf(await lockSource(tx, key));
      if ((await store.deleteWallets(tx, key, [address])) === 0) throw notFound('wallet');
    });
  }

  private async put(tx: Transaction, source: Key, checked: Checked[]): Promise<Additions> {
    const count = countOf(await lockSource(tx, source));
    const addresses = checked.map((wallet) => wallet.address);
    const stored = await store.findWallets(tx, source, addresses);
    const wallets = count + checked.length - stored.length;
    if (wallets > MOST_WALLETS) {
      const message = `A source watches ${MOST_WALLETS} wallets at most. Remove some, or create another source.`;
      throw conflict('too_many_wallets', message, { max: MOST_WALLETS });
    }
    const tenants = new Map((await store.withoutErased(tx, stored)).map((wallet) => [wallet.address, wallet.tenant]));
    const changed = checked.filter((wallet) => tenants.get(wallet.address) !== wallet.tenant);
    if (changed.length > 0) {
      const shared = { source, place: await takePlace(tx), added_at: this.parts.platform.clock.now() };
      const rows = changed.map((wallet) => merged(wallet, shared));
      await store.putWallets(tx, rows);
      await updateSource(tx, source, { wallets, wallets_place: shared.place });
    }
    const [added, unchanged] = [checked.length - tenants.size, checked.length - changed.length];
    return { added, moved: changed.length - added, unchanged, wallets };
  }
}

/** One step of an erasure: the tenant's wallets, and then what they have had. True if more may be left. */
export async function eraseWallets(tx: Transaction, tenant: string, before: number, limit: number): Promise<boolean> {
  const [first] = await store.findWalletsOf(tx, tenant, before, 1);
  if (!first) return (await store.deleteWalletSpansOf(tx, tenant, before, limit)) === limit;
  await lockSource(tx, first.source);
  // Read under the lock, since one that has been given to another tenant meanwhile must stay.
  const own = (await store.findWalletsOf(tx, tenant, before, limit)).filter(({ source }) => source === first.source);
  const addresses = own.map((wallet) => wallet.address);
  await store.deleteWallets(tx, first.source, addresses);
  return true;
}

/** One step of clearing a deleted source, which is locked. True if more may be left. */
export async function clearWallets(tx: Transaction, source: SourceRow, limit: number): Promise<boolean> {
  if (!source.wallets) return false;
  const addresses = (await store.listWallets(tx, source.key, {}, limit)).map((wallet) => wallet.address);
  return (await store.deleteWallets(tx, source.key, addresses)) > 0;
}
