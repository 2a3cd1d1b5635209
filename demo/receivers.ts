import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Webhook } from 'surehook';

export interface Receivers {
  urlOf(name: 'healthy' | 'flaky' | 'dead' | 's3'): string;
  /** Until this is set, the flaky receiver cannot handle refunds at all. */
  isMended: boolean;
  stop(): void;
}

/** Simulated receivers on one loopback port. */
export async function startReceivers(): Promise<Receivers> {
  const failedOnce = new Set<string>();
  let count = 0;

  function answerOf(path: string, id: string, type: string): [status: number, body: string] {
    if (path.endsWith('/dead')) return [503, 'Simulated: this receiver is down.'];
    if (path.endsWith('/healthy')) return [200, 'ok'];
    if (path.includes('/s3/')) return [200, ''];
    if (type === 'order.refunded' && !receivers.isMended) return [500, 'Simulated: a bug in the refund handler.'];
    if (failedOnce.delete(id) || count++ % 3 !== 0) return [200, 'ok'];
    failedOnce.add(id);
    return [502, 'Simulated: a passing fault.'];
  }

  const server = createServer(async (request, response) => {
    // A visitor may open a receiver's URL in the browser.
    const { id = '', type = '' } = (await json(request).catch(() => ({}))) as Partial<Webhook>;
    const [status, text] = answerOf(request.url ?? '', id, type);
    // S3 confirms an object by its tag.
    if (request.method === 'PUT') response.setHeader('etag', '"simulated"');
    setTimeout(() => response.writeHead(status).end(text), 5 + Math.random() * 40);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const receivers: Receivers = {
    urlOf: (name) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/simulated/${name}`,
    isMended: false,
    stop: () => server.close().closeAllConnections(),
  };
  return receivers;
}
