import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/common/clock.js';
import { movableClock, STORES, type StoreName } from '../support/node.js';
import { startOracle } from './support.js';

const OPENED = 'price source circuit opened';
const REMINDER = 'price source circuit is still open';
const EVENT = 'price_source.circuit_opened';
const CLOSED = { source: 'coingecko', open: false, open_until: null, reason: null };
const REVOKED_KEY = 'CG-revoked-key';

async function openCircuit(store: StoreName) {
  const oracle = await startOracle(store, { coingeckoApiKey: REVOKED_KEY, logLevel: 'trace' });
  oracle.providers.coingecko.key = 'CG-new-key';
  await oracle.node.watch('XLM');
  await oracle.node.refresh();
  return { ...oracle, coingecko: oracle.providers.coingecko };
}

describe.each(STORES)('on %s, a refused key', (store) => {
  test('costs one call, one error and one event, and the other providers go on', async () => {
    const { node, coingecko, clock } = await openCircuit(store);
    const circuit = await node.circuit('coingecko');
    expect(circuit).toMatchObject({ open: true, reason: 'the key is wrong or missing (HTTP 401, code 10002)' });
    expect(Math.ceil((Date.parse(circuit.open_until) - clock.now()) / MINUTE)).toBe(15);
    expect((await node.health()).status).toBe('degraded');
    for (let minute = 1; minute < 15; minute++) {
      node.pass(MINUTE);
      expect((await node.refresh()).data).toMatchObject([{ status: 'fresh', price_usd: '0.25' }]);
    }
    expect(coingecko.requests).toHaveLength(1);
    expect(node.logs.filter((line) => line.level === 'error')).toMatchObject([{ msg: OPENED, source: 'coingecko' }]);
    const { open: _, ...details } = circuit;
    expect(await node.published(EVENT)).toEqual([{ ...details, message: expect.stringContaining('coingecko') }]);
    expect(await node.all('/events?tenant=system')).toHaveLength(1);
  });

  test('brings at most one reminder in each interval', async () => {
    const { node, providers } = await openCircuit(store);
    const counts = [];
    for (let step = 0; step < 7; step++) {
      // The leader sees to reminders before it asks Horizon again.
      const asked = providers.horizon.requests.length;
      node.pass(2 * MINUTE);
      await expect.poll(() => providers.horizon.requests.length).toBeGreaterThan(asked);
      await node.refresh();
      counts.push(node.logged(REMINDER).length);
    }
    expect(counts).toEqual([0, 0, 1, 1, 1, 2, 2]);
  });

  test('opens a new window after the cooldown, with a second event only after a success', async () => {
    const { node, coingecko } = await openCircuit(store);
    node.pass(15 * MINUTE);
    await expect.poll(() => node.logged(OPENED)).toHaveLength(2);
    await node.refresh();
    expect(await node.circuit('coingecko')).toMatchObject({ open: true });
    expect(coingecko.requests).toHaveLength(2);
    expect(await node.published(EVENT)).toHaveLength(1);

    coingecko.key = REVOKED_KEY;
    node.pass(15 * MINUTE);
    await expect.poll(() => node.logged('price source recovered')).toHaveLength(1);
    await expect.poll(() => node.circuit('coingecko')).toEqual(CLOSED);

    coingecko.key = 'CG-new-key';
    await node.refresh();
    expect(node.logged(OPENED)).toHaveLength(3);
    expect(await node.published(EVENT)).toHaveLength(2);
  });

  test('stays open over a restart, and a changed key is tried at once', async () => {
    const { node, coingecko, startAnother } = await openCircuit(store);
    await node.stop();
    const restarted = await startAnother();
    await restarted.refresh();
    expect(coingecko.requests).toHaveLength(1);
    expect(restarted.logged(OPENED)).toEqual([]);
    await restarted.stop();

    const mended = await startAnother({ coingeckoApiKey: 'CG-new-key' });
    await expect.poll(async () => (await mended.get('/prices/XLM')).quotes[0].used).toBe(true);
    expect(await mended.circuit('coingecko')).toEqual(CLOSED);
  });

  test('reaches no URL, log, answer or stored row, even when the provider repeats it', async () => {
    const { node, coingecko } = await openCircuit(store);
    coingecko.fault = () => ({ status: 401, body: { status: { error_message: `${REVOKED_KEY} is wrong` } } });
    node.pass(15 * MINUTE);
    const answers = [await node.refresh(), await node.health(), await node.published(EVENT)];
    const stored = await node.engine.services.platform.database.db.selectFrom('price_polling').selectAll().execute();
    const urls = coingecko.requests.map(({ path, query }) => `${path}?${query}`);
    expect(urls).toHaveLength(2);
    expect(JSON.stringify([node.logs, answers, stored, urls])).not.toContain(REVOKED_KEY);
  });
});

describe.each(STORES)('on %s, other failures leave the circuit closed', (store) => {
  test.each([
    ['a 429', { status: 429, body: 'Throttled' }, 5 * MINUTE],
    ["a firewall's 403", { status: 403, body: '<html>Access denied</html>' }, HOUR],
    ['a spent quota', { status: 429, body: { status: { error_code: 10006 } } }, HOUR],
    ['a 500', { status: 500 }, 5 * MINUTE],
    ['a Retry-After', { status: 429, headers: { 'retry-after': '1200' } }, 20 * MINUTE],
  ])('%s is waited out', async (_name, reply, waitMs) => {
    const { node, providers } = await startOracle(store);
    const { coingecko, horizon } = providers;
    coingecko.fault = () => reply;
    await node.watch('XLM');
    node.pass(SECOND);
    await expect.poll(() => node.logged('price source failed')).toHaveLength(1);
    expect(await node.circuit('coingecko')).toEqual(CLOSED);

    node.pass(waitMs - MINUTE);
    await expect.poll(() => horizon.requests).toHaveLength(4);
    expect(coingecko.requests).toHaveLength(1);
    coingecko.fault = undefined;
    node.pass(MINUTE);
    await expect.poll(async () => (await node.get('/prices/XLM')).quotes[0].used).toBe(true);
    expect(node.logs.filter((line) => line.level === 'error')).toEqual([]);
    expect(await node.published(EVENT)).toEqual([]);
  });

  test('a refresh obeys Retry-After, but not a back-off', async () => {
    const { node, providers } = await startOracle(store);
    providers.coingecko.fault = () => ({ status: 429, headers: { 'retry-after': '119' } });
    providers.coinmarketcap.fault = () => ({ status: 500 });
    await node.watch('BTC');
    await node.refresh();
    const asked = providers.coinmarketcap.requests.length;
    await node.refresh();
    expect([providers.coingecko.requests.length, providers.coinmarketcap.requests.length]).toEqual([1, asked + 1]);
    expect(node.logged('price source failed')).toHaveLength(2);
    node.pass(119 * SECOND);
    await node.refresh();
    expect(providers.coingecko.requests).toHaveLength(2);
  });

  test('a provider that hangs is given up on, and the others count', async () => {
    const clock = movableClock();
    const hasty = { ...clock, sleep: (ms: number, signal?: AbortSignal) => clock.sleep(Math.min(ms, 2000), signal) };
    const { node, providers } = await startOracle(store, {}, hasty);
    providers.coingecko.fault = () => new Promise(() => {});
    await node.watch('XLM');
    expect((await node.refresh()).data).toMatchObject([
      { status: 'fresh', quotes: [{ error: 'no answer (timeout)' }, {}, {}] },
    ]);
    expect(await node.circuit('coingecko')).toEqual(CLOSED);
  });
});
