import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { account, contract, type StellarRpc, startStellarRpc, transfer } from '../../test/support/stellar-rpc.js';
import { type Client, connect } from '../lib/client.js';
import { verdict } from '../lib/each-store.js';
import { measure } from '../lib/measure.js';
import { rssMb } from '../lib/probes.js';
import { now, percentile } from '../lib/stats.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';

export const description = 'A Soroban source catching up: its rate, its memory, and the API meanwhile';

const EXAMPLE = fileURLToPath(new URL('../../examples/soroban/projection.mjs', import.meta.url));
const TOKEN = contract('token');
const EVENTS_PER_LEDGER = 200;
const WALLETS = 20_000;
const GOALS = { rate: 10_000, p99Ms: 100, growth: 1.15 };

interface CatchUp {
  rate: number;
  p99Ms: number;
  /** The highest resident memory in each half of the run. It rises and falls with garbage collection. */
  earlyMb: number;
  lateMb: number;
}

/** More wallets than a node remembers, so that most addresses have to be decoded. */
function fillChain(rpc: StellarRpc, events: number): void {
  const transfers = Array.from({ length: Math.min(events, WALLETS / 2) }, (_, i) =>
    transfer(TOKEN, account(2 * i), account(2 * i + 1), 1_000_000 + i),
  );
  for (let at = 0; at < events; at += EVENTS_PER_LEDGER) {
    rpc.chain.closeLedger(Array.from({ length: EVENTS_PER_LEDGER }, (_, i) => transfers[(at + i) % transfers.length]));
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
async function catchUp(surehook: Surehook, rpc: StellarRpc, ledgers: number): Promise<CatchUp> {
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
    const source = { rpc_url: rpc.url, contract_ids: [TOKEN], start_ledger: rpc.chain.latest - ledgers + 1 };
    const { id } = await client.json<{ id: string }>('POST', '/soroban/sources', source, 201);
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
    const events = ledgers * EVENTS_PER_LEDGER;
    await countStored(client, events + memory.length);
    const highest = (half: number): number =>
      Math.max(...memory.slice((memory.length * half) / 2, (memory.length * (half + 1)) / 2));
    const rate = events / ((end - start) / 1000);
    return { rate, p99Ms: percentile(latencies, 0.99), earlyMb: highest(0), lateMb: highest(1) };
  } finally {
    client.close();
  }
}

async function onNewStore<T>(
  store: Store,
  env: object,
  profile: string | undefined,
  work: (surehook: Surehook) => Promise<T>,
): Promise<T> {
  const surehook = await startSurehook(store, { env: { ...env }, profile });
  return work(surehook).finally(surehook.stop);
}

async function rowsFor(store: Store, rpc: StellarRpc, options: Options): Promise<Row[]> {
  const ledgers = rpc.chain.events.length / EVENTS_PER_LEDGER;
  const profile = options.profile && `${options.profile}/soroban-${store}`;
  const plain = await onNewStore(store, {}, profile, (surehook) => catchUp(surehook, rpc, ledgers));
  const projected = await onNewStore(store, { SUREHOOK_PROJECTION: EXAMPLE }, undefined, (surehook) =>
    catchUp(surehook, rpc, Math.ceil(ledgers / 30)),
  );
  // Half the `batch` rate can only lower the goal, so it is measured only where that would matter.
  const shape = { tenants: 20, endpoints: 1, publishers: 8, batch: 100 };
  const [batch] =
    plain.rate < GOALS.rate
      ? await onNewStore(store, {}, undefined, (surehook) => measure([surehook], shape, { ...options, rounds: 1 }))
      : [];
  const rateGoal = Math.min(GOALS.rate, (batch?.perSecond.median ?? Infinity) / 2);
  const row = (name: string, measured: string, goal?: string, isMet?: boolean): Row => ({
    ...{ store, figure: name, measured },
    ...(goal && { goal, verdict: verdict(isMet === true) }),
  });
  const memory = `${figure(plain.earlyMb)} → ${figure(plain.lateMb)}`;
  const p99 = (name: string, { p99Ms }: CatchUp): Row =>
    row(name, figure(p99Ms, 1), `< ${GOALS.p99Ms}`, p99Ms < GOALS.p99Ms);
  return [
    row('chain events/s', figure(plain.rate), `≥ ${figure(rateGoal)}`, plain.rate >= rateGoal),
    p99('API p99, ms', plain),
    row('peak MB, first → second half', memory, 'flat, within 15%', plain.lateMb <= plain.earlyMb * GOALS.growth),
    row('with the example projection: chain events/s', figure(projected.rate)),
    p99('with the example projection: API p99, ms', projected),
  ];
}

export async function run(options: Options): Promise<void> {
  const rpc = await startStellarRpc();
  const rows: Row[] = [];
  try {
    fillChain(rpc, scaled(400_000, options));
    for (const store of choose(options.targets, STORES)) {
      progress(`catching up on ${store}`);
      rows.push(...(await rowsFor(store, rpc, options)));
    }
  } finally {
    await rpc.stop();
  }
  console.log(`${describeMachine()}. ${figure(rpc.chain.events.length)} transfers from a stand-in RPC on loopback.\n`);
  printTable(rows);
}
