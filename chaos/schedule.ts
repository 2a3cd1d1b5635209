import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../bench/lib/surehook.js';
import { Dice } from './dice.js';
import { EDITABLE_ENDPOINTS, FAULTS, type FaultKind, type Scene } from './faults.js';
import { NEVER } from './history.js';
import { NODE_COUNT } from './world/world.js';

/** The run begins without faults, when no repeat has an excuse. */
const CALM_MS = 2000;
const LONGEST_GAP_MS = 2200;
/** Without it, a node that is slow to start would meet each fault before it had any work to lose. */
const LONGEST_RESPITE_MS = 2500;

export interface Planned {
  kind: string;
  /** The part that is hit, with its number. */
  target: string;
  index: number;
  /** From the start of the run. */
  at: number;
  ms: number;
}

function countOf(part: FaultKind['part'], store: Store): number {
  if (part === 'endpoint') return EDITABLE_ENDPOINTS;
  return ['process', 'clock', 'api', 'database-link'].includes(part) ? NODE_COUNT[store] : 1;
}

/** Those of `kinds` that have something to hit. */
export function kindsFor(store: Store, hasRedis = true, kinds = Object.keys(FAULTS)): string[] {
  return kinds.filter((kind) => FAULTS[kind].weight[store] && (hasRedis || FAULTS[kind].part !== 'redis'));
}

/** The same arguments always give the same plan. Kinds are dealt like cards, so a long run has every one. */
export function planFaults(seed: number, store: Store, count: number, kinds = kindsFor(store)): Planned[] {
  const dice = new Dice(seed, 'schedule');
  const fullDeck = kinds.flatMap((kind) => Array<string>(FAULTS[kind].weight[store] ?? 0).fill(kind));
  const deck: string[] = [];
  let at = CALM_MS;
  return Array.from({ length: count }, () => {
    if (deck.length === 0) deck.push(...fullDeck);
    const [kind] = deck.splice(dice.between(0, deck.length - 1), 1);
    const { part, ms } = FAULTS[kind];
    const index = dice.between(0, countOf(part, store) - 1);
    at += dice.between(0, LONGEST_GAP_MS);
    return { kind, target: `${part} ${index}`, index, at, ms: dice.between(...ms) };
  });
}

/** Faults overlap, except that each waits for the one before it on the same target. */
export async function inflictAll(
  plan: Planned[],
  seed: number,
  stage: Pick<Scene, 'world' | 'load' | 'recording'>,
  onFault: (fault: Planned) => void,
): Promise<void> {
  const lastOn = new Map<string, Promise<void>>();
  async function inflict(planned: Planned, number: number): Promise<void> {
    const { kind, target, index, at, ms } = planned;
    await Promise.all([lastOn.get(target), sleep(at)]);
    onFault(planned);
    const fault = { kind, target, mayRepeat: FAULTS[kind].mayRepeat ?? false, from: Date.now(), to: NEVER };
    stage.recording.faults.push(fault);
    const dice = new Dice(seed, `fault ${number}`);
    await FAULTS[kind].inflict({ ...stage, index, ms, dice });
    fault.to = Date.now();
    if (FAULTS[kind].part === 'process') await sleep(dice.between(0, LONGEST_RESPITE_MS));
  }
  for (const [number, planned] of plan.entries()) lastOn.set(planned.target, inflict(planned, number));
  await Promise.all(lastOn.values());
}
