// A wrong clock and a full disk, each for chosen processes alone.
import { execFile, execFileSync } from 'node:child_process';
import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { findProgram } from '../../test/support/servers.js';

/** A wall clock that can be set while its process runs. The monotonic clock stays true. */
export class FakeClock {
  readonly env: Record<string, string>;

  constructor(private readonly file: string) {
    const library = execFileSync(findProgram('faketime'), ['-m', '-f', '+0', 'printenv', 'LD_PRELOAD']);
    this.env = {
      LD_PRELOAD: library.toString().trim(),
      FAKETIME_TIMESTAMP_FILE: file,
      FAKETIME_CACHE_DURATION: '1',
      FAKETIME_DONT_FAKE_MONOTONIC: '1',
      FAKETIME_FORCE_MONOTONIC_FIX: '0',
    };
    this.skew(0);
  }

  /** Takes effect within 2 s. */
  skew(seconds: number): void {
    writeFileSync(`${this.file}.new`, `${seconds < 0 ? '' : '+'}${seconds}\n`);
    renameSync(`${this.file}.new`, this.file);
  }

  /** libfaketime leaves these behind when its process is killed. */
  cleanUpAfter(pid: number): void {
    for (const name of ['faketime_shm', 'sem.faketime_sem']) rmSync(`/dev/shm/${name}_${pid}`, { force: true });
  }
}

/** With a limit of 0, every write to a file fails. Does nothing if the process has ended. */
export async function limitFileSize(pid: number, limit: 0 | 'unlimited'): Promise<void> {
  const owner = statSync(`/proc/${pid}`, { throwIfNoEntry: false });
  if (!owner) return;
  const asOwner = { uid: owner.uid, gid: owner.gid, cwd: '/' };
  await promisify(execFile)('prlimit', [`--pid=${pid}`, `--fsize=${limit}:`], asOwner).catch((error) => {
    if (isRunning(pid)) throw error;
  });
}

function readProcess(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

function isRunning(pid: number): boolean {
  return readProcess(pid, 'cmdline') !== '';
}

export function childrenOf(pid: number): number[] {
  return readProcess(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
}
