import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Certificate } from '../../test/support/servers.js';
import { now } from './stats.js';

const POLL_MS = 20;
const DRAIN_MS = 30_000;

export interface SinkOptions {
  /** Serve HTTPS. */
  certificate?: Certificate;
  /** How many loopback addresses to listen on. */
  origins?: number;
  /** How long each answer takes. */
  delayMs?: number;
  /** Answer 500 to one first attempt in so many. */
  failOneIn?: number;
}

export interface Receipts {
  /** Distinct deliveries that were accepted. */
  received: number;
  duplicates: number;
  verified: number;
  badSignatures: number;
  refused: number;
  hung: number;
  paths: number;
  /** When the last one came, by `now()`. */
  lastAt: number;
  /** Milliseconds since the payload's `sent_at`. */
  p50: number;
  p99: number;
}

export interface Sink {
  url: string;
  /** One for each origin. */
  urls: string[];
  pid: number;
  /** Tells it which secret or public key signs for each path. */
  trust(pairs: [path: string, secret: string][]): Promise<void>;
  /** Has it pull from the endpoint at `url`, and acknowledge, for as long as it runs. */
  consume(endpoint: { path: string; url: string; token: string }): Promise<void>;
  /** Waits a moment, then gives the number received since the last `take`. */
  poll(): Promise<number>;
  /** How many first attempts it has refused since the last `take`. */
  refusals(): Promise<number>;
  /** Waits for `expected` deliveries, for 30 s unless told otherwise, then reports and starts counting afresh. */
  take(expected?: number, withinMs?: number): Promise<Receipts>;
  stop(): void;
}

/** Starts a receiver in a process of its own. It accepts any path, and never answers those under `/hang`. */
export async function startSink(options: SinkOptions = {}): Promise<Sink> {
  const child = fork(new URL('sink-process.mjs', import.meta.url), [JSON.stringify(options)], { execArgv: [] });
  const [{ urls }] = await once(child, 'message');
  const waiting: ((result: never) => void)[] = [];
  child.on('message', (message) => waiting.shift()?.((message as { result: never }).result));
  const ask = <Result>(command: string, argument?: unknown): Promise<Result> =>
    new Promise((resolve) => {
      waiting.push(resolve);
      child.send({ command, argument });
    });
  const poll = (): Promise<number> => sleep(POLL_MS).then(() => ask('count'));

  return {
    url: urls[0],
    urls,
    pid: child.pid as number,
    trust: (pairs) => ask('secrets', pairs),
    consume: (endpoint) => ask('consume', endpoint),
    poll,
    refusals: () => ask('refusals'),
    async take(expected = 0, withinMs = DRAIN_MS) {
      const end = now() + withinMs;
      while ((await poll()) < expected && now() < end);
      await sleep(100); // late duplicates
      return ask('take');
    },
    stop: () => child.kill(),
  };
}

/** Throws unless every delivery came once, and well signed. */
export function checked<Run extends Receipts>(run: Run, expected: number): Run {
  if (run.received === expected && run.duplicates + run.badSignatures === 0) return run;
  throw new Error(`${run.received} of ${expected} arrived, ${run.duplicates} twice, ${run.badSignatures} badly signed`);
}
