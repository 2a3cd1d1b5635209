import type { Core } from '../../delivery/core.js';
import type { Ops } from '../../ops/ops.js';

export class Prices {
  constructor(
    readonly core: Core,
    readonly ops: Ops,
  ) {}

  async start(): Promise<void> {}
}
