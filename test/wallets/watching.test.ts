import { describe, expect, test, vi } from 'vitest';
import { tableName } from '../../src/storage/sql/database.js';
import { finished, rowsOf, tablesHolding } from '../access/support.js';
import { ANN, addSource, BOB, eventsOf, pay, select, startRpc, TOKEN } from '../soroban/support.js';
import { STORES, type StoreName, startNode } from '../support/node.js';
import { account, claimableBalance, contract, i128, scVal, transfer, UNKNOWN_VALUE } from '../support/stellar-rpc.js';
import { addWalletSource, EXCHANGE, EXCHANGE_0, idsByTenant, TESTNET_XLM, tokenEvent, withMemo } from './support.js';

const CAT = account('cat');
const accounts = (count: number, name = 'many') => Array.from({ length: count }, (_, i) => account(`${name}${i}`));

async function start(store: StoreName, fields: object = {}, settings = {}) {
  const [rpc, node] = await Promise.all([startRpc(), startNode(store, settings)]);
  return { rpc, chain: rpc.chain, node, source: await addWalletSource(node, rpc, fields) };
}

describe.each(STORES)('on %s', (store) => {
  test("whatever moves a wallet's funds goes once to its tenant, and nothing else is stored", async () => {
    const { node, chain, source } = await start(store);
    const vault = contract('vault');
    await source.watch(ANN, [BOB, 'bob'], [vault, 'bob'], [EXCHANGE, 'exchange'], [EXCHANGE_0, 'customer']);
    const lumens = (name: string, parties: string[], value = i128(1)) =>
      tokenEvent(TESTNET_XLM, name, parties, name === 'fee' ? undefined : 'native', value);
    const expected: [ReturnType<typeof lumens>, string[]][] = [
      [lumens('transfer', [ANN, BOB]), [ANN, 'bob']],
      [lumens('transfer', [ANN, ANN]), [ANN]],
      [lumens('transfer', [BOB, vault]), ['bob']],
      [lumens('transfer', [claimableBalance(1), ANN]), [ANN]],
      [tokenEvent(contract('any'), 'transfer', [CAT, BOB]), ['bob']],
      [lumens('mint', [ANN]), [ANN]],
      [lumens('mint', [ANN, BOB]), ['bob']],
      [lumens('burn', [ANN]), [ANN]],
      [lumens('clawback', [BOB]), ['bob']],
      [Object.assign(lumens('fee', [ANN]), { inSuccessfulContractCall: false }), [ANN]],
      [lumens('fee', [ANN], i128(-1)), [ANN]],
      [lumens('transfer', [CAT, EXCHANGE], withMemo({ u64: '0' })), ['exchange', 'customer']],
      [tokenEvent(TOKEN, 'transfer', [EXCHANGE_0, CAT]), ['exchange', 'customer']],
      [lumens('transfer', [CAT, EXCHANGE], withMemo({ u64: '1' })), ['exchange']],
      [lumens('transfer', [CAT, EXCHANGE], withMemo({ string: '0' })), ['exchange']],
      [lumens('transfer', [EXCHANGE, CAT], withMemo({ u64: '0' })), ['exchange']],
      [lumens('transfer', [CAT, account('dan')]), []],
      [Object.assign(lumens('transfer', [ANN, BOB]), { inSuccessfulContractCall: false }), []],
      [lumens('approve', [ANN, BOB], scVal({ vec: [{ i128: '5' }, { u32: 9 }] })), []],
      [tokenEvent(TOKEN, 'swap', [ANN, BOB]), []],
      [tokenEvent(TOKEN, 'swap', [ANN], undefined, UNKNOWN_VALUE), []],
      [lumens('transfer', [CAT, CAT], UNKNOWN_VALUE), []],
    ];
    const ids = chain.closeLedger(expected.map(([event]) => event));
    const [unreadable] = chain.closeLedger([lumens('transfer', [CAT, ANN], UNKNOWN_VALUE)]);
    await source.caughtUp();
    await source.rescan({ from_ledger: 1000 });
    const of = (tenant: string) => [tenant, ids.filter((_, i) => expected[i][1].includes(tenant))];
    expect(await idsByTenant(node)).toEqual(Object.fromEntries([ANN, 'bob', 'exchange', 'customer'].map(of)));
    expect((await eventsOf(node, ANN))[0].data.token).toMatchObject({ from: ANN, to: BOB, asset: 'native' });
    expect(await source.deadLetters()).toMatchObject([{ event_id: unreadable }]);
    expect(await rowsOf(node, 'soroban_records')).toHaveLength(17);
  });

  test('a wallet that is added while a stretch is on its way into the store gets that stretch', async () => {
    const { node, chain, source } = await start(store, { contract_ids: [TOKEN] });
    await source.watch(ANN);
    await source.caughtUp();
    const { database } = node.engine.services.platform;
    const transaction = database.transaction.bind(database);
    // The filter has been read by the time that the source asks for its lock.
    const spy = vi.spyOn(database, 'transaction').mockImplementation(async (work) => {
      if (new Error().stack?.includes('Slicer.inSlices')) {
        spy.mockRestore();
        await source.watch(CAT);
      }
      return transaction(work);
    });
    const ids = chain.closeLedger([transfer(TOKEN, BOB, CAT, 1), pay(), pay(1, contract('other'))]);
    expect(await source.caughtUp()).toMatchObject({ wallets: 2 });
    expect(await idsByTenant(node)).toEqual({ [CAT]: [ids[0]], [ANN]: [ids[1]] });
  });

  test('a gap is filled for each wallet once, and a projection gets each event once, a dead letter too', async () => {
    let refused = '2';
    const projection = {
      setup: (tx) => tx.query('create table seen (id text)'),
      async apply(event, tx) {
        await tx.query(`insert into seen values ('${event.event_id}')`);
        if (event.amount === refused) throw new Error('not yet');
      },
    };
    const { node, rpc, chain, source } = await start(store, {}, { projection });
    const archive = await startRpc({ chain });
    await source.watch(ANN);
    const ids = chain.closeLedger([pay(1), pay(2), pay(3)]);
    await source.caughtUp();
    rpc.retention = 5;
    ids.push(...chain.closeLedger([pay(4)]));
    chain.skipLedgers(10);
    ids.push(...chain.closeLedger([pay(5)]));
    expect(await source.caughtUp()).toMatchObject({ gaps: [{ from_ledger: 1002 }], dead_letters: 1 });
    await source.watch(BOB);
    await source.rescan({ from_ledger: 1001, rpc_url: archive.url });
    refused = '';
    await node.post(`${source.path}/dlq/replay`);
    await source.until({ dead_letters: 0, gaps: [] });
    await source.rescan({ from_ledger: 1001, rpc_url: archive.url, project: true });
    const got = await idsByTenant(node);
    expect([got[ANN].sort(), got[BOB].sort()]).toEqual([ids, ids]);
    expect((await select(node, 'select id from seen order by id')).map((row) => row.id)).toEqual(ids);
  });

  test('the list is added to all at once or not at all, pages, and is searched', async () => {
    const { node, rpc, source } = await start(store);
    const refusal = async (method: string, path: string, body?: object) => {
      const { status, body: answer } = await node.call(method, path, body);
      return [status, answer.error.reason, ...(answer.error.details ?? []).map((each) => each.field)];
    };
    const adding = (...wallets: object[]) => refusal('POST', source.walletsPath, { wallets });
    const slips = [
      `${ANN.slice(0, 9)}${ANN[9] === 'A' ? 'B' : 'A'}${ANN.slice(10)}`,
      ANN.toLowerCase(),
      ANN.slice(1),
      '',
    ];
    expect(await adding({ address: BOB }, ...slips.map((address) => ({ address })))).toEqual([
      ...[400, 'invalid_address'],
      ...[1, 2, 3, 4].map((i) => `wallets.${i}.address`),
    ]);
    const secret = `S${ANN.slice(1)}`;
    const { text } = await node.call('POST', source.walletsPath, { wallets: [{ address: secret }] });
    expect([text.includes('secret_key_given'), text.includes(secret)]).toEqual([true, false]);
    expect(await adding({ address: BOB }, { address: BOB, tenant: 'b' })).toContain('wallet_repeated');
    expect(await adding({ address: BOB, tenant: 'system' })).toEqual([400, 'system_tenant', 'wallets.0.tenant']);
    expect(await adding(...Array(1001).fill({ address: BOB }))).toContain('too_many_items');
    const longest = Array(999).fill({ address: BOB, tenant: '語'.repeat(255) });
    expect(await adding(...longest, { address: '' })).toEqual([400, 'invalid_address', 'wallets.999.address']);
    expect(await node.all(source.walletsPath)).toEqual([]);

    const many = accounts(5).sort();
    expect(await source.watch(...many, many[0], ` ${ANN}\n`)).toEqual({ added: 6, moved: 0, unchanged: 0, wallets: 6 });
    expect(await source.watch(ANN, [many[0], ANN], [BOB, ANN])).toEqual({
      added: 1,
      moved: 1,
      unchanged: 1,
      wallets: 7,
    });
    const listed = async (query: string) => (await node.all(`${source.walletsPath}?${query}`)).map((w) => w.address);
    const later = [many[0], BOB].sort().reverse();
    expect(await listed('limit=2')).toEqual([...later, ...[...many.slice(1), ANN].sort().reverse()]);
    expect(await listed(`limit=1&tenant=${ANN}`)).toEqual([...later, ANN]);
    expect([await listed(`address=${BOB}`), await listed(`tenant=${BOB}`)]).toEqual([[BOB], []]);
    await source.unwatch(BOB);
    expect(await refusal('DELETE', `${source.walletsPath}/${BOB}`)).toEqual([404, 'not_found']);
    expect(await refusal('DELETE', `${source.walletsPath}/${slips[0]}`)).toEqual([400, 'invalid_address', 'address']);
    expect(await source.get()).toMatchObject({ wallets_only: true, wallets: 6, contract_ids: [] });

    await select(node, `update ${tableName(store, 'soroban_sources')} set wallets = 999999`);
    expect(await adding({ address: BOB }, { address: CAT })).toEqual([409, 'too_many_wallets']);
    expect(await source.watch(ANN, BOB)).toMatchObject({ wallets: 1_000_000 });

    const plain = await addSource(node, rpc);
    expect(await refusal('GET', `${plain.path}/wallets`)).toEqual([409, 'source_not_for_wallets']);
    expect(await refusal('PATCH', plain.path, { wallets_only: true })).toContain('cannot_change');
    expect(await refusal('PATCH', plain.path, { contract_ids: [] })).toContain('too_few_items');
    expect(await refusal('PATCH', source.path, { tenant_topics: [1] })).toContain('not_with_wallets_only');
    expect(await refusal('POST', '/soroban/sources', { rpc_url: rpc.url })).toEqual([400, 'required', 'contract_ids']);
    await node.delete(source.path);
    await expect.poll(() => rowsOf(node, 'soroban_wallets')).toEqual([]);
  });

  test("an erasure stops a tenant's wallets at once, leaves nothing of them, and spares what is added after it", async () => {
    const { node, chain, source } = await start(store);
    await source.watch(...accounts(999).map((each): [string, string] => [each, 'forget-me']), [ANN, 'forget-me']);
    await source.watch(BOB, CAT);
    const [first] = chain.closeLedger([pay(), transfer(TOKEN, CAT, CAT, 1)]);
    await source.caughtUp();
    await finished(node, await node.delete(`/tenants/${CAT}`));
    expect(await tablesHolding(node, CAT)).toEqual([]);

    // With no worker, the erasure stays at its start.
    const { supervisor, tasks } = node.engine.services.platform;
    await supervisor.stop(tasks.name);
    const erasure = node.delete('/tenants/forget-me');
    await expect.poll(async () => (await rowsOf(node, 'tasks')).filter((task) => !task.finished_at)).toHaveLength(1);
    const [second] = chain.closeLedger([pay()]);
    await source.caughtUp();
    const [again] = accounts(1);
    expect(await source.watch([again, 'forget-me'])).toMatchObject({ added: 1 });
    supervisor.start(tasks);
    await finished(node, await erasure);
    expect(await idsByTenant(node)).toEqual({ [BOB]: [first, second] });
    expect((await node.all(source.walletsPath)).map((wallet) => wallet.address)).toEqual([again, BOB]);
    await source.unwatch(again);
    expect([await tablesHolding(node, 'forget-me'), (await source.get()).wallets]).toEqual([[], 1]);
  });
});

test('more wallets than the filter reads at once are all watched after a start', async () => {
  const { node, chain, source } = await start('sqlite');
  const wallets = accounts(10_500);
  for (let at = 0; at < wallets.length; at += 700) await source.watch(...wallets.slice(at, at + 700));
  const paid = wallets.filter((_, i) => i >= 9700);
  chain.closeLedger(paid.map((wallet) => transfer(TOKEN, ANN, wallet, 1)));
  await source.caughtUp();
  expect(Object.keys(await idsByTenant(node))).toEqual(paid);
});

test('a source of wallets is refused while an older release runs, which would take every event', async () => {
  const [rpc, node] = await Promise.all([startRpc(), startNode('sqlite')]);
  await select(node, 'update surehook_nodes set serves = null');
  await expect(addWalletSource(node, rpc)).rejects.toThrow('node_too_old');
  expect(await node.all('/soroban/sources')).toEqual([]);
});
