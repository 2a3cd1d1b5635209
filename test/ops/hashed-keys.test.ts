import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { MINUTE } from '../../src/common/clock.js';
import { firstKeyAt } from '../../src/common/keys.js';
import { migrate } from '../../src/storage/migrations/migrate.js';
import { Connection, openFile } from '../../src/storage/sqlite/connection.js';
import { HashedKeys, hashOf } from '../../src/storage/sqlite/hashed-keys.js';
import { DATABASE_FILE, openSqlite } from '../../src/storage/sqlite/sqlite-database.js';
import { createStore, spawnNode, startNode, temporaryFolder } from '../support/node.js';
import { buildCommit, FIRST_RELEASE, hasCommit } from '../support/released-build.js';

const ROUND = 300;

/** A writer's connection to a new store, with short rounds. */
async function openWriter() {
  const folder = temporaryFolder();
  const database = await openSqlite(folder);
  await migrate(database);
  await database.close();
  const open = () => {
    const connection = new Connection(openFile(join(folder, DATABASE_FILE)));
    connection.handle.exec('pragma synchronous = off; pragma temp_store = memory');
    return { connection, keys: new HashedKeys(connection, () => writer.time, ROUND) };
  };
  let made = 0;
  const writer = {
    ...open(),
    time: 0,
    run: (sql: string, ...parameters: unknown[]) => writer.connection.run(sql, parameters).rows,
    count: (table: string) => writer.run(`select count(*) as count from ${table}`)[0].count as number,
    restart() {
      writer.connection.handle.close();
      Object.assign(writer, open());
    },
    /** False if one of the keys is taken. */
    store(tenant: string, names: string[]) {
      const events = names.map(() => firstKeyAt(1e12 + made++));
      const hashes = writer.keys.take(events, Array(names.length).fill(tenant), names);
      const insert = `insert into surehook_events (key, tenant, type, data, hashed_key, key_hash) values (?, ?, '', '', ?, ?)`;
      for (const [i, hash] of hashes?.entries() ?? []) writer.run(insert, events[i], tenant, names[i], hash);
      return hashes !== undefined;
    },
  };
  onTestFinished(() => void writer.connection.handle.close());
  return writer;
}

const namesFrom = (first: number, count: number) => Array.from({ length: count }, (_, n) => `key-${first + n}`);

test('a key is taken exactly while its event holds it, through rounds, rollbacks and restarts', async () => {
  const writer = await openWriter();
  const step = fc.record({
    action: fc.constantFrom('store', 'store', 'store', 'delete', 'release'),
    end: fc.constantFrom('commit', 'commit', 'commit', 'commit', 'rollback', 'restart'),
    tenant: fc.constantFrom('a', 'b'),
    first: fc.nat(600),
    count: fc.integer({ min: 1, max: 60 }),
  });
  const outcomes = new Set<boolean>();
  for (const { action, end, tenant, first, count } of fc.sample(step, { seed: 1, numRuns: 1000, unbiased: true })) {
    const names = namesFrom(first, count);
    const theirs = [
      'where tenant = ? and hashed_key in (select value from json_each(?))',
      tenant,
      JSON.stringify(names),
    ];
    const on = (statement: string) => writer.run(`${statement} ${theirs[0]}`, ...theirs.slice(1));
    writer.keys.tend();
    writer.run('begin');
    if (action === 'store') {
      const isFree = on('select 1 from surehook_events').length === 0;
      expect(writer.store(tenant, names)).toBe(isFree);
      outcomes.add(isFree);
    } else
      on(action === 'delete' ? 'delete from surehook_events' : 'update surehook_events set idempotency_key = null');
    if (end === 'restart') writer.restart();
    else writer.run(end);
    const found = writer.keys.find(
      names.map((name) => [name]),
      -1,
    );
    const held = on('select key from surehook_events').map(({ key }) => key);
    expect(found.map(({ event }) => event)).toEqual(expect.arrayContaining(held));
  }
  expect(outcomes.size).toBe(2);

  // What is left once all is quiet is exactly the keys that are held.
  for (let steps = 0; steps < 50; steps++, writer.time += 11 * MINUTE) writer.keys.tend();
  expect([writer.count('surehook_key_changes'), writer.count('unfiled')]).toEqual([0, 0]);
  expect(writer.run('select hash, event from surehook_key_hashes order by event')).toEqual(
    writer.run('select key_hash as hash, key as event from surehook_events where key_hash is not null order by key'),
  );
});

test('the log and the memory stay bounded while keys come, and while they only go', async () => {
  const writer = await openWriter();
  const expectBounded = () => {
    expect(writer.count('surehook_key_changes')).toBeLessThan(3 * ROUND);
    expect(writer.count('unfiled')).toBeLessThan(3 * ROUND);
  };
  for (let n = 0; n < 6000; n += 100) {
    writer.connection.handle.transaction(() => writer.store('a', namesFrom(n, 100)))();
    expectBounded();
  }
  while (writer.count('surehook_events') > 0) {
    writer.keys.tend();
    writer.run('delete from surehook_events where key in (select key from surehook_events limit 100)');
    expectBounded();
  }
});

test('two keys with one hash are told apart', async () => {
  // The tenants' checksums end alike.
  const seen = new Map<number, string>();
  let tenant = '0';
  for (; !seen.has(hashOf(['k', tenant])); tenant = String(seen.size)) seen.set(hashOf(['k', tenant]), tenant);
  const tenants = [tenant, seen.get(hashOf(['k', tenant]))];
  const node = await startNode('sqlite');
  const publishBoth = async () => [
    await node.publish({ tenant: tenants[0], idempotency_key: 'k' }),
    await node.publish({ tenant: tenants[1], idempotency_key: 'k' }),
  ];
  const first = await publishBoth();
  expect(first).toMatchObject([{ duplicate: false }, { duplicate: false }]);
  expect(await publishBoth()).toEqual(first.map((receipt) => ({ ...receipt, duplicate: true })));
  expect(await node.all(`/events?idempotency_key=k&tenant=${tenant}`)).toMatchObject([{ id: first[0].id }]);
  expect(await node.all('/events?idempotency_key=k')).toHaveLength(2);
});

test.runIf(hasCommit(FIRST_RELEASE))('keys stay taken through a crash, a return to 0.1.0 and an upgrade', async () => {
  const store = await createStore('sqlite');
  const ids: string[] = [];
  for (const options of [{}, {}, { command: buildCommit(FIRST_RELEASE) }, {}]) {
    const node = await spawnNode(store, {}, {}, options);
    for (const [n, id] of ids.entries())
      expect(await node.publish({ data: 1, idempotency_key: `k${n}` })).toMatchObject({ id, duplicate: true });
    ids.push((await node.publish({ data: 1, idempotency_key: `k${ids.length}` })).id);
    await node.kill();
  }
});
