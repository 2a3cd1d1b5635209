// Gives SQLite's free pages back to the file system. PostgreSQL's autovacuum needs no help to reuse its own.
import { sql } from 'kysely';
import type { Database, Transaction } from './database.js';

const PAGES_PER_STEP = 256;

async function readPragma(tx: Transaction, name: string): Promise<number> {
  return Number((await tx.query(`pragma ${name}`))[0]?.[name]);
}

/** The part of the file that is unused, from 0 to 1. */
export async function freeShare(tx: Transaction): Promise<number> {
  if (tx.dialect !== 'sqlite') return 0;
  return (await readPragma(tx, 'freelist_count')) / (await readPragma(tx, 'page_count'));
}

/** One step. True if more may be left. */
export async function releaseFreePages(tx: Transaction): Promise<boolean> {
  if (tx.dialect !== 'sqlite') return false;
  const free = await readPragma(tx, 'freelist_count');
  // The driver stops this pragma after its first page, however many are asked for.
  const release = (): Promise<unknown> => tx.query('pragma incremental_vacuum(1)');
  await Promise.all(Array.from({ length: Math.min(free, PAGES_PER_STEP) }, release));
  const left = await readPragma(tx, 'freelist_count');
  return left > 0 && left < free;
}

/** The file gets shorter only when the log is copied into it. */
export async function truncateFiles({ dialect, db }: Database): Promise<void> {
  if (dialect === 'sqlite') await sql`pragma wal_checkpoint(truncate)`.execute(db);
}
