import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { kindOf } from '../../src/destinations/kinds.js';
import type { Json } from '../support/api.js';
import { startNode } from '../support/node.js';
import { startPubSub, startServiceBus } from './stand-ins.js';

const MASK = '********';
const KEY = { region: 'eu-west-1', access_key_id: 'AKIAIOSFODNN7EXAMPLE', secret_access_key: 'a-secret-0123456789' };

test.each<[Json, string]>([
  [{ type: 'kinesis', stream: 'a' }, 'https://kinesis.eu-west-1.amazonaws.com/a'],
  [{ type: 'kinesis', stream: 'a', region: 'cn-north-1' }, 'https://kinesis.cn-north-1.amazonaws.com.cn/a'],
  [{ type: 's3', bucket: 'abc', prefix: 'é/' }, 'https://abc.s3.eu-west-1.amazonaws.com/%C3%A9/'],
  [{ type: 's3', bucket: 'a.b.c' }, 'https://s3.eu-west-1.amazonaws.com/a.b.c/'],
  [{ type: 's3', bucket: 'abc', endpoint: 'https://Store.test/v1/' }, 'https://store.test/v1/abc/'],
  [{ type: 'pubsub', project: 'p', topic: 'a+b' }, 'https://pubsub.googleapis.com/v1/projects/p/topics/a%2Bb'],
  [
    {
      type: 'servicebus',
      entity: 'A',
      connection_string: ' "endpoint=sb://n.test/; SharedAccessKeyName=a;SharedAccessKey=b=;EntityPath=a;"\r\n',
    },
    'https://n.test/A',
  ],
])('%j goes to %s', (fields, address) => {
  expect(kindOf(fields).addressOf({ ...KEY, ...fields })).toBe(address);
});

test.each<[Json, boolean]>([
  [{ type: 'sqs', queue_url: 'https://sqs.eu-west-1.amazonaws.com/1/a' }, true],
  [{ type: 'sqs', queue_url: 'https://sqs.us-east-1.amazonaws.com/1/a' }, false],
  [{ type: 'sqs', queue_url: 'https://vpce-1.sqs.us-east-1.vpce.amazonaws.com/1/a' }, false],
  [{ type: 'sqs', queue_url: 'https://sqs.elsewhere.test/1/a' }, true],
  [{ type: 'kinesis', stream: 'arn:aws:kinesis:eu-west-1:123456789012:stream/a' }, true],
  [{ type: 'kinesis', stream: 'arn:aws:kinesis:us-east-1:123456789012:stream/a' }, false],
])('%j fits the region eu-west-1: %s', (fields, fits) => {
  const check = () => kindOf(fields).checkSettings?.({ ...KEY, ...fields }, { ordered: false, attributes: new Map() });
  if (fits) expect(check).not.toThrow();
  else expect(check).toThrow('destination.region: must be us-east-1');
});

