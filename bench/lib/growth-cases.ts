// What `growth` times. Each case is made twice, the second time ten times as large.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Surehook } from '../../dist/index.js';
import { inParallel } from './load.js';

/** The client and the library have the same methods. */
export type Calls = Pick<Surehook, 'dlq' | 'endpoints' | 'events' | 'eventTypes' | 'maintenance' | 'tasks' | 'tenants'>;

/** One job, as each interface that has it does it. */
export interface Job {
  call?(api: Calls): Promise<unknown>;
  /** `input` is the command's standard input. With `fails` it must end with the code for bad input. */
  command?: { args: string[]; input?: string; fails?: boolean };
  page?: string;
}

export interface Case {
  /** The small size, and what it counts. */
  size: [count: number, of: string];
  strictEventTypes?: boolean;
  /** Runs once on a new store. What it gives readies the job anew for each interface, whose name it gets. */
  prepare(api: Calls, size: number): Promise<(name: string) => Job | Promise<Job>>;
}

const NOWHERE = { url: 'http://127.0.0.1:1', status: 'paused' } as const;
const FAR_AHEAD = '2999-01-01T00:00:00Z';
const BATCH = 1000;

const times = <Item>(count: number, make: (n: number) => Item): Item[] =>
  Array.from({ length: count }, (_, n) => make(n));
const named = <Item>(count: number, prefix: string, make: (n: number) => Item): Record<string, Item> =>
  Object.fromEntries(times(count, (n) => [`${prefix}${n}`, make(n)]));

async function readAll(list: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of list);
}

async function follow(api: Calls, { task_id }: { task_id?: string | null }): Promise<void> {
  while (task_id && !(await api.tasks.get(task_id)).finished) await sleep(50);
}

async function publish(api: Calls, tenant: string, count: number): Promise<void> {
  for (let done = 0; done < count; done += BATCH) {
    const event = (n: number) => ({ tenant, type: 'order.paid', idempotency_key: `k${done + n}`, data: { n } });
    await api.events.publishBatch({ events: times(Math.min(BATCH, count - done), event) });
  }
}

/** `note` makes it differ from the last, so that every type is written. */
function openApi(types: number, note: string): string {
  const body = (n: number): object => ({
    content: { 'application/json': { schema: { $ref: `#/components/schemas/S${n}` }, example: { id: n } } },
  });
  const schema = (): object => ({
    type: 'object',
    required: ['id'],
    properties: named(6, 'f', () => ({ type: 'string' })),
  });
  const webhooks = named(types, 'shop.step_', (n) => ({ post: { summary: `${note} ${n}`, requestBody: body(n) } }));
  return JSON.stringify({ openapi: '3.1.0', webhooks, components: { schemas: named(types, 'S', schema) } });
}

/** One webhook, among many components that share their parts by aliases. */
function yamlWithAliases(components: number, note: string): string {
  const head = `openapi: 3.1.0\nwebhooks:\n  a.b: {post: {summary: ${note}}}\nx-text: &text {type: string}\n`;
  return `${head}components:\n  schemas:\n${times(components, (n) => `    S${n}: {items: *text, not: *text}\n`).join('')}`;
}

function importing(document: string): Job {
  return {
    call: (api) => api.eventTypes.import({ document }),
    command: { args: ['event-types', 'import', '-'], input: document },
  };
}

function withTypes(job: (name: string) => Job): Case {
  return {
    size: [400, 'types'],
    prepare: (api, size) => api.eventTypes.import({ document: openApi(size, 'A') }).then(() => job),
  };
}

function withEndpoints(job: (api: Calls, name: string) => Job | Promise<Job>): Case {
  const create = (api: Calls, n: number): Promise<unknown> =>
    api.endpoints.create({ ...NOWHERE, tenant: 'wide', uid: `u${n}`, ...(n % 2 === 1 && { channels: [`c${n}`] }) });
  return {
    size: [200, 'endpoints'],
    prepare: (api, size) => inParallel(size, (n) => create(api, n)).then(() => (name) => job(api, name)),
  };
}

/** Each interface gets a tenant of its own, with these events and nothing else. */
function withEvents(job: (api: Calls, tenant: string, count: number) => Job | Promise<Job>): Case {
  return {
    size: [1000, 'events'],
    prepare: async (api, size) => async (tenant) => job(api, tenant, size),
  };
}

const exporting = (format: 'json' | 'yaml'): Case =>
  withTypes(() => ({
    call: (api) => api.eventTypes.export({ format }),
    command: { args: ['event-types', 'export', '--format', format] },
  }));

