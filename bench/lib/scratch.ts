import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Stores grow to gigabytes, so all of them go in one folder that is removed even after Ctrl-C. */
export function useScratchFolder(): string {
  const scratch = mkdtempSync(join(tmpdir(), 'surehook-bench-'));
  chmodSync(scratch, 0o711); // PostgreSQL may run as another user
  process.env.TMPDIR = scratch;
  process.once('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  return scratch;
}
