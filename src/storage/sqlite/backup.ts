import { closeSync, openSync } from 'node:fs';
import { StartupError } from '../../common/errors.js';
import { openFile } from './connection.js';
import type { StoreFile } from './store-file.js';

const PAGES_PER_STEP = 2000;

/** From here on, reads and the copy see the store as it is now, whatever a running node writes. */
export function holdSnapshot({ handle }: StoreFile): void {
  handle.exec('begin');
  handle.prepare('select 1 from sqlite_schema').get();
}

/**
 * Copies the snapshot page by page into a new file, and checks the copy. Without `holdSnapshot`, SQLite would start
 * over after each of the node's writes. `onStep` may throw to stop it.
 */
export async function copySnapshot(
  { handle }: StoreFile,
  file: string,
  onStep: (done: number, total: number) => void,
): Promise<void> {
  closeSync(openSync(file, 'wx', 0o600));
  await handle.backup(file, {
    progress({ totalPages, remainingPages }) {
      onStep(totalPages - remainingPages, totalPages);
      return PAGES_PER_STEP;
    },
  });
  const copy = openFile(file);
  try {
    const verdict = copy.pragma('quick_check(1)', { simple: true });
    if (verdict !== 'ok') throw new StartupError(`The store is damaged (${verdict}). Keep your earlier backups.`);
  } finally {
    copy.close();
  }
}