export const CASES: Record<string, Case> = {
  import: { size: [400, 'types'], prepare: async (_, size) => (name) => importing(openApi(size, name)) },
  'import-yaml': {
    size: [3000, 'components'],
    prepare: async (_, size) => (name) => importing(yamlWithAliases(size, name)),
  },
  export: exporting('json'),
  'export-yaml': exporting('yaml'),
  'list-types': withTypes(() => ({
    call: (api) => readAll(api.events.types()),
    command: { args: ['event-types', 'list', '--all'] },
    page: '/event-types',
  })),
  'describe-each': {
    size: [100, 'types'],
    strictEventTypes: true,
    prepare: async (_, size) => (name) => ({
      async call(api) {
        for (let n = 0; n < size; n++) await api.eventTypes.put(`a.n${n}`, { description: name });
      },
    }),
  },
  schema: {
    size: [9, 'hundred properties'],
    prepare: async (_, size) => (name) => {
      const group = (): object => ({ properties: named(100, name, (n) => ({ type: 'integer', maximum: n })) });
      const schema = { properties: named(size, 'g', group) };
      return {
        call: (api) => api.eventTypes.put('a.b', { description: name, schema, validate: true }),
        command: {
          args: ['event-types', 'put', 'a.b', '--description', name, '--validate', '--schema', '-'],
          input: JSON.stringify(schema),
        },
        page: '/event-types/a.b',
      };
    },
  },
  validate: {
    size: [2000, 'items'],
    async prepare(api, size) {
      const properties = { sku: { pattern: '^[a-z]+-\\d+$' }, price: { multipleOf: 0.01 } };
      const schema = { type: 'array', uniqueItems: true, items: { properties } };
      await api.eventTypes.put('a.b', { description: '', schema, validate: true });
      await api.events.publish({ type: 'a.b', data: [] });
      const event = { type: 'a.b', data: times(size, (n) => ({ sku: `sku-${n}`, price: 19.99 })) };
      const { id } = await api.events.publish(event);
      return () => ({
        call: (api) => api.events.publish(event),
        command: { args: ['publish', 'a.b', '-'], input: JSON.stringify(event.data) },
        page: `/events/${id}`,
      });
    },
  },
  'refuse-types': {
    size: [100, 'types and events'],
    strictEventTypes: true,
    async prepare(api, size) {
      await api.eventTypes.import({ document: openApi(size, 'A') });
      const events = times(size, (n) => ({ type: `shop.stpe_${n % 3}`, data: n }));
      const input = events.map((event) => JSON.stringify(event)).join('\n');
      return () => ({
        call: (api) => api.eventTypes.check({ events }),
        command: { args: ['publish', '--file', '-'], input, fails: true },
      });
    },
  },
  'list-tenants': {
    size: [300, 'tenants'],
    async prepare(api, size) {
      await inParallel(size, (n) => api.tenants.put(`t${n}`, { name: `Company ${n}` }));
      const command = { args: ['tenants', 'list', '--all'] };
      return () => ({ call: (api) => readAll(api.tenants.list()), command, page: '/tenants' });
    },
  },
  'list-health': withEndpoints(() => ({
    call: (api) => readAll(api.endpoints.list({ health: 'unknown' })),
    command: { args: ['endpoints', 'list', '--health', 'unknown', '--all'] },
    page: '/tenants/wide',
  })),
  'delete-event': withEndpoints(async (api) => {
    const { id } = await api.events.publish({ tenant: 'wide', type: 'a', data: 1, channels: ['c1'] });
    return { call: (api) => api.events.delete(id), command: { args: ['events', 'delete', id] }, page: `/events/${id}` };
  }),
  'purge-tenant': withEvents(async (api, tenant, count) => {
    await publish(api, tenant, count);
    return {
      call: (api) => api.maintenance.purge({ tenant, before: FAR_AHEAD }),
      command: { args: ['purge', '--tenant', tenant, '--before', FAR_AHEAD] },
    };
  }),
  erase: withEvents(async (api, tenant, count) => {
    await api.endpoints.create({ ...NOWHERE, tenant });
    await publish(api, tenant, count);
    return {
      call: async (api) => follow(api, await api.tenants.erase(tenant)),
      command: { args: ['tenants', 'erase', tenant, '--yes'] },
    };
  }),
  'backfill-as-of': withEvents(async (api, tenant, count) => {
    await publish(api, tenant, count);
    const { id } = await api.endpoints.create({ ...NOWHERE, tenant });
    const since = '2020-01-01T00:00:00Z';
    const { as_of = '' } = await api.endpoints.backfill(id, { since, dry_run: true });
    return {
      call: async (api) => follow(api, await api.endpoints.backfill(id, { since, as_of })),
      command: { args: ['endpoints', 'backfill', id, '--since', since, '--as-of', as_of] },
    };
  }),
  'ask-twice': {
    size: [30, 'calls'],
    prepare: async (_, size) => (name) => ({
      async call(api) {
        for (let n = 0; n < 2 * size; n++)
          await api.endpoints.create({ ...NOWHERE, tenant: name }, { idempotencyKey: `${name}-${n % size}` });
      },
    }),
  },
};
