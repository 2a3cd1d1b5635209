import { describe, expect, test } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { portalFor, tablesHolding } from '../access/support.js';
import type { Api } from '../support/api.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { CLIENT, MASK, startTokenServer } from './support.js';

const pathOf = ({ id }: { id: string }) => `/webhooks/endpoints/${id}`;
const tryOnce = async (node: Api, fields: object) => node.post(`${pathOf(await node.createEndpoint(fields))}/test`);

describe.each(STORES)('%s', (store) => {
  test('wrong credentials are named and lose nothing, one token serves a backlog, and no secret is left anywhere', async () => {
    const [node, tokens] = [await startNode(store), await startTokenServer()];
    const receiver = await startReceiver(
      ({ headers }, response) => void response.end(`Hello ${headers.authorization}`),
    );
    const auth = { ...tokens.auth, scope: 'hooks:write read', audience: 'https://api.test' };
    const endpoint = await node.createEndpoint({
      url: receiver.url,
      auth: { ...auth, client_secret: 'the-wrong-one' },
    });
    expect(endpoint.auth).toEqual({ ...auth, client_secret: MASK });
    await node.publishMany(30);
    await expect
      .poll(() => node.get(pathOf(endpoint)))
      .toMatchObject({
        circuit: 'open',
        circuit_error: `The token server refused (HTTP 401): invalid_client: Nobody has shop:eu:${MASK} Trace: 1`,
        circuit_error_code: 'token_refused',
      });
    expect(receiver.requests).toEqual([]);

    await node.patch(pathOf(endpoint), { auth });
    const [delivery] = await node.waitForDeliveries('status=delivered', 30);
    await node.patch(pathOf(endpoint), { description: 'Changed', auth: endpoint.auth });
    expect(await node.post(`${pathOf(endpoint)}/test`)).toMatchObject({ response_body: `Hello Bearer ${MASK}` });
    expect(new Set(receiver.requests.map(({ headers }) => headers.authorization))).toEqual(
      new Set(['Bearer token-number-1']),
    );
    const asked = tokens.requests.at(-1);
    expect([asked.path, asked.body.toString()]).toEqual([
      '/token?p=1',
      'grant_type=client_credentials&scope=hooks%3Awrite+read&audience=https%3A%2F%2Fapi.test',
    ]);
    const said = JSON.stringify([node.logs, await node.get(`/webhooks/deliveries/${delivery.id}`)]);
    for (const secret of [CLIENT.client_secret, 'the-wrong-one', 'token-number']) {
      expect(said).not.toContain(secret);
      expect(await tablesHolding(node, secret)).toEqual([]);
    }
  });
});

test('an attempt that fails with credentials that were replaced meanwhile goes again at once', async () => {
  const node = await startNode('sqlite');
  const tokens = await startTokenServer();
  const other = { ...tokens.auth, scope: 'other' };
  const cases = (url: string) => ({
    token: [{ url, auth: tokens.auth }, { auth: other }],
    basic: [{ url: url.replace('//', '//shop:old@') }, { url: url.replace('//', '//shop:new@') }],
  });
  for (const tenant of ['token', 'basic'] as const) {
    const receiver = await startReceiver(async () => {
      receiver.respond = () => 200;
      await node.patch(pathOf(endpoint), after);
      return 403;
    });
    const [before, after] = cases(receiver.url)[tenant];
    const endpoint = await node.createEndpoint({ tenant, ...before, retry: { max_attempts: 1 } });
    await node.publishMany(1, () => ({ tenant }));
    await node.waitForDeliveries(`tenant=${tenant}&status=delivered`, 1);
    expect(new Set(receiver.requests.map(({ headers }) => headers.authorization)).size).toBe(2);
  }
});

