import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Certificate, createCertificate } from './certificate.js';
import { launch } from './launch.js';
import { freePort } from './loopback.js';
import { findProgram } from './programs.js';
import { type Server, startServer } from './server.js';

export const KAFKA_LOGIN = { username: 'surehook', password: 'kafka-password-0123456789' };

const SOURCES = join(import.meta.dirname, 'kafka');
const FAST_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
const run = promisify(execFile);

export interface KafkaRecord {
  key: string | null;
  body: string;
  headers: Record<string, string>;
  timestamp: number;
  partition: number;
  /** Where Kafka's own producer would have put its key. */
  javaPartition?: number;
}

export interface Kafka extends Server {
  /** Each broker's listeners. `secure` wants TLS and SASL, and `mutual` a client certificate: the server's own will do. */
  ports: Record<'plain' | 'sasl' | 'secure' | 'mutual', number>[];
  certificate: Certificate;
  createTopic(topic: string, shape?: { partitions?: number; copies?: number; settings?: object }): Promise<void>;
  hasTopic(topic: string): Promise<boolean>;
  count(topic: string): Promise<number>;
  /** Hands the first partition to the other broker. */
  moveLeader(topic: string): Promise<void>;
  /** All that the topic holds, as Kafka's own consumer reads it. */
  read(topic: string): Promise<KafkaRecord[]>;
}

/** The class path. Maven fetches Kafka once, into the user's cache. */
async function install(): Promise<string> {
  const pom = join(SOURCES, 'pom.xml');
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const folder = join(cache, 'surehook', `kafka-${hash('sha256', await readFile(pom, 'utf8')).slice(0, 12)}`);
  if (!existsSync(folder)) {
    const partial = `${folder}.${process.pid}`;
    await run(findProgram('maven'), ['-q', '-f', pom, 'dependency:copy-dependencies', `-DoutputDirectory=${partial}`]);
    await rename(partial, folder);
  }
  return join(folder, '*');
}

export async function startKafka({ brokers = 1 } = {}): Promise<Kafka> {
  const classPath = await install();
  const [controller, ...free] = await Promise.all(Array.from({ length: 1 + 4 * brokers }, freePort));
  const ports = Array.from({ length: brokers }, (_, n) => ({
    plain: free[4 * n],
    sasl: free[4 * n + 1],
    secure: free[4 * n + 2],
    mutual: free[4 * n + 3],
  }));
  const { username, password } = KAFKA_LOGIN;
  let certificate!: Certificate;
  const server = await startServer('kafka', async (dir, port) => {
    certificate = await createCertificate(dir);
    const keyStore = join(dir, 'server.pem');
    await writeFile(keyStore, [await readFile(certificate.keyFile), await readFile(certificate.certFile)]);
    const logins = ['sasl', 'secure'].flatMap((listener) => {
      const line = (mechanism: string, module: string) =>
        `listener.name.${listener}.${mechanism}.sasl.jaas.config=org.apache.kafka.common.security.${module};`;
      return [
        line('plain', `plain.PlainLoginModule required user_${username}="${password}"`),
        line('scram-sha-256', 'scram.ScramLoginModule required'),
        line('scram-sha-512', 'scram.ScramLoginModule required'),
      ];
    });
    const files = ports.map(async (own, id) => {
      const listeners = Object.entries({ ...own, ...(id === 0 && { controller }) });
      const settings = {
        'node.id': id,
        'process.roles': id === 0 ? 'broker,controller' : 'broker',
        'log.dirs': join(dir, `data-${id}`),
        listeners: listeners.map(([name, at]) => `${name.toUpperCase()}://127.0.0.1:${at}`).join(),
        'listener.security.protocol.map':
          'PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT,SECURE:SASL_SSL,MUTUAL:SSL',
        'inter.broker.listener.name': 'PLAIN',
        'controller.listener.names': 'CONTROLLER',
        'controller.quorum.voters': `0@127.0.0.1:${controller}`,
        'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
        'listener.name.sasl.plain.connections.max.reauth.ms': 1000,
        'ssl.keystore.type': 'PEM',
        'ssl.keystore.location': keyStore,
        'ssl.truststore.type': 'PEM',
        'ssl.truststore.location': certificate.caFile,
        'listener.name.mutual.ssl.client.auth': 'required',
        'num.network.threads': 1,
        'num.io.threads': 2,
        'log.cleaner.dedupe.buffer.size': 2 ** 21,
        // Otherwise a busy machine makes the brokers fence each other.
        'broker.session.timeout.ms': 120_000,
        'broker.heartbeat.interval.ms': 250,
      };
      const file = join(dir, `broker-${id}.properties`);
      await writeFile(file, [...Object.entries(settings).map((pair) => pair.join('=')), ...logins].join('\n'));
      return file;
    });
    const args = [
      ...FAST_START,
      ...['-Xmx1g', '-Dorg.slf4j.simpleLogger.defaultLogLevel=error', '-cp', classPath, join(SOURCES, 'Cluster.java')],
      ...[String(port), `127.0.0.1:${ports[0].plain}`, `[name=${username},password=${password}]`],
      ...(await Promise.all(files)),
    ];
    return {
      url: `http://127.0.0.1:${port}`,
      start: () => launch(findProgram('java'), args, { ready: /The cluster is ready/, cwd: dir }),
    };
  });
  async function call<Answer>(...words: unknown[]): Promise<Answer> {
    const answer = await fetch(server.url, { method: 'POST', body: JSON.stringify(words) });
    if (!answer.ok) throw new Error(await answer.text());
    return (await answer.json()) as Answer;
  }
  return Object.assign(server, {
    ports,
    certificate,
    createTopic: (topic, { partitions = 1, copies = 1, settings = {} } = {}) =>
      call('create', topic, partitions, copies, settings),
    hasTopic: (topic) => call('exists', topic),
    count: (topic) => call('count', topic),
    moveLeader: (topic) => call('move', topic),
    read: (topic) => call('read', topic),
  } satisfies Omit<Kafka, keyof Server>);
}
