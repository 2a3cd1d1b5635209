import { createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AnswerReader } from '../../src/destinations/http/answer-reader.js';
import { Reply } from '../../src/destinations/http/reply.js';
import { createSender, httpReceiver, listen, OK, rawReceiver, SECRET_PATH } from './support.js';

async function answerTo(bytes: string | Buffer) {
  const receiver = await rawReceiver((socket) => socket.end(bytes));
  const answer = await createSender().post(receiver.origin);
  expect(receiver.accepted).toBe(1);
  return answer;
}

test('posts the path, headers and body as given', async () => {
  const body = Buffer.from(JSON.stringify('🎉'.repeat(200_000)));
  const receiver = await httpReceiver(async (request, response) => {
    const { method, url, headers } = request;
    response.end(JSON.stringify({ method, url, headers, intact: body.equals(await buffer(request)) }));
  });
  const answer = await createSender().post(`http://shop.test:${receiver.port}`, { body, headers: ['user-agent', 'S'] });
  expect(answer).toMatchObject({ status: 200, error: null, timedOut: false, retryAfter: null });
  expect(JSON.parse(answer.body)).toMatchObject({
    method: 'POST',
    url: SECRET_PATH,
    headers: { host: `shop.test:${receiver.port}`, 'user-agent': 'S', 'content-length': `${body.length}` },
    intact: true,
  });
});

