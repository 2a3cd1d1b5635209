import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { startNode } from '../support/node.js';

test('a stop closes a connection that was never used, and lets a request that has begun end', async () => {
  const node = await startNode('sqlite');
  const [unused, busy] = [0, 1].map(() => connect(Number(new URL(node.url).port), '127.0.0.1'));
  const body = '{"type":"a","data":1}';
  busy.write(
    `POST /api/v1/events HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${node.key}\r\ncontent-length: ${body.length}\r\n\r\n`,
  );
  await Promise.all([once(unused, 'connect'), once(busy, 'connect')]);
  // Connections are accepted in order.
  await node.health();
  const stopped = node.stop();
  await once(unused.resume(), 'close');
  busy.write(body);
  expect(await text(busy)).toMatch(/^HTTP\/1.1 202/);
  await stopped;
});
