import { createHmac, createPublicKey, verify } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test, vi } from 'vitest';
import { STORES, startNode, type TestNode } from '../support/node.js';
import { query } from '../support/postgres.js';
import { type Received, startReceiver } from '../support/receiver.js';

const URL_ON_LOOPBACK = 'http://127.0.0.1:9/hook';

const IMPOSSIBLE: [object, RegExp][] = [
  [{ url: undefined }, /^url: is required/],
  [{ url: 'example.com/hook' }, /^url: must be a whole URL/],
  [{ url: 'ftp://127.0.0.1/' }, /^url:/],
  [{ url: 'http://127.0.0.1/a\nb' }, /^url: must not hold spaces/],
  [{ event_type: ['a'] }, /^event_type: .*Did you mean "event_types"/],
  [{ event_types: [] }, /^event_types: must have at least 1/],
  [{ event_types: ['order*'] }, /^event_types\.0:/],
  [{ filter: [{ path: 'a', op: 'like', value: 1 }] }, /^filter\.0\.op: must be one of: eq/],
  [{ filter: [{ path: 'a', op: 'gt', value: 'soon' }] }, /^filter\.0\.value: must be a number/],
  [{ filter: [{ path: 'a..b', op: 'exists' }] }, /^filter\.0\.path:/],
  [{ filter: [{ path: 'a', op: 'in', value: 1 }] }, /^filter\.0\.value: must be an array/],
  [{ headers: { 'Webhook-Signature': 'x' } }, /^headers\.Webhook-Signature:/],
  [{ headers: { 'CONTENT-LENGTH': '1' } }, /^headers\.CONTENT-LENGTH:/],
  [{ headers: { 'x-a': 'one\ntwo' } }, /^headers\.x-a:/],
  [{ headers: { 'x-a': '日本' } }, /^headers\.x-a:/],
  [{ headers: { 'x-a': '1', 'X-A': '2' } }, /^headers\.X-A:/],
  [{ headers: { 'x-a': '********' } }, /^headers\.x-a: is masked/],
  [{ headers: { 'X-Sig': '1' }, signing: { scheme: 'hex', header: 'x-sig' } }, /^headers\.X-Sig:/],
  [{ signing: { scheme: 'hex' } }, /^signing\.header: is required/],
  [{ signing: { scheme: 'hex', header: 'webhook-id' } }, /^signing\.header:/],
  [{ signing: { scheme: 'md5' } }, /^signing\.scheme: .*standard, ed25519, hex/],
  [{ secret: 'plain text' }, /^secret: must be whsec_/],
  [{ retry: { base_ms: 9 } }, /^retry\.base_ms: must be at least 10/],
  [{ retry: { factor: 0.5 } }, /^retry\.factor: must be at least 1/],
  [{ retry: { attempts: 3 } }, /^retry\.attempts: is not a known field/],
  [{ timeout_ms: 60_001 }, /^timeout_ms: must be at most 60000/],
  [{ max_concurrency: 1.5 }, /^max_concurrency: must be a whole number/],
  [{ rate_limit: 0 }, /^rate_limit: must be at least 1/],
  [{ status: 'deleted' }, /^status: must be one of/],
  [{ description: 'a\u0000b' }, /^description: must not hold a NUL/],
  [{ description: '\ud800' }, /^description: .*surrogate/],
];

async function storedText({ store }: TestNode) {
  const { dataDir, databaseUrl } = store;
  if (databaseUrl) return JSON.stringify(await query(databaseUrl, 'select * from surehook.endpoints'));
  return readdirSync(dataDir as string)
    .map((file) => readFileSync(join(dataDir as string, file), 'latin1'))
    .join();
}

function verifies(secret: string, { body, headers }: Received) {
  try {
    return Boolean(new Webhook(secret).verify(body, headers));
  } catch {
    return false;
  }
}

