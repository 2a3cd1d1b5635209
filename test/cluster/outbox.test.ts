import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DAY } from '../../src/common/clock.js';
import { MIB } from '../../src/common/limits.js';
import { parseEvent } from '../../src/events/envelope.js';
import { collect, startLibrary } from '../library/support.js';
import { connect } from '../support/cluster.js';
import { startNode } from '../support/node.js';
import { createDatabase, query } from '../support/postgres.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

const INSERT =
  'insert into surehook.outbox (tenant, type, data, idempotency_key, ordering_key) values ($1, $2, $3, $4, $5)';

type Row = Partial<Record<'tenant' | 'type' | 'data' | 'idempotency_key' | 'ordering_key', string | null>>;

async function setUp(settings = {}) {
  const databaseUrl = await createDatabase();
  const [node, receiver] = [await startNode({ databaseUrl }, settings), await startReceiver()];
  const client = await connect(databaseUrl);
  const insert = ({ tenant, type = 'order.created', data = '{}', idempotency_key, ordering_key }: Row, on = client) =>
    on.query(INSERT, [tenant, type, data, idempotency_key, ordering_key]);
  const count = async (table: string) => (await client.query(`select 1 from surehook.${table}`)).rowCount;
  return { databaseUrl, node, receiver, client, insert, count };
}

const nested = (depth: number, inside = '') => '['.repeat(depth) + inside + ']'.repeat(depth);

