import { type StellarRpc, startStellarRpc } from '../../../test/support/stellar-rpc.js';
import { verdict } from '../../lib/each-store.js';
import { measure } from '../../lib/measure.js';
import {
  type CatchUp,
  catchUp,
  EVENTS_PER_LEDGER,
  EXAMPLE_PROJECTION,
  fillChain,
  TOKEN,
} from '../../lib/soroban/catch-up.js';
import { choose, type Options, progress, scaled } from '../../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../../lib/table.js';

export const description = 'A Soroban source catching up: its rate, its memory, and the API meanwhile';

const GOALS = { rate: 10_000, p99Ms: 100, growth: 1.15 };

async function readWhole(surehook: Surehook, rpc: StellarRpc, ledgers: number): Promise<CatchUp> {
  const source = { rpc_url: rpc.url, contract_ids: [TOKEN], start_ledger: rpc.chain.latest - ledgers + 1 };
  const events = ledgers * EVENTS_PER_LEDGER;
  return catchUp(surehook, { read: events, stored: events }, (client) =>
    client.json('POST', '/soroban/sources', source, 201),
  );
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
  const plain = await onNewStore(store, {}, profile, (surehook) => readWhole(surehook, rpc, ledgers));
  const projected = await onNewStore(store, { SUREHOOK_PROJECTION: EXAMPLE_PROJECTION }, undefined, (surehook) =>
    readWhole(surehook, rpc, Math.ceil(ledgers / 5)),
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
