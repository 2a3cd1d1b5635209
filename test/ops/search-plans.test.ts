import { expect, test } from 'vitest';
import { type Clock, systemClock } from '../../src/common/clock.js';
import { FIRST_KEY, firstKeyAt, LAST_KEY } from '../../src/common/keys.js';
import { newestEventOf, nextDeadLetters, nextEvents } from '../../src/storage/queue/bulk-store.js';
import { takeLanes } from '../../src/storage/queue/lane-store.js';
import * as queue from '../../src/storage/queue/queue-store.js';
import { listDeliveries } from '../../src/storage/search/delivery-search.js';
import { listEvents, MOST_SORTED } from '../../src/storage/search/event-store.js';
import type { Transaction } from '../../src/storage/sql/database.js';
import { State } from '../../src/storage/sql/schema.js';
import { purgeWindow } from '../../src/storage/upkeep/purge-store.js';
import { STORES, startNode } from '../support/node.js';
import { query } from '../support/postgres.js';

const ROWS = 60_000;
const ENDPOINT = firstKeyAt(Date.now());
const BUSY = firstKeyAt(Date.now() + 1000);
const START = { event: FIRST_KEY, endpoint: FIRST_KEY };
const ROWS_READ = `
  select sum(pg_stat_get_xact_tuples_returned(oid))::int as rows from pg_class where relnamespace = 'surehook'::regnamespace`;

type Timed = Transaction & { clock: Clock };

const READS: Record<string, (session: Timed) => Promise<unknown>> = {
  'all events': (session) => listEvents(session, {}, undefined, 50),
  "a large tenant's events": (session) => listEvents(session, { tenant: 'large' }, undefined, 50),
  "a small tenant's deliveries": (session) => listDeliveries(session, { tenant: 'small' }, undefined, 50),
  "a large tenant's deliveries": (session) => listDeliveries(session, { tenant: 'large' }, undefined, 50),
  "an endpoint's deliveries": (session) => listDeliveries(session, { endpoint: ENDPOINT }, undefined, 50),
  'dead letters': (session) => listDeliveries(session, { states: [State.dead] }, undefined, 50),
  'fresh deliveries': (tx) => queue.readFresh(tx, BUSY, [], 256),
  'due retries': (tx) => queue.readDueRetries(tx, BUSY, [], 256, Date.now()),
  'the first retries': (tx) => queue.readFirstRetries(tx, [BUSY, ENDPOINT], 8, Date.now()),
  'the first retries to come': (tx) => queue.readFirstRetries(tx, [BUSY], 8, 0),
  'the next retry': (tx) => queue.nextRetryAfter(tx, BUSY, 0),
  'a probe': (tx) => queue.readNextWaiting(tx, BUSY, FIRST_KEY),
  'a step of ending a backlog': (tx) => queue.lockPending(tx, BUSY, [], 500),
  'a step of retry-now': (tx) => queue.hastenRetries(tx, BUSY, FIRST_KEY, 500, 1, 1),
  'taking a lane': (tx) => takeLanes(tx, 'other', [BUSY]),
  'a step of a replay': (tx) => nextDeadLetters(tx, {}, START, LAST_KEY, 250),
  "a step of an endpoint's replay": (tx) => nextDeadLetters(tx, { endpoint: ENDPOINT }, START, LAST_KEY, 250),
  'a step of a backfill': (tx) => nextEvents(tx, 'large', { after: FIRST_KEY, last: LAST_KEY }, 250, Infinity),
  "a tenant's newest event": (tx) => newestEventOf(tx, 'large'),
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
       select key, ${ENDPOINT}, tenant, key % 2 * ${State.dead} from surehook.events;
     insert into surehook.lanes (endpoint) values (${BUSY});
     insert into surehook.deliveries (event, endpoint, tenant, state, due_at)
       select key, ${BUSY}, tenant, case when key % 2 = 0 then ${State.fresh} else ${State.retrying} end, nullif(key % 2, 0)
       from surehook.events where key > ${ENDPOINT} + ${ROWS / 2}`,
  );
  const expectFewRows = (name: string, read: (typeof READS)[string], most = ROWS / 10) =>
    node.engine.services.platform.database.transaction(async (tx) => {
      const [before] = await tx.query(ROWS_READ);
      await read({ ...tx, clock: systemClock });
      const [after] = await tx.query(ROWS_READ);
      expect(Number(after.rows) - Number(before.rows), name).toBeGreaterThan(0);
      expect.soft(Number(after.rows) - Number(before.rows), name).toBeLessThan(most);
    });
  for (const [name, read] of Object.entries(READS)) await expectFewRows(name, read);
  const purgeOnce = async (tx: Transaction) =>
    expect((await purgeWindow(tx, { after: FIRST_KEY, below: LAST_KEY })).finished).toHaveLength(1000);
  await expectFewRows('a step of a purge', purgeOnce, ROWS / 3);

  await query(
    node.store.databaseUrl as string,
    `insert into surehook.events (key, tenant, type, idempotency_key, data)
       select ${BUSY} + n, 't' || n, 'a', 'common', '1' from generate_series(1, ${2 * MOST_SORTED}) n`,
  );
  const listHolders = (tx: Timed) => listEvents(tx, { idempotency_key: 'common' }, undefined, 50);
  await expectFewRows('the events of a key that many tenants use', listHolders, 1.5 * MOST_SORTED);
});
