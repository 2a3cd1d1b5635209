import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { ApiError, ConnectionError, createClient, RawJson } from '../../src/client/index.js';
import { collect } from '../library/support.js';
import { API_KEY, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { freePort } from '../support/servers.js';

const EXACT = '{ "data": [9007199254740993, 1.10], "é": "\\u0000" }';

async function setUp() {
  const node = await startNode('sqlite');
  return { node, client: createClient({ url: `${node.url}/`, apiKey: API_KEY }) };
}

/** A proxy that passes each request on, and loses the first answer. */
function startLossyProxy(target: string) {
  let isFirst = true;
  return startReceiver(async ({ path, headers, body }, response) => {
    const kept = Object.entries(headers).filter(([name]) => ['authorization', 'idempotency-key'].includes(name));
    const answer = await fetch(target + path, { method: 'POST', headers: kept, body });
    if (isFirst) response.destroy();
    else response.writeHead(answer.status).end(await answer.text());
    isFirst = false;
  });
}

it('never takes an undefined id for every dead letter', async () => {
  const { client } = await setUp();
  await expect(client.dlq.discard({ filter: { endpoint_id: undefined } })).rejects.toThrow('endpoint_id: is undefined');
  await expect(client.sources.discard('src_1', { event_id: undefined })).rejects.toThrow('event_id: is undefined');
  const filter = { tenant: undefined, event_type: 'a' };
  await expect(client.dlq.replay({ filter })).rejects.toThrow('tenant: is undefined');
  expect(await client.dlq.discard({ filter: {}, dry_run: undefined })).toMatchObject({ count: 0 });
});

it('publishes and reads exact bytes', async () => {
  const { client } = await setUp();
  const data = new RawJson(EXACT);
  const { id } = await client.publish({ type: 'a', data }, { idempotencyKey: 'clé ☃' });
  await client.publish(new RawJson(`{"type": "a", "idempotency_key": "own", "data": ${EXACT}}`));
  await client.events.publishBatch({ events: [new RawJson(`{"data":${EXACT},"type":"a"}`), { type: 'a', data }] });
  expect(await client.events.get(id, { exactData: true })).toMatchObject({ data, idempotency_key: 'clé ☃' });
  const events = await collect(client.events.list({ limit: 3 }, { exactData: true }));
  expect(events.map((event) => event.data)).toEqual([data, data, data, data]);
  expect((await client.events.get(id)).data).toEqual(JSON.parse(EXACT));
});

it('follows short and empty pages', async () => {
  const pages = { '': [[1], 'a'], a: [[], 'b'], b: [[2, 3], null] };
  const server = await startReceiver(({ path }, response) => {
    const [data, next_cursor] = pages[new URL(path, server.url).searchParams.get('cursor') ?? ''];
    response.end(JSON.stringify({ data, next_cursor }));
  });
  const client = createClient({ url: `${server.url}/hooks`, apiKey: API_KEY });
  expect(await collect(client.dlq.list({ tenant: 'a+b' }))).toEqual([1, 2, 3]);
  expect(server.requests[2].path).toBe('/hooks/api/v1/webhooks/dlq?tenant=a%2Bb&cursor=b');
});

it('says what went wrong', async () => {
  const { node, client } = await setUp();
  const error = await client.endpoints.create({ url: 'http://127.0.0.1:1', timeout_ms: 1 }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ApiError);
  expect(error).toMatchObject({ status: 400, code: 'invalid_request', details: [{ field: 'timeout_ms' }] });
  expect(error.requestId).toMatch(/^req_/);
  await expect(client.endpoints.delete('..')).rejects.toThrow('cannot be ".."');
  await expect(client.tenants.erase('..')).rejects.toThrow('send DELETE /api/v1/tenants/.. with curl --path-as-is');
  await client.publish({ type: 'a', tenant: '..', data: 1 });
  const asIs = { method: 'DELETE', path: '/api/v1/tenants/..', headers: { authorization: `Bearer ${API_KEY}` } };
  (await once(request(node.url, asIs).end(), 'response'))[0].resume();
  await expect.poll(() => node.all('/events')).toEqual([]);
  await expect(collect(createClient({ url: node.url, apiKey: 'wrong' }).events.list())).rejects.toThrow('key is wrong');
  expect(() => createClient({ url: 'localhost:4780', apiKey: API_KEY })).toThrow('url must be');
  expect(() => createClient({ baseUrl: node.url, apiKey: API_KEY })).toThrow('baseUrl is not an option');
  expect(() => createClient({ apiKey: undefined })).toThrow('apiKey must be');

  const other = await startReceiver((_, response) => response.writeHead(302, { location: node.url }).end('<html>'));
  const misled = createClient({ url: other.url, apiKey: API_KEY, retries: 0 });
  await expect(misled.publish({ type: 'a', data: 1 })).rejects.toThrow('answered 302, but not as Surehook does');
  await other.stop();
  await expect(misled.events.list()).rejects.toThrow(`Cannot reach Surehook at ${other.url}`);
});

describe('retries', () => {
  const event = { type: 'a', data: 1 };

  it.each([
    ['an event', (client) => client.publish(event), 1],
    ['a batch', (client) => client.events.publishBatch({ events: [event, event] }), 2],
  ])('store %s once when the answer is lost', async (_, publish, count) => {
    const { node } = await setUp();
    const proxy = await startLossyProxy(node.url);
    await publish(createClient({ url: proxy.url, apiKey: API_KEY }));
    expect(proxy.requests).toHaveLength(2);
    expect(await node.all('/events')).toHaveLength(count);
  });

  it('never repeat a change without a key that may have happened', async () => {
    const { node } = await setUp();
    const proxy = await startLossyProxy(node.url);
    const client = createClient({ url: proxy.url, apiKey: API_KEY });
    const { id } = await node.createEndpoint({ url: proxy.url });
    await expect(client.endpoints.update(id, { description: 'a' })).rejects.toMatchObject({ mayHaveArrived: true });
    proxy.respond = () => 503;
    await expect(client.endpoints.delete('ep_1')).rejects.toMatchObject({ status: 503 });
    expect(proxy.requests).toHaveLength(2);
  });

  it('remember that an earlier try may have arrived, when the last finds nobody listening', async () => {
    const failing = (...codes: string[]) => {
      const fetch = () => Promise.reject(new TypeError('fetch failed', { cause: { code: codes.shift() } }));
      return createClient({ apiKey: API_KEY, retries: codes.length - 1, fetch }).publish(event);
    };
    await expect(failing('ECONNREFUSED')).rejects.toMatchObject({ mayHaveArrived: false });
    await expect(failing('ECONNRESET', 'ECONNREFUSED')).rejects.toMatchObject({
      mayHaveArrived: true,
      message: expect.stringContaining('may have had its effect'),
    });
  });

  it('repeat any request that found nobody listening', async () => {
    const port = await freePort();
    const late = (...request: Parameters<typeof fetch>) =>
      fetch(...request).catch(async (error) => {
        await startNode('sqlite', { port });
        throw error;
      });
    const client = createClient({ url: `http://127.0.0.1:${port}`, apiKey: API_KEY, fetch: late });
    expect(await client.endpoints.create({ url: 'http://127.0.0.1:1' })).toMatchObject({ status: 'active' });
  });

  it('wait for Retry-After, and end', async () => {
    const server = await startReceiver((_, response) => response.writeHead(503, { 'retry-after': '1' }).end());
    const client = createClient({ url: server.url, apiKey: API_KEY, retries: 1 });
    await expect(client.events.list()).rejects.toMatchObject({ status: 503 });
    const [first, second] = server.requests;
    expect(second.at - first.at).toBeGreaterThan(950);
    server.respond = (_, response) => response.writeHead(429, { 'retry-after': '3600' }).end();
    await expect(client.events.list()).rejects.toMatchObject({ retryAfterMs: 3_600_000 });
    expect(server.requests).toHaveLength(3);
  });

  it('stop at a timeout or an abort', async () => {
    const server = await startReceiver(() => {});
    const impatient = createClient({ url: server.url, apiKey: API_KEY, retries: 0, timeoutMs: 50 });
    await expect(impatient.events.list()).rejects.toBeInstanceOf(ConnectionError);
    const stop = new AbortController();
    server.respond = () => stop.abort(new Error('enough'));
    const patient = createClient({ url: server.url, apiKey: API_KEY });
    await expect(patient.events.list({}, { signal: stop.signal })).rejects.toThrow('enough');
  });
});

it('loads nothing of the server, and no package', async () => {
  const options = { bundle: true, platform: 'node', format: 'esm', write: false, metafile: true } as const;
  const { metafile } = await build({ entryPoints: ['src/client/index.ts'], ...options });
  const foreign = Object.keys(metafile.inputs).filter((file) => !file.startsWith('src/client/'));
  expect(foreign.sort()).toEqual([
    'src/common/errors.ts',
    'src/common/json/raw-json.ts',
    'src/common/json/scanner.ts',
    'src/common/signing/hmac.ts',
    'src/common/signing/recipe.ts',
    'src/common/signing/styles.ts',
    'src/common/template.ts',
  ]);
  const script = "console.log(typeof require('surehook/client').verify)";
  expect(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toBe('function\n');
});
