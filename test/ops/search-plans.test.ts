import { expect, test } from 'vitest';
import { FIRST_KEY, firstKeyAt, LAST_KEY } from '../../src/common/keys.js';
import type { Transaction } from '../../src/storage/database.js';
import { listDeliveries } from '../../src/storage/delivery-search.js';
import { listEvents } from '../../src/storage/event-store.js';
import { deleteFinishedEvents, surveyWindow } from '../../src/storage/purge-store.js';
import { State } from '../../src/storage/schema.js';
import { STORES, startNode } from '../support/node.js';
import { query } from '../support/postgres.js';

const ROWS = 60_000;
const ENDPOINT = firstKeyAt(Date.now());
const ROWS_READ = `
  select sum(pg_stat_get_xact_tuples_returned(oid))::int as rows from pg_class where relnamespace = 'surehook'::regnamespace`;

const READS: Record<string, (session: Transaction) => Promise<unknown>> = {
  'all events': (session) => listEvents(session, {}, undefined, 50),
  "a large tenant's events": (session) => listEvents(session, { tenant: 'large' }, undefined, 50),
  "a small tenant's deliveries": (session) => listDeliveries(session, { tenant: 'small' }, undefined, 50),
  "a large tenant's deliveries": (session) => listDeliveries(session, { tenant: 'large' }, undefined, 50),
  "an endpoint's deliveries": (session) => listDeliveries(session, { endpoint: ENDPOINT }, undefined, 50),
  'dead letters': (session) => listDeliveries(session, { states: [State.dead] }, undefined, 50),
};

test.skipIf(!STORES.includes('postgres'))('with stale statistics, PostgreSQL still reads few rows', async () => {
  const node = await startNode('postgres');
  await query(
    node.store.databaseUrl as string,
    `alter table surehook.events set (autovacuum_enabled = false);
     alter table surehook.deliveries set (autovacuum_enabled = false);
     analyze surehook.events, surehook.deliveries;
     insert into surehook.events (key, tenant, type, data)
       select ${ENDPOINT} + n, case when n <= 5 then 'small' else 'large' end, 'a', '1' from generate_series(1, ${ROWS}) n;
     insert into surehook.deliveries (event, endpoint, tenant, state)
       select key, ${ENDPOINT}, tenant, key % 2 * ${State.dead} from surehook.events`,
  );
  const expectFewRows = (name: string, read: (typeof READS)[string]) =>
    node.engine.services.platform.database.transaction(async (tx) => {
      const [before] = await tx.query(ROWS_READ);
      await read(tx);
      const [after] = await tx.query(ROWS_READ);
      expect(Number(after.rows) - Number(before.rows), name).toBeGreaterThan(0);
      expect(Number(after.rows) - Number(before.rows), name).toBeLessThan(ROWS / 10);
    });
  for (const [name, read] of Object.entries(READS)) await expectFewRows(name, read);
  await expectFewRows('a step of a purge', async (tx) => {
    const { finished } = await surveyWindow(tx, { after: FIRST_KEY, below: LAST_KEY });
    expect(await deleteFinishedEvents(tx, finished)).toBe(125);
  });
});
