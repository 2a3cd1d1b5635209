import type { Core } from './core.js';

/** Changes to many deliveries at once, in steps that survive a restart. */
export class Bulk {
  constructor(readonly core: Core) {}
}
