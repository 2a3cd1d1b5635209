import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MessageStatus, messageInRaw, Webhook } from 'svix';
import { beforeAll, describe, expect, test } from 'vitest';
import { STORES, startNode } from '../support/node.js';
import { type Received, startReceiver } from '../support/receiver.js';
import { installPythonPackages } from '../support/servers/python-packages.js';
import { isInstalled } from '../support/servers.js';
import { ONE_TRY, sdkFor } from './support.js';

const run = promisify(execFile);
const INSTALL_TIME_MS = 180_000;

/** As a receiver that reads only Svix's own headers. */
function verified(secret: string, { body, headers }: Received) {
  const own = Object.entries(headers).filter(([name]) => name.startsWith('svix-'));
  return new Webhook(secret).verify(body, Object.fromEntries(own));
}

test.each(STORES)("Svix's JavaScript SDK runs on %s", async (store) => {
  const [node, receiver] = [await startNode(store), await startReceiver()];
  const svix = sdkFor(node);
  await svix.health.get();

  const app = await svix.application.create({
    name: 'Acme',
    uid: 'acme',
    throttleRate: 500,
    metadata: { plan: 'pro' },
  });
  expect(await svix.application.getOrCreate({ name: 'Other', uid: 'acme' })).toEqual(app);
  await expect(svix.application.create({ name: 'Other', uid: 'acme' })).rejects.toMatchObject({
    code: 409,
    body: { code: 'conflict' },
  });
  expect(await node.get('/tenants/acme')).toMatchObject({ name: 'Acme', metadata: { plan: 'pro' }, rate_limit: 500 });
  expect(await svix.application.update(app.id, { name: 'Acme Ltd', uid: 'acme' })).toMatchObject({
    throttleRate: null,
    metadata: {},
  });
  expect((await svix.application.patch('acme', { metadata: { a: 'b' } })).name).toBe('Acme Ltd');
  expect((await svix.application.list()).data).toEqual([await svix.application.get('acme')]);

  const schemas = { 1: { type: 'object', examples: [{ total: 5 }] }, 2: { type: 'object' } };
  await svix.eventType.create({ name: 'order.paid', description: 'Paid', schemas });
  expect(await svix.eventType.patch('order.paid', { deprecated: true })).toMatchObject({
    description: 'Paid',
    schemas,
  });
  expect(await node.get('/event-types/order.paid')).toMatchObject({
    schema: schemas[1],
    examples: [{ total: 5 }],
    deprecated: true,
  });
  await svix.eventType.update('order.lost', { description: 'Lost' });
  await svix.eventType.delete('order.lost');
  expect((await svix.eventType.list()).data.map(({ name }) => name)).toEqual(['order.paid']);
  expect((await svix.eventType.get('order.lost')).archived).toBe(true);

  const fields = { url: receiver.url, uid: 'main', filterTypes: ['order.paid'] };
  const endpoint = await svix.endpoint.create('acme', { ...fields, headers: { 'X-Gone': '1' } });
  expect(await svix.endpoint.update('acme', 'main', { ...fields, description: 'Main' })).toMatchObject({
    id: endpoint.id,
    filterTypes: ['order.paid'],
  });
  expect(await svix.endpoint.patch('acme', endpoint.id, { metadata: { a: 'b' } })).toMatchObject({
    description: 'Main',
  });
  expect((await svix.endpoint.list('acme')).data).toEqual([await svix.endpoint.get('acme', 'main')]);
  await svix.endpoint.updateHeaders('acme', 'main', { headers: { Authorization: 'Bearer hush-hush', 'X-Old': '1' } });
  await svix.endpoint.patchHeaders('acme', 'main', { headers: { 'X-New': '2' }, deleteHeaders: ['x-old'] });
  expect(await svix.endpoint.getHeaders('acme', 'main')).toEqual({
    headers: { 'X-New': '2' },
    sensitive: ['Authorization'],
  });
  const { key: former } = await svix.endpoint.getSecret('acme', 'main');
  await svix.endpoint.rotateSecret('acme', 'main', {});
  const { key: secret } = await svix.endpoint.getSecret('acme', 'main');
  expect(secret).not.toBe(former);

  const message = await svix.message.create('acme', { eventType: 'order.paid', eventId: 'o-1', payload: { total: 9 } });
  const [request] = await receiver.waitFor(1);
  expect([verified(secret, request), verified(former, request)]).toEqual([{ total: 9 }, { total: 9 }]);
  expect(request.headers).toMatchObject({
    'svix-id': message.id,
    'webhook-id': message.id,
    authorization: 'Bearer hush-hush',
  });
  expect(await svix.message.get('acme', 'o-1', { withContent: true })).toMatchObject({
    id: message.id,
    payload: { total: 9 },
  });
  expect(await node.get(`/events/${message.id}`)).toMatchObject({ tenant: 'acme', idempotency_key: 'o-1' });
  const attemptsOf = async (id: string) =>
    (await svix.messageAttempt.listByMsg('acme', id, { withContent: true })).data;
  await expect
    .poll(() => attemptsOf('o-1'))
    .toMatchObject([{ status: MessageStatus.Success, triggerType: 0, endpointId: endpoint.id }]);
  await svix.messageAttempt.resend('acme', 'o-1', 'main');
  await expect.poll(() => attemptsOf('o-1')).toMatchObject([{ triggerType: 1 }, { triggerType: 0 }]);

  await node.patch(`/webhooks/endpoints/${endpoint.id}`, ONE_TRY);
  receiver.respond = (_, response) => response.writeHead(400).end('not now');
  const raw = await svix.message.create('acme', messageInRaw('order.paid', '[ 1.10 ]'));
  await expect
    .poll(() => attemptsOf(raw.id))
    .toMatchObject([{ status: MessageStatus.Fail, responseStatusCode: 400, response: 'not now' }]);
  expect(`${receiver.requests[2].body}`).toBe('[ 1.10 ]');
  const [failed] = (await svix.messageAttempt.listByEndpoint('acme', 'main', { status: MessageStatus.Fail })).data;
  await svix.messageAttempt.expungeContent('acme', raw.id, failed.id);
  expect((await svix.messageAttempt.get('acme', raw.id, failed.id)).response).toBe('EXPUNGED');
  expect((await svix.messageAttempt.listAttemptedMessages('acme', 'main')).data).toMatchObject([
    { id: raw.id, status: 2 },
    { id: message.id, status: 0 },
  ]);
  expect(await svix.endpoint.getStats('acme', 'main')).toMatchObject({ success: 2, fail: 1, pending: 0 });

  receiver.respond = () => 200;
  const task = await svix.endpoint.recover('acme', 'main', { since: new Date(Date.now() - 60_000) });
  expect(await svix.backgroundTask.get(task.id)).toMatchObject({ status: 'finished', task: 'endpoint.recover' });
  await expect
    .poll(async () => (await svix.messageAttempt.listAttemptedDestinations('acme', raw.id)).data)
    .toMatchObject([{ id: endpoint.id, status: 0 }]);

  const other = await svix.endpoint.create('acme', { url: `${receiver.url}/other` });
  const example = await svix.endpoint.sendExample('acme', 'main', { eventType: 'order.paid' });
  expect((await receiver.waitFor(5))[4]).toMatchObject({ id: example.id, json: { total: 5 } });
  await svix.endpoint.replayMissing('acme', other.id, { since: new Date(Date.now() - 60_000) });
  const missed = await node.waitForDeliveries(`endpoint_id=${other.id}&status=delivered`, 2);
  expect(missed.map(({ event_id }) => event_id)).toEqual([raw.id, message.id]);
  expect(await node.all(`/webhooks/deliveries?event_id=${example.id}`)).toHaveLength(1);

  await svix.message.expungeContent('acme', 'o-1');
  expect((await svix.message.list('acme', { withContent: true })).data.map(({ payload }) => payload)).toEqual([
    { total: 5 },
    [1.1],
    { expired: true },
  ]);
  await expect(svix.messageAttempt.resend('acme', 'o-1', 'main')).rejects.toMatchObject({
    code: 400,
    body: { code: 'missing_payload' },
  });

  const portal = sdkFor(node.as((await svix.authentication.appPortalAccess('acme', {})).token));
  await portal.endpoint.delete('acme', other.id);
  await portal.authentication.logout();
  await expect(portal.endpoint.list('acme')).rejects.toMatchObject({
    code: 401,
    body: { code: 'authentication_failed' },
  });

  await svix.application.delete('acme');
  await expect(svix.message.create(app.id, { eventType: 'a', payload: {} })).rejects.toMatchObject({
    code: 404,
    body: { code: 'not_found' },
  });
  expect(await node.all('/events?tenant=acme')).toEqual([]);

  const audits = node.logs.filter(({ msg }) => msg === 'audit');
  expect(audits.slice(-3)).toMatchObject([
    { actor: { role: 'portal' }, action: expect.stringMatching(/^DELETE .app.:app_id.endpoint/) },
    { actor: { role: 'portal' }, action: 'POST /auth/logout' },
    { actor: { id: 'admin_key' }, action: 'DELETE /app/:app_id', target: { app_id: 'acme' } },
  ]);
  expect(JSON.stringify(audits)).not.toMatch(/whsec_|pt_\d|appsk_|http:/);
});

describe.skipIf(!isInstalled('python3'))("Svix's Python SDK", () => {
  let packages = '';
  beforeAll(async () => {
    packages = await installPythonPackages('test/svix/requirements.txt');
  }, INSTALL_TIME_MS);

  test.each(STORES)('runs on %s', { timeout: INSTALL_TIME_MS }, async (store) => {
    const [node, receiver] = [await startNode(store), await startReceiver()];
    const env = { ...process.env, PYTHONPATH: packages, NO_PROXY: '127.0.0.1' };
    const { stdout } = await run('python3', ['test/svix/sdk.py', node.url, node.key, receiver.url], { env });
    const { secret, id } = JSON.parse(stdout);
    expect(receiver.requests).toMatchObject([{ id, headers: { 'x-nest': '1' } }]);
    expect(() => verified(secret, receiver.requests[0])).not.toThrow();
    expect(`${receiver.requests[0].body}`).toContain('9223372036854775809');
  });
});
