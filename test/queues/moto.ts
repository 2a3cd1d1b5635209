// moto stands in for AWS. It checks each signature with botocore, and each call against the user's policy.
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { AwsSigner } from '../../src/destinations/cloud/aws.js';
import type { Json } from '../support/api.js';
import { type Launched, launch } from '../support/servers/launch.js';
import { isInstalled } from '../support/servers/programs.js';
import { installPythonPackages } from '../support/servers/python-packages.js';

export type AwsService = 'sqs' | 'kinesis' | 's3';

const REQUIREMENTS = 'test/queues/requirements.txt';
const INSTALL_TIME_MS = 240_000;
const READY = /^ready (.*)\n/m;
/** moto names a batch's permission after the call, and AWS does not. */
const USERS = {
  admin: ['*'],
  sender: ['sqs:SendMessage', 'sqs:SendMessageBatch', 'kinesis:PutRecords', 's3:PutObject'],
  reader: ['sqs:ReceiveMessage'],
};
const PROTOCOLS = { sqs: ['AmazonSQS', '1.0'], kinesis: ['Kinesis_20131202', '1.1'] };

/** Unlike `fetch`, it sends the `host` that it is given. */
function exchange(url: string, method: string, headers: Json, body: Buffer) {
  return new Promise<{ status: number; headers: Json; body: string }>((resolve, reject) => {
    request(url, { method, headers, agent: false }, (answer) =>
      text(answer).then(
        (said) => resolve({ status: answer.statusCode as number, headers: answer.headers, body: said }),
        reject,
      ),
    )
      .on('error', reject)
      .end(body);
  });
}

/** Runs while this file's tests do. Null, loudly, without Python. */
export function useMoto() {
  if (!isInstalled('python3')) return null;
  let running: Launched | undefined;
  let [url, keys, made] = ['', {} as Json, 0];
  beforeAll(async () => {
    const env = {
      PYTHONPATH: await installPythonPackages(REQUIREMENTS),
      NO_PROXY: '127.0.0.1',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
    running = await launch('python3', ['test/queues/moto-server.py', JSON.stringify(USERS)], { ready: READY, env });
    ({ url, keys } = JSON.parse(READY.exec(running.output())?.[1] as string));
  }, INSTALL_TIME_MS);
  afterAll(() => running?.stop());

  const fieldsOf = (user: keyof typeof USERS) => ({ region: 'us-east-1', ...keys[user] });

  async function asAdmin(service: AwsService, method: string, path: string, headers = {}, body = '') {
    const call = { method, path, headers, body: Buffer.from(body) };
    const signed = new AwsSigner(service, fieldsOf('admin'), url).sign(call, Date.now()).headers;
    const named = signed.flatMap((name, at) => (at % 2 === 0 ? [[name, signed[at + 1]]] : []));
    const answer = await exchange(url + path, method, Object.fromEntries(named), call.body);
    if (answer.status >= 300) throw new Error(`moto answered ${answer.status}: ${answer.body}`);
    return answer;
  }

  async function call(service: 'sqs' | 'kinesis', action: string, input: object): Promise<Json> {
    const [prefix, version] = PROTOCOLS[service];
    const headers = { 'x-amz-target': `${prefix}.${action}`, 'content-type': `application/x-amz-json-${version}` };
    return JSON.parse((await asAdmin(service, 'POST', '/', headers, JSON.stringify(input))).body || '{}');
  }

  return {
    fieldsOf,
    call,
    getObject: (path: string) => asAdmin('s3', 'GET', path),
    forward: (method: string, path: string, headers: object, body: Buffer) =>
      exchange(url + path, method, headers, body),
    /** Makes a queue, stream or bucket, and gives a destination that reaches it through `origin`. */
    async create(type: AwsService, { origin = url, suffix = '', Attributes = {} } = {}): Promise<Json> {
      const name = `made-${++made}${suffix}`;
      const fields = { type, ...fieldsOf('sender') };
      if (type === 'sqs') {
        const { QueueUrl } = await call('sqs', 'CreateQueue', { QueueName: name, Attributes });
        return { ...fields, queue_url: origin + new URL(QueueUrl).pathname };
      }
      if (type === 'kinesis') await call('kinesis', 'CreateStream', { StreamName: name, ShardCount: 1 });
      else await asAdmin('s3', 'PUT', `/${name}`);
      return { ...fields, [type === 's3' ? 'bucket' : 'stream']: name, endpoint: origin };
    },
  };
}

export type Moto = NonNullable<ReturnType<typeof useMoto>>;