describe.each(STORES)('endpoints on %s', (store) => {
  test('are created with defaults, changed field by field, listed and deleted', async () => {
    const node = await startNode(store);
    const { secret, ...created } = await node.createEndpoint({ url: ` ${URL_ON_LOOPBACK}\n` });
    const retry = { max_attempts: 15, base_ms: 5000, factor: 3, max_delay_ms: 43_200_000, give_up_on: [] };
    expect(secret).toMatch(/^whsec_/);
    expect(created).toMatchObject({
      ...{ url: URL_ON_LOOPBACK, tenant: 'default', status: 'active', circuit: 'closed', event_types: ['*'] },
      ...{ signing: { scheme: 'standard' }, format: 'json', retry, timeout_ms: 15_000, max_concurrency: 64 },
      ...{ filter: null, rate_limit: null, ordered: false, circuit_breaker: true },
    });
    const path = `/webhooks/endpoints/${created.id}`;
    expect(await node.get(path)).toEqual(created);

    await node.patch(path, { retry: { max_attempts: 3, factor: 2 }, timeout_ms: 500, description: 'Shop' });
    const changed = await node.patch(path, {
      retry: { base_ms: 20, factor: null },
      timeout_ms: null,
      status: 'paused',
    });
    expect(changed).toMatchObject({
      retry: { ...retry, max_attempts: 3, base_ms: 20 },
      timeout_ms: 15_000,
      description: 'Shop',
    });
    expect((await node.patch(path, { retry: null })).retry).toEqual(retry);
    for (const fixed of [{ tenant: 'other' }, { format: 'slack' }]) {
      expect((await node.call('PATCH', path, fixed)).body.error.message).toMatch(/cannot be changed/);
    }

    const other = await node.createEndpoint({ url: URL_ON_LOOPBACK, tenant: 'acme' });
    const listed = async (search: string) => (await node.all(`/webhooks/endpoints?${search}`)).map(({ id }) => id);
    expect(await listed('limit=1')).toEqual([other.id, created.id]);
    expect(await listed('tenant=acme')).toEqual([other.id]);
    expect(await listed('status=paused')).toEqual([created.id]);
    expect((await node.call('DELETE', path)).status).toBe(204);
    expect(await listed('')).toEqual([other.id]);
    for (const method of ['GET', 'PATCH', 'DELETE']) expect((await node.call(method, path)).status).toBe(404);
  });

  test('a portal token can add endpoints until its tenant has a hundred', async () => {
    const node = await startNode(store);
    const portal = node.as((await node.post('/tenants/acme/portal-link')).token);
    for (let i = 0; i < 100; i++) await portal.createEndpoint({ url: URL_ON_LOOPBACK });
    expect((await portal.call('POST', '/webhooks/endpoints', { url: URL_ON_LOOPBACK })).status).toBe(409);
    expect(await node.createEndpoint({ url: URL_ON_LOOPBACK, tenant: 'acme' })).toMatchObject({ tenant: 'acme' });
  });

  test('an impossible setting is a 400 when saved', async () => {
    const node = await startNode(store);
    const { secret: _, ...kept } = await node.createEndpoint({ url: URL_ON_LOOPBACK });
    for (const [fields, message] of IMPOSSIBLE) {
      const refusal = { status: 400, body: { error: { message: expect.stringMatching(message) } } };
      expect(await node.call('POST', '/webhooks/endpoints', { url: URL_ON_LOOPBACK, ...fields })).toMatchObject(
        refusal,
      );
      if (Object.values(fields)[0] === undefined) continue;
      expect(await node.call('PATCH', `/webhooks/endpoints/${kept.id}`, fields)).toMatchObject(refusal);
    }
    const repeated = await node.call('POST', '/webhooks/endpoints', '{"retry":{"factor":2,"factor":3}}');
    expect(repeated.body.error.message).toMatch(/^retry\.factor: appears twice/);
    expect(await node.all('/webhooks/endpoints')).toEqual([kept]);
  });

  test('loopback is refused by default, when registered and on each connection', async () => {
    const [lax, receiver] = [await startNode(store), await startReceiver()];
    await lax.createEndpoint({ url: receiver.url, retry: { max_attempts: 1 } });
    await lax.createEndpoint({ url: `http://localhost:${receiver.port}`, retry: { max_attempts: 1 } });
    await lax.stop();

    const node = await startNode(lax.store, { allowNetworks: [] });
    for (const host of ['127.0.0.1', 'localhost', '[::1]', '0x7f.1', '[::ffff:127.0.0.1]']) {
      const reply = await node.call('POST', '/webhooks/endpoints', { url: `https://${host}:${receiver.port}/` });
      expect(reply.body.error.message).toMatch(/^url: .*SUREHOOK_ALLOW_NETWORKS/);
    }
    await node.publish();
    for (const dead of await node.waitForDeliveries('status=dead_letter', 2))
      expect(dead.last_error).toMatch(/SUREHOOK_ALLOW_/);
    expect(receiver.requests).toEqual([]);
  });

  test('headers and credentials are sent, but never shown, stored plainly or logged', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver(() => 500)];
    const url = `${receiver.url.replace('//', '//ann:p%40ssw0rd@')}/t0ken-in-path`;
    const { id, secret } = await node.createEndpoint({
      url,
      headers: { 'X-Token': 'hunter2' },
      retry: { max_attempts: 1 },
    });
    const shown = await node.get(`/webhooks/endpoints/${id}`);
    expect(shown).toMatchObject({
      url: `${receiver.url}/t0ken-in-path`,
      headers: { 'X-Token': '********' },
      has_basic_auth: true,
    });
    await node.patch(`/webhooks/endpoints/${id}`, { url: shown.url, headers: { ...shown.headers, 'x-more': 'yes' } });

    await node.publish();
    const [dead] = await node.waitForDeliveries('status=dead_letter', 1);
    const basic = Buffer.from('ann:p@ssw0rd').toString('base64');
    expect(receiver.requests[0].headers).toMatchObject({
      'x-token': 'hunter2',
      'x-more': 'yes',
      authorization: `Basic ${basic}`,
    });
    const visible = JSON.stringify([
      shown,
      await node.get(`/webhooks/deliveries/${dead.id}`),
      node.logs,
      await storedText(node),
    ]);
    for (const hidden of ['hunter2', 'ssw0rd', basic, secret.slice(6)]) expect(visible.includes(hidden)).toBe(false);
    expect(JSON.stringify(node.logs)).not.toContain('t0ken-in-path');
  });

  test('hex and ed25519 signatures verify', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const signing = { scheme: 'hex', header: 'x-velo-signature', prefix: 'sha256=' };
    await node.createEndpoint({ url: receiver.url, tenant: 'hex', signing, secret: 'any téxt' });
    const { public_key } = await node.createEndpoint({ url: receiver.url, signing: { scheme: 'ed25519' } });
    await node.publish({ tenant: 'hex' });
    const [hex] = await receiver.waitFor(1);
    expect(hex.headers['x-velo-signature']).toBe(
      `sha256=${createHmac('sha256', 'any téxt').update(hex.body).digest('hex')}`,
    );

    await node.publish();
    const { id, headers, body } = (await receiver.waitFor(2))[1];
    const x = Buffer.from(public_key.replace('whpk_', ''), 'base64').toString('base64url');
    const key = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x }, format: 'jwk' });
    const signature = Buffer.from(headers['webhook-signature'].replace('v1a,', ''), 'base64');
    expect(verify(null, Buffer.from(`${id}.${headers['webhook-timestamp']}.${body}`), key, signature)).toBe(true);
  });

  test('both secrets sign during an overlap; hex keeps the old until it ends', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const standard = await node.createEndpoint({ url: receiver.url });
    const hex = await node.createEndpoint({
      url: receiver.url,
      signing: { scheme: 'hex', header: 'x-sig' },
      secret: 'old',
    });
    const { secret } = await node.post(`/webhooks/endpoints/${standard.id}/rotate-secret`, { overlap_seconds: 100 });
    for (const next of ['mistyped', 'new']) {
      await node.post(`/webhooks/endpoints/${hex.id}/rotate-secret`, { secret: next, overlap_seconds: 100 });
    }
    const signedWith = async () => {
      await node.post(`/webhooks/endpoints/${standard.id}/test`);
      await node.post(`/webhooks/endpoints/${hex.id}/test`);
      const [first, second] = receiver.requests.slice(-2);
      const signsHex = (text: string) =>
        createHmac('sha256', text).update(second.body).digest('hex') === second.headers['x-sig'];
      return [verifies(standard.secret, first), verifies(secret, first), ['old', 'new'].find(signsHex)];
    };
    expect(await signedWith()).toEqual([true, true, 'old']);
    vi.spyOn(node.engine.services.platform.clock, 'now').mockImplementation(() => Date.now() + 101_000);
    expect(await signedWith()).toEqual([false, true, 'new']);
  });

  test('a test goes to that endpoint alone, and answers with the attempt', async () => {
    const node = await startNode(store);
    const receiver = await startReceiver((_, response) => void response.writeHead(418).end('teapot'));
    const { id, secret } = await node.createEndpoint({ url: receiver.url, event_types: ['none'], status: 'paused' });
    await node.createEndpoint({ url: receiver.url });
    const attempt = await node.post(`/webhooks/endpoints/${id}/test`);
    expect(attempt).toMatchObject({
      success: false,
      response_code: 418,
      response_body: 'teapot',
      event_id: receiver.requests[0].id,
    });
    expect(receiver.requests.map((request) => verifies(secret, request))).toEqual([true]);
  });

  test('a filter compares exactly at any size', async () => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const filter =
      '[{"path":"items.0.n","op":"gte","value":9007199254740993},{"path":"sku","op":"prefix","value":"A-"}]';
    await node.post('/webhooks/endpoints', `{"url":"${receiver.url}","filter":${filter}}`);
    const routed = async (n: string, sku = 'A-1') =>
      (await node.post('/events', `{"type":"a","data":{"items":[{"n":${n}}],"sku":"${sku}"}}`)).deliveries;
    expect(await routed('9007199254740993')).toBe(1);
    expect(await routed('"9007199254740993.0"')).toBe(1);
    expect(await routed('9007199254740992')).toBe(0);
    expect(await routed('1e30', 'B-1')).toBe(0);
  });

  test.each(['slack', 'discord'])('a %s endpoint gets a chat message, and its URL is a secret', async (format) => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const { id, url } = await node.createEndpoint({ url: `${receiver.url}/services/s3cret-path`, format });
    expect(url).toBe(`${receiver.url}/********`);
    await node.patch(`/webhooks/endpoints/${id}`, { url });
    await node.publish({ data: { note: '@everyone <!channel> '.repeat(500) } });
    const [delivery] = await node.waitForDeliveries('status=delivered', 1);
    const [{ path, json, body }] = receiver.requests;
    expect(path).toBe(format === 'slack' ? '/services/s3cret-path' : '/services/s3cret-path?wait=true');
    expect(json).toMatchObject(format === 'slack' ? { text: expect.any(String) } : { allowed_mentions: { parse: [] } });
    expect(body.length).toBeLessThan(6000);
    expect(
      JSON.stringify([await node.get(`/webhooks/deliveries/${delivery.id}`), await storedText(node)]).includes(
        's3cret',
      ),
    ).toBe(false);
  });
});
