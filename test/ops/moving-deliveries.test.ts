import { expect, test } from 'vitest';
import { listDeliveries } from '../../src/storage/search/delivery-search.js';
import { createQueryBuilder } from '../../src/storage/sql/query-builder.js';
import { PENDING_STATES, State } from '../../src/storage/sql/schema.js';
import { startNode } from '../support/node.js';

test.each([
  ['blocked', 'fresh'],
  ['fresh', 'retrying'],
  ['fresh', 'blocked'],
  ['dead', 'retrying'],
  ['delivered', 'blocked'],
])('a delivery that goes from %s to %s while a list is read is listed once', async (from, to) => {
  const node = await startNode('sqlite');
  await node.createEndpoint({ url: 'http://127.0.0.1:1', status: 'paused' });
  await node.publish();
  const { database } = node.engine.services.platform;
  const moveTo = (name: string) => database.db.updateTable('deliveries').set({ state: State[name] }).execute();
  const { endpoint } = await database.db.selectFrom('deliveries').select('endpoint').executeTakeFirstOrThrow();
  const states = [...PENDING_STATES, State[from]];
  for (let moment = 0; moment < 20; moment++) {
    await moveTo(from);
    let statements = 0;
    const db = createQueryBuilder('sqlite', async ({ sql, parameters }) => {
      if (statements++ === moment) await moveTo(to);
      return { rows: await database.transaction((tx) => tx.query(sql, parameters)), changes: 0 };
    });
    const { rows } = await listDeliveries({ ...database, db }, { endpoint, states }, undefined, 50);
    expect(rows, `before statement ${moment}`).toHaveLength(1);
  }
});
