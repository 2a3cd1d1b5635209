import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createStore, spawnNode, startNode } from '../support/node.js';

test('under a small heap, oversized, too deep and slow requests are refused, and the node goes on', async () => {
  const node = await spawnNode(await createStore('sqlite'), {}, { NODE_OPTIONS: '--max-old-space-size=96' });
  const slow = connect(Number(new URL(node.url).port), '127.0.0.1');
  slow.write('POST /api/v1/events HTTP/1.1\r\nhost: x\r\n');
  const slowAnswer = text(slow);
  const unusedAnswer = text(connect(Number(new URL(node.url).port), '127.0.0.1'));

  const hostile: [string, string, number][] = [
    ['/events', `{"type":"a","data":${'{"a":'.repeat(200_000)}`, 400],
    ['/events', `{"type":"a","data":"${'x'.repeat(20_000_000)}"}`, 413],
    ['/events/batch', `{"events":[${'{"type":"a","data":0},'.repeat(300_000)}]}`, 413],
    ['/events/batch', `{"events":[{"type":"a","data":[${'[],'.repeat(2_500_000)}0]}]}`, 413],
    ['/webhooks/endpoints', '['.repeat(200_000), 400],
    ['/webhooks/endpoints', `{"event_types":[${'0,'.repeat(100_000)}0]}`, 400],
  ];
  for (const [path, body, status] of hostile) {
    const replies = await Promise.all([1, 2, 3].map(() => node.call('POST', path, body)));
    expect(
      replies.map((reply) => reply.status),
      path,
    ).toEqual([status, status, status]);
  }
  expect(await slowAnswer).toMatch(/^HTTP\/1.1 408.*"request_timeout"/s);
  expect(await unusedAnswer).toBe('');
  expect(await node.publish()).toMatchObject({ duplicate: false });
  expect(await node.all('/events')).toHaveLength(1);
});

test('publishes that cannot be stored in time get 503 with Retry-After, and those that waited are stored', async () => {
  const node = await startNode('sqlite');
  const batch = { events: Array(8).fill({ type: 'a', data: 'x'.repeat(1_000_000) }) };
  const waiting: Promise<{ status: number; headers: Headers }>[] = [];
  await node.engine.services.platform.database.transaction(async () => {
    for (let i = 0; i < 12; i++) waiting.push(node.call('POST', '/events/batch', batch));
    const refused = await Promise.race(waiting);
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '1']);
  });
  const accepted = (await Promise.all(waiting)).filter((reply) => reply.status === 202);
  expect(accepted.length).toBeGreaterThan(0);
  expect(await node.all('/events?include_data=false')).toHaveLength(8 * accepted.length);
  expect(await node.publish()).toMatchObject({ duplicate: false });
});
