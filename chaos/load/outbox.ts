import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Dice } from '../dice.js';
import { NEVER, type Offer } from '../history.js';
import { dataFor } from './publishers.js';

const INSERT = 'insert into surehook.outbox (tenant, type, data, ordering_key) values ($1, $2, $3, $4)';

/** An application that writes to the outbox in its own transactions, and rolls some back. */
export class OutboxWriter {
  private readonly pool: pg.Pool;
  private count = 0;

  constructor(
    url: string,
    private readonly offers: Offer[],
    private readonly dice: Dice,
  ) {
    this.pool = new pg.Pool({ connectionString: url }).on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  async write(line: string): Promise<void> {
    await sleep(this.dice.between(50, 400));
    const client = await this.pool.connect().catch(() => undefined);
    if (!client) return;
    await this.transact(client, line).then(
      () => client.release(),
      (error) => client.release(error),
    );
  }

  async isDrained(): Promise<boolean> {
    return (await this.pool.query('select from surehook.outbox limit 1')).rowCount === 0;
  }

  stop(): Promise<void> {
    return this.pool.end();
  }

  private async transact(client: pg.PoolClient, line: string): Promise<void> {
    const batch = `outbox-${this.count}`;
    const offers = Array.from({ length: this.dice.between(1, 3) }, (): Offer => {
      const tag = `outbox-${this.count++}`;
      const event = { tenant: 'outbox', type: 'row.written', data: dataFor(tag, this.dice), line };
      return { ...event, tag, batch, origin: 'outbox', outcome: 'withheld', askedAt: Date.now(), routedBy: NEVER };
    });
    this.offers.push(...offers);
    await client.query('begin');
    for (const { tenant, type, data } of offers) await client.query(INSERT, [tenant, type, data, line]);
    // Meanwhile another writer commits later rows first.
    await sleep(this.dice.between(0, 100));
    if (this.dice.chance(0.2)) return void (await client.query('rollback'));
    for (const offer of offers) offer.outcome = 'unknown';
    await client.query('commit');
    for (const offer of offers) offer.outcome = 'accepted';
  }
}
