/** A failure to send whose message is already fit for the attempt log. */
export class SendFailure extends Error {
  override readonly name = 'SendFailure';
}

const CLOSED = 'The connection was closed before an answer';
const UNREACHABLE = 'The host is unreachable';
const OUT_OF_FILES = 'This server has run out of file descriptors';
const UNTRUSTED = 'The TLS certificate is not signed by a trusted authority; a private one goes in NODE_EXTRA_CA_CERTS';

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'The connection was refused',
  ECONNRESET: 'The connection was reset before an answer',
  EPIPE: CLOSED,
  UND_ERR_SOCKET: CLOSED,
  ETIMEDOUT: 'The connection timed out',
  EHOSTUNREACH: UNREACHABLE,
  ENETUNREACH: UNREACHABLE,
  EADDRNOTAVAIL: UNREACHABLE,
  EMFILE: OUT_OF_FILES,
  ENFILE: OUT_OF_FILES,
  ENOTFOUND: 'The DNS look-up found no such host',
  CERT_HAS_EXPIRED: 'The TLS certificate has expired',
  CERT_NOT_YET_VALID: 'The TLS certificate is not valid yet',
  ERR_TLS_CERT_ALTNAME_INVALID: 'The TLS certificate is for another host',
  DEPTH_ZERO_SELF_SIGNED_CERT: UNTRUSTED,
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: `${UNTRUSTED}, or its chain is incomplete`,
  ERR_SSL_WRONG_VERSION_NUMBER: 'The TLS handshake failed: the port does not seem to speak HTTPS',
  UND_ERR_INVALID_ARG: 'The path or a header of the request is not valid HTTP',
};

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Built from the error's code alone, because a library's message may quote the URL and the secrets in it. */
export function describeFailure(error: unknown, otherwise = 'The request failed'): string {
  if (error instanceof SendFailure) return error.message;
  const code = codeOf(error);
  return code ? `${CAUSES[code] ?? otherwise} (${code})` : otherwise;
}
