import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import {
  createTenants,
  idsAt,
  lanesByNode,
  spawnNodes,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { spawnNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

const TENANTS = 40;
const inTurn = (publisher: number, n: number) => ({ tenant: `t${(publisher * 10 + n) % TENANTS}` });

describe.runIf(isInstalled('postgres'))('a cluster with no fault', () => {
  test('five nodes start at once, as a user that owns only the schema, and keep to their roles', async () => {
    const admin = await createDatabase();
    const role = `owner_${randomBytes(4).toString('hex')}`;
    await query(admin, `create role ${role} login; create schema surehook authorization ${role}`);
    const store = { databaseUrl: admin.replace('//postgres@', `//${role}@`) };
    const roles = ['api', 'api', 'worker', 'worker', 'all'] as const;
    const nodes = await Promise.all(roles.map((role) => spawnNode(store, { role })));
    expect(nodes.flatMap((node) => node.logs).filter((line) => line.migrations)).toHaveLength(1);
    for (const node of nodes) expect((await fetch(`${node.url}/health/ready`)).status).toBe(200);

    const receiver = await startReceiver();
    await createTenants(nodes[0], receiver, TENANTS);
    await nodes[1].publishMany(TENANTS, (n) => ({ tenant: `t${n}` }));
    await query(admin, "insert into surehook.outbox (tenant, type, data) values ('t0', 'a', '1')");
    await nodes[4].waitForDeliveries('status=delivered', TENANTS + 1);
    expect((await nodes[2].call('POST', '/events', { type: 'a', data: 1 })).status).toBe(404);
    const busyRoles = `select distinct role from surehook.nodes
      where id in (select node from surehook.lanes union select node from surehook.leases)`;
    expect(await query(admin, busyRoles)).not.toContainEqual({ role: 'api' });

    const leaders = async () => {
      const reports = await Promise.all(nodes.map((node) => node.health()));
      return reports.map(({ jobs }) => jobs.find((job: { name: string }) => job.name === 'outbox')?.leader);
    };
    expect((await leaders()).sort()).toEqual([false, false, true, undefined, undefined]);
  });

  test('three nodes under load send each delivery once, agree on a replay and route by every change', async () => {
    const store = { databaseUrl: await createDatabase() };
    const nodes = await spawnNodes(store, 3);
    const [receiver, other] = [await startReceiver(), await startReceiver(() => 500)];
    await createTenants(nodes[0], receiver, TENANTS);
    const load = startPublishers(nodes, 8, inTurn);
    await load.more(100);

    await nodes[0].createEndpoint({ tenant: 'failing', url: other.url, retry: { max_attempts: 1 } });
    await nodes[1].publish({ tenant: 'failing' });
    const [dead] = await nodes[2].waitForDeliveries('status=dead_letter', 1);
    other.respond = () => 200;
    const replay = (_: unknown, n: number) =>
      nodes[n % 3].call('POST', '/webhooks/dlq/replay', { delivery_id: dead.id });
    const replies = await Promise.all(Array.from({ length: 20 }, replay));
    expect(replies.map((reply) => reply.status).sort()).toEqual([202, ...Array(19).fill(409)]);
    await nodes[0].waitForDeliveries('tenant=failing&status=delivered', 1);
    expect(other.requests).toHaveLength(2);

    const routed = async (n: number, type: string) =>
      (await nodes[n % 3].publish({ tenant: 'edited', type })).deliveries;
    expect(await routed(1, 'v0')).toBe(0);
    const { id } = await nodes[0].createEndpoint({ tenant: 'edited', url: other.url, event_types: ['v0'] });
    expect(await routed(1, 'v0')).toBe(1);
    for (let n = 1; n <= 15; n++) {
      await nodes[n % 3].patch(`/webhooks/endpoints/${id}`, { event_types: [`v${n}`] });
      expect(await Promise.all([routed(n + 1, `v${n}`), routed(n + 2, `v${n - 1}`)])).toEqual([1, 0]);
    }

    // The same keys from every node at once, each in another order.
    const batchOf = (n: number) =>
      nodes[n].publishMany(300, (i) => ({ tenant: 't0', data: 0, idempotency_key: `k${(i * [1, 7, 299][n]) % 300}` }));
    const receipts = (await Promise.all([0, 1, 2].map(batchOf))).flat().filter((receipt) => !receipt.duplicate);
    expect(receipts).toHaveLength(300);

    const accepted = await load.stop();
    await waitUntilNothingIsPending(nodes[0]);
    expect(idsAt(receiver)).toEqual([...accepted, ...receipts.map((receipt) => receipt.id)].sort());
    expect(load.refusals).toEqual([]);
    expect((await lanesByNode(store.databaseUrl)).size).toBe(3);
  });

  test('work spreads to a late joiner, and a rolling restart onto a newer schema sends nothing twice', async () => {
    const store = { databaseUrl: await createDatabase() };
    const nodes = await spawnNodes(store, 2);
    const receiver = await startReceiver(() => sleep(150, 200));
    // Longer than a node's lease, and in flight while its node stops.
    const slow = await startReceiver(() => sleep(11_000, 200));
    await createTenants(nodes[0], receiver, TENANTS);
    await createTenants(nodes[0], slow, 6, { event_types: ['slow'] });
    const load = startPublishers(nodes, 8, inTurn);
    await expect.poll(async () => (await lanesByNode(store.databaseUrl)).size).toBe(2);
    const slowOnes = await nodes[0].publishMany(6, (n) => ({ tenant: `t${n}`, type: 'slow' }));
    await slow.waitFor(6);

    await query(
      store.databaseUrl,
      `alter table surehook.deliveries add column from_the_future text;
       insert into surehook.migrations select max(version) + 1, 'future' from surehook.migrations`,
    );
    nodes.push(await spawnNode(store));
    await expect.poll(async () => (await lanesByNode(store.databaseUrl)).size).toBe(3);

    for (const [index, old] of [...nodes].entries()) {
      const [code, fresh] = await Promise.all([old.kill('SIGTERM'), spawnNode(store)]);
      expect(code).toBe(0);
      expect(old.logs.filter((line) => line.level === 'error')).toEqual([]);
      nodes[index] = fresh;
      await load.more(20);
    }
    const accepted = await load.stop();
    await waitUntilNothingIsPending(nodes[0]);
    const slowIds = slowOnes.map((receipt) => receipt.id);
    expect(idsAt(receiver)).toEqual([...accepted, ...slowIds].sort());
    expect(idsAt(slow)).toEqual(slowIds.sort());
    expect(await query(store.databaseUrl, 'select id from surehook.nodes')).toHaveLength(3);
  });
});
