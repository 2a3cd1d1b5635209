import { expect, onTestFinished, test } from 'vitest';
import { startNode, temporaryFolder } from '../support/node.js';
import { startPriceProviders } from '../support/price-providers.js';
import { startReceiver } from '../support/receiver.js';
import { account, contract, startStellarRpc, transfer, UNKNOWN_VALUE } from '../support/stellar-rpc.js';
import { commandFor, commandWith, fileWith } from './support.js';

test('publish sends the bytes of an argument, a file or standard input', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver();
  await node.createEndpoint({ url: receiver.url, tenant: 'acme' });
  const { run, json, text } = commandFor(node);
  const data = '{"b": 9007199254740993,\n "a": 1.10}';
  const flags = ['--tenant', 'acme', '--idempotency-key', 'k'];
  const { id } = await json('publish', 'a.b', data, ...flags);
  expect(await text('publish', '--type', 'a.b', '--data', `@${fileWith(`\ufeff${data}\r\n`)}`, ...flags)).toBe(
    `Already published as ${id}: 1 delivery.\n`,
  );
  expect((await run(['publish', 'a.b', '-', ...flags], { input: data })).stdout).toContain(id);
  expect((await receiver.waitFor(1))[0].body.toString()).toContain(`"data":${data}}`);
  expect(await text('events', 'get', id, '--json')).toContain('9007199254740993,  "a": 1.10');
});

test('a command that is run again with its idempotency key shows the first answer', async () => {
  const { json } = commandFor(await startNode('sqlite'));
  const create = () => json('endpoints', 'create', 'http://127.0.0.1:9/', '--idempotency-key', 'k');
  expect(await create()).toEqual(await create());
});

test('endpoints are created, changed, tested and deleted', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver(() => 500);
  const { run, json, text } = commandFor(node);
  const flags =
    '--event-types a.*,b --max-attempts 5 --give-up-on 400 --give-up-on 422 --rate-limit 9 --ordered --hex-header x-sig';
  const filter = '[{"path":"n","op":"gt","value":9007199254740993}]';
  const { id, ...created } = await json(
    'endpoints',
    'create',
    receiver.url,
    ...flags.split(' '),
    '--filter',
    filter,
    '--header',
    'X-A: b: c',
  );
  expect(created).toMatchObject({
    event_types: ['a.*', 'b'],
    retry: { max_attempts: 5, give_up_on: [400, 422] },
    filter: [{ value: '9007199254740993' }],
    signing: { scheme: 'hex', header: 'x-sig' },
    circuit_breaker: true,
  });
  expect(await json('endpoints', 'update', id, '--factor', '1.5', '--reset', 'rate-limit,give_up_on')).toMatchObject({
    retry: { max_attempts: 5, factor: 1.5, give_up_on: [] },
    rate_limit: null,
    ordered: true,
  });
  const { retry } = await json('endpoints', 'update', id, '--reset', 'retry', '--base-ms', '20');
  expect(retry).toMatchObject({ max_attempts: 15, factor: 3, base_ms: 20 });
  expect(await run(['endpoints', 'test', id])).toMatchObject({ code: 1, stdout: expect.stringContaining('HTTP 500') });
  expect(receiver.requests[0].headers['x-a']).toBe('b: c');
  await text('endpoints', 'pause', id);
  expect(await text('endpoints')).toMatch(new RegExp(`^ID +STATUS.*\n${id} +paused +unknown +closed +default +http`));
  await text('endpoints', 'delete', id);
  expect(await json('endpoints')).toEqual({ data: [], next_cursor: null });
});

test('lists go over pages, and dead letters are replayed or discarded as chosen', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver(() => 400);
  await node.createEndpoint({ url: receiver.url, retry: { max_attempts: 1 } });
  await node.publishMany(300, (n) => ({ type: n < 280 ? 'a' : 'b' }));
  const ids = (await node.waitForDeliveries('status=dead_letter', 300)).map((delivery) => delivery.id);
  const { run, json, text } = commandFor(node);
  const first = await json('dlq', 'list', '--limit', '260');
  const rest = await json('dlq', 'list', '--all', '--cursor', first.next_cursor);
  expect([...first.data, ...rest.data].map((delivery) => delivery.id)).toEqual(ids);
  expect([first.data.length, rest.next_cursor]).toEqual([260, null]);

  receiver.respond = () => 200;
  expect(await text('dlq', 'discard', '--all', '--dry-run')).toBe('Would discard 300 dead letters.\n');
  expect(await text('dlq', 'replay', '--event-type', 'a', '--since', '1h')).toBe('Replayed 280 dead letters.\n');
  expect(await run(['dlq', 'discard', ids[0], ids[0], ids[1]])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/not a dead letter.*Discarded the 1 before it/),
  });
  await node.waitForDeliveries('status=delivered', 280);
  await node.waitForDeliveries('status=dead_letter', 19);
});

