// For suites that measure publishing while a long job runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { isoTime } from '../../src/common/clock.js';
import type { Client } from './client.js';
import { verdict } from './each-store.js';
import { lineItems } from './load.js';
import { now, percentile } from './stats.js';
import { progress } from './suite.js';
import { figure, type Row } from './table.js';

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
      const publish = client.request('POST', '/events', event, 202).then(() => now() - sentAt);
      // A failure is thrown at the end.
      publish.catch(() => undefined);
      publishes.push(publish);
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

interface Answer {
  count?: number;
  task_id: string | null;
}

/** `work` gives how many things it dealt with. */
export async function measureJob(client: Client, job: string, work: () => Promise<number>): Promise<Row> {
  progress(`  ${job}`);
  const start = now();
  const working = work().then((count) => ({ count, seconds: (now() - start) / 1000 }));
  const times = await publishDuring(client, working);
  const { count, seconds } = await working;
  return {
    job,
    count: figure(count),
    seconds: figure(seconds, 2),
    'publish ms: p50 / p99 / most': [0.5, 0.99, 1].map((share) => figure(percentile(times, share), 1)).join(' / '),
    [`p99 under ${GOAL_P99_MS}`]: verdict(percentile(times, 0.99) < GOAL_P99_MS),
  };
}

/** Starts a job and waits for its task, which must do as many things as were counted. */
export async function complete(client: Client, method: string, path: string, body?: object): Promise<number> {
  const { count, task_id } = await client.json<Answer>(method, path, body, 202);
  const done = task_id ? await followTask(client, task_id) : (count as number);
  if (done !== (count ?? done)) throw new Error(`${path} counted ${count} but did ${done}`);
  return done;
}

export async function warmUp(client: Client, url: string): Promise<void> {
  await client.json('POST', '/webhooks/endpoints', { url, tenant: 'live' }, 201);
  await publishDuring(client, sleep(1000));
}

export async function purge(client: Client, before: number, dry_run = false): Promise<number> {
  const body = { before: isoTime(before), dry_run };
  const { count, task_id } = await client.json<Answer>('POST', '/maintenance/purge', body);
  return task_id ? followTask(client, task_id) : (count as number);
}
