import { hash } from 'node:crypto';
import { check } from '../chaos/check/checker.js';
import { groupBy } from '../chaos/check/evidence.js';
import { PROJECTED, readDeliveries, readEvents } from '../chaos/ending.js';
import type { Ending, History } from '../chaos/history.js';
import { BOUNDS, Findings, type SimulatedPromise } from './check/bounds.js';
import { Calm } from './check/calm.js';
import { measureMemory, returnToLevel } from './check/levels.js';
import { crowdRequests, crowdTasks, eraseSlowly, sendGoodEvent, stayDown } from './check/trials.js';
import { Watcher } from './check/watcher.js';
import type { Sqlite } from './machine/store.js';
import { Load } from './world/load.js';
import { storm } from './world/storm.js';
import { World } from './world/world.js';

const MOST_STEPS = 5_000_000;
/** The share of seeds that go on to each. They cost from a tenth of a seed to fifty. */
const SHARES = { crowdRequests: 0.05, crowdTasks: 0.004, stayDown: 0.002, returnToLevel: 0.2, eraseSlowly: 0.02 };

/** What one seed came to. */
export interface Outcome {
  seed: number;
  digest: string;
  /** By kind. */
  faults: Record<string, number>;
  trials: string[];
  elapsedMs: number;
  leaptMs: number;
  events: number;
  requests: number;
  breaches: [SimulatedPromise, string][];
  /** Only if a promise was broken, or it was asked for. */
  story?: string[];
}

async function readEnding(calm: Calm): Promise<Ending> {
  const { api, recording, store } = calm.world;
  const health = await calm.recover();
  const events = readEvents(await api.all('events.list'));
  const attemptsOf = async (id: string) => (await api.must('deliveries.get', { id })).attempts;
  const deliveries = await readDeliveries(await api.all('deliveries.list'), recording, attemptsOf);
  const { backlog, dead_letters } = await api.must('stats.get', { input: { range: '1h' } });
  for (const { id, description } of await api.all('endpoints.list')) {
    if (!calm.world.endpoints.byId.has(id))
      calm.findings.add('a change that is asked for twice is made once', `${description} has the twin ${id}`);
  }
  const projected = store.rows<{ event_id: string }>(PROJECTED).map(({ event_id }) => event_id);
  return { events, deliveries, projected, counts: { backlog, dead_letters }, health };
}

async function live(world: World, findings: Findings, drawn: string[]): Promise<History | undefined> {
  const watcher = new Watcher(world, findings);
  const calm = new Calm(world, watcher, findings);
  const load = new Load(world);
  await Promise.all(world.nodes.map((node) => node.start()));
  const measured = drawn.includes('returnToLevel') ? world.nodes : [];
  const memory = measured.map(({ process }) => measureMemory(process?.engine?.services ?? {}));
  void watcher.keepWatching();
  await load.start();
  await storm(world, load);
  world.story.tell('world', 'the faults have stopped');
  const settle = async (): Promise<void> => {
    await calm.drain();
    await calm.finishTasks();
    await calm.drain();
  };
  const unread = await world.chain?.finish();
  if (unread) findings.add('a source catches up, and a rescan fills its gaps', unread);
  if (load.picky) await sendGoodEvent(calm, load.picky);
  await settle();
  for (const [name, trial] of Object.entries({ crowdRequests, crowdTasks, eraseSlowly, stayDown })) {
    if (!drawn.includes(name) || findings.breaches.size > 0) continue;
    await calm.recover();
    // Until a dead node's row has gone, a lane that prefers it waits for another's takeover.
    const hasNoDead = (): boolean => world.store.rows('select 1 from surehook_nodes').length <= world.nodes.length;
    await world.time.until(hasNoDead, BOUNDS.recoveryMs);
    world.story.tell('world', `begins the trial ${name}`);
    await trial(calm);
    await settle();
  }
  if (findings.breaches.size > 0) return undefined;
  const history = { ...world.recording, ending: await readEnding(calm) };
  // The checker cannot judge the deliveries of a twin, which nobody has recorded.
  if (findings.breaches.size > 0) return history;
  for (const { promise, breaches } of check(history)) if (breaches.length > 0) findings.add(promise, breaches[0]);
  if (findings.breaches.size === 0 && drawn.includes('returnToLevel')) await returnToLevel(calm, memory);
  return history;
}

export async function runSeed(seed: number, sqlite: Sqlite, wantsStory: boolean): Promise<Outcome> {
  const world = new World(seed, sqlite);
  const { time, story, recording } = world;
  const findings = new Findings(world);
  const dice = world.diceFor('trials');
  const drawn = Object.entries(SHARES).flatMap(([trial, share]) => (dice.chance(share) ? [trial] : []));
  const history = await time
    .run(() => live(world, findings, drawn), MOST_STEPS)
    .catch((error: Error) => findings.add('no error is unforeseen', String(error.stack)));
  for (const surprise of world.surprises) findings.add('no error is unforeseen', surprise);
  world.store.close();
  const breaches = [...findings.breaches];
  const withoutReceivers = (name: string, value: unknown): unknown => (name === 'receiver' ? undefined : value);
  const endpoints = JSON.stringify(recording.endpoints, withoutReceivers);
  const all = JSON.stringify({
    ...(history ?? recording),
    endpoints,
    endedAt: time.elapsed,
    broken: [...findings.breaches.keys()],
  });
  const byKind = groupBy(recording.faults, ({ kind }) => kind);
  return {
    ...{ seed, digest: hash('sha256', all), trials: drawn, elapsedMs: time.elapsed, leaptMs: time.leapt, breaches },
    faults: Object.fromEntries([...byKind].map(([kind, faults]) => [kind, faults.length])),
    events: recording.offers.filter(({ outcome }) => outcome === 'accepted').length,
    requests: recording.arrivals.length,
    story: wantsStory || breaches.length > 0 ? story.lines() : undefined,
  };
}
