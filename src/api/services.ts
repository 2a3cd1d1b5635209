import type { Access } from '../auth/access.js';
import type { Tenants } from '../auth/tenants.js';
import type { Bulk } from '../delivery/bulk.js';
import type { Core } from '../delivery/core.js';
import type { Ops } from '../ops/ops.js';
import type { Outbox } from '../sources/outbox/outbox.js';
import type { Prices } from '../sources/prices/prices.js';
import type { Soroban } from '../sources/soroban/soroban.js';

/** All that an operation can call. */
export interface Services extends Core {
  bulk: Bulk;
  access: Access;
  tenants: Tenants;
  ops: Ops;
  outbox: Outbox;
  soroban: Soroban;
  prices: Prices;
  /** Where people reach this node, without a slash at the end. */
  publicUrl: string;
}
