import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { inject } from 'vitest';

/** Runs one statement on a connection of its own, and gives the rows. */
export async function query<Row extends pg.QueryResultRow>(
  url: string,
  sql: string,
  params?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query<Row>(sql, params)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database on the run's shared server. It goes away with the server. */
export async function createDatabase(): Promise<string> {
  const server = inject('postgresUrl');
  if (!server) throw new Error("PostgreSQL is not installed: guard this test with isInstalled('postgres')");
  const name = `test_${randomBytes(6).toString('hex')}`;
  await query(server, `CREATE DATABASE ${name}`);
  return new URL(`/${name}`, server).href;
}
