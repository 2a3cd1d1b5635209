import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { FAILURE_CODES, failureText, readFailure } from '../../src/destinations/failure-codes.js';
import { failureOf, isOwnFailure } from '../../src/destinations/http/failure.js';
import { httpReceiver } from './support.js';

const systemError = (code: string, address = '192.0.2.1') => Object.assign(new Error(), { code, address });

test.each(['', 'ECONNRESET'])('every code is read back from its text, with the cause "%s"', (cause) => {
  const values = { status: 503, timeout_ms: 1500, size: 2, max: 1, host: '[::1]', detail: 'It failed', cause };
  for (const code of FAILURE_CODES) {
    const text = failureText(code, values);
    const read = readFailure(text);
    expect(read.code).toBe(code);
    expect(values).toMatchObject(read.values);
    expect(failureText(code, read.values)).toBe(text);
  }
});

test.each([
  ['HTTP 500', 'http_status', { status: 500 }],
  ['HTTP 308 (redirects are not followed)', 'redirect', { status: 308 }],
  ['Timeout after 15000 ms while waiting for an answer', 'answer_timeout', { timeout_ms: 15_000 }],
  ['The DNS look-up of a.test failed (no code)', 'dns_failed', { host: 'a.test', cause: 'no code' }],
  ['The host is unreachable (EADDRNOTAVAIL)', 'host_unreachable', { cause: 'EADDRNOTAVAIL' }],
  ['Words of a later release', 'request_failed', {}],
])('the stored text "%s" has a code', (text, code, values) => {
  expect(readFailure(text)).toEqual({ code, values });
});

test('a lack of files, memory or ports is this node’s failure, and a lack of IPv6 is not', () => {
  for (const code of ['EMFILE', 'ENFILE', 'ENOMEM', 'ENOBUFS', 'EADDRNOTAVAIL']) {
    expect(isOwnFailure(failureOf(systemError(code)))).toBe(true);
    expect(isOwnFailure(failureOf(new AggregateError([systemError('ECONNREFUSED'), systemError(code)])))).toBe(true);
  }
  expect(isOwnFailure(failureOf(systemError('ECONNREFUSED')))).toBe(false);
  expect(isOwnFailure(failureOf(systemError('EADDRNOTAVAIL', '2001:db8::1')))).toBe(false);
});

test.skipIf(process.platform === 'win32')(
  'running out of descriptors at any stage is this node’s failure',
  async () => {
    const { origin } = await httpReceiver();
    const script = `
    import { closeSync, openSync } from 'node:fs';
    import { AddressGuard } from './src/destinations/network/address-guard.ts';
    import { systemClock as clock } from './src/common/clock.ts';
    import { NameResolver, systemNetwork } from './src/destinations/network/network.ts';
    import { Sender } from './src/destinations/http/sender.ts';
    const origin = process.argv[1];
    const names = () => new NameResolver(clock, undefined, [new URL(origin).host]);
    const [cold, warm] = [names(), names()];
    await warm.resolve('localhost');
    const post = (origin, resolver, proxyUrl) => new Promise((done) => {
      const resolve = (name) => resolver.resolve(name);
      const guard = new AddressGuard({ clock, allowNetworks: ['127.0.0.1'], allowHttp: false, resolve });
      new Sender({ guard, clock, network: systemNetwork(clock), proxyUrl }).send({ origin, path: '/', headers: [], body: Buffer.from('{}'), timeoutMs: 20000 }, done);
    });
    const held = [];
    try { for (;;) held.push(openSync('/dev/null')); } catch {}
    const answers = [
      await post('https://shop.test', warm),
      await post('https://shop.test', cold),
      await post(origin),
      await post(origin, cold, origin),
    ];
    // Enough for the socket: the first request loads no file.
    closeSync(held.pop());
    answers.push(await post(origin));
    console.log(JSON.stringify(answers));
    process.exit();`;
    const node = [process.execPath, '--import=tsx', '--input-type=module', '-e', script, origin];
    const { stdout } = await promisify(execFile)('sh', ['-c', 'ulimit -n 256 && exec "$@"', 'sh', ...node]);
    const own = { isOwnFailure: true, error: 'This server has run out of file descriptors (EMFILE)' };
    expect(JSON.parse(stdout)).toMatchObject([...Array(4).fill(own), { status: 200, isOwnFailure: false }]);
  },
);