test('a server that wants the credentials elsewhere gets them there, and at once from then on', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver(({ headers }) => (headers.authorization.endsWith('-1') ? 401 : 200));
  for (const [reads, asked] of [
    ['body', 3],
    ['unescaped', 4],
  ] as const) {
    const tokens = await startTokenServer(reads);
    const endpoint = await node.createEndpoint({ url: receiver.url, auth: tokens.auth });
    expect(await node.post(`${pathOf(endpoint)}/test`)).toMatchObject({ response_code: 401 });
    expect(await node.post(`${pathOf(endpoint)}/test`)).toMatchObject({ success: true });
    expect(tokens.requests).toHaveLength(asked);
  }
});

test('a token is renewed just before it expires, and kept if it has no end', async () => {
  let offset = 0;
  const node = await startNode(
    'sqlite',
    {},
    { clock: { ...systemClock, monotonic: () => performance.now() + offset } },
  );
  const receiver = await startReceiver();
  for (const [expires_in, numbers] of [
    [3600, '112'],
    ['3600', '112'],
    [undefined, '111'],
    ['soon', '111'],
    [0, '111'],
  ]) {
    const endpoint = await node.createEndpoint({
      url: receiver.url,
      auth: (await startTokenServer('basic', { expires_in })).auth,
    });
    for (const seconds of [0, 3400, 180]) {
      offset += seconds * 1000;
      await node.post(`${pathOf(endpoint)}/test`);
    }
    expect(
      receiver.requests
        .splice(0)
        .map(({ headers }) => headers.authorization.at(-1))
        .join(''),
    ).toBe(numbers);
  }
});

test('a revoked token is replaced once and spends no attempt, and endless 401s buy few tokens', async () => {
  const [node, tokens, receiver] = [await startNode('sqlite'), await startTokenServer(), await startReceiver()];
  const endpoint = await node.createEndpoint({ url: receiver.url, auth: tokens.auth, retry: { max_attempts: 1 } });
  await node.post(`${pathOf(endpoint)}/test`);
  receiver.respond = ({ headers }) => (headers.authorization.endsWith('-1') ? 401 : 200);
  await node.publishMany(20);
  await node.waitForDeliveries('status=delivered', 20);
  expect(tokens.requests).toHaveLength(2);

  receiver.respond = () => 401;
  for (let round = 0; round < 20; round++)
    expect((await node.post(`${pathOf(endpoint)}/test`)).response_code).toBe(401);
  expect(tokens.requests.length).toBeLessThan(10);
});

