// What `growth` times. Each case is made twice, the second time ten times as large.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import type { Surehook, SurehookOptions } from '../../dist/index.js';
import { usable } from '../../test/support/browser.js';
import { startStellarRpc } from '../../test/support/stellar-rpc.js';
import { inParallel } from './load.js';
import { EXAMPLE_PROJECTION, fillChain, TOKEN } from './soroban/catch-up.js';
import type { Keep } from './target.js';

/** The client and the library have the same methods. */
export type Calls = Pick<
  Surehook,
  'deliveries' | 'dlq' | 'endpoints' | 'events' | 'eventTypes' | 'maintenance' | 'sources' | 'tasks' | 'tenants'
>;

/** One job, as each interface that has it does it. */
export interface Job {
  call?(api: Calls): Promise<unknown>;
  /** `input` is the command's standard input. With `fails` it must end with the code for bad input. */
  command?: { args: string[]; input?: string; fails?: boolean };
  page?: string;
  /** What a person then does on the page. */
  use?(page: Page): Promise<void>;
  /** For work that goes on after the answer. */
  isDone?(): boolean | Promise<boolean>;
}

export interface Surroundings {
  /** It takes spans too. */
  receiver: { url: string; requestsTo(path: string): number };
  keep: Keep;
}

export interface Case {
  /** The small size, and what it counts. */
  size: [count: number, of: string];
  settings?: SurehookOptions;
  /** Runs once on a new store. What it gives readies the job anew for each interface, whose name it gets. */
  prepare(api: Calls, size: number, around: Surroundings): Promise<(name: string) => Job | Promise<Job>>;
}

const NOWHERE = { url: 'http://127.0.0.1:1', status: 'paused' } as const;
const FAR_AHEAD = '2999-01-01T00:00:00Z';
const BATCH = 1000;
const TRACEPARENT = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;

const times = <Item>(count: number, make: (n: number) => Item): Item[] =>
  Array.from({ length: count }, (_, n) => make(n));
const named = <Item>(count: number, prefix: string, make: (n: number) => Item): Record<string, Item> =>
  Object.fromEntries(times(count, (n) => [`${prefix}${n}`, make(n)]));

async function readAll(list: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of list);
}

export async function until(isSo: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await isSo())) await sleep(50);
}

