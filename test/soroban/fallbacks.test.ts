import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/common/clock.js';
import type { Json } from '../support/api.js';
import { STORES, type StoreName, startNode } from '../support/node.js';
import {
  contract,
  type Interceptor,
  MAINNET,
  type RpcOptions,
  StellarChain,
  type StellarRpc,
} from '../support/stellar-rpc.js';
import {
  addSource,
  alertsOf,
  morePolls,
  pay,
  payments,
  publishedIds,
  select,
  startRpc,
  startScene,
  TOKEN,
  testClock,
} from './support.js';

const MASK = '********';
const down: Interceptor = (_, response) => response.writeHead(503).end();

/** Refuses every request without this key, and repeats what it was sent. */
function needingKey(key: string): Interceptor {
  return ({ request }, response, _, pass) => {
    const given = request.headers['x-key'];
    if (given === key) return pass();
    response.writeHead(401).end(JSON.stringify({ error: { code: 401, message: `${given} is wrong` } }));
  };
}

async function startPair(store: StoreName = 'sqlite', options: RpcOptions = {}) {
  const [chain, clock] = [new StellarChain(), testClock()];
  const [first, second] = await Promise.all([startRpc({ chain, ...options }), startRpc({ chain })]);
  const node = await startNode(store, { logLevel: 'debug' }, { clock });
  const source = await addSource(node, first, { rpc_fallbacks: [{ url: second.url }] });
  const readsFrom = (rpc: StellarRpc, more = {}) =>
    source.until({ ledger: chain.latest, rpcs: [{ in_use: rpc === first }, { in_use: rpc === second }], ...more });
  await readsFrom(first, { state: 'live' });
  return { chain, clock, first, second, node, source, readsFrom };
}

test('a poll is one request, and the network is asked for again only now and then', async () => {
  const { chain, clock, first, second, readsFrom } = await startPair();
  await morePolls(first);
  const methods: string[] = [];
  const idle = second.callCount;
  first.intercept = ({ method }, _response, _body, pass) => methods.push(method) && pass();
  const advance = async () => {
    chain.closeLedger();
    await readsFrom(first);
  };
  for (let i = 0; i < 5; i++) await advance();
  expect([new Set(methods), second.callCount]).toEqual([new Set(['getEvents']), idle]);
  clock.pass(5 * MINUTE);
  await advance();
  await advance();
  expect(methods.filter((method) => method === 'getNetwork')).toHaveLength(1);
});

/** Another network whose ledgers have the same numbers and close at the same times. */
function twinOf(chain: StellarChain) {
  const twin = new StellarChain(chain.latest, MAINNET);
  twin.closeTime = (ledger) => chain.closeTime(ledger);
  return twin;
}

test.each([1, 30])('a poll that brings events of %i contracts does not ask for the network', async (count) => {
  const contract_ids = [...Array.from({ length: count - 1 }, (_, i) => contract(i)), TOKEN];
  const { rpc, chain, node, caughtUp } = await startScene('sqlite', { fields: { contract_ids } });
  const ids = chain.closeLedger([pay()]);
  await caughtUp();
  const methods = new Set<string>();
  rpc.intercept = ({ method }, _response, _body, pass) => methods.add(method) && pass();
  for (const events of [1, 2, 0, 0, 3, 1]) {
    ids.push(...chain.closeLedger(payments(events)));
    await caughtUp();
  }
  expect([methods.has('getNetwork'), await publishedIds(node)]).toEqual([false, ids]);
});

test.each([
  ['events, after events', 1, 1],
  ['events, after none', 0, 1],
  ['nothing, after events', 1, 0],
])('a URL that turns to a network at the same height and shows %s is not believed', async (_, before, after) => {
  const { rpc, chain, node, source, caughtUp } = await startScene('sqlite');
  const twin = twinOf(chain);
  twin.closeLedger(payments(before));
  const ids = chain.closeLedger(payments(before));
  await caughtUp();
  twin.closeLedger(payments(after));
  rpc.chain = twin;
  await source.until({ state: 'stalled', last_error_code: 'wrong_network', ledger: 1001 });
  ids.push(...chain.closeLedger(payments(2)));
  rpc.chain = chain;
  await caughtUp();
  expect(await publishedIds(node)).toEqual(ids);
});

