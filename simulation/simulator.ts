import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { Patch } from '../chaos/breakages.js';
import { applyPatches } from '../chaos/broken-copy.js';
import type { Outcome } from './run.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** Packages stay outside, as in the product, but for Kysely: freezing each node of each query is a third of a run. */
function sources(patches: Patch[]): Plugin {
  const patched = applyPatches(patches);
  return {
    name: 'sources',
    setup(bundler) {
      bundler.onResolve({ filter: /^[^./]/ }, ({ path }) => (path === 'kysely' ? undefined : { external: true }));
      bundler.onLoad({ filter: /kysely.*object-utils\.js$/ }, ({ path }) => ({
        contents: readFileSync(path, 'utf8').replace('Object.freeze(obj)', 'obj'),
      }));
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const contents = patched.get(relative(ROOT, path));
        return contents === undefined ? undefined : { contents, loader: 'ts' };
      });
    },
  };
}

/** The engine and its simulated world as one bundle, running in processes that each take one seed at a time. */
export class Simulator {
  private constructor(private readonly workers: ChildProcess[]) {}

  static async start(processes: number, patches: Patch[] = []): Promise<Simulator> {
    // As deep as a folder of src/, so that a path from `import.meta.url` holds.
    const outfile = join(ROOT, 'dist', '.simulation', `${randomUUID()}.mjs`);
    await build({
      ...{ entryPoints: [join(ROOT, 'simulation/worker.ts')], outfile, plugins: [sources(patches)] },
      ...{ bundle: true, platform: 'node', format: 'esm', target: 'node20' },
    });
    const execArgv = ['--max-semi-space-size=64', ...process.execArgv.filter((flag) => flag.startsWith('--cpu-prof'))];
    const workers = Array.from({ length: processes }, () => fork(outfile, { execArgv }));
    await Promise.all(workers.map((worker) => answerOf(worker, 'as it started'))).finally(() => rmSync(outfile));
    return new Simulator(workers);
  }

  /** Passes on the outcomes in the order of the seeds, until `onOutcome` gives false. */
  async run(seeds: number[], wantsStory: boolean, onOutcome: (outcome: Outcome) => unknown): Promise<void> {
    const early = new Map<number, Outcome>();
    let [started, passed] = [0, 0];
    let isStopped = false;
    const work = async (worker: ChildProcess): Promise<void> => {
      while (started < seeds.length && !isStopped) {
        const place = started++;
        worker.send({ seed: seeds[place], wantsStory });
        early.set(place, (await answerOf(worker, `in seed ${seeds[place]}`)) as Outcome);
        for (; early.has(passed) && !isStopped; early.delete(passed++))
          isStopped = onOutcome(early.get(passed) as Outcome) === false;
      }
    };
    await Promise.all(this.workers.map(work));
  }

  stop(): void {
    for (const worker of this.workers) if (worker.connected) worker.disconnect();
  }
}

async function answerOf(worker: ChildProcess, when: string): Promise<unknown> {
  const answered = new AbortController();
  const ended = once(worker, 'exit', answered).then(([code, signal]) =>
    Promise.reject(new Error(`A worker ended with ${code ?? signal} ${when}.`)),
  );
  const [answer] = await Promise.race([once(worker, 'message', answered), ended]).finally(() => answered.abort());
  return answer;
}
