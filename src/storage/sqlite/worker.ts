// The thread that owns SQLite's one writer, so that waiting for the disk never holds up the event loop.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { CommitColumns } from '../commit.js';
import { CommitWriter } from './commit-writer.js';
import { Connection, openFile } from './connection.js';

export type WriterRequest =
  | { kind: 'query'; sql: string; parameters: readonly unknown[] }
  | { kind: 'commit'; commit: CommitColumns }
  | { kind: 'close' };

export type WriterReply = { value: unknown } | { error: { message: string; code?: string } };

const PRAGMAS = [
  // These two take effect only on a new file, and only before the journal mode is set.
  'page_size = 8192',
  'auto_vacuum = incremental',
  'journal_mode = wal',
  'synchronous = full',
  // Writes wait while the log is copied back. A longer one gains no speed, and makes that wait longer.
  'wal_autocheckpoint = 1500',
  'journal_size_limit = 67108864',
  'cache_size = -24000',
  'temp_store = memory',
  // Truncating the log waits for other connections' reads, such as a backup's, and every write waits behind it.
  'busy_timeout = 50',
];

const port = parentPort as MessagePort;
const connection = new Connection(openFile(workerData as string));
for (const pragma of PRAGMAS) connection.handle.pragma(pragma);
let commitWriter: CommitWriter | undefined;

function perform(request: WriterRequest): unknown {
  if (request.kind === 'query') return connection.run(request.sql, request.parameters);
  if (request.kind === 'close') return void connection.handle.close();
  commitWriter ??= new CommitWriter(connection.handle);
  return commitWriter.write(request.commit);
}

port.on('message', (request: WriterRequest) => {
  try {
    port.postMessage({ value: perform(request) } satisfies WriterReply);
  } catch (error) {
    const { message, code } = error as { message: string; code?: string };
    port.postMessage({ error: { message, code } } satisfies WriterReply);
  }
});
