import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

/** A value as SEP-51 JSON: a name, or an object whose one key is its type. */
export type ScVal = string | { [type: string]: unknown };

export interface Xdr {
  /** Throws if the library cannot read it. */
  decode(base64: string): ScVal;
  /** Checks the checksum too. */
  isStrkey(type: 'ContractId' | 'ScAddress', text: string): boolean;
}

/** Megabytes of WebAssembly, which a node without sources never loads. */
export async function loadXdr(): Promise<Xdr> {
  const library = await import('@stellar/stellar-xdr-json');
  const file = createRequire(import.meta.url).resolve('@stellar/stellar-xdr-json/stellar_xdr_json_bg.wasm');
  library.initSync(await readFile(file));
  return {
    decode: (base64) => JSON.parse(library.decode('ScVal', base64)),
    isStrkey(type, text) {
      try {
        return library.encode(type, JSON.stringify(text)) !== '';
      } catch {
        return false;
      }
    },
  };
}

export function typeOf(value: ScVal): string {
  return typeof value === 'string' ? value : (Object.keys(value)[0] as string);
}
