import { Client, type Dispatcher } from 'undici';
import { USER_AGENT } from '../../common/version.js';

/** One connection on which requests need not wait for answers, and reach the node in the order that they were made. */
export class Pipeline {
  private client: Client | undefined;

  constructor(
    private readonly depth: number,
    signal: AbortSignal,
  ) {
    // A request that waits for its connection would not notice its own signal.
    signal.addEventListener('abort', () => void this.client?.destroy());
  }

  /** A `fetch` that sends these bytes, whatever body it is given. They must be safe to send twice. */
  fetchWith(body: Buffer): typeof fetch {
    if (this.depth === 1) return (url, init) => fetch(url, { ...init, body });
    return async (url, init) => {
      const { origin, pathname: path } = url as URL;
      this.client ??= new Client(origin, { pipelining: this.depth });
      const headers = { ...init?.headers, 'user-agent': USER_AGENT };
      const options = { ...init, path, headers, body, idempotent: true, blocking: false };
      const answer = await this.client.request(options as Dispatcher.RequestOptions);
      const head = { status: answer.statusCode, headers: answer.headers as Record<string, string> };
      return new Response(await answer.body.text(), head);
    };
  }
}
