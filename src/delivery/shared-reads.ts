import { LRUCache } from 'lru-cache';
import { deletionOf } from '../common/attributes.js';
import { SECOND } from '../common/clock.js';
import { FairQueue, Limiter } from '../common/flow/queues.js';
import type { Key } from '../common/keys.js';
import { KIB, MIB } from '../common/limits.js';
import type { Endpoint } from '../endpoints/endpoint.js';
import { Message } from '../events/message.js';
import type { Platform } from '../runtime/platform.js';
import {
  type NextRetry,
  type PendingRow,
  readEventContent,
  readFirstFresh,
  readFirstRetries,
} from '../storage/queue/queue-store.js';
import type { PendingDelivery } from './lane/backlog.js';

const KEPT_BYTES = 16 * MIB;
const KEPT_MS = 2 * SECOND;
/** Reading or sending several of these at once would make one turn of the event loop long. */
export const HUGE_BYTES = 256 * KIB;
export const SHALLOW_PAGE = 8;
const LANES_PER_READ = 100;
/** Retries come due one by one, so those of a busy node are left to gather between its reads. */
const RETRY_REST_MS = 40;

/** A lane's part of a shared read: `SHALLOW_PAGE` deliveries at most, whether it holds them already or not. */
export interface ShallowPage {
  rows: PendingRow[];
  /** Of retries: when the first is due that was not yet. */
  nextAt: number | null;
}

interface Request {
  endpoint: Key;
  resolve(page: ShallowPage): void;
  reject(error: unknown): void;
}

/** Most lanes that are woken have one or two deliveries to read, so many lanes share one read. */
export class ShallowReads {
  private readonly waiting = new FairQueue<Request>();
  private isReading = false;

  private constructor(
    private readonly find: (endpoints: Key[]) => Promise<{ due: PendingRow[]; next?: NextRetry[] }>,
    private readonly rest?: () => Promise<void>,
  ) {}

  static ofFresh({ database }: Platform): ShallowReads {
    return new ShallowReads(async (endpoints) => ({ due: await readFirstFresh(database, endpoints, SHALLOW_PAGE) }));
  }

  static ofRetries({ database, clock }: Platform): ShallowReads {
    return new ShallowReads(
      (endpoints) => readFirstRetries(database, endpoints, SHALLOW_PAGE, clock.now()),
      () => clock.sleep(RETRY_REST_MS),
    );
  }

  read({ key: endpoint, tenant }: Endpoint): Promise<ShallowPage> {
    if (!this.isReading) queueMicrotask(() => void this.readAll());
    this.isReading = true;
    return new Promise((resolve, reject) => this.waiting.push(tenant, { endpoint, resolve, reject }));
  }

  private async readAll(): Promise<void> {
    while (!this.waiting.isEmpty) {
      const requests: Request[] = [];
      while (requests.length < LANES_PER_READ && !this.waiting.isEmpty) requests.push(this.waiting.shift() as Request);
      await this.answer(requests).catch((error) => {
        for (const { reject } of requests) reject(error);
      });
      if (this.rest && requests.length < LANES_PER_READ) await this.rest();
    }
    this.isReading = false;
  }

  private async answer(requests: Request[]): Promise<void> {
    const pages = new Map<Key, ShallowPage>(requests.map(({ endpoint }) => [endpoint, { rows: [], nextAt: null }]));
    const pageOf = (endpoint: Key): ShallowPage => pages.get(endpoint) as ShallowPage;
    const { due, next = [] } = await this.find([...pages.keys()]);
    for (const row of due) pageOf(row.endpoint).rows.push(row);
    for (const { endpoint, due_at } of next) pageOf(endpoint).nextAt = due_at;
    for (const { endpoint, resolve } of requests) resolve(pageOf(endpoint));
  }
}

/** Reads the payloads that are too large to be read ahead. The lanes that send one event share a read, and a copy. */
export class LargePayloads {
  private readonly recent = new LRUCache<Key, Promise<Message | undefined>>({ maxSize: KEPT_BYTES });
  private readonly hugeReads = new Limiter(1);
  private readonly forget = (event: Key): boolean => this.recent.delete(event);

  constructor(
    private readonly platform: Platform,
    private readonly reads: Limiter,
  ) {}

  /** Resolves in a turn that has time to sign and send it. */
  async read(delivery: PendingDelivery, tenant: string): Promise<Message | undefined> {
    const { event, size } = delivery;
    let reading = delivery.message ? Promise.resolve(delivery.message) : this.recent.get(event);
    if (!reading) {
      reading = (size < HUGE_BYTES ? this.reads : this.hugeReads).run(() => this.load(delivery), tenant);
      this.recent.set(event, reading, { size });
      reading.catch(() => this.forget(event));
      this.platform.clock.after(KEPT_MS, this.forget, event).unref();
    }
    const message = await reading;
    await this.platform.pacer.next();
    return message;
  }

  private async load({ event, type }: PendingDelivery): Promise<Message | undefined> {
    const content = await readEventContent(this.platform.database, event);
    if (!content || deletionOf(content.attributes)) return undefined;
    const { data, attributes, ordering_key } = content;
    return new Message(event, this.platform.eventIds.format(event), type, data, attributes, ordering_key);
  }
}
