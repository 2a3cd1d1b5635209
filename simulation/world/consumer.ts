import { type Arrival, NEVER } from '../../chaos/history.js';
import type { PulledMessage } from '../../src/client/index.js';
import type { QuickDice } from '../machine/quick-dice.js';
import type { Subscriber } from './endpoints.js';
import type { World } from './world.js';

const LEASE_MS = 2000;
const GONE = [404];
/** A node with few descriptors has room for only a few of a tenant's long polls. */
const PAST_SHARE = 429;

/** Pulls from any node until the endpoint is gone, and treats what it gets as the endpoint's receiver would. */
export async function consume(world: World, subscriber: Subscriber, dice: QuickDice): Promise<void> {
  const { api, time } = world;
  for (;;) {
    const askedAt = time.now;
    const input = { max: dice.between(1, 20), wait_ms: 20_000, lease_ms: LEASE_MS };
    const reply = await api.try('endpoints.pull', { id: subscriber.id, input, expected: [...GONE, PAST_SHARE] });
    if (reply?.status === 404) return;
    if (reply?.body.data?.length) await handle(world, subscriber, reply.body.data, askedAt, dice);
    else await time.sleep(dice.around(300));
  }
}

async function handle(
  { api, time, recording, story }: World,
  { id, name, receiver }: Subscriber,
  messages: PulledMessage[],
  askedAt: number,
  dice: QuickDice,
): Promise<void> {
  const arrivals = messages.map(
    ({ headers, body }): Arrival => ({
      ...{ endpoint: name, path: `/${name}/0`, body, at: time.now, takenAt: NEVER, heldUntil: askedAt + LEASE_MS },
      ...{
        id: headers['webhook-id'],
        timestamp: headers['webhook-timestamp'],
        signature: headers['webhook-signature'],
      },
    }),
  );
  receiver.contacts++;
  receiver.unanswered++;
  await time.sleep(dice.between(0, 40));
  const input = { receipts: [] as string[], failed: [] as string[] };
  for (const [place, arrival] of arrivals.entries()) {
    recording.arrivals.push(arrival);
    const verdict = receiver.judge([arrival]);
    story.tell(name, `has pulled ${arrival.id}: ${verdict ?? 'takes it'}`);
    arrival.hasHung = verdict === 'hang';
    if (arrival.hasHung) continue;
    arrival.heldUntil = Math.min(time.now, askedAt + LEASE_MS);
    if (!verdict) receiver.take(arrival);
    input[verdict ? 'failed' : 'receipts'].push(messages[place].receipt);
  }
  await api.insist('endpoints.ack', { id, input, expected: GONE });
  receiver.unanswered--;
}
