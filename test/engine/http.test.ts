import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startNode } from '../support/node.js';

test('every refusal has the one error shape', async () => {
  const node = await startNode('sqlite');
  const cases: [string, string, number, RegExp][] = [
    ['GET', '/nothing', 404, /No such route/],
    ['GET', '/events/evt_unknown', 404, /No such event/],
    ['GET', '/events/%E0%A4%A', 404, /No such/],
    ['GET', '/webhooks/endpoints/ep_zzzzzzzzzzzz', 404, /No such endpoint/],
    ['GET', '/webhooks/deliveries/dlv_000000000000zzzzzzzzzzzz', 404, /No such delivery/],
    ['PUT', '/events', 405, /GET or POST/],
    ['GET', '/events?limit=251', 400, /^limit: must be at most 250/],
    ['GET', '/events?limit=ten', 400, /^limit:/],
    ['GET', '/events?cursor=9999999999999999999', 400, /^cursor:/],
    ['GET', '/events?since=yesterday', 400, /^since: must be an RFC 3339 time/],
    ['GET', '/events?tenant=a&tenant=b', 400, /^tenant: appears twice/],
    ['GET', '/events?tennant=a', 400, /Did you mean "tenant"/],
    ['GET', '/events?tenant=%00', 400, /NUL/],
    ['GET', '/webhooks/deliveries?status=failed', 400, /^status: must be one of: pending/],
    ['GET', '/webhooks/deliveries?endpoint_id=7', 400, /^endpoint_id:/],
    ['POST', '/events?tenant=a', 400, /^tenant: cannot be in the query/],
  ];
  for (const [method, path, status, message] of cases) {
    expect(await node.call(method, path), path).toMatchObject({
      status,
      body: {
        error: { code: expect.any(String), message: expect.stringMatching(message), request_id: expect.any(String) },
      },
    });
  }
  expect(await node.all('/events?since=0000-01-01T00:00:00Z&until=9999-12-31T23:59:59%2B14:00')).toEqual([]);
});

test('a missing or wrong key is 401', async () => {
  const node = await startNode('sqlite');
  for (const authorization of ['', node.key, `Basic ${node.key}`, `Bearer ${node.key}x`]) {
    const reply = await node.call('POST', '/events', { type: 'a', data: 1 }, { authorization });
    expect([reply.status, reply.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
  }
  expect((await fetch(`${node.url}/metrics`)).status).toBe(401);
  expect((await fetch(`${node.url}/health/live`)).status).toBe(200);
});

test('what is not HTTP, or too large, is refused before it has all arrived', async () => {
  const node = await startNode('sqlite');
  const answerTo = (bytes: string) => {
    const socket = connect(Number(new URL(node.url).port), '127.0.0.1');
    socket.write(bytes);
    return text(socket);
  };
  const post = `POST /api/v1/events HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer ${node.key}\r\n`;
  expect(await answerTo('hello\r\n\r\n')).toMatch(/^HTTP\/1.1 400.*"invalid_request"/s);
  expect(await answerTo(`${post}x: ${'y'.repeat(20_000)}`)).toMatch(/^HTTP\/1.1 413.*"too_large"/s);
  expect(await answerTo(`${post}content-length: 99999999999\r\n\r\n`)).toMatch(/^HTTP\/1.1 413.*1 MiB/s);
});

test("one tenant's unfinished bodies leave room for everyone else's", async () => {
  const node = await startNode('sqlite');
  const { key } = await node.post('/keys', { name: 'slow', role: 'publish', tenant: 'slow' });
  const head = `POST /api/v1/events/batch HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${key}\r\ncontent-length: 8000001\r\n\r\n`;
  const almostAll = Buffer.alloc(8_000_000, ' ');
  const answers: string[] = [];
  for (let i = 0; i < 6; i++) {
    const socket = connect(Number(new URL(node.url).port), '127.0.0.1');
    onTestFinished(() => void socket.destroy());
    socket.once('data', (chunk) => answers.push(String(chunk).slice(0, 12))).write(head);
    socket.write(almostAll);
  }
  await expect.poll(() => answers.slice(0, 2)).toEqual(['HTTP/1.1 503', 'HTTP/1.1 503']);
  expect((await node.publish({ data: 'x'.repeat(500_000) })).duplicate).toBe(false);
});
