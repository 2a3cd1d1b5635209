import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ResponseReader } from '../../src/outbound/response-reader.js';
import { httpReceiver, OK } from './support.js';

const HEAD = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${HEAD}Transfer-Encoding: Chunked\r\n\r\n`;

/** Reads `text` in pieces of the given sizes, then the rest. */
function read(text: string, sizes: number[] = []) {
  const reader = new ResponseReader();
  let rest = Buffer.from(text, 'latin1');
  for (const size of [...sizes, rest.length]) {
    reader.read(rest.subarray(0, size));
    rest = rest.subarray(size);
  }
  const { status, ended, reusable } = reader;
  return { status, body: reader.bodyText(), ended, reusable };
}

const pieceSizes = fc.array(fc.integer({ min: 1, max: 12 }), { maxLength: 80, size: 'max' });

test.each([
  ['a length', OK, 'ok', true],
  ['the same length twice', `${HEAD}content-length: 2\r\ncontent-length: 2\r\n\r\nok`, 'ok', true],
  [
    'chunks and trailers',
    `${CHUNKED}1;x=y\r\no\r\nA\r\nk\r\n0\r\n\r\n..\r\n0\r\nx: y\r\n\r\n`,
    'ok\r\n0\r\n\r\n..',
    true,
  ],
  ['bare newlines', 'HTTP/1.1 200\ncontent-length:2\n\nok', 'ok', true],
  ['interim answers', `HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 \r\ncontent-length: 9\r\n\r\n${OK}`, 'ok', true],
  ['connection: close', `${HEAD}Connection: TE, Close\r\ncontent-length: 2\r\n\r\nok`, 'ok', false],
  ['HTTP/1.0', OK.replace('1.1', '1.0'), 'ok', false],
  ['a second answer', OK + OK, 'ok', false],
  ['two lengths', `${HEAD}content-length: 2\r\ncontent-length: 1\r\n\r\nok`, '', false],
  ['a signed length', `${HEAD}content-length: +2\r\n\r\nok`, '', false],
  ['a length and chunks', `${HEAD}content-length: 1\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n`, '', false],
  ['an unknown encoding', `${HEAD}content-length: 2\r\ntransfer-encoding: gzip\r\n\r\nok`, 'ok', false],
  ['a space before a colon', `${HEAD}transfer-encoding : chunked\r\ncontent-length: 2\r\n\r\nok`, 'ok', false],
  ['a chunk longer than it says', `${CHUNKED}2\r\nokay\r\n0\r\n\r\n`, 'ok', false],
  ['a bad chunk size', `${CHUNKED}0x2\r\nok\r\n0\r\n\r\n`, '', false],
])('reads an answer with %s alike however it is split', (_, text, body, reusable) => {
  fc.assert(
    fc.property(pieceSizes, (sizes) => {
      expect(read(text, sizes)).toEqual({ status: 200, body, ended: true, reusable });
    }),
    { seed: 1 },
  );
  if (reusable) for (let cut = 0; cut < text.length; cut++) expect(read(text.slice(0, cut)).ended).toBe(false);
});

test('a 204 has no body, and its socket is dropped if it claims one', () => {
  expect(read('HTTP/1.1 204 OK\r\n\r\n')).toMatchObject({ ended: true, reusable: true });
  expect(read('HTTP/1.1 204 OK\r\ncontent-length: 2\r\n\r\n')).toMatchObject({ ended: true, reusable: false });
});

test.each([
  ['line', 'x'.repeat(200_000)],
  ['interim answers', 'HTTP/1.1 102 Wait\r\n\r\n'.repeat(10_000)],
  ['headers', HEAD + 'a: b\r\n'.repeat(30_000)],
  ['trailers', `${CHUNKED}0\r\n${'a: b\r\n'.repeat(30_000)}`],
])('gives up on endless %s', (_, text) => {
  expect(read(text)).toMatchObject({ ended: true, reusable: false });
});

test('reads back what Node’s server writes', async () => {
  let parts: string[] = [];
  const receiver = await httpReceiver((_, response) => {
    for (const part of parts.slice(0, -1)) response.write(part);
    response.end(parts.at(-1));
  });
  await fc.assert(
    fc.asyncProperty(fc.array(fc.string({ unit: 'grapheme' })), pieceSizes, async (written, sizes) => {
      parts = written;
      const bytes = await buffer(connect(receiver.port, '127.0.0.1').end('GET / HTTP/1.1\r\nhost: x\r\n\r\n'));
      const answer = read(bytes.toString('latin1'), sizes);
      expect(answer).toEqual({ status: 200, body: parts.join(''), ended: true, reusable: true });
    }),
    { seed: 1 },
  );
});
