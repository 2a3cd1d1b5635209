import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  createStore,
  type NodeProcess,
  STORES,
  type StoreName,
  spawnNode,
  startNode,
  type TestNode,
  temporaryFolder,
} from '../support/node.js';
import { query } from '../support/postgres.js';
import { contract } from '../support/stellar-rpc.js';
import { addSource, eventsOf, pay, select, sourceAt, startRpc } from './support.js';

const SEED = 20_000;
const LEDGERS = 100;
const EVENTS_PER_LEDGER = 200;
const KILLS = 5;
/** More than one request takes. */
const CONTRACTS = Array.from({ length: 30 }, (_, i) => contract(i));
const LONG = { timeout: 150_000, interval: 50 };

/** Not idempotent, so an event that is applied twice shows. It refuses the amount 1 while `flag` exists. */
const projectionCode = (flag: string) => `
  import { existsSync } from 'node:fs';
  export const setup = (tx) =>
    tx.query('create table if not exists totals (contract text primary key, total integer, count integer)');
  export async function apply(event, tx) {
    const values = tx.dialect === 'postgres' ? '$1, $2' : '?, ?';
    await tx.query(
      'insert into totals values (' + values + ', 1) on conflict (contract) ' +
        'do update set total = totals.total + excluded.total, count = totals.count + 1',
      [event.contract_id, Number(event.amount)],
    );
    if (event.amount === '1' && existsSync(${JSON.stringify(flag)})) throw new Error('refused');
  }`;

const draw = (max: number, numRuns: number, seed: number) =>
  fc.sample(fc.noBias(fc.nat(max)), { seed: SEED + seed, numRuns });

async function killWhileEventsFlow(name: StoreName) {
  const folder = temporaryFolder();
  const [flag, projection] = [join(folder, 'refuse'), join(folder, 'projection.mjs')];
  writeFileSync(flag, '');
  writeFileSync(projection, projectionCode(flag));
  const [rpc, store] = await Promise.all([startRpc(), createStore(name)]);
  const nodes = await Promise.all((name === 'sqlite' ? [1] : [1, 2]).map(() => spawnNode(store, { projection })));
  const { id, path } = await addSource(nodes[0], rpc, { contract_ids: CONTRACTS });
  const status = () => nodes[0].get(path);

  const kinds = CONTRACTS.flatMap((token) => Array.from({ length: 100 }, (_, i) => ({ token, amount: i + 1 })));
  const encoded = kinds.map(({ token, amount }) => pay(amount, token));
  const chain = Array.from({ length: LEDGERS }).flatMap((_, ledger) => {
    const picks = draw(kinds.length - 1, EVENTS_PER_LEDGER, ledger);
    return rpc.chain.closeLedger(picks.map((i) => encoded[i])).map((id, i) => ({ id, ...kinds[picks[i]] }));
  });

  /** In a cluster, every other turn the leader stays alive and only loses its lease, so that two nodes compete. */
  async function disrupt(turn: number) {
    if (!store.databaseUrl) {
      await nodes[0].kill();
      nodes[0] = await spawnNode(store, { projection });
      return;
    }
    const leader = async (node: NodeProcess) =>
      (await node.all('/cluster/nodes')).some((peer) => peer.is_self && peer.leases.includes(`soroban:${id}`));
    if (turn % 2 === 1)
      return void (await query(store.databaseUrl, `delete from surehook.leases where name like '%${id}'`));
    const at = (await leader(nodes[1])) ? 1 : 0;
    const { id: victim } = (await nodes[at].all('/cluster/nodes')).find((peer) => peer.is_self);
    await nodes[at].kill();
    // Spares the test the nine seconds that the lease would last.
    await query(store.databaseUrl, 'update surehook.nodes set expires_at = 0 where id = $1', [victim]);
    nodes[at] = await spawnNode(store, { projection });
  }

  const delays = draw(80, KILLS, -1);
  const reached: number[] = [];
  for (const [turn, step] of draw(12, KILLS, -2).entries()) {
    await expect
      .poll(async () => (await status()).ledger, LONG)
      .toBeGreaterThan(Math.min(1099, 1001 + 15 * turn + step));
    await sleep(delays[turn]);
    reached.push((await status()).ledger);
    await disrupt(turn);
  }
  expect(reached[0]).toBeLessThan(1000 + LEDGERS);
  await expect.poll(status, LONG).toMatchObject({ state: 'live', ledger: 1000 + LEDGERS });
  const refused = chain.filter((event) => event.amount === 1);
  const applied = chain.filter((event) => event.amount !== 1);
  expect(await status()).toMatchObject({ dead_letters: refused.length });

  async function expectStored(node: TestNode, expected: typeof chain) {
    const published = (await eventsOf(node)).map((event) => event.data);
    const totals = await select(node, 'select * from totals');
    expect(published).toHaveLength(expected.length);
    for (const token of CONTRACTS) {
      const own = expected.filter((event) => event.token === token);
      const ids = published.filter((data) => data.contract_id === token).map((data) => data.event_id);
      expect(ids).toEqual(own.map((event) => event.id));
      const total = own.reduce((sum, event) => sum + event.amount, 0);
      expect(totals).toContainEqual({ contract: token, total, count: own.length });
    }
  }

  await nodes[0].post(`${path}/rescan`, { from_ledger: 1001 });
  await disrupt(0);
  await expect.poll(status, LONG).toMatchObject({ rescans: [{ state: 'done' }] });
  await Promise.all(nodes.map((node) => node.kill('SIGTERM')));
  const last = await startNode(store, { projection });
  await expectStored(last, applied);

  rmSync(flag);
  expect(await last.post(`${path}/dlq/replay`)).toEqual({ count: refused.length });
  await sourceAt(last, id).until({ dead_letters: 0 });
  await expectStored(last, [...applied, ...refused]);
}

// The stores run side by side, since each spends much of its time waiting for a disk or a new process.
test('on every store, kills while 20,000 events flow lose and repeat nothing', { timeout: 300_000 }, async () => {
  const runs = await Promise.allSettled(STORES.map(killWhileEventsFlow));
  for (const [i, run] of runs.entries()) {
    if (run.status === 'rejected') throw new Error(`It failed on ${STORES[i]}.`, { cause: run.reason });
  }
});
