import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DEAD_REASONS } from '../../src/common/dead-reasons.js';
import { firstKeyAt, timeOf } from '../../src/common/keys.js';
import { listDeliveries } from '../../src/storage/search/delivery-search.js';
import { listEvents, MOST_SORTED } from '../../src/storage/search/event-store.js';
import { inChunks } from '../../src/storage/sql/query-builder.js';
import { type Stretch, WINDOW } from '../../src/storage/sql/scan.js';
import { PENDING_STATES, State } from '../../src/storage/sql/schema.js';
import { STORES, startNode } from '../support/node.js';

const START = Date.now() - 3_600_000;
const EVENTS = 3 * WINDOW;
const TENANTS = ['big', 'middle', 'small', 'nobody'];
const TYPES = ['common', 'other', 'rare', 'unused'];
const endpointOf = (tenant: string, n: number) => firstKeyAt(START - 1000 + TENANTS.indexOf(tenant) * 10 + n);

function weighted<const T>(...choices: [T, number][]) {
  return fc.oneof(...choices.map(([value, weight]) => ({ arbitrary: fc.constant(value), weight })));
}

/** Common and rare values side by side, and more rows than a window holds. Several events share a millisecond. */
function makeHistory() {
  const state = weighted<State>(
    [State.delivered, 50],
    [State.fresh, 40],
    [State.retrying, 5],
    [State.blocked, 1],
    [State.dead, 60],
    [State.cancelled, 1],
  );
  const delivery = fc.record({ state, reason: weighted([DEAD_REASONS[0], 200], [DEAD_REASONS[1], 1]) });
  const event = fc.record({
    tenant: weighted(['big', 300], ['middle', 100], ['small', 1]),
    type: weighted(['common', 300], ['other', 100], ['rare', 1]),
    deliveries: fc.array(delivery, { maxLength: 3 }),
  });
  const drawn = fc.sample(event, { seed: 9, numRuns: EVENTS, unbiased: true }).map((fields, n) => ({
    ...fields,
    key: `${START + Math.floor(n / 3)}00000${n % 3}`,
    idempotency_key: n % 1000 === 0 ? `key-${n}` : null,
  }));
  const events = drawn.map(({ deliveries: _, ...row }) => ({ ...row, data: Buffer.from('1') }));
  const deliveries = drawn.flatMap(({ key, tenant, type, deliveries }) =>
    deliveries.map(({ state, reason }, n) => ({
      event: key,
      endpoint: endpointOf(tenant, n),
      tenant,
      type,
      state,
      reason: state === State.dead ? reason : null,
    })),
  );
  return { events: events.reverse(), deliveries: deliveries.reverse() };
}

const { events, deliveries } = makeHistory();
const maybe = <T>(arbitrary: fc.Arbitrary<T>, oneIn = 2) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });
const time = maybe(fc.integer({ min: START - 10, max: START + EVENTS / 3 + 10 }), 4);
const shared = {
  tenant: maybe(fc.constantFrom(...TENANTS)),
  type: maybe(fc.constantFrom(...TYPES)),
  since: time,
  until: time,
};
const limit = fc.oneof(fc.integer({ min: 1, max: 250 }), fc.constantFrom(1, 250));

function isMatch(row: object, key: string, { since = 0, until = Infinity, ...fields }: Record<string, unknown>) {
  const values = row as Record<string, unknown>;
  const hasFields = Object.entries(fields).every(([name, value]) => value === undefined || values[name] === value);
  return hasFields && timeOf(key) >= Number(since) && timeOf(key) < Number(until);
}

/** Follows the cursor for a few pages: they must hold all that the model has down to where they end. */
async function expectPages<Row>(
  list: (before: string | undefined) => Promise<Stretch<Row>>,
  positionOf: (row: Row) => string,
  model: string[],
  start: string | undefined,
  limit: number,
) {
  const found = [];
  let cursor: string | null | undefined = start;
  for (let page = 0; page < 4 && cursor !== null; page++) {
    const { rows, reached }: Stretch<Row> = await list(cursor);
    expect(rows.length).toBeLessThanOrEqual(limit);
    if (cursor && reached) expect(reached < cursor).toBe(true);
    found.push(...rows.map(positionOf));
    cursor = reached;
  }
  expect(found).toEqual(model.filter((position) => (!start || position < start) && position >= (cursor ?? '')));
}

test.each(STORES)('lists on %s equal a plain model, whatever the filters, limit and cursor', async (store) => {
  const { database } = (await startNode(store)).engine.services.platform;
  const { db } = database;
  await inChunks(events, (rows) => db.insertInto('events').values(rows).execute());
  await inChunks(
    deliveries.map(({ type: _, ...row }) => row),
    (rows) => db.insertInto('deliveries').values(rows).execute(),
  );
  const someEvent = fc.nat(EVENTS - 1).map((n) => events[n].key);

  const eventFilter = fc.record({ ...shared, idempotency_key: maybe(fc.constantFrom('key-0', 'key-4000', 'none'), 5) });
  const eventsAgree = fc.asyncProperty(eventFilter, limit, maybe(someEvent), (filter, limit, start) => {
    const model = events.filter((row) => isMatch(row, row.key, filter)).map(({ key }) => key);
    return expectPages(
      (before) => listEvents(database, filter, before, limit),
      (row) => row.key,
      model,
      start,
      limit,
    );
  });
  await fc.assert(eventsAgree, { seed: 1, numRuns: 80, endOnFailure: true });

  const someEndpoint = fc.tuple(fc.constantFrom(...TENANTS), fc.nat(2)).map((pair) => endpointOf(...pair));
  const deliveryFilter = fc.record({
    ...shared,
    endpoint: maybe(someEndpoint, 3),
    event: maybe(someEvent, 12),
    states: maybe(fc.constantFrom<State[]>(PENDING_STATES, [State.delivered], [State.dead], [State.cancelled])),
    reason: maybe(fc.constantFrom(...DEAD_REASONS), 6),
  });
  const position = ({ event, endpoint }: { event: string; endpoint: string }) => event + endpoint;
  const cursor = maybe(fc.record({ event: someEvent, endpoint: someEndpoint }).map(position));
  const deliveriesAgree = fc.asyncProperty(deliveryFilter, limit, cursor, (filter, limit, start) => {
    const { states, ...fields } = filter;
    const model = deliveries.filter((row) => isMatch(row, row.event, fields) && (states?.includes(row.state) ?? true));
    return expectPages(
      (before) => listDeliveries(database, filter, before, limit),
      position,
      model.map(position),
      start,
      limit,
    );
  });
  await fc.assert(deliveriesAgree, { seed: 2, numRuns: 150, endOnFailure: true });
});

test.each(STORES)('on %s, a key that very many tenants use lists the same events', async (store) => {
  const node = await startNode(store);
  const hasKey = (n: number) => n % 100 > 0;
  const eventAt = (n: number) => ({ tenant: `t${n}`, idempotency_key: hasKey(n) ? 'first' : null });
  const receipts = await node.publishMany(MOST_SORTED + 200, eventAt);
  const expected = receipts.filter((_, n) => hasKey(n)).map(({ id }) => id);
  const listed = await node.all('/events?idempotency_key=first&include_data=false');
  expect(listed.map(({ id }) => id)).toEqual(expected.reverse());
});
