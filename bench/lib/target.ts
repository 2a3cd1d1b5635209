import type { Api } from './api.js';
import type { Address } from './client.js';
import type { Sink } from './sink.js';

/** Something running that delivers webhooks. */
export interface Target extends Address {
  api: Api;
  /** How it delivers, if not with a request for each event. */
  way?: 'batches' | 'pull';
  /** What counts its deliveries, if they go elsewhere than to a receiver. */
  sink?: Sink;
  /** The processes whose CPU time is the target's, where they are known. */
  pids: { nodes: number[]; databases: number[] };
  /** Resident memory of a node that has just started. */
  idleRssMb?: number;
  stop(): Promise<void>;
}

export type Keep = <Part extends { stop(): unknown }>(part: Part) => Part;

/** Runs `start`, and gives its result a `stop` for each part it kept, last first. A failed start stops them too. */
export async function startParts<Started>(
  start: (keep: Keep) => Promise<Started>,
): Promise<Started & { stop(): Promise<void> }> {
  const parts: { stop(): unknown }[] = [];
  const stop = async (): Promise<void> => {
    while (parts.length) await parts.pop()?.stop();
  };
  try {
    const started = await start((part) => {
      parts.push(part);
      return part;
    });
    return { ...started, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** For every PostgreSQL in a benchmark, ours and the rivals'. Durability stays at its default, which is on. */
export const POSTGRES_SETTINGS = { shared_buffers: '512MB', max_wal_size: '4GB' };
