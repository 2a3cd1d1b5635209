import { deletionOf } from '../../common/attributes.js';
import type { Key } from '../../common/keys.js';
import { Message } from '../../events/message.js';
import { readContents } from '../../storage/queue/queue-store.js';
import { traceAttempt } from '../attempt/attempt-span.js';
import { Target } from '../attempt/target.js';
import type { DeliveryParts } from '../lane/lane-context.js';
import type { EndpointRound } from './endpoint-round.js';
import { formatReceipt, type PullReceipt } from './leases.js';

const SIGNED_PER_TURN = 32;

export interface PulledMessage {
  receipt: string;
  headers: Record<string, string>;
  body: string;
}

function pulledMessage(receipt: PullReceipt, flat: string[], body: string): PulledMessage {
  const headers: Record<string, string> = {};
  for (let at = 0; at < flat.length; at += 2) headers[(flat[at] as string).toLowerCase()] = flat[at + 1] as string;
  return { receipt: formatReceipt(receipt), headers, body };
}

/** Makes signed messages of what one round has leased. */
export class Handout {
  private messages: Promise<Map<Key, Message>> | undefined;
  private signed = 0;

  constructor(
    private readonly parts: DeliveryParts,
    private readonly all: EndpointRound[],
  ) {}

  /** One for each of the part's grants. */
  async answersOf({ endpoint, grants }: EndpointRound): Promise<PulledMessage[][]> {
    if (grants.length === 0) return [];
    const { platform, destinations } = this.parts;
    this.messages ??= this.findMessages();
    const messages = await this.messages;
    const target = new Target(endpoint, platform.cipher, destinations);
    const signedAt = platform.clock.outsideNow();
    const answers: PulledMessage[][] = [];
    for (const { lease, tests } of grants) {
      const answer = tests.map(({ key, headers, body }) => pulledMessage({ lease: key, event: key }, headers, body));
      for (const event of lease?.events ?? []) {
        const message = messages.get(event);
        if (!message) continue;
        if (++this.signed % SIGNED_PER_TURN === 0) await platform.pacer.next();
        const outgoing = target.prepare(message, signedAt);
        // Without a span: the acknowledgement may come to another node.
        traceAttempt(undefined, message, outgoing);
        answer.push(pulledMessage({ lease: lease?.key as Key, event }, outgoing.headers, outgoing.body.toString()));
      }
      answers.push(answer);
    }
    return answers;
  }

  /** Leaves out events that have been deleted. */
  private async findMessages(): Promise<Map<Key, Message>> {
    const { platform, recentMessages } = this.parts;
    const messages = new Map<Key, Message>();
    for (const { endpoint, granted, isCaughtUp } of this.all)
      if (granted.length > 0) recentMessages.take(endpoint, granted, isCaughtUp, messages);
    const missing = this.all.flatMap(({ granted }) => granted.filter((event) => !messages.has(event)));
    const rows = missing.length > 0 ? await readContents(platform.database, missing) : [];
    for (const { key, type, data, attributes } of rows) {
      if (!deletionOf(attributes))
        messages.set(key, new Message(key, platform.eventIds.format(key), type, data, attributes));
    }
    return messages;
  }
}
