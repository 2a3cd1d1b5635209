import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { type Channel, connect, type GetMessage } from 'amqplib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { verify } from '../../src/client/index.js';
import { keepsEveryPromise } from '../destinations/promises.js';
import { type Behaviour, offer, type Subject } from '../destinations/subjects.js';
import { startProxy } from '../destinations/support.js';
import type { Json } from '../support/api.js';
import { createStore, STORES, spawnNode, startNode } from '../support/node.js';
import { isInstalled, RABBITMQ_LOGIN, type RabbitMq, startRabbitMq } from '../support/servers.js';
import { AMQP, createEndpoint, pemOf, startTap } from './support.js';

const { decodeFrame, parseFrame } = createRequire(createRequire(import.meta.url).resolve('amqplib'))('./lib/frame.js');
const MOST_BYTES = 300_000;
const NOTHING = Buffer.alloc(0);

describe.skipIf(!isInstalled('rabbitmq'))('RabbitMQ', () => {
  let broker: RabbitMq;
  let channel: Channel;
  let queues = 0;
  beforeAll(async () => {
    broker = await startRabbitMq({ max_message_size: MOST_BYTES });
    const connection = await connect({ ...RABBITMQ_LOGIN, hostname: '127.0.0.1', port: broker.port });
    // It is cut when the broker stops.
    connection.on('error', () => {});
    channel = await connection.createChannel();
  }, 300_000);
  afterAll(() => broker?.stop());

  const urlAt = (port: number) => broker.url.replace(/\d+$/, String(port));
  const createQueue = async (options = {}) => (await channel.assertQueue(`queue${queues++}`, options)).queue;
  const to = (routing_key: string, url = broker.url) => ({ type: 'rabbitmq', url, routing_key });
  async function drain(queue: string) {
    const messages: GetMessage[] = [];
    for (;;) {
      const next = await channel.get(queue, { noAck: true });
      if (!next) return messages;
      messages.push(next);
    }
  }

  test.each(STORES)('keeps every promise on %s', async (store) => {
    const behaviours = new Map<string, Behaviour>();
    const subject: Subject = {
      privateFields: { destination: to('queue', 'amqps://10.0.0.1') },
      async start(behaviour, node) {
        const queue = await createQueue();
        behaviours.set(queue, behaviour);
        let endpoint: Json;
        // A message that is not accepted gets a routing key for which there is no queue.
        const tap = await startTap(broker.port, AMQP, () => {
          let held: Buffer[] = [];
          return {
            request(frame) {
              if (behaviour.isDown) return null;
              if (held.length === 0 && !frame.includes(queue)) return frame;
              if (held.push(frame) < 3) return NOTHING;
              const [, { fields }, { content }] = held.map((each) => decodeFrame(parseFrame(each)));
              verify(content, fields.headers, endpoint.secret);
              if (!offer(behaviour, [content.toString()])) held[0].write('!', held[0].indexOf(queue));
              const whole = Buffer.concat(held);
              held = [];
              return whole;
            },
          };
        });
        const wrong = urlAt(tap.port).replace('0123456789@', '9876543210@');
        return {
          fields: { destination: to(queue, urlAt(tap.port)) },
          secrets: ['0123456789', '9876543210'].map((end) => `rd-${end}`),
          attach: (created) => (endpoint = created),
          async spoilCredentials() {
            const path = `/webhooks/endpoints/${endpoint.id}`;
            await node.patch(path, { destination: to(queue, wrong) });
            return async () => (await node.get(`${path}/deliveries`)).data[0].last_error ?? '';
          },
        };
      },
    };
    await keepsEveryPromise(await startNode(store), subject);
    for (const [queue, { taken }] of behaviours)
      expect((await drain(queue)).map(({ content }) => content.toString())).toEqual(taken);
  });

  test('a message is persistent, signed and routed by its type, and one that no queue takes is not delivered', async () => {
    const node = await startNode('sqlite');
    const queue = await createQueue();
    await channel.bindQueue(queue, 'amq.topic', 'shop.order.#');
    const endpoint = await createEndpoint(node, { ...to('shop.{type}.{id}'), exchange: 'amq.topic' });
    expect(endpoint).toMatchObject({ url: `amqp://127.0.0.1:${broker.port}/`, destination: { url: '********' } });
    const types = ['order.created', 'user.created', 'x'.repeat(255)];
    const [{ id }, other] = await endpoint.publish(3, (n) => ({ type: types[n], data: 'é'.repeat(100_000) }));
    await endpoint.deliveries('delivered', 1);
    const [{ fields, properties, content }, ...others] = await drain(queue);
    expect([fields.routingKey, others]).toEqual([`shop.order.created.${id}`, []]);
    expect(properties).toMatchObject({
      deliveryMode: 2,
      messageId: id,
      type: types[0],
      contentType: 'application/json',
    });
    expect(verify(content, properties.headers as Json, endpoint.secret)).toMatchObject({ id });
    expect(await endpoint.deliveries('dead_letter', 1)).toMatchObject([
      { last_error: expect.stringMatching('routing key has over 255') },
    ]);
    const unrouted = async () => (await node.get(`${endpoint.path}/deliveries`)).data[1].last_error;
    await expect.poll(unrouted).toBe(`No queue is bound for the routing key "shop.user.created.${other.id}"`);
  });

  test('a message over the limit is a dead letter at once, and costs those beside it no attempt', async () => {
    const node = await startNode('sqlite');
    const queue = await createQueue();
    const endpoint = await createEndpoint(node, to(queue));
    const events = await endpoint.publish(40, (n) => (n === 20 ? { data: 'x'.repeat(MOST_BYTES) } : {}));
    const last_error = expect.stringMatching(`bytes, and the service takes ${MOST_BYTES} at most`);
    expect(await endpoint.deliveries('dead_letter', 1)).toMatchObject([
      { event_id: events[20].id, attempt_count: 1, last_error },
    ]);
    expect((await endpoint.deliveries('delivered', 39)).map((one) => one.attempt_count)).toEqual(Array(39).fill(1));
    expect(new Set((await drain(queue)).map(({ properties }) => properties.messageId)).size).toBe(39);
  });

  test('each fault is named', async () => {
    const node = await startNode('sqlite');
    const queue = await createQueue();
    const full = await createQueue({ maxLength: 0, arguments: { 'x-overflow': 'reject-publish' } });
    const { ca, cert, key } = pemOf(broker.certificate);
    const faults: [destination: object, error: RegExp | null, tls?: object][] = [
      [to(queue, broker.tlsUrl), null, { ca, cert, key }],
      [to(queue, broker.tlsUrl), /asks for a TLS client certificate/, { ca }],
      [to(queue, broker.tlsUrl), /not signed by a trusted authority/],
      [to(queue, broker.tlsUrl.replace('amqps', 'amqp')), /Check the port.*TLS/],
      [to(queue, broker.url.replace('amqp', 'amqps')), /Check the port.*TLS/],
      [to(queue, broker.url.replace('0123', '')), /refused the credentials: ACCESS_REFUSED/],
      [to(queue, `${broker.url}/other`), /the vhost does not exist/],
      [{ ...to(queue), exchange: 'missing' }, /NOT_FOUND - no exchange 'missing'/],
      [{ ...to(queue), exchange: RABBITMQ_LOGIN.password }, /no exchange '\*{8}'/],
      [to(full), /a queue may be full/],
    ];
    for (const [destination, error, tls] of faults) {
      const endpoint = await createEndpoint(node, destination, { tls });
      expect.soft(await endpoint.test()).toEqual(error && expect.stringMatching(error));
    }
  });

  test('it is reached through the egress proxy, with TLS and without', async () => {
    const proxy = await startProxy();
    const node = await startNode('sqlite', { egressProxy: proxy.origin });
    const queue = await createQueue();
    const plain = await createEndpoint(node, to(queue));
    const secure = await createEndpoint(node, to(queue, broker.tlsUrl), { tls: pemOf(broker.certificate) });
    expect([await plain.test(), await secure.test()]).toEqual([null, null]);
    expect(proxy.tunnels.map(({ target }) => target)).toEqual(
      [broker.url, broker.tlsUrl].map((url) => new URL(url).host),
    );
  });

  test('a broker that is short of memory is named, and gets the messages later', async () => {
    const node = await startNode('sqlite');
    const endpoint = await createEndpoint(node, to(await createQueue()), { timeout_ms: 500 });
    await broker.control('set_vm_memory_high_watermark', '0');
    try {
      await expect.poll(endpoint.test).toBe('The broker has stopped taking messages: low on memory');
      await node.patch(endpoint.path, { timeout_ms: 60_000 });
      await endpoint.publish(3);
    } finally {
      await broker.control('set_vm_memory_high_watermark', '0.4');
    }
    expect((await endpoint.deliveries('delivered', 3)).map((one) => one.attempt_count)).toEqual([1, 1, 1]);
  });

  test('an endpoint has one connection, which a change or a deletion closes', async () => {
    const node = await startNode('sqlite');
    const tap = await startTap(broker.port, AMQP);
    const endpoint = await createEndpoint(node, to(await createQueue(), urlAt(tap.port)));
    const changes = [() => node.patch(endpoint.path, { timeout_ms: 9000 }), () => node.call('DELETE', endpoint.path)];
    for (const [round, change] of changes.entries()) {
      await endpoint.publish(50);
      await endpoint.deliveries('delivered', 50 * (round + 1));
      expect([tap.accepted, tap.sockets.size]).toEqual([round + 1, 1]);
      await change();
      await expect.poll(() => tap.sockets.size, { timeout: 10_000 }).toBe(0);
    }
  });

  test.runIf(process.platform === 'linux')('a first delivery without descriptors spends no attempt', async () => {
    const node = await spawnNode(await createStore('sqlite'));
    const endpoint = await createEndpoint(node, to(await createQueue()));
    const limitFiles = (most: number) => execFileSync('prlimit', [`--pid=${node.child.pid}`, `--nofile=${most}:`]);
    // So that the client has a connection to spare.
    await Promise.all([node.get(endpoint.path), node.get(endpoint.path), node.get(endpoint.path)]);
    limitFiles(3);
    await endpoint.publish(1);
    await expect.poll(() => node.logs.map((line) => line.cause).join()).toMatch('file descriptors');
    limitFiles(1024);
    expect(await endpoint.deliveries('delivered', 1)).toMatchObject([{ attempt_count: 1 }]);
  });
});
