import type { Cipher } from '../common/encryption.js';
import { VERSION } from '../common/version.js';
import type { Endpoint } from '../endpoints/endpoint.js';
import type { Message } from '../events/message.js';
import { chatMessage, chatPath } from '../outbound/chat-formats.js';
import type { OutboundRequest } from '../outbound/sender.js';
import { createSigner, type Signer } from '../outbound/signing.js';

const FIXED_HEADERS = ['content-type', 'application/json', 'user-agent', `Surehook/${VERSION}`];

/** An endpoint with its secrets opened and its keys prepared, ready to make requests. */
export class Target {
  readonly url: string;
  private readonly origin: string;
  private readonly path: string;
  private readonly headers: string[];
  private readonly sign: Signer;
  private readonly overlap: { sign: Signer; until: number } | null;

  constructor(
    readonly endpoint: Endpoint,
    cipher: Cipher,
  ) {
    const { format, signing } = endpoint.settings;
    const { url, basicAuth, headers, secret, previous } = endpoint.openSecrets(cipher);
    const { origin, pathname, search } = new URL(url);
    this.url = url;
    this.origin = origin;
    this.path = format === 'json' ? pathname + search : chatPath(format, pathname + search);
    const own = [...Object.entries(headers).flat(), ...(basicAuth ? ['authorization', basicAuth] : [])];
    this.headers = own.length > 0 ? [...FIXED_HEADERS, ...own] : FIXED_HEADERS;
    this.sign = createSigner(signing, secret);
    this.overlap = previous && { sign: createSigner(signing, secret, previous.secret), until: previous.until };
  }

  request(message: Message, now: number): OutboundRequest {
    const { format, timeout_ms } = this.endpoint.settings;
    const body = format === 'json' ? message.body : chatMessage(format, message);
    const timestamp = String(Math.floor(now / 1000));
    const headers = [...this.headers, 'webhook-id', message.id, 'webhook-timestamp', timestamp];
    const sign = this.overlap && now < this.overlap.until ? this.overlap.sign : this.sign;
    sign(headers, message.id, timestamp, body);
    return { origin: this.origin, path: this.path, headers, body, timeoutMs: timeout_ms };
  }
}
