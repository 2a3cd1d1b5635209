import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';

const ALGORITHM = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Sealed text is `<key fingerprint>.<nonce, ciphertext and tag in base64>`. */
export const FINGERPRINT_LENGTH = 8;

function fingerprintOf(key: Buffer): string {
  return createHash('sha256').update(key).digest('hex').slice(0, FINGERPRINT_LENGTH);
}

/** Seals with the first of its keys and opens with any. */
export class Cipher {
  readonly fingerprint: string;
  private readonly keys: Map<string, Buffer>;

  constructor(keys: [Buffer, ...Buffer[]]) {
    this.keys = new Map(keys.map((key) => [fingerprintOf(key), key]));
    this.fingerprint = fingerprintOf(keys[0]);
  }

  hasKey(fingerprint: string): boolean {
    return this.keys.has(fingerprint);
  }

  seal(text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.key(this.fingerprint), nonce);
    const sealed = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return `${this.fingerprint}.${sealed.toString('base64')}`;
  }

  open(sealed: string): string {
    const bytes = Buffer.from(sealed.slice(FINGERPRINT_LENGTH + 1), 'base64');
    const key = this.key(sealed.slice(0, FINGERPRINT_LENGTH));
    const decipher = createDecipheriv(ALGORITHM, key, bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  }

  private key(fingerprint: string): Buffer {
    const key = this.keys.get(fingerprint);
    if (!key) throw new Error('A stored secret was encrypted with a key that is not in SUREHOOK_ENCRYPTION_KEY');
    return key;
  }
}
