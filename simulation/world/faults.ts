// Every kind of fault. Each begins, lasts for its time, and is mended before it returns, except that a clock stays set.
import { NEVER } from '../../chaos/history.js';
import { HOUR, MINUTE, SECOND } from '../../src/common/clock.js';
import type { Node, Process } from '../machine/node.js';
import type { Mishap } from '../machine/store-link.js';
import * as operators from './operators.js';
import type { Outage } from './receiver.js';

export interface Scene extends operators.Task {
  node: Node;
}

export interface FaultKind {
  /** How often it is drawn with one node, and in a cluster. */
  weight: [alone: number, cluster: number];
  /** No two faults hit the same part at once, but for `any`. */
  part:
    | 'process'
    | 'link'
    | 'clock'
    | 'files'
    | 'receiver'
    | 'endpoint'
    | 'store'
    | 'store-clock'
    | 'hints'
    | 'api'
    | 'leaver'
    | 'greedy'
    | 'rpc'
    | 'any';
  /** The least and the most that it lasts. */
  ms: [number, number];
  /** It can keep a node from its work. */
  stalls?: true;
  /** It can come between a receiver's answer and the commit of that answer. */
  mayRepeat?: true;
  /** Gives false if it found nothing to hit, and then does not count. */
  inflict(scene: Scene): unknown;
}

/** No two are a day apart, after which an idempotency key is rightly forgotten. */
const CLOCK_ERRORS = [-10 * SECOND, ...[3 * MINUTE, HOUR, 6 * HOUR].flatMap((ms) => [ms, -ms])];
const MISHAP_WITHIN_MS = 2000;

async function during({ world, ms }: Scene, set: (isOn: boolean) => void): Promise<void> {
  set(true);
  await world.time.sleep(ms);
  set(false);
}

async function restart({ world, node, ms }: Scene, halt: () => unknown): Promise<void> {
  await halt();
  await world.time.sleep(ms);
  await node.start();
}

/** Gives whether a commit came in time to meet it. */
function awaitCommit(
  { world: { wiring, time }, ms, dice }: Scene,
  kind: Mishap['kind'],
  strike = (): void => {},
): Promise<boolean> {
  return new Promise((resolve) => {
    const onStrike = (): void => {
      strike();
      resolve(true);
    };
    const mishap = { kind, ms, sparesStatements: dice.chance(0.7), onStrike };
    wiring.mishaps.push(mishap);
    time.schedule(MISHAP_WITHIN_MS, () => {
      if (!wiring.mishaps.includes(mishap)) return;
      wiring.mishaps.splice(wiring.mishaps.indexOf(mishap), 1);
      resolve(false);
    });
  });
}

/** Just as a commit lands or is refused, which a kill at a time of its own would seldom meet. */
async function killAtCommit(scene: Scene): Promise<boolean> {
  const hasStruck = await awaitCommit(scene, scene.dice.pick(['none', 'none', 'fail']), () => scene.node.kill());
  if (hasStruck) await restart(scene, () => {});
  return hasStruck;
}

async function freeze({ world, node: { process }, ms }: Scene): Promise<void> {
  (process as Process).state = 'frozen';
  await world.time.sleep(ms);
  world.time.thaw(process as Process);
}

/** Either way or both. At the end the bytes arrive late, or their connections break. */
async function stall({ world, node: { process }, ms, dice }: Scene): Promise<boolean> {
  if (!process) return false;
  const { link } = process;
  const wires = dice.pick([[link.requests], [link.replies], [link.requests, link.replies]]);
  for (const wire of wires) wire.stall();
  await world.time.sleep(ms);
  if (dice.chance(0.5)) link.cut();
  for (const wire of wires) wire.flow();
  return true;
}

async function refuseLink(scene: Scene): Promise<boolean> {
  const link = scene.node.process?.link;
  link?.cut();
  if (link) await during(scene, (isRefused) => Object.assign(link, { isRefused }));
  return link !== undefined;
}

