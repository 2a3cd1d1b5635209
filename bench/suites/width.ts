import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createCertificate } from '../../test/support/servers.js';
import { connect } from '../lib/client.js';
import { openSession, storedBytes } from '../lib/disk/disk.js';
import { slowDiskEnv } from '../lib/disk/slow-disk.js';
import { type Shape, startLoad } from '../lib/load.js';
import { columns, measure } from '../lib/measure.js';
import { randomKey } from '../lib/payloads.js';
import { choose, type Options, progress, scaled } from '../lib/suite.js';
import { STORES, type Store, type Surehook, startSurehook } from '../lib/surehook.js';
import { describeMachine, figure, printTable, type Row } from '../lib/table.js';

export const description = 'Delivery under other payloads, receivers, endpoint settings and disks';

/** How a scenario differs from `BASE`. */
interface Scenario extends Partial<Shape> {
  https?: boolean;
  /** Every event must meet this schema. A node without it takes turns, since the machine drifts by more than it costs. */
  schema?: object;
  syncMs?: number;
  /** Another session holds a snapshot throughout, so PostgreSQL can clean nothing up. */
  longTransaction?: boolean;
  /** It lets go after this many deliveries, and the rate is measured from then on. */
  endsAfter?: number;
}

const BASE: Shape = { tenants: 20, endpoints: 1, publishers: 64 };

const orderingKey = (n: number): string => `,"ordering_key":"key-${n % 1000}"`;
const withAndWithoutKeys = (name: string, scenario: Scenario): Record<string, Scenario> => ({
  [name]: scenario,
  [`${name}-keys`]: { ...scenario, members: randomKey },
});

/** Of a tenant's two endpoints, the first passes and the second fails on its last condition. */
const filter = (n: number): object[] => [
  { path: 'items.0.price', op: 'gte', value: '10.5' },
  { path: 'items.9.qty', op: 'eq', value: 10 + n },
];

/** As a shop would write it: closed objects, a reference, a pattern, lengths and bounds. */
const ORDER_SCHEMA = {
  type: 'object',
  required: ['sent_at', 'items'],
  additionalProperties: false,
  properties: {
    sent_at: { type: 'number', minimum: 0 },
    currency: { enum: ['EUR', 'USD'] },
    items: { type: 'array', minItems: 1, items: { $ref: '#/$defs/item' } },
  },
  $defs: {
    item: {
      type: 'object',
      required: ['sku', 'name', 'qty', 'price'],
      additionalProperties: false,
      properties: {
        sku: { type: 'string', pattern: '^[0-9a-f]{24}$' },
        name: { type: 'string', minLength: 1, maxLength: 200 },
        qty: { type: 'integer', minimum: 1, maximum: 1000 },
        price: { type: 'number', exclusiveMinimum: 0 },
      },
    },
  },
};

async function describeOrders(surehook: Surehook, schema: object): Promise<void> {
  const client = connect(surehook);
  const fields = { description: 'An order was made', schema, validate: true };
  await client.json('PUT', '/event-types/order.created', fields, 200).finally(client.close);
}

const SMALL_SCRIPT = `function handler(webhook) {
  webhook.payload.kind = webhook.eventType.replace('.', '_');
  webhook.headers['x-items'] = webhook.payload.data.items.length;
  return webhook;
}`;

