import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Listening {
  url: string;
  port: number;
  /** Drops its connections too. */
  stop(): Promise<void>;
}

/** Without a port, it takes a free one. */
export async function listenOnLoopback(server: Server, wantedPort = 0): Promise<Listening> {
  await once(server.listen({ port: wantedPort, host: '127.0.0.1', backlog: 4096 }), 'listening');
  const { port } = server.address() as AddressInfo;
  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  return { url: `http://127.0.0.1:${port}`, port, stop };
}
