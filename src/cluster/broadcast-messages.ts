import type { Key } from '../common/keys.js';
import type { Hint, Topic } from './hints.js';

/** A notification holds under 8,000 bytes. */
const KEYS_PER_MESSAGE = 350;
/** Anyone who can reach the database or Redis can send a message, so only a well-formed one is believed. */
const MESSAGE = /^(\w+) (\w+)((?: [0-4]\d{18})*)$/;

export interface Message extends Hint {
  sender: string;
}

export function formatMessage({ sender, topic, keys }: Message): string {
  return [sender, topic, ...keys].join(' ');
}

export function parseMessage(text: string): Message | undefined {
  const [, sender, topic, keys = ''] = MESSAGE.exec(text) ?? [];
  return sender === undefined ? undefined : { sender, topic: topic as Topic, keys: keys.split(' ').slice(1) };
}

/** Hints that wait to be sent. Those of one topic merge, so a slow link makes fewer messages and no backlog. */
export class PendingHints {
  private readonly topics = new Map<Topic, Set<Key>>();

  add({ topic, keys }: Hint): void {
    const pending = this.topics.get(topic) ?? new Set();
    for (const key of keys) pending.add(key);
    this.topics.set(topic, pending);
  }

  /** As much as fits in one message. Topics take turns. */
  take(): Hint | undefined {
    const [[topic, pending] = []] = this.topics;
    if (!topic || !pending) return undefined;
    const keys: Key[] = [];
    for (const key of pending) {
      pending.delete(key);
      if (keys.push(key) === KEYS_PER_MESSAGE) break;
    }
    this.topics.delete(topic);
    if (pending.size > 0) this.topics.set(topic, pending);
    return { topic, keys };
  }
}