function scenarios(options: Options): Record<string, Scenario> {
  const origins = scaled(1000, options);
  const crowd = scaled(10_000, options);
  return {
    ...withAndWithoutKeys('1kb', {}),
    ...withAndWithoutKeys('100b', { items: 1 }),
    ...withAndWithoutKeys('25kb', { items: 260 }),
    ...withAndWithoutKeys('1mb', { items: 10_500, publishers: 8, window: 200 }),
    validated: { schema: ORDER_SCHEMA },
    https: { https: true },
    origins: { tenants: origins, sink: { origins } },
    'slow-receivers': { sink: { delayMs: 200 } },
    filters: { endpoints: 2, matches: 1, endpoint: (n) => ({ filter: filter(n) }) },
    unordered: { members: orderingKey },
    ordered: { members: orderingKey, endpoint: () => ({ ordered: true }) },
    hex: { endpoint: () => ({ signing: { scheme: 'hex', header: 'x-signature' } }) },
    ed25519: { endpoint: () => ({ signing: { scheme: 'ed25519' } }) },
    transform: { endpoint: () => ({ transform: SMALL_SCRIPT }) },
    'crowd-all': { tenants: 1, endpoints: crowd, publishers: 1, window: 2 * crowd },
    'crowd-one': {
      tenants: 1,
      endpoints: crowd,
      matches: 1,
      endpoint: (n) => ({ event_types: [`order.kind_${n}`] }),
      type: (n) => `order.kind_${n % crowd}`,
    },
    'slow-disk': { syncMs: 2 },
    'slow-disk-latency': { syncMs: 2, rate: 200 },
    'long-transaction': { longTransaction: true },
    'after-long-transaction': { longTransaction: true, endsAfter: scaled(100_000, options) },
  };
}

export async function run(options: Options): Promise<void> {
  const all = scenarios(options);
  const stores = choose(options.targets, STORES);
  const rows: Row[] = [];
  for (const name of choose(options.scenarios, Object.keys(all))) {
    for (const store of stores.filter((store) => store === 'postgres' || !all[name].longTransaction)) {
      const profile = options.profile && `${options.profile}/${name}-${store}`;
      const cells = await measureAfresh(store, all[name], { ...options, profile }).catch((error) => {
        process.exitCode = 1;
        return { failure: String(error.message).split('\n')[0] };
      });
      const row = { scenario: name, store, ...cells };
      progress(Object.values(row).join(' | '));
      rows.push(row);
    }
  }
  console.log(`${describeMachine()}. Median (range) of ${options.rounds} runs of ${options.seconds} s.\n`);
  printTable(rows);
}

/** Delivers at least `count` events, and gives how many. */
async function deliver(surehook: Surehook, count: number): Promise<number> {
  const load = await startLoad(surehook, BASE);
  let delivered = 0;
  try {
    while (delivered < count) {
      const { events, lost } = await load.run(1);
      if (lost > 0) throw new Error(`${lost} deliveries did not arrive`);
      delivered += events;
    }
    return delivered;
  } finally {
    await load.stop();
  }
}

async function measureAfresh(store: Store, scenario: Scenario, options: Options): Promise<Row> {
  const certificate = scenario.https ? await createCertificate(await mkdtemp(join(tmpdir(), 'tls-'))) : undefined;
  const surehook = await startSurehook(store, {
    profile: options.profile,
    env: certificate && { NODE_EXTRA_CA_CERTS: certificate.caFile },
    diskEnv: scenario.syncMs ? slowDiskEnv(scenario.syncMs) : undefined,
  });
  const targets = [surehook];
  try {
    if (scenario.schema) {
      await describeOrders(surehook, scenario.schema);
      targets.push(await startSurehook(store));
    }
    let earlierEvents = 0;
    if (scenario.longTransaction) {
      const session = await openSession(surehook);
      await session.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
      if (scenario.endsAfter) {
        earlierEvents = await deliver(surehook, scenario.endsAfter);
        await session.query('COMMIT');
      }
    }
    const [result, plain] = await measure(
      targets,
      { ...BASE, ...scenario, sink: { ...scenario.sink, certificate } },
      options,
    );
    return {
      ...columns(result),
      'disk B/event': figure((await storedBytes(surehook)) / (earlierEvents + result.events)),
      ...(plain && {
        'against no schema: rate / CPU': [
          result.perSecond.median / plain.perSecond.median,
          result.nodeMicros / plain.nodeMicros,
        ]
          .map((ratio) => ratio.toFixed(2))
          .join(' / '),
      }),
    };
  } finally {
    await Promise.all(targets.map((target) => target.stop()));
  }
}
