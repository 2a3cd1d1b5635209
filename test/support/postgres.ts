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

function sharedServer(): string {
  const server = inject('postgresUrl');
  if (!server) throw new Error("PostgreSQL is not installed: guard this test with isInstalled('postgres')");
  return server;
}

const nameIn = (url: string) => new URL(url).pathname.slice(1);
let strategy: Promise<string> | undefined;

/** The URL of a new database on the run's shared server: empty, or a copy of another. It goes away with the server. */
export async function createDatabase(originalUrl?: string): Promise<string> {
  const server = sharedServer();
  // Copying files takes half the time. Before version 15 there is no other way, and no such option.
  strategy ??= query(server, 'SHOW server_version_num').then(([{ server_version_num }]) =>
    Number(server_version_num) >= 150_000 ? 'STRATEGY file_copy' : '',
  );
  const name = `test_${randomBytes(6).toString('hex')}`;
  const template = originalUrl ? nameIn(originalUrl) : 'DEFAULT';
  await query(server, `CREATE DATABASE ${name} TEMPLATE ${template} ${await strategy}`);
  return new URL(`/${name}`, server).href;
}

export async function dropDatabase(url: string): Promise<void> {
  await query(sharedServer(), `DROP DATABASE ${nameIn(url)}`);
}
