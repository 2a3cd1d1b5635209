import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Launched } from './launch.js';
import { freePort } from './loopback.js';

export interface Server {
  url: string;
  port: number;
  /** Where its data is. */
  dir: string;
  /** With `tls`, the authority that signed its certificate. */
  caFile?: string;
  readonly pid: number;
  output(): string;
  /** Ends the process at once, or with the given signal, and keeps its data. */
  halt(signal?: NodeJS.Signals): Promise<void>;
  /** Starts it again after `halt`, on the same data and port. */
  resume(): Promise<void>;
  /** Ends the process and deletes its data. */
  stop(): Promise<void>;
}

interface Prepared extends Pick<Server, 'url' | 'caFile'> {
  start(): Promise<Launched>;
}

/** Gives `prepare` a new folder and a free port, and runs the server that it describes. */
export async function startServer(
  name: string,
  prepare: (dir: string, port: number) => Promise<Prepared>,
): Promise<Server> {
  const dir = await mkdtemp(join(tmpdir(), `surehook-${name}-`));
  const removeData = (): Promise<void> => rm(dir, { recursive: true, force: true });
  try {
    const port = await freePort();
    const { start, ...address } = await prepare(dir, port);
    let running = await start();
    return {
      ...address,
      port,
      dir,
      get pid() {
        return running.pid;
      },
      output: () => running.output(),
      async halt(signal) {
        await running.stop(signal);
      },
      async resume() {
        running = await start();
      },
      async stop() {
        await running.stop();
        await removeData();
      },
    };
  } catch (error) {
    await removeData();
    throw error;
  }
}
