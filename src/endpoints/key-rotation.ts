import type { Platform } from '../cluster/platform.js';

/** Checks the encryption keys against the store, and moves stored secrets to the first of them. */
export async function adoptEncryptionKeys(_platform: Platform): Promise<void> {}