test('what token servers answer is used or named, and never taken for the receiver’s answer', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  const long = 'e'.repeat(9000);
  const answers: [status: number, body: string | object | null, expected: object][] = [
    [200, { id_token: long, access_token: long }, { success: true }],
    [200, 'access_token=abc&expires_in=60\n', { success: true }],
    [200, '<html>Sign in</html>', { error_code: 'token_missing' }],
    [200, { access_token: 'a\r\nx-evil: 1' }, { error_code: 'token_missing' }],
    [200, { ok: false, error: 'bad_client' }, { error_values: { status: 200, detail: 'bad_client' } }],
    [400, { error: 'invalid_scope' }, { error_values: { status: 400, detail: 'invalid_scope' } }],
    [
      401,
      { errorCode: 'E01', errorSummary: 'No (such) client' },
      { error_values: { detail: 'E01: No (such) client' } },
    ],
    [302, '', { error_code: 'token_status' }],
    [410, '', { error: 'The token server answered HTTP 410', response_code: null }],
    [0, null, { error_code: 'token_unreachable', error: expect.stringContaining('Timeout after 200 ms') }],
  ];
  for (const [status, body, expected] of answers) {
    const tokens = await startTokenServer();
    tokens.respond = (_, response) => {
      if (status)
        response
          .writeHead(status, { location: receiver.url })
          .end(typeof body === 'string' ? body : JSON.stringify(body));
    };
    expect(
      await tryOnce(node, { url: receiver.url, auth: tokens.auth, timeout_ms: status ? 30_000 : 200 }),
    ).toMatchObject(expected);
  }
  expect(receiver.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${long}`, 'Bearer abc']);
});

test("a token server's Retry-After holds the endpoint", async () => {
  const [node, tokens] = [await startNode('sqlite'), await startTokenServer()];
  tokens.respond = (_, response) => void response.writeHead(429, { 'retry-after': '3600' }).end();
  const endpoint = await node.createEndpoint({ url: tokens.url, auth: tokens.auth });
  await node.publishMany(1);
  await expect.poll(() => node.get(pathOf(endpoint))).toMatchObject({ held_until: expect.any(String) });
  expect(tokens.requests).toHaveLength(1);
});

test('other credentials get another token and another connection', async () => {
  const [node, tokens] = [await startNode('sqlite'), await startTokenServer()];
  const ports = new Set<number>();
  const receiver = await startReceiver((_, response) => ports.add(response.socket.remotePort) && 200);
  for (const auth of [tokens.auth, { ...tokens.auth, scope: 'more' }, { ...tokens.auth, client_secret: 'guess' }, null])
    await tryOnce(node, { url: receiver.url, auth });
  const sent = receiver.requests.map(({ headers }) => headers.authorization);
  expect([sent, ports.size]).toEqual([['Bearer token-number-1', 'Bearer token-number-2', undefined], 3]);
});

test('the token URL passes the address guard when it is saved, and when it is called', async () => {
  const [node, tokens, receiver] = [await startNode('sqlite'), await startTokenServer(), await startReceiver()];
  const endpoint = await node.createEndpoint({ url: receiver.url, auth: tokens.auth });
  await node.stop();
  const strict = await startNode(node.store, { allowNetworks: ['127.0.0.2'] });
  expect((await strict.post(`${pathOf(endpoint)}/test`)).error).toMatch(/^The token server cannot be used. Blocked/);
  const refused = { details: [{ field: 'auth.token_url', code: 'private_address' }] };
  const auth = { ...tokens.auth, token_url: `${tokens.url}/other` };
  expect((await strict.call('PATCH', pathOf(endpoint), { auth })).body.error).toMatchObject(refused);
  expect(
    (await strict.call('POST', '/webhooks/endpoints', { url: 'http://127.0.0.2/', auth })).body.error,
  ).toMatchObject(refused);
  expect(tokens.requests).toEqual([]);
});

test('what cannot work is refused, and a masked secret stays with its addresses', async () => {
  const [node, tokens, receiver] = [await startNode('sqlite'), await startTokenServer(), await startReceiver()];
  const portal = await portalFor(node, 'acme');
  const endpoint = await portal.createEndpoint({ url: receiver.url, auth: tokens.auth });
  const refusalOf = async (changes: object) => {
    const [first] = (await portal.call('PATCH', pathOf(endpoint), changes)).body.error?.details ?? [];
    return first && `${first.field} ${first.code}`;
  };
  const auth = (changes: object) => ({ auth: { ...endpoint.auth, ...changes } });
  expect(await refusalOf({ url: tokens.url })).toBe('auth.client_secret retype_for_new_origin');
  expect(await refusalOf(auth({ token_url: receiver.url }))).toBe('auth.client_secret retype_for_new_origin');
  expect(await refusalOf(auth({ client_secret: `${MASK}x` }))).toBe('auth.client_secret masked_value');
  expect(await refusalOf(auth({ token_url: tokens.url.replace('//', '//a:b@') }))).toBe(
    'auth.token_url credentials_in_url',
  );
  expect(await refusalOf({ headers: { Authorization: 'Bearer mine' } })).toBe('headers.Authorization header_set_twice');
  expect(await refusalOf({ url: `${receiver.url}/moved`, ...auth({ scope: 'more' }) })).toBeUndefined();
  expect(await portal.post(`${pathOf(endpoint)}/test`)).toMatchObject({ success: true });
  expect(await refusalOf({ url: tokens.url, auth: null })).toBeUndefined();
  expect(await refusalOf(auth({}))).toBe('auth.client_secret masked_value');
});
