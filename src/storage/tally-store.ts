import type { Session } from './database.js';

export async function insertTally({ db }: Session, at: number, counts: string): Promise<void> {
  await db.insertInto('tallies').values({ at, counts }).execute();
}
