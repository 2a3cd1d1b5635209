import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { KINDS } from '../../../dashboard/src/destinations/kinds.js';
import { rowsFor } from '../../../dashboard/src/destinations/queue-fields.js';
import { verify } from '../../../src/client/index.js';
import { destinationSchema } from '../../../src/destinations/kinds.js';
import { issueCertificates } from '../../credentials/support.js';
import { startNode } from '../../support/node.js';
import { startReceiver } from '../../support/receiver.js';
import { fill, go, inspect, PHONE_IN_SPANISH, press, see, useBrowser, visit } from '../support.js';

const openPage = useBrowser();

test('a customer makes a pull endpoint, and pulls with what the pages show', async () => {
  const node = await startNode('sqlite');
  const page = await openPage();
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  await go(page, '/portal/endpoints/new');
  await page.getByLabel('Where it should go').selectOption('pull');
  expect(await page.locator('[name=url], [data-group=headers], [data-group=auth], [data-group=batch]').count()).toBe(0);
  await press(page, 'Create endpoint');
  await see(page, 'It will not be shown again');
  await inspect(page, 'pull-token');
  const [PULL_TOKEN, secret] = await page.locator('dialog pre').allInnerTexts();
  await press(page, 'Done');
  await see(page, 'Nobody has pulled from this endpoint yet');
  await press(page, 'How to pull');
  await see(page, '3. Acknowledge');
  const [pull, ack] = await page.locator('.copy-box pre').allInnerTexts();
  const run = async (command: string) =>
    JSON.parse((await promisify(exec)(command, { env: { PATH: process.env.PATH, PULL_TOKEN } })).stdout);

  await node.publish({ tenant: 'acme' });
  const [{ receipt, headers, body }] = (await run(pull)).data;
  verify(body, headers, secret);
  await run(ack.replace('rcp_…', receipt));
  const [{ id, endpoint_id }] = await node.waitForDeliveries('status=delivered', 1);
  await go(page, `/portal/deliveries/${id}`);
  await see(page, 'Acknowledged');
  expect(await page.locator('.timeline').innerText()).not.toMatch(/POST|No response/);
  await node.patch(`/webhooks/endpoints/${endpoint_id}`, { status: 'paused' });
  await go(page, `/portal/endpoints/${endpoint_id}/pull`);
  await see(page, 'Pulls get no deliveries until it is active again');
  await node.patch(`/webhooks/endpoints/${endpoint_id}`, { status: 'disabled' });
  await node.publish({ tenant: 'acme' });
  await node.waitForDeliveries('status=dead_letter', 1);
  await go(page, '/portal/dead-letters');
  await page.getByRole('link', { name: `Pull endpoint ${endpoint_id}` }).waitFor();
});

test('the form has every kind of destination, and each of its fields', () => {
  const askedApart = ['type', 'sasl', 'tls', 'envelope', 'delete_after_idle_seconds'];
  const ofApi = destinationSchema.options.map(({ shape }) => [
    shape.type.value,
    Object.keys(shape)
      .filter((name) => !askedApart.includes(name))
      .sort(),
  ]);
  const ofForm = KINDS.map((kind) => [
    kind,
    rowsFor(kind)
      .flatMap((row) => row.map(({ name }) => name))
      .sort(),
  ]);
  expect(Object.fromEntries(ofForm)).toMatchObject(Object.fromEntries(ofApi));
});

test("a queue's masked secret is kept by an edit, but not for another address", async () => {
  const [node, { port }] = [await startNode('sqlite'), await startReceiver()];
  const page = await openPage();
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  await go(page, '/portal/endpoints/new');
  await fill(page, { url: 'left over' });
  await page.getByLabel('Where it should go').selectOption('kafka');
  await page.getByLabel('SASL mechanism').selectOption('plain');
  await fill(page, {
    'destination.brokers': `127.0.0.1:${port}`,
    'destination.topic': 'orders',
    'destination.sasl.username': 'ann',
    'destination.sasl.password': 'hunter-2',
  });
  const { root, ann } = await issueCertificates();
  await page.locator('[data-group=tls]').click();
  await fill(page, { 'tls.cert': ann.cert, 'tls.key': ann.key, 'tls.ca': root.cert });
  await press(page, 'Create endpoint');
  await see(page, 'Signing secret');
  await press(page, 'Done');

  await press(page, 'Edit');
  await fill(page, { 'destination.topic': 'other' });
  await press(page, 'Save changes');
  await page.locator('[name="destination.sasl.password"][aria-invalid=true]').waitFor();
  await inspect(page, 'kafka-form');
  await fill(page, { 'destination.topic': 'orders', 'destination.sasl.username': 'bob' });
  await press(page, 'Save changes');
  await see(page, 'Changes saved');
  await see(page, 'bob');
  const [{ destination, tls }] = await node.all('/webhooks/endpoints');
  expect(tls).toEqual({ cert: ann.cert, key: '********', ca: root.cert });
  const sasl = { mechanism: 'plain', username: 'bob', password: '********' };
  expect(destination).toEqual({ type: 'kafka', brokers: [`127.0.0.1:${port}`], topic: 'orders', tls: true, sasl });
});

