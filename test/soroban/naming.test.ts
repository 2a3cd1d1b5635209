import { describe, expect, test } from 'vitest';
import { type Clock, HOUR, systemClock } from '../../src/common/clock.js';
import type { Api } from '../support/api.js';
import { STORES, startNode } from '../support/node.js';
import { contract, eventSpec, type Interceptor, install, scVal, symbol, wasmOf } from '../support/stellar-rpc.js';
import {
  addSource,
  eventsOf,
  morePolls,
  pay,
  publishedIds,
  startRpc,
  startScene,
  TOKEN,
  testClock,
} from './support.js';

const POOL = contract('pool');
const swapOf = (data: Record<string, string>, doc = '') => wasmOf(eventSpec('Swap', { data, format: 'vec', doc }));
const FIRST = swapOf({ sold: 'u32', bought: 'u32' }, 'Tokens were swapped.');
/** The same on the chain, with the opposite meaning. */
const SECOND = swapOf({ bought: 'u32', sold: 'u32' });
const swap = (contractId = POOL) => ({
  contractId,
  topic: [symbol('swap')],
  value: scVal({ vec: [{ u32: 1 }, { u32: 2 }] }),
});

const withoutEntries: Interceptor = ({ method }, response, _body, pass) =>
  method === 'getLedgerEntries' ? response.writeHead(500).end() : pass();

async function soldIn(api: Api) {
  return (await eventsOf(api)).filter(({ type }) => type === 'soroban.swap').map(({ data }) => data.fields?.sold);
}

async function startPool(store: (typeof STORES)[number] = 'sqlite', settings = {}, engine = {}) {
  const [rpc, node] = await Promise.all([startRpc(), startNode(store, settings, engine)]);
  install(rpc.chain, POOL, FIRST);
  const follow = async (fields = {}) => {
    const source = await addSource(node, rpc, { contract_ids: [POOL], ...fields });
    const caughtUp = () => source.until({ state: 'live', ledger: rpc.chain.latest });
    await caughtUp();
    return { source, caughtUp };
  };
  return { rpc, chain: rpc.chain, node, follow };
}

describe.each(STORES)('on %s', (store) => {
  test('a Wasm is read once, and again after an upgrade, and its events fill the catalogue', async () => {
    const { rpc, chain, node, follow } = await startPool(store);
    let fetched = 0;
    rpc.intercept = ({ method }, _response, body, pass) => {
      // A code entry begins with the number 7.
      if (method === 'getLedgerEntries' && body.includes('"xdr":"AAAABw')) fetched++;
      pass();
    };
    const { source, caughtUp } = await follow();
    await source.until({ naming: { described_contracts: 1, last_error: null } });
    const entry = await node.get('/event-types/soroban.swap');
    expect(entry).toMatchObject({ built_in: false, description: expect.stringContaining('Tokens were swapped.') });
    expect(entry.examples).toMatchObject([{ name: 'Swap', fields: { sold: 1, bought: 1 }, contract_id: POOL }]);

    chain.closeLedger([swap()]);
    await caughtUp();
    await node.patch(source.path, { name: 'changed' });
    // The reading from before the change must have ended, or it may fetch the next Wasm too.
    chain.closeLedger();
    await caughtUp();
    // The second of each two shares an operation with the first, and the old code runs to the end of that.
    chain.closeLedger([swap(), swap(), install(chain, POOL, SECOND), swap(), swap()]);
    await caughtUp();
    expect([await soldIn(node), fetched]).toEqual([[1, 1, 1, 1, 2], 2]);
    expect(await node.get('/event-types/soroban.swap')).toEqual(entry);
  });
});

test('catching up, a rescan and a replay name an event by the Wasm of its own time', async () => {
  let refuses = true;
  const applied: unknown[] = [];
  const apply = ({ fields }: { fields?: Record<string, unknown> }) => {
    if (refuses && fields?.sold === 1) throw new Error('not yet');
    if (fields) applied.push(fields.sold);
  };
  const { chain, node, follow } = await startPool('sqlite', { projection: { apply } });
  chain.closeLedger([swap()]);
  // More than one request scans.
  chain.skipLedgers(25_000);
  chain.closeLedger([install(chain, POOL, SECOND)]);
  chain.closeLedger([swap()]);
  const { source } = await follow({ start_ledger: 1001 });
  expect([applied, (await source.get()).dead_letters]).toEqual([[2], 1]);
  refuses = false;
  await node.post(`${source.path}/dlq/replay`);
  await source.until({ dead_letters: 0 });
  await source.rescan({ from_ledger: 1001, reprocess: true });
  expect([applied, await soldIn(node)]).toEqual([
    [2, 1],
    [2, 1, 1, 2],
  ]);
});

