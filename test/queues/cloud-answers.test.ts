// What the cloud services' answers mean for each message, with no node around the destination.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AlignedClock, systemClock } from '../../src/common/clock.js';
import { CredentialedSenders } from '../../src/destinations/credentials/credentials.js';
import type { Outcome, Outgoing, Receipt } from '../../src/destinations/destination.js';
import { Gatherer } from '../../src/destinations/gatherer.js';
import { kindOf } from '../../src/destinations/kinds.js';
import { createSender } from '../destinations/support.js';
import type { Json } from '../support/api.js';
import { startReceiver } from '../support/receiver.js';
import { startPubSub, startServiceBus } from './stand-ins.js';

const SECRET = 'wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY';
const KEY = { region: 'us-east-1', access_key_id: 'AKIAIOSFODNN7EXAMPLE', secret_access_key: SECRET };
const TYPES = ['sqs', 'kinesis', 's3', 'pubsub', 'servicebus'] as const;

function open(fields: Json) {
  const { sender } = createSender();
  const platform = { clock: new AlignedClock(systemClock) };
  const outlet: Json = {
    platform,
    sender,
    credentialed: new CredentialedSenders(sender, systemClock),
    endpoint: '1',
    timeoutMs: 30_000,
  };
  const destination = kindOf(fields).open(fields, outlet);
  const send = (message: Partial<Outgoing>, n: number) =>
    new Promise<Outcome & { receipt: Receipt }>((resolve) =>
      destination.send(
        {
          headers: ['webhook-id', `evt_${n}`],
          body: Buffer.from(`${n}`),
          event: { id: `evt_${n}`, type: 'a', orderingKey: null },
          ...message,
        },
        (outcome, receipt) => resolve({ ...outcome, receipt }),
      ),
    );
  return (messages: number | Partial<Outgoing>[]) =>
    Promise.all((typeof messages === 'number' ? Array(messages).fill({}) : messages).map(send));
}

