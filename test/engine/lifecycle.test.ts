import { readdirSync, readFileSync, statSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createStore, STORES, spawnNode, startNode, temporaryFolder } from '../support/node.js';
import { query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';

describe.each(STORES)('a process on %s', (name) => {
  test('killed under load again and again, it delivers every event that got a 202', async () => {
    const [store, receiver] = [await createStore(name), await startReceiver()];
    const accepted: string[] = [];
    for (let kills = 1; kills <= 5; kills++) {
      const node = await spawnNode(store);
      // In a cluster a killed node's lanes wait for its lease, so each round has an endpoint that starts at once.
      await node.createEndpoint({ url: receiver.url, tenant: `round-${kills}` });
      const publishers = Array.from({ length: 16 }, async (_, i) => {
        const tenant = `round-${(i % kills) + 1}`;
        for (let sent = 0; sent < 5000; sent++) accepted.push((await node.publish({ tenant })).id);
      });
      const ended = Promise.allSettled(publishers);
      await expect.poll(() => accepted.length).toBeGreaterThan(kills * 400);
      await node.kill();
      await ended;
    }
    const node = await spawnNode(store);
    await expect.poll(async () => (await node.get('/webhooks/deliveries?status=pending&limit=1')).data).toEqual([]);
    const bodies = new Map(receiver.requests.map((request) => [request.id, request.body]));
    expect(accepted.filter((id) => !bodies.has(id))).toEqual([]);
    expect(receiver.requests.every((request) => bodies.get(request.id)?.equals(request.body))).toBe(true);
  });

  test('SIGTERM fails readiness, lets what is in flight finish, and exits 0', async () => {
    const held: ServerResponse[] = [];
    const [store, receiver] = [await createStore(name), await startReceiver((_, response) => void held.push(response))];
    const node = await spawnNode(store);
    await node.createEndpoint({ url: receiver.url, max_concurrency: 3 });
    await node.publishMany(10);
    await receiver.waitFor(3);
    const ready = async () => (await fetch(`${node.url}/health/ready`)).status;
    expect(await ready()).toBe(200);
    const exited = node.kill('SIGTERM');
    await expect.poll(ready).toBe(503);
    receiver.respond = () => 200;
    for (const response of held) response.end();
    expect(await exited).toBe(0);
    expect(receiver.requests).toHaveLength(3);

    await (await spawnNode(store)).waitForDeliveries('status=delivered', 10);
    expect(receiver.requests).toHaveLength(10);
  });
});

test('generated keys and the store are owner-only, kept across a restart, and not logged', async () => {
  const dataDir = join(temporaryFolder(), 'data');
  const generated = { apiKey: undefined, encryptionKey: undefined };
  const receiver = await startReceiver();
  const first = await spawnNode({ dataDir }, generated);
  const key = readFileSync(join(dataDir, 'api-key'), 'utf8').trim();
  const { id } = await first.as(key).createEndpoint({ url: receiver.url });
  for (const file of ['.', ...readdirSync(dataDir)]) expect(statSync(join(dataDir, file)).mode & 0o077, file).toBe(0);
  expect(first.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(JSON.stringify(first.logs)).not.toContain(key);
  expect(first.logs.every((line) => typeof line.level === 'string')).toBe(true);

  await expect(spawnNode({ dataDir }, generated)).rejects.toThrow(/Another Surehook is using/);
  await first.kill();
  const second = await spawnNode({ dataDir }, generated);
  expect(await second.as(key).post(`/webhooks/endpoints/${id}/test`)).toMatchObject({ success: true });
});

test.runIf(STORES.includes('postgres'))('PostgreSQL needs both keys to be set', async () => {
  const store = await createStore('postgres');
  await expect(startNode(store, { apiKey: undefined })).rejects.toThrow(/SUREHOOK_API_KEY is required/);
  await expect(startNode(store, { encryptionKey: undefined })).rejects.toThrow(/SUREHOOK_ENCRYPTION_KEY is required/);
});

test.runIf(STORES.includes('postgres'))('writes wait for the disk where synchronous_commit is off', async () => {
  const databaseUrl = `${(await createStore('postgres')).databaseUrl}?options=-c%20synchronous_commit%3Doff`;
  const node = await startNode({ databaseUrl });
  await query(
    databaseUrl,
    `create table seen (setting text);
     create function note() returns trigger language plpgsql as
       $$ begin insert into public.seen values (current_setting('synchronous_commit')); return null; end $$;
     create constraint trigger note after insert on surehook.events initially deferred for each row execute function note();
     create constraint trigger note after insert on surehook.endpoints initially deferred for each row execute function note()`,
  );
  await node.publish();
  await node.createEndpoint({ url: 'http://127.0.0.1:9/' });
  expect(await query(databaseUrl, 'show synchronous_commit')).toEqual([{ synchronous_commit: 'off' }]);
  expect(await query(databaseUrl, 'select setting from seen')).toEqual([{ setting: 'on' }, { setting: 'on' }]);
});

test('a port that is taken stops the start, and leaves the store free', async () => {
  const [store, { port }] = [await createStore('sqlite'), await startReceiver()];
  await expect(startNode(store, { port })).rejects.toThrow(/Cannot listen on .*SUREHOOK_PORT/);
  expect(await (await startNode(store)).health()).toMatchObject({ status: 'ok' });
});
