import type { Key } from '../common/keys.js';
import { type Endpoint, patternsMatching } from './endpoint.js';

/** One tenant's endpoints, found by the event types that they subscribe to. */
export class Subscribers {
  private readonly endpoints = new Map<Key, Endpoint>();
  /** Built on the first event after a change. */
  private byPattern: Map<string, Endpoint[]> | undefined;

  get size(): number {
    return this.endpoints.size;
  }

  get(key: Key): Endpoint | undefined {
    return this.endpoints.get(key);
  }

  apply(endpoint: Endpoint): void {
    if (endpoint.status === 'deleted') this.endpoints.delete(endpoint.key);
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
