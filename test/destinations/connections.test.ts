import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../support/servers.js';
import { createSender, hasIpv6, httpReceiver, listen, OK, rawReceiver, receiverOnOneLoopback } from './support.js';

test('requests in turn share a socket, and requests at once each get one', async () => {
  const receiver = await httpReceiver();
  const { post } = createSender();
  for (let i = 0; i < 5; i++) await post(receiver.origin);
  expect(receiver.accepted).toBe(1);
  const answers = await Promise.all(Array.from({ length: 20 }, () => post(receiver.origin)));
  expect(answers.map(({ status }) => status)).toEqual(Array(20).fill(200));
  expect(receiver.accepted).toBe(20);
});

test.each(['resetAndDestroy', 'end'] as const)('after %s of a reused socket, sends on a new one', async (hangUp) => {
  const receiver = await rawReceiver((socket, nth) => (nth === 1 ? socket.write(OK) : socket[hangUp]()));
  const { post } = createSender();
  await Promise.all([post(receiver.origin), post(receiver.origin)]);
  expect(await post(receiver.origin)).toMatchObject({ status: 200 });
  // The other idle socket, just as stale, was not tried.
  expect(receiver.accepted).toBe(3);
  await expect.poll(() => receiver.open.size).toBe(2);
});

test('a reset of the new socket is the receiver’s failure', async () => {
  let requests = 0;
  const receiver = await rawReceiver((socket) => (++requests === 1 ? socket.write(OK) : socket.resetAndDestroy()));
  const { post } = createSender();
  await post(receiver.origin);
  expect(await post(receiver.origin)).toMatchObject({ status: null, error: expect.stringContaining('ECONNRESET') });
  expect(requests).toBe(3);
});

test('does not send again once an answer has begun', async () => {
  const receiver = await rawReceiver((socket, nth) => (nth === 1 ? socket.write(OK) : socket.end('HTTP/1.')));
  const { post } = createSender();
  await post(receiver.origin);
  expect((await post(receiver.origin)).status).toBeNull();
  expect(receiver.accepted).toBe(1);
});

test('what an idle socket says is not taken for the next answer', async () => {
  const receiver = await rawReceiver((socket) => socket.write(OK));
  const { post } = createSender();
  await post(receiver.origin);
  for (const socket of receiver.open) socket.write(OK.replace('200', '201'));
  await expect.poll(() => receiver.open.size).toBe(0);
  expect(await post(receiver.origin)).toMatchObject({ status: 200, body: 'ok' });
});

test('a request that crosses a parting 408 goes again, and a new socket’s 408 is the answer', async () => {
  const parting = 'HTTP/1.1 408 Idle\r\nConnection: close\r\n\r\nidle';
  const receiver = await rawReceiver((socket) => (receiver.accepted < 3 ? socket.write(OK) : socket.end(parting)));
  const { post } = createSender();
  for (const expected of [{ status: 200, body: 'ok' }, { status: 408 }]) {
    await post(receiver.origin);
    for (const socket of receiver.open) socket.end(parting);
    expect(await post(receiver.origin)).toMatchObject(expected);
  }
  expect(receiver.accepted).toBe(3);
});

test.skipIf(!hasIpv6).each(['127.0.0.1', '::1'])('a name with both loopbacks reaches one on %s', async (host) => {
  const receiver = await receiverOnOneLoopback(host);
  const { post } = createSender({ resolve: async () => ['::1', '127.0.0.1'] });
  expect((await post(`http://both.test:${receiver.port}`)).status).toBe(200);
});

test('names the cause while a receiver is down, and delivers when it is back', async () => {
  const port = await freePort();
  const { post } = createSender();
  expect((await post(`http://127.0.0.1:${port}`)).error).toBe('The connection was refused (ECONNREFUSED)');
  await listen(
    createHttpServer((_, response) => response.end()),
    '127.0.0.1',
    port,
  );
  expect((await post(`http://127.0.0.1:${port}`)).status).toBe(200);
});

test('names a failed look-up, and times out a hanging one', async () => {
  const missing = createSender({ resolve: () => Promise.reject(Object.assign(new Error(), { code: 'ENOTFOUND' })) });
  expect((await missing.post('https://gone.test')).error).toMatch(/DNS.*gone\.test.*ENOTFOUND/);
  const hanging = createSender({ resolve: () => new Promise(() => undefined) });
  expect(await hanging.post('https://slow.test', { timeoutMs: 50 })).toMatchObject({ status: null, timedOut: true });
});

