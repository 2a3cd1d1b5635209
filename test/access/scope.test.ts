import { describe, expect, test } from 'vitest';
import { openApiDocument } from '../../src/api/openapi.js';
import { MAX_PORTAL_ENDPOINTS } from '../../src/common/limits.js';
import { loadApi } from '../../src/features/index.js';
import type { Api, Json } from '../support/api.js';
import { STORES, type StoreName } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { type Exercise, exercisesIn, NOT_AUDITED, PUBLIC, type World } from './routes.js';
import { startWithSources } from './sources.js';
import { finished, keyFor, LONG_AGO, makeDeadLetters, portalFor, statusOf } from './support.js';

const document: Json = openApiDocument(await loadApi());

const ROLES = ['admin', 'publish', 'read', 'portal', 'portal_read'];
/** In the name, payloads, event type and URL of the tenant whose data must stay hidden. */
const MARK = 'private';

async function setUp(store: StoreName) {
  const { node, sourceFields } = await startWithSources(store);
  const receiver = await startReceiver();
  await node.post('/prices/assets', { code: 'XLM' });
  const asset = (await node.post('/prices/assets', { code: 'BTC' })).id;
  const routes = new Map<string, { method: string; path: string }>();
  for (const [path, item] of Object.entries<Json>(document.paths)) {
    for (const [method, { operationId }] of Object.entries<Json>(item)) {
      routes.set(operationId, { method: method.toUpperCase(), path });
    }
  }

  async function call({ key }: Api, operationId: string, exercise: Partial<Exercise> = {}) {
    const { parameter = '', secondParameter = '', input = {} } = exercise;
    const { method, path } = routes.get(operationId) as { method: string; path: string };
    const body = JSON.stringify(input);
    const hasBody = method !== 'GET' && method !== 'DELETE';
    const query = hasBody ? '' : `?${new URLSearchParams(JSON.parse(body))}`;
    const response = await fetch(
      node.url + path.replace(/{\w+}/, parameter).replace(/{\w+}/, secondParameter) + query,
      {
        method,
        headers: key ? { authorization: `Bearer ${key}` } : {},
        body: hasBody ? body : undefined,
      },
    );
    return { status: response.status, text: await response.text() };
  }

  async function populate(tenant: string): Promise<World> {
    const url = `${receiver.url}/${tenant}`;
    const idOf = async (path: string, fields: object) => (await node.post(path, { ...fields, tenant })).id;
    const endpoint = (await makeDeadLetters(node, { url, tenant }, 3)).endpoint.id;
    const event = await idOf('/events', { type: `${tenant}.made`, data: { tenant } });
    const [delivery] = await node.waitForDeliveries(`tenant=${tenant}&status=delivered`, 1);
    const paused = await idOf('/webhooks/endpoints', { url, status: 'paused', event_types: [`${tenant}.made`] });
    await finished(node, await node.post(`/webhooks/endpoints/${paused}/backfill`, { since: LONG_AGO }));
    const [{ id: pending }] = await node.waitForDeliveries(`endpoint_id=${paused}`, 1);
    const source = await idOf('/soroban/sources', sourceFields);
    return {
      ...{ tenant, url: receiver.url, endpoint, event, pending, asset, sourceFields, delivery: delivery.id },
      deadLetters: (await node.all(`/webhooks/dlq?tenant=${tenant}`)).map(({ id }) => id),
      task: (await node.post(`/webhooks/endpoints/${endpoint}/backfill`, { since: LONG_AGO })).task_id,
      pullEndpoint: await idOf('/webhooks/endpoints', { destination: { type: 'pull' } }),
      spareEndpoint: await idOf('/webhooks/endpoints', { url }),
      key: await idOf('/keys', { name: tenant, role: 'read' }),
      alert: await idOf('/prices/alerts', { asset_code: 'XLM', type: 'above', threshold: '1000000' }),
      source,
      rescan: (await node.post(`/soroban/sources/${source}/rescan`, { from_ledger: 2 })).rescans[0].id,
      spareSource: await idOf('/soroban/sources', sourceFields),
      walletSource: await idOf('/soroban/sources', { ...sourceFields, wallets_only: true }),
    };
  }

  const callerOf = (role: string, tenant?: string) =>
    role.startsWith('portal')
      ? portalFor(node, tenant as string, role === 'portal' ? 'admin' : 'read')
      : keyFor(node, role, tenant);
  return { node, receiver, routes, call, populate, callerOf };
}

test('every operation of the OpenAPI document is exercised here, and all but health need a key', async () => {
  const { node, routes, call, populate } = await setUp('sqlite');
  const exercises = exercisesIn(await populate(MARK), MARK);
  const exercised = new Set([...PUBLIC, ...exercises.map(([operationId]) => operationId)]);
  expect([...routes.keys()].sort(), 'say in routes.ts who may call a new operation').toEqual([...exercised].sort());
  for (const caller of [node.as(''), node.as(`${node.key}x`)]) {
    for (const [id, exercise] of exercises) expect.soft((await call(caller, id, exercise)).status, id).toBe(401);
  }
  for (const id of PUBLIC) expect((await call(node.as(''), id)).text).not.toContain(MARK);
});

