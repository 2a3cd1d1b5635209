// The thread that owns SQLite's one writer, so that waiting for the disk never holds up the event loop.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { systemClock } from '../../common/clock.js';
import type { CommitColumns } from '../queue/commit.js';
import type { WantedKey } from '../sql/database.js';
import { CommitWriter } from './commit-writer.js';
import { Connection, openFile } from './connection.js';
import { causeOf, DiskReserve, LOG_PAGES } from './disk-reserve.js';
import { HashedKeys } from './hashed-keys.js';

export type WriterRequest =
  | { kind: 'query'; sql: string; parameters: readonly unknown[] }
  | { kind: 'commit'; commit: CommitColumns }
  | { kind: 'find_hashed'; wanted: WantedKey[]; most: number }
  | { kind: 'close' };

export type WriterReply = ({ value: unknown } | { error: { message: string; code?: string } }) & {
  /** Why new events are refused, while they are. */
  shortage?: string;
};

const PRAGMAS = [
  // These two take effect only on a new file, and only before the journal mode is set.
  'page_size = 8192',
  'auto_vacuum = incremental',
  'journal_mode = wal',
  'synchronous = full',
  `wal_autocheckpoint = ${LOG_PAGES}`,
  'journal_size_limit = 67108864',
  'cache_size = -24000',
  'temp_store = memory',
  // Truncating the log waits for other connections' reads, such as a backup's, and every write waits behind it.
  'busy_timeout = 50',
];
const DISK_FAULT = /^SQLITE_(FULL|IOERR)/;
/** The one statement besides a commit that adds rows in bulk. */
const BACKFILL = 'insert into surehook_deliveries';
const BEGIN = 'begin immediate';

const port = parentPort as MessagePort;
const reserve = new DiskReserve(workerData as string);
let opened: Connection | undefined;
let hashedKeys: HashedKeys | undefined;
let commitWriter: CommitWriter | undefined;

function open(): Connection {
  const handle = openFile(workerData as string);
  try {
    for (const pragma of PRAGMAS) handle.pragma(pragma);
    // The first read makes the log's files.
    handle.pragma('schema_version');
    return new Connection(handle);
  } catch (error) {
    handle.close();
    if (!releaseReserveFor(error)) throw error;
    return open();
  }
}

/** True if this has made room. */
function releaseReserveFor(error: unknown): boolean {
  const isNews = reserve.shortage === undefined && DISK_FAULT.test((error as { code?: string }).code ?? '');
  if (isNews) reserve.release(causeOf(error));
  return isNews;
}

function refuseIfFull(request: WriterRequest): void {
  if (reserve.shortage === undefined) return;
  const hasEvents = request.kind === 'commit' && request.commit.keys.length > 0;
  const addsRows = request.kind === 'query' ? request.sql.startsWith(BACKFILL) : request.kind === 'commit';
  if (hasEvents || (addsRows && !reserve.hasRoomForResults))
    throw Object.assign(new Error(reserve.shortage), { code: 'SQLITE_READONLY' });
}

function perform(request: WriterRequest): unknown {
  if (request.kind === 'close') return void opened?.handle.close();
  opened ??= open();
  const { handle } = opened;
  hashedKeys ??= new HashedKeys(opened, () => systemClock.monotonic());
  if (request.kind === 'find_hashed') return hashedKeys.find(request.wanted, request.most);
  if (!(request.kind === 'commit' && reserve.isComplete) && !handle.inTransaction) reserve.tend(handle);
  refuseIfFull(request);
  if (request.kind === 'query' && request.sql === BEGIN && reserve.shortage === undefined) hashedKeys.tend();
  if (request.kind === 'query') return opened.run(request.sql, request.parameters);
  commitWriter ??= new CommitWriter(handle, hashedKeys);
  return commitWriter.write(request.commit);
}

port.on('message', (request: WriterRequest) => {
  try {
    port.postMessage({ value: perform(request), shortage: reserve.shortage } satisfies WriterReply);
  } catch (error) {
    releaseReserveFor(error);
    const { code } = error as { code?: string };
    port.postMessage({ error: { message: causeOf(error), code }, shortage: reserve.shortage } satisfies WriterReply);
  }
});
