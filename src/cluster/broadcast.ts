import type { Platform } from './platform.js';

/** Carries hints between the nodes of a cluster. */
export class Broadcast {
  constructor(readonly platform: Platform) {}

  async start(): Promise<void> {}

  get redisStatus(): 'ok' | 'down' | 'not_configured' {
    return 'not_configured';
  }
}
