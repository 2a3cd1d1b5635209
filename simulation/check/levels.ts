// Once the tenants have left and retention has had its thirty days, the store and the nodes must be as they began.
import { LRUCache } from 'lru-cache';
import { DAY, MINUTE, SECOND } from '../../src/common/clock.js';
import { exists } from '../world/endpoints.js';
import type { World } from '../world/world.js';
import type { Calm } from './calm.js';

const TABLES = "select name from sqlite_schema where type = 'table' and name like 'surehook%' order by name";
/** Also a lane that is on its way from one node to another. */
const OWNED = `select 1 from surehook_lanes where node is not null or due_at is not null
  union all select 1 from surehook_wakeups`;
const ROUNDS = 8;
const tenantsOf = ({ endpoints }: World): number => new Set(endpoints.all.map(({ tenant }) => tenant)).size;
const limitedOf = ({ recording }: World): number =>
  new Set(recording.faults.filter(({ kind }) => kind === 'limit-tenant').map(({ target }) => target)).size;
/** How many rows may stay for good, of the tables that are not to be empty. */
const KEPT: Record<string, (world: World) => number> = {
  surehook_migrations: () => Infinity,
  surehook_requirements: () => Infinity,
  // A note for each slot that a node has had, of which there are a thousand.
  surehook_meta: () => Infinity,
  // The last deleted endpoint of each tenant stays, so that a node with an old copy of the endpoints learns of it.
  ...{ surehook_endpoints: tenantsOf, surehook_lanes: tenantsOf, surehook_credentials: tenantsOf },
  // A tenant that an operator has described stays until it is erased.
  surehook_tenants: limitedOf,
  surehook_tenant_totals: (world) => tenantsOf(world) + limitedOf(world),
  // The total, and what was counted last: a new roll-up is what removes the old ones.
  surehook_rollups: () => 24,
  // What has been read of a chain is never forgotten.
  ...{ surehook_soroban_readings: () => Infinity, surehook_soroban_spans: () => Infinity },
  ...{ surehook_soroban_wallet_spans: () => Infinity },
  surehook_sequences: () => 2,
  surehook_nodes: ({ nodes }) => nodes.length,
  surehook_leases: () => 3,
};
/** Not the engine's memory, or counters that only grow in value. */
const OUTSIDE = ['database', 'session', 'settings', 'log', 'base', 'network', '_events', 'event', 'totals'];
const SLACK_ITEMS = 8;

function findExcessRows(world: World): string[] {
  return world.store.rows<{ name: string }>(TABLES).flatMap(({ name }) => {
    const [{ count }] = world.store.rows<{ count: number }>(`select count(*) as count from ${name}`);
    return count > (KEPT[name]?.(world) ?? 0) ? [`${name} has ${count} rows`] : [];
  });
}

/** The size of each collection that an engine holds, by its path. A cache with a bound of its own is left out. */
export function measureMemory(services: object): Map<string, number> {
  const sizes = new Map<string, number>();
  const seen = new Set<object>([services]);
  const queue: [string, object][] = [['', services]];
  for (const [path, holder] of queue) {
    for (const [name, value] of Object.entries(holder)) {
      if (name === 'used' && typeof value === 'number') sizes.set(`${path}.used`, value * (SLACK_ITEMS + 1));
      if (typeof value !== 'object' || value === null || seen.has(value)) continue;
      const isCache = value instanceof LRUCache || `${path}.${name}`.endsWith('.meter.reported');
      if (OUTSIDE.includes(name) || isCache || ArrayBuffer.isView(value)) continue;
      seen.add(value);
      if (Array.isArray(value)) sizes.set(`${path}.${name}`, value.filter(Boolean).length);
      else if (value instanceof Map || value instanceof Set) sizes.set(`${path}.${name}`, value.size);
      else queue.push([`${path}.${name}`, value]);
    }
  }
  return sizes;
}

function findExcessMemory({ nodes, internet }: World, atStart: Map<string, number>[]): string[] {
  const grown = nodes.flatMap(({ name, process }, n) =>
    [...measureMemory(process?.engine?.services ?? {})]
      .filter(
        ([path, size]) =>
          size > (/\.(lanes|closing|wanted|desks)$/.test(path) ? 0 : (atStart[n].get(path) ?? 0) + SLACK_ITEMS),
      )
      .map(([path, size]) => `${name} holds ${size} in ${path}`),
  );
  return internet.sockets.size > 0 ? [...grown, `${internet.sockets.size} sockets are open`] : grown;
}

export async function returnToLevel(calm: Calm, atStart: Map<string, number>[]): Promise<void> {
  const { world, findings } = calm;
  for (const endpoint of world.endpoints.all.filter(exists)) await world.endpoints.delete(endpoint);
  await world.api.must('dlq.discard', { input: { filter: {} } });
  await calm.drain();
  // A lane is kept for an idle minute, which would start again each time its node rejoined.
  for (let hops = 0; hops < 150 && world.store.rows(OWNED).length > 0; hops++)
    await calm.leapIfIdle(world.store.isShared ? 5 * SECOND : MINUTE);
  let excess: string[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    // What reports the last dead letters is published after the first leap.
    await calm.leapIfIdle(round % 2 === 1 ? 32 * DAY : 2 * MINUTE);
    await world.time.sleep(SECOND);
    if (round === 0) continue;
    excess = findExcessRows(world);
    if (excess.length === 0) excess = findExcessMemory(world, atStart);
    if (excess.length === 0) return;
  }
  findings.add('rows and memory return to their level', excess.join('; '));
}