test('a contract that is deployed later is named, and one cannot fake an upgrade', async () => {
  const { chain, node, caughtUp, rpc } = await startScene('sqlite', { fields: { contract_ids: [POOL] } });
  await morePolls(rpc);
  install(chain, POOL, FIRST);
  const fake = { ...install(chain, contract('other'), SECOND), contractId: POOL, type: 'contract' };
  chain.closeLedger([swap(), fake, swap()]);
  await caughtUp();
  expect(await soldIn(node)).toEqual([1, 1]);
});

test('a broken Wasm, an RPC that refuses and one that gives another Wasm stall nothing', async () => {
  const { rpc, chain, node, follow } = await startPool();
  const broken = contract('broken');
  install(chain, broken, FIRST.subarray(0, -3));
  const refusing: Interceptor = ({ method }, response, _body, pass) =>
    method === 'getLedgerEntries' ? response.end('{"error":{"code":-32601,"message":"method not found"}}') : pass();
  rpc.intercept = refusing;
  const { source, caughtUp } = await follow({ contract_ids: [POOL, broken] });
  const ids = chain.closeLedger([swap(), swap(broken)]);
  await caughtUp();
  await source.until({ last_error: null, naming: { last_error_code: 'rpc_refused' } });

  const [wanted] = chain.code.keys();
  chain.code.set(wanted, SECOND);
  rpc.intercept = undefined;
  await node.patch(source.path, { name: 'again' });
  ids.push(...chain.closeLedger([swap()]));
  await source.until({ ledger: chain.latest, naming: { last_error: expect.stringContaining('another Wasm') } });

  chain.code.set(wanted, FIRST);
  await expect.poll(() => chain.closeLedger() && source.get()).toMatchObject({ naming: { described_contracts: 1 } });
  ids.push(...chain.closeLedger([swap(), swap(broken)]));
  expect(await caughtUp()).toMatchObject({ dead_letters: 0, naming: { last_error: null } });
  expect([await publishedIds(node), await soldIn(node)]).toEqual([
    ids,
    [undefined, undefined, undefined, 1, undefined],
  ]);
});

test.each([
  ['a restart, until the RPC is back', 1],
  ['an upgrade, until the RPC is back', 2],
  ['an upgrade, for an hour', undefined],
  ['an upgrade, until their ledger is soon dropped', undefined],
])('events that have had names wait for them after %s', async (story, sold) => {
  const clock = testClock();
  const { rpc, chain, node, follow } = await startPool('sqlite', {}, { clock });
  const { source, caughtUp } = await follow();
  await source.until({ naming: { described_contracts: 1 } });
  chain.closeLedger([swap()]);
  await caughtUp();
  rpc.intercept = withoutEntries;
  if (story.includes('restart')) await node.patch(source.path, { name: 'again' });
  else chain.closeLedger([install(chain, POOL, SECOND)]);
  chain.closeLedger([swap()]);
  await source.until({ last_error_code: 'names_awaited', last_error: expect.stringContaining('HTTP 500') });
  expect(await soldIn(node)).toEqual([1]);

  if (story.includes('hour')) clock.pass(HOUR);
  else if (story.includes('dropped')) rpc.retention = 100;
  else rpc.intercept = undefined;
  await caughtUp();
  expect(await soldIn(node)).toEqual([1, sold]);
});

test("names come from another of the source's RPCs if the one that is read gives none", async () => {
  const { rpc, chain, node, follow } = await startPool();
  const [fallback, archive] = await Promise.all([startRpc({ chain }), startRpc({ chain })]);
  [rpc.intercept, archive.intercept] = [withoutEntries, withoutEntries];
  const { source, caughtUp } = await follow({ rpc_fallbacks: [{ url: fallback.url }] });
  await source.until({ naming: { described_contracts: 1 } });
  chain.closeLedger([swap()]);
  await caughtUp();
  await source.rescan({ from_ledger: 1001, rpc_url: archive.url, reprocess: true });
  expect(await soldIn(node)).toEqual([1, 1]);
});

