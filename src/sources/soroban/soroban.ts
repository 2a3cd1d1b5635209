import type { Core } from '../../delivery/core.js';
import type { Ops } from '../../ops/ops.js';
import type { Projection } from './projection.js';

export class Soroban {
  constructor(
    readonly core: Core,
    readonly ops: Ops,
    readonly projection: Projection | undefined,
  ) {}

  async start(): Promise<void> {}
}
