import { Webhook } from 'standardwebhooks';
import { describe, expect, test, vi } from 'vitest';
import { expectTotals, portalFor } from '../access/support.js';
import { startTokenServer } from '../credentials/support.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { doing } from './support.js';

const pathOf = ({ id }: { id: string }) => `/webhooks/endpoints/${id}`;
const TRY = '/webhooks/transform/try';

describe.each(STORES)('%s', (store) => {
  test('what a script makes is sent and signed, the same on a retry, and as trying it showed', async () => {
    const [node, methods] = [await startNode(store), []];
    const receiver = await startReceiver((_, response) => (methods.push(response.req.method) === 1 ? 500 : 200));
    const transform = doing(`const seen = JSON.stringify(w.headers) + w.url;
      w.payload = { seen, order: w.payload.data.id, at: new Date(), chance: Math.random() };
      w.method = 'PATCH'; w.url += '/' + w.eventType;
      w.headers = { 'x-kind': 'order', 'X-Key': 'mine', authorization: 'mine', accept: 'text/plain' }`);
    const url = `${receiver.url}/hooks`;
    const { secret } = await node.createEndpoint({
      url: url.replace('//', '//ann:pw@'),
      headers: { 'x-key': 'stored' },
      transform,
      retry: { base_ms: 10 },
    });
    const event = await node.post('/events', '{"type":"order.paid","data":{"id":12345678901234567890}}');

    const [delivery] = await node.waitForDeliveries('status=delivered', 1);
    const [first, { body, headers, path }] = receiver.requests;
    expect(body.toString()).toContain(`{"seen":"{}${url}","order":12345678901234567890,"at":"${delivery.created_at}",`);
    expect(first.body).toEqual(body);
    new Webhook(secret).verify(body, headers);
    expect([methods, path]).toEqual([['PATCH', 'PATCH'], '/hooks/order.paid']);
    expect(headers).toMatchObject({
      'x-kind': 'order',
      'x-key': 'stored',
      authorization: `Basic ${btoa('ann:pw')}`,
      accept: 'text/plain',
    });
    const tried = await node.post(TRY, { transform, url, event_id: event.id });
    expect(tried).toMatchObject({ method: 'PATCH', url: `${url}/order.paid`, body: body.toString(), cancelled: false });
    expect((await node.all(`/webhooks/deliveries/${delivery.id}/attempts`)).map((attempt) => attempt.url)).toEqual([
      tried.url,
      tried.url,
    ]);
  });

  test('failures are dead letters that open no circuit and hold up no line, and are replayed once it is mended', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const transform = doing(
      `const { n } = w.payload; if (n === 0) for (;;); if (n < 12) throw new Error('No ' + n); w.cancel = n % 2`,
    );
    const endpoint = await node.createEndpoint({ url: receiver.url, format: 'raw', ordered: true, transform });
    await node.publishMany(12);
    const dead = await node.waitForDeliveries('status=dead_letter', 12);
    expect(dead.at(-1)).toMatchObject({
      reason: 'transform_failed',
      attempt_count: 1,
      last_error_code: 'transform_too_slow',
    });
    expect(dead[0].last_error).toBe('The transformation threw Error: No 11, at line 1');
    expect(JSON.stringify(node.logs)).not.toContain('No 11');
    await expect.poll(() => node.get(pathOf(endpoint))).toMatchObject({ circuit: 'closed', health: 'failing' });

    await node.publishMany(6, (n) => ({ data: { n: 12 + n } }));
    await node.waitForDeliveries('status=cancelled', 3);
    expect(receiver.requests.map(({ json }) => json.n)).toEqual([12, 14, 16]);
    await expectTotals(node, { backlog: 0, dead_letters: 12 });

    await node.patch(pathOf(endpoint), { transform_enabled: false });
    await node.post('/webhooks/dlq/replay', { filter: { reason: 'transform_failed' } });
    await node.waitForDeliveries('status=delivered', 15);
  });
});

test('a rate limit holds, a token outranks the script, and a large event passes', async () => {
  const [node, receiver, { auth }] = [await startNode('sqlite'), await startReceiver(), await startTokenServer()];
  const transform = doing('w.payload = w.payload.data.length ?? "x".repeat(1e5); w.headers.authorization = "mine"');
  const endpoint = await node.createEndpoint({ url: receiver.url, auth, rate_limit: 5, transform });
  await node.post(`${pathOf(endpoint)}/test`);
  await node.publishMany(6, (n) => ({ data: n ? {} : 'x'.repeat(900_000) }));
  const deliveries = await node.waitForDeliveries('status=delivered', 6);
  const attempts = await Promise.all(deliveries.map(({ id }) => node.all(`/webhooks/deliveries/${id}/attempts`)));
  const starts = attempts.flat().map(({ started_at }) => Date.parse(started_at));
  expect(Math.max(...starts) - Math.min(...starts)).toBeGreaterThanOrEqual(1000);
  expect(receiver.requests.map(({ body }) => body.length).sort()).toEqual([...Array(6).fill(100_002), 6]);
  expect(new Set(receiver.requests.map(({ headers }) => headers.authorization))).toEqual(
    new Set(['Bearer token-number-1']),
  );
});

