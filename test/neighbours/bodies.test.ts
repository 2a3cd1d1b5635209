import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { overloaded } from '../../src/events/group-commit.js';
import { BodyReader } from '../../src/http/bodies.js';
import { keyFor, portalFor } from '../access/support.js';
import { startNode } from '../support/node.js';
import { MEGABYTE, sendUnread, times } from './support.js';

test("the operator's bodies that were read in vain keep out its large ones for a second, once they are many", async () => {
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const bodies = new BodyReader(systemClock);
  const isRead = (bytes: number, tenant: string | null = null) => {
    const request = Object.assign(Readable.from([Buffer.alloc(bytes)]), { headers: {} }) as IncomingMessage;
    return bodies.read(request, Infinity, tenant, 1).then(Boolean, () => false);
  };
  bodies.countReadInVain(8e6);
  expect(await isRead(1e6)).toBe(true);
  bodies.countReadInVain(9e6);
  expect([await isRead(1e6), await isRead(1000), await isRead(1e6, 'a')]).toEqual([false, true, true]);
  vi.advanceTimersByTime(1000);
  expect(await isRead(1e6)).toBe(true);
});

test('a body counts as read in vain if its events find the queue full', async () => {
  const node = await startNode('sqlite');
  const inVain = vi.spyOn(BodyReader.prototype, 'countReadInVain');
  vi.spyOn(node.engine.services.publisher.group, 'publish').mockRejectedValueOnce(overloaded());
  const publish = async () => (await node.call('POST', '/events', { type: 'a', data: MEGABYTE })).status;
  expect([await publish(), await publish()]).toEqual([503, 202]);
  expect(inVain).toHaveBeenCalledOnce();
});

test("calls that are left unfinished take little of their tenant's share, and each is answered", async () => {
  const node = await startNode('sqlite');
  const portal = await portalFor(node, 'a');
  const statuses: string[] = [];
  const sockets = times(80, () => sendUnread(portal, 1, 'POST', '/webhooks/endpoints', ' '.repeat(250_000), 1));
  for (const socket of sockets) socket.once('data', (answer) => statuses.push(String(answer).slice(9, 12))).resume();
  await expect.poll(() => statuses).toContain('503');
  await (await keyFor(node, 'admin', 'a')).publish({ data: MEGABYTE });
  for (const socket of sockets) socket.end();
  await expect.poll(() => statuses.length).toBe(80);
  expect(new Set(statuses)).toEqual(new Set(['503', '400']));
});
