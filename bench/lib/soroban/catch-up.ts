// A Soroban source that reads a long chain from a stand-in RPC.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { account, contract, type StellarRpc, transfer } from '../../../test/support/stellar-rpc.js';
import { type Client, connect } from '../client.js';
import { rssMb } from '../probes.js';
import { now, percentile } from '../stats.js';
import type { Surehook } from '../surehook.js';

export const EXAMPLE_PROJECTION = fileURLToPath(new URL('../../../examples/soroban/projection.mjs', import.meta.url));
export const TOKEN = contract('token');
export const EVENTS_PER_LEDGER = 200;
const WALLETS = 20_000;

export interface CatchUp {
  rate: number;
  p99Ms: number;
  /** The highest resident memory in each half of the run. It rises and falls with garbage collection. */
  earlyMb: number;
  lateMb: number;
}

/** More wallets than a node remembers, so that most addresses have to be decoded. `payeeAt` may name others. */
export function fillChain(rpc: StellarRpc, events: number, payeeAt?: (index: number) => string | undefined): void {
  const transfers = Array.from({ length: Math.min(events, WALLETS / 2) }, (_, i) =>
    transfer(TOKEN, account(2 * i), account(2 * i + 1), 1_000_000 + i),
  );
  const eventAt = (index: number) => {
    const payee = payeeAt?.(index);
    return payee ? transfer(TOKEN, account(0), payee, index) : transfers[index % transfers.length];
  };
  for (let at = 0; at < events; at += EVENTS_PER_LEDGER) {
    rpc.chain.closeLedger(Array.from({ length: EVENTS_PER_LEDGER }, (_, i) => eventAt(at + i)));
  }
}

async function countStored(client: Client, expected: number): Promise<void> {
  let stored = 0;
  for (let tries = 0; tries < 100 && stored !== expected; tries++) {
    await sleep(100);
    stored = (await client.json<{ totals: { accepted: number } }>('GET', '/stats?range=1h')).totals.accepted;
  }
  if (stored !== expected) throw new Error(`${stored} events were stored, not ${expected}`);
}

/** Meanwhile a publish and a read start every 20 ms, whether or not the last have been answered. */
export async function catchUp(
  surehook: Surehook,
  events: { read: number; stored: number },
  startSource: (client: Client) => Promise<{ id: string }>,
): Promise<CatchUp> {
  const client = connect(surehook);
  const latencies: number[] = [];
  const memory: number[] = [];
  const calls: Promise<unknown>[] = [];
  const timed = async <T>(call: Promise<T>): Promise<T> => {
    const asked = now();
    return call.finally(() => latencies.push(now() - asked));
  };
  try {
    const start = now();
    const { id } = await startSource(client);
    let end: number | undefined;
    const read = async (): Promise<void> => {
      const { state } = await timed(client.json<{ state: string }>('GET', `/soroban/sources/${id}`));
      if (state !== 'catching_up') end ??= now();
    };
    while (end === undefined) {
      calls.push(timed(client.json('POST', '/events', { type: 'order.created', data: {} }, 202)), read());
      // A failure is thrown below.
      for (const call of calls.slice(-2)) call.catch(() => undefined);
      memory.push(rssMb(surehook.nodes[0].pid));
      await sleep(20);
    }
    await Promise.all(calls);
    await countStored(client, events.stored + memory.length);
    const highest = (half: number): number =>
      Math.max(...memory.slice((memory.length * half) / 2, (memory.length * (half + 1)) / 2));
    const rate = events.read / ((end - start) / 1000);
    return { rate, p99Ms: percentile(latencies, 0.99), earlyMb: highest(0), lateMb: highest(1) };
  } finally {
    client.close();
  }
}