/** A service that says whatever it is told to. */
async function scripted(type: (typeof TYPES)[number]) {
  const script = { status: 200, body: (_: Json): unknown => '', headers: {} };
  const receiver = await startReceiver((request, response) => {
    const body = script.body(request);
    response.writeHead(script.status, script.headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  const endpoint = receiver.url;
  const fields = {
    sqs: () => ({ queue_url: `${endpoint}/1/orders`, ...KEY }),
    kinesis: () => ({ stream: 'orders', endpoint, ...KEY }),
    s3: () => ({ bucket: 'orders', endpoint, ...KEY }),
    pubsub: async () => ({ ...(await startPubSub()).destination, endpoint }),
    servicebus: () => ({
      connection_string: `Endpoint=${endpoint};SharedAccessKeyName=a;SharedAccessKey=${SECRET}`,
      entity: 'a',
    }),
  };
  return { script, receiver, send: open({ type, ...(await fields[type]()) }) };
}

const xml = (code: string | number, text: string, tag = 'Message') =>
  `<Error><Code>${code}</Code><${tag}>${text}</${tag}></Error>`;
const keyed = (orderingKey: string) => ({ delivery: { orderingKey, attemptsBefore: 0 } });

test.each(['sqs', 'kinesis', 's3'] as const)('%s: a call has the headers that firewalls ask for', async (type) => {
  const { receiver, send } = await scripted(type);
  await send(1);
  expect(receiver.requests[0].headers).toMatchObject({
    accept: '*/*',
    'user-agent': expect.stringMatching(/^Surehook/),
  });
});

test('SQS: each entry of a 200 has its own outcome, in whatever order they are listed', async () => {
  const { script, receiver, send } = await scripted('sqs');
  script.body = () => ({
    Successful: [
      { Id: '4', MessageId: 'm4' },
      { Id: '0', MessageId: 'm0' },
    ],
    Failed: [
      { Id: '3', SenderFault: false, Code: 'InternalError', Message: 'Oops' },
      { Id: '1', SenderFault: true, Code: 'InvalidMessageContents', Message: 'Invalid binary character' },
      { Id: '2', SenderFault: true, Code: 'InvalidParameterValue', Message: 'No' },
    ],
  });
  expect(await send(6)).toMatchObject([
    { kind: 'done', receipt: { status: 200, body: '{"MessageId":"m0"}' } },
    { kind: 'refused', isUnfit: true },
    { kind: 'try_again', error: 'The service did not take it: InvalidParameterValue: No' },
    { kind: 'outage', error: 'The service did not take it: InternalError: Oops' },
    { kind: 'done', receipt: { body: '{"MessageId":"m4"}' } },
    { kind: 'outage', error: 'The service answered HTTP 200 without confirming the message', isRepeat: true },
  ]);
  expect(receiver.requests).toHaveLength(1);
});

test('Kinesis: a full call with throttled records holds the lane once', async () => {
  const { script, receiver, send } = await scripted('kinesis');
  const ErrorMessage = `Rate exceeded for shard shardId-000000000001 in stream ${'s'.repeat(128)} under account 111111111111.`;
  const throttled = { ErrorCode: 'ProvisionedThroughputExceededException', ErrorMessage };
  script.body = ({ json }) => ({
    Records: json.Records.map((_: Json, at: number) => (at ? throttled : { SequenceNumber: '1' })),
  });
  const [taken, first, ...others] = await send(500);
  expect([taken.kind, first.kind, first.holdMs, first.isRepeat]).toEqual(['done', 'outage', 1000, undefined]);
  expect(others).toMatchObject(
    Array(498).fill({ error: expect.stringContaining('throttling'), holdMs: 0, isRepeat: true }),
  );
  expect(receiver.requests).toHaveLength(1);
});

test.each<[(typeof TYPES)[number], number, unknown, string, RegExp]>([
  [
    'sqs',
    403,
    { __type: 'com.amazonaws.sqs#RequestThrottled', message: 'Slow' },
    'outage',
    /throttling: RequestThrottled: Slow$/,
  ],
  ['sqs', 400, { __type: 'com.amazonaws.sqs#KmsDisabled', message: 'Off' }, 'outage', /not take it: KmsDisabled/],
  ['sqs', 502, '<html>Bad Gateway</html>', 'outage', /not take it: HTTP 502$/],
  [
    'kinesis',
    400,
    { __type: 'UnrecognizedClientException', message: 'Invalid' },
    'outage',
    /credentials: Unrecognized/,
  ],
  [
    'kinesis',
    400,
    { __type: 'ValidationException', message: "Value at 'records.1.member.data' failed" },
    'refused',
    /cannot take/,
  ],
  ['s3', 503, xml('SlowDown', 'Reduce your request rate.'), 'outage', /throttling: SlowDown/],
  [
    's3',
    301,
    xml('PermanentRedirect', 'Use &lt;that&gt; endpoint'),
    'outage',
    /PermanentRedirect: Use <that> endpoint$/,
  ],
  ['s3', 200, '<html>Welcome</html>', 'outage', /without confirming/],
  [
    'pubsub',
    403,
    { error: { status: 'PERMISSION_DENIED', message: 'No' } },
    'outage',
    /credentials: PERMISSION_DENIED/,
  ],
  ['pubsub', 429, { error: { status: 'RESOURCE_EXHAUSTED', message: 'Quota' } }, 'outage', /throttling/],
  ['pubsub', 200, {}, 'outage', /without confirming/],
  ['servicebus', 410, xml(410, 'No such entity', 'Detail'), 'outage', /not take it: HTTP 410: No such entity$/],
  [
    'servicebus',
    403,
    xml(403, 'The maximum entity size has been reached or exceeded', 'Detail'),
    'outage',
    /not take it/,
  ],
  ['servicebus', 503, xml(503, 'The entity is being throttled. Error code: 50009', 'Detail'), 'outage', /throttling/],
  ['servicebus', 413, '', 'refused', /cannot take this message: HTTP 413$/],
  ['servicebus', 200, '', 'outage', /without confirming/],
  ['servicebus', 201, { id: 1 }, 'outage', /without confirming/],
])('%s: %i with %j is %s', async (type, status, body, kind, error) => {
  const { script, send } = await scripted(type);
  Object.assign(script, { status, body: () => body });
  expect(await send(1)).toMatchObject([{ kind, error: expect.stringMatching(error), receipt: { status } }]);
});

test("S3: only an empty answer with the object's ETag confirms it", async () => {
  const { script, send } = await scripted('s3');
  const ETag = '"1b2cf535f27731c974343645a3985328"';
  const cases: [status: number, headers: object, body: string, kind: string][] = [
    [200, {}, '', 'outage'],
    [204, {}, '', 'outage'],
    [200, { ETag: 'W/"0-2jmj7l5rSw0yVb/vlWAYkK/YBwk"' }, '', 'outage'],
    [200, { ETag }, '<html>Welcome</html>', 'outage'],
    [200, { ETag }, '', 'done'],
  ];
  for (const [status, headers, body, kind] of cases) {
    Object.assign(script, { status, headers, body: () => body });
    const error = kind === 'done' ? null : expect.stringContaining('without confirming');
    expect(await send(1)).toMatchObject([{ kind, error }]);
  }
});

test.each(TYPES)('%s: no answer confirms by chance, throws or shows a secret', async (type) => {
  const { script, receiver, send } = await scripted(type);
  const deep = `${'['.repeat(30_000)}${']'.repeat(30_000)}`;
  const shaped = (odd: string) =>
    `{"Successful":[{"Id":"0","x":${odd}}],"Failed":[{"Id":"1","x":${odd}}],"Records":${odd},"messageIds":{},"error":${odd},"__type":${odd}}`;
  const bodies = [...fc.sample(fc.json(), { seed: 1, numRuns: 10 }), 'null'].flatMap((odd) => [odd, shaped(odd)]);
  for (const [at, body] of bodies.entries()) {
    Object.assign(script, { status: at % 4 < 2 ? 200 : 400, body: () => body });
    expect((await send(2)).map(({ kind }) => kind)).not.toContain('done');
  }
  if (type === 'kinesis') {
    Object.assign(script, {
      status: 200,
      body: () => `{"Records":[${'{"ErrorCode":"A"},'.repeat(299)}{"ErrorCode":"A","x":${deep}}]}`,
    });
    expect((await send(300))[299].kind).toBe('outage');
  }

  const echo = ({ headers }: Json) => `${headers.authorization} ${type === 'pubsub' ? '' : encodeURIComponent(SECRET)}`;
  Object.assign(script, { status: 403, body: (request: Json) => ({ message: echo(request) }) });
  const shown = JSON.stringify(await send(1));
  const token = /(?:Bearer |sig=)([^&]*)/.exec(receiver.requests.at(-1)?.headers.authorization as string)?.[1];
  expect(shown).toContain('********');
  for (const secret of [SECRET.slice(0, 13), token ?? SECRET]) expect(shown).not.toContain(secret);
});

test('Pub/Sub: one token serves all, a call has one key, and a bad message fails alone', async () => {
  const far = await startPubSub({ takes: (messages) => messages.every(({ body }) => body !== '5') });
  const send = open(far.destination);
  const kinds = (await send(16)).map(({ kind }) => kind);
  expect(kinds).toEqual(Array(16).fill('done').with(5, 'try_again'));
  expect(far.calls.map(({ length }) => length).sort()).toEqual([1, 2, 4, 8]);
  far.calls.length = 0;
  const long = { headers: ['x-long', 'x'.repeat(1025)] };
  expect(await send([keyed('é'), keyed(''), long])).toMatchObject([
    { kind: 'done' },
    { kind: 'done' },
    { isUnfit: true },
  ]);
  expect(far.calls.map(([{ group }]) => group).sort()).toEqual(['-', 'é']);
  expect(far.tokens).toHaveLength(1);
});

test('Pub/Sub: a token server that quotes the assertion does not give it away', async () => {
  const tokens = await startReceiver(({ body }, response) =>
    response
      .writeHead(400)
      .end(JSON.stringify({ error: 'invalid_grant', error_description: `${body}`.split('.').at(-1) })),
  );
  const { destination } = await startPubSub();
  const send = open({ ...destination, service_account: { ...destination.service_account, token_uri: tokens.url } });
  expect(await send(1)).toMatchObject([{ error: 'The service refused the credentials: invalid_grant: ********' }]);
});

test('Service Bus: calls keep to its size, and to one session once it asks for that', async () => {
  const far = await startServiceBus();
  const send = open(far.destination);
  const sized = (size: number) => ({ body: Buffer.alloc(size, 'x') });
  expect(await send([90_000, 90_000, 90_000, 300_000, 1_048_570].map(sized))).toMatchObject([
    ...Array(3).fill({ kind: 'done' }),
    { isUnfit: true, error: expect.stringContaining('262144') },
    { isUnfit: true, error: expect.stringContaining('1048576 at most') },
  ]);
  expect(far.receiver.requests).toHaveLength(3);

  far.isPartitioned = true;
  const sessions = ['a', 'b', 'c', 'd'.repeat(129)].map(keyed);
  expect(await send(sessions)).toMatchObject(Array(4).fill({ kind: 'done' }));
  far.receiver.requests.length = 0;
  await send(sessions);
  expect(far.receiver.requests).toHaveLength(4);
});

test('the gatherer sends each message once, in order, in calls within their limits', async () => {
  const item = fc.record({ bytes: fc.nat(12), group: fc.constantFrom('a', 'b', undefined), endsTurn: fc.boolean() });
  const turn = () => new Promise<void>((resolve) => systemClock.soon(resolve));
  const property = fc.asyncProperty(fc.array(item, { maxLength: 40 }), async (items) => {
    const calls: (typeof items)[] = [];
    const gatherer = new Gatherer<(typeof items)[0]>(systemClock, { count: 3, bytes: 10 }, (call) => calls.push(call));
    for (const one of items) {
      gatherer.add(one);
      if (one.endsTurn) await turn();
    }
    for (let turns = 0; turns < 3; turns++) await turn();
    for (const call of calls) {
      const bytes = call.reduce((sum, one) => sum + one.bytes, 0);
      expect(call.length === 1 || (call.length <= 3 && bytes <= 10)).toBe(true);
      expect(new Set(call.map(({ group }) => group)).size).toBe(1);
    }
    for (const group of ['a', 'b', undefined])
      expect(calls.flat().filter((one) => one.group === group)).toEqual(items.filter((one) => one.group === group));
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
