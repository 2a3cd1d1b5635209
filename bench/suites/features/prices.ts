import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as delay } from 'node:timers/promises';
import { Engine } from '../../../src/engine.js';
import { withBand } from '../../../src/features/prices/alerts.js';
import { saveAlerts } from '../../../src/features/prices/price-store.js';
import { parseSettings } from '../../../src/features/settings.js';
import { type PriceProviders, startPriceProviders } from '../../../test/support/price-providers.js';
import { type Client, connect } from '../../lib/client.js';
import { verdict } from '../../lib/each-store.js';
import { inParallel } from '../../lib/load.js';
import { cpuMicros } from '../../lib/probes.js';
import { now, spread } from '../../lib/stats.js';
import { choose, type Options, progress, scaled } from '../../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../../lib/surehook.js';
import { figure, printTable, type Row, range } from '../../lib/table.js';
import { startParts } from '../../lib/target.js';

export const description =
  'Price reads beside other keyed routes, and the longest stall while 100,000 alerts are checked';

const PRICE_ROUTE = '/prices/XLM';
const READS = 10_000;
const READ_ROUNDS = 5;
const ALERTS = 100_000;
const TENANTS = 100;
const LONGEST_STALL_MS = 100;

/** The routes take turns, and the first round only warms them up. */
async function measureReads(surehook: Surehook, client: Client, store: Store, options: Options): Promise<Row[]> {
  const [endpoint] = (await client.json<{ data: { id: string }[] }>('GET', '/webhooks/endpoints')).data;
  const paths = {
    [PRICE_ROUTE]: PRICE_ROUTE,
    '/me': '/me',
    '/webhooks/endpoints/:id': `/webhooks/endpoints/${endpoint.id}`,
  };
  const runs = Object.entries(paths).map(([route, path]) => ({
    route,
    path,
    rates: [] as number[],
    cpu: [] as number[],
  }));
  const pids = [...surehook.pids.nodes, ...surehook.pids.databases];
  for (let round = 0; round <= READ_ROUNDS; round++) {
    for (const { route, path, rates, cpu } of runs) {
      const count = scaled(route === path ? READS : READS / 5, options);
      const [start, cpuBefore] = [now(), cpuMicros(...pids)];
      await inParallel(count, () => client.request('GET', path, '', 200));
      if (round === 0) continue;
      rates.push((count / (now() - start)) * 1000);
      cpu.push((cpuMicros(...pids) - cpuBefore) / count);
    }
  }
  const [price, ...others] = runs.map(({ rates }) => spread(rates));
  const [fastest] = others.sort((a, b) => b.median - a.median);
  return runs.map(({ route, rates, cpu }) => ({
    store,
    route: `GET ${route}`,
    'reads/s': range(spread(rates)),
    'CPU µs': figure(spread(cpu).median),
    ...(route === PRICE_ROUTE && {
      'of the fastest other': `${figure((price.median / fastest.median) * 100)}%`,
      goal: 'within its range',
      met: verdict(price.median >= fastest.min),
    }),
  }));
}

async function seedAlerts({ services: { platform } }: Engine, count: number): Promise<void> {
  const fields = { asset: 'XLM', type: 'above', repeats: 1, armed: 1, base_price: null, fired_at: null } as const;
  for (let start = 0; start < count; start += 1000) {
    const alerts = Array.from({ length: Math.min(1000, count - start) }, (_, i) =>
      withBand({ ...fields, key: platform.keys.next(), tenant: `t${i % TENANTS}`, threshold: `1.${start + i}` }),
    );
    await saveAlerts(platform.database, alerts);
  }
}

/** The store passes to an engine in this process, whose event loop can be watched. */
async function measureAlerts(
  { env, nodes, dataDir }: Surehook,
  providers: PriceProviders,
  count: number,
): Promise<Row[]> {
  await nodes[0].stop('SIGTERM');
  const where = env.SUREHOOK_DATABASE_URL ? { databaseUrl: env.SUREHOOK_DATABASE_URL } : { dataDir };
  const settings = { ...where, ...providers.settings, encryptionKey: env.SUREHOOK_ENCRYPTION_KEY, logLevel: 'error' };
  const engine = await Engine.start({ settings: parseSettings(settings), listen: false });
  try {
    const { prices, platform } = engine.services;
    await prices.refresh();
    await seedAlerts(engine, count);
    const rows: Row[] = [];
    for (const [step, price, expected] of [
      ['none fire', 0.3, 0],
      ['all fire', 3, count],
      ['all re-arm', 0.3, count],
    ] as const) {
      providers.setPrice('XLM', price);
      const stalls = monitorEventLoopDelay({ resolution: 1 });
      stalls.enable();
      // It measures between its own ticks, so it needs one on each side.
      await delay(5);
      const start = now();
      await prices.refresh();
      const ms = now() - start;
      await delay(5);
      stalls.disable();
      const events = platform.database.db.selectFrom('events').select(({ fn }) => fn.countAll().as('published'));
      const { published } = await events.executeTakeFirstOrThrow();
      if (published !== expected) throw new Error(`${published} alerts fired, not ${expected}`);
      rows.push({
        alerts: `${figure(count)}, ${step}`,
        'refresh ms': figure(ms),
        'longest stall ms': figure(stalls.max / 1e6, 1),
        goal: `< ${LONGEST_STALL_MS}`,
        met: verdict(stalls.max / 1e6 < LONGEST_STALL_MS),
      });
    }
    return rows;
  } finally {
    await engine.stop();
  }
}

export async function run(options: Options): Promise<void> {
  const scenarios = choose(options.scenarios, ['reads', 'alerts']);
  const [reads, alerts]: Row[][] = [[], []];
  for (const store of choose(options.targets, STORES)) {
    progress(`prices on ${store}`);
    await startParts(async (keep) => {
      const providers = keep(await startPriceProviders());
      const surehook = keep(await startSurehook(store, { env: providers.env, profile: options.profile }));
      const client = connect(surehook);
      keep({ stop: client.close });
      // Paused, so that each alert stores a delivery and nothing is sent.
      const endpoint = { url: providers.horizon.url, status: 'paused' };
      await inParallel(TENANTS, (n) =>
        client.json('POST', '/webhooks/endpoints', { ...endpoint, tenant: `t${n}` }, 201),
      );
      await client.json('POST', '/prices/assets', { code: 'XLM' }, 201);
      await client.json('POST', '/prices/refresh');
      if (scenarios.includes('reads')) reads.push(...(await measureReads(surehook, client, store, options)));
      if (!scenarios.includes('alerts')) return;
      alerts.push(
        ...(await measureAlerts(surehook, providers, scaled(ALERTS, options))).map((row) => ({ store, ...row })),
      );
    }).then((parts) => parts.stop());
  }
  printTable(reads);
  printTable(alerts);
}