describe.runIf(isInstalled('postgres'))('the outbox', () => {
  test('a writer that may only insert gets its exact bytes delivered', async () => {
    const { databaseUrl, node, receiver, client } = await setUp();
    await node.createEndpoint({ url: receiver.url, ordered: true });
    const role = `writer_${randomBytes(4).toString('hex')}`;
    await client.query(`create role ${role} login; grant usage on schema surehook to ${role};
      grant insert on surehook.outbox to ${role}`);
    const writer = await connect(databaseUrl.replace('//postgres@', `//${role}@`));
    const payloads = [
      '{"b":1, "2":1.10,"a":9007199254740993}',
      '{"__proto__":"\\u0000 \\ud800 \\/ é😀",\r\n\t"b":1,"b":2}',
      'null',
      '"\u00a0"',
    ];
    for (const data of payloads) {
      await writer.query('insert into surehook.outbox (type, data) values ($1, $2)', ['a.b', ` \n${data}\r\n`]);
    }
    const requests = await receiver.waitFor(payloads.length);
    expect(requests.map(({ body }) => /"data":(.*)}$/s.exec(body.toString())?.[1])).toEqual(payloads);
    expect((await node.call('GET', `/events/${requests[0].id}`)).text).toContain(payloads[0]);
  });

  test("the manual's SQL runs as it is written", async () => {
    const { node, receiver, client, count } = await setUp();
    await node.createEndpoint({ tenant: 'acme', url: receiver.url });
    const role = `app_${randomBytes(4).toString('hex')}`;
    await client.query(`create role ${role}; create table orders (id int, status text)`);
    const manual = readFileSync(new URL('../../docs/outbox.md', import.meta.url), 'utf8');
    for (const [, sql] of manual.matchAll(/```sql\n(.*?)```/gs)) await client.query(sql.replaceAll('my_app', role));
    expect((await receiver.waitFor(1))[0].json).toMatchObject({ type: 'order.paid', data: { order_id: 42 } });
    expect(await count('outbox')).toBe(0);
  });

  test('a rolled-back row is never sent, and one that commits after a later row is', async () => {
    const { databaseUrl, node, receiver, insert, count } = await setUp();
    await node.createEndpoint({ url: receiver.url });
    const [slow, undone] = [await connect(databaseUrl), await connect(databaseUrl)];
    for (const client of [slow, undone]) await client.query('begin');
    await insert({ data: '"slow"' }, slow);
    await insert({ data: '"undone"' }, undone);
    await insert({ data: '"quick"' });
    await receiver.waitFor(1);
    await undone.query('rollback');
    await slow.query('commit');
    await node.waitForDeliveries('status=delivered', 2);
    expect(receiver.requests.map((request) => request.json.data)).toEqual(['quick', 'slow']);
    expect([await count('outbox'), await count('events')]).toEqual([0, 2]);
  });

  test('a row that could never be published fails its own insert, and blocks nothing', async () => {
    const { node, receiver, insert } = await setUp();
    await node.createEndpoint({ url: receiver.url });
    const refused: [Row, RegExp][] = [
      [{ type: 'order created' }, /type must be dot-separated/],
      [{ type: 'a..b' }, /type must be dot-separated/],
      [{ type: 'é' }, /type must be dot-separated/],
      [{ type: 'a\n' }, /type must be 1 to 255/],
      [{ type: null }, /"type"/],
      [{ data: null }, /"data"/],
      [{ tenant: 'system' }, /kept for operational events/],
      [{ tenant: '' }, /tenant must be 1 to 255/],
      [{ ordering_key: 'a\u0085b' }, /ordering_key .* control character/],
      [{ idempotency_key: randomBytes(2000).toString('hex') }, /idempotency_key must be 1 to 255/],
      [{ data: '{"a":}' }, /invalid input syntax for type json/],
      [{ data: `"${'x'.repeat(MIB)}"` }, /1 MiB at most/],
      [{ data: nested(257) }, /more than 256 levels/],
      [{ data: nested(200, `"${']'.repeat(200)}",${nested(57)}`) }, /more than 256 levels/],
    ];
    for (const [row, message] of refused) await expect(insert(row)).rejects.toThrow(message);

    const accepted: Row[] = [
      { data: nested(256) },
      { data: nested(1, `"\\"${'['.repeat(300)}"`) },
      { data: JSON.stringify(Array(60_000).fill({ a: ['\\'] })) },
      { data: `"${'x'.repeat(MIB - 100)}"` },
      { idempotency_key: '😀'.repeat(255) },
    ];
    for (const row of accepted) await insert(row);
    await node.waitForDeliveries('status=delivered', accepted.length);
  });

  test('the table accepts exactly the rows that the API would', async () => {
    const { insert } = await setUp({ role: 'api' });
    const piece = (...pieces: string[]) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 });
    const name = piece(
      'a',
      'Z',
      '.',
      '-',
      '_',
      '9',
      ' ',
      'é',
      '😀',
      '\u001f',
      '\u007f',
      '\u009f',
      '\u00a0',
      'x'.repeat(127),
    );
    const leaf = piece('[', ']', '{', '}', '"', '\\', '\n').map((text) => JSON.stringify({ [text]: [text] }));
    const data = fc
      .tuple(fc.integer({ min: 252, max: 256 }), leaf, leaf)
      .map(([depth, first, second]) => nested(1, `${first},${nested(depth - 1, second)}`));
    const rows = fc.oneof(
      fc.record({ type: name }),
      fc.record({ tenant: name }),
      fc.record({ idempotency_key: name }),
      fc.record({ ordering_key: name }),
      fc.record({ data }),
    );
    const succeeds = (work: () => unknown) =>
      Promise.resolve()
        .then(work)
        .then(Boolean, () => false);
    const property = fc.asyncProperty(rows, async (row: Row) => {
      const { data = '1', ...names } = row;
      const body = `${JSON.stringify({ type: 'a', ...names }).slice(0, -1)},"data":${data}}`;
      expect(await succeeds(() => insert(row))).toBe(await succeeds(() => parseEvent(Buffer.from(body))));
    });
    await fc.assert(property, { seed: 3, numRuns: 400 });
  });

  test('a repeated key is dropped if its content is the same, and otherwise set aside and reported', async () => {
    const { node, receiver, client, insert, count } = await setUp();
    await node.createEndpoint({ url: receiver.url });
    await node.publish({ data: 1, idempotency_key: 'by-api' });
    await client.query('begin');
    for (const data of ['2', '2', '3']) await insert({ data, idempotency_key: 'by-outbox' });
    await insert({ data: '1', idempotency_key: 'by-api' });
    await insert({ data: '4', idempotency_key: 'by-api', tenant: 'other' });
    await insert({ data: '5' });
    await client.query('commit');

    await expect.poll(() => count('outbox')).toBe(0);
    await node.waitForDeliveries('status=delivered', 3);
    expect(receiver.requests.map((request) => request.json.data).sort()).toEqual([1, 2, 5]);
    expect((await client.query('select * from surehook.outbox_rejected')).rows).toMatchObject([
      { tenant: 'default', data: '3', idempotency_key: 'by-outbox', reason: expect.stringContaining('Use a new key') },
    ]);
    const reports = await node.all('/events?tenant=system&type=outbox.rejected');
    expect(reports).toHaveLength(1);
    expect((await node.get(`/events/${reports[0].id}`)).data).toMatchObject({
      tenant: 'default',
      count: 1,
      idempotency_key: 'by-outbox',
    });
  });

  test("a row cannot pass for one of Svix's operational webhooks", async () => {
    const { node, client, insert, count } = await setUp();
    await insert({ tenant: 'system:svix', type: 'endpoint.disabled' });
    await insert({ data: '2' });
    await expect.poll(() => count('outbox')).toBe(0);
    expect(await node.all('/events?tenant=system:svix')).toEqual([]);
    expect(await node.all('/events?tenant=default')).toMatchObject([{ data: 2 }]);
    expect((await client.query('select reason from surehook.outbox_rejected')).rows).toEqual([
      { reason: 'tenant: "system:svix" is kept for operational events' },
    ]);
  });

  test.each([
    ['commit', false, [0, 3, 4, 5], []],
    ['rollback', false, [0, 3, 4, 5], [1]],
    ['rollback', true, [0, 4, 5], [1, 3]],
  ])(
    'a key that is held until a %s holds up no more than its line (ordered: %s)',
    async (end, ordered, early, late) => {
      const { surehook, store } = await startLibrary('postgres');
      const url = store.databaseUrl as string;
      const [tx, writer] = [await connect(url), await connect(url)];
      await surehook.endpoints.create({ url: (await startReceiver()).url, ordered });
      await tx.query('begin');
      await surehook.publish({ type: 'b', data: 1, idempotency_key: 'held' }, { tx });
      await writer.query(`insert into surehook.outbox (tenant, type, data, idempotency_key, ordering_key) values
      (null, 'a', '0', 'before', null), (null, 'a', '1', 'held', null), (null, 'a', '2', 'held', 'line'),
      (null, 'a', '3', null, null), (null, 'a', '4', 'after', 'other line'), ('other', 'a', '5', 'held', null)`);
      const published = async () =>
        (await collect(surehook.events.list({ type: 'a' }))).map(({ data }) => data).reverse();
      await expect.poll(published).toEqual(early);

      await tx.query(end);
      await expect.poll(() => query(url, 'select id from surehook.outbox')).toEqual([]);
      expect(await published()).toEqual([...early, ...late]);
      const rejected = await query(url, 'select data from surehook.outbox_rejected order by key');
      expect(rejected.map(({ data }) => data)).toEqual(end === 'commit' ? ['1', '2'] : ['2']);
    },
  );

  test('rows that were set aside are kept for the retention period', async () => {
    const { databaseUrl, client } = await setUp({ role: 'api' });
    for (const days of [29, 31]) {
      const row = [`${Date.now() - days * DAY}000000`, days];
      await client.query("insert into surehook.outbox_rejected values ($1, 't', 'a', $2, 'k', null, 'why')", row);
    }
    await startNode({ databaseUrl });
    await expect.poll(() => query(databaseUrl, 'select data from surehook.outbox_rejected')).toEqual([{ data: '29' }]);
  });

  test('a backlog of small and large rows is published once and in order, with two workers', async () => {
    const { databaseUrl, client, count } = await setUp({ role: 'api' });
    await client.query(`insert into surehook.outbox (type, ordering_key, data)
      select 'a', n, to_json(repeat('x', case when n between 3000 and 3012 then 1000000 else 10 end))
      from generate_series(1, 6000) n`);
    await Promise.all([startNode({ databaseUrl }), startNode({ databaseUrl })]);
    await expect.poll(() => count('outbox')).toBe(0);
    const { rows } = await client.query('select ordering_key::int as n from surehook.events order by key');
    expect(rows.map((row) => row.n)).toEqual(Array.from({ length: 6000 }, (_, i) => i + 1));
  });

  test('health is not ok while rows wait and no worker takes them', async () => {
    const { node, client, insert } = await setUp({ role: 'api' });
    await insert({});
    await client.query("update surehook.outbox set created_at = now() - interval '1 minute'");
    await expect.poll(async () => JSON.stringify(await node.health())).toMatch(/degraded.*waiting in the outbox/);
  });
});
