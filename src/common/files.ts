import { closeSync, fsyncSync, openSync, renameSync } from 'node:fs';
import { dirname } from 'node:path';

function sync(path: string, flags: string): void {
  const descriptor = openSync(path, flags);
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Makes the names in a folder outlast a power cut. Windows has no way to, nor have some network file systems. */
export function syncFolder(folder: string): void {
  try {
    if (process.platform !== 'win32') sync(folder, 'r');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EINVAL') throw error;
  }
}

/** After a power cut the file has its new name only if it is whole, and surely once this has returned. */
export function renameDurably(from: string, to: string): void {
  // Windows syncs only a file that is open for writing.
  sync(from, 'r+');
  renameSync(from, to);
  syncFolder(dirname(to));
}
