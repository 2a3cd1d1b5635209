import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { check, type PromiseName } from '../../chaos/check/checker.js';
import { type Arrival, type Change, type ClockStep, type History, NEVER, startRecording } from '../../chaos/history.js';

const SECRET = `whsec_${Buffer.alloc(24, 1).toString('base64')}`;
const TAGS = ['a', 'b'];
const KILL = { kind: 'kill', target: 'process 0', mayRepeat: true, from: 20_100, to: 21_000 };

function arrival(tag: string, at: number, data = `{"tag": "${tag}"}`): Arrival {
  const id = `evt_${tag}`;
  const body = `{"id":"${id}","type":"order.created","timestamp":"1970-01-01T00:00:10.000Z","data":${data}}`;
  const signature = new Webhook(SECRET).sign(id, new Date(at), body);
  return {
    endpoint: 'e',
    path: '/e/0',
    id,
    timestamp: String(Math.floor(at / 1000)),
    signature,
    body,
    at,
    takenAt: at,
  };
}

const change = (to: Change['to'], at: number): Change => ({ to, askedAt: at, confirmedAt: at + 1, settledBy: at + 1 });
const call = { route: 'POST /events', status: 202, hasRetryAfter: false, hasStored: true, askedAt: 5, answeredAt: 6 };

/** A batch of two, published at 10 s and delivered in order at 20 s and 30 s. */
function soundHistory(): History {
  const offer = {
    origin: 'api',
    tenant: 't',
    type: 'order.created',
    line: 'l',
    batch: 'x',
    outcome: 'accepted',
  } as const;
  const created = change({ exists: true, path: '/e/0', secret: SECRET, status: 'active', event_types: ['order.*'] }, 0);
  const delivery = { endpoint_id: 'ep', tenant: 't', status: 'delivered', next_attempt_at: null } as const;
  return {
    ...startRecording(),
    offers: TAGS.map((tag) => ({
      ...offer,
      tag,
      data: `{"tag": "${tag}"}`,
      id: `evt_${tag}`,
      askedAt: 10_000,
      routedBy: 10_100,
    })),
    calls: [{ ...call }],
    endpoints: [{ name: 'e', id: 'ep', tenant: 't', isOrdered: true, maxAttempts: 5, changes: [created] }],
    arrivals: [arrival('a', 20_000), arrival('b', 30_000)],
    ending: {
      events: TAGS.map((tag) => ({ id: `evt_${tag}`, tenant: 't', tag })),
      deliveries: TAGS.map((tag) => ({ ...delivery, id: `dlv_${tag}`, event_id: `evt_${tag}`, attempt_count: 1 })),
      projected: [],
      counts: { backlog: 0, dead_letters: 0 },
      health: [{ status: 'ok' }],
    },
  };
}

type Edit = (history: History) => unknown;

function brokenAfter(edit: Edit) {
  const history = soundHistory();
  edit(history);
  return check(history).flatMap(({ promise, breaches }) => (breaches.length > 0 ? [promise] : []));
}

function signedAnHourAhead(history: History, step: Pick<ClockStep, 'clock' | 'isAlone'> & { from?: number }) {
  history.arrivals[0] = { ...arrival('a', 3_620_000), at: 20_000, takenAt: 20_000 };
  history.clockSteps.push({ byMs: 3_600_000, from: 15_000, to: 30_000, ...step });
}

/** The store's clock was an hour behind until 20 s before the publish, and these freezes of 12 s came in between. */
const datedAfterFreezes =
  (...freezes: [node: number, from: number][]): Edit =>
  (h) => {
    const body = h.arrivals[0].body.replace('1970-01-01T00:00:10', '1969-12-31T23:00:10');
    const signature = new Webhook(SECRET).sign('evt_a', new Date(20_000), body);
    Object.assign(h.arrivals[0], { body, signature });
    h.clockSteps.push({ clock: 'store', byMs: -3_600_000, from: -20_000, to: -10_000, isAlone: false });
    for (const [node, from] of freezes)
      h.faults.push({ ...KILL, kind: 'freeze-past-lease', target: `process ${node}`, from, to: from + 12_000 });
  };

const changed =
  (to: Change['to'], at: number): Edit =>
  (h) =>
    h.endpoints[0].changes.push(change(to, at));
const repeated =
  (again: Arrival): Edit =>
  (h) =>
    h.faults.push(KILL) && h.arrivals.push(again);
const ended =
  (status: 'pending' | 'dead_letter' | 'cancelled'): Edit =>
  (h) =>
    Object.assign(h.ending.deliveries[1], { status });

const erasedAt =
  (askedAt: number): Edit =>
  (h) =>
    h.erasures.push({ tenant: 't', askedAt, confirmedAt: askedAt + 1 }) &&
    Object.assign(h.ending, { events: [], deliveries: [] });
const intervened =
  (kind: 'cancel' | 'resend', eventId: string): Edit =>
  (h) =>
    Object.assign(h.endpoints[0], { interventions: [{ kind, eventId, askedAt: 50_000, endedBy: 50_001 }] });

/** Both come at 20 s, in one request with this order. */
const batched =
  (tags: string[]): Edit =>
  (h) => {
    const members = tags.map((tag) => arrival(tag, 20_000));
    const whole = { request: 0, id: 'batch_1', body: `[${members.map(({ body }) => body).join()}]` };
    const signature = new Webhook(SECRET).sign(whole.id, new Date(20_000), whole.body);
    h.arrivals = members.map((one, place) => ({ ...one, signature, takenAt: 20_005, batch: { ...whole, place } }));
  };