test('keys work until they are revoked, and a tenant is erased only on confirmation', async () => {
  const node = await startNode('sqlite');
  const { run, json, text } = commandFor(node);
  const { id, key } = await json('keys', 'create', 'shop', '--role', 'publish', '--tenant', 'acme');
  await node.as(key).publish();
  expect(await text('keys')).toMatch(/publish +\S+ +acme +shop/);
  await text('keys', 'revoke', id);
  expect((await node.as(key).call('GET', '/me')).status).toBe(401);
  expect(await run(['tenants', 'erase', 'acme'])).toMatchObject({ code: 2 });
  expect(await node.all('/events?tenant=acme')).toHaveLength(1);
  expect((await run(['tenants', 'erase', '..', '--yes'])).stderr).toContain('send DELETE /api/v1/tenants/..');
  expect(await text('tenants', 'erase', 'acmee', '--yes')).toContain('No tenant acmee was listed');
  expect(await text('tenants', 'erase', 'acme', '--yes')).toContain('Erased acme.');
  expect(await node.all('/events?tenant=acme')).toEqual([]);
});

test('a source is created, rescanned and relieved of a dead letter', async () => {
  const rpc = await startStellarRpc();
  onTestFinished(rpc.stop);
  const payment = transfer(contract('token'), account('ann'), account('bob'), 5);
  const [, broken] = rpc.chain.closeLedger([payment, { ...payment, value: UNKNOWN_VALUE }]);
  const node = await startNode('sqlite');
  const { json, text } = commandFor(node);
  const where = ['--rpc-url', rpc.url, '--contract-ids', contract('token'), '--start-ledger', '1000'];
  const { id } = await json('sources', 'create', ...where, '--topics', '[["transfer"]]', '--poll-interval-ms', '50');
  await expect.poll(() => node.get(`/soroban/sources/${id}`)).toMatchObject({ state: 'live', dead_letters: 1 });
  expect(await text('sources')).toMatch(new RegExp(`${id} +live +1001`));
  expect(await text('sources', 'dlq', id)).toContain(broken);
  expect(await text('sources', 'discard', id, '--all')).toBe('Discarded 1 dead letter.\n');
  await text('sources', 'rescan', id, '--from-ledger', '1000', '--reprocess');
  await expect.poll(() => node.all('/events?type=soroban.transfer')).toHaveLength(2);
  expect(await json('sources', 'pause', id)).toMatchObject({ state: 'paused' });
  expect(await text('sources')).toMatch(/paused +1001 +unknown/);
  const [rescan] = (await json('sources', 'rescan', id, '--from-ledger', '1000')).rescans;
  expect(await text('sources', 'cancel-rescan', id, rescan.id)).toBe(`Stopped ${rescan.id}.\n`);
  const accepted = await json('sources', 'accept-gap', id, '--from-ledger', '5', '--to-ledger', '9');
  expect(accepted).toMatchObject({ gaps: [], rescans: [{ state: 'cancelled' }, {}] });
  expect(await text('sources', 'reset-projection')).toContain('Rescan each source with --project');
});

test('a price is watched, shown, alerted on and unwatched', async () => {
  const providers = await startPriceProviders();
  onTestFinished(providers.stop);
  const node = await startNode('sqlite', providers.settings);
  const { json, text } = commandFor(node);
  await text('prices', 'watch', 'xlm');
  await text('prices', 'alerts', 'create', 'XLM', 'above', '0.10');
  expect(await text('prices', 'refresh')).toMatch(/XLM +0\.25\d* +fresh/);
  expect(await text('prices', 'get', 'XLM')).toMatch(/coingecko +0\.25/);
  expect((await json('prices', 'alerts')).data).toMatchObject([{ status: 'fired' }]);
  await text('prices', 'unwatch', 'xlm');
  expect(await node.all('/prices')).toEqual([]);
});

test('listen registers itself, fails as asked, refuses a forgery and leaves nothing behind', async () => {
  const node = await startNode('sqlite');
  const { start } = commandFor(node);
  const killed = start(['listen', '--port', '0']);
  const [url, port] = await killed.waitFor('stderr', /http:\S+:(\d+)\//);
  await killed.stop('SIGKILL');
  const listener = start(['listen', '--port', port, '--fail', '2', '--base-ms', '10']);
  await listener.waitFor('stderr', /Listening/);
  const { id, deliveries } = await node.publish({ data: { n: 1 } });
  await node.waitForDeliveries('status=delivered', 1);
  expect((await fetch(url, { method: 'POST', body: '{}' })).status).toBe(401);
  const { code, stdout } = await listener.stop();
  const printed = stdout.split('\n').map((line) => line.slice(26));
  const verified = `verified  ${id}  order.created  {"n":1}`;
  expect(printed).toEqual([
    `500  ${verified}`,
    `500  ${verified}`,
    `200  ${verified}`,
    expect.stringMatching(/^401 {2}REFUSED/),
    '',
  ]);
  expect({ code, deliveries, left: await node.all('/webhooks/endpoints') }).toEqual({
    code: 0,
    deliveries: 1,
    left: [],
  });
});

test('listen says what a node needs to call it', async () => {
  const { run } = commandFor(await startNode('sqlite', { allowNetworks: [] }));
  expect(await run(['listen', '--port', '0'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('serve --dev'),
  });
});

test('--json works before a group, and for the commands that have no API answer', async () => {
  const node = await startNode('sqlite');
  const listed = await commandFor(node).text('--node', node.url, '--json', 'dlq');
  expect(JSON.parse(listed)).toEqual({ data: [], next_cursor: null });
  const { json } = commandWith({ dataDir: temporaryFolder() });
  expect((await json('migrate')).applied).toContain('engine');
  expect((await json('migrate', 'status')).migrations).toContainEqual({ name: 'engine', state: 'applied' });
});
