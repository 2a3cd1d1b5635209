import type { Schema } from '../../src/storage/schema.js';
import type { TestNode } from '../support/node.js';

/** Fields of an endpoint whose first failure makes a dead letter. */
export const ONE_ATTEMPT = { retry: { max_attempts: 1 }, circuit_breaker: false };

export async function countRows(node: TestNode, table: keyof Schema) {
  const { db } = node.engine.services.platform.database;
  return (await db.selectFrom(table).select(db.fn.countAll<number>().as('count')).executeTakeFirstOrThrow()).count;
}
