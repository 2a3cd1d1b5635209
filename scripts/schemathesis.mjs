// Sends generated requests to a throwaway node, and checks its answers against both OpenAPI documents:
//   pip install schemathesis && npm run schemathesis -- [options of `schemathesis run`]
// Set TEST_DATABASE_URL to an empty PostgreSQL database to use that in place of SQLite.
import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Svix } from 'svix';
import { createSurehook } from '../dist/index.js';
import { startPriceProviders } from '../test/support/price-providers.ts';
import { contract, startStellarRpc } from '../test/support/stellar-rpc.ts';

const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
];

const folder = mkdtempSync(join(tmpdir(), 'surehook-schemathesis-'));
const receiver = createServer((request, response) => request.resume().on('end', () => response.end()));
await once(receiver.listen(0, '127.0.0.1'), 'listening');
const providers = await startPriceProviders();
const rpc = await startStellarRpc();
const apiKey = randomBytes(24).toString('hex');
const surehook = await createSurehook({
  ...providers.settings,
  port: 0,
  apiKey,
  dataDir: join(folder, 'data'),
  databaseUrl: process.env.TEST_DATABASE_URL,
  encryptionKey: randomBytes(32).toString('base64'),
  allowNetworks: ['127.0.0.1'],
});

/** The fields that decide where each type of destination sends. */
function destinationsAt(url) {
  const { host } = new URL(url);
  const private_key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs8',
    format: 'pem',
  });
  const service_account = { type: 'service_account', client_email: 'a@example.com', private_key, token_uri: url };
  return {
    sqs: { queue_url: `${url}/123456789012/orders` },
    kinesis: { endpoint: url },
    s3: { endpoint: url },
    pubsub: { endpoint: url, service_account },
    servicebus: { connection_string: `Endpoint=${url};SharedAccessKeyName=send;SharedAccessKey=key` },
    rabbitmq: { url: `amqp://${host}` },
    kafka: { brokers: [host] },
  };
}

/** One of each thing, by the end of the path before its id. */
async function createFixtures() {
  const urls = { url: `http://127.0.0.1:${receiver.address().port}`, rpc_url: rpc.url };
  const contract_ids = [contract(1)];
  const endpoint = await surehook.endpoints.create({ url: urls.url });
  const event = await surehook.publish({ type: 'order.created', data: {} });
  const [delivery] = (await surehook.events.get(event.id)).deliveries;
  const source = await surehook.sources.create({ rpc_url: rpc.url, contract_ids, wallets_only: true });
  const task = await surehook.tenants.erase('gone');
  await surehook.assets.create({ code: 'XLM' });
  const alert = await surehook.alerts.create({ asset_code: 'XLM', type: 'above', threshold: 1 });

  const svix = new Svix(apiKey, { serverUrl: surehook.url });
  const app = await svix.application.create({ name: 'Acme', uid: 'acme' });
  await svix.eventType.create({ name: 'order.paid', description: 'Paid' });
  const paths = {
    endpoints: endpoint.id,
    events: event.id,
    deliveries: delivery.id,
    sources: source.id,
    tasks: task.task_id,
    alerts: alert.id,
    prices: 'XLM',
    tenants: 'acme',
    'event-types': 'order.paid',
    'event-type': 'order.paid',
    'background-task': task.task_id,
    app: app.id,
    access: app.id,
    'webhook/endpoint': (await svix.operationalWebhookEndpoint.create({ url: urls.url })).id,
    endpoint: (await svix.endpoint.create(app.id, { url: urls.url })).id,
    msg: (await svix.message.create(app.id, { eventType: 'order.paid', payload: {} })).id,
  };
  const fields = { contract_ids, delivery_id: delivery.id, asset_code: 'XLM', eventType: 'order.paid' };
  const pulled = await surehook.endpoints.create({ destination: { type: 'pull' } });
  return { urls, destinations: destinationsAt(urls.url), paths, fields, pulled: pulled.id };
}

async function check(document) {
  const options = ['--header', `Authorization: Bearer ${apiKey}`, '--checks', CHECKS.join(), '--request-timeout', '70'];
  options.push('--suppress-health-check', 'too_slow');
  const run = spawn(
    'schemathesis',
    ['run', surehook.url + document, '--url', surehook.url, ...options, ...process.argv.slice(2)],
    { cwd: folder, stdio: 'inherit', env },
  );
  const [code] = await once(run, 'exit');
  if (code !== 0) process.exitCode = 1;
}

const env = {
  ...process.env,
  PYTHONDONTWRITEBYTECODE: '1',
  SCHEMATHESIS_HOOKS: resolve('scripts/schemathesis-hooks.py'),
  SUREHOOK_FIXTURES: JSON.stringify(await createFixtures()),
};
try {
  await check('/docs/svix/openapi.json');
  await check('/openapi.json');
} finally {
  await surehook.stop();
  await Promise.all([providers.stop(), rpc.stop()]);
  receiver.close();
  rmSync(folder, { recursive: true });
}