test('a rescan waits for names beyond its usual tries, and a source that has none left does not wait', async () => {
  let isHurried = false;
  // Without jitter, these are the source's pauses and backoffs.
  const isWait = (ms: number) => Number.isInteger(Math.log2(ms / 50)) || ms === 15_000;
  const sleep: Clock['sleep'] = (ms, signal) => systemClock.sleep(isHurried && isWait(ms) ? 5 : ms, signal);
  const clock = { ...systemClock, sleep };
  const { rpc, chain, node, follow } = await startPool('sqlite', {}, { clock, random: () => 0 });
  const { source, caughtUp } = await follow();
  chain.closeLedger([swap()]);
  await source.until({ ledger: chain.latest, naming: { described_contracts: 1 } });
  let refused = 0;
  rpc.intercept = (call, ...rest) => {
    if (call.method === 'getLedgerEntries') refused++;
    return withoutEntries(call, ...rest);
  };
  isHurried = true;
  const rescan = source.rescan({ from_ledger: 1001, reprocess: true });
  await expect.poll(() => refused).toBeGreaterThan(3 * 13);
  rpc.intercept = undefined;
  expect([(await rescan).state, await soldIn(node)]).toEqual(['done', [1, 1]]);
  isHurried = false;

  await node.patch(source.path, { contract_ids: [TOKEN] });
  await expect.poll(() => chain.closeLedger() && source.get()).toMatchObject({ naming: { described_contracts: 0 } });
  rpc.intercept = withoutEntries;
  await node.patch(source.path, { name: 'again' });
  chain.closeLedger([pay()]);
  await caughtUp();
});

test("a person's entry in the catalogue stays, and so does the deletion of a contract's", async () => {
  const { chain, node, follow } = await startPool();
  install(chain, TOKEN, wasmOf(eventSpec('Swap'), eventSpec('Paused'), eventSpec('Event')));
  await node.call('PUT', '/event-types/soroban.swap', { description: 'Mine.' });
  const { source, caughtUp } = await follow({ contract_ids: [TOKEN] });
  await source.until({ naming: { described_contracts: 1 } });
  expect(await node.get('/event-types/soroban.swap')).toMatchObject({ description: 'Mine.' });
  expect(await node.get('/event-types/soroban.event')).toMatchObject({ built_in: true });
  expect((await node.call('DELETE', '/event-types/soroban.paused')).status).toBe(204);
  await node.patch(source.path, { contract_ids: [TOKEN, POOL] });
  chain.closeLedger();
  await caughtUp();
  await source.until({ naming: { described_contracts: 2 } });
  expect(await node.get('/event-types/soroban.paused')).toMatchObject({ built_in: true });
});

test('type_topics are suggested where all events share their first topic, and repeat no event', async () => {
  const { chain, node, source, caughtUp } = await startScene('sqlite', { fields: { contract_ids: [POOL, TOKEN] } });
  const emit = (contractId: string, string: string, action: string) => ({
    ...swap(contractId),
    topic: [scVal({ string }), symbol(action)],
  });
  const ids = chain.closeLedger([emit(TOKEN, 'admin', 'set'), swap(TOKEN), pay(1, POOL)]);
  await caughtUp();
  expect((await source.get()).naming.suggestion).toBeNull();
  ids.push(...chain.closeLedger([emit(POOL, 'Pair', 'sync'), emit(POOL, 'Pair', 'swap'), emit(POOL, 'Pair', 'swap')]));
  const suggestion = { type_topics: [0, 1], contract_id: POOL, types: ['soroban.Pair.sync', 'soroban.Pair.swap'] };
  await source.until({ naming: { suggestion } });

  expect(await node.patch(source.path, { type_topics: [0, 1] })).toMatchObject({ naming: { suggestion: null } });
  ids.push(...chain.closeLedger([emit(POOL, 'Pair', 'swap')]));
  await caughtUp();
  await source.rescan({ from_ledger: 1001 });
  expect(await publishedIds(node)).toEqual(ids);
  expect((await eventsOf(node)).slice(-2).map(({ type }) => type)).toEqual(['soroban.Pair', 'soroban.Pair.swap']);
});

test('a topic that ends in a space can be filtered on, and an address that does is refused', async () => {
  const { chain, node, source, caughtUp } = await startScene('sqlite', { fields: { topics: [['XYK Pool: ']] } });
  const [, wanted] = chain.closeLedger(
    ['XYK Pool:', 'XYK Pool: '].map((string) => ({ ...pay(), topic: [scVal({ string })] })),
  );
  await caughtUp();
  expect(await publishedIds(node)).toEqual([wanted]);
  const { body } = await node.call('PATCH', source.path, { topics: [['transfer', `${POOL} `]] });
  expect(body.error.details).toMatchObject([{ field: 'topics.0.1', code: 'invalid_address' }]);
});
