import { wakeLanes } from '../cluster/hints.js';
import { tooManyRequests } from '../common/errors.js';
import { SharedLimit, type Slices } from '../common/flow/sharing.js';
import { endpointId, type Key } from '../common/keys.js';
import type { Outcome, Receipt } from '../destinations/destination.js';
import { failureText } from '../destinations/failure-codes.js';
import { Endpoint } from '../endpoints/endpoint.js';
import { Message } from '../events/message.js';
import { WakeReason } from '../storage/sql/schema.js';
import { type AttemptView, recordOf, viewOfRecord } from './attempt/attempt.js';
import { joinMessages } from './attempt/batch.js';
import { Target } from './attempt/target.js';
import { jobOf, unsent } from './attempt/transformation.js';
import type { DeliveryParts } from './lane/lane-context.js';

/** What a test sends. `data` is JSON. */
export interface Sample {
  type: string;
  data: string;
}

function plainTest(key: Key): Sample {
  const data = JSON.stringify({ message: 'This is a test event from Surehook.', endpoint_id: endpointId(key) });
  return { type: 'surehook.test', data };
}

export interface TestResult extends AttemptView {
  event_id: string;
  success: boolean;
}

/** Sends an event that is not stored, straight from this node and whatever the endpoint's state or limits. */
export class TestSends {
  private readonly underWay: SharedLimit;

  constructor(private readonly parts: DeliveryParts) {
    this.underWay = new SharedLimit(parts.platform.sockets.tests);
  }

  async send(key: Key, slices: Slices, sample = plainTest(key)): Promise<TestResult> {
    const { platform, registry, destinations } = this.parts;
    const { clock, keys, eventIds, cipher, database } = platform;
    const row = await registry.get(key);
    const target = new Target(new Endpoint(row), cipher, destinations);
    const event = keys.next();
    const message = new Message(event, eventIds.format(event), sample.type, Buffer.from(sample.data));

    if (!this.underWay.tryTake(row.tenant, 1))
      throw tooManyRequests('too_many_tests', 'Too many tests are under way. Try again when one has ended.');
    slices.end();
    const [startedAt, began] = [clock.now(), clock.monotonic()];
    const [outcome, receipt, url] = await this.attempt(target, message).finally(() => {
      this.underWay.giveBack(row.tenant, 1);
      target.destination.close?.();
    });

    const durationMs = Math.round(clock.monotonic() - began);
    const attempt = { startedAt, durationMs, url: url ?? target.endpoint.settings.url, outcome, receipt };
    const success = outcome.kind === 'done';
    if (success) await database.transaction((tx) => wakeLanes(platform, tx, [key], WakeReason.passedTest));
    return { event_id: message.id, success, ...viewOfRecord(recordOf(attempt)) };
  }

  private async attempt(target: Target, message: Message): Promise<[Outcome, Receipt, url?: string | null]> {
    const { platform, destinations } = this.parts;
    const { key, tenant, script, settings } = target.endpoint;
    const result =
      script === null ? undefined : await destinations.scripts.run(tenant, jobOf(script, key, settings, message));
    if (result?.kind === 'failed') return unsent(result.error);
    if (result?.kind === 'cancelled') return unsent(failureText('transform_cancelled'));
    const sent = settings.batch ? joinMessages([message]) : message;
    const outgoing = target.prepare(sent, platform.clock.outsideNow(), result);
    outgoing.headers.push('webhook-test', 'true');
    return new Promise((resolve) => target.destination.send(outgoing, (...ended) => resolve([...ended, outgoing.url])));
  }
}
