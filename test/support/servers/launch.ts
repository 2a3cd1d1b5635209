import { type SpawnOptions, spawn } from 'node:child_process';

/** RabbitMQ and Kafka need most of a minute on a busy machine. */
const READY_WITHIN_MS = 120_000;
const KEPT_OUTPUT = 64 * 1024;

export interface LaunchOptions extends Pick<SpawnOptions, 'cwd' | 'uid' | 'gid'> {
  /** Matches the program's output once it is ready. */
  ready: RegExp;
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** What stops the program, unless `stop` is given another. SIGKILL by default. */
  signal?: NodeJS.Signals;
}

export interface Launched {
  pid: number;
  /** The exit code, or null if a signal ended the program. */
  exited: Promise<number | null>;
  /** The end of what it has written to standard output and standard error, and then the signal that ended it. */
  output(): string;
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

const stopAtExit = new Set<() => void>();
process.prependOnceListener('exit', () => {
  for (const stop of stopAtExit) stop();
});

/** Starts a program and waits until it is ready. It is stopped when this process exits, at the latest. */
export async function launch(command: string, args: string[], options: LaunchOptions): Promise<Launched> {
  const { ready, env, signal = 'SIGKILL', ...spawnOptions } = options;
  const child = spawn(command, args, {
    ...spawnOptions,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const kill = (): boolean => child.kill(signal);
  stopAtExit.add(kill);
  const exited = new Promise<number | null>((resolve) => child.once('close', resolve));
  child.once('close', () => stopAtExit.delete(kill));
  const stop = (chosen = signal): Promise<number | null> => {
    child.kill(chosen);
    return exited;
  };

  let output = '';
  let waiting = true;
  child.once('exit', (_code, ended) => {
    if (ended) output += `\nEnded by ${ended} at ${new Date().toISOString()}\n`;
  });
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const fail = (why: string): void => reject(new Error(`${command} ${why}\n${output}`));
      timer = setTimeout(fail, READY_WITHIN_MS, `was not ready in ${READY_WITHIN_MS / 1000} s`);
      child.once('error', (error) => fail(`did not start: ${error.message}`));
      child.once('close', (code, ended) => fail(`exited (${code ?? ended}) before it was ready`));
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding('utf8').on('data', (chunk: string) => {
          output = (output + chunk).slice(-KEPT_OUTPUT);
          if (waiting && ready.test(output)) resolve();
        });
      }
    });
  } catch (error) {
    await stop();
    throw error;
  } finally {
    waiting = false;
    clearTimeout(timer);
  }
  return { pid: child.pid as number, exited, output: () => output, stop };
}
