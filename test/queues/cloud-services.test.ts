import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { verify } from '../../src/client/index.js';
import { commandFor } from '../cli/support.js';
import { keepsEveryPromise } from '../destinations/promises.js';
import { blocksOf } from '../docs/pages.js';
import type { Json } from '../support/api.js';
import { STORES, startNode, temporaryFolder } from '../support/node.js';
import { cloudSubjects } from './cloud-subjects.js';
import { type Moto, useMoto } from './moto.js';
import { startPubSub, startServiceBus } from './stand-ins.js';

const moto = useMoto() as Moto;
const TYPES = ['sqs', 'kinesis', 's3'] as const;
const DATA = '{"z": 9007199254740993, "text":"é\\u00e9 😀 <&>"}';

async function receive({ queue_url }: Json): Promise<Json[]> {
  const all = { MaxNumberOfMessages: 10, MessageAttributeNames: ['All'], MessageSystemAttributeNames: ['All'] };
  return (await moto.call('sqs', 'ReceiveMessage', { QueueUrl: queue_url, ...all })).Messages ?? [];
}

async function recordsOf({ stream }: Json): Promise<Json[]> {
  const shard = { StreamName: stream, ShardId: 'shardId-000000000000', ShardIteratorType: 'TRIM_HORIZON' };
  return (await moto.call('kinesis', 'GetRecords', await moto.call('kinesis', 'GetShardIterator', shard))).Records;
}

describe.each(STORES)('on %s', (store) => {
  test.each(Object.entries(cloudSubjects(moto)))('%s keeps every promise', async (_, subject) =>
    keepsEveryPromise(await startNode(store), subject),
  );
});

