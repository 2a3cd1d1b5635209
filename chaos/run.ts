import { readEnding } from './ending.js';
import { type History, startRecording } from './history.js';
import { startLoad } from './load/load.js';
import { inflictAll, type Planned } from './schedule.js';
import { startWorld, type WorldOptions } from './world/world.js';

export interface Run extends WorldOptions {
  plan: Planned[];
  onFault?(fault: Planned): void;
}

/** Starts everything, puts it through the plan under load, lets it recover, and gives all that was seen. */
export async function runChaos(run: Run): Promise<History> {
  const { seed, plan, onFault = () => {} } = run;
  const recording = startRecording();
  const world = await startWorld(run, recording);
  try {
    const load = await startLoad(world, recording, seed, Math.ceil((plan.at(-1)?.at ?? 0) / 1000));
    try {
      await inflictAll(plan, seed, { world, load, recording }, onFault).finally(load.stop);
      return { ...recording, ending: await readEnding(world, load, recording) };
    } finally {
      await load.outbox?.stop();
    }
  } finally {
    await world.stop();
  }
}
