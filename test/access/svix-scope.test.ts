// Walks every route of Svix's API. Who may call which is written from the manual, not derived from the routes.
import { describe, expect, test } from 'vitest';
import type { Api, Json } from '../support/api.js';
import { STORES, type StoreName, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { listed } from '../svix/support.js';
import { keyFor, portalFor } from './support.js';

const MARK = 'private';
const ADMIN = ['admin'];
const MANAGE = ['admin', 'portal'];
const READ = ['admin', 'read', 'portal', 'reading portal'];
const ROLES = [...READ, 'publish'];
const PUBLIC = ['get', 'get-head', 'ping', 'ping-head'].map((action) => `v1.health.${action}`);

/** `hidden` is 404 for another tenant's key, `operators` 403 for any key with a tenant, and `shared` shows no tenant's. */
type Exercise = [id: string, roles: string[], scope: 'hidden' | 'operators' | 'shared', body?: object];

/** In an order in which they can all be called. */
function exercisesFor(tenant: string, url: string): Exercise[] {
  const range = { since: new Date().toISOString() };
  const endpoints = (prefix: string, scope: Exercise[2]): Exercise[] => [
    [`${prefix}.create`, MANAGE, scope, { url, channels: ['none'] }],
    [`${prefix}.list`, READ, scope],
    [`${prefix}.get`, READ, scope],
    [`${prefix}.update`, MANAGE, scope, { url, uid: tenant }],
    [`${prefix}.get-secret`, ADMIN, scope],
    [`${prefix}.rotate-secret`, MANAGE, scope, {}],
    [`${prefix}.get-headers`, READ, scope],
    [`${prefix}.update-headers`, MANAGE, scope, { headers: {} }],
    [`${prefix}.delete`, MANAGE, scope],
  ];
  const reads = (...ids: string[]) => ids.map((id): Exercise => [id, READ, 'hidden']);
  const attemptReads = [
    'get',
    'list-by-msg',
    'list-by-endpoint',
    'list-attempted-messages',
    'list-attempted-destinations',
  ];
  return [
    ['application.list', READ, 'operators'],
    ['application.create', ADMIN, 'operators', { name: 'Another' }],
    ['application.update', ADMIN, 'operators', { name: tenant, uid: tenant }],
    ['application.patch', ADMIN, 'operators', {}],
    ['event-type.list', READ, 'shared'],
    ['event-type.get', READ, 'shared'],
    ['event-type.patch', ADMIN, 'operators', {}],
    ['event-type.delete', ADMIN, 'operators'],
    ['application.was-imported', ['admin', 'read'], 'operators'],
    ['event-type.create', ADMIN, 'operators', { name: 'shared', description: '' }],
    ['event-type.update', ADMIN, 'operators', { description: '' }],
    [
      'message.create',
      ['admin', 'publish'],
      'hidden',
      { eventType: 'a', payload: {}, application: { name: 'A', uid: tenant } },
    ],
    ...reads(
      'application.get',
      'message.list',
      'message.get',
      'endpoint.get-stats',
      'endpoint.get-attempt-stats',
      'background-task.get',
    ),
    ...reads(
      ...[...attemptReads, 'list-by-msg-deprecated', 'list-by-endpoint-deprecated'].map(
        (id) => `message-attempt.${id}`,
      ),
    ),
    ['message-attempt.resend', MANAGE, 'hidden'],
    ['message-attempt.expunge-content', ADMIN, 'hidden'],
    ['message.expunge-content', ADMIN, 'hidden'],
    ['endpoint.patch', MANAGE, 'hidden', { description: 'changed' }],
    ['endpoint.patch-headers', MANAGE, 'hidden', { headers: { a: 'b' } }],
    ['endpoint.transformation.get', READ, 'hidden'],
    ['endpoint.transformation.patch', MANAGE, 'hidden', { code: null }],
    ['endpoint.send-example', ADMIN, 'hidden', { eventType: 'svix.ping' }],
    ['endpoint.recover', MANAGE, 'hidden', range],
    ['endpoint.replay-missing', MANAGE, 'hidden', range],
    ...endpoints('endpoint', 'hidden'),
    ...endpoints('operational-webhook.endpoint', 'operators'),
    ['authentication.app-portal-access', ADMIN, 'hidden', {}],
    ['authentication.dashboard-access', ADMIN, 'hidden'],
    ['application.delete', ADMIN, 'hidden'],
    ['authentication.logout', ['portal', 'reading portal'], 'shared'],
  ];
}

async function setUp(store: StoreName) {
  const [node, receiver] = [await startNode(store), await startReceiver()];
  await node.post('/event-type', { name: 'shared', description: '' });
  const { paths }: Json = await (await fetch(`${node.url}/docs/svix/openapi.json`)).json();
  const routes = new Map<string, [method: string, path: string]>();
  for (const [path, item] of Object.entries<Json>(paths)) {
    for (const [method, { operationId }] of Object.entries<Json>(item))
      routes.set(operationId, [method.toUpperCase(), path.replace('/api/v1', '')]);
  }

  async function populate(tenant: string) {
    const app = `/app/${(await node.post('/app', { name: tenant, uid: tenant })).uid}`;
    const fields = { url: `${receiver.url}/${tenant}`, uid: tenant, headers: { 'x-token': `${tenant}-value` } };
    const endpoint = await node.post(`${app}/endpoint`, fields);
    const operational = await node.post('/operational-webhook/endpoint', {
      ...fields,
      eventTypes: ['endpoint.disabled'],
    });
    const message = await node.post(`${app}/msg`, { eventType: 'a', payload: { tenant } });
    const [attempt] = await listed(node, `${app}/attempt/msg/${message.id}`, 1);
    const task = await node.post(`${app}/endpoint/${tenant}/recover`, { since: new Date().toISOString() });
    const ids = { endpoint_id: endpoint.id, msg_id: message.id, attempt_id: attempt.id, task_id: task.id };
    return { app_id: tenant, svix_id: 'app_1', event_type_name: 'shared', operational: operational.id, ...ids };
  }

  function call(caller: Api, [id, , , body]: Exercise, world: Record<string, string>) {
    const [method, path] = routes.get(`v1.${id}`) as [string, string];
    const named = (_: string, name: string) => (id.startsWith('operational') ? world.operational : world[name]);
    return caller.call(method, path.replace(/{(\w+)}/g, named), body);
  }

  async function callerOf(role: string, tenant?: string) {
    if (role === 'reading portal')
      return node.as((await node.post(`/auth/app-portal-access/${tenant}`, { readOnly: true })).token);
    return role === 'portal' ? portalFor(node, tenant as string) : keyFor(node, role, tenant);
  }
  return { node, routes, populate, call, callerOf, exercises: (tenant: string) => exercisesFor(tenant, receiver.url) };
}

describe.each(STORES)("the tenant scope of Svix's API on %s", (store) => {
  test("no route is open, and another tenant's keys and tokens see nothing and change nothing", async () => {
    const { node, routes, populate, call, callerOf, exercises } = await setUp(store);
    const world = await populate(MARK);
    const all = exercises(MARK);
    expect([...routes.keys()].sort()).toEqual([...PUBLIC, ...all.map(([id]) => `v1.${id}`)].sort());
    for (const exercise of all)
      expect.soft((await call(node.as('wrong'), exercise, world)).status, exercise[0]).toBe(401);

    const snapshot = () =>
      Promise.all(
        ['', '/endpoint', '/msg', `/attempt/endpoint/${MARK}`].map((path) => node.get(`/app/${MARK}${path}`)),
      );
    const before = await snapshot();
    const traces = new RegExp([MARK, world.endpoint_id, world.msg_id].join('|'));
    await node.post('/app', { name: 'Outsider', uid: 'outsider' });
    for (const role of ROLES) {
      const caller = await callerOf(role, 'outsider');
      // Nor do the other tenant's ids work under one's own application. A PUT there would create an endpoint.
      for (const exercise of all.filter(
        ([id, roles, scope]) => scope === 'hidden' && roles.includes(role) && id !== 'endpoint.update',
      )) {
        if (!/{(endpoint|msg)_id}/.test(routes.get(`v1.${exercise[0]}`)?.[1] as string)) continue;
        expect
          .soft((await call(caller, exercise, { ...world, app_id: 'outsider' })).status, `${role} ${exercise[0]}`)
          .toBe(404);
      }
      for (const exercise of all) {
        const [id, roles, scope] = exercise;
        const { status, text } = await call(caller, exercise, world);
        const expected = roles.includes(role) ? { hidden: /404/, operators: /403/, shared: /20./ }[scope] : /403/;
        expect.soft(String(status), `${role} ${id}`).toMatch(expected);
        expect.soft(text, `${role} ${id}`).not.toMatch(traces);
      }
    }
    expect(await snapshot()).toEqual(before);
  });
});

test('each role may do what the manual says, and only admin keys get the values of headers', async () => {
  const { populate, call, callerOf, exercises } = await setUp('sqlite');
  const callers = [
    ...ROLES.map((role) => [role, true] as const),
    ...['admin', 'read', 'publish'].map((role) => [role, false] as const),
  ];
  for (const [index, [role, hasTenant]] of callers.entries()) {
    const tenant = `tenant-${index}`;
    const world = await populate(tenant);
    const caller = await callerOf(role, hasTenant ? tenant : undefined);
    for (const exercise of exercises(tenant)) {
      const [id, roles, scope] = exercise;
      // Deleting its application has ended the key.
      if (role === 'admin' && hasTenant && id === 'authentication.logout') continue;
      const { status, text } = await call(caller, exercise, world);
      const isAllowed = roles.includes(role) && !(hasTenant && scope === 'operators');
      expect.soft(String(status), `${role} ${hasTenant} ${id} ${text}`).toMatch(isAllowed ? /^20.$/ : /^403$/);
      if (role !== 'admin') expect.soft(text, `${role} ${id}`).not.toMatch(/-value|whsec_/);
    }
  }
});

test('a portal token sees a type with a feature flag only if it was given that flag, in either API', async () => {
  const { node } = await setUp('sqlite');
  await node.post('/event-type', { name: 'beta', description: '', featureFlag: 'preview' });
  const seenWith = async (featureFlags: string[]) => {
    const application = { name: 'Acme', uid: 'acme' };
    const portal = node.as((await node.post('/auth/app-portal-access/acme', { application, featureFlags })).token);
    const replies = ['/event-type', '/event-type/beta', '/event-types', '/event-types/beta'].map((path) =>
      portal.call('GET', path),
    );
    return (await Promise.all(replies)).map(({ text }) => text.includes('beta'));
  };
  expect(await seenWith(['other'])).toEqual([false, false, false, false]);
  expect(await seenWith(['other', 'preview'])).toEqual([true, true, true, true]);
});

test('no cursor names a type that is hidden from a portal token', async () => {
  const { node } = await setUp('sqlite');
  for (const name of ['a.beta', 'b.open', 'c.beta', 'd.beta', 'e.beta', 'f.open', 'g.beta'])
    await node.post('/event-type', { name, description: '', featureFlags: name.endsWith('beta') ? ['preview'] : [] });
  const application = { name: 'Acme', uid: 'acme' };
  const portal = node.as((await node.post('/auth/app-portal-access/acme', { application })).token);
  const paths = ['/event-types?search=.&', '/event-types?search=.&cursor=b.open&', '/event-type?'];
  paths.push('/event-type?iterator=b.open&', '/event-type?iterator=-f.open&');
  const pages = await Promise.all(paths.map((path) => portal.get(`${path}limit=1`)));
  expect(JSON.stringify(pages)).not.toContain('beta');
  const names = pages.map(({ data }) => data.map((each: Json) => each.type ?? each.name).join());
  expect(names).toEqual(['b.open', 'f.open', 'b.open', 'f.open', 'b.open']);
});

test("a portal token gets its application's metadata empty, as it does its tenant's", async () => {
  const { node } = await setUp('sqlite');
  const application = { name: 'Acme', uid: 'acme', metadata: { note: 'pays late' } };
  const portal = node.as((await node.post('/auth/app-portal-access/acme', { application })).token);
  expect((await portal.get('/app/acme')).metadata).toEqual({});
  expect((await node.get('/app/acme')).metadata).toEqual(application.metadata);
});

test('an erasure takes the kept answer of the call that made the application', async () => {
  const { node } = await setUp('sqlite');
  const application = { name: 'Acme', uid: 'acme' };
  const link = async () =>
    (await node.call('POST', '/auth/app-portal-access/acme', { application }, { 'idempotency-key': 'link' })).body;
  expect(await link()).toEqual(await link());
  await node.delete('/app/acme');
  expect(await node.as((await link()).token).get('/me')).toMatchObject({ role: 'portal' });
});
