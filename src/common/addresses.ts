import { isIP } from 'node:net';

const BITS: Record<number, number> = { 4: 32, 6: 128 };
const LOOPBACK_FOR: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** A CIDR, or a bare address as the network of that address alone. Nothing if the text is neither. */
export function parseCidr(text: string): { address: string; prefixLength: number } | undefined {
  const [, address = '', prefix] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text.trim()) ?? [];
  // Unlike ipaddr.js, Node refuses octal and short forms, which would allow a network that nobody meant.
  const bits = BITS[isIP(address)];
  if (bits === undefined) return undefined;
  const prefixLength = Number(prefix ?? bits);
  return prefixLength <= bits ? { address, prefixLength } : undefined;
}

export function httpUrl(host: string, port: number): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** Where this machine reaches a server that listens so. Browsers refuse to open 0.0.0.0. */
export function localUrl(host: string, port: number): string {
  return httpUrl(LOOPBACK_FOR[host] ?? host, port);
}
