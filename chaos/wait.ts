import { setTimeout as sleep } from 'node:timers/promises';

/** Gives whether the condition came to hold in time. One that throws does not hold. */
export async function waitUntil(holds: () => unknown, withinMs: number, everyMs = 100): Promise<boolean> {
  for (const deadline = Date.now() + withinMs; Date.now() < deadline; await sleep(everyMs)) {
    if (await (async () => holds())().catch(() => false)) return true;
  }
  return false;
}

/** Runs `start` until it succeeds, as a process supervisor would. Throws its last error after 5 minutes. */
export async function persist<Result>(start: () => Promise<Result>): Promise<Result> {
  for (const deadline = Date.now() + 300_000; ; await sleep(300)) {
    try {
      return await start();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
