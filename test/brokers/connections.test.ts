// What needs no real broker: the fields, the bound on connections, and brokers that misbehave.
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { metadata, Reader } from '../../src/destinations/brokers/kafka-wire.js';
import { SendFailure } from '../../src/destinations/http/failure.js';
import { systemNetwork } from '../../src/destinations/network/network.js';
import type { Api } from '../support/api.js';
import { startNode, temporaryFolder } from '../support/node.js';
import { createCertificate } from '../support/servers.js';
import { AMQP, createEndpoint, KAFKA, listen, onFrames, pemOf } from './support.js';

const load = createRequire(createRequire(import.meta.url).resolve('amqplib'));
const [defs, { decodeFrame, parseFrame }] = [load('./lib/defs.js'), load('./lib/frame.js')];
const NONSENSE = /not what such a broker says/;
const PASSWORD = 'password-0123456789';
const MASK = '********';

const rabbitAt = (port: number) => ({ type: 'rabbitmq', url: `amqp://user:${PASSWORD}@127.0.0.1:${port}` });
const kafkaAt = (port: number) => ({ type: 'kafka', brokers: [`127.0.0.1:${port}`], topic: 't' });
const method = (name: string, fields = {}, channel = 1): Buffer => defs.encodeMethod(defs[name], channel, fields);
const ack = (deliveryTag: number) => method('BasicAck', { deliveryTag, multiple: false });
const greeting = (serverProperties = {}) =>
  method('ConnectionStart', { serverProperties, mechanisms: Buffer.from('PLAIN'), locales: Buffer.from('en_US') }, 0);

/** Opens a channel as RabbitMQ does, and leaves each message to `onMessage`. */
function fakeRabbit(onMessage: (socket: Socket, tag: number) => void) {
  const replies = {
    [defs.ConnectionStartOk]: method('ConnectionTune', { channelMax: 0, frameMax: 131_072, heartbeat: 0 }, 0),
    [defs.ConnectionOpen]: method('ConnectionOpenOk', {}, 0),
    [defs.ConnectionClose]: method('ConnectionCloseOk', {}, 0),
    [defs.ChannelOpen]: method('ChannelOpenOk', { channelId: Buffer.alloc(0) }),
    [defs.ConfirmSelect]: method('ConfirmSelectOk'),
  };
  return listen((socket) => {
    let tag = 0;
    onFrames(socket, AMQP, (frame) => {
      if (frame.toString('latin1', 0, 4) === 'AMQP') return socket.write(greeting());
      const { id } = decodeFrame(parseFrame(frame));
      if (id === defs.BasicProperties) onMessage(socket, ++tag);
      else if (replies[id]) socket.write(replies[id]);
    });
  });
}

function flood(socket: Socket, bytes: Buffer) {
  const many = Buffer.concat(Array(1000).fill(bytes));
  const write = () => socket.write(many, (error) => error || setImmediate(write));
  write();
}

