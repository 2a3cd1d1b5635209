// For suites that measure publishing while a long job runs.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from './client.js';
import { lineItems } from './load.js';
import { now } from './stats.js';

export const PUBLISHES_PER_SECOND = 200;
export const GOAL_P99_MS = 100;

/** Publishes at a steady rate, whatever the answers, until `work` ends. Gives how long each publish took. */
export async function publishDuring(client: Client, work: Promise<unknown>): Promise<number[]> {
  const event = `{"type":"order.created","tenant":"live","data":${lineItems(10)}}`;
  const publishes: Promise<number>[] = [];
  const ended = work.then(() => true);
  const start = now();
  do {
    while (publishes.length < ((now() - start) * PUBLISHES_PER_SECOND) / 1000) {
      const sentAt = now();
      publishes.push(client.request('POST', '/events', event, 202).then(() => now() - sentAt));
    }
  } while (!(await Promise.race([ended, sleep(2)])));
  return Promise.all(publishes);
}

/** Waits for a task to finish, and gives how many things it did. */
export async function followTask(client: Client, id: string): Promise<number> {
  for (; ; await sleep(100)) {
    const task = await client.json<{ done: number; finished: boolean }>('GET', `/tasks/${id}`);
    if (task.finished) return task.done;
  }
}
