import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../test/support/api.js';
import type { Dice } from '../dice.js';
import type { Call } from '../history.js';
import { persist } from '../wait.js';
import type { World } from '../world/world.js';

/** Longer than any freeze or stall. */
const PATIENCE_MS = 20_000;

export interface Reply {
  status: number;
  body: Json;
}

/** A user's view of the nodes: each call goes to any one of them, and its answer is recorded. */
export class Api {
  constructor(
    private readonly world: World,
    private readonly calls: Call[],
    private readonly dice: Dice,
  ) {}

  /** Gives nothing if no answer came in time. A string body is sent as it is. */
  async try(method: string, path: string, body?: unknown, patienceMs = PATIENCE_MS): Promise<Reply | undefined> {
    const askedAt = Date.now();
    try {
      const response = await fetch(`${this.dice.pick(this.world.nodes).url}/api/v1${path}`, {
        method,
        headers: { authorization: `Bearer ${this.world.key}`, 'content-type': 'application/json' },
        body: typeof body === 'string' ? body : JSON.stringify(body),
        signal: AbortSignal.timeout(patienceMs),
      });
      const { status, headers } = response;
      const text = await response.text();
      const hasStored = status === 202 && text.includes('"duplicate":false');
      const hasRetryAfter = headers.has('retry-after');
      this.calls.push({
        route: `${method} ${path}`,
        status,
        hasRetryAfter,
        hasStored,
        askedAt,
        answeredAt: Date.now(),
      });
      if (status === 500) await this.showCause(JSON.parse(text).error.request_id);
      return { status, body: text && JSON.parse(text) };
    } catch {
      return undefined;
    }
  }

  /** For before and after the faults. Throws unless it succeeds. */
  async must(method: string, path: string, body?: unknown): Promise<Json> {
    const reply = await this.try(method, path, body);
    if (reply && reply.status < 300) return reply.body;
    throw new Error(`${method} ${path} answered ${JSON.stringify(reply) ?? 'nothing'}`);
  }

  get(path: string): Promise<Json> {
    return persist(() => this.must('GET', path));
  }

  /** Every item of a list. */
  async all(path: string): Promise<Json[]> {
    const items = [];
    for (let cursor = ''; ; ) {
      const page = await this.get(`${path}?limit=250${cursor}`);
      items.push(...page.data);
      if (page.next_cursor === null) return items;
      cursor = `&cursor=${page.next_cursor}`;
    }
  }

  /** A node keeps only the end of its log, and writes it a moment after the answer. */
  private async showCause(requestId: string): Promise<void> {
    await sleep(100);
    const lines = this.world.nodes.flatMap((node) => node.output.split('\n'));
    console.error(lines.find((line) => line.includes(requestId)) ?? `No log has ${requestId}`);
  }
}
