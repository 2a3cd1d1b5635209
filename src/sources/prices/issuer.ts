const BASE32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';

function crc16(bytes: Buffer): number {
  let crc = 0;
  for (const byte of bytes) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc;
}

/** Why this is not the address of a Stellar account. A secret key pasted by mistake is never repeated. */
export function issuerProblem(address: string): string | null {
  if (!/^G[A-D][A-Z2-7]{54}$/.test(address)) return 'must be a Stellar account address: 56 characters, starting with G';
  const value = [...address].reduce((sum, digit) => sum * 32n + BigInt(BASE32.indexOf(digit)), 0n);
  const bytes = Buffer.from(value.toString(16), 'hex');
  const isIntact = crc16(bytes.subarray(0, 33)) === bytes.readUInt16LE(33);
  return isIntact ? null : `${address} has a wrong checksum. Copy the address again.`;
}
