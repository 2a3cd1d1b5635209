import { DAY, isoTime } from '../../src/common/clock.js';
import { firstKeyAt, LAST_KEY } from '../../src/common/keys.js';
import { connect } from '../lib/client.js';
import { verdict } from '../lib/each-store.js';
import { complete, measureJob, purge, warmUp } from '../lib/long-jobs.js';
import { columns, measure } from '../lib/measure.js';
import { type Seeded, seedStore } from '../lib/seed.js';
import { startSink } from '../lib/sink.js';
import { time } from '../lib/stats.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';

export const description =
  'Every read route and bulk action, and the delivery rate, with 100,000 and 5,000,000 stored deliveries';

const SIZES = { small: 100_000, large: 5_000_000, stale: 5_000_000 };
const SLOWEST_READ_MS = 100;
const LEAST_RATE = 0.8;

/** For each filter, the values to try. */
type Filters = Record<string, string[]>;
interface Page {
  data: { id: string; event_id: string }[];
  next_cursor?: string | null;
}

/** Each filter alone, each pair, and all together. */
function combine(path: string, filters: Filters): string[] {
  const choices = Object.entries(filters).map(([name, values]) => values.map((value) => `${name}=${value}`));
  const pairs = choices.flatMap((firsts, i) =>
    firsts.flatMap((first) => choices.slice(i + 1).flatMap((seconds) => seconds.map((second) => `${first}&${second}`))),
  );
  const all = choices.filter(([first]) => !first.startsWith('event_id')).map(([first]) => first);
  return ['limit=50', 'limit=250', ...choices.flat(), ...pairs, all.join('&')].map((query) => `${path}?${query}`);
}

function reads(seeded: Seeded, { id, event_id }: Page['data'][number]): Record<string, string[]> {
  const { tenants, since, until, endpointId } = seeded;
  const tenant = ['tenant-0', 'tenant-2', `tenant-${tenants - 1}`];
  const types = ['order.created', 'invoice.paid', 'account.closed'];
  const status = ['delivered', 'pending', 'dead_letter', 'cancelled'];
  const times = { since: [isoTime(since + DAY)], until: [isoTime(until - DAY)] };
  const deep = firstKeyAt(since + 2 * DAY);
  const endpoint_id = [0, 3, tenants * 2 - 1].map(endpointId);
  const common = { event_type: types, ...times, cursor: [deep + LAST_KEY] };
  const reason = ['attempts_exhausted', 'gave_up_on_status', 'endpoint_disabled'];
  return {
    events: combine('/events', { tenant, type: types, idempotency_key: ['key-10'], ...times, cursor: [deep] }),
    deliveries: combine('/webhooks/deliveries', { tenant, endpoint_id, status, event_id: [event_id], ...common }),
    'deliveries of an endpoint': combine(`/webhooks/endpoints/${endpoint_id[0]}/deliveries`, { status, ...common }),
    'dead letters': combine('/webhooks/dlq', { tenant, endpoint_id, reason, ...common }),
    endpoints: combine('/webhooks/endpoints', { tenant, status: ['active', 'paused', 'disabled'] }),
    'dead-letter groups': combine('/webhooks/dlq/groups', { tenant }),
    'event types': combine('/event-types', { tenant }),
    stats: ['1h', '24h', '7d', '30d'].map((range) => `/stats?range=${range}`),
    'one by its id': [`/events/${event_id}`, `/webhooks/deliveries/${id}`, `/webhooks/endpoints/${endpoint_id[0]}`],
    others: ['/cluster/nodes', '/keys', '/me', '/soroban/sources', '/prices', '/prices/assets', '/prices/alerts'],
    'health and metrics': ['/health', '/metrics'],
  };
}

