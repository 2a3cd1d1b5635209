import type { Command } from 'commander';
import type { Fields } from '../context.js';
import { fileText } from '../flags.js';
import { readSecret } from './destination-flags.js';

const GROUPS = { auth: 'oauth_', tls: 'tls_' };

export function withCredentialFlags(command: Command): Command {
  return command
    .option('--oauth-token-url <url>', 'get OAuth 2 tokens here, with client credentials')
    .option('--oauth-client-id <id>', "the client's id")
    .option('--oauth-client-secret <secret>', "the client's secret, or @file or @- to read it")
    .option('--oauth-scope <scopes>', 'separated by spaces')
    .option('--oauth-audience <audience>', 'for providers that ask which API the token is for')
    .option('--tls-cert <file>', 'a client certificate, as PEM', fileText)
    .option('--tls-key <file>', 'its private key, unless that file has both', fileText)
    .option('--tls-ca <file>', "the authority that signed the receiver's certificate", fileText);
}

/** Nests those flags. The API replaces `auth` and `tls` whole, so what no flag names is read from the endpoint. */
export async function nestCredentials(fields: Fields, readEndpoint?: () => Promise<Fields>): Promise<Fields> {
  const secret = fields.oauth_client_secret as string | undefined;
  let nested = secret ? { ...fields, oauth_client_secret: readSecret('--oauth-client-secret', secret) } : fields;
  for (const [group, prefix] of Object.entries(GROUPS)) {
    const entries = Object.entries(nested);
    const given = entries.filter(([name]) => name.startsWith(prefix));
    if (given.length === 0) continue;
    const stored = nested[group] === null ? null : (await readEndpoint?.())?.[group];
    const named = Object.fromEntries(given.map(([name, value]) => [name.slice(prefix.length), value]));
    nested = Object.fromEntries(entries.filter((entry) => !given.includes(entry)));
    nested[group] = { ...(group === 'auth' && { type: 'oauth2' }), ...stored, ...named };
  }
  return nested;
}
