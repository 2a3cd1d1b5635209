import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { Turns } from '../../src/common/turns.js';

const BURST = 100;

/** How many connections of a burst had been accepted each time that a loop of work ran. */
async function acceptedAtEachRun(monotonic) {
  const turns = new Turns({ ...systemClock, monotonic });
  let accepted = 0;
  const server = createServer((socket) => {
    accepted++;
    turns.connectionAccepted();
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  for (let n = 0; n < BURST; n++) connect(server.address().port, '127.0.0.1').on('error', () => undefined);
  const seen = [];
  const work = () => {
    seen.push(accepted);
    if (accepted < BURST) setImmediate(() => turns.run(work));
  };
  work();
  await vi.waitFor(() => expect(seen.at(-1)).toBe(BURST));
  return new Set(seen);
}

test('a burst of connections is accepted before work goes on', async () => {
  expect((await acceptedAtEachRun(() => 0)).size).toBeLessThan(5);
});

test('a burst that lasts does not hold work back for good', async () => {
  let ms = 0;
  expect((await acceptedAtEachRun(() => (ms += 5))).size).toBeGreaterThan(BURST / 10);
});
