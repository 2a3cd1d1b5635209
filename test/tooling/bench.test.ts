import { Webhook } from 'standardwebhooks';
import { expect, it, onTestFinished } from 'vitest';
import { startSink } from '../../bench/lib/sink.js';

it("the benchmark's receiver tells duplicates and bad signatures from good deliveries", async () => {
  const sink = await startSink();
  onTestFinished(sink.stop);
  const [secret, otherSecret] = ['a', 'b'].map((letter) => `whsec_${letter.repeat(32)}`);
  await sink.trust([['/one', secret]]);
  // Large enough to arrive in several chunks.
  const body = JSON.stringify({ padding: 'x'.repeat(500_000), sent_at: 1 });
  const deliver = (id, key) => {
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': '1800000000',
      'webhook-signature': new Webhook(key).sign(id, new Date(1_800_000_000_000), body),
    };
    return fetch(`${sink.url}/one`, { method: 'POST', headers, body });
  };

  for (const id of ['evt_1', 'evt_2', 'evt_1']) await deliver(id, secret);
  expect(await sink.take()).toMatchObject({ received: 2, duplicates: 1, verified: 1, badSignatures: 0 });
  await deliver('evt_3', otherSecret);
  expect(await sink.take()).toMatchObject({ received: 1, duplicates: 0, verified: 0, badSignatures: 1 });
});
