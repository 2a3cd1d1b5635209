import type { Browser, Request } from 'playwright-core';
import { launchChromium, usable } from '../../test/support/browser.js';
import { connect } from '../lib/client.js';
import { onEachStore, type Stage, verdict } from '../lib/each-store.js';
import { seedStore } from '../lib/seed.js';
import { type Options, progress, scaled } from '../lib/suite.js';
import { figure, type Row } from '../lib/table.js';

export const description = 'How soon each page is usable, with 1,000,000 deliveries and 10,000 endpoints';

const GOAL = { usableMs: 1000, callMs: 100, firstLoadKb: 250 };

async function seedPages({ surehook, sink }: Stage, options: Options): Promise<Record<string, string>> {
  const sizes = { deliveries: scaled(1_000_000, options), endpoints: Math.max(8, scaled(10_000, options)) };
  const seeded = await seedStore(surehook, { ...sizes, url: sink.urls[0] });
  const client = connect(surehook);
  const dead = await client.json<{ data: { id: string; event_id: string }[] }>('GET', '/webhooks/dlq?limit=1');
  const { token } = await client.json<{ token: string }>('POST', '/tenants/tenant-0/portal-link', {});
  client.close();
  const endpoint = `/endpoints/${seeded.endpointId(0)}`;
  return {
    overview: '/',
    'overview, 30 days': '/?range=30d',
    endpoints: '/endpoints',
    'busiest endpoint': endpoint,
    'endpoint form': `${endpoint}/edit`,
    events: '/events',
    'events of a quiet tenant': `/events?tenant=tenant-${seeded.tenants - 1}`,
    'search for a tenant and key': '/search?q=tenant-0+key-10',
    'search for a key': '/search?q=key-10',
    event: `/events/${dead.data[0].event_id}`,
    deliveries: '/deliveries',
    'pending deliveries': '/deliveries?status=pending',
    'deliveries of a rare type': '/deliveries?event_type=account.closed',
    delivery: `/deliveries/${dead.data[0].id}`,
    'dead letters': '/dead-letters',
    sources: '/sources',
    prices: '/prices',
    keys: '/keys',
    cluster: '/cluster',
    portal: `/portal#token=${token}`,
    'portal dead letters': `/portal/dead-letters#token=${token}`,
  };
}

/** One visit with an empty cache. A call's time runs from its request to the end of its answer. */
async function visit(browser: Browser, { url, key }: Stage['surehook'], path: string): Promise<Row> {
  const page = await browser.newPage();
  await page.addInitScript(`sessionStorage.setItem('surehook.key', '${key}')`);
  const requests: Request[] = [];
  page.on('requestfinished', (request) => requests.push(request));
  await page.goto(url + path, { waitUntil: 'commit' });
  await usable(page);
  const usableMs = await page.evaluate<number>('performance.now()');
  await page.waitForLoadState('networkidle');

  const calls = requests.filter((request) => request.resourceType() === 'fetch');
  const callMs = Math.max(...calls.map((call) => call.timing().responseEnd - call.timing().requestStart));
  const files = await Promise.all(requests.filter((request) => !calls.includes(request)).map((file) => file.sizes()));
  const loadKb = files.reduce((sum, file) => sum + file.responseBodySize, 0) / 1000;
  await page.context().close();
  return {
    [`usable, ms (goal ${GOAL.usableMs})`]: figure(usableMs),
    calls: calls.length,
    [`slowest call, ms (goal ${GOAL.callMs})`]: figure(callMs),
    [`first load, KB (goal ${GOAL.firstLoadKb})`]: figure(loadKb),
    goals: verdict(usableMs < GOAL.usableMs && callMs < GOAL.callMs && loadKb < GOAL.firstLoadKb),
  };
}

export function run(options: Options): Promise<void> {
  return onEachStore(options, async (stage) => {
    const pages = await seedPages(stage, options);
    progress('Visiting the pages');
    const browser = await launchChromium();
    try {
      // The browser's own start is not the page's.
      await visit(browser, stage.surehook, '/keys');
      const rows: Row[] = [];
      for (const [name, path] of Object.entries(pages))
        rows.push({ page: name, ...(await visit(browser, stage.surehook, path)) });
      return rows;
    } finally {
      await browser.close();
    }
  });
}
