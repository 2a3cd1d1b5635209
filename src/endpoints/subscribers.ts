import type { Key } from '../common/keys.js';
import { type Endpoint, patternsMatching } from './endpoint.js';

const BYTES_WHEN_EMPTY = 500;

/** One tenant's endpoints, found by the event types that they subscribe to. */
export class Subscribers {
  /** About how much memory it takes. */
  bytes = BYTES_WHEN_EMPTY;
  private readonly endpoints = new Map<Key, Endpoint>();
  /** Built on the first event after a change. */
  private byPattern: Map<string, Endpoint[]> | undefined;

  get(key: Key): Endpoint | undefined {
    return this.endpoints.get(key);
  }

  apply(endpoint: Endpoint): void {
    const isDeleted = endpoint.status === 'deleted';
    this.bytes += (isDeleted ? 0 : endpoint.bytes) - (this.endpoints.get(endpoint.key)?.bytes ?? 0);
    if (isDeleted) this.endpoints.delete(endpoint.key);
    else this.endpoints.set(endpoint.key, endpoint);
    this.byPattern = undefined;
  }

  to(type: string): readonly Endpoint[] {
    this.byPattern ??= this.index();
    const everything = this.byPattern.get('*');
    if (everything && this.byPattern.size === 1) return everything;
    return [...new Set(patternsMatching(type).flatMap((pattern) => this.byPattern?.get(pattern) ?? []))];
  }

  private index(): Map<string, Endpoint[]> {
    const byPattern = new Map<string, Endpoint[]>();
    for (const endpoint of this.endpoints.values()) {
      for (const pattern of new Set(endpoint.settings.event_types)) {
        const listed = byPattern.get(pattern);
        if (listed) listed.push(endpoint);
        else byPattern.set(pattern, [endpoint]);
      }
    }
    return byPattern;
  }
}
