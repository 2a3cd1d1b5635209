import { Svix, Webhook } from 'svix';
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/common/clock.js';
import { generateSecret, publicKeyOf } from '../../src/destinations/signing.js';
import { commandFor } from '../cli/support.js';
import { blocksOf } from '../docs/pages.js';
import type { Json } from '../support/api.js';
import { movableClock, STORES, type StoreName, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { MANAGEMENT_TOKEN, newSecret, startSvix, TOKEN } from './svix-stand-in.js';

async function setUp(store: StoreName = 'sqlite') {
  const clock = movableClock();
  const [node, svix, receiver] = [await startNode(store, {}, { clock }), await startSvix(), await startReceiver()];
  const start = (flags: string[] = [], env = {}) =>
    commandFor(node).start(['import', 'svix', '--url', svix.url, ...flags], {
      env: { SVIX_AUTH_TOKEN: TOKEN, ...env },
    });
  async function run(...flags: string[]) {
    const { code, stdout, stderr } = await start(['--json', ...flags]).ended;
    expect(stdout, stderr).not.toBe('');
    const summary = JSON.parse(stdout);
    const named = (kind: string) => summary.notices.filter((notice: Json) => notice.kind === kind);
    return {
      code,
      ...summary,
      named,
      ids: (kind: string) =>
        named(kind)
          .map(({ id }: Json) => id)
          .sort(),
    };
  }
  /** The endpoint in Surehook's own API. */
  const ownPath = async (app: Json, { id }: Json) =>
    `/webhooks/endpoints/${(await node.get(`/app/${app.id}/endpoint/${id}`)).surehookId}`;
  return { node, svix, receiver, clock, start, run, ownPath };
}

test.for(STORES)('on %s, stored ids and unchanged receivers go on working', async (store) => {
  const { node, svix, receiver, start, run } = await setUp(store);
  const schemas = { 1: { type: 'object', required: ['order'] } };
  svix.eventTypes.push(
    { name: 'order.paid', description: 'Paid', archived: false, deprecated: false, schemas, featureFlag: 'beta' },
    { name: 'order.old', description: '', archived: true, deprecated: true, schemas: null },
  );
  const acme = svix.addApplication({ uid: 'acme', name: 'Acme é', metadata: { plan: 'gold' }, throttleRate: 50 });
  const fields = { uid: 'main', description: 'Orders', eventTypes: ['order.old', 'order.paid'], metadata: { a: 'b' } };
  const url = receiver.url.replace('//', '//user:pass@');
  const main = svix.addEndpoint(acme, { ...fields, url, throttleRate: 9 }, { headers: { 'X-Team': 'billing-7' } });
  // As older servers name them.
  const narrow = svix.addEndpoint(acme, { url, filterTypes: ['order.old'], rateLimit: 2, channels: ['eu'] });
  svix.addEndpoint(acme, { url, disabled: true });
  svix.addEndpoint(acme, { url, channels: ['us'] }, { retrying: [1, 2, 3, 4].map((n) => ({ id: `msg_${n}` })) });
  for (let n = 0; n < 6; n++) svix.addApplication();
  const operational = svix.addEndpoint(svix.operational, { url, eventTypes: ['endpoint.disabled'] });
  const management = ['--management-token', MANAGEMENT_TOKEN];

  const created = { applications: { created: 7 }, endpoints: { created: 4 }, event_types: { created: 2 } };
  expect(await run('--dry-run')).toMatchObject({ code: 0, dry_run: true, ...created });
  expect([(await node.get('/app')).data, (await node.get('/event-type')).data]).toEqual([[], []]);
  const troubles = [429, 503];
  svix.interfere = (path) => (path.endsWith('/secret') ? troubles.pop() : undefined);
  const { code, stdout, stderr } = await start(management).ended;
  expect([code, troubles], stdout + stderr).toEqual([0, []]);
  expect(stdout).toMatch(/^2 event types: 2 created\n7 applications: 7 created\n4 endpoints: 4 created\n1 op.*created/);
  expect(stdout).toMatch(/still retrying.*\n {2}acme {2}ep_.* 4 messages\./);
  for (const secret of [TOKEN, main.inner.key, 'billing-7', 'pass']) expect(stdout + stderr).not.toContain(secret);
  expect([...svix.methods]).toEqual(['GET']);

  const sdk = new Svix(node.key, { serverUrl: node.url });
  expect(await sdk.application.get(acme.id)).toMatchObject({
    ...{ id: acme.id, uid: 'acme', name: 'Acme é', metadata: { plan: 'gold' }, throttleRate: 50 },
    createdAt: new Date(acme.createdAt),
  });
  expect(await node.get(`/app/acme/endpoint/${main.id}`)).toMatchObject({ ...fields, id: main.id, throttleRate: 9 });
  expect(await sdk.endpoint.get(acme.id, narrow.id)).toMatchObject({ filterTypes: ['order.old'], throttleRate: 2 });
  expect(await node.get('/event-type/order.paid')).toMatchObject({ schemas, featureFlag: 'beta' });
  expect(await node.get(`/operational-webhook/endpoint/${operational.id}/secret`)).toEqual({
    key: operational.inner.key,
  });

  const [example] = blocksOf('docs/svix.md').filter(({ language }) => language === 'js');
  const env = { SUREHOOK_API_KEY: node.key, SUREHOOK_URL: node.url };
  await new Function('Svix', 'process', `return (async () => {${example.code}})()`)(Svix, { env });
  await node.waitForDeliveries('tenant=acme&status=delivered', 1);
  const [{ body, headers }] = receiver.requests;
  const asFromSvix = Object.entries(headers).filter(([name]) => !name.startsWith('webhook-'));
  new Webhook(main.inner.key).verify(body, Object.fromEntries(asFromSvix));
  expect([`${body}`, headers['x-team'], headers.authorization]).toEqual([
    '{"order":17}',
    'billing-7',
    'Basic dXNlcjpwYXNz',
  ]);

  expect(await run(...management)).toMatchObject({
    ...{ applications: { unchanged: 7 }, endpoints: { unchanged: 4 }, event_types: { unchanged: 2 } },
    ...{ operational_endpoints: { unchanged: 1 }, notices: [{ kind: 'retrying' }] },
  });
});

test('what Svix does not reveal pauses an endpoint, and what the node refuses stops nothing else', async () => {
  const { node, svix, receiver, run, ownPath } = await setUp();
  const [app, { url }, privateKey] = [svix.addApplication(), receiver, generateSecret('ed25519')];
  const hidden = svix.addEndpoint(app, { url }, { headers: { Authorization: 'Bearer 1', 'x-a': 'b' } });
  const keyed = svix.addEndpoint(app, { url }, { key: publicKeyOf(privateKey) });
  const odd = svix.addEndpoint(app, { url }, { headers: { Connection: 'close' } });
  const off = svix.addEndpoint(app, { url, disabled: true }, { headers: { 'X-API-Key': '1' } });
  const refused = svix.addEndpoint(app, { url, description: 'x'.repeat(100_000) });
  const recent = svix.addEndpoint(app, { url, updatedAt: new Date().toISOString() });
  svix.isHosted = true;
  const shaped = svix.addEndpoint(app, { url }, { transformation: { enabled: true, code: 'function handler( {' } });
  const first = await run();
  expect(first).toMatchObject({ code: 1, endpoints: { created: 6, failed: 1 } });
  expect(first.named('failed')).toMatchObject([{ id: refused.id, message: expect.stringContaining('description') }]);
  expect([first.ids('paused'), first.ids('rotation')]).toEqual([
    [hidden.id, keyed.id, odd.id, off.id, shaped.id],
    [recent.id],
  ]);
  const statuses = () =>
    Promise.all([hidden, keyed, odd, off].map(async (one) => (await node.get(await ownPath(app, one))).status));
  expect(await statuses()).toEqual(['paused', 'paused', 'paused', 'disabled']);

  await node.patch(`/app/${app.id}/endpoint/${hidden.id}/headers`, { headers: { authorization: 'Bearer 1' } });
  await node.patch(await ownPath(app, hidden), { status: 'active' });
  await node.patch(await ownPath(app, keyed), { secret: privateKey });
  off.disabled = false;
  hidden.inner.headers['x-a'] = 'c';
  expect((await run('--overwrite')).ids('paused')).toEqual([odd.id, off.id, shaped.id]);
  expect(await statuses()).toEqual(['active', 'paused', 'paused', 'paused']);
  await node.post(`${await ownPath(app, hidden)}/test`);
  expect(receiver.requests[0].headers).toMatchObject({ authorization: 'Bearer 1', 'x-a': 'c' });
});

test('a transformation comes over with its endpoint, and follows Svix', async () => {
  const { node, svix, receiver, clock, run, ownPath } = await setUp();
  svix.isHosted = true;
  const app = svix.addApplication();
  const code = 'function handler(webhook) { webhook.payload = { type: webhook.eventType }; return webhook; }';
  const [on, off, reading] = [{ enabled: true }, { enabled: false }, { enabled: true, variables: { a: 'b' } }].map(
    (fields) => svix.addEndpoint(app, { url: receiver.url }, { transformation: { code, ...fields } }),
  );
  const held = () => Promise.all([on, off, reading].map(async (one) => node.get(await ownPath(app, one))));
  expect((await run()).ids('paused')).toEqual([reading.id]);
  expect(await held()).toMatchObject([
    { status: 'active', transform: code, transform_enabled: true },
    { status: 'active', transform: code, transform_enabled: false },
    { status: 'paused', transform: code },
  ]);
  await node.post(`${await ownPath(app, on)}/test`);
  expect(receiver.requests[0].json).toEqual({ type: 'surehook.test' });

  clock.advance(MINUTE);
  await node.patch(await ownPath(app, reading), { transform: `${code} // Mended`, status: 'active' });
  on.inner.transformation = { enabled: false, code: null };
  off.inner.transformation = { enabled: true, code: 'import "x";' };
  const second = await run();
  expect([second.code, second.ids('paused'), second.ids('kept')]).toEqual([0, [off.id], [reading.id]]);
  expect(await held()).toMatchObject([{ transform: null }, { status: 'paused' }, { status: 'active' }]);
});

test('a run after a crash finishes, and a later one follows Svix without undoing what was done here', async () => {
  const { node, svix, receiver, clock, start, run, ownPath } = await setUp();
  const [app, gone] = [svix.addApplication({ uid: 'acme' }), svix.addApplication()];
  const [changed, edited, deleted] = ['a', 'b', 'c'].map((uid) =>
    svix.addEndpoint(app, { url: receiver.url, uid }, { headers: { 'x-old': '1' } }),
  );
  const crashing = start();
  svix.interfere = (path) => (path.includes(deleted.id) ? crashing.stop('SIGKILL').then(() => undefined) : undefined);
  await crashing.ended;
  svix.interfere = () => undefined;
  expect(await run()).toMatchObject({ code: 0, endpoints: { unchanged: 2, created: 1 } });

  clock.advance(MINUTE);
  await node.patch(await ownPath(app, edited), { url: `${receiver.url}/ours` });
  const [earlierKey, updatedAt] = [changed.inner.key, new Date().toISOString()];
  Object.assign(app, { uid: 'renamed', name: 'New', updatedAt });
  Object.assign(changed, { url: `${receiver.url}/moved`, channels: ['eu'], updatedAt });
  Object.assign(changed.inner, { key: newSecret(), headers: { 'x-new': '2' } });
  app.inner.endpoints.pop();
  svix.applications.pop();
  const heir = svix.addEndpoint(app, { url: receiver.url, uid: 'c' });
  const before = await node.all('/webhooks/endpoints');
  const planned = await run('--dry-run');
  expect(await node.all('/webhooks/endpoints')).toEqual(before);
  const changesSoFar = () => node.logs.filter(({ msg, target }) => msg === 'audit' && target?.id === changedId).length;
  const changedId = (await ownPath(app, changed)).split('/').pop();
  const earlierChanges = changesSoFar();
  const second = await run();
  // Fields and secret go in one call, so that no crash can come between them.
  expect(changesSoFar() - earlierChanges).toBe(1);
  expect(second).toMatchObject({ applications: { updated: 1 }, endpoints: { updated: 1, unchanged: 1, created: 1 } });
  expect(planned.endpoints).toEqual(second.endpoints);
  expect([second.ids('kept'), second.ids('removed')]).toEqual([[edited.id], [gone.id, deleted.id]]);
  expect(await node.get('/app/renamed/endpoint/c')).toMatchObject({ id: heir.id });
  expect(await node.get(await ownPath(app, deleted))).toMatchObject({ status: 'disabled' });
  expect(await node.get(await ownPath(app, edited))).toMatchObject({ url: `${receiver.url}/ours` });
  await node.post(`${await ownPath(app, changed)}/test`);
  const [{ path, body, headers }] = receiver.requests;
  expect([path, headers['x-old'], headers['x-new']]).toEqual(['/moved', undefined, '2']);
  for (const key of [earlierKey, changed.inner.key]) new Webhook(key).verify(body, headers);

  expect(await run('--overwrite')).toMatchObject({ endpoints: { updated: 1, unchanged: 2 } });
  expect(await node.get(await ownPath(app, edited))).toMatchObject({ url: `${receiver.url}/` });
});

test('a later run brings back nothing that was deleted or renamed here, unless it overwrites', async () => {
  const { node, svix, receiver, run, ownPath } = await setUp();
  const [app, erased] = [svix.addApplication({ uid: 'acme' }), svix.addApplication({ uid: 'left' })];
  const [deleted] = [app, erased].map((each) => svix.addEndpoint(each, { url: receiver.url }));
  svix.eventTypes.push({ name: 'order.paid', description: 'Paid', updatedAt: app.updatedAt });
  await run();
  await node.delete(await ownPath(app, deleted));
  await node.delete('/tenants/left');
  await node.put('/tenants/acme', { name: 'Ours' });
  await node.put('/event-types/order.paid', { description: 'Ours' });
  const added = svix.addEndpoint(app, { url: receiver.url });

  for (const later of [await run('--dry-run'), await run()]) {
    expect(later).toMatchObject({ code: 0, applications: { created: 0, updated: 0 }, endpoints: { created: 1 } });
    expect(later.ids('deleted')).toEqual([erased.id, deleted.id]);
    expect(later.ids('kept')).toEqual([app.id, 'order.paid']);
  }
  expect((await node.get('/app')).data).toMatchObject([{ name: 'Ours' }]);
  expect((await node.get('/app/acme/endpoint')).data).toMatchObject([{ id: added.id }]);
  expect(await run('--overwrite')).toMatchObject({
    ...{ applications: { created: 1, updated: 1 }, endpoints: { created: 2 } },
    event_types: { updated: 1 },
  });
});

test('an endpoint that was made or widened at Svix before the switch gets what was published here since', async () => {
  const { node, svix, receiver, clock, run, ownPath } = await setUp();
  const app = svix.addApplication({ uid: 'acme' });
  const add = (uid: string, fields = {}) => svix.addEndpoint(app, { url: `${receiver.url}/${uid}`, uid, ...fields });
  const publish = () => node.post('/app/acme/msg', { eventType: 'order.paid', payload: {} });
  const widened = add('widened', { eventTypes: ['order.old'] });
  await run();
  const createdAt = new Date(Date.parse((await publish()).timestamp) + MINUTE).toISOString();
  clock.advance(2 * MINUTE);
  Object.assign(widened, { eventTypes: null, updatedAt: createdAt });
  const made = add('made', { createdAt });
  add('off', { createdAt, disabled: true });
  add('ahead', { createdAt: '2100-01-01T00:00:00.123456Z' });
  const { id } = await publish();

  const second = await run();
  expect([second.code, second.ids('missed')]).toEqual([0, [widened.id, made.id]]);
  const arrived = (await receiver.waitFor(2)).map((request) => `${request.path} ${request.id}`);
  expect(arrived.sort()).toEqual([`/made ${id}`, `/widened ${id}`]);
  await node.delete(await ownPath(app, made));
  expect(await run('--overwrite')).toMatchObject({ endpoints: { created: 1 } });
  expect(await node.all('/webhooks/deliveries')).toHaveLength(2);
});

test('a wrong token, address or key is named, and no token is shown', async () => {
  const { node, svix, start } = await setUp();
  const { key } = await node.post('/keys', { name: 'reader', role: 'read' });
  const outcomes = await Promise.all(
    [
      { SVIX_AUTH_TOKEN: '' },
      { SVIX_AUTH_TOKEN: 'hush\nhush' },
      { SVIX_AUTH_TOKEN: 'hush' },
      { SUREHOOK_API_KEY: key },
    ].map((env) => start([], env).ended),
  );
  svix.interfere = () => 200;
  outcomes.push(await start().ended);
  expect(outcomes.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    [/^2 .*SVIX_AUTH_TOKEN/, /^2 .*one word/, /^4 .*refused the token/, /^4 .*admin key/, /^1 .*Check --url/].map(
      (each) => expect.stringMatching(each),
    ),
  );
  expect(JSON.stringify(outcomes)).not.toContain('hush');
});

test("a server with the hosted edition's routes, here another node, needs no management token", async () => {
  const [source, node, { url }] = [await startNode('sqlite'), await startNode('sqlite'), await startReceiver()];
  const app = await source.post('/app', { name: 'Acme' });
  const paths = [`/app/${app.id}/endpoint`, '/operational-webhook/endpoint'];
  const made = await Promise.all(paths.map((path) => source.post(path, { url })));
  const notices = [{ kind: 'note', message: expect.stringContaining('OAuth') }];
  const run = () => commandFor(node).json('import', 'svix', '--url', `${source.url}/api/v1/`, '--token', source.key);
  expect(await run()).toMatchObject({ endpoints: { created: 1 }, operational_endpoints: { created: 1 }, notices });
  for (const secret of paths.map((path, at) => `${path}/${made[at].id}/secret`))
    expect(await node.get(secret)).toEqual(await source.get(secret));
  expect(await run()).toMatchObject({ applications: { unchanged: 1 }, endpoints: { unchanged: 1 }, notices });
});
