import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The environment that makes every sync of a process take `ms` longer. Needs Linux and a C compiler. */
export function slowDiskEnv(ms: number): Record<string, string> {
  const dir = mkdtempSync(join(tmpdir(), 'slow-disk-'));
  const library = join(dir, 'slow-disk.so');
  const source = fileURLToPath(new URL('slow-disk.c', import.meta.url));
  execFileSync('cc', ['-shared', '-fPIC', `-DDELAY_US=${ms * 1000}`, '-o', library, source]);
  // PostgreSQL may run as another user, and a library that it cannot read is silently left out.
  for (const path of [dir, library]) chmodSync(path, 0o755);
  return { LD_PRELOAD: library };
}