test('the guard judges every new connection', async () => {
  const receiver = await httpReceiver();
  const { post } = createSender({ allowNetworks: [], allowHttp: true });
  for (const host of ['127.0.0.1', '[::ffff:7f00:1]', 'localhost', 'rebound.test']) {
    expect((await post(`http://${host}:${receiver.port}`)).error).toContain('SUREHOOK_ALLOW_NETWORKS');
  }
  expect(receiver.accepted).toBe(0);
});

test('a handshake that hangs is torn down at the deadline', async () => {
  const mute = await listen(createServer((socket) => socket.resume()));
  expect((await createSender().post(`https://127.0.0.1:${mute.port}`, { timeoutMs: 500 })).timedOut).toBe(true);
  await expect.poll(() => [mute.accepted, mute.open.size]).toEqual([1, 0]);
});

test('idle sockets are bounded across origins, and the oldest go first', async () => {
  const receiver = await rawReceiver((socket) => socket.write(OK));
  const { post } = createSender({}, { maxIdleSockets: 3 });
  for (const name of 'abcdefdef') await post(`http://${name}.test:${receiver.port}`);
  expect(receiver.accepted).toBe(6);
  await expect.poll(() => receiver.open.size).toBe(3);
});

test('an idle socket is closed before the receiver’s announced limit', async () => {
  const receiver = await rawReceiver((socket) => socket.write(OK.replace('\r\n', '\r\nkeep-alive: timeout=2\r\n')));
  await createSender().post(receiver.origin);
  await expect.poll(() => receiver.open.size).toBe(0);
});

test('a socket in constant use is replaced after five minutes', async () => {
  const receiver = await rawReceiver((socket) => socket.write(OK));
  const { post } = createSender();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  await post(receiver.origin);
  vi.advanceTimersByTime(300_000);
  await post(receiver.origin);
  await post(receiver.origin);
  expect(receiver.accepted).toBe(2);
});

test('abortAll ends requests at every stage, and the sender goes on', async () => {
  let requests = 0;
  const receiver = await rawReceiver((socket) => ++requests > 1 && socket.write(OK));
  const mute = await listen(createServer((socket) => socket.resume()));
  const { sender, post } = createSender({ resolve: () => new Promise(() => undefined) });
  const answers = [receiver.origin, `https://127.0.0.1:${mute.port}`, 'https://slow.test'].map((to) => post(to));
  await expect.poll(() => [requests, mute.accepted]).toEqual([1, 1]);
  sender.abortAll();
  for (const answer of await Promise.all(answers)) expect(answer.error).toContain('aborted');
  await expect.poll(() => receiver.open.size + mute.open.size).toBe(0);
  expect((await post(receiver.origin)).status).toBe(200);
});

test('close drops idle sockets; a later request is refused, though not synchronously', async () => {
  const receiver = await rawReceiver((socket) => socket.write(OK));
  const { sender, post } = createSender();
  await post(receiver.origin);
  await sender.close();
  await expect.poll(() => receiver.open.size).toBe(0);
  const done = vi.fn();
  sender.send({ origin: receiver.origin, path: '/', headers: [], body: Buffer.from('{}'), timeoutMs: 1000 }, done);
  expect(done).not.toHaveBeenCalled();
  await expect.poll(() => done.mock.calls).toMatchObject([[{ status: null }, { path: '/' }]]);
});

test('each request gets its own answer once, however the receiver treats its sockets', async () => {
  const manners = ['keep', 'announce-close', 'close-after', 'reset', 'long'];
  const receiver = await httpReceiver((request, response) => {
    const manner = request.headers['x-manner'];
    if (manner === 'reset') return request.socket.resetAndDestroy();
    if (manner === 'announce-close') response.setHeader('connection', 'close');
    response.end(request.url?.padEnd(manner === 'long' ? 100_000 : 0), () => {
      if (manner === 'close-after') request.socket.end();
    });
  });
  const { sender } = createSender();
  const plan = fc.sample(fc.constantFrom(...manners), { seed: 1, numRuns: 600 });
  const answers: string[][] = plan.map(() => []);
  let next = 0;
  const sendNext = () => {
    const index = next++;
    if (index >= plan.length) return;
    const headers = ['x-manner', plan[index]];
    const request = { origin: receiver.origin, path: `/${index}`, headers, body: Buffer.from('{}'), timeoutMs: 30_000 };
    sender.send(request, (answer) => {
      answers[index].push(answer.body.trim());
      sendNext();
    });
  };
  for (let i = 0; i < 8; i++) sendNext();
  await expect.poll(() => answers.flat().length).toBe(plan.length);
  await sender.close();
  expect(answers).toEqual(plan.map((manner, index) => [manner === 'reset' ? '' : `/${index}`]));
});
