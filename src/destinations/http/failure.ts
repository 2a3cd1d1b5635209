import { closeSync, openSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { devNull } from 'node:os';
import { type FailureCode, type FailureValues, failureText } from '../failure-codes.js';

const OWN_FAILURES = new Set<FailureCode | undefined>([
  'out_of_files',
  'out_of_memory',
  'out_of_ports',
  'broker_no_room',
  'aborted',
]);

/** A failure to send whose message is already fit for the attempt log. */
export class SendFailure extends Error {
  override readonly name = 'SendFailure';

  constructor(
    readonly kind: FailureCode,
    values?: FailureValues,
  ) {
    super(failureText(kind, values));
  }
}

const KINDS: Record<string, FailureCode> = {
  ECONNREFUSED: 'connection_refused',
  ECONNRESET: 'connection_reset',
  EPIPE: 'connection_closed',
  ETIMEDOUT: 'connection_timed_out',
  EHOSTUNREACH: 'host_unreachable',
  ENETUNREACH: 'host_unreachable',
  EMFILE: 'out_of_files',
  ENFILE: 'out_of_files',
  ENOMEM: 'out_of_memory',
  ENOBUFS: 'out_of_memory',
  EAI_MEMORY: 'out_of_memory',
  ERR_SSL_MALLOC_FAILURE: 'out_of_memory',
  EADDRNOTAVAIL: 'out_of_ports',
  EADDRINUSE: 'out_of_ports',
  EAGAIN: 'out_of_ports',
  ENOTFOUND: 'host_not_found',
  CERT_HAS_EXPIRED: 'tls_expired',
  CERT_NOT_YET_VALID: 'tls_not_yet_valid',
  ERR_TLS_CERT_ALTNAME_INVALID: 'tls_wrong_host',
  DEPTH_ZERO_SELF_SIGNED_CERT: 'tls_untrusted',
  SELF_SIGNED_CERT_IN_CHAIN: 'tls_untrusted',
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: 'tls_untrusted',
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: 'tls_incomplete_chain',
  ERR_SSL_WRONG_VERSION_NUMBER: 'tls_not_spoken',
  ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED: 'tls_client_certificate',
  ERR_SSL_SSLV3_ALERT_BAD_CERTIFICATE: 'tls_client_certificate',
  'ERR_SSL_SSL/TLS_ALERT_BAD_CERTIFICATE': 'tls_client_certificate',
};

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Built from the error's code alone, because a library's message may quote the URL and the secrets in it. */
export function failureOf(error: unknown, otherwise: FailureCode = 'request_failed'): SendFailure {
  if (error instanceof SendFailure) return error;
  if (error instanceof AggregateError) return failureOf(error.errors.find(isOwnFailure) ?? error.errors[0], otherwise);
  return new SendFailure(kindOf(error) ?? otherwise, { cause: codeOf(error) ?? '' });
}

/** Whether this node is at fault, so that the error says nothing about the receiver. */
export function isOwnFailure(error: unknown): boolean {
  return error instanceof AggregateError ? error.errors.some(isOwnFailure) : OWN_FAILURES.has(kindOf(error));
}

/** For work that hides this cause: a resolver that cannot open a socket reports that its server refused. */
export function throwIfOutOfFiles(): void {
  try {
    closeSync(openSync(devNull, 'r'));
  } catch (error) {
    if (isOwnFailure(error)) throw error;
  }
}

function kindOf(error: unknown): FailureCode | undefined {
  if (error instanceof SendFailure) return error.kind;
  const code = codeOf(error) ?? '';
  // A host without IPv6 says this of every IPv6 address, and waiting would not help.
  if (code === 'EADDRNOTAVAIL' && isIPv6((error as { address?: string }).address ?? '')) return 'host_unreachable';
  return KINDS[code];
}
