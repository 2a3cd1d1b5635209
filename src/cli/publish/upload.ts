import { ApiError, type Client, RawJson, type Receipt } from '../../client/index.js';
import type { Entry } from './batches.js';

/** These refuse a batch for one event in it, or for the deliveries that it makes in all. */
const REFUSALS = [409, 413];
const [OPENING, COMMA, CLOSING] = [Buffer.from('{"events":['), Buffer.from(','), Buffer.from(']}')];

/**
 * Sends one batch at a time. At an ordered endpoint even events without an ordering key keep their order, so no
 * batch may overtake another.
 */
export class Upload {
  published = 0;
  duplicates = 0;
  deliveries = 0;
  /** The first event that is not known to be stored. */
  unconfirmed: Entry | undefined;

  constructor(
    private readonly connect: (send?: typeof fetch) => Client,
    private readonly signal: AbortSignal,
  ) {}

  /** The next batch is read while the node stores this one. */
  async sendAll(batches: AsyncIterator<Entry[]>, onStep: (done: number) => void): Promise<void> {
    let next = await batches.next();
    while (!next.done) {
      const [sent, read] = await Promise.allSettled([this.send(next.value), batches.next()]);
      if (sent.status === 'rejected') throw sent.reason;
      if (read.status === 'rejected') throw read.reason;
      next = read.value;
      onStep(this.published + this.duplicates);
    }
  }

  /** A refused batch is halved until it goes in, or the one event at fault is left. */
  private async send(batch: Entry[]): Promise<void> {
    this.unconfirmed = batch[0];
    try {
      for (const { duplicate, deliveries } of await this.request(batch)) {
        this[duplicate ? 'duplicates' : 'published']++;
        if (!duplicate) this.deliveries += deliveries;
      }
    } catch (error) {
      if (batch.length === 1 || !(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
      await this.send(batch.slice(0, batch.length >> 1));
      await this.send(batch.slice(batch.length >> 1));
    }
  }

  private async request(batch: Entry[]): Promise<Receipt[]> {
    const { signal } = this;
    const { json, headerKey: idempotencyKey } = batch[0] as Entry;
    if (idempotencyKey) return [await this.connect().publish(new RawJson(json.toString()), { signal, idempotencyKey })];
    const body = Buffer.concat([...batch.flatMap((entry, index) => [index ? COMMA : OPENING, entry.json]), CLOSING]);
    // These bytes have been checked. Given them as text, the client would spend a third of the time on parsing them.
    const client = this.connect((url, init) => fetch(url, { ...init, body }));
    return (await client.events.publishBatch({ events: [] }, { signal })).data;
  }
}