/** Sets it wrong, or right again. */
async function stepClock({ world, dice, ms, node }: Scene, clock: 'store' | 'node'): Promise<void> {
  const { time, store, recording, story } = world;
  const owner = clock === 'store' ? store : node;
  const standing = recording.clockSteps.findLast(
    (step) => step.clock === clock && step.byMs === owner.aheadMs && step.to === NEVER,
  );
  if (standing) standing.to = time.now;
  owner.aheadMs = standing ? 0 : dice.pick(CLOCK_ERRORS);
  if (!standing)
    recording.clockSteps.push({ clock, byMs: owner.aheadMs, from: time.now, to: NEVER, isAlone: !store.isShared });
  story.tell('fault', `the clock is ${owner.aheadMs / SECOND} s ahead`);
  await time.sleep(ms);
}

function cutSockets({ world: { internet } }: Scene): boolean {
  const sockets = [...internet.sockets];
  for (const socket of sockets) socket.reset();
  return sockets.length > 0;
}

function failReceiver(scene: Scene, outages: Outage[]): Promise<void> {
  const outage = scene.dice.pick(outages);
  return during(scene, (isOn) => Object.assign(scene.endpoint.receiver, { outage: isOn ? outage : undefined }));
}

function loseReceiver(scene: Scene): Promise<void> {
  const { receiver } = scene.endpoint;
  const failure = scene.dice.pick(['ENOTFOUND', 'ECONNREFUSED']);
  for (const socket of scene.world.internet.sockets) if (socket.host === receiver) socket.reset();
  return during(scene, (isOn) => Object.assign(receiver, { failure: isOn ? failure : undefined }));
}

function runOutOfFiles(scene: Scene): Promise<void> {
  cutSockets(scene);
  return during(scene, (isOutOfFiles) => Object.assign(scene.node, { isOutOfFiles }));
}

async function beGone(scene: Scene): Promise<void> {
  await failReceiver(scene, ['gone']);
  await scene.world.endpoints.edit(scene.endpoint, { status: 'active' });
}

const AT_ONCE: FaultKind['ms'] = [0, 0];
const PAST_LEASE: FaultKind['ms'] = [7500, 13_000];
const HARSH = { stalls: true, mayRepeat: true } as const;

