import { account, type StellarRpc, startStellarRpc } from '../../../test/support/stellar-rpc.js';
import { connect } from '../../lib/client.js';
import { verdict } from '../../lib/each-store.js';
import { peakRssMb } from '../../lib/probes.js';
import { catchUp, fillChain } from '../../lib/soroban/catch-up.js';
import { now } from '../../lib/stats.js';
import { choose, type Options, progress, scaled } from '../../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../../lib/table.js';

export const description = 'A Soroban source that watches 1,000,000 wallets: adding them, and catching up';

const ONE_IN = 100;
const PER_CALL = 1000;
const GOALS = { sqlite: 38_000, postgres: 30_000, peakMb: 400 };

/** Gives a paused source that has the whole chain before it, and how many wallets it took a second. */
async function watch(surehook: Surehook, rpc: StellarRpc, wallets: string[]): Promise<{ path: string; rate: number }> {
  const client = connect(surehook);
  const { chain } = rpc;
  const tip = chain.latest;
  try {
    chain.latest = chain.events[0].ledger - 1;
    const source = { rpc_url: rpc.url, wallets_only: true };
    const path = `/soroban/sources/${(await client.json<{ id: string }>('POST', '/soroban/sources', source, 201)).id}`;
    await client.json('PATCH', path, { paused: true });
    const start = now();
    for (let at = 0; at < wallets.length; at += PER_CALL)
      await client.json('POST', `${path}/wallets`, {
        wallets: wallets.slice(at, at + PER_CALL).map((address) => ({ address })),
      });
    return { path, rate: wallets.length / ((now() - start) / 1000) };
  } finally {
    chain.latest = tip;
    client.close();
  }
}

async function rowsFor(store: Store, rpc: StellarRpc, wallets: string[], options: Options): Promise<Row[]> {
  const surehook = await startSurehook(store, { profile: options.profile && `${options.profile}/wallets-${store}` });
  try {
    const adding = await watch(surehook, rpc, wallets);
    const events = { read: rpc.chain.events.length, stored: Math.ceil(rpc.chain.events.length / ONE_IN) };
    const { rate, p99Ms } = await catchUp(surehook, events, (client) =>
      client.json('PATCH', adding.path, { paused: false }),
    );
    const peakMb = peakRssMb(surehook.nodes[0].pid);
    return [
      { figure: 'wallets added/s', measured: figure(adding.rate) },
      {
        figure: 'chain events/s',
        measured: figure(rate),
        goal: `≥ ${figure(GOALS[store])}`,
        verdict: verdict(rate >= GOALS[store]),
      },
      { figure: 'API p99, ms', measured: figure(p99Ms, 1) },
      {
        figure: 'peak MB',
        measured: figure(peakMb),
        goal: `< ${GOALS.peakMb}`,
        verdict: verdict(peakMb < GOALS.peakMb),
      },
    ].map((row) => ({ store, ...row }));
  } finally {
    await surehook.stop();
  }
}

export async function run(options: Options): Promise<void> {
  const rpc = await startStellarRpc();
  // Sorted, as the command sends a file.
  const wallets = Array.from({ length: scaled(1_000_000, options) }, (_, i) => account(`watched ${i}`)).sort();
  const rows: Row[] = [];
  try {
    fillChain(rpc, scaled(400_000, options), (i) =>
      i % ONE_IN === 0 ? wallets[(i * 7919 + i / ONE_IN) % wallets.length] : undefined,
    );
    for (const store of choose(options.targets, STORES)) {
      progress(`watching wallets on ${store}`);
      rows.push(...(await rowsFor(store, rpc, wallets, options)));
    }
  } finally {
    await rpc.stop();
  }
  const sizes = `${figure(wallets.length)} wallets, to which one in ${ONE_IN} of ${figure(rpc.chain.events.length)} transfers goes`;
  console.log(`${describeMachine()}. ${sizes}.\n`);
  printTable(rows);
}
