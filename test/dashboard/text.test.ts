import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { clipboard, press, see, signIn, useBrowser, visit } from './support.js';

const openPage = useBrowser();
const MARKUP = '<img src=x class=injected>{{count}}$t(nav.keys)</td>';

test('markup in every field that a user controls stays text', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver((_, response) => void response.writeHead(500).end(`response ${MARKUP}`));
  const tenant = `tenant ${MARKUP}`;
  const endpoint = await node.createEndpoint({
    url: `${receiver.url}/?<b>`,
    tenant,
    description: `description ${MARKUP}`,
    filter: [{ path: `path ${MARKUP}`, op: 'ne', value: MARKUP }],
    retry: { max_attempts: 1 },
  });
  const event = await node.publish({
    tenant,
    idempotency_key: `key ${MARKUP}`,
    ordering_key: `line ${MARKUP}`,
    data: `data ${MARKUP}`,
  });
  const [delivery] = await node.waitForDeliveries('status=dead_letter&event_type=order.created', 1);
  await node.post('/keys', { name: `name ${MARKUP}`, role: 'read', tenant });
  const page = await openPage();
  await signIn(page, node);

  const shown = {
    '/endpoints': ['tenant', 'description'],
    [`/endpoints/${endpoint.id}`]: ['tenant', 'description', 'path'],
    '/events': ['tenant', 'key'],
    [`/events/${event.id}`]: ['key', 'line', 'data'],
    [`/deliveries/${delivery.id}`]: ['response', 'data'],
    '/dead-letters': ['tenant'],
    [`/search?q=${encodeURIComponent(`query ${MARKUP}`)}`]: ['query'],
    '/keys': ['name', 'tenant'],
  };
  for (const [path, fields] of Object.entries(shown)) {
    await visit(page, node.url + path);
    for (const field of fields) await see(page, `${field} ${MARKUP}`);
    expect(await page.locator('.injected').count()).toBe(0);
  }
  await press(page, 'Revoke');
  await see(page, `Everything that uses name ${MARKUP} will stop`);
});

test('a payload is shown, saved and copied as it was published, and a large one a part at a time', async () => {
  const node = await startNode('sqlite');
  await node.createEndpoint({ url: (await startReceiver()).url });
  const publish = (data: string) => node.post('/events', `{"type":"a","data":${data}}`);
  const data = '{"b":1, "2":1.10,\r\n\t"a":9007199254740993,"__proto__":{"data":"\\u0000\\"é😀"}}';
  const { id } = await publish(data);
  const [delivery] = await node.waitForDeliveries('status=delivered', 1);
  const page = await openPage();
  const payload = page.locator('.payload');

  await signIn(page, node, `/events/${id}`);
  expect(await payload.textContent()).toBe(data);
  await visit(page, `${node.url}/deliveries/${delivery.id}`);
  expect(await payload.textContent()).toBe(data);
  const download = page.waitForEvent('download');
  await press(page, 'Download');
  expect(await readFile(await (await download).path(), 'utf8')).toBe(data);

  const large = `[${'1.10,'.repeat(209_000)}0]`;
  await visit(page, `${node.url}/events/${(await publish(large)).id}`);
  await press(page, 'Show more');
  await see(page, 'The first 100,000 of 1,045,003 characters');
  await press(page, 'Copy');
  await expect.poll(async () => (await clipboard(page)) === large).toBe(true);
});