test.each([
  ['no body', 'HTTP/1.1 204 No Content\r\n\r\n', 204, ''],
  ['a binary body', 'HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\n\x00\xff\xfe', 200, '\uFFFD\uFFFD\uFFFD'],
  ['a body cut short', 'HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n0123456789', 200, '0123456789'],
  ['a body that ends with the socket', 'HTTP/1.0 200 OK\r\n\r\nbye', 200, 'bye'],
  ['broken chunks', 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\nzz\r\n', 200, 'ok'],
  ['a malformed header', 'HTTP/1.1 200 OK\r\nnot a header\r\n\r\n', 200, ''],
  ['enormous headers', `HTTP/1.1 202 OK\r\nx: ${'y'.repeat(100_000)}\r\n\r\n`, 202, ''],
  ['100 Continue first', `HTTP/1.1 100 Continue\r\n\r\n${OK}`, 200, 'ok'],
  ['hints and 100 first', `HTTP/1.1 103 Hints\r\nlink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n${OK}`, 200, 'ok'],
  ['an upgrade', 'HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n', 101, ''],
  ['a redirect', 'HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n', 307, ''],
])('the status decides an answer with %s', async (_, bytes, status, body) => {
  expect(await answerTo(Buffer.from(bytes, 'latin1'))).toMatchObject({ status, body, error: null });
});

test.each([
  ['another protocol', 'SSH-2.0-Server\r\n', /not valid HTTP/],
  ['nothing', '', /closed before an answer/],
  ['only an interim status', 'HTTP/1.1 102 Processing\r\n\r\n', /closed before an answer/],
])('an answer of %s is an error', async (_, bytes, error) => {
  expect(await answerTo(bytes)).toMatchObject({ status: null, error: expect.stringMatching(error), timedOut: false });
});

function readInPieces(bytes: string, cuts: number[]) {
  const reply = new Reply();
  const reader = new AnswerReader(reply);
  const starts = [0, ...cuts.sort((a, b) => a - b)];
  for (const [index, start] of starts.entries()) reader.read(Buffer.from(bytes.slice(start, starts[index + 1])));
  return { status: reply.status, ...reply.text(), allowsAnother: reader.allowsAnother };
}

const CHUNKED = 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n';

test.each([
  [
    'interim answers',
    `HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 \r\ncontent-length: 5\r\n\r\nHTTP/1.1 100\r\n\r\n${OK}`,
    true,
  ],
  ['chunks and trailers', `${CHUNKED}\r\n1;a=b\r\no\r\n1\r\nk\r\n0\r\nx: y\r\n\r\n`, true],
  ['an announced close', OK.replace('\r\n', '\r\nConnection: Close\r\n'), false],
  ['HTTP/1.0', OK.replace('1.1', '1.0'), false],
  ['a length and chunks', `${CHUNKED}content-length: 2\r\n\r\n2\r\nok\r\n0\r\n\r\n`, false],
  ['a size that is no number', `${CHUNKED}\r\n2\r\nok\r\nzz\r\n\r\n`, false],
  ['a size that is left out', `${CHUNKED}\r\n2\r\nok\r\n\r\n\r\n`, false],
  ['a coding and a length', OK.replace('\r\n', '\r\ntransfer-encoding: identity\r\n'), false],
  ['bare LF', OK.replace('\r\n', '\n'), false],
])('an answer with %s reads the same wherever it is split', (_, bytes, allowsAnother) => {
  fc.assert(
    fc.property(fc.uniqueArray(fc.integer({ min: 1, max: bytes.length - 1 }), { maxLength: 40 }), (cuts) => {
      expect(readInPieces(bytes, cuts)).toEqual({ status: 200, body: 'ok', isTruncated: false, allowsAnother });
    }),
    { seed: 1 },
  );
});

test.each([
  ['a second answer', OK + OK],
  ['a body that may not be', 'HTTP/1.1 204 No Content\r\ncontent-length: 2\r\n\r\n'],
  ['a 408', OK.replace('200', '408')],
])('no request follows %s on its socket', (_, bytes) => {
  expect(readInPieces(bytes, []).allowsAnother).toBe(false);
});

test('a receiver that answers before reading still gets the whole body', async () => {
  let received = 0;
  const receiver = await listen(
    createServer((socket) => {
      socket.once('data', () => socket.write(OK));
      socket.on('data', (chunk) => {
        received += chunk.length;
      });
    }),
  );
  const body = Buffer.alloc(32 * 1024 * 1024);
  expect((await createSender().post(receiver.origin, { body })).status).toBe(200);
  await expect.poll(() => received).toBeGreaterThan(body.length);
});

test('passes on Retry-After', async () => {
  const answer = await answerTo('HTTP/1.1 429 Slow\r\nx: retry-after\r\nRetry-After: 7\r\ncontent-length: 0\r\n\r\n');
  expect(answer).toMatchObject({ status: 429, retryAfter: '7' });
});

test('keeps 4 KiB without half a character', async () => {
  expect((await answerTo(`HTTP/1.0 200 OK\r\n\r\n${'€'.repeat(2000)}`)).body).toBe('€'.repeat(1365));
});

test('hangs up on an endless body without waiting for the deadline', async () => {
  const receiver = await httpReceiver((_, response) => {
    const pour = () => response.write('x'.repeat(65_536));
    response.writeHead(500).on('drain', pour);
    pour();
  });
  const answer = await createSender().post(receiver.origin, { timeoutMs: 600_000 });
  expect(answer).toMatchObject({ status: 500, body: 'x'.repeat(4096), error: null });
  await expect.poll(() => receiver.open.size).toBe(0);
});

test('a trickling body ends at the deadline, with its status', async () => {
  const receiver = await httpReceiver((_, response) => {
    response.writeHead(500).write('x');
    const drip = setInterval(() => response.write('x'), 50);
    response.on('close', () => clearInterval(drip));
  });
  const answer = await createSender().post(receiver.origin, { timeoutMs: 1000 });
  expect(answer).toMatchObject({ status: 500, body: expect.stringMatching(/^x+$/), error: null, timedOut: false });
  await expect.poll(() => receiver.open.size).toBe(0);
});

test('silence times out, and the socket is dropped', async () => {
  const receiver = await httpReceiver(() => undefined);
  const answer = await createSender().post(receiver.origin, { timeoutMs: 200 });
  expect(answer).toMatchObject({ status: null, error: expect.stringContaining('after 200 ms'), timedOut: true });
  await expect.poll(() => receiver.open.size).toBe(0);
});

test('a request that cannot be written is an error that does not quote it', async () => {
  const receiver = await httpReceiver();
  const { post } = createSender();
  await post(receiver.origin);
  for (const request of [
    { path: '/a token' },
    { headers: ['x', 'token\r\n'] },
    { headers: ['token:', ''] },
    { origin: 'token' },
  ]) {
    const answer = await post(receiver.origin, request);
    expect(answer.status).toBeNull();
    expect(answer.error).not.toContain('token');
  }
});
