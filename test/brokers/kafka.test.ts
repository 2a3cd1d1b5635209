import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { verify } from '../../src/client/index.js';
import { systemClock } from '../../src/common/clock.js';
import { systemNetwork } from '../../src/destinations/network/network.js';
import { keepsEveryPromise } from '../destinations/promises.js';
import { type Behaviour, offer, type Subject } from '../destinations/subjects.js';
import { startProxy } from '../destinations/support.js';
import type { Json } from '../support/api.js';
import { STORES, startNode, temporaryFolder } from '../support/node.js';
import { createCertificate, freePort, isInstalled, KAFKA_LOGIN, type Kafka, startKafka } from '../support/servers.js';
import { createEndpoint, type Edits, KAFKA, listen, pemOf, startTap } from './support.js';

const isProduce = (request: Buffer) => request.readInt16BE(4) === 0;

/** The values in a request for one partition, and where its checksum is. */
function readProduce(request: Buffer, topic: string) {
  const batchAt = request.indexOf(topic) + topic.length + 12;
  let at = batchAt + 61;
  const varint = () => {
    let zigzag = 0;
    for (let shift = 0, isLast = false; !isLast; shift += 7) {
      isLast = request[at] < 0x80;
      zigzag |= (request[at++] & 0x7f) << shift;
    }
    return (zigzag >>> 1) ^ -(zigzag & 1);
  };
  const values: string[] = [];
  while (at < request.length) {
    const end = varint() + at;
    const [_attributes, _time, _offset, keyLength] = [varint(), varint(), varint(), varint()];
    at += Math.max(0, keyLength);
    const length = varint();
    values.push(request.toString('utf8', at, at + length));
    at = end;
  }
  return { values, checksumAt: batchAt + 17 };
}

