import { expect, test } from 'vitest';
import { usable } from '../support/browser.js';
import { startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { account } from '../support/stellar-rpc.js';
import { startShowcase } from './showcase.js';
import { go, inspect, press, SCREENSHOTS, see, signIn, useBrowser, visit } from './support.js';

const WIDE = { width: 1280, height: 900 };
const NARROW = { width: 360, height: 760 };
const LOOKS = [
  { name: 'light-wide', colorScheme: 'light', viewport: WIDE, locale: 'en-US' },
  { name: 'dark-narrow', colorScheme: 'dark', viewport: NARROW, locale: 'es-ES' },
  { name: 'dark-wide', colorScheme: 'dark', viewport: WIDE, locale: 'es-ES' },
  { name: 'light-narrow', colorScheme: 'light', viewport: NARROW, locale: 'en-US' },
] as const;

const openPage = useBrowser();

test('every page fits and is accessible in each look', { timeout: 240_000 }, async () => {
  const { node, tripped, failing, dead, source } = await startShowcase();
  for (const { name: look, ...options } of LOOKS.slice(0, SCREENSHOTS ? 4 : 2)) {
    const page = await openPage(options);
    await visit(page, node.url);
    await inspect(page, `${look}-sign-in`);
    await signIn(page, node);
    const { token } = await node.post('/tenants/northwind/portal-link');
    const paths = {
      overview: '/',
      tenants: '/tenants',
      tenant: '/tenants/northwind',
      endpoints: '/endpoints',
      endpoint: `/endpoints/${tripped.id}`,
      'endpoint-form': `/endpoints/${failing.id}/edit`,
      verify: `/endpoints/${failing.id}/verify`,
      events: '/events',
      event: `/events/${dead.event_id}`,
      deliveries: '/deliveries',
      delivery: `/deliveries/${dead.id}`,
      'dead-letters': '/dead-letters',
      'event-types': '/event-types',
      'event-type': '/event-types/invoice.paid',
      'event-type-form': '/event-types/invoice.paid/edit',
      sources: '/sources',
      source: `/sources/${source.id}`,
      prices: '/prices',
      price: '/prices/XLM',
      keys: '/keys',
      'portal-links': '/portal-links',
      cluster: '/cluster',
      portal: `/portal#token=${token}`,
    };
    for (const [name, path] of Object.entries(paths)) {
      await (name === 'portal' ? visit(page, node.url + path) : go(page, path));
      if (name === 'overview') await page.locator('.attention li').nth(2).waitFor();
      if (name === 'endpoint') await page.locator('[popovertarget]').click();
      if (name === 'event-type') await page.locator('.opener').click();
      if (name === 'price') await page.getByRole('slider').press('ArrowLeft');
      if (name === 'cluster' && options.viewport === NARROW) await page.locator('.sidebar [aria-expanded]').click();
      if (name === 'endpoint-form')
        await page.evaluate("for (const group of document.querySelectorAll('details')) group.open = true");
      await inspect(page, `${look}-${name}`);
    }
    await page.close();
  }
});

test("a wallet's address and a network error leave room for the event type, and no word of the error is broken", async () => {
  const node = await startNode('sqlite');
  const { url, stop } = await startReceiver();
  await stop();
  const tenant = account('ann');
  await node.createEndpoint({ url, tenant, retry: { max_attempts: 1 } });
  await node.publish({ tenant });
  await node.waitForDeliveries('status=dead_letter', 1);
  const page = await openPage({ viewport: { width: 1000, height: 640 } });
  await signIn(page, node, '/deliveries');
  await usable(page);
  expect((await page.locator('td[data-kind=main]').boundingBox())?.width).toBeGreaterThan(150);
  await see(page, 'ECONNREFUSED');
  expect(await page.getByTitle(tenant).innerText()).toBe(`${tenant.slice(0, 4)}…${tenant.slice(-4)}`);
  for (const width of [1100, 1000]) {
    await page.setViewportSize({ width, height: 640 });
    const brokenWords = await page.evaluate(`{
      const text = document.querySelector('td .failure').firstChild;
      [...text.data.matchAll(/\\S+/g)].filter(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1;
      }).flat();
    }`);
    expect(brokenWords, `at ${width} px`).toEqual([]);
  }
  await inspect(page, 'long-values');
});

test('an empty install and its dialogs are accessible', async () => {
  const node = await startNode('sqlite');
  const page = await openPage({ viewport: WIDE });
  await signIn(page, node);
  await usable(page);
  await inspect(page, 'empty-first-steps');
  await press(page, 'API keys');
  await press(page, 'Create key');
  await press(page, 'Create key');
  await see(page, 'This is required.');
  await inspect(page, 'empty-dialog');
  await page.getByLabel('Name').fill('Checkout');
  await page.keyboard.press('Enter');
  await see(page, 'Your new key');
  await inspect(page, 'empty-secret');
});
