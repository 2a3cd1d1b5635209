// What SQS, Kinesis and S3 share: Signature Version 4, and the names of their errors.
import { createHmac, hash } from 'node:crypto';
import { isoTime } from '../../common/clock.js';
import { USER_AGENT } from '../../common/version.js';
import type { OutboundRequest } from '../http/sender.js';
import type { Blame, Complaint } from './cloud-destination.js';
import type { AwsFields } from './fields.js';

const ALGORITHM = 'AWS4-HMAC-SHA256';
/** A firewall in front of a compatible service may refuse a request without these. */
const UNSIGNED_HEADERS = ['user-agent', USER_AGENT, 'accept', '*/*'];
/** These come as a 400 as often as with a status of their own. */
const THROTTLED = /Throttl|ThroughputExceeded|SlowDown/i;
const UNAUTHORIZED = /AccessDenied|UnrecognizedClient|Signature|InvalidClientTokenId|Authorization|ExpiredToken/;

export function blameAws({ code }: Complaint): Blame | undefined {
  return THROTTLED.test(code) ? 'load' : UNAUTHORIZED.test(code) ? 'credentials' : undefined;
}

export interface AwsCall {
  method: string;
  /** As it is sent, escaped and without a query. */
  path: string;
  /** Named in lower case. All are signed. */
  headers: Record<string, string>;
  body: Buffer;
}

function hmac(key: Buffer | string, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

export class AwsSigner {
  private readonly origin: string;
  private readonly host: string;
  /** A signing key is good for one day. */
  private day = { scope: '', key: Buffer.alloc(0) as Buffer };

  constructor(
    private readonly service: 'sqs' | 'kinesis' | 's3',
    private readonly fields: AwsFields,
    url: string,
  ) {
    ({ origin: this.origin, host: this.host } = new URL(url));
  }

  sign({ method, path, headers, body }: AwsCall, now: number): Omit<OutboundRequest, 'timeoutMs'> {
    const { service, origin, host } = this;
    const { region, access_key_id, secret_access_key } = this.fields;
    const time = isoTime(now).replace(/[-:]|\.\d+/g, '');
    const scope = `${time.slice(0, 8)}/${region}/${service}/aws4_request`;
    if (this.day.scope !== scope)
      this.day = { scope, key: scope.split('/').reduce<Buffer>(hmac, Buffer.from(`AWS4${secret_access_key}`)) };

    const digest = hash('sha256', body);
    const sent = Object.entries({
      ...headers,
      'x-amz-date': time,
      ...(service === 's3' && { 'x-amz-content-sha256': digest }),
    });
    const signed = [...sent, ['host', host] as const].sort(([one], [other]) => (one < other ? -1 : 1));
    const names = signed.map(([name]) => name).join(';');
    const lines = signed.map(([name, value]) => `${name}:${value.trim().replace(/\s+/g, ' ')}\n`).join('');
    // All but S3 escape the path once more.
    const signedPath = service === 's3' ? path : path.replaceAll('%', '%25');
    const canonical = [method, signedPath, '', lines, names, digest].join('\n');
    const signature = hmac(this.day.key, [ALGORITHM, time, scope, hash('sha256', canonical)].join('\n')).toString(
      'hex',
    );
    const authorization = `${ALGORITHM} Credential=${access_key_id}/${scope}, SignedHeaders=${names}, Signature=${signature}`;
    return {
      origin,
      method,
      path,
      headers: [...sent.flat(), ...UNSIGNED_HEADERS, 'authorization', authorization],
      body,
    };
  }
}
