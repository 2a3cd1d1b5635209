import { expect, test } from 'vitest';
import { DAY, HOUR } from '../../src/common/clock.js';
import { movableClock, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { isInstalled } from '../support/servers.js';

test.runIf(isInstalled('postgres')).each([DAY, -DAY])(
  "in a cluster, a step of %i ms in a node's own clock reaches no event, signature or retry",
  async (step) => {
    const clock = movableClock();
    const [node, receiver] = [await startNode('postgres', {}, { clock }), await startReceiver(() => 500)];
    await node.createEndpoint({ url: receiver.url, retry: { base_ms: 60_000 } });
    clock.advance(step);
    await node.publish();
    const [{ json, headers }] = await receiver.waitFor(1);
    const delivery = async () => (await node.get('/webhooks/deliveries')).data[0];
    await expect.poll(delivery).toMatchObject({ attempt_count: 1 });
    const signedAt = Number(headers['webhook-timestamp']) * 1000;
    const times = [Date.parse(json.timestamp), signedAt, Date.parse((await delivery()).next_attempt_at)];
    expect(times.filter((time) => !(Math.abs(time - Date.now()) < HOUR))).toEqual([]);
  },
);
