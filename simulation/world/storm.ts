import { type Fault, NEVER } from '../../chaos/history.js';
import { MINUTE } from '../../src/common/clock.js';
import type { QuickDice } from '../machine/quick-dice.js';
import { FAULTS, type FaultKind, type Scene } from './faults.js';
import type { Load } from './load.js';
import type { World } from './world.js';

const OF_A_NODE = ['process', 'link', 'clock', 'files'];
const OF_AN_ENDPOINT = ['receiver', 'endpoint'];

/** A seed has only some of the kinds, since one that is always there hides what needs its absence. */
function drawDeck({ store }: World, dice: QuickDice): () => string {
  const share = dice.pick([0.3, 0.5, 0.7, 1]);
  const weighed = Object.entries(FAULTS).map(([kind, { weight }]) => ({
    kind,
    weight: weight[Number(store.isShared)],
  }));
  const deck = weighed.filter(({ kind }) => kind === 'fail-receiver' || dice.chance(share));
  const total = deck.reduce((sum, { weight }) => sum + weight, 0);
  return () => {
    let roll = dice.random() * total;
    const isReached = ({ weight }: { weight: number }): boolean => {
      roll -= weight;
      return roll < 0;
    };
    return deck.find(isReached)?.kind ?? 'fail-receiver';
  };
}

function targetOf({ part }: FaultKind, { node, endpoint }: Scene): string {
  if (OF_A_NODE.includes(part)) return `${part} of ${node.name}`;
  return OF_AN_ENDPOINT.includes(part) ? `${part} of ${endpoint.name}` : part;
}

export async function inflict(kind: string, scene: Scene): Promise<void> {
  const { time, recording, story, trouble } = scene.world;
  const { stalls, mayRepeat = false } = FAULTS[kind];
  const fault: Fault = { kind, target: targetOf(FAULTS[kind], scene), mayRepeat, from: time.now, to: NEVER };
  recording.faults.push(fault);
  story.tell('fault', `${kind} begins: ${fault.target}, ${scene.ms} ms`);
  if (stalls) trouble.count++;
  const hasHit = (await FAULTS[kind].inflict(scene)) !== false;
  if (stalls) Object.assign(trouble, { count: trouble.count - 1, endedAt: time.awake });
  fault.to = time.now;
  story.tell('fault', `${kind} ${hasHit ? 'ends' : 'found nothing to hit'}: ${fault.target}`);
  if (!hasHit) recording.faults.splice(recording.faults.indexOf(fault), 1);
}

/** Inflicts overlapping faults for a while, and returns when the last has been mended. */
export async function storm(world: World, load: Load): Promise<void> {
  const { time } = world;
  const dice = world.diceFor('storm');
  const draw = drawDeck(world, dice);
  const gapMs = dice.pick([20, 30, 30, 50, 300]);
  const underWay = new Map<string, Promise<unknown>>();
  for (let n = 0, endAt = time.awake + dice.between(6000, 20_000); time.awake < endAt; n++) {
    await time.sleep(2 * gapMs * dice.random());
    const kind = draw();
    const { part, ms } = FAULTS[kind];
    const scene = {
      world,
      dice,
      node: dice.pick(world.nodes),
      endpoint: dice.pick(load.busy),
      ms: dice.between(...ms),
    };
    const place = part === 'any' ? String(n) : targetOf(FAULTS[kind], scene);
    if (underWay.has(place) || world.wiring.mishaps.length > 5) continue;
    underWay.set(
      place,
      inflict(kind, scene).then(() => underWay.delete(place)),
    );
  }
  await Promise.all([...underWay.values(), load.stop()]);
  // A publish that was given up can land when its node is thawed.
  await time.until(() => world.api.impatient.size === 0, MINUTE);
}
