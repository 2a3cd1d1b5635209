// Addresses, values and events for the stand-in chain. Values are base64 XDR, as the RPC sends them.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { decode, encode, initSync } from '@stellar/stellar-xdr-json';

initSync(readFileSync(createRequire(import.meta.url).resolve('@stellar/stellar-xdr-json/stellar_xdr_json_bg.wasm')));

export interface ContractEvent {
  contractId: string;
  topic: string[];
  value: string;
  type?: string;
  inSuccessfulContractCall?: boolean;
}

function addressFrom(kind: string, seed: string | number): string {
  const bytes = Buffer.concat([Buffer.from(kind, 'hex'), createHash('sha256').update(String(seed)).digest()]);
  return JSON.parse(decode('ScAddress', bytes.toString('base64')));
}

/** The same seed always gives the same `G…`, `C…` or `B…` address. */
export const account = (seed: string | number) => addressFrom('0000000000000000', seed);
export const contract = (seed: string | number) => addressFrom('00000001', seed);
export const claimableBalance = (seed: string | number) => addressFrom('0000000300000000', seed);

/** From SEP-51 JSON, such as `{u32: 7}`. */
export const scVal = (json: unknown) => encode('ScVal', JSON.stringify(json));
export const symbol = (name: string) => scVal({ symbol: name });
export const address = (strkey: string) => scVal({ address: strkey });
export const i128 = (amount: bigint | number) => scVal({ i128: String(amount) });
/** A value with a tag that no protocol has. */
export const UNKNOWN_VALUE = 'AAAAYw==';

export function isValid(type: 'ScVal' | 'ContractId', text: string) {
  try {
    return Boolean(type === 'ScVal' ? decode(type, text) : encode(type, JSON.stringify(text)));
  } catch {
    return false;
  }
}

export function contractEvent(contractId: string, name: string, addresses: string[] = [], value = i128(1)) {
  return { contractId, topic: [symbol(name), ...addresses.map(address)], value };
}

/** As the built-in asset contract emits it. */
export function transfer(contractId: string, from: string, to: string, amount: bigint | number): ContractEvent {
  const event = contractEvent(contractId, 'transfer', [from, to], i128(amount));
  return { ...event, topic: [...event.topic, scVal({ string: 'native' })] };
}
