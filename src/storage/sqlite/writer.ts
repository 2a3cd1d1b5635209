import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type { Clock } from '../../common/clock.js';
import { databaseUnavailable, messageOf } from '../../common/errors.js';
import { Fifo } from '../../common/flow/queues.js';
import { type Commit, type CommitResult, toColumns } from '../queue/commit.js';
import type { Candidate, QueryAnswer, WantedKey } from '../sql/database.js';
import type { WriterReply, WriterRequest } from './worker.js';

const TRANSIENT_CODE = /^SQLITE_(FULL|IOERR|BUSY|LOCKED|NOMEM|CANTOPEN|READONLY)/;
/** A thread that keeps dying is started no more often than this. */
const RESTART_MS = 1000;

export function translate(error: Error & { code?: string }): Error {
  const isTransient = TRANSIENT_CODE.test(error.code ?? '');
  return isTransient ? databaseUnavailable(error.message, error) : error;
}

/** The main thread's end of the writer. Replies come in the order of the requests. */
export class Writer {
  /** Why new events are refused, while they are. */
  shortage: string | undefined;
  private thread: Worker;
  private readonly waiting = new Fifo<(reply: WriterReply) => void>();
  private ended: WriterReply | undefined;
  private isClosed = false;
  private startedAt = 0;

  constructor(
    private readonly file: string,
    private readonly clock: Clock,
  ) {
    this.thread = this.startThread();
  }

  /** Replaces a thread that has died. Never call it in a transaction, whose rest would commit without its start. */
  revive(): void {
    if (!this.ended || this.isClosed || this.clock.monotonic() - this.startedAt < RESTART_MS) return;
    this.thread = this.startThread();
    this.ended = undefined;
  }

  async query(sql: string, parameters: readonly unknown[]): Promise<QueryAnswer> {
    const answer = await this.ask<QueryAnswer>({ kind: 'query', sql, parameters });
    for (const row of answer.rows) {
      for (const [column, value] of Object.entries(row)) {
        // A Buffer crosses between threads as a plain Uint8Array.
        if (value instanceof Uint8Array) row[column] = Buffer.from(value.buffer, value.byteOffset, value.length);
      }
    }
    return answer;
  }

  commit(commit: Commit): Promise<CommitResult> {
    const columns = toColumns(commit);
    return this.ask({ kind: 'commit', commit: columns }, [columns.data.buffer as ArrayBuffer]);
  }

  /** It needs no turn: whatever an open transaction adds, the caller checks against the events that it sees. */
  findHashed(wanted: WantedKey[], most: number): Promise<Candidate[]> {
    return this.ask({ kind: 'find_hashed', wanted, most });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    if (!this.ended) await this.ask({ kind: 'close' });
    await this.thread.terminate();
  }

  private startThread(): Worker {
    const script = createRequire(import.meta.url).resolve('#sqlite-worker');
    // The host's flags, such as --input-type, need not suit this script.
    const execArgv = process.execArgv.filter((flag) => /^--(cpu|heap)-prof/.test(flag));
    const resourceLimits = { maxYoungGenerationSizeMb: 8 };
    let cause = '';
    this.startedAt = this.clock.monotonic();
    return new Worker(script, { workerData: this.file, execArgv, resourceLimits })
      .on('message', (reply: WriterReply) => {
        this.shortage = reply.shortage;
        this.waiting.shift()?.(reply);
      })
      .on('error', (error) => {
        cause = `: ${messageOf(error)}`;
      })
      .on('exit', () => this.end(this.isClosed ? 'it is closed' : `its writing thread has ended${cause}`));
  }

  private ask<T>(request: WriterRequest, transfer?: ArrayBuffer[]): Promise<T> {
    return new Promise((resolve, reject) => {
      const answer = (reply: WriterReply): void =>
        'value' in reply ? resolve(reply.value as T) : reject(translate(Object.assign(new Error(), reply.error)));
      if (this.ended) return answer(this.ended);
      this.thread.postMessage(request, transfer);
      this.waiting.push(answer);
    });
  }

  private end(message: string): void {
    this.ended = { error: { message, code: 'SQLITE_CANTOPEN' } };
    for (const answer of this.waiting.drain()) answer(this.ended);
  }
}