test('every change but a publish leaves one audit line, with who, what and which id, and no secret', async () => {
  const { node, receiver, routes, call, populate, callerOf } = await setUp('sqlite');
  const audits = () => node.logs.filter(({ msg }) => msg === 'audit');
  for (const role of ['admin', 'portal']) {
    const world = await populate(role);
    const caller: Json = await callerOf(role, role === 'portal' ? role : undefined);
    for (const [id, exercise] of exercisesIn(world, world.tenant)) {
      const { method, path } = routes.get(id) as { method: string; path: string };
      const before = audits().length;
      const { status, text } = await call(caller, id, exercise);
      const isLogged = status < 300 && (method === 'GET' ? id === 'endpoints.secret' : !NOT_AUDITED.includes(id));
      const action = `${method} ${path.replace('/api/v1', '').replace(/{(\w+)}/g, ':$1')}`;
      const actor = { role, id: caller.id ?? expect.stringMatching(/^link_/) };
      const lines = audits().slice(before);
      expect.soft(lines, id).toMatchObject(isLogged ? [{ action, actor }] : []);
      const named = isLogged && (exercise.parameter ?? JSON.parse(text || '{}').id);
      if (named) expect.soft(Object.values(lines[0].target), id).toContain(named);
    }
  }

  const before = audits().length;
  const fields = { url: `${receiver.url}/hidden`, headers: { a: 'hidden' }, metadata: { a: 'hidden' } };
  for (const _ of [1, 2]) await node.call('POST', '/webhooks/endpoints', fields, { 'idempotency-key': 'once' });
  await node.post('/webhooks/dlq/discard', { filter: {}, dry_run: true });
  expect(audits().slice(before)).toMatchObject([{ actor: { id: 'admin_key' }, fields: Object.keys(fields) }]);
  expect(JSON.stringify(audits())).not.toMatch(new RegExp(`hidden|whsec_|"sk_|"pt_|http:|${node.key}`));
});

describe.each(STORES)('the tenant scope on %s', (store) => {
  test("another tenant's keys and portal token see nothing and change nothing", async () => {
    const { node, receiver, call, populate, callerOf } = await setUp(store);
    const world = await populate(MARK);
    const lists = ['/events', '/webhooks/endpoints', '/webhooks/deliveries', '/keys', '/prices/alerts'];
    const snapshot = () => Promise.all(lists.map((path) => node.all(`${path}?tenant=${MARK}`)));
    // An alert shows whether its asset has a price yet.
    await node.post('/prices/refresh');
    const before = await snapshot();
    const traces = new RegExp([MARK, world.endpoint, world.event, world.alert].join('|'));

    for (const role of ROLES) {
      const caller = await callerOf(role, 'outsider');
      for (const [id, exercise] of exercisesIn(world, MARK)) {
        const expected = { hidden: 404, named: 403, operators: 403, shared: 200 }[exercise.scope];
        const { status, text } = await call(caller, id, exercise);
        expect.soft(status, `${role} ${id}`).toBe(exercise.roles.includes(role) ? expected : 403);
        expect.soft(text, `${role} ${id}`).not.toMatch(traces);
      }
      // Naming no tenant means one's own, never all.
      for (const [id, exercise] of exercisesIn({ ...world, tenant: 'outsider' }, undefined)) {
        if (exercise.scope !== 'named' || !exercise.roles.includes(role)) continue;
        const { status, text } = await call(caller, id, exercise);
        expect.soft(status, `${role} ${id}`).toBeLessThan(300);
        expect.soft(text, `${role} ${id}`).not.toMatch(traces);
      }
    }
    const outsider = await callerOf('read', 'outsider');
    for (const query of [`endpoint_id=${world.endpoint}`, `event_id=${world.event}`, `event_type=${MARK}.made`]) {
      expect(await outsider.all(`/webhooks/deliveries?${query}`)).toEqual([]);
    }
    expect(await snapshot()).toEqual(before);
    expect(receiver.requests).toHaveLength(1);
  });

  test('each role may do what the manual says, and no more', async () => {
    const { call, populate, callerOf } = await setUp(store);
    const callers = [
      ...ROLES.map((role) => [role, true] as const),
      ...ROLES.slice(0, 3).map((role) => [role, false] as const),
    ];
    for (const [index, [role, hasTenant]] of callers.entries()) {
      const world = await populate(`tenant-${index}`);
      const caller = await callerOf(role, hasTenant ? world.tenant : undefined);
      for (const [id, exercise] of exercisesIn(world, world.tenant)) {
        const isAllowed = exercise.roles.includes(role) && !(hasTenant && exercise.scope === 'operators');
        const { status, text } = await call(caller, id, exercise);
        // A conflict, such as a reset of a sound source, comes after the permission and the look-up.
        const allowed = id.startsWith('sources.') ? /^(20.|409)$/ : /^20.$/;
        expect.soft(String(status), `${role} ${hasTenant} ${id} ${text}`).toMatch(isAllowed ? allowed : /^403$/);
      }
    }
  });

  test('calls that race do not take a portal token past its limit of endpoints', async () => {
    const { receiver, callerOf } = await setUp(store);
    const portal = await callerOf('portal', 'acme');
    const create = () => statusOf(portal, 'POST', '/webhooks/endpoints', { url: receiver.url });
    const statuses = await Promise.all(Array.from({ length: MAX_PORTAL_ENDPOINTS + 20 }, create));
    expect(statuses.sort()).toEqual([...Array(MAX_PORTAL_ENDPOINTS).fill(201), ...Array(20).fill(409)]);
  });

  test('a portal token cannot set what decides an endpoint’s share of the node', async () => {
    const { node, receiver, callerOf } = await setUp(store);
    const portal = await callerOf('portal', 'acme');
    const { id } = await portal.createEndpoint({ url: receiver.url });
    for (const field of [{ retry: { max_attempts: 2 } }, { timeout_ms: 1000 }, { max_concurrency: null }]) {
      expect(await statusOf(portal, 'PATCH', `/webhooks/endpoints/${id}`, field)).toBe(403);
    }
    expect(await statusOf(portal, 'POST', '/webhooks/endpoints', { url: receiver.url, timeout_ms: 1000 })).toBe(403);
    expect(await node.all('/webhooks/endpoints')).toMatchObject([{ id, tenant: 'acme', timeout_ms: 15_000 }]);
  });
});