describe.skipIf(!isInstalled('java') || !isInstalled('maven'))('Kafka', () => {
  let cluster: Kafka;
  let topics = 0;
  beforeAll(async () => {
    cluster = await startKafka({ brokers: 2 });
    return cluster.stop;
  }, 300_000);

  const sasl = { mechanism: 'scram-sha-512', ...KAFKA_LOGIN };
  const to = (topic: string, port = cluster.ports[0].plain, more = {}) => ({
    type: 'kafka',
    brokers: [`127.0.0.1:${port}`],
    topic,
    ...more,
  });
  async function createTopic(shape?: Parameters<Kafka['createTopic']>[1]) {
    const topic = `topic-${topics++}`;
    await cluster.createTopic(topic, shape);
    return topic;
  }

  /** A tap before each broker. In what they say of each other, the brokers name these, on `host`. */
  async function tapAll(listener: 'plain' | 'sasl', request?: Edits['request'], host = '127.0.0.1') {
    const named = (name: string, port: number) => Buffer.from([...Buffer.from(name), 0, 0, port >> 8, port]);
    const reply = (frame: Buffer) => {
      for (const [id, ports] of cluster.ports.entries()) {
        const at = frame.indexOf(named('127.0.0.1', ports[listener]));
        if (at >= 0) named(host, taps[id].port).copy(frame, at);
      }
      return frame;
    };
    const taps = await Promise.all(
      cluster.ports.map((ports) => startTap(ports[listener], KAFKA, () => ({ request, reply }))),
    );
    return taps;
  }

  test.each(STORES)('keeps every promise on %s', async (store) => {
    const started: { topic: string; behaviour: Behaviour; secret(): string }[] = [];
    const subject: Subject = {
      privateFields: { destination: { ...to('topic'), brokers: ['127.0.0.1:9092', '10.0.0.1:9092'] } },
      async start(behaviour, node) {
        const topic = await createTopic();
        let endpoint: Json;
        started.push({ topic, behaviour, secret: () => endpoint.secret });
        // A batch that is not accepted gets a wrong checksum, and the broker refuses it.
        const [tap] = await tapAll('sasl', (request) => {
          if (behaviour.isDown) return null;
          if (!isProduce(request)) return request;
          const { values, checksumAt } = readProduce(request, topic);
          if (!offer(behaviour, values)) request[checksumAt] ^= 1;
          return request;
        });
        const wrong = { ...sasl, password: 'another-password-9876543210' };
        return {
          fields: { destination: to(topic, tap.port, { sasl }) },
          secrets: [sasl.password, wrong.password],
          attach: (created) => (endpoint = created),
          async spoilCredentials() {
            const path = `/webhooks/endpoints/${endpoint.id}`;
            await node.patch(path, { destination: to(topic, tap.port, { sasl: wrong }) });
            return async () => (await node.get(`${path}/deliveries`)).data[0].last_error ?? '';
          },
        };
      },
    };
    await keepsEveryPromise(await startNode(store), subject);
    for (const { topic, behaviour, secret } of started) {
      const records = await cluster.read(topic);
      expect(records.map(({ body }) => body)).toEqual(behaviour.taken);
      for (const { body, headers } of records) verify(body, headers, secret());
    }
  });

  test.each(STORES)("on %s, the key is the ordering key, on the partition of Kafka's own producer", async (store) => {
    const node = await startNode(store);
    const topic = await createTopic({ partitions: 7, copies: 2, settings: { 'min.insync.replicas': '2' } });
    const requests: Buffer[] = [];
    const [tap] = await tapAll('plain', (request) => {
      if (isProduce(request)) requests.push(request);
      return request;
    });
    const endpoint = await createEndpoint(node, to(topic, tap.port));
    const name = fc.string({ unit: fc.constantFrom(...'az09é漢😀'), minLength: 1, maxLength: 100 });
    const sizes = fc.oneof(fc.nat(200), fc.nat(20_000));
    const events = fc.sample(fc.tuple(fc.option(name), sizes), { seed: 1, numRuns: 100 });
    events[0] = ['large', 300_000];
    const publish = () =>
      endpoint.publish(100, (n) => ({ ordering_key: events[n][0], data: { n, text: 'x'.repeat(events[n][1]) } }));
    // Those that are handed over in memory, and those that are read back.
    await publish();
    await endpoint.deliveries('delivered', 100);
    await node.patch(endpoint.path, { status: 'paused' });
    await publish();
    await node.patch(endpoint.path, { status: 'active' });
    await expect.poll(async () => (await node.get(endpoint.path)).backlog).toBe(0);

    const records = await cluster.read(topic);
    expect(records).toHaveLength(200);
    for (const { key, body, headers, partition, javaPartition, timestamp } of records) {
      const { data } = verify(body, headers, endpoint.secret) as Json;
      expect([key, data.text.length]).toEqual(events[data.n]);
      if (key !== null) expect(partition).toBe(javaPartition);
      expect(Math.abs(timestamp - Date.now())).toBeLessThan(120_000);
    }
    expect(requests.length).toBeLessThan(100);
    const acksAt = requests[0].indexOf('surehook') + 'surehook'.length + 2;
    expect(new Set(requests.map((request) => request.readInt16BE(acksAt)))).toEqual(new Set([-1]));
  });

  test('a message over the limit is a dead letter at once, and those of its batch arrive once', async () => {
    const node = await startNode('sqlite');
    const topic = await createTopic({ settings: { 'max.message.bytes': '5000' } });
    const endpoint = await createEndpoint(node, to(topic));
    const events = await endpoint.publish(40, (n) => (n === 20 ? { data: 'x'.repeat(5000) } : {}));
    const last_error = expect.stringMatching('MESSAGE_TOO_LARGE');
    expect(await endpoint.deliveries('dead_letter', 1)).toMatchObject([
      { event_id: events[20].id, attempt_count: 1, last_error },
    ]);
    expect((await endpoint.deliveries('delivered', 39)).map((one) => one.attempt_count)).toEqual(Array(39).fill(1));
    expect(await cluster.read(topic)).toHaveLength(39);
  });

  test('each login works, and each fault is named', async () => {
    const node = await startNode('sqlite');
    const topic = await createTopic();
    const compacted = await createTopic({ settings: { 'cleanup.policy': 'compact' } });
    const [{ plain, sasl: open, secure, mutual }] = cluster.ports;
    const { ca, cert, key } = pemOf(cluster.certificate);
    const stranger = pemOf(await createCertificate(temporaryFolder()));
    const silent = await listen(() => {});
    const others = [await freePort(), silent.port, plain].map((port) => `127.0.0.1:${port}`);
    const cases: [destination: object, error: RegExp | null, more?: object][] = [
      ...['plain', 'scram-sha-256', 'scram-sha-512'].flatMap((mechanism): typeof cases => [
        [to(topic, secure, { tls: true, sasl: { ...sasl, mechanism } }), null, { tls: { ca } }],
        [
          to(topic, open, { sasl: { ...sasl, mechanism, password: 'wrong' } }),
          /refused the credentials: Authentication failed/,
        ],
      ]),
      [to(topic, open, { sasl: { ...sasl, mechanism: 'SCRAM-SHA-256' } }), null],
      [to(topic, mutual, { tls: true }), null, { tls: { ca, cert, key } }],
      [to(topic, mutual, { tls: true }), /asks for a TLS client certificate/, { tls: { ca } }],
      [to(topic, mutual, { tls: true }), /refused the TLS client certificate/, { tls: { ...stranger, ca } }],
      [to(topic, plain, { brokers: others }), null, { timeout_ms: 5000 }],
      [to(topic, secure, { tls: true, sasl }), /not signed by a trusted authority/],
      [to(topic, secure, { sasl }), /Check the port.*TLS/],
      [to(topic, plain, { tls: true }), /Check the port.*TLS/],
      [to(topic, open), /whether it wants TLS or a login/],
      [to(topic, plain, { sasl }), /this port takes no SASL/],
      [to('missing'), /the topic must exist/],
      [to(compacted), /needs an ordering_key/],
    ];
    const check = async ([destination, error, more]: (typeof cases)[number]) => {
      const endpoint = await createEndpoint(node, destination, more);
      expect.soft(await endpoint.test(), JSON.stringify(destination)).toEqual(error && expect.stringMatching(error));
    };
    await Promise.all(cases.map(check));
    expect(await cluster.hasTopic('missing')).toBe(false);
  });

  test('a new leader and a login that lapses cost no attempt', async () => {
    const node = await startNode('sqlite');
    const topic = await createTopic({ copies: 2 });
    const endpoint = await createEndpoint(
      node,
      to(topic, cluster.ports[0].sasl, { sasl: { ...sasl, mechanism: 'plain' } }),
    );
    await endpoint.publish(5);
    await endpoint.deliveries('delivered', 5);
    // This listener's logins last a second.
    await Promise.all([cluster.moveLeader(topic), systemClock.sleep(1100)]);
    await endpoint.publish(5);
    expect((await endpoint.deliveries('delivered', 10)).map((one) => one.attempt_count)).toEqual(Array(10).fill(1));
    expect(await cluster.read(topic)).toHaveLength(10);
  });

  test('a leader that has stopped costs no attempt, once another leads', async () => {
    const node = await startNode('sqlite');
    const topic = await createTopic({ copies: 2 });
    const taps = await tapAll('plain');
    const brokers = taps.map(({ port }) => `127.0.0.1:${port}`);
    const endpoint = await createEndpoint(node, { ...to(topic), brokers });
    await endpoint.publish(5);
    await endpoint.deliveries('delivered', 5);
    // The first is asked for the layout, and the other is called only if it leads.
    const leader = taps[taps[1].accepted > 0 ? 1 : 0];
    leader.stop();
    await Promise.all([cluster.moveLeader(topic), systemClock.sleep(1100)]);
    await endpoint.publish(5);
    expect((await endpoint.deliveries('delivered', 10)).map((one) => one.attempt_count)).toEqual(Array(10).fill(1));
  });

  test('every broker is reached through the egress proxy', async () => {
    const proxy = await startProxy();
    const node = await startNode('sqlite', { egressProxy: proxy.origin });
    const topic = await createTopic({ partitions: 2 });
    const destination = to(topic, cluster.ports[0].mutual, { tls: true });
    const endpoint = await createEndpoint(node, destination, { tls: pemOf(cluster.certificate) });
    await endpoint.publish(20, (n) => ({ ordering_key: `key ${n}` }));
    await endpoint.deliveries('delivered', 20);
    expect(proxy.tunnels.map(({ target }) => target)).toEqual(cluster.ports.map(({ mutual }) => `127.0.0.1:${mutual}`));
  });

  test('an answer that is lost is a failed attempt, and nothing is sent again unseen', async () => {
    const node = await startNode('sqlite');
    let sent = 0;
    const [tap] = await tapAll('plain', (request) => (isProduce(request) && ++sent ? null : request));
    const endpoint = await createEndpoint(node, to(await createTopic(), tap.port));
    expect([await endpoint.test(), sent]).toEqual([expect.stringMatching('closed'), 1]);
  });

  test.each(['10.0.0.10', 'an.inside'])('a broker that names %s is not followed there', async (host) => {
    const [tap] = await tapAll('plain', undefined, host);
    const system = systemNetwork(systemClock);
    const dialled: string[] = [];
    // Whatever the guard says, nothing but loopback can be reached through this.
    const network = {
      ...system,
      resolve: async () => ['192.168.0.1'],
      connect: (...[address, ...rest]: Parameters<typeof system.connect>) =>
        dialled.push(address) && address === '127.0.0.1'
          ? system.connect(address, ...rest)
          : Promise.reject(new Error()),
    };
    const node = await startNode('sqlite', {}, { network });
    const endpoint = await createEndpoint(node, to(await createTopic(), tap.port));
    expect(await endpoint.test()).toMatch(`Blocked: ${host} `);
    expect(dialled).toEqual(['127.0.0.1']);
  });
});
