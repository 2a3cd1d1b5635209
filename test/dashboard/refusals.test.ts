// The dashboard knows a refusal by its English words. Each is provoked here, so that new words cannot go unnoticed.
import { expect, test } from 'vitest';
import { REFUSALS, translateRefusal } from '../../dashboard/src/i18n/refusals.js';
import { AddressGuard } from '../../src/outbound/address-guard.js';
import { startScene } from '../soroban/support.js';
import type { Json } from '../support/api.js';
import { startReceiver } from '../support/receiver.js';

function keyAndNumbers(key: string, numbers: object) {
  return [key.replace('problems.', ''), ...Object.values(numbers).filter(Number.isFinite)].join(' ');
}

/** The guard's verdict on a name that has these addresses. Nothing is looked up or connected to. */
function verdict(url: string, addresses: string[]) {
  const guard = new AddressGuard({ allowNetworks: [], allowHttp: false, resolve: async () => addresses });
  return guard.checkUrl(new URL(url)).catch((error) => error);
}

test('every refusal that is translated is one that a node gives', async () => {
  const { node, source } = await startScene('sqlite', { rpc: { retention: 10 } });
  const { url } = await startReceiver();
  const delivering = await node.createEndpoint({ url });
  const disabled = await node.createEndpoint({ url, status: 'disabled' });
  await node.publish();
  const [delivered] = await node.waitForDeliveries('status=delivered', 1);
  const [dead] = await node.waitForDeliveries('status=dead_letter', 1);
  const post = async (path: string, body: object) => (await node.call('POST', path, body)).body.error;
  const create = (fields: object) => post('/webhooks/endpoints', { url, ...fields });
  const backfill = ({ id }: Json, range: object) => post(`/webhooks/endpoints/${id}/backfill`, range);
  const since = '2027-01-01T00:00:00Z';

  const cases: [string, Json][] = [
    ['required', await create({ url: undefined })],
    ['required', await create({ url: '' })],
    ['required', await create({ filter: [{ path: 'a', op: 'eq' }] })],
    ['noItems', await create({ event_types: [] })],
    ['wholeNumber', await create({ timeout_ms: 100.5 })],
    ['number', await create({ timeout_ms: '1,000' })],
    ['number', await create({ filter: [{ path: 'a', op: 'gt', value: 'many' }] })],
    ['positive', await post('/prices/alerts', { asset_code: 'XLM', type: 'above', threshold: '' })],
    ['atLeast 100', await create({ timeout_ms: 1 })],
    ['atMost 60000', await create({ timeout_ms: 60_001 })],
    ['tooLong 1000', await create({ description: 'a'.repeat(1001) })],
    ['url', await create({ url: 'example' })],
    ['https', await create({ url: url.replace('http', 'ftp') })],
    ['spaces', await create({ url: `${url}/a b` })],
    ['privateAddress', await verdict('https://127.0.0.1', [])],
    ['privateAddress', await verdict('https://hooks.test', ['127.0.0.1'])],
    ['unknownHost', await verdict('http://hooks.test', [])],
    ['plainHttp', await verdict('http://hooks.test', ['93.184.216.34'])],
    ['eventType', await create({ event_types: ['a b'] })],
    ['exactType', (await node.call('GET', '/webhooks/dlq?event_type=order.*')).body.error],
    ['path', await create({ filter: [{ path: 'a..b', op: 'exists' }] })],
    ['headerName', await create({ headers: { 'a b': '1' } })],
    ['reservedHeader', await create({ headers: { 'webhook-id': '1' } })],
    ['secret 16 256', await create({ secret: 'short' })],
    ['time', await backfill(delivering, {})],
    ['beforeStart', await backfill(delivering, { since, until: '2026-01-01T00:00:00Z' })],
    ['ledgerNotHeld 991 1000', await post(`${source.path}/rescan`, { from_ledger: 5 })],
    ['notDead', await post('/webhooks/dlq/replay', { delivery_id: delivered.id })],
    ['endpointDisabled', await post('/webhooks/dlq/replay', { delivery_id: dead.id })],
    ['enableFirst', await backfill(disabled, { since })],
  ];
  const messages = cases.map(([, error]) => (error.details?.[0] ?? error).message);
  expect(messages.map((message) => translateRefusal(keyAndNumbers, message))).toEqual(cases.map(([key]) => key));
  expect(REFUSALS.filter(([pattern]) => !messages.some((message) => pattern.test(message)))).toEqual([]);
});

test('any other refusal is shown as a sentence, without changing a name that begins it', () => {
  const shown = ['cannot be changed.', 'x-team is odd.'].map((message) => translateRefusal(keyAndNumbers, message));
  expect(shown).toEqual(['Cannot be changed.', 'x-team is odd.']);
});
