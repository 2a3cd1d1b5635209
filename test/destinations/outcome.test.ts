import { expect, test } from 'vitest';
import { outcomeOf } from '../../src/destinations/http/http-destination.js';
import type { Answer } from '../../src/destinations/http/sender.js';

function outcome(answer: Partial<Answer>, rules = {}) {
  return outcomeOf({ retryAfter: '7', ...answer } as Answer, { format: 'json', giveUpOn: [], ...rules }, Date);
}

test.each([
  ['done', [200, 204, 299]],
  ['try_again', [101, 301, 400, 404, 499]],
  ['outage', [408, 429, 500, 503, 599]],
  ['gone', [410]],
])('these statuses mean %s', (kind, statuses) => {
  expect(statuses.map((status) => outcome({ status }).kind)).toEqual(statuses.map(() => kind));
});

test('only a 3xx is called a redirect', () => {
  const isRedirect = (status: number) => JSON.stringify(outcome({ status })).includes('redirect');
  expect([101, 300, 308, 400].filter(isRedirect)).toEqual([300, 308]);
});

test('no answer is an outage, unless the fault is our own', () => {
  const silence = { status: null, error: 'none', timedOut: true, retryAfter: null };
  expect(outcome(silence)).toEqual({ kind: 'outage', error: 'none', timedOut: true });
  expect(outcome({ ...silence, isOwnFailure: true }).kind).toBe('own_failure');
});

test("the endpoint's rules refuse a message, and hide no outage from the circuit", () => {
  const giveUpOn = [400, 410, 503];
  expect(giveUpOn.map((status) => outcome({ status }, { giveUpOn }))).toMatchObject([
    { kind: 'refused' },
    { kind: 'gone' },
    { kind: 'outage', isFinal: true },
  ]);
  expect(outcome({ status: 404 }, { format: 'discord' }).kind).toBe('gone');
});

test('any failure may ask for a wait, but only 429 and 503 for a hold; a gateway refuses no message', () => {
  const statuses = [400, 408, 429, 500, 501, 502, 503, 504, 505];
  expect(statuses.filter((status) => outcome({ status }).waitMs === 7000)).toEqual(statuses);
  expect(statuses.filter((status) => outcome({ status }).holdMs)).toEqual([429, 503]);
  expect(statuses.filter((status) => outcome({ status }).mayBeRefusal)).toEqual([500, 501, 505]);
});