// biome-ignore format: a table
export const FAULTS: Record<string, FaultKind> = {
  'kill':              { part: 'process',     weight: [2, 2],     ms: [0, 800],         ...HARSH,        inflict: (s) => restart(s, () => s.node.kill()) },
  'kill-at-commit':    { part: 'process',     weight: [3, 2],     ms: [0, 800],         ...HARSH,        inflict: killAtCommit },
  'kill-for-long':     { part: 'process',     weight: [0, 0.3],   ms: [15_000, 30_000], ...HARSH,        inflict: (s) => restart(s, () => s.node.kill()) },
  'terminate':         { part: 'process',     weight: [2, 2],     ms: [0, 800],         stalls: true,    inflict: (s) => restart(s, () => s.node.stop()) },
  'freeze':            { part: 'process',     weight: [3, 3],     ms: [20, 1500],       ...HARSH,        inflict: freeze },
  'freeze-past-lease': { part: 'process',     weight: [0, 1],     ms: PAST_LEASE,       ...HARSH,        inflict: freeze },
  'run-out-of-files':  { part: 'files',       weight: [2, 2],     ms: [100, 1500],      ...HARSH,        inflict: runOutOfFiles },
  'cut-store':         { part: 'link',        weight: [0, 8],     ms: AT_ONCE,          ...HARSH,        inflict: (s) => s.node.process?.link.cut() },
  'stall-store':       { part: 'link',        weight: [0, 5],     ms: [20, 1500],       ...HARSH,        inflict: stall },
  'stall-past-lease':  { part: 'link',        weight: [0, 0.5],   ms: PAST_LEASE,       ...HARSH,        inflict: stall },
  'refuse-store':      { part: 'link',        weight: [0, 2],     ms: [20, 1500],       ...HARSH,        inflict: refuseLink },
  'lose-hints':        { part: 'hints',       weight: [0, 5],     ms: [200, 3000],                       inflict: (s) => during(s, (losesHints) => Object.assign(s.world.wiring, { losesHints })) },
  'refuse-writes':     { part: 'store',       weight: [2, 1],     ms: [20, 1500],       ...HARSH,        inflict: (s) => during(s, (refusesWrites) => Object.assign(s.world.store, { refusesWrites })) },
  'slow-commit':       { part: 'any',         weight: [12, 12],   ms: [5, 300],         ...HARSH,        inflict: (s) => awaitCommit(s, 'slow') },
  'fail-commit':       { part: 'any',         weight: [10, 10],   ms: AT_ONCE,          ...HARSH,        inflict: (s) => awaitCommit(s, 'fail') },
  'doubt-commit':      { part: 'any',         weight: [10, 10],   ms: AT_ONCE,          ...HARSH,        inflict: (s) => awaitCommit(s, 'doubt') },
  'late-commit':       { part: 'any',         weight: [0, 8],     ms: [1, 3000],        ...HARSH,        inflict: (s) => awaitCommit(s, 'late') },
  'step-store-clock':  { part: 'store-clock', weight: [3, 3],     ms: [500, 5000],      stalls: true,    inflict: (s) => stepClock(s, 'store') },
  'step-node-clock':   { part: 'clock',       weight: [0, 5],     ms: [200, 3000],                       inflict: (s) => stepClock(s, 'node') },
  'slow-api':          { part: 'api',         weight: [3, 3],     ms: [100, 1000],      stalls: true,    inflict: (s) => during(s, (isOn) => Object.assign(s.world.api, { delayMs: isOn ? 2 * s.ms : 0 })) },
  'cut-receivers':     { part: 'any',         weight: [6, 6],     ms: AT_ONCE,          mayRepeat: true, inflict: cutSockets },
  'fail-receiver':     { part: 'receiver',    weight: [10, 10],   ms: [50, 1500],                        inflict: (s) => failReceiver(s, ['error', 'hang', 'reset', 'throttle']) },
  'lose-receiver':     { part: 'receiver',    weight: [4, 4],     ms: [50, 1500],       mayRepeat: true, inflict: loseReceiver },
  'long-outage':       { part: 'receiver',    weight: [0.5, 0.5], ms: [5000, 15_000],                    inflict: (s) => failReceiver(s, ['error']) },
  'gone':              { part: 'receiver',    weight: [0.5, 0.5], ms: [200, 1500],                       inflict: beGone },
  'fail-rpc':          { part: 'rpc',         weight: [4, 4],     ms: [200, 2000],                       inflict: (s) => s.world.chain?.fail(s.ms) ?? false },
  'open-gap':          { part: 'rpc',         weight: [1, 1],     ms: [200, 2000],                       inflict: (s) => s.world.chain?.openGap(s.ms) ?? false },
  'edit-endpoint':     { part: 'endpoint',    weight: [5, 5],     ms: AT_ONCE,                           inflict: operators.edit },
  'pause-endpoint':    { part: 'endpoint',    weight: [2, 2],     ms: [50, 3000],                        inflict: (s) => operators.suspend(s, 'paused') },
  'disable-endpoint':  { part: 'endpoint',    weight: [1, 1],     ms: [50, 2000],                        inflict: (s) => operators.suspend(s, 'disabled') },
  'delete-endpoint':   { part: 'endpoint',    weight: [1, 1],     ms: [200, 3000],                       inflict: operators.createAndDelete },
  'hasten':            { part: 'endpoint',    weight: [1, 1],     ms: AT_ONCE,                           inflict: operators.hasten },
  'replay':            { part: 'endpoint',    weight: [0.5, 0.5], ms: AT_ONCE,                           inflict: (s) => operators.changeDeadLetters(s, 'replay') },
  'discard':           { part: 'endpoint',    weight: [0.5, 0.5], ms: AT_ONCE,                           inflict: (s) => operators.changeDeadLetters(s, 'discard') },
  'backfill':          { part: 'endpoint',    weight: [0.3, 0.3], ms: AT_ONCE,                           inflict: operators.backfill },
  'cancel':            { part: 'endpoint',    weight: [1, 1],     ms: AT_ONCE,                           inflict: (s) => operators.changeDelivery(s, 'cancel') },
  'resend':            { part: 'endpoint',    weight: [1, 1],     ms: AT_ONCE,                           inflict: (s) => operators.changeDelivery(s, 'resend') },
  'limit-tenant':      { part: 'endpoint',    weight: [0.5, 0.5], ms: [200, 3000],                       inflict: operators.limitTenant },
  'flood':             { part: 'greedy',      weight: [0.2, 0.2], ms: [1000, 8000],                      inflict: operators.flood },
  'erase':             { part: 'leaver',      weight: [0.7, 0.7], ms: [0, 3000],                         inflict: operators.erase },
};