test('an open circuit closes though its script cancels the first probes', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver(() => 503)];
  const endpoint = await node.createEndpoint({ url: receiver.url, transform: doing('') });
  await node.publishMany(20);
  await expect.poll(async () => (await node.get(pathOf(endpoint))).circuit).not.toBe('closed');
  // Requests for the others may still be on their way.
  receiver.respond = ({ json }) => (json.data.n === 7 ? 200 : 503);
  await node.patch(pathOf(endpoint), { transform: doing('w.cancel = w.payload.data.n !== 7') });
  await node.post(`${pathOf(endpoint)}/retry-now`);
  await node.waitForDeliveries('status=cancelled', 19);
  await node.waitForDeliveries('status=delivered', 1);
});

test('a script that cannot be loaded is refused, a test runs it, and a masked URL stays hidden', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  const portal = await portalFor(node, 'acme');
  const endpoint = await portal.createEndpoint({ url: `${receiver.url}/T0/secret-token`, format: 'slack' });
  const tested = async (transform: string) => {
    const { body } = await portal.call('PATCH', pathOf(endpoint), { transform });
    return body.error?.message ?? (await portal.post(`${pathOf(endpoint)}/test`)).error_code;
  };
  expect(await tested('function handler(w) {\n  return w +;\n}')).toMatch(
    /^transform: cannot be loaded: SyntaxError: .*, at line 2$/,
  );
  expect(await tested('function transform(w) { return w }')).toBe('transform: must declare function handler(webhook)');
  expect(await tested(doing('w.url += "x"'))).toBe('transform_masked_url');
  expect(await tested(doing('w.cancel = true'))).toBe('transform_cancelled');
  expect(await tested(doing('w.payload = { text: w.url, had: Object.keys(w.payload).includes("blocks") }'))).toBe(null);
  expect(receiver.requests).toMatchObject([
    { path: '/T0/secret-token', json: { text: `${receiver.url}/********`, had: true } },
  ]);

  const trial = { transform: doing('w.payload = w.url'), endpoint_id: endpoint.id, event_type: 'a', data: 1 };
  expect((await portal.post(TRY, trial)).body).toBe(`"${receiver.url}/********"`);
  expect((await (await portalFor(node, 'other')).call('POST', TRY, trial)).status).toBe(404);
});

test('a 410 from a URL that the script chose ends that delivery alone', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver(({ path }) => (path === '/0' ? 410 : 200))];
  await node.createEndpoint({ url: receiver.url, ordered: true, transform: doing('w.url += w.payload.data.n') });
  await node.publishMany(2);
  await node.waitForDeliveries('status=delivered', 1);
  expect(await node.all('/webhooks/dlq')).toMatchObject([{ reason: 'gave_up_on_status', last_response_code: 410 }]);
});

test('a trial whose caller has gone is not run', async () => {
  const node = await startNode('sqlite');
  const run = vi.spyOn(node.engine.services.destinations.scripts, 'run');
  const hangUp = new AbortController();
  const body = JSON.stringify({ transform: doing('for (;;);'), event_type: 'a', data: 1 });
  const asking = { method: 'POST', body, headers: { authorization: `Bearer ${node.key}` }, signal: hangUp.signal };
  for (let n = 0; n < 30; n++) fetch(`${node.url}/api/v1${TRY}`, asking).catch(() => undefined);
  await expect.poll(() => run.mock.calls.length).toBe(30);
  hangUp.abort();
  expect(await Promise.all(run.mock.results.map(({ value }) => value))).toContain(null);
});

test('trying takes data as it is written, or an example, and gives an error as an answer', async () => {
  const node = await startNode('sqlite');
  const asked = (statements: string, rest: string) =>
    node.call('POST', TRY, `{"transform":${JSON.stringify(doing(statements))},"event_type":"a"${rest}}`);
  expect((await asked('w.payload = w.payload.data', ',"data":[1.50,9007199254740993]')).body).toEqual({
    method: 'POST',
    url: 'https://example.com/webhooks',
    headers: {},
    body: '[1.50,9007199254740993]',
    cancelled: false,
  });
  expect((await asked('w.cancel = true', ',"data":null')).body).toMatchObject({ cancelled: true, body: null });
  expect(await asked('throw "No"', ',"data":1')).toMatchObject({
    status: 200,
    body: { error: 'The transformation threw No' },
  });
  expect((await asked('', '')).body.error.reason).toBe('no_example');
  await node.call('PUT', '/event-types/a', { description: 'A', examples: [1, { b: 2 }] });
  expect((await asked('', ',"example":1,"format":"raw"')).body.body).toBe('{"b":2}');
  expect(await node.all('/events')).toEqual([]);
});
