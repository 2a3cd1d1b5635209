import type { Core } from '../delivery/core.js';
import type { Access } from './access.js';

/** What is done to a tenant as a whole. */
export class Tenants {
  constructor(
    readonly core: Core,
    readonly access: Access,
  ) {}
}