test('the pages promise a Kinesis record headers only in an envelope, and name what conflicts', async () => {
  const [node, { url }] = [await startNode('sqlite'), await startReceiver()];
  const key = { region: 'eu-west-1', access_key_id: 'AKIAIOSFODNN7EXAMPLE', secret_access_key: 'secret' };
  const { id, secret } = await node.createEndpoint({
    tenant: 'acme',
    destination: { type: 'kinesis', stream: 'arn:aws:kinesis:eu-west-1:123456789012:stream/a', endpoint: url, ...key },
    transform: 'const handler = (webhook) => ({ ...webhook, headers: { "x-own": "yes" } });',
  });
  const page = await openPage(PHONE_IN_SPANISH);
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  const preview = async () => {
    await go(page, `/portal/endpoints/${id}/transformation`);
    await see(page, 'Se muestra con sangría');
    return page.locator('section.trial').innerText();
  };
  expect(await preview()).not.toMatch(/x-own|se añaden después/);

  await go(page, `/portal/endpoints/${id}/edit`);
  expect(await page.locator('[data-group=signing]').count()).toBe(0);
  await page.getByLabel('Incluir el ID y la firma').check();
  await page.locator('[data-group=signing]').waitFor();
  await fill(page, { 'destination.region': 'us-east-1', 'destination.secret_access_key': 'secret' });
  await press(page, 'Guardar cambios');
  await see(page, 'indican otra región');
  await inspect(page, 'kinesis-form');
  await fill(page, { 'destination.region': key.region });
  await press(page, 'Guardar cambios');
  await see(page, 'Un objeto con headers y body');
  expect(await node.get(`/webhooks/endpoints/${id}/secret`)).toMatchObject({ secret });
  await go(page, `/portal/endpoints/${id}/verify`);
  await see(page, 'Interpreta el registro como JSON');
  expect(await preview()).toContain('x-own: yes');
});

test('a dead letter leads to the editor, which shows what each edit would send', async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  const transform = 'function handler(webhook) {\n  webhook.payload = webhook.payload.data.order.id;\n}';
  await node.put('/event-types/order.paid', { description: 'Paid', examples: [{ id: 'example' }] });
  await node.createEndpoint({ tenant: 'acme', url: receiver.url, transform });
  await node.post('/events', '{"tenant":"acme","type":"order.paid","data":{"id":12345678901234567890}}');
  const [{ id }] = await node.waitForDeliveries('status=dead_letter', 1);
  const page = await openPage(PHONE_IN_SPANISH);
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  await go(page, `/portal/deliveries/${id}`);
  await see(page, 'No se envió nada');
  await press(page, 'Editar el script');
  const result = () => page.locator('section.trial').innerText();
  await expect.poll(result).toMatch(/pasaría a ser fallida.*TypeError.*line 2/s);

  await fill(page, { transform: 'const handler = ({ payload }) => ({ method: "PUT", payload: [payload.data.id] });' });
  await expect.poll(result).toMatch(/PUT http:.*\[\s+12345678901234567890\s+\]/s);
  await inspect(page, 'transformation');
  await page.getByLabel('Probar con').selectOption({ label: 'order.paid' });
  await expect.poll(result).toContain('"example"');
  expect(receiver.requests).toEqual([]);
  await press(page, 'Guardar cambios');
  await see(page, 'Se ejecuta con cada evento');
  await node.post('/webhooks/dlq/replay', { delivery_id: id });
  await node.waitForDeliveries('status=delivered', 1);
  expect(receiver.requests[0].body.toString()).toBe('[12345678901234567890]');
});
