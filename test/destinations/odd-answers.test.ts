import { setTimeout as delay } from 'node:timers/promises';
import zlib, { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createSender, OK, rawReceiver } from './support.js';

const latin1 = (text: string) => Buffer.from(text, 'latin1');
const LENGTH = 'Content-Length: 9\r\n';
const slowDown = (headers: string, body = 'slow down') => [
  `HTTP/1.1 429 No\r\n${headers}Retry-After: 60\r\n\r\n`,
  body,
];

/** The receiver writes the pieces apart, and leaves the socket open. */
async function answerTo(...pieces: (string | Buffer)[]) {
  const receiver = await rawReceiver(async (socket) => {
    for (const piece of pieces) {
      socket.write(piece, 'latin1');
      await delay(10);
    }
  });
  return createSender().post(receiver.origin, { timeoutMs: 600_000 });
}

function answerWith(headers: string, body: Buffer, status = 500) {
  return answerTo(`HTTP/1.1 ${status} No\r\n${headers}\r\ncontent-length: ${body.length}\r\n\r\n`, body);
}

describe('an answer that a strict parser refuses', () => {
  test.each([
    ['a control character', slowDown(`Set-Cookie: a=b\x01c\r\n${LENGTH}`)],
    ['NUL and a stray CR', slowDown(`X: a\0b\rc\r\n${LENGTH}`)],
    ['a space in a name', slowDown(`X Powered By: me\r\n${LENGTH}`)],
    ['a line that is no header', slowDown(`${LENGTH}oops\r\n`)],
    ['a folded line', slowDown(`X: a\r\n b\r\n${LENGTH}`)],
    ['70 KB of headers', slowDown(`X: ${'y'.repeat(70_000)}\r\n${LENGTH}`)],
    ['a length twice', slowDown(LENGTH + LENGTH)],
    ['lengths that differ', slowDown(`Content-Length: 4\r\n${LENGTH}`)],
    ['a length that is no number', slowDown('Content-Length: -9\r\n')],
    ['a length and chunks', slowDown(`${LENGTH}Transfer-Encoding: chunked\r\n`, '9\r\nslow down\r\n0\r\n\r\n')],
    ['bare LF in chunks', slowDown('Transfer-Encoding: chunked\r\n', '4\r\nslow\r\n5 \n down\n0\n\n')],
    ['chunked named twice', slowDown('Transfer-Encoding: chunked, chunked\r\n', '9\r\nslow down\r\n0\r\n\r\n')],
    ['spaces before the status', [`HTTP/1.1  429\tNo\r\nRetry-After: 60\r\n${LENGTH}\r\n`, 'slow down']],
    ['space before the colon', ['HTTP/1.1 429 No\r\nRetry-After : 60\r\nContent-Length : 9\r\n\r\n', 'slow down']],
    ['bare LF', ['HTTP/1.1 100 Go\n\nHTTP/1.1 429 No\nRetry-', 'After: 60\nContent-Length: 9\n\n', 'slow', ' down']],
  ])('counts whole with %s', async (_, pieces) => {
    expect(await answerTo(...pieces)).toMatchObject({
      status: 429,
      retryAfter: '60',
      body: 'slow down',
      isTruncated: false,
    });
  });

  test('is waited for while its length says that more is due', async () => {
    const [head, body] = slowDown(`X: \x01\r\n${LENGTH}`);
    expect(await answerTo(head, ...Array(120).fill(''), body)).toMatchObject({ body, isTruncated: false });
  });

  test('ends at a chunk whose size leads backwards', async () => {
    const pieces = slowDown('Transfer-Encoding: chunked\r\n', '2\nok\n-4\n');
    expect(await answerTo(...pieces)).toMatchObject({ status: 429, body: 'ok', isTruncated: true });
  });

  test('is cut at 4 KiB, and its socket is not used again', async () => {
    const odd = `HTTP/1.1 200 OK\r\nx: \x01\r\ncontent-length: 5000\r\n\r\n${'x'.repeat(5000)}`;
    const receiver = await rawReceiver((socket) => socket.write(receiver.accepted === 1 ? odd : OK));
    const { post } = createSender();
    expect(await post(receiver.origin)).toMatchObject({ status: 200, body: 'x'.repeat(4096), isTruncated: true });
    expect(await post(receiver.origin)).toMatchObject({ body: 'ok', isTruncated: false });
    expect(receiver.accepted).toBe(2);
  });

  test('keeps its status whatever bytes follow', async () => {
    const pieces = [
      '\r\n',
      '\n',
      '\r',
      ' ',
      ':',
      '\0',
      '\xff',
      '-2',
      '0',
      '3',
      'content-length:',
      'transfer-encoding: chunked',
    ];
    let rest = '';
    const receiver = await rawReceiver((socket) => socket.end(`HTTP/1.1 503 No\r\n${rest}`, 'latin1'));
    const { post } = createSender();
    await fc.assert(
      fc.asyncProperty(fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: 'max' }), async (chosen) => {
        rest = chosen.join('');
        expect(await post(receiver.origin)).toMatchObject({ status: 503, error: null });
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe('a compressed body', () => {
  const text = 'El pedido nº 17 no existe';

  test.each([
    ['gzip', gzipSync(text)],
    ['X-GZIP', gzipSync(text)],
    ['deflate', deflateSync(text)],
    ['deflate', deflateRawSync(text)],
    ['br', brotliCompressSync(text)],
    ['gzip, br', brotliCompressSync(gzipSync(text))],
    ['gzip\r\nContent-Encoding: br', brotliCompressSync(gzipSync(text))],
    ['gzip\r\nContent-Encoding: gzip', gzipSync(text)],
    ['identity', Buffer.from(text)],
    ['UTF-8', Buffer.from(text)],
    ['gzip', Buffer.from(text)],
  ])('is read as text under %j', async (encoding, body) => {
    expect(await answerWith(`Content-Encoding: ${encoding}`, body)).toMatchObject({ body: text, isTruncated: false });
  });

  test('is read under a transfer coding too', async () => {
    const body = gzipSync(text);
    const head = `HTTP/1.1 500 No\r\nTransfer-Encoding: gzip, chunked\r\n\r\n${body.length.toString(16)}\r\n`;
    expect(await answerTo(head, body, '\r\n0\r\n\r\n')).toMatchObject({ body: text, isTruncated: false });
  });

  test('is read under zstd where Node can, and is otherwise left out', async () => {
    const frame = Buffer.from('28b52ffd20021100006f6b', 'hex');
    expect(await answerWith('Content-Encoding: zstd', frame)).toMatchObject(
      'createZstdDecompress' in zlib ? { body: 'ok' } : { body: '', isTruncated: true },
    );
  });

  test('gives its start if it is a bomb', async () => {
    const gibibyte = gzipSync(Buffer.concat(Array(1024).fill(gzipSync('x'.repeat(1024 * 1024)))));
    const answer = await answerWith('Content-Encoding: gzip, gzip', gibibyte, 200);
    expect(answer).toMatchObject({ status: 200, body: 'x'.repeat(4096), isTruncated: true });
  });

  test.each([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
  ])('gives its start if %s is cut', async (encoding, compress) => {
    const long = fc.sample(fc.nat(), { seed: 1, numRuns: 300 }).join();
    const { body, isTruncated } = await answerWith(`Content-Encoding: ${encoding}`, compress(long).subarray(0, 500));
    expect(body.length).toBeGreaterThan(200);
    expect({ body, isTruncated }).toEqual({ body: long.slice(0, body.length), isTruncated: true });
  });
});

test.each([
  ['ISO-8859-1', latin1('a\xf1o \x80'), 'año €'],
  ['"Shift_JIS"', Buffer.from('93fa967b', 'hex'), '日本'],
  ['utf-16', Buffer.from('\uFEFFaño', 'utf16le'), 'año'],
  ['utf-16', Buffer.from('\uFEFFaño', 'utf16le').swap16(), 'año'],
  ['utf-16le', Buffer.from('ok', 'utf16le'), 'ok'],
  ['no-such-charset', Buffer.from('año'), 'año'],
])('a body is read in the charset %s', async (charset, bytes, body) => {
  for (const status of [200, 500]) {
    expect(await answerWith(`Content-Type: text/plain; Charset=${charset}`, bytes, status)).toMatchObject({ body });
  }
});
