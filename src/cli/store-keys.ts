import { join } from 'node:path';
import type { Cipher } from '../common/encryption.js';
import { cipherOf, KEY_FILES, readKeyFile, type Settings } from '../common/settings/settings.js';
import { FEATURE_SEALED_COLUMNS } from '../features/index.js';
import type { Session } from '../storage/sql/database.js';
import { fingerprintsIn, presentIn, withCoreColumns } from '../storage/upkeep/sealed-store.js';
import { Failure } from './failure.js';

/** The key that a node with these settings would use, as text. Never generates one. */
export function existingKey(settings: Settings, name: keyof typeof KEY_FILES): string | undefined {
  return settings[name]?.toString() ?? (settings.databaseUrl ? undefined : readKeyFile(settings.dataDir, name));
}

/** Throws unless the encryption key opens every secret in the store. A store without secrets needs none. */
export async function provenCipher(settings: Settings, store: Session): Promise<Cipher | undefined> {
  const cipher = existingKey(settings, 'encryptionKey') === undefined ? undefined : cipherOf(settings);
  for (const column of await presentIn(store, withCoreColumns(FEATURE_SEALED_COLUMNS))) {
    if ((await fingerprintsIn(store, column)).every((fingerprint) => cipher?.hasKey(fingerprint))) continue;
    const file = join(settings.dataDir, KEY_FILES.encryptionKey);
    const where = settings.databaseUrl ? '' : `, or restore ${file}`;
    throw new Failure(`No key here opens the stored secrets. Set SUREHOOK_ENCRYPTION_KEY as the node has it${where}.`);
  }
  return cipher;
}
