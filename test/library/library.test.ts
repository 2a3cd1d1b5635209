import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { createSurehook, RawJson, SurehookError, verify } from '../../src/index.js';
import { API_KEY, createStore, ENCRYPTION_KEY, STORES, temporaryFolder } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { account, contract, startStellarRpc, transfer } from '../support/stellar-rpc.js';
import { collect, startLibrary } from './support.js';

const EXACT = '{ "b": 9007199254740993, "a": 1.10, "__proto__": "\\u0000" }';

/** Runs a script in a process of its own, which has to end by itself. */
function runScript(script: string, cwd: string, env = {}) {
  const source = `const load = () => import(${JSON.stringify(resolve('dist/index.js'))});\n${script}`;
  return promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], { cwd, env, timeout: 40_000 });
}

describe.each(STORES)('on %s', (storeName) => {
  it('takes an event to a dead letter and replays it, with its exact bytes', async () => {
    const { surehook } = await startLibrary(storeName);
    const receiver = await startReceiver(() => 500);
    const endpoint = await surehook.endpoints.create({ url: receiver.url, retry: { max_attempts: 2, base_ms: 10 } });
    const receipt = await surehook.publish({ type: 'order.created', data: new RawJson(EXACT) });
    expect(receipt).toEqual({ id: expect.stringMatching(/^evt_/), deliveries: 1, duplicate: false });
    await expect.poll(() => collect(surehook.dlq.list())).toHaveLength(1);

    receiver.respond = () => 200;
    const [dead] = (await surehook.dlq.list()).data;
    await surehook.dlq.replay({ delivery_id: dead.id });
    const [, , last] = await receiver.waitFor(3);
    expect(verify(last.body, last.headers, endpoint.secret, { exactData: true }).data).toEqual(new RawJson(EXACT));
    expect((await surehook.deliveries.get(dead.id, { exactData: true })).data).toEqual(new RawJson(EXACT));
    expect(await surehook.endpoints.delete(endpoint.id)).toBeUndefined();
    await expect(surehook.endpoints.get(endpoint.id)).rejects.toMatchObject({ code: 'not_found', status: 404 });
  });

  it('lets the process exit after stop(), prints nothing and ignores the environment', async () => {
    const receiver = await startReceiver();
    const options = { ...(await createStore(storeName)), encryptionKey: ENCRYPTION_KEY, allowNetworks: ['127.0.0.1'] };
    const script = `
      const surehook = await (await load()).createSurehook(${JSON.stringify(options)});
      await surehook.endpoints.create({ url: '${receiver.url}' });
      await surehook.publish({ type: 'a', data: 1 });
      while ((await surehook.deliveries.list({ status: 'delivered' })).data.length === 0) await new Promise(setImmediate);
      const isListening = process.getActiveResourcesInfo().includes('TCPServerWrap');
      await Promise.all([surehook.stop(), surehook.stop()]);
      console.log(surehook.url, isListening, process.listenerCount('SIGTERM'));`;
    const env = { SUREHOOK_PORT: 'wrong', SUREHOOK_LOG_LEVEL: 'debug' };
    expect(await runScript(script, temporaryFolder(), env)).toEqual({ stdout: 'undefined false 0\n', stderr: '' });
  });

  it('finishes the calls that began before stop(), and refuses later ones', async () => {
    const { surehook, store } = await startLibrary(storeName);
    const calls = [
      surehook.publish({ type: 'a', data: 1 }),
      surehook.endpoints.create({ url: 'http://127.0.0.1:1', tenant: 'b' }),
    ];
    await surehook.stop();
    const [event, endpoint] = await Promise.all(calls);
    await expect(surehook.events.list()).rejects.toThrow('has been stopped');
    const { surehook: next } = await startLibrary(store);
    expect((await next.events.get(event.id)).data).toBe(1);
    expect((await next.endpoints.get(endpoint.id)).tenant).toBe('b');
  });
});

it('does nothing when it is imported', async () => {
  const folder = temporaryFolder();
  const script = `
    const state = () => [process.eventNames().map((name) => process.listenerCount(name)), Object.keys(process.env)].join();
    await import('node:timers/promises');
    const before = state();
    await load();
    console.log(state() === before);`;
  expect(await runScript(script, folder)).toEqual({ stdout: 'true\n', stderr: '' });
  expect(readdirSync(folder)).toEqual([]);
});

it('starts one set of process monitors for any number of scraped engines, and still exits', async () => {
  const script = `
    const { observe } = PerformanceObserver.prototype;
    let observers = 0;
    PerformanceObserver.prototype.observe = function (options) { observers++; observe.call(this, options); };
    const { createSurehook } = await load();
    for (const dataDir of ['a', 'b']) {
      const surehook = await createSurehook({ dataDir, port: 0, apiKey: '${API_KEY}' });
      const scrape = await fetch(surehook.url + '/metrics', { headers: { authorization: 'Bearer ${API_KEY}' } });
      console.log((await scrape.text()).includes('nodejs_eventloop_lag_p99_seconds'), observers);
      await surehook.stop();
    }`;
  expect(await runScript(script, temporaryFolder())).toEqual({ stdout: 'true 1\ntrue 1\n', stderr: '' });
});

