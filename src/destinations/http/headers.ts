import { type Problem, problem } from '../../common/errors.js';

const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const PRINTABLE_ASCII = /^[\t\x20-\x7e]*$/;
const FIELD_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
const MAX_NAME_LENGTH = 255;
const NAME_RULE = `a header name must be 1 to ${MAX_NAME_LENGTH} letters, digits or characters such as - and _, with no space or colon.`;
/** Common servers refuse a longer header line. */
const MAX_VALUE_LENGTH = 8000;

const OURS = new Set([
  'content-type',
  'content-length',
  'host',
  'user-agent',
  'webhook-id',
  'webhook-timestamp',
  'webhook-signature',
]);

/** These describe the connection or the body's encoding, which are not the endpoint's to choose. */
const TRANSPORT = new Set([
  'connection',
  'content-encoding',
  'expect',
  'http2-settings',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

/** Why a custom header cannot be saved, or null if it can always be sent. Never quotes the value: it may be a secret. */
export function headerProblem(name: string, value: string): Problem | null {
  if (name.length > MAX_NAME_LENGTH || !TOKEN.test(name)) return problem('invalid_header_name', NAME_RULE);
  const reserved = (why: string): Problem => problem('reserved_header', `${name} ${why}`, { name });
  if (OURS.has(name.toLowerCase())) return reserved('is set by Surehook and cannot be replaced. Use another name.');
  if (TRANSPORT.has(name.toLowerCase()))
    return reserved('controls how the request travels and cannot be set. Remove it.');
  const mustBe = `the value of ${name} must be`;
  if (value.length > MAX_VALUE_LENGTH)
    return problem('too_long', `${mustBe} at most ${MAX_VALUE_LENGTH} characters.`, { max: MAX_VALUE_LENGTH });
  if (PRINTABLE_ASCII.test(value)) return null;
  const message = `${mustBe} printable ASCII on one line. Encode other text, for example as base64.`;
  return problem('invalid_header_value', message);
}

/** A flat list of names and values as they are sent, or null if one of them could pass for more than itself. */
export function headerLines(headers: string[]): string | null {
  let lines = '';
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] as string;
    const value = headers[at + 1] as string;
    if (!TOKEN.test(name) || !FIELD_VALUE.test(value)) return null;
    lines += `${name}: ${value}\r\n`;
  }
  return lines;
}
