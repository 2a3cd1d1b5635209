import { randomBytes } from 'node:crypto';
import { FINGERPRINT_LENGTH } from '../../common/encryption.js';
import type { Key } from '../../common/keys.js';
import type { Migration } from './migration.js';

/** An API key or a portal token. */
export interface CredentialRow {
  key: Key;
  /** SHA-256 of the token, which is itself never stored. */
  digest: string;
  role: 'admin' | 'publish' | 'read' | 'portal';
  tenant: string | null;
  name: string;
  /** The token's last characters, by which people tell keys apart. */
  hint: string;
  /** Set for portal tokens alone. */
  expires_at: number | null;
  /** The stored key that made this portal token, without which it does not work. */
  issuer: Key | null;
}

export interface AccessTables {
  credentials: CredentialRow;
}

export const access: Migration = {
  name: 'access',
  tables: ['credentials'],
  up: ({ table, index, text, int64 }) => [
    `create table ${table('credentials')} (
      key ${int64} primary key, digest ${text} not null unique, role ${text} not null, tenant ${text},
      name text not null, hint text not null, expires_at ${int64}, issuer ${int64})`,
    index('credentials', 'by_tenant', '(tenant, key)'),
    index('credentials', 'lasting', '(key) where expires_at is null'),
    index('credentials', 'by_expiry', '(expires_at) where expires_at is not null'),
    index('endpoints', 'by_fingerprint', `((substr(secrets, 1, ${FINGERPRINT_LENGTH})))`),
    `insert into ${table('meta')} values ('token_stamp', '${randomBytes(32).toString('hex')}')`,
  ],
  down: ({ table }) => [
    `drop index ${table('endpoints_by_fingerprint')}`,
    `delete from ${table('meta')} where name = 'token_stamp'`,
  ],
};
