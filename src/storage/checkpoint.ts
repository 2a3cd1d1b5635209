import { sql } from 'kysely';
import type { Database } from './database.js';

/** Left to itself, SQLite copies its log back in large pieces, while every write waits. Bulk work does it in small ones. */
export async function checkpoint({ dialect, db }: Database): Promise<void> {
  if (dialect === 'sqlite') await sql`pragma wal_checkpoint(passive)`.execute(db);
}