it('keeps two engines in one process apart', async () => {
  const [first, second] = [await startLibrary('sqlite'), await startLibrary('sqlite')];
  await first.surehook.publish({ type: 'a', data: 1 });
  await expect(createSurehook(second.store)).rejects.toThrow(/Another Surehook.*the option dataDir/);
  await first.surehook.stop();
  await second.surehook.publish({ type: 'b', data: 2 });
  expect((await second.surehook.events.list()).data).toMatchObject([{ type: 'b' }]);
});

it('answers and refuses exactly as HTTP does', async () => {
  const { surehook } = await startLibrary('sqlite', { port: 0, apiKey: API_KEY });
  const client = createClient({ url: surehook.url, apiKey: API_KEY });
  const endpoint = await surehook.endpoints.create({ url: 'http://127.0.0.1:1', status: 'paused' });
  const event = await surehook.publish({ type: 'a', data: { at: new Date(0), gone: undefined }, idempotency_key: 'k' });
  expect((await surehook.events.get(event.id)).data).toStrictEqual({ at: '1970-01-01T00:00:00.000Z' });
  const { url } = endpoint;
  const reads = [
    (api) => api.events.get(event.id),
    (api) => api.events.list({ since: new Date(0) }, { exactData: true }),
    (api) => api.endpoints.deliveries(endpoint.id, { limit: 1 }),
    (api) => api.publish({ type: 'a', data: { at: new Date(0) } }, { idempotencyKey: 'k' }),
  ];
  for (const read of reads) expect(await read(surehook)).toStrictEqual(await read(client));

  const refused = [
    (api) => api.endpoints.create({ url, description: 'a\0b' }),
    (api) => api.endpoints.create({ url, description: '\ud800' }),
    (api) => api.endpoints.create({ url, eventTypes: ['a'] }),
    (api) => api.endpoints.create({ url, description: 'a'.repeat(300_000) }),
    (api) => api.endpoints.get('ep_\0'),
    (api) => api.endpoints.get(undefined),
    (api) => api.events.list({ tenant: '\ud800' }),
    (api) => api.events.list({ tenant: null }),
    (api) => api.events.list({ limit: 251 }),
    (api) => api.publish({ type: 'a', data: undefined }),
    (api) => api.publish({ type: 'a b', data: 1 }),
    (api) => api.publish({ type: 'a', data: 1, tenant: 'system' }),
    (api) => api.publish({ type: 'a', data: 2, idempotency_key: 'k' }),
    (api) => api.publish({ type: 'a', data: 'a'.repeat(2 ** 21) }),
    (api) => api.publish({ type: 'a', data: 1 }, { transaction: {} }),
    (api) => api.publish({ type: 'a', data: 1 }, AbortSignal.abort()),
    (api) => api.publish(),
    (api) => api.events.publishBatch({ events: [] }),
  ];
  for (const call of refused) {
    const [local, remote] = await Promise.all([surehook, client].map((api) => call(api).catch((error) => error)));
    expect(local, String(call)).toBeInstanceOf(SurehookError);
    expect([local.status, local.code], String(call)).toEqual([remote.status, remote.code]);
  }
});

it('makes a portal link only if it knows where the portal is', async () => {
  const link = async (options) => (await startLibrary('sqlite', options)).surehook.tenants.portalLink('acme');
  await expect(link({})).rejects.toMatchObject({ code: 'conflict', message: expect.stringContaining('publicUrl') });
  expect((await link({ publicUrl: 'https://example.com' })).url).toMatch(/^https:\/\/example.com\/portal#/);
  expect((await fetch((await link({ port: 0 })).url)).status).toBe(200);
});

it('takes a projection as an object', async () => {
  const rpc = await startStellarRpc();
  onTestFinished(rpc.stop);
  const applied: string[] = [];
  const { surehook } = await startLibrary('sqlite', {
    projection: { apply: (event) => applied.push(event.source_id) },
  });
  const source = await surehook.sources.create({ rpc_url: rpc.url, contract_ids: [contract(1)], poll_interval_ms: 50 });
  rpc.chain.closeLedger([transfer(contract(1), account(1), account(2), 5)]);
  await expect.poll(() => applied).toEqual([source.id]);
});

it('names a wrong option, and logs where it is told to', async () => {
  await expect(createSurehook({ datadir: 'x' })).rejects.toThrow('Did you mean "dataDir"?');
  await expect(createSurehook({ port: -1 })).rejects.toThrow('port must be a whole number');
  await expect(createSurehook({ projection: {} })).rejects.toThrow('apply(event, tx)');
  const lines: string[] = [];
  const logStream = { write: (line: string) => lines.push(line) };
  const { surehook } = await startLibrary('sqlite', { logLevel: 'info', logStream, allowNetworks: [] });
  expect(JSON.parse(lines[0])).toMatchObject({ level: 'info' });
  await expect(surehook.endpoints.create({ url: 'https://127.0.0.1:1' })).rejects.toThrow('the option allowNetworks');
  await expect(surehook.publish({ type: 'a', data: 1 }, { tx: { query() {} } })).rejects.toThrow('needs PostgreSQL');
});