const pulledAgain =
  (at: number): Edit =>
  (h) =>
    h.arrivals.unshift({ ...arrival('a', 19_000), takenAt: NEVER, heldUntil: at }) &&
    Object.assign(h.arrivals[1], { heldUntil: 21_000 });

const BREACHES: Record<PromiseName, Edit[]> = {
  'nothing accepted is lost': [
    (h) => h.ending.events.pop(),
    (h) => Object.assign(h.offers[0], { id: 'evt_z' }),
    erasedAt(5000),
  ],
  'events come in once': [
    (h) => h.ending.events.push({ id: 'evt_z', tenant: 't', tag: 'a' }),
    (h) => Object.assign(h.offers[0], { outcome: 'withheld' }),
  ],
  'a batch is all or nothing': [(h) => h.offers.push({ ...h.offers[0], tag: 'c', outcome: 'unknown' })],
  'the projection is exact': [
    (h) => h.ending.projected.push('a'),
    (h) => Object.assign(h.offers[0], { origin: 'chain' }),
    (h) => Object.assign(h.offers[0], { origin: 'chain', isRescanned: true }),
  ],
  'a refusal is a 503 with Retry-After': [500, 503].map((status) => (h) => h.calls.push({ ...call, status })),
  'a full disk refuses, then recovers': [
    (h) => h.fullDisks.push({ from: 0, to: 10, hasRecovered: true }),
    (h) => h.fullDisks.push({ from: 10, to: 20, hasRecovered: false }),
  ],
  'an erasure takes all that came before it': [
    (h) => h.erasures.push({ tenant: 't', askedAt: 50_000, confirmedAt: 50_001 }),
  ],
  'nothing is stuck': [ended('pending')],
  'each ending is true': [
    (h) => h.arrivals.pop(),
    ended('dead_letter'),
    ended('cancelled'),
    (h) => ended('cancelled')(h) && intervened('cancel', 'evt_a')(h),
  ],
  'ids and bytes never change': [
    repeated(arrival('a', 25_000, '{"tag":"a"}')),
    (h) => h.arrivals.splice(0, 1, arrival('a', 20_000, '{"tag":"a"}')),
    (h) => h.arrivals.push(arrival('z', 40_000, '{"tag": "b"}')),
  ],
  'times are true': [
    (h) => Object.assign(h.arrivals[0], { timestamp: '80' }),
    (h) => Object.assign(h.offers[0], { askedAt: 70_000 }),
    (h) => signedAnHourAhead(h, { clock: 'store', isAlone: false }),
    (h) => signedAnHourAhead(h, { clock: 'store', isAlone: true, from: 25_000 }),
    datedAfterFreezes([0, -11_000]),
    datedAfterFreezes([0, -11_000], [1, 1100]),
    datedAfterFreezes([0, -11_000], [0, 7000]),
  ],
  "a node's own failure spends no attempt": [
    (h) => Object.assign(h.ending.deliveries[0], { attempts: [{ error_code: 'out_of_files' }] }),
  ],
  "no tenant gets another's event": [(h) => Object.assign(h.endpoints[0], { tenant: 'other' })],
  'lines keep their order': [
    (h) => Object.assign(h.arrivals[0], { takenAt: 30_001 }),
    repeated(arrival('a', 40_000)),
    batched(['b', 'a']),
  ],
  'no two callers hold one delivery': [pulledAgain(20_001)],
  'no duplicate without a fault': [(h) => h.arrivals.push(arrival('a', 25_000))],
  'events are routed by the latest change': [
    changed({ event_types: ['user.*'] }, 5000),
    (h) => h.ending.deliveries.pop(),
  ],
  'attempts obey a change within 1 s': [
    changed({ path: '/e/1' }, 28_000),
    changed({ secret: 'whsec_AAAA' }, 28_000),
    changed({ status: 'paused' }, 28_000),
    changed({ exists: false }, 28_000),
  ],
  'nodes stay up, and stop cleanly': [true, false].map(
    (wasAsked) => (h) => h.exits.push({ node: 'n', wasAsked, code: 1, output: '' }),
  ),
  'counts and health recover': [(h) => h.ending.counts.backlog++, (h) => h.ending.health.push({ status: 'degraded' })],
};

test.each(Object.entries(BREACHES))('finds each breach of "%s"', (promise, edits) => {
  for (const edit of edits) expect(brokenAfter(edit)).toContain(promise);
});

test.each<[string, Edit]>([
  ['a sound history', () => {}],
  ['the loss of what was erased', erasedAt(50_000)],
  ['a cancellation that was asked for', (h) => ended('cancelled')(h) && intervened('cancel', 'evt_b')(h)],
  [
    'a resend, twice and out of order',
    (h) => h.arrivals.push(arrival('a', 60_000)) && intervened('resend', 'evt_a')(h),
  ],
  ['a line in one batch', batched(TAGS)],
  ['a pull once the lease has ended', pulledAgain(20_000)],
  ['a duplicate after a kill', repeated(arrival('a', 25_000))],
  ['a request that was long on its way', repeated({ ...arrival('a', 25_000), at: 40_000, takenAt: 40_000 })],
  ['a date by a former time, from a node that was frozen twice in a row', datedAfterFreezes([0, -11_000], [0, 1100])],
  ["a signature by a lone node's wrong clock", (h) => signedAnHourAhead(h, { clock: 'store', isAlone: true })],
  ['a route that changed during the publish', changed({ event_types: ['user.*'] }, 10_050)],
  ['an attempt just after a change', changed({ path: '/e/1' }, 29_500)],
  [
    'a change that got no answer',
    (h) => h.endpoints[0].changes.push({ ...change({ exists: false }, 5000), confirmedAt: NEVER }),
  ],
])('allows %s', (_, edit) => {
  expect(brokenAfter(edit)).toEqual([]);
});
