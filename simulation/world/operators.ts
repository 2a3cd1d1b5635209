// What operators do while the faults last. Each call is repeated until it is answered.
import { type Intervention, NEVER } from '../../chaos/history.js';
import type { QuickDice } from '../machine/quick-dice.js';
import type { Ask } from './api.js';
import { drawLimits, drawTraits, exists, hasUrl, type Subscriber } from './endpoints.js';
import { Publisher } from './publisher.js';
import type { World } from './world.js';

/** A disabled endpoint, or a delivery that has moved on. */
const CONFLICT = [409];
const SINCE_EVER = '2020-01-01T00:00:00Z';
/** More than one step of an erasure takes. */
const LONG_HISTORY = 260;

export interface Task {
  world: World;
  endpoint: Subscriber;
  dice: QuickDice;
  ms: number;
}

export function edit({ world: { endpoints }, endpoint, dice }: Task): Promise<unknown> {
  const path = `/${endpoint.name}/${endpoint.changes.length}`;
  if (dice.chance(0.3) && hasUrl(endpoint.way))
    return endpoints.edit(endpoint, { path }, { url: endpoint.origin + path });
  if (dice.chance(0.3)) return endpoints.rotateSecret(endpoint);
  if (dice.chance(0.3) || endpoint.isFiltered) return endpoints.edit(endpoint, {}, drawLimits(dice));
  return endpoints.edit(endpoint, { event_types: dice.pick([['*'], ['order.*', 'soroban.*'], ['user.changed']]) });
}

export async function suspend({ world, endpoint, ms }: Task, status: 'paused' | 'disabled'): Promise<void> {
  await world.endpoints.edit(endpoint, { status });
  await world.time.sleep(ms);
  await world.endpoints.edit(endpoint, { status: 'active' });
}

/** A new endpoint gathers a backlog, and is deleted with it. */
export async function createAndDelete({ world, endpoint, dice, ms }: Task): Promise<void> {
  const added = await world.endpoints.create(endpoint.tenant, drawTraits(dice));
  if (dice.chance(0.5)) added.receiver.outage = 'error';
  await world.time.sleep(ms);
  await world.endpoints.delete(added);
}

/** A greedy tenant has more requests hanging than a node with few descriptors can make. */
export async function flood({ world, dice, ms }: Task): Promise<void> {
  const greedy = await world.endpoints.create('greedy', { fields: { timeout_ms: 15_000 } });
  greedy.receiver.outage = 'hang';
  await new Publisher(world, greedy.name, 'greedy').insist(dice.between(20, 60), undefined, false);
  await world.time.sleep(ms);
  await world.endpoints.delete(greedy);
}

export async function limitTenant({ world: { api, time }, endpoint, dice, ms }: Task): Promise<void> {
  await api.must('tenants.put', { id: endpoint.tenant, input: { rate_limit: dice.pick([2, 10]) } });
  await time.sleep(ms);
  await api.must('tenants.put', { id: endpoint.tenant, input: { rate_limit: null } });
}

async function intervene(
  { world, endpoint }: Task,
  what: Pick<Intervention, 'kind' | 'eventId'>,
  name: string,
  ask: Ask,
): Promise<void> {
  const intervention = { ...what, askedAt: world.time.now, endedBy: NEVER };
  endpoint.interventions = [...(endpoint.interventions ?? []), intervention];
  await world.api.must(name, { ...ask, expected: CONFLICT });
  intervention.endedBy = world.time.now;
}

export function changeDeadLetters(task: Task, kind: 'replay' | 'discard'): Promise<unknown> {
  return intervene(task, { kind }, `dlq.${kind}`, { input: { filter: { endpoint_id: task.endpoint.id } } });
}

export function backfill(task: Task): Promise<unknown> {
  return intervene(task, { kind: 'backfill' }, 'endpoints.backfill', {
    id: task.endpoint.id,
    input: { since: SINCE_EVER },
  });
}

/** False if the endpoint has no delivery yet. */
export async function changeDelivery(task: Task, kind: 'cancel' | 'resend'): Promise<boolean> {
  const { world, endpoint, dice } = task;
  const { data } = await world.api.must('deliveries.list', { input: { endpoint_id: endpoint.id, limit: 3 } });
  if (data.length === 0) return false;
  const { id, event_id } = dice.pick<{ id: string; event_id: string }>(data);
  await intervene(task, { kind, eventId: event_id }, `deliveries.${kind}`, { id });
  return true;
}

export function hasten({ world, endpoint, dice }: Task): Promise<unknown> {
  const operation = !hasUrl(endpoint.way) || dice.chance(0.5) ? 'endpoints.retryNow' : 'endpoints.test';
  return world.api.must(operation, { id: endpoint.id, expected: CONFLICT });
}

export async function erase({ world, dice, ms }: Task): Promise<void> {
  const { endpoints, recording, time } = world;
  const tenant = 'leaver';
  const publisher = new Publisher(world, `${tenant}${recording.erasures.length}`, tenant);
  const hasLongHistory = dice.chance(0.05);
  if (hasLongHistory) await publisher.insist(LONG_HISTORY, 'unheard.of', false);
  else (await endpoints.create(tenant, drawTraits(dice))).receiver.outage = dice.pick([undefined, 'error', 'hang']);
  await publisher.insist(dice.between(1, 3));
  await time.sleep(ms);
  await eraseAndReturn(world, tenant, publisher);
}

/** The tenant is erased, and at once publishes again under the same name. */
export async function eraseAndReturn(world: World, tenant: string, publisher: Publisher): Promise<void> {
  const { endpoints, recording, time, api } = world;
  const erasure = { tenant, askedAt: time.now, confirmedAt: NEVER };
  recording.erasures.push(erasure);
  const own = endpoints.all.filter((endpoint) => endpoint.tenant === tenant && exists(endpoint));
  const racing = publisher.gamble(1);
  await endpoints.record(own, { exists: false }, () => api.must('tenants.erase', { id: tenant }));
  erasure.confirmedAt = time.now;
  await Promise.all([racing, publisher.insist(1)]);
}
