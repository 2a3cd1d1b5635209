import { Client, type Dispatcher } from 'undici';

/** One connection on which requests need not wait for answers, and reach the node in the order that they were made. */
export class Pipeline {
  private client: Client | undefined;

  constructor(private readonly depth: number) {}

  /** A `fetch` that sends these bytes, whatever body it is given. They must be safe to send twice. */
  fetchWith(body: Buffer): typeof fetch {
    return async (url, init) => {
      const { origin, pathname: path } = url as URL;
      this.client ??= new Client(origin, { pipelining: this.depth });
      const options = { ...init, path, body, idempotent: true, blocking: false };
      const answer = await this.client.request(options as Dispatcher.RequestOptions);
      const headers = answer.headers as Record<string, string>;
      return new Response(await answer.body.text(), { status: answer.statusCode, headers });
    };
  }
}