async function timeReads(surehook: Surehook, seeded: Seeded): Promise<Row[]> {
  const client = connect(surehook);
  const get = async (path: string): Promise<Page | undefined> => {
    if (!['/health', '/metrics'].includes(path)) return client.json<Page>('GET', path);
    const response = await fetch(surehook.url + path, { headers: { authorization: `Bearer ${surehook.key}` } });
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    await response.text();
  };
  const [sample] = (await client.json<Page>('GET', '/webhooks/deliveries?status=dead_letter')).data;
  const rows: Row[] = [];
  for (const [route, paths] of Object.entries(reads(seeded, sample))) {
    const timed = [];
    for (const path of paths) {
      const page = await get(path);
      const isShort = Boolean(page?.next_cursor) && (page as Page).data.length < 50;
      timed.push({ path, isShort, ms: (await time(() => get(path), 3)).median });
    }
    timed.sort((a, b) => b.ms - a.ms);
    rows.push({
      route,
      queries: timed.length,
      'pages cut short': timed.filter(({ isShort }) => isShort).length,
      'median ms': figure(timed[Math.floor(timed.length / 2)].ms, 1),
      'slowest ms': figure(timed[0].ms, 1),
      [`under ${SLOWEST_READ_MS}`]: verdict(timed[0].ms < SLOWEST_READ_MS),
      slowest: timed[0].path.replace(/^[^?]*\?/, '').slice(0, 80),
    });
  }
  client.close();
  return rows;
}

async function timeBulkActions(surehook: Surehook, seeded: Seeded, url: string): Promise<Row[]> {
  const client = connect(surehook);
  await warmUp(client, url);
  const post = (path: string, body: object): Promise<number> => complete(client, 'POST', `/webhooks${path}`, body);
  const backfill = async (tenant: string, dry_run: boolean): Promise<number> => {
    const { id } = await client.json<{ id: string }>('POST', '/webhooks/endpoints', { url, tenant }, 201);
    return post(`/endpoints/${id}/backfill`, { since: isoTime(seeded.since), dry_run });
  };
  const jobs: Record<string, () => Promise<number>> = {
    'count all dead letters': () => post('/dlq/replay', { filter: {}, dry_run: true }),
    "replay a tenant's": () => post('/dlq/replay', { filter: { tenant: 'tenant-1' } }),
    "discard an event type's": () => post('/dlq/discard', { filter: { event_type: 'invoice.paid' } }),
    'count a backfill of half the events': () => backfill('tenant-0', true),
    'backfill a small tenant': () => backfill('tenant-2', false),
    'erase a small tenant': () => complete(client, 'DELETE', `/tenants/tenant-${seeded.tenants - 1}`),
    'count a purge of everything': () => purge(client, seeded.until, true),
    'purge the oldest day': () => purge(client, seeded.since + DAY),
  };
  const rows: Row[] = [];
  for (const [job, work] of Object.entries(jobs)) rows.push(await measureJob(client, job, work));
  client.close();
  return rows;
}

async function compareRates(store: Store, full: Surehook, options: Options): Promise<Row[]> {
  const empty = await startSurehook(store);
  const shape = { tenants: 20, endpoints: 1, publishers: 64 };
  const [onEmpty, onFull] = await measure([empty, full], shape, options).finally(empty.stop);
  const kept = onFull.perSecond.median / onEmpty.perSecond.median;
  const outcome = `${figure(kept * 100)}%: ${verdict(kept >= LEAST_RATE)}`;
  return [
    { store, stored: 'nothing', ...columns(onEmpty) },
    { store, stored: 'large', ...columns(onFull), [`keeps ${LEAST_RATE * 100}%`]: outcome },
  ];
}

/** The scenario `stale`, on request, is `large` with PostgreSQL's statistics left as they were when it was empty. */
export async function run(options: Options): Promise<void> {
  const sizes = choose(options.scenarios, ['small', 'large', 'stale'] as const, ['small', 'large']);
  const rates: Row[] = [];
  console.log(`${describeMachine()}. Each query's time is the median of three, after one to warm up.\n`);
  for (const store of choose(options.targets, STORES)) {
    for (const size of sizes.filter((size) => size !== 'stale' || store === 'postgres')) {
      const [deliveries, endpoints] = [Math.max(1000, scaled(SIZES[size], options)), 10_000];
      const [surehook, sink] = [await startSurehook(store), await startSink()];
      try {
        progress(`${store}: seeding ${figure(deliveries)} deliveries`);
        const history = { deliveries, endpoints, url: sink.url, staleStatistics: size === 'stale' };
        const seeded = await seedStore(surehook, history);
        const rows = await timeReads(surehook, seeded);
        console.log(`${store}, ${size}: ${figure(deliveries)} deliveries and ${figure(endpoints)} endpoints\n`);
        printTable(rows);
        if (size === 'large') rates.push(...(await compareRates(store, surehook, options)));
        printTable(await timeBulkActions(surehook, seeded, sink.url));
      } finally {
        await Promise.all([surehook.stop(), sink.stop()]);
      }
    }
  }
  printTable(rates);
}