function follow(api: Calls, { task_id }: { task_id?: string | null }): Promise<void> {
  return until(async () => !task_id || (await api.tasks.get(task_id)).finished);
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

function publishing(events: object[], fails?: boolean): Job['command'] {
  return { args: ['publish', '--file', '-'], input: events.map((event) => JSON.stringify(event)).join('\n'), fails };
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

/** Disabling an endpoint makes dead letters of what waits for it. */
async function makeDeadLetters(api: Calls, tenant: string, count: number): Promise<void> {
  const { id } = await api.endpoints.create({ ...NOWHERE, tenant });
  await publish(api, tenant, count);
  await api.endpoints.update(id, { status: 'disabled' });
  await until(async () => (await api.tenants.get(tenant)).dead_letters === count);
  await api.endpoints.update(id, { status: 'paused' });
}

const onDeadLetters = (action: 'replay' | 'discard'): Case =>
  withEvents(async (api, tenant, count) => {
    await makeDeadLetters(api, tenant, count);
    const { as_of = '' } = await api.dlq[action]({ filter: { tenant }, dry_run: true });
    return {
      call: async (api) => follow(api, await api.dlq[action]({ filter: { tenant }, as_of })),
      command: { args: ['dlq', action, '--tenant', tenant, '--as-of', as_of] },
      page: action === 'replay' ? `/dead-letters?tenant=${tenant}` : undefined,
    };
  });

/** A source has read a chain of transfers, and the example projection has had them. */
function withChain(
  job: (api: Calls, source: { id: string; rpc_url: string; from: number }) => Job | Promise<Job>,
): Case {
  return {
    size: [1000, 'chain events'],
    settings: { projection: EXAMPLE_PROJECTION },
    async prepare(api, size, { keep }) {
      const rpc = keep(await startStellarRpc());
      const from = rpc.chain.latest + 1;
      fillChain(rpc, size);
      const { id } = await api.sources.create({ rpc_url: rpc.url, contract_ids: [TOKEN], start_ledger: from });
      await until(async () => (await api.sources.get(id)).state === 'live');
      return () => job(api, { id, rpc_url: rpc.url, from });
    },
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
    settings: { strictEventTypes: true },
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
    settings: { strictEventTypes: true },
    async prepare(api, size) {
      await api.eventTypes.import({ document: openApi(size, 'A') });
      const events = times(size, (n) => ({ type: `shop.stpe_${n % 3}`, data: n }));
      return () => ({ call: (api) => api.eventTypes.check({ events }), command: publishing(events, true) });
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
  subscribe: {
    size: [400, 'types, a tenth as many endpoints'],
    settings: { strictEventTypes: true },
    async prepare(api, size) {
      await api.eventTypes.import({ document: openApi(size, 'A') });
      const create = (api: Calls, n: number) => api.endpoints.create({ ...NOWHERE, event_types: [`shop.step_${n}`] });
      return () => ({ call: (api) => inParallel(size / 10, (n) => create(api, n)) });
    },
  },
  picker: withTypes(() => ({
    page: '/endpoints/new',
    async use(page) {
      await page.getByLabel('All events').uncheck();
      await page.locator('fieldset input[type=search]').pressSequentially('step_12');
      await page.locator('fieldset button', { hasText: 'Choose these' }).click();
      await page.locator('.chosen .tag').first().click();
    },
  })),
  portal: {
    size: [100, 'endpoints, types and tens of dead letters'],
    async prepare(api, size) {
      await api.eventTypes.import({ document: openApi(size, 'A') });
      await makeDeadLetters(api, 'acme', 10 * size);
      await inParallel(size, () => api.endpoints.create({ ...NOWHERE, tenant: 'acme' }));
      const { url } = await api.tenants.portalLink('acme');
      async function use(page: Page): Promise<void> {
        for (const link of await page.locator('.navigation a').all()) {
          await link.click();
          await link.and(page.locator('[aria-current]')).waitFor();
          await usable(page);
        }
      }
      return () => ({ page: url, use });
    },
  },
  channels: {
    size: [200, 'channels with an endpoint and 5 events each'],
    async prepare(api, size) {
      await inParallel(size, (n) => api.endpoints.create({ ...NOWHERE, channels: [`c${n}`] }));
      const events = times(5 * size, (n) => ({ type: 'a', data: n, channels: [`c${n % size}`] }));
      async function call(api: Calls): Promise<void> {
        for (let at = 0; at < events.length; at += BATCH)
          await api.events.publishBatch({ events: events.slice(at, at + BATCH) });
      }
      return () => ({ call, command: publishing(events) });
    },
  },
  'limit-tenant': withEndpoints(async (api) => {
    const rate_limit = 1 + ((await api.tenants.get('wide')).rate_limit ?? 0);
    return {
      call: (api) => api.tenants.put('wide', { rate_limit }),
      command: { args: ['tenants', 'put', 'wide', '--rate-limit', String(rate_limit)] },
      // The oldest gets it last.
      isDone: async () => (await api.endpoints.list({ tenant: 'wide', uid: 'u0' })).data[0].rate_limit === rate_limit,
    };
  }),
  'replay-as-of': onDeadLetters('replay'),
  'discard-as-of': onDeadLetters('discard'),
  cancel: {
    size: [50, 'deliveries'],
    prepare: async (api, size) => async (tenant) => {
      await api.endpoints.create({ ...NOWHERE, tenant });
      await publish(api, tenant, size);
      const ids: string[] = [];
      for await (const { id } of api.deliveries.list({ tenant })) ids.push(id);
      return { call: (api) => inParallel(size, (n) => api.deliveries.cancel(ids[n])) };
    },
  },
  audit: {
    size: [100, 'changes'],
    settings: { logLevel: 'info' },
    prepare: async (_, size) => (name) => ({
      call: (api) => inParallel(size, (n) => api.tenants.put(`t${n}`, { name })),
    }),
  },
  trace: {
    size: [200, 'events'],
    settings: { tracing: true },
    prepare:
      async (api, size, { receiver }) =>
      async (tenant) => {
        await api.endpoints.create({ url: `${receiver.url}/${tenant}`, tenant });
        const events = times(size, (n) => ({ tenant, type: 'a', data: n }));
        const exports = receiver.requestsTo('/v1/traces');
        return {
          call: (api) => inParallel(size, (n) => api.events.publish(events[n], { traceparent: TRACEPARENT })),
          command: publishing(events),
          isDone: () => receiver.requestsTo(`/${tenant}`) === size && receiver.requestsTo('/v1/traces') > exports,
        };
      },
  },
  'second-source': withChain((api, { rpc_url, from }) => ({
    call: (api) => api.sources.create({ rpc_url, contract_ids: [TOKEN], start_ledger: from }),
    command: {
      args: ['sources', 'create', '--rpc-url', rpc_url, '--contract-ids', TOKEN, '--start-ledger', `${from}`],
    },
    isDone: async () => (await api.sources.list()).data.every(({ state }) => state === 'live'),
  })),
  'rescan-project': withChain(async (api, { id, from }) => {
    await api.sources.update(id, { paused: true });
    await api.sources.resetProjection();
    await api.sources.update(id, { paused: false });
    return {
      call: (api) => api.sources.rescan(id, { from_ledger: from, project: true }),
      command: { args: ['sources', 'rescan', id, '--from-ledger', `${from}`, '--project'] },
      isDone: async () => (await api.sources.get(id)).rescans[0].state === 'done',
    };
  }),
  // Each ledger that is accepted splits the gap. The rescan then fills them all, and the page shows them unfilled.
  gaps: {
    size: [10, 'gaps'],
    prepare:
      async (api, size, { keep }) =>
      async (name) => {
        const rpc = keep(await startStellarRpc({ retention: 1 }));
        const archive = keep(await startStellarRpc({ chain: rpc.chain }));
        const from = rpc.chain.latest;
        const { id } = await api.sources.create({ rpc_url: rpc.url, contract_ids: [TOKEN], poll_interval_ms: 50 });
        rpc.chain.skipLedgers(2 * size + 2);
        const hasGaps = async (): Promise<boolean> => (await api.sources.get(id)).gaps.length > 0;
        await until(hasGaps);
        await api.sources.update(id, { poll_interval_ms: 60_000 });
        async function split(api: Calls): Promise<void> {
          for (let at = from + 2; at < from + 2 * size; at += 2)
            await api.sources.acceptGap(id, { from_ledger: at, to_ledger: at });
        }
        if (name === 'page') return split(api).then(() => ({ page: `/sources/${id}` }));
        return {
          call: (api) => split(api).then(() => api.sources.rescan(id, { from_ledger: from, rpc_url: archive.url })),
          isDone: async () => !(await hasGaps()),
        };
      },
  },
};