describe('a broker that misbehaves', () => {
  const int = (bytes: number, value: number) =>
    Buffer.from(Int32Array.of(value).buffer)
      .reverse()
      .subarray(4 - bytes);
  const text = (lengthBytes: number, value: string) => [int(lengthBytes, value.length), Buffer.from(value)];
  const fakeKafka = (answer: (request: Buffer, port: number) => Buffer[] | Promise<Buffer[]>) =>
    listen((socket) =>
      onFrames(socket, KAFKA, async (request) => {
        const body = Buffer.concat([request.subarray(8, 12), ...(await answer(request, socket.localPort as number))]);
        socket.write(Buffer.concat([int(4, body.length), body]));
      }),
    );
  type Login = [error: number, reason: string, text: string];
  const loggingIn = (answer: (request: string) => Login | Promise<Login>) =>
    fakeKafka(async (request) => {
      if (request.readInt16BE(4) === 17) return [int(2, 0), int(4, 0)];
      const [error, reason, said] = await answer(request.toString());
      return [int(2, error), ...text(2, reason), ...text(4, said), Buffer.alloc(8)];
    });
  /** The topic has a partition on each of so many brokers, which are all at this port. */
  const layoutOf = (brokers: number, port: number) => {
    const each = (entry: (id: number) => Buffer[]) => [int(4, brokers), ...[...Array(brokers).keys()].flatMap(entry)];
    return [
      int(4, 0),
      ...each((id) => [int(4, id), ...text(2, '127.0.0.1'), int(4, port), int(2, -1)]),
      ...[int(2, -1), int(4, 0), int(4, 1), int(2, 0), ...text(2, 't'), int(1, 0)],
      ...each((id) => [int(2, 0), int(4, id), int(4, id), int(4, 0), int(4, 0)]),
    ];
  };
  const withLogin = (mechanism: string) => (port: number) => ({
    ...kafkaAt(port),
    sasl: { mechanism, username: 'user', password: PASSWORD },
  });
  const challenge =
    (rounds: number) =>
    (request: string): Login => [
      0,
      '',
      request.includes(',p=') ? 'v=AAAA' : `r=${request.split('r=').at(-1)}x,s=AAAA,i=${rounds}`,
    ];
  const saying = (bytes: Buffer) => () => listen((socket) => socket.resume().write(bytes));
  const closing = (replyText: string) => method('ChannelClose', { replyCode: 406, replyText, classId: 0, methodId: 0 });
  const heartbeat = Buffer.from([8, 0, 0, 0, 0, 0, 0, 0xce]);
  const silent = () => listen((socket) => socket.resume());
  const deep = Array.from({ length: 2000 }).reduce((inner) => [inner], []);

  const FAULTS: Record<string, [(port: number) => object, () => ReturnType<typeof listen>, RegExp]> = {
    'AMQP: silence': [rabbitAt, silent, /^Timeout after 1000 ms while waiting/],
    'AMQP: no confirmation': [rabbitAt, () => fakeRabbit(() => {}), /^Timeout after 1000 ms while waiting/],
    'AMQP: HTTP': [rabbitAt, saying(Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n')), NONSENSE],
    'AMQP: a frame of 2 GiB': [rabbitAt, saying(Buffer.from([1, 0, 0, 0x7f, 0xff, 0xff, 0xff, 0])), NONSENSE],
    'AMQP: a deep greeting, twice': [rabbitAt, saying(Buffer.concat([greeting(), greeting({ deep })])), NONSENSE],
    'AMQP: a huge tag': [
      rabbitAt,
      () => fakeRabbit((socket) => socket.write(Buffer.concat([ack(2 ** 32 - 2), closing('')]))),
      NONSENSE,
    ],
    'AMQP: endless heartbeats': [rabbitAt, () => fakeRabbit((socket) => flood(socket, heartbeat)), NONSENSE],
    'AMQP: the password quoted': [
      rabbitAt,
      () => fakeRabbit((socket) => socket.write(closing(`\0${PASSWORD}\n`))),
      /: \*{8}$/,
    ],
    'AMQP: a short password in a word': [
      (port) => ({ type: 'rabbitmq', url: `amqp://user:hunt@127.0.0.1:${port}` }),
      () => fakeRabbit((socket) => socket.write(closing('no userhunt7 here'))),
      /: no \*{8} here$/,
    ],
    'Kafka: a short password in a word': [
      (port) => ({ ...kafkaAt(port), sasl: { mechanism: 'plain', username: 'user', password: 'hunt' } }),
      () => loggingIn(() => [58, 'Not userhunt', '']),
      /: Not \*{8}$/,
    ],
    'Kafka: too many leaders': [
      kafkaAt,
      () => fakeKafka((request, port) => (request.readInt16BE(4) === 3 ? layoutOf(1001, port) : new Promise(() => {}))),
      NONSENSE,
    ],
    'Kafka: silence': [kafkaAt, silent, /^Timeout after 1000 ms while waiting/],
    'Kafka: a frame of 2 GiB': [kafkaAt, saying(int(4, 2 ** 31 - 1)), NONSENSE],
    'Kafka: a list of 2 billion': [
      kafkaAt,
      () => fakeKafka(() => [int(4, 0), int(4, 2 ** 31 - 1), int(4, 0), int(2, -6)]),
      NONSENSE,
    ],
    'Kafka: a billion rounds': [withLogin('scram-sha-256'), () => loggingIn(challenge(1e9)), NONSENSE],
    'Kafka: no challenge': [withLogin('scram-sha-256'), () => loggingIn(() => [0, '', '']), NONSENSE],
    'Kafka: an impostor': [withLogin('scram-sha-256'), () => loggingIn(challenge(4096)), /does not know the password/],
    'Kafka: the password quoted': [
      withLogin('plain'),
      () => loggingIn(() => [58, `Not ${PASSWORD}`, '']),
      /: Not \*{8}$/,
    ],
  };

  test('fails the attempt, and loses its connection', async () => {
    const node = await startNode('sqlite');
    const check = async ([name, [destinationAt, start, error]]: [string, (typeof FAULTS)[string]]) => {
      const broker = await start();
      const timeout_ms = error.source.includes('Timeout') ? 1000 : 30_000;
      const endpoint = await createEndpoint(node, destinationAt(broker.port), { timeout_ms });
      expect.soft(await endpoint.test(), name).toMatch(error);
      await expect.poll(() => broker.sockets.size, { message: name, timeout: 10_000 }).toBe(0);
    };
    await Promise.all(Object.entries(FAULTS).map(check));
  });

  test('a slow broker that never leads costs attempts', async () => {
    const node = await startNode('sqlite');
    const notLeader = [int(4, 1), ...text(2, 't'), int(4, 1), int(4, 0), int(2, 6), Buffer.alloc(28)];
    const broker = await fakeKafka((request, port) =>
      request.readInt16BE(4) === 3 ? layoutOf(1, port) : systemClock.sleep(1100).then(() => notLeader),
    );
    const endpoint = await createEndpoint(node, kafkaAt(broker.port), { retry: { max_attempts: 1 } });
    await endpoint.publish(1);
    expect((await endpoint.deliveries('dead_letter', 1))[0].last_error).toMatch('NOT_LEADER');
  });

  test("one tenant's many logins do not go before another's", async () => {
    const node = await startNode('sqlite');
    const answers: (() => void)[] = [];
    const proofs: string[] = [];
    const start = (name: string) =>
      loggingIn(async (request) => {
        if (request.includes(',p=')) proofs.push(name);
        else await new Promise<void>((answer) => answers.push(answer));
        return challenge(16_384)(request);
      });
    const logIn = async (tenant: string, count: number, total: number) => {
      const destination = withLogin('scram-sha-512')((await start(tenant)).port);
      for (let n = 0; n < count; n++) await node.createEndpoint({ tenant, destination, retry: { max_attempts: 1 } });
      await node.publish({ tenant });
      await expect.poll(() => answers.length).toBe(total);
    };
    await logIn('greedy', 30, 30);
    await logIn('other', 1, 31);
    for (const answer of answers) answer();
    await expect.poll(() => proofs.length).toBe(31);
    expect(proofs.indexOf('other')).toBeLessThan(10);
  });

  test.each(['RabbitMQ', 'Kafka'])(
    '%s: one dropped connection does not open the circuit, and the next does',
    async (kind) => {
      const node = await startNode('sqlite');
      const isKafka = kind === 'Kafka';
      // It drops a connection once all of a wave is under way.
      const broker: Awaited<ReturnType<typeof listen>> = await (isKafka
        ? fakeKafka((request, port) => {
            if (request.readInt16BE(4) === 3) return layoutOf(1, port);
            for (const socket of broker.sockets) socket.destroy();
            return [];
          })
        : fakeRabbit((socket, tag) => tag === 20 && socket.destroy()));
      const retry = { base_ms: 86_400_000, max_delay_ms: 86_400_000 };
      const destination = (isKafka ? kafkaAt : rabbitAt)(broker.port);
      const endpoint = await createEndpoint(node, destination, { retry, max_concurrency: 100 });
      const failWave = async (total: number) => {
        await endpoint.publish(20);
        await expect
          .poll(() => node.all(`${endpoint.path}/deliveries`))
          .toMatchObject(Array(total).fill({ attempt_count: 1 }));
      };
      await failWave(20);
      await expect.poll(() => node.get(endpoint.path)).toMatchObject({ health: 'failing', circuit: 'closed' });
      await failWave(40);
      await expect.poll(async () => (await node.get(endpoint.path)).circuit).not.toBe('closed');
    },
  );

  test('any bytes in place of metadata are read or refused', () => {
    const word = fc.constantFrom(-7, -1, 0, 1, 2, 2 ** 31 - 1);
    const part = fc.oneof(
      word.map((value) => int(4, value)),
      word.map((value) => int(2, value)),
      fc.constant(Buffer.from('\0\x01t')),
    );
    const property = fc.property(fc.array(part, { maxLength: 40, size: 'max' }), (parts) => {
      try {
        expect(metadata('t').read(new Reader(Buffer.concat(parts))).leaders.length).toBeLessThan(10);
      } catch (error) {
        expect(error).toBeInstanceOf(SendFailure);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe('connections', () => {
  test("a tenant's endpoints take turns at its share, spend no attempt on that, and leave room for another", async () => {
    // Room for 8, of which one tenant gets 4.
    const node = await startNode('sqlite', {}, { descriptors: 256 });
    const held: (() => void)[] = [];
    let isHolding = true;
    const slow = await fakeRabbit((socket, tag) =>
      isHolding ? held.push(() => socket.write(ack(tag))) : socket.write(ack(tag)),
    );
    const quick = await fakeRabbit((socket, tag) => socket.write(ack(tag)));
    for (let n = 0; n < 6; n++)
      await node.createEndpoint({ tenant: 'greedy', destination: rabbitAt(slow.port), timeout_ms: 60_000 });
    await node.publishMany(1, () => ({ tenant: 'greedy' }));
    await expect.poll(() => held.length).toBe(4);

    const other = await createEndpoint(node, rabbitAt(quick.port));
    await other.publish(1);
    await other.deliveries('delivered', 1);
    expect(slow.accepted).toBe(4);
    expect(node.logs.filter((line) => line.cause)).toEqual([]);

    isHolding = false;
    for (const confirm of held) confirm();
    const delivered = await node.waitForDeliveries('tenant=greedy&status=delivered', 6);
    expect(delivered.map((one) => one.attempt_count)).toEqual(Array(6).fill(1));
  });

  test('one that is idle closes', async () => {
    const hastened = {
      ...systemClock,
      after: (ms, ...rest) => systemClock.after(ms === 30_000 ? 50 : ms, ...rest),
    } as typeof systemClock;
    const node = await startNode('sqlite', {}, { clock: hastened });
    const broker = await fakeRabbit((socket, tag) => socket.write(ack(tag)));
    const endpoint = await createEndpoint(node, rabbitAt(broker.port));
    for (const count of [1, 2]) {
      await endpoint.publish(1);
      await endpoint.deliveries('delivered', count);
      await expect.poll(() => broker.sockets.size, { timeout: 10_000 }).toBe(0);
    }
  });
});

test('fields that cannot work are refused, and a secret stays with its address', async () => {
  // These endpoints are only saved. Nothing can be reached through this.
  const network = {
    ...systemNetwork(systemClock),
    resolve: async () => ['93.184.216.34'],
    connect: () => Promise.reject(new Error()),
  };
  const node = await startNode('sqlite', {}, { network });
  const tls = pemOf(await createCertificate(temporaryFolder()));
  const sasl = { mechanism: 'plain', username: 'user', password: PASSWORD };
  const rabbit = { type: 'rabbitmq', url: ` amqps://user:${PASSWORD}@MQ.example/a%2Fb\n` };
  const kafka = { type: 'kafka', brokers: ['a.example:9093', 'b.example:9093'], topic: 't', tls: true, sasl };
  const reasonOf = async (verb: string, path: string, fields: object, caller: Api = node) => {
    const { body } = await caller.call(verb, path, fields);
    expect(JSON.stringify(body)).not.toContain(PASSWORD);
    return body.error?.reason;
  };
  const refusals: [object, string, object?][] = [
    [{ ...rabbit, url: `amqps://user:1/${PASSWORD}@mq.example` }, 'invalid_amqp_url'],
    [{ ...rabbit, url: 'https://mq.example' }, 'invalid_amqp_url'],
    [{ ...rabbit, url: 'amqp://mq.example' }, 'broker_needs_tls'],
    [{ ...rabbit, url: 'amqps://167772161' }, 'private_address'],
    [{ ...rabbit, url: MASK }, 'masked_value'],
    [{ ...rabbit, routing_key: '{tenant}' }, 'invalid_routing_key'],
    [{ ...rabbit, exchange: 'é'.repeat(128) }, 'too_long'],
    [rabbitAt(5672), 'tls_not_used', { tls }],
    [{ ...kafka, brokers: ['a.example:9093,b.example:9093'] }, 'invalid_broker'],
    [{ ...kafka, brokers: ['a.example:99999'] }, 'invalid_broker'],
    [{ ...kafka, topic: 'a b' }, 'invalid_kafka_topic'],
    [{ ...kafka, tls: false }, 'broker_needs_tls'],
    [{ ...kafka, sasl: { ...sasl, password: MASK } }, 'masked_value'],
  ];
  for (const [destination, reason, more] of refusals)
    expect.soft(await reasonOf('POST', '/webhooks/endpoints', { destination, ...more })).toBe(reason);

  const asText = await node.call('POST', '/webhooks/endpoints', {
    destination: { ...kafka, brokers: 'a.example:9093' },
  });
  expect(asText.body.error.message).toBe('destination.brokers: must be an array');

  const first = await createEndpoint(node, rabbit, { tls });
  expect(first.url).toBe('amqps://mq.example:5671/a%2Fb');
  expect(await reasonOf('PATCH', first.path, { destination: { ...first.destination, exchange: 'e' } })).toBeUndefined();
  const owner = node.as((await node.post('/keys', { name: 'owner', role: 'admin', tenant: first.tenant })).key);
  const moved = { ...rabbit, url: 'amqps://other.example' };
  expect(await reasonOf('PATCH', first.path, { destination: moved }, owner)).toBe('retype_for_new_origin');

  const second = await createEndpoint(node, kafka);
  expect(second).toMatchObject({
    url: 'kafkas://a.example:9093,b.example:9093/t',
    destination: { sasl: { ...sasl, password: MASK } },
  });
  expect(await reasonOf('PATCH', second.path, { destination: second.destination })).toBeUndefined();
  const widened = { ...second.destination, brokers: [...kafka.brokers, 'c.example:9093'] };
  expect(await reasonOf('PATCH', second.path, { destination: widened })).toBe('retype_for_new_origin');
});