describe.each(STORES)('on %s', (store) => {
  test.each(['turns back', 'is replaced'])(
    "another network's empty ledgers hide nothing once the URL %s",
    async (end) => {
      const { rpc, chain, node, source, caughtUp } = await startScene(store);
      chain.closeLedger();
      await caughtUp();
      rpc.chain = twinOf(chain);
      rpc.chain.skipLedgers(3);
      await caughtUp();
      const ids = [0, 1, 2, 1].flatMap((count) => chain.closeLedger(payments(count)));
      if (end === 'turns back') rpc.chain = chain;
      else await node.patch(source.path, { rpc_url: (await startRpc({ chain })).url });
      await source.until({ state: 'live', ledger: chain.latest, gaps: [] });
      expect(await publishedIds(node)).toEqual(ids);
    },
  );

  test('a source outlives its RPC, says which it reads and why, and goes back', async () => {
    const { chain, clock, first, second, node, source, readsFrom } = await startPair(store);
    first.intercept = down;
    const ids = chain.closeLedger([pay(), pay()]);
    const { rpcs } = await readsFrom(second, { state: 'live', last_error: null });
    expect(rpcs).toMatchObject([{ last_error_code: 'rpc_http_status' }, { url: second.url, last_error: null }]);
    first.intercept = undefined;
    ids.push(...chain.closeLedger([pay()]));
    // On PostgreSQL so long a step would end the node's lease. A source that starts again compares its RPCs too.
    if (store === 'postgres') await node.patch(source.path, { name: 'again' });
    const later = () => clock.pass(store === 'sqlite' ? 10 * SECOND : 0);
    await expect
      .poll(() => later() >= 0 && source.get())
      .toMatchObject({ rpcs: [{ in_use: true, last_error: null }, { in_use: false }] });
    ids.push(...chain.closeLedger([pay()]));
    await readsFrom(first);
    expect(await publishedIds(node)).toEqual(ids);
  });

  test('a gap that was left while the fallback was down fills by itself', async () => {
    const { chain, second, node, source } = await startPair(store, { retention: 10 });
    second.intercept = down;
    const ids = Array.from({ length: 30 }).flatMap(() => chain.closeLedger([pay()]));
    await source.until({ ledger: 1030, gaps: [{ from_ledger: 1001, to_ledger: 1020 }] });
    second.intercept = undefined;
    await source.until({ gaps: [], rescans: [{ from_ledger: 1001, to_ledger: 1020, state: 'done' }] });
    expect((await publishedIds(node)).sort()).toEqual(ids);
  });
});

test('ledgers that the first RPC has dropped are read in order from a fallback, and can be rescanned there', async () => {
  const { chain, node, source } = await startPair('sqlite', { retention: 10 });
  const ids = Array.from({ length: 30 }).flatMap(() => chain.closeLedger([pay()]));
  await source.until({ ledger: 1030, gaps: [] });
  expect(await source.rescan({ from_ledger: 1001 })).toMatchObject({ state: 'done' });
  expect([await publishedIds(node), await alertsOf(node, 'source.gap')]).toEqual([ids, []]);
});

test('a rescan of a gap that was stopped is not begun again, however many others end after it', async () => {
  const { chain, second, node, source } = await startPair('sqlite', { retention: 10 });
  second.intercept = down;
  chain.skipLedgers(30);
  await source.until({ ledger: 1030, gaps: [{ from_ledger: 1001, to_ledger: 1020 }] });
  await node.patch(source.path, { paused: true });
  second.intercept = undefined;
  const stop = async (from_ledger: number) => {
    const [{ id }] = (await node.post(`${source.path}/rescan`, { from_ledger })).rescans;
    await node.call('DELETE', `${source.path}/rescans/${id}`);
  };
  for (const from of [1001, ...Array(7).fill(1030)]) await stop(from);
  const { rescans } = await source.get();
  expect(rescans.map((rescan: Json) => rescan.from_ledger)).toEqual([...Array(6).fill(1030), 1001]);
});

