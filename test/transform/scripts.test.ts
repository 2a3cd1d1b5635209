import { readdirSync } from 'node:fs';
import { getPriority } from 'node:os';
import { Worker } from 'node:worker_threads';
import fc from 'fast-check';
import { afterAll, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { createLogger } from '../../src/common/logger.js';
import { readFailure } from '../../src/destinations/failure-codes.js';
import type { Job } from '../../src/destinations/transform/job.js';
import { Scripts } from '../../src/destinations/transform/scripts.js';
import { doing } from './support.js';

// Before a thread starts, so that a script would notice the machine's zone if it could.
vi.stubEnv('TZ', 'Asia/Tokyo');
afterAll(() => void vi.unstubAllEnvs());
const scripts = new Scripts(systemClock, await createLogger('silent'));
afterAll(() => scripts.close());

const URL = 'https://shop.test/hooks?a=1';
const JOB = {
  owner: 'one',
  eventId: 'evt_1',
  eventType: 'a.b',
  time: 86_400_000,
  url: URL,
  isUrlFixed: false,
  payload: '{}',
};

const run = (script: string, job: Partial<Job> = {}, tenant = 'acme') =>
  scripts.run(tenant, { ...JOB, script, ...job });

/** The body, or the code of the failure. */
async function outcomeOf(statements: string, job: Partial<Job> = {}) {
  const result = await run(doing(statements), job);
  return result.kind === 'transformed'
    ? result.body
    : result.kind === 'failed'
      ? readFailure(result.error).code
      : result.kind;
}

test('a script gets the webhook, and may change each part of it', async () => {
  const given = { eventType: 'a.b', method: 'POST', url: URL, headers: {}, payload: {} };
  expect(JSON.parse(await outcomeOf('w.payload = JSON.parse(JSON.stringify(w)); console.log(w)'))).toEqual(given);
  const script = `\ufeffconst handler = ({ url }) => ({\r\n method: 'put', url: url + '&b=é 2#x', payload: 'ñ😀',
    headers: { 'X-Count': 2, gone: undefined, 'Content-Type': 'application/cloudevents+json' } })`;
  expect(await run(script)).toEqual({
    kind: 'transformed',
    method: 'PUT',
    url: `${URL}&b=%C3%A9%202`,
    headers: [
      ['x-count', '2'],
      ['content-type', 'application/cloudevents+json'],
    ],
    body: '"ñ😀"',
  });
  expect(await outcomeOf('w.cancel = true; w.method = "GET"')).toBe('cancelled');
  expect(await run('function handler(w) {\n  return w.a.b;\n}')).toMatchObject({
    error: expect.stringMatching(/TypeError: .*'b'.*, at line 2$/),
  });
});

test.each([
  ['for (;;) try { for (;;); } catch {}', 'too_slow'],
  ['/(a+)+$/.test("a".repeat(60) + "b")', 'too_slow'],
  ['"a".repeat(1e6).indexOf("a".repeat(5e5) + "b")', 'too_slow'],
  ['const a = new Uint8Array(2e7); for (;;) a.copyWithin(1, 0)', 'too_slow'],
  ['throw { toJSON() { for (;;); } }', 'too_slow'],
  ['const all = []; for (;;) all.push(new ArrayBuffer(1e6))', 'out_of_memory'],
  ['(function again() { again(); })()', 'too_deep'],
  ['JSON.parse("[".repeat(1e5))', 'too_deep'],
  ['throw null', 'threw'],
  ['w.payload = 1n', 'threw'],
  ['return', 'no_result'],
  ['return Promise.resolve(w)', 'no_result'],
  ['Array.prototype.toJSON = () => 5', 'no_result'],
  ['delete w.payload', 'no_payload'],
  ['w.payload = "é".repeat(1.1e6)', 'too_large'],
  ['w.url += "a".repeat(20000)', 'too_large'],
  ['w.method = "DELETE"', 'bad_method'],
  ...[
    'https://shop.test.evil.test/',
    'http://shop.test/',
    'https://shop.test:444/',
    '//evil.test',
    'https://a:b@shop.test/',
    'blob:https://shop.test/',
  ].map((url) => [`w.url = "${url}"`, 'bad_url']),
  ...[
    'Host: "a"',
    '"webhook-signature": "a"',
    'a: "b\\r\\nc: d"',
    '"a b": "c"',
    'a: {}',
    '"content-type": "text/html"',
  ].map((header) => [`w.headers = { ${header} }`, 'bad_header']),
])('%s ends as %s, and the next script runs', async (statements, code) => {
  expect(await outcomeOf(statements)).toBe(`transform_${code}`);
  expect(await outcomeOf('w.payload = [1].map((n) => n + 1)')).toBe('[2]');
});

test('a script has nothing of the host, and nothing of an earlier run', async () => {
  const names = 'process require fetch setTimeout std os WebAssembly performance left'.split(' ');
  await outcomeOf('globalThis.left = Object.prototype.left = w; JSON.stringify = Math.random = null');
  for (const owner of ['one', 'other'])
    expect(
      await outcomeOf(`w.payload = ${JSON.stringify(names)}.filter((name) => name in globalThis)`, { owner }),
    ).toBe('[]');
  const counting = `let runs = 0; ${doing('w.payload = ++runs')}`;
  expect([await run(counting), await run(counting)]).toMatchObject([{ body: '1' }, { body: '1' }]);
});

test('its clock and its random numbers come from the event, on either thread', async () => {
  const script = (first: string) =>
    `const loaded = Date.now(); ${doing(`${first}; w.payload = [loaded, new Date(), new Date().getHours(), Math.random(), Math.random()]`)}`;
  const bodyOf = async (first: string, job = {}) =>
    JSON.parse(((await run(script(first), job)) as { body: string }).body);
  const once = await bodyOf('');
  expect(once.slice(0, 3)).toEqual([86_400_000, '1970-01-02T00:00:00.000Z', 0]);
  expect(await bodyOf('for (let i = 0; i < 1e5; i++);')).toEqual(once);
  const chances = [...once.slice(3), ...(await bodyOf('', { eventId: 'evt_2' })).slice(3)];
  expect(new Set(chances.filter((chance) => chance >= 0 && chance < 1)).size).toBe(4);
});

test('the largest and the deepest events pass', async () => {
  for (const payload of [`[${Array(340_000).fill('{}')}]`, `${'['.repeat(257)}1.0${']'.repeat(257)}`])
    expect((await outcomeOf('', { payload })) === payload).toBe(true);
});

test('a number keeps its digits wherever it is moved, and one that the script makes gets none of them', async () => {
  const payload = '{"a":9007199254740993,"b":9007199254740992,"price":2.00,"text":"1.0","list":[7,8]}';
  const statements =
    'const p = w.payload; w.payload = [p.b, p.a, p.a === p.b, p.price, p.list.length, p.price === 2, p.price * 2, p.text]';
  expect(await outcomeOf(statements, { payload })).toBe(
    '[9007199254740992,9007199254740993,false,2.00,2,true,4,"1.0"]',
  );

  const number = fc.oneof(
    fc.stringMatching(/^-?(0|[1-9]\d{0,40})(\.\d{1,25})?([eE][+-]?\d{1,3})?$/),
    fc.stringMatching(/^(123456789012345678\d|-?[01](\.0{1,2})?|0\.10{0,20}1?|1e40[01])$/),
  );
  const keepsAll = fc.asyncProperty(fc.array(number, { maxLength: 12 }), async (numbers) => {
    const payload = `[${numbers}]`;
    expect(await outcomeOf('', { payload })).toBe(payload);
    expect(await outcomeOf('w.payload = { moved: w.payload.reverse() }', { payload })).toBe(
      `{"moved":[${numbers.toReversed()}]}`,
    );
  });
  await fc.assert(keepsAll, { seed: 1, numRuns: 150 });
});

test("a quick script does not wait for those that loop, a slow one for one of each tenant's, and none runs unwanted", async () => {
  let [ended, isWanted] = [0, true];
  const looping = Array.from({ length: 40 }, () =>
    scripts.run('greedy', { ...JOB, script: doing('for (;;);') }, () => isWanted).then((result) => result && ended++),
  );
  const healthy = [
    run(doing(''), { owner: 'other' }, 'greedy'),
    run(doing('')),
    run(doing('for (let i = 0; i < 1e5; i++);')),
  ];
  expect(await Promise.all(healthy)).toMatchObject(Array(3).fill({ kind: 'transformed' }));
  isWanted = false;
  await Promise.all(looping);
  expect(ended).toBeLessThan(5);
});

test("an endpoint's runs skip the quick thread while two of them are known to need the slow one, and only then", async () => {
  const tries = vi.spyOn(Worker.prototype, 'postMessage');
  const threadsOf = (script: string) =>
    tries.mock.calls.flatMap(([jobs], n) => (jobs[0].script === script ? [tries.mock.contexts[n]] : []));
  const [quick, slow] = [doing(''), doing('for (let i = 0; i < 1e5; i++);')];
  await run(quick);
  const results = await Promise.all(Array.from({ length: 12 }, () => run(slow)));
  expect(results).toMatchObject(Array(12).fill({ kind: 'transformed' }));
  await run(quick);
  const [before, after] = threadsOf(quick);
  expect(after).toBe(before);
  expect(threadsOf(slow).filter((thread) => thread === before).length).toBeLessThan(12);
  tries.mockRestore();
});

test.runIf(process.platform === 'linux' && getPriority() < 19)('only the slow thread gives way to others', async () => {
  await run(doing('for (let i = 0; i < 1e5; i++);'));
  const threads = readdirSync('/proc/self/task').map(Number);
  expect(threads.filter((thread) => getPriority(thread) > getPriority())).toHaveLength(1);
});
