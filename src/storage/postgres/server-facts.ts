import type { Database } from '../database.js';

export interface ServerFacts {
  version: string;
  isStandby: boolean;
  /** The settings with which a commit is not yet on disk. */
  unsafeSettings: string[];
}

export async function readServerFacts(database: Database): Promise<ServerFacts> {
  const [row = {}] = await database.transaction((tx) =>
    tx.query(
      `select current_setting('server_version') as version, pg_is_in_recovery() as standby,
        current_setting('fsync') as fsync, current_setting('synchronous_commit') as synchronous_commit`,
    ),
  );
  const unsafeSettings = ['fsync', 'synchronous_commit'].filter((name) => row[name] === 'off');
  return { version: String(row.version), isStandby: row.standby === true, unsafeSettings };
}
