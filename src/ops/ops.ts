import type { Broadcast } from '../cluster/broadcast.js';
import type { Core } from '../delivery/core.js';
import type { FeatureProbe } from './feature-probe.js';

/** Health, metrics, retention and the other things that keep a node easy to run. */
export class Ops {
  constructor(
    readonly core: Core,
    readonly broadcast: Broadcast,
  ) {}

  async start(): Promise<void> {}

  /** Lets a source add to the health report and the metrics. */
  watch(_probe: FeatureProbe): void {}

  async health(): Promise<{ status: 'ok' | 'degraded' | 'unhealthy' }> {
    return { status: this.core.platform.membership.isSound ? 'ok' : 'unhealthy' };
  }

  async metrics(): Promise<{ contentType: string; text: string }> {
    return { contentType: 'text/plain', text: '' };
  }
}
