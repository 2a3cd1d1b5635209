import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../src/common/clock.js';
import { checkRpc } from '../../src/features/soroban/api/doctor.js';
import { scrape } from '../ops/support.js';
import { STORES, startNode } from '../support/node.js';
import { expectAsDescribed } from '../support/own-types.js';
import { eventId, type Interceptor, MAINNET, StellarChain, TESTNET, UNKNOWN_VALUE } from '../support/stellar-rpc.js';
import {
  addSource,
  alertsOf,
  eventsOf,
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

// biome-ignore lint/suspicious/noExplicitAny: a fault may do anything to an answer
function tampering(change: (result: any) => unknown): Interceptor {
  return ({ method }, response, body, pass) => {
    if (method !== 'getEvents') return pass();
    const answer = JSON.parse(body);
    change(answer.result);
    response.end(JSON.stringify(answer));
  };
}

const FAULTS: [string, Interceptor, RegExp][] = [
  ['HTML', (_, response) => response.end('<html>Just a moment</html>'), /not JSON/],
  ['a cut body', (_, response, body) => response.end(body.slice(0, -9)), /cut short/],
  ['a broken connection', (_, response, body) => response.write(body.slice(0, 9), () => response.destroy()), /reach/],
  ['a redirect', (_, response) => response.writeHead(307, { location: '/elsewhere' }).end(), /HTTP 307/],
  ['a backward cursor', tampering((page) => Object.assign(page, { cursor: eventId(900), events: [] })), /backwards/],
  ['a cursor past the tip', tampering((page) => Object.assign(page, { cursor: eventId(5000) })), /beyond its latest/],
  ['no events field', tampering((page) => delete page.events), /malformed at events/],
  [
    'events out of order',
    tampering((page) => page.events.unshift({ ...page.events[0], id: eventId(page.latestLedger, 9) })),
    /order|malf/,
  ],
  [
    'a failed read, under the code of a range error',
    (_, response) => response.end('{"error":{"code":-32600,"message":"db read failed for requested parameter"}}'),
    /db read failed/,
  ],
  [
    "a JSON-RPC error under a gateway's status",
    (_, response) => response.writeHead(403).end('{"error":{"code":-32002,"message":"the plan has run out"}}'),
    /HTTP 403 \(-32002\): the plan has run out/,
  ],
];

test('a faulty answer from the RPC moves nothing', async () => {
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite');
  const ids: string[] = [];
  for (const [name, fault, error] of FAULTS) {
    const { cursor } = await source.get();
    rpc.intercept = fault;
    const held = chain.closeLedger(payments(2));
    await source.until({ last_error: expect.stringMatching(error), cursor, gaps: [] });
    expect(await publishedIds(node), name).toEqual(ids);
    rpc.intercept = undefined;
    expect(await caughtUp(), name).toMatchObject({ last_error: null });
    ids.push(...held);
    expect(await publishedIds(node), name).toEqual(ids);
  }
});

test('Retry-After is honoured, also across a change of the source', async () => {
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite');
  const times: number[] = [];
  rpc.intercept = (_call, response, _body, pass) =>
    times.push(Date.now()) === 1 ? response.writeHead(429, { 'retry-after': '1' }).end() : pass();
  await expect.poll(() => times.length).toBeGreaterThan(0);
  chain.closeLedger();
  await expect.poll(async () => times.length > 1 || (await source.get()).last_error).toBeTruthy();
  await node.patch(source.path, { name: 'renamed' });
  await caughtUp();
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
});

test.each([200, 402])('errors with HTTP %i stall the source, which says so once and hides its key', async (status) => {
  const clock = testClock();
  const [rpc, node] = await Promise.all([startRpc(), startNode('sqlite', { logLevel: 'debug' }, { clock })]);
  const source = await addSource(node, {
    url: `${rpc.url.replace('//', '//me:SECRET%211@')}/v1/SECRET22?key=SECRET33`,
  });
  await source.until({ state: 'live', rpc_url: `${rpc.url}/********` });
  const seen = new Set<string>();
  rpc.intercept = ({ request }, response) => {
    const sent = `${request.url} ${atob(request.headers.authorization?.slice(6) ?? '')}`;
    seen.add(sent);
    response.writeHead(status).end(JSON.stringify({ error: { code: -32003, message: `no plan for ${sent}` } }));
  };
  await source.until({ state: 'live', last_error: expect.stringContaining('no plan') });
  clock.pass(MINUTE);
  const stalled = await source.until({ state: 'stalled' });
  await morePolls(rpc, 2);
  await expect.poll(async () => (await node.health()).status).toBe('degraded');
  expect(await alertsOf(node, 'source.stalled')).toMatchObject([{ source_id: source.id, state: 'stalled' }]);
  await expectAsDescribed(node, 'source.stalled');
  expect([...seen]).toEqual(['/v1/SECRET22?key=SECRET33 me:SECRET!1']);
  const stored = await select(node, 'select * from surehook_soroban_sources');
  const shown = [stalled, stored, node.logs, await eventsOf(node, 'system'), await scrape(node)];
  expect(JSON.stringify(shown)).not.toContain('SECRET');

  rpc.intercept = undefined;
  rpc.chain.closeLedger();
  await source.until({ state: 'live', last_error: null });
  await expect.poll(async () => (await node.health()).status).toBe('ok');
});

test('a key that an RPC quotes with escapes, or only in part, is masked', async () => {
  const key = 'abc/SECRET+hijk/lmno-0123456789==';
  const { rpc, source } = await startScene('sqlite', { fields: { rpc_headers: { 'x-api-key': key } } });
  const message = `no plan for ${encodeURIComponent(key)}, ${key.replaceAll('/', '\\/')} or ${key.slice(0, 20)}...`;
  rpc.intercept = (_, response) => response.end(JSON.stringify({ error: { code: -32003, message } }));
  const { last_error } = await source.until({ last_error: expect.stringContaining('no plan') });
  expect(last_error).toContain('no plan for ********, ******** or ********...');
});

test('an RPC that answers but shows no new ledger stalls the source, though the clock is set back', async () => {
  const clock = testClock();
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite', { engine: { clock } });
  clock.step(-3 * HOUR);
  await expect
    .poll(() => {
      clock.pass(MINUTE / 12);
      node.engine.services.platform.hints.announce('sources');
      return source.get();
    })
    .toMatchObject({ state: 'stalled', last_error: expect.stringContaining('no ledger after 1000') });
  expect(clock.now()).toBeLessThan(Date.now());
  expect(await source.get()).toMatchObject({ last_error_code: 'no_new_ledger', lag_is_current: false });
  await morePolls(rpc);
  expect(await source.get()).toMatchObject({ state: 'stalled' });
  chain.closeLedger();
  await caughtUp();
  expect(await alertsOf(node, 'source.stalled')).toHaveLength(1);
});

test('a server that lags, even far, is waited for', async () => {
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite');
  rpc.lag = 700;
  const ids = chain.closeLedger([pay()]);
  await morePolls(rpc, 14);
  expect(await source.get()).toMatchObject({
    state: 'live',
    ledger: 1000,
    last_error: expect.stringMatching(/lagging/),
  });
  rpc.lag = 0;
  expect(await caughtUp()).toMatchObject({ gaps: [] });
  expect(await publishedIds(node)).toEqual(ids);
});

test.each([500, 1500, 500_000])('nothing is taken from another network at ledger %i', async (latest) => {
  const { node, rpc, chain, source } = await startScene('sqlite');
  rpc.chain = new StellarChain(latest, MAINNET);
  rpc.chain.closeLedger([pay()]);
  await source.until({ state: 'stalled', ledger: 1000, gaps: [], last_error: expect.stringContaining(MAINNET) });
  rpc.chain = chain;
  const ids = chain.closeLedger([pay()]);
  await source.until({ state: 'live', ledger: 1001 });
  expect(await publishedIds(node)).toEqual(ids);
});

test.each([990, 1200])('a reset is noticed though the new chain is already at ledger %i', async (latest) => {
  const { node, chain, source } = await startScene('sqlite');
  chain.reset(latest);
  chain.closeLedger([pay()]);
  await source.until({ state: 'needs_reset', ledger: 1000 });
  expect(await publishedIds(node)).toEqual([]);
});

test('a reset is noticed on a server that gives no close times', async () => {
  const { rpc, chain, source } = await startScene('sqlite');
  rpc.intercept = tampering((page) => page && delete page.latestLedgerCloseTime && delete page.oldestLedgerCloseTime);
  chain.reset();
  await source.until({ state: 'needs_reset' });
});

test('a source that saw another chain only for a while is not reset, and goes on where it was', async () => {
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite');
  const ids = chain.closeLedger([pay()]);
  await caughtUp();
  rpc.chain = new StellarChain();
  rpc.chain.reset();
  await source.until({ state: 'needs_reset' });
  rpc.chain = chain;
  // A healthy server may be a little behind the source.
  for (rpc.lag of [2, 0]) {
    const refused = await node.call('POST', `${source.path}/reset`);
    expect([refused.status, refused.body.error?.message]).toEqual([409, expect.stringContaining('PATCH its rpc_url')]);
  }
  await node.patch(source.path, { rpc_url: rpc.url });
  ids.push(...chain.closeLedger([pay()]));
  await caughtUp();
  expect(await publishedIds(node)).toEqual(ids);

  await node.post(`${source.path}/reset`, { force: true });
  await caughtUp();
  expect(await publishedIds(node)).toEqual(ids);
});

test("limits and gaps are understood under a gateway's status too", async () => {
  const { rpc, chain, caughtUp } = await startScene('sqlite');
  rpc.intercept = (_call, response, body) => response.writeHead(JSON.parse(body).error ? 400 : 200).end(body);
  Object.assign(rpc, { retention: 10, maxLimit: 50 });
  chain.skipLedgers(30);
  expect(await caughtUp()).toMatchObject({ gaps: [{ from_ledger: 1001, to_ledger: 1020 }] });
});

test('a gap is noticed behind an empty success, and one short-lived server makes none', async () => {
  const { rpc, chain, source, caughtUp } = await startScene('sqlite');
  let refusals = 1;
  const refusal = { error: { code: -32600, message: 'startLedger must be within the ledger range: 1005 - 1010' } };
  chain.skipLedgers(10);
  rpc.intercept = (_call, response, _body, pass) => (refusals-- > 0 ? response.end(JSON.stringify(refusal)) : pass());
  await morePolls(rpc);
  expect(await caughtUp()).toMatchObject({ gaps: [] });

  rpc.intercept = tampering((page) =>
    Object.assign(page, { oldestLedger: 1015, oldestLedgerCloseTime: String(chain.closeTime(1015)) }),
  );
  chain.skipLedgers(10);
  await source.until({ gaps: [{ from_ledger: 1011, to_ledger: 1014 }], ledger: 1020 });
});

test('nothing is lost, and there is no gap, when the RPC holds just the next ledger', async () => {
  const { node, chain, caughtUp } = await startScene('sqlite', { rpc: { retention: 5 } });
  const ids = chain.closeLedger([pay()]);
  chain.skipLedgers(4);
  expect(await caughtUp()).toMatchObject({ gaps: [] });
  expect(await publishedIds(node)).toEqual(ids);
});

describe.each(STORES)('on %s', (store) => {
  test('a gap is recorded, alerted, and filled from another RPC', async () => {
    const { node, chain, source, caughtUp } = await startScene(store, { rpc: { retention: 10 } });
    const ids = Array.from({ length: 30 }).flatMap(() => chain.closeLedger([pay()]));
    const gap = { from_ledger: 1001, to_ledger: 1020 };
    expect(await caughtUp()).toMatchObject({ gaps: [gap] });
    expect(await alertsOf(node, 'source.gap')).toMatchObject([gap]);
    await expectAsDescribed(node, 'source.gap');
    expect(await publishedIds(node)).toEqual(ids.slice(20));
    const refused = await node.call('POST', `${source.path}/rescan`, gap);
    expect([refused.status, refused.body.error.message]).toEqual([
      400,
      expect.stringMatching(/from_ledger.*1021 to 1030/),
    ]);

    const archive = await startRpc({ chain });
    await source.rescan({ from_ledger: 1005, to_ledger: 1009, rpc_url: archive.url });
    expect((await source.get()).gaps).toEqual([
      { from_ledger: 1001, to_ledger: 1004 },
      { from_ledger: 1010, to_ledger: 1020 },
    ]);
    expect(await publishedIds(node)).toHaveLength(15);
    expect(await source.rescan({ from_ledger: 1001, rpc_url: archive.url })).toMatchObject({
      state: 'done',
      ledger: 1030,
    });
    expect((await source.get()).gaps).toEqual([]);
    expect((await publishedIds(node)).sort()).toEqual(ids);
  });

  test("after a reset the source waits to be reset, and then takes the new chain's repeated ids", async () => {
    const { node, chain, source, caughtUp } = await startScene(store);
    const ids = chain.closeLedger([pay()]);
    await caughtUp();
    expect((await node.call('POST', `${source.path}/reset`)).status).toBe(409);
    chain.reset();
    await source.until({ state: 'needs_reset', last_error: expect.stringContaining('has been reset') });
    expect(await alertsOf(node, 'source.stalled')).toMatchObject([{ state: 'needs_reset' }]);
    expect((await node.call('POST', `${source.path}/rescan`, { from_ledger: 5 })).status).toBe(409);

    chain.skipLedgers(990);
    expect(chain.closeLedger([pay()])).toEqual(ids);
    await node.post(`${source.path}/reset`);
    await caughtUp();
    expect((await node.call('POST', `${source.path}/reset`)).status).toBe(409);
    expect(await publishedIds(node)).toEqual([...ids, ...ids]);
  });
});

test('a rescan whose ledgers have gone fails, and lets the next one run', async () => {
  const { node, rpc, chain, source, caughtUp } = await startScene('sqlite');
  chain.skipLedgers(20);
  await caughtUp();
  await node.patch(source.path, { paused: true });
  for (const from_ledger of [1001, 1018]) await node.post(`${source.path}/rescan`, { from_ledger });
  rpc.retention = 10;
  await node.patch(source.path, { paused: false });
  await source.until({
    rescans: [{ state: 'done' }, { state: 'failed', last_error: expect.stringMatching(/1011 to/) }],
  });
});

test('the check of an RPC reads as a source would, and names what is wrong', async () => {
  const rpc = await startRpc();
  rpc.chain.closeLedger(payments(250));
  for (const contract of [TOKEN, undefined]) {
    expect(await checkRpc(rpc.url, contract)).toMatchObject([
      { ok: true, detail: TESTNET },
      { ok: true, detail: 'It holds ledgers 2 to 1001.' },
      { ok: true, detail: expect.stringContaining('to 1001') },
      { ok: true, detail: 'Decoded 250: soroban.transfer.' },
    ]);
  }
  const failure = async (url: string, contract?: string) => (await checkRpc(url, contract)).find((check) => !check.ok);
  rpc.chain.closeLedger([{ ...pay(), value: UNKNOWN_VALUE }]);
  expect(await failure(rpc.url)).toMatchObject({ detail: expect.stringContaining('dead letter') });
  expect(await failure('soroban')).toMatchObject({ detail: expect.stringContaining('must be an http') });
  expect(await failure(rpc.url, 'CABC')).toMatchObject({ detail: expect.stringContaining('CABC is not') });
  expect(await checkRpc(rpc.url, TOKEN, { network: MAINNET })).toMatchObject([
    { ok: false, detail: expect.stringContaining(`this source reads "${MAINNET}"`) },
  ]);
  rpc.lag = 10;
  expect(await failure(rpc.url)).toMatchObject({ name: 'RPC ledgers', detail: expect.stringContaining('too high') });
});
