import { randomBytes } from 'node:crypto';
import { appendFileSync, rmSync, statfsSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { systemClock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { MIB } from '../../common/limits.js';

const RESERVE_FILE = 'surehook.reserve';
/** The most that the store's file can have yet to grow by: a full log, and the largest commit. */
const MOST_UNCOPIED_BYTES = 40 * MIB;
/** Room for the steps of a purge or an erasure. Results of attempts may use the first half. */
const WORKING_BYTES = 2 * MIB;
/** Writes wait while the log is copied back. In a longer one more changes share a page, and that wait is longer. */
export const LOG_PAGES = 2500;
const LOG_PAGES_WHEN_FULL = 16;
const PAGES_PER_SHRINK = 128;
const RETRY_MS = 250;
const FULL = 'the disk of SUREHOOK_DATA_DIR is full; make room there, purge old events or erase a tenant';

/** In words that say what to do, if the disk is full. */
export function causeOf(error: unknown): string {
  const { code = '' } = error as { code?: string };
  return ['ENOSPC', 'SQLITE_FULL', 'SQLITE_IOERR_SHMSIZE'].includes(code) ? FULL : messageOf(error);
}

/**
 * SQLite needs room to delete. So a file holds some back, and is given up when the disk is full. New events are then
 * refused until it has been written again.
 */
export class DiskReserve {
  /** Why new events are refused, while they are. */
  shortage: string | undefined;
  private readonly file: string;
  private size: number;
  private retryAt = 0;

  constructor(storeFile: string) {
    this.file = join(dirname(storeFile), RESERVE_FILE);
    this.size = statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** It is as large as it ever gets, so a store that grows asks nothing of it. */
  get isComplete(): boolean {
    return this.size >= MOST_UNCOPIED_BYTES + WORKING_BYTES;
  }

  /** Whether rows may be added that a purge or an erasure does not need. */
  get hasRoomForResults(): boolean {
    return this.shortage === undefined || this.freeBytes() >= WORKING_BYTES / 2;
  }

  release(shortage: string): void {
    rmSync(this.file, { force: true });
    this.size = 0;
    this.shortage = shortage;
  }

  /** Fits it to the store and to the disk. Call it outside a transaction. */
  tend(handle: Sqlite.Database): void {
    try {
      if (this.shortage === undefined) {
        const wanted = wantedBytes(handle);
        if (this.freeBytes() >= Math.max(wanted - this.size, 0) + MIB / 4) this.resize(wanted);
        else this.release(FULL);
      }
      if (this.shortage !== undefined) this.recover(handle);
    } catch (error) {
      this.release(causeOf(error));
      this.retryAt = systemClock.monotonic() + RETRY_MS;
    }
  }

  private recover(handle: Sqlite.Database): void {
    if (systemClock.monotonic() < this.retryAt) return;
    // Once the log has been copied back it is used again from its start, and needs no more room.
    handle.exec(`pragma wal_autocheckpoint = ${LOG_PAGES_WHEN_FULL}; pragma wal_checkpoint(passive)`);
    for (let free = this.freeBytes(); free < wantedBytes(handle) + MIB; ) {
      handle.exec(`pragma incremental_vacuum(${PAGES_PER_SHRINK}); pragma wal_checkpoint(passive)`);
      const before = free;
      free = this.freeBytes();
      if (free <= before) return;
    }
    this.resize(wantedBytes(handle));
    handle.pragma(`wal_autocheckpoint = ${LOG_PAGES}`);
    this.shortage = undefined;
  }

  private resize(bytes: number): void {
    if (this.size > bytes) truncateSync(this.file, bytes);
    // Random, since a file system may store zeros in no room at all.
    for (; this.size < bytes; this.size += MIB) appendFileSync(this.file, randomBytes(MIB), { mode: 0o600 });
    this.size = Math.min(this.size, bytes);
  }

  private freeBytes(): number {
    const { bavail, bfree, bsize, blocks } = statfsSync(dirname(this.file));
    // A file system that does not tell its size shows that it is full when a write fails.
    return blocks === 0 ? Infinity : (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  }
}

function wantedBytes(handle: Sqlite.Database): number {
  const [pages, pageSize] = ['page_count', 'page_size'].map((name) => handle.pragma(name, { simple: true }) as number);
  const storeBytes = Math.floor(((pages as number) * (pageSize as number)) / MIB) * MIB;
  return Math.min(storeBytes, MOST_UNCOPIED_BYTES) + WORKING_BYTES;
}
