// Faults of shared queues that only show with several nodes.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import {
  connect,
  expectHintsToPass,
  forTest,
  idsAt,
  startPublishers,
  waitUntilNothingIsPending,
} from '../support/cluster.js';
import { spawnNode, startNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled, startPostgres, startRedis } from '../support/servers.js';

describe.runIf(isInstalled('postgres'))('a cluster', () => {
  test('five nodes start at once on a database without the schema, and one of them migrates', async () => {
    const databaseUrl = await createDatabase();
    // An unfinished creation of the schema holds all five at the same step.
    const gate = await connect(databaseUrl);
    await gate.query('begin; create schema surehook');
    const starting = Promise.all(Array.from({ length: 5 }, () => startNode({ databaseUrl })));
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    await expect.poll(() => query(databaseUrl, waiting)).toHaveLength(5);
    await gate.query('rollback');
    const nodes = await starting;
    for (const node of nodes) expect((await fetch(`${node.url}/health/ready`)).status).toBe(200);
    expect(nodes.flatMap((node) => node.logs).filter((line) => line.migrations)).toHaveLength(1);
  });

  test.runIf(isInstalled('redis'))(
    'Redis stops for 10 s under load and returns empty, with no flood in the log',
    async () => {
      const redis = await forTest(startRedis({ args: ['--appendonly', 'no'] }));
      const store = { databaseUrl: await createDatabase(), redisUrl: redis.url };
      const [api, worker] = [await startNode(store, { role: 'api' }), await startNode(store, { role: 'worker' })];
      const receiver = await startReceiver();
      await api.createEndpoint({ url: receiver.url });
      const load = startPublishers([api], 2, () => ({}), 100);
      await receiver.waitFor(5);

      const linesBefore = api.logs.length + worker.logs.length;
      await redis.halt();
      await sleep(10_000);
      expect(await worker.health()).toMatchObject({ status: 'degraded', redis: 'down' });
      await receiver.waitFor(load.accepted.length + 1);
      await redis.resume();
      await expectHintsToPass(api, worker);
      await expect.poll(() => worker.health()).toMatchObject({ status: 'ok', redis: 'ok' });

      const accepted = await load.stop();
      await waitUntilNothingIsPending(api);
      expect(idsAt(receiver)).toEqual(accepted.sort());
      expect(api.logs.length + worker.logs.length - linesBefore).toBeLessThan(10);
    },
  );

  test('sslmode=require verifies the server, names the mend, and prints no warning', async () => {
    const databaseUrl = (await forTest(startPostgres({ tls: true }))).url.replace('verify-full', 'require');
    await expect(startNode({ databaseUrl: databaseUrl.replace(/&sslrootcert.*/, '') })).rejects.toThrow(
      /certificate.*Add sslrootcert=/,
    );
    const node = await spawnNode({ databaseUrl });
    expect(await node.kill('SIGTERM')).toBe(0);
    expect(node.stderr()).toBe('');
  });

  test('over TLS, dropped connections are replaced, and LISTEN comes back after a crash', async () => {
    const postgres = await forTest(startPostgres({ tls: true }));
    const store = { databaseUrl: postgres.url };
    const [api, worker] = [await startNode(store, { role: 'api' }), await startNode(store, { role: 'worker' })];
    const receiver = await startReceiver();
    await api.createEndpoint({ url: receiver.url });

    // The pool holds the plain sockets, which `pg` has since wrapped.
    const { database } = api.engine.services.platform;
    const dropped = expect(database.query('select pg_sleep(600)')).rejects.toMatchObject({ status: 503 });
    await expect
      .poll(() => query(postgres.url, "select from pg_stat_activity where wait_event = 'PgSleep'"))
      .toHaveLength(1);
    database.dropConnections();
    await dropped;

    await postgres.halt();
    await postgres.resume();
    await expectHintsToPass(api, worker);
    const event = { type: 'a', data: 1, idempotency_key: 'k' };
    await expect.poll(async () => (await api.call('POST', '/events', event)).status).toBe(202);
    await receiver.waitFor(1);
  });
});
