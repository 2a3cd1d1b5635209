import { account, contract, type Interceptor, type StellarRpc, transfer } from '../../test/support/stellar-rpc.js';
import type { Dice } from '../dice.js';
import { NEVER, type Offer } from '../history.js';
import { waitUntil } from '../wait.js';
import type { Api } from './api.js';

const CONTRACTS = [0, 1, 2, 3].map(contract);

/** Token transfers on the stand-in chain, and the source that follows them. */
export class Chain {
  /** Answers in the RPC's place. */
  fault: Interceptor | undefined;
  /** The first events of bursts that no node has fetched yet. */
  private readonly unfetched = new Set<string>();
  private sourceId = '';

  constructor(
    private readonly api: Api,
    private readonly rpc: StellarRpc,
    private readonly offers: Offer[],
    private readonly dice: Dice,
  ) {}

  async setUp(): Promise<void> {
    this.rpc.intercept = (call, response, body, pass) => {
      if (this.fault) return this.fault(call, response, body, pass);
      for (const tag of this.unfetched) if (body.includes(tag)) this.unfetched.delete(tag);
      return pass();
    };
    const { url, chain } = this.rpc;
    const fields = { tenant: 'chain', contract_ids: CONTRACTS, start_ledger: chain.latest, poll_interval_ms: 200 };
    this.sourceId = (await this.api.must('POST', '/soroban/sources', { ...fields, rpc_url: url })).id;
  }

  /** Gives the ids of the transfers. */
  closeLedger(transfers: number): string[] {
    const events = Array.from({ length: transfers }, () =>
      transfer(this.dice.pick(CONTRACTS), account('ann'), account('bob'), this.dice.between(1, 1000)),
    );
    const tags = this.rpc.chain.closeLedger(events);
    for (const [index, tag] of tags.entries()) {
      const event = { tenant: 'chain', type: 'soroban.transfer', line: events[index].contractId };
      this.offers.push({ ...event, tag, origin: 'chain', outcome: 'accepted', askedAt: Date.now(), routedBy: NEVER });
    }
    return tags;
  }

  /** Closes a large ledger, and returns as a node fetches it, or after 2 s if none does. */
  async burst(): Promise<void> {
    const [first] = this.closeLedger(100);
    this.unfetched.add(first);
    await waitUntil(() => !this.unfetched.has(first), 2000, 2);
  }

  async isRead(): Promise<boolean> {
    return (await this.api.must('GET', `/soroban/sources/${this.sourceId}`)).ledger === this.rpc.chain.latest;
  }
}