test('what a fallback lacks is no gap while the first RPC may come back with it', async () => {
  const { chain, clock, first, second, source } = await startPair();
  [first.intercept, second.retention] = [down, 10];
  chain.skipLedgers(30);
  await source.until({
    ledger: 1000,
    last_error_code: 'rpc_http_status',
    rpcs: [{}, { last_error_code: 'ledger_not_held' }],
  });
  clock.pass(5 * MINUTE);
  await source.until({ ledger: 1030, gaps: [{ from_ledger: 1001, to_ledger: 1020 }] });
});

test('an RPC that answers but stands still is left for one that goes on', async () => {
  const { chain, clock, first, second, node, readsFrom } = await startPair();
  first.lag = 1;
  const ids = chain.closeLedger([pay()]);
  clock.pass(25 * SECOND);
  expect((await readsFrom(second)).rpcs[0]).toMatchObject({ last_error_code: 'rpc_lagging' });
  expect(await publishedIds(node)).toEqual(ids);
});

/** It has an event in each of its last 40 ledgers. */
function otherChain(latest: number, endedSecondsAgo: number, passphrase?: string) {
  const chain = new StellarChain(latest - 40, passphrase);
  const closeTime = chain.closeTime.bind(chain);
  chain.closeTime = (ledger) => closeTime(ledger - 40) - endedSecondsAgo;
  for (let i = 0; i < 40; i++) chain.closeLedger([pay()]);
  return chain;
}

test.each([
  ['another network', otherChain(1030, -150, MAINNET), 'wrong_network'],
  ['an older chain that went further', otherChain(1030, 7200), 'older_chain'],
  ['an older chain that still runs', otherChain(90_000, 0), 'older_chain'],
  ['an older chain that ended lower', otherChain(990, 7200), 'rpc_lagging'],
  ['a newer chain', otherChain(990, -7200), 'network_reset'],
])('a fallback on %s is refused, and never read', async (_, other, code) => {
  const { chain, first, second, node, source } = await startPair();
  const stranger = await startRpc({ chain: other });
  const rpc_fallbacks = [{ url: second.url }, { url: stranger.url }];
  const { status, body } = await node.call('PATCH', source.path, { rpc_fallbacks });
  expect([status, body.error.details]).toMatchObject([400, [{ field: 'rpc_fallbacks.1.url', code }]]);

  // One that turns into such a server later, while the source needs ledgers that it holds.
  await node.patch(source.path, { paused: true });
  await node.post(`${source.path}/rescan`, { from_ledger: 960 });
  [first.intercept, second.chain] = [down, other];
  chain.skipLedgers(5);
  await node.patch(source.path, { paused: false });
  await source.until({ rpcs: [{ in_use: true }, { last_error_code: code }], rescans: [{ waiting_for: 'retry' }] });
  expect(await source.get()).toMatchObject({ ledger: 1000, needs_reset: false, rescans: [{ ledger: 959 }] });
  expect(await publishedIds(node)).toEqual([]);
});

test('a fallback that keeps the old chain hides no reset, and is not read after it', async () => {
  const { first, node, source } = await startPair();
  first.chain = new StellarChain();
  first.chain.reset(900);
  await source.until({ state: 'needs_reset' });
  await node.post(`${source.path}/reset`, { start_ledger: 'latest' });
  await source.until({ state: 'live', ledger: 900 });
  first.intercept = down;
  await source.until({ ledger: 900, rpcs: [{ in_use: true }, { last_error_code: 'older_chain' }] });
});

