import { createHash, randomUUID, timingSafeEqual } from 'node:crypto';
import type { Platform } from '../cluster/platform.js';
import { type Caller, OPERATOR } from './caller.js';

/** Tells who a bearer token belongs to. */
export class Access {
  private readonly adminDigest: Buffer;

  constructor(
    readonly platform: Platform,
    adminKey: string | undefined,
  ) {
    this.adminDigest = digestOf(adminKey ?? randomUUID());
  }

  async start(): Promise<void> {}

  /** Every publish comes through here, so a token that is known already is answered without a promise. */
  authenticate(token: string): Caller | undefined | Promise<Caller | undefined> {
    return timingSafeEqual(digestOf(token), this.adminDigest) ? OPERATOR : undefined;
  }
}

function digestOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
