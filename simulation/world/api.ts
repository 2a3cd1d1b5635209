import { ROUTES } from '../../src/client/generated/routes.js';
import type { Route } from '../../src/client/shapes.js';
import { SurehookError } from '../../src/common/errors.js';
import type { Json } from '../../test/support/api.js';
import type { Node, Process } from '../machine/node.js';
import type { QuickDice } from '../machine/quick-dice.js';
import type { World } from './world.js';

const ROUTES_BY_NAME = new Map(ROUTES.map((route) => [route.name, route]));
const INSIST_MS = 300_000;

export interface Reply {
  status: number;
  body: Json;
}

export interface Ask {
  /** What the path names. */
  id?: string;
  input?: object;
  /** Without it, the caller waits for as long as the node lives. */
  patienceMs?: number;
  /** Refusals that are true answers to this call. */
  expected?: number[];
  idempotencyKey?: string;
}

/** A user's view of the nodes: each call goes to any one of them, as the library's would, and its answer is recorded. */
export class Api {
  /** How much longer a call may take, each way. */
  delayMs = 0;
  /** The calls that a node may still be serving when their callers have given up. */
  readonly impatient = new Set<() => void>();
  private keys = 0;
  private readonly nodes: Node[];

  constructor(
    private readonly world: World,
    private readonly dice: QuickDice,
  ) {
    this.nodes = world.nodes.filter(({ settings }) => settings.role !== 'worker');
  }

  /** Gives nothing if no answer came. */
  try(name: string, ask: Ask = {}): Promise<Reply | undefined> {
    const { time, recording, story } = this.world;
    const node = this.dice.pick(this.nodes);
    const { process } = node;
    const askedAt = time.now;
    return new Promise((resolve) => {
      const giveUp = (): void => resolve(undefined);
      if (!process?.transport) return void time.schedule(1, giveUp);
      const end = (reply?: Reply): void => {
        process.watchers.delete(end);
        this.impatient.delete(end);
        resolve(reply);
      };
      process.watchers.add(end);
      if (ask.patienceMs) {
        this.impatient.add(end);
        time.schedule(ask.patienceMs, giveUp);
      }
      const serve = async (): Promise<void> => {
        const reply = await this.perform(node, process, name, ask);
        const { status, body } = reply;
        story.tell(node.name, `${name} ${ask.id ?? ''}: ${status}`, status >= 300 ? { body } : undefined);
        time.schedule(this.travelMs(), () => {
          // Retry-After is the HTTP server's to add, and that is not run here.
          const call = { route: name, status, hasRetryAfter: true, hasStored: false, askedAt, answeredAt: time.now };
          if (!ask.expected?.includes(status)) recording.calls.push(call);
          end(reply);
        });
      };
      time.schedule(this.travelMs(), serve, process);
    });
  }

  /** As users should: again and again with one idempotency key, until there is an answer other than a 503. */
  async insist(name: string, ask: Ask = {}): Promise<Reply> {
    const { time } = this.world;
    const { keyed, publishes } = ROUTES_BY_NAME.get(name) as Route;
    const idempotencyKey = keyed && !publishes ? `call-${this.keys++}` : undefined;
    for (const deadline = time.awake + INSIST_MS; time.awake < deadline; await time.sleep(this.dice.around(400))) {
      const reply = await this.try(name, { ...ask, idempotencyKey });
      if (!reply || reply.status === 503) continue;
      if (reply.status < 300 || ask.expected?.includes(reply.status)) return reply;
      throw new Error(`${name} answered ${reply.status}: ${reply.body}`);
    }
    throw new Error(`${name} got no answer in five minutes.`);
  }

  async must(name: string, ask?: Ask): Promise<Json> {
    return (await this.insist(name, ask)).body;
  }

  /** Every item of a list. */
  async all(name: string, filter: object = {}): Promise<Json[]> {
    const items = [];
    for (let cursor: string | undefined; ; ) {
      const page = await this.must(name, { input: { ...filter, limit: 250, cursor } });
      items.push(...page.data);
      if (page.next_cursor === null) return items;
      cursor = page.next_cursor;
    }
  }

  private travelMs(): number {
    return this.dice.around(0.3) + this.delayMs * this.dice.random();
  }

  private async perform(node: Node, { transport }: Process, name: string, ask: Ask): Promise<Reply> {
    const { id, input = {}, idempotencyKey } = ask;
    const route = ROUTES_BY_NAME.get(name) as Route;
    const params = id ? { [route.params[0]]: id } : {};
    try {
      return { status: 200, body: await transport?.call({ route, params, input, options: { idempotencyKey } }) };
    } catch (error) {
      node.noteSurprise(error);
      return { status: error instanceof SurehookError ? error.status : 500, body: (error as Error).message };
    }
  }
}