describe.skipIf(!moto)('at moto', () => {
  test('what each service holds is the event, with its signature', async () => {
    const node = await startNode('sqlite');
    const [sqs, kinesis, s3] = await Promise.all(TYPES.map((type) => moto.create(type)));
    const event_headers = { 'X-Event': '{type}  twice' };
    const queue = await node.createEndpoint({ destination: sqs, event_headers });
    await node.createEndpoint({ destination: kinesis });
    const bucket = await node.createEndpoint({ destination: { ...s3, prefix: "a b/é+(1)'%/." }, event_headers });
    const { id } = await node.post('/events', `{"type":"order.created","ordering_key":"ké y","data":${DATA}}`);
    await node.waitForDeliveries('status=delivered', 3);

    const [{ Body, MessageAttributes }] = await receive(sqs);
    const attributes = Object.entries<Json>(MessageAttributes).map(([name, { StringValue }]) => [name, StringValue]);
    expect(Body.endsWith(`"data":${DATA}}`)).toBe(true);
    expect(verify(Body, Object.fromEntries(attributes), queue.secret).id).toBe(id);
    expect(attributes).toContainEqual(['X-Event', 'order.created  twice']);

    expect(await recordsOf(kinesis)).toMatchObject([
      { Data: Buffer.from(Body).toString('base64'), PartitionKey: 'ké y' },
    ]);

    const { body, headers } = await moto.getObject(`/${s3.bucket}/a%20b/%C3%A9%2B%281%29%27%25/.${id}.json`);
    const metadata = Object.entries(headers).map(([name, value]) => [name.replace('x-amz-meta-', ''), value]);
    expect([body, headers['content-type']]).toEqual([Body, 'application/json']);
    expect(verify(body, Object.fromEntries(metadata), bucket.secret).id).toBe(id);
  });

  test('a Kinesis record in an envelope has its id, signature and headers, whatever its body', async () => {
    const node = await startNode('sqlite');
    const destination = { ...(await moto.create('kinesis')), envelope: true };
    const { secret } = await node.createEndpoint({
      destination,
      format: 'raw',
      event_headers: { 'x-event': '{type}' },
    });
    const { id } = await node.post('/events', `{"type":"order.created","data":${DATA}}`);
    await node.waitForDeliveries('status=delivered', 1);
    const [{ Data }] = await recordsOf(destination);
    const { headers, body } = JSON.parse(Buffer.from(Data, 'base64').toString());
    expect([body, headers]).toMatchObject([DATA, { 'webhook-id': id, 'x-event': 'order.created' }]);
    verify(body, headers, secret, { format: 'raw' });
  });

  test('a FIFO queue groups by ordering key, and takes a resend', async () => {
    const node = await startNode('sqlite');
    const destination = await moto.create('sqs', { suffix: '.fifo', Attributes: { FifoQueue: 'true' } });
    const refusal = await node.call('POST', '/webhooks/endpoints', { destination, ordered: false });
    expect(refusal.body.error).toMatchObject({ reason: 'conflicts_with', message: expect.stringContaining('FIFO') });
    expect(await node.createEndpoint({ destination })).toMatchObject({ ordered: true });
    const keys = ['a', 'a', 'with space', undefined, 'a'];
    const events = await node.publishMany(keys.length, (n) => ({ ordering_key: keys[n] }));
    const deliveries = await node.waitForDeliveries('status=delivered', keys.length);
    const first = deliveries.find(({ event_id }) => event_id === events[0].id);
    await node.post(`/webhooks/deliveries/${first.id}/resend`);
    await expect
      .poll(() => node.get(`/webhooks/deliveries/${first.id}`))
      .toMatchObject({ status: 'delivered', attempt_count: 2 });

    const groups: Record<string, number[]> = {};
    for (const { Body, Attributes } of await receive(destination))
      groups[Attributes.MessageGroupId] = [...(groups[Attributes.MessageGroupId] ?? []), JSON.parse(Body).data.n];
    expect(groups).toEqual({ a: [0, 1, 4, 0], [hash('sha256', 'with space')]: [2], '-': [3] });
  });

  test.each(TYPES)('%s names a missing permission and a missing target', async (type) => {
    const node = await startNode('sqlite');
    const destination = await moto.create(type);
    const tried = async (changed: object) =>
      node.post(`/webhooks/endpoints/${(await node.createEndpoint({ destination: changed })).id}/test`);
    expect(await tried({ ...destination, ...moto.fieldsOf('reader') })).toMatchObject({
      error_code: 'credentials_refused',
      error: expect.stringContaining('AccessDenied'),
    });
    expect(await tried(JSON.parse(JSON.stringify(destination).replace('made-', 'other-')))).toMatchObject({
      error_code: 'queue_refused',
      error: expect.stringMatching(/NonExistentQueue|QueueDoesNotExist|ResourceNotFound|NoSuchBucket/),
    });
  });

  test('what SQS cannot hold is a dead letter at once, and the others arrive', async () => {
    const node = await startNode('sqlite');
    const destination = await moto.create('sqs', { Attributes: { MaximumMessageSize: '2048' } });
    await node.createEndpoint({ destination });
    const data = ['small', 'x'.repeat(3000), '\uFFFF', 'x'.repeat(1_048_500), 'small'];
    const events = await node.publishMany(data.length, (n) => ({ data: data[n] }));
    const dead = await node.waitForDeliveries('status=dead_letter', 3);
    expect(events.slice(1, 4).map(({ id }) => dead.find(({ event_id }) => event_id === id))).toMatchObject([
      { attempt_count: 1, reason: 'message_refused', last_error: expect.stringContaining('shorter than 2048 bytes') },
      { attempt_count: 1, reason: 'message_refused', last_error: expect.stringContaining('U+FFFF') },
      { attempt_count: 1, last_error_code: 'message_too_large', last_error_values: { max: 1_048_576 } },
    ]);
    expect(await node.waitForDeliveries('status=delivered', 2)).toMatchObject([
      { attempt_count: 1 },
      { attempt_count: 1 },
    ]);
  });

  test("the manual's commands create each kind, with its secret from a file", async () => {
    const [node, pubsub, bus, cwd] = [
      await startNode('sqlite'),
      await startPubSub(),
      await startServiceBus(),
      temporaryFolder(),
    ];
    const made = [...(await Promise.all(TYPES.map((type) => moto.create(type)))), pubsub.destination, bus.destination];
    writeFileSync(join(cwd, 'secret.txt'), `${made[0].secret_access_key}\r\n`);
    writeFileSync(join(cwd, 'key.json'), `\uFEFF${JSON.stringify(pubsub.destination.service_account, null, 2)}\n`);
    writeFileSync(join(cwd, 'connection.txt'), `${bus.destination.connection_string}\n`);
    const { run } = commandFor(node);
    const create = async ({ type, secret_access_key, service_account, connection_string, ...fields }: Json) => {
      const block = blocksOf('docs/destinations/queues.md').find(({ code }) => code.includes(`--destination ${type} `));
      // The last value of a field counts, so nothing leaves loopback.
      const local = Object.entries(fields).flatMap((field) => ['--set', field.join('=')]);
      const { stdout, stderr } = await run([...(block?.code.match(/[^\s\\]+/g) ?? []).slice(1), ...local, '--json'], {
        cwd,
      });
      expect(stderr).toBe('');
      const { id } = JSON.parse(stdout);
      expect(await node.post(`/webhooks/endpoints/${id}/test`)).toMatchObject({ success: true });
      return id;
    };
    const [, , bucket] = await Promise.all(made.map(create));

    const changed = await run(
      ['endpoints', 'update', bucket, '--set', 'prefix=', '--set', 'secret_access_key=@-', '--json'],
      { input: 'another\n' },
    );
    expect(JSON.parse(changed.stdout).destination).toEqual({ ...made[2], secret_access_key: '********' });
    expect(await node.post(`/webhooks/endpoints/${bucket}/test`)).toMatchObject({ error_code: 'credentials_refused' });
    const mistyped = await run(['endpoints', 'update', bucket, '--set', 'a-secret-alone']);
    expect([mistyped.code > 0, mistyped.stderr.includes('a-secret-alone')]).toEqual([true, false]);
  });
});