test('headers go to their own RPC alone, are never shown, and do not follow a URL to another origin', async () => {
  const chain = new StellarChain();
  const [first, second, third] = await Promise.all([0, 1, 2].map(() => startRpc({ chain })));
  const node = await startNode('sqlite', { logLevel: 'debug' });
  [first.intercept, second.intercept] = [needingKey('SECRET-1'), needingKey('SECRET-2')];
  const elsewhere = new Set<unknown>();
  third.intercept = ({ request }, _response, _body, pass) => elsewhere.add(request.headers['x-key']) && pass();
  const source = await addSource(node, first, {
    rpc_headers: { 'X-Key': 'SECRET-1' },
    rpc_fallbacks: [{ url: `${second.url}/SECRET-3`, headers: { 'X-Key': 'SECRET-2' } }],
  });
  const { rpc_url, rpc_headers, rpc_fallbacks } = await source.until({ state: 'live' });
  expect({ rpc_headers, rpc_fallbacks }).toEqual({
    rpc_headers: { 'X-Key': MASK },
    rpc_fallbacks: [{ url: `${second.url}/${MASK}`, headers: { 'X-Key': MASK } }],
  });
  // What was shown can be sent back, also beside a new fallback.
  await node.patch(source.path, { rpc_url, rpc_headers, rpc_fallbacks: [...rpc_fallbacks, { url: third.url }] });
  await node.patch(source.path, { rpc_fallbacks });
  await source.rescan({ from_ledger: 999, rpc_url: third.url });

  const refusals: [Json, string, string][] = [
    [{ rpc_url: third.url }, 'rpc_headers.X-Key', 'retype_for_new_origin'],
    [{ rpc_url: third.url, rpc_headers }, 'rpc_headers.X-Key', 'retype_for_new_origin'],
    [{ rpc_fallbacks: [{ url: third.url, headers: rpc_headers }] }, 'rpc_fallbacks.0.headers.X-Key', 'masked_value'],
    [{ rpc_fallbacks: [{ url: `${third.url}/${MASK}` }] }, 'rpc_fallbacks.0.url', 'masked_value'],
    [{ rpc_headers: { 'X-Key': 'SECRET-wrong' } }, 'rpc_url', 'rpc_refused'],
    [{ rpc_headers: { Host: 'example.com' } }, 'rpc_headers.Host', 'reserved_header'],
    [{ rpc_headers: { 'X-Key': 'SECRET\n' } }, 'rpc_headers.X-Key', 'invalid_header_value'],
    [{ rpc_headers: { 'X-Key': 'a', 'x-key': 'b' } }, 'rpc_headers.x-key', 'header_set_twice'],
  ];
  for (const [changes, field, code] of refusals) {
    const { body } = await node.call('PATCH', source.path, changes);
    expect(body.error.details).toMatchObject([{ field, code }]);
    expect(JSON.stringify(body)).not.toContain('SECRET');
  }
  expect(elsewhere).toEqual(new Set([undefined]));

  first.intercept = needingKey('revoked');
  chain.closeLedger([pay(1, TOKEN)]);
  const shown = await source.until({ ledger: 1001, rpcs: [{ last_error: expect.stringContaining(MASK) }, {}] });
  const stored = await select(node, 'select * from surehook_soroban_sources');
  expect(JSON.stringify([shown, stored, node.logs])).not.toContain('SECRET');
});

test('two fallbacks at one origin keep their own keys, or are refused where masks cannot tell them apart', async () => {
  const { second, node, source } = await startPair();
  const typed = ['a', 'b'].map((key) => ({ url: `${second.url}/${key}`, headers: { 'X-Key': key } }));
  const { rpc_fallbacks } = await node.patch(source.path, { rpc_fallbacks: typed });
  await node.patch(source.path, { rpc_fallbacks });
  const seen = new Set<string>();
  second.intercept = ({ request }, _r, _b, pass) => seen.add(`${request.url} ${request.headers['x-key']}`) && pass();
  await source.rescan({ from_ledger: 999 });
  expect(seen).toEqual(new Set(['/a a', '/b b']));
  const { body } = await node.call('PATCH', source.path, { rpc_fallbacks: rpc_fallbacks.slice(1) });
  expect(body.error.details).toMatchObject([{ field: 'rpc_fallbacks.0.url', code: 'masked_value' }]);
});
