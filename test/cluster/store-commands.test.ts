import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { createLogger } from '../../src/common/logger.js';
import type { SettingsInput } from '../../src/common/settings/settings.js';
import { parseSettings } from '../../src/features/settings.js';
import { MIGRATIONS, migrate, migrateDown } from '../../src/storage/migrations/migrate.js';
import { openDatabase } from '../../src/storage/open.js';
import { openFile } from '../../src/storage/sqlite/connection.js';
import { type Api, apiAt } from '../support/api.js';
import { COMMAND, createStore, environmentOf, STORES, spawnNode, startNode, temporaryFolder } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

function run(settings: SettingsInput, ...args: string[]) {
  const options = { env: environmentOf(settings), cwd: temporaryFolder() };
  return new Promise<{ code: unknown; output: string }>((resolve) => {
    execFile(process.execPath, [COMMAND, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    );
  });
}

const done = (output: RegExp | string) => ({ code: 0, output: expect.stringMatching(output) });
const refused = (output: RegExp) => ({ code: 1, output: expect.stringMatching(output) });
const newest = MIGRATIONS.at(-1)?.name;

describe.each(STORES)('surehook migrate on %s', (name) => {
  test('status, up and down; down is refused while a node runs or where data would be lost', async () => {
    const store = await createStore(name);
    expect(await run(store, 'migrate', 'status')).toEqual(done(/^( +\d+ +\w+ +pending\n)+$/));
    expect(await run(store, 'migrate')).toEqual(done(/^Applied engine, access, outbox/));
    expect(await run(store, 'migrate', 'down')).toEqual(done(`Undid ${newest}`));
    expect(await run(store, 'migrate', 'status')).toEqual(done(`applied\n.*${newest} +pending\n$`));

    const node = await startNode(store);
    await node.publish();
    await node.createEndpoint({ url: (await startReceiver()).url, uid: 'kept' });
    expect(await run(store, 'migrate', 'status')).toEqual(done(/^( +\d+ +\w+ +applied\n)+$/));
    expect(await run(store, 'migrate', 'down')).toEqual(refused(/Stop (it|every node)/));
    await node.stop();

    const database = await openDatabase(parseSettings(store), await createLogger('silent'));
    const undoAll = async () => {
      for (;;) await migrateDown(database);
    };
    await expect(undoAll()).rejects.toThrow('would lose the data in endpoints.uid,');
    await database.close();
    expect(await (await startNode(store)).all('/events?tenant=default')).toHaveLength(1);
  });

  test('every migration can be undone on a store that an idle node has run on, and applied again', async () => {
    const { store, stop } = await startNode(name);
    await stop();
    const database = await openDatabase(parseSettings(store), await createLogger('silent'));
    const names = MIGRATIONS.map((migration) => migration.name);
    for (const name of names.toReversed()) expect(await migrateDown(database)).toBe(name);
    await expect(migrateDown(database)).rejects.toThrow(/none to undo/);
    expect(await migrate(database)).toEqual(names);
    await database.db.insertInto('migrations').values({ version: 999, name: 'future' }).execute();
    await expect(migrateDown(database)).rejects.toThrow(/later release.*future/);
    await database.close();
  });
});

describe.runIf(isInstalled('postgres'))('moving to PostgreSQL', () => {
  test('a user who may not create the schema is told what to ask for', async () => {
    const admin = await createDatabase();
    const role = `guest_${randomBytes(4).toString('hex')}`;
    await query(admin, `create role ${role} login`);
    const databaseUrl = admin.replace('//postgres@', `//${role}@`);
    await expect(startNode({ databaseUrl })).rejects.toThrow(/CREATE SCHEMA surehook AUTHORIZATION/);
  });

  test('copy carries a crashed store whole, and its pending work goes on in order', async () => {
    const [dataDir, databaseUrl] = [temporaryFolder(), await createDatabase()];
    const keyIn = (file: string) => readFileSync(join(dataDir, file), 'utf8').trim();
    const process = await spawnNode({ dataDir }, { apiKey: undefined, encryptionKey: undefined });
    const old = apiAt(process.url, keyIn('api-key'));
    const receiver = await startReceiver(({ path }) => ({ '/good': 200, '/bad': 500 })[path]);
    await old.createEndpoint({ url: `${receiver.url}/good` });
    await old.createEndpoint({ url: `${receiver.url}/bad`, event_types: ['exact'], retry: { max_attempts: 1 } });
    const line = await old.createEndpoint({ tenant: 'line', url: `${receiver.url}/hang`, ordered: true });
    const exact = '{"type":"exact","idempotency_key":"once","data":{"a": 9007199254740993,"b":"\\u0000😀"}}';
    const first = await old.post('/events', exact);
    await old.publishMany(1500);
    for (const n of [1, 2, 3]) await old.publish({ data: 'x'.repeat(900_000 + n) });
    for (const n of [1, 2, 3]) await old.publish({ tenant: 'line', data: n });
    const [dead] = await old.waitForDeliveries('status=dead_letter', 1);
    await old.waitForDeliveries('status=delivered', 1504);
    const { key } = await old.post('/keys', { name: 'reader', role: 'read' });
    const paths = ['/webhooks/endpoints', '/webhooks/deliveries?tenant=default', '/events?tenant=default', '/keys'];
    const viewOf = (node: Api) => Promise.all([...paths.map(node.all), node.get(`/webhooks/deliveries/${dead.id}`)]);
    const before = await viewOf(old);
    const named = await old.put('/tenants/line', { name: 'In line' });
    await old.publish({ tenant: 'uncounted' });
    const described = await old.put('/event-types/orders/paid', {
      description: 'Paid 😀',
      schema: { required: ['id'] },
      examples: [{ id: 1 }],
      validate: true,
    });

    expect(await run({ dataDir, databaseUrl }, 'copy')).toEqual(refused(/Another Surehook is using/));
    await process.kill();
    const copied = await run({}, 'copy', '--from', dataDir, '--to', databaseUrl);
    expect(copied).toEqual(done(/surehook.events\n.*SUREHOOK_ENCRYPTION_KEY +the contents of .*encryption-key/s));
    expect(copied.output).not.toContain(keyIn('encryption-key'));

    const keys = { apiKey: keyIn('api-key'), encryptionKey: keyIn('encryption-key') };
    const node = await startNode({ databaseUrl, ...keys }, { role: 'api' });
    expect(await viewOf(node)).toEqual(before);
    expect(await node.all('/tenants')).toMatchObject([{ dead_letters: 1 }, named, { tenant: 'uncounted' }]);
    expect(await node.get('/event-types/orders/paid')).toEqual(described);
    await expect(node.publish({ type: 'orders/paid', data: {} })).rejects.toThrow(/data.id: is required/);
    expect((await node.get('/stats?tenant=default')).totals).toMatchObject({ delivered: 1504 });
    expect((await node.as(key).call('GET', `/events/${first.id}`)).text).toContain('{"a": 9007199254740993,');
    expect(await node.post('/events', exact)).toEqual({ ...first, duplicate: true });
    await node.publish({ tenant: 'line', data: 4 });
    receiver.requests.length = 0;
    receiver.respond = () => 200;
    await startNode({ databaseUrl, ...keys });
    await node.waitForDeliveries('status=pending', 0);
    const verified = receiver.requests.map(({ body, headers }) => new Webhook(line.secret).verify(body, headers));
    expect(verified).toMatchObject([{ data: 1 }, { data: 2 }, { data: 3 }, { data: 4 }]);
  });

  test('a folder that was copied is neither served nor copied again until it is reopened', async () => {
    const [old, databaseUrl] = [await startNode('sqlite'), await createDatabase()];
    const { id } = await old.publish();
    await old.createEndpoint({ url: (await startReceiver()).url });
    await old.stop();
    // As after a change of the key.
    writeFileSync(join(old.store.dataDir as string, 'encryption-key'), randomBytes(32).toString('base64'));
    const copy = (...flags: string[]) => run({ ...old.store, databaseUrl }, 'copy', ...flags);
    expect(await copy()).toEqual(done(/SUREHOOK_ENCRYPTION_KEY +as before\n.*no node starts on it/));
    const refusal = /was copied into PostgreSQL at .*surehook copy --reopen/;
    await expect(startNode(old.store)).rejects.toThrow(refusal);
    expect(await copy()).toEqual(refused(refusal));

    expect(await copy('--reopen')).toEqual(done(/can be served again/));
    // A copy that fails leaves the folder open.
    expect(await copy()).toEqual(refused(/holds a Surehook store already/));
    expect(await (await startNode(old.store)).all('/events')).toMatchObject([{ id }]);
  });

  test("copy takes a projection's tables along, or copies nothing and says why", async () => {
    const [dataDir, databaseUrl] = [temporaryFolder(), await createDatabase()];
    const nowhere = join(dataDir, 'misspelt');
    expect(await run({ databaseUrl }, 'copy', '--from', nowhere)).toEqual(refused(/There is no surehook.db in/));
    expect(existsSync(nowhere)).toBe(false);
    await (await startNode({ dataDir })).stop();
    const file = openFile(join(dataDir, 'surehook.db'));
    file.exec(`create table Balances (id integer primary key, Owner text, amount integer); create table scratch (a);
      insert into Balances values (7, 'ann', 9007199254740993)`);
    file.close();

    expect(await run({ dataDir, databaseUrl }, 'copy')).toEqual(refused(/PostgreSQL lacks: Balances, scratch/));
    expect(await query(databaseUrl, "select 1 from pg_namespace where nspname = 'surehook'")).toEqual([]);
    const projection = join(dataDir, 'projection.mjs');
    const create = 'create table if not exists Balances (id serial primary key, Owner text, amount bigint)';
    writeFileSync(projection, `export const apply = () => {}; export const setup = (tx) => tx.query('${create}');`);
    expect(await run({ dataDir, databaseUrl, projection }, 'copy', '--skip', 'scratch')).toEqual(done(/1 +balances/));
    await query(databaseUrl, "insert into balances (owner, amount) values ('bob', 1)");
    expect(await query(databaseUrl, 'select * from balances order by id')).toEqual([
      { id: 7, owner: 'ann', amount: '9007199254740993' },
      { id: 8, owner: 'bob', amount: '1' },
    ]);
  });
});
