import type pg from 'pg';

/** A pooler greets its clients with a process id of its own making. */
export async function isDirect(client: pg.ClientBase): Promise<boolean> {
  const { rows } = await client.query('select pg_backend_pid() as pid');
  return rows[0].pid === (client as { processID?: number }).processID;
}