test('what cannot work is a 400 that names its field and quotes no secret', async () => {
  const [node, { destination: pubsub }, far] = [
    await startNode('sqlite'),
    await startPubSub(),
    await startServiceBus(),
  ];
  const { destination: bus } = far;
  const { endpoint, service_account } = pubsub;
  const sqs = { type: 'sqs', queue_url: `${endpoint}/1/a`, ...KEY };
  const kinesis = { type: 'kinesis', stream: 'a', endpoint, ...KEY };
  const s3 = { type: 's3', bucket: 'abc', endpoint, ...KEY };
  const account = (more: object) => ({ ...pubsub, service_account: { ...service_account, ...more } });
  const connection = (change: (text: string) => string) => ({
    ...bus,
    connection_string: change(bus.connection_string),
  });
  const seven = Object.fromEntries([...'abcdefg'].map((name) => [name, 'x']));
  const cases: [destination: object, field: string, reason: string, settings?: object][] = [
    [{ ...sqs, queue_url: 'arn:aws:sqs:eu-west-1:1:a' }, 'destination.queue_url', 'invalid_url'],
    [{ ...sqs, queue_url: endpoint.replace('//', '//a:b@') }, 'destination.queue_url', 'credentials_in_url'],
    [{ ...sqs, region: 'x.test/' }, 'destination.region', 'wrong_format'],
    [{ ...sqs, secret_access_key: undefined }, 'destination.secret_access_key', 'required'],
    [{ ...sqs, secret_access_key: MASK }, 'destination.secret_access_key', 'masked_value'],
    [sqs, 'event_headers', 'conflicts_with', { event_headers: seven }],
    [sqs, 'event_headers.AWS.x', 'conflicts_with', { event_headers: { 'AWS.x': 'x' } }],
    [kinesis, 'event_headers.a', 'conflicts_with', { event_headers: { a: 'x' } }],
    [kinesis, 'signing', 'conflicts_with', { signing: { scheme: 'hex', header: 'x-sig' } }],
    [{ ...s3, bucket: 's3://abc' }, 'destination.bucket', 'wrong_format'],
    [{ ...s3, prefix: 'a/../b' }, 'destination.prefix', 'wrong_format'],
    [pubsub, 'event_headers.google', 'conflicts_with', { event_headers: { google: 'x' } }],
    [{ ...pubsub, service_account: 'key.json' }, 'destination.service_account', 'wrong_format'],
    [{ ...pubsub, service_account: '{"type": "external_account"}' }, 'destination.service_account', 'wrong_format'],
    [account({ private_key: service_account.private_key.slice(0, 900) }), 'destination.service_account', 'pem_cut_off'],
    [account({ token_uri: 'https://10.0.0.1/token' }), 'destination.service_account', 'private_address'],
    [connection(() => far.key), 'destination.connection_string', 'wrong_format'],
    [connection((text) => text.replace('KeyName', 'Name')), 'destination.connection_string', 'wrong_format'],
    [connection((text) => `${text};EntityPath=other`), 'destination.entity', 'conflicts_with'],
    [{ ...bus, entity: 'a/../b' }, 'destination.entity', 'wrong_format'],
  ];
  for (const [destination, field, reason, settings] of cases) {
    const { status, body, text } = await node.call('POST', '/webhooks/endpoints', { destination, ...settings });
    expect([status, body.error.details[0].field, body.error.reason], text).toEqual([400, field, reason]);
    for (const secret of [KEY.secret_access_key, far.key, service_account.private_key.slice(40, 80)])
      expect(text).not.toContain(secret);
  }
});

test('a masked secret is kept at its address alone, and a new one is tried at once', async () => {
  const [node, far] = [await startNode('sqlite'), await startServiceBus()];
  const wrong = { ...far.destination, connection_string: far.destination.connection_string.replace(far.key, 'wrong') };
  const { id, destination } = await node.createEndpoint({ destination: wrong, retry: { base_ms: 3_600_000 } });
  const path = `/webhooks/endpoints/${id}`;
  expect(await node.patch(path, { destination })).toMatchObject({ destination: { connection_string: MASK } });
  const moved = await node.call('PATCH', path, { destination: { ...destination, entity: 'other' } });
  expect(moved.body.error.reason).toBe('retype_for_new_origin');
  await node.publish();
  await expect.poll(() => node.all(`${path}/deliveries`)).toMatchObject([{ last_error_code: 'credentials_refused' }]);
  await node.patch(path, { destination: far.destination });
  await node.waitForDeliveries('status=delivered', 1);
});

test('one failed call does not open the circuit, however many messages it held', async () => {
  const far = await startServiceBus({ isDown: () => true });
  const node = await startNode('sqlite');
  const retry = { base_ms: 86_400_000, max_delay_ms: 86_400_000 };
  const { id } = await node.createEndpoint({ destination: far.destination, retry });
  await node.publishMany(20);
  await expect.poll(() => node.all('/webhooks/deliveries')).toMatchObject(Array(20).fill({ attempt_count: 1 }));
  await expect
    .poll(() => node.get(`/webhooks/endpoints/${id}`))
    .toMatchObject({ circuit: 'closed', health: 'failing' });
});

test("the build loads a service's code only by `import()`", () => {
  const files = readdirSync('dist', { recursive: true, encoding: 'utf8' }).filter((name) =>
    /^(?!dashboard|docs).*\.js$/.test(name),
  );
  const texts = new Map(files.map((name) => [name.replace(/^.*[/\\]/, ''), readFileSync(`dist/${name}`, 'utf8')]));
  const holders = [...texts].filter(([, text]) =>
    /AWS4-HMAC|SendMessageBatch|servicebus\.json|RS256|CloudDestination/.test(text),
  );
  expect(holders.length).toBeGreaterThanOrEqual(5);
  const importers = [...texts].filter(([, text]) =>
    holders.some(([name]) => new RegExp(`(from|import) "[^"]*/${name}"`).test(text)),
  );
  expect(importers.map(([name]) => name).filter((name) => !/^(sqs|kinesis|s3|pubsub|service-bus)-/.test(name))).toEqual(
    [],
  );
});
