import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import type { Server } from 'node:http';
import { createServer } from 'node:net';

const HOST = '127.0.0.1';
/** Above the ports that browsers refuse, and below those that a system gives to sockets that name none. */
const [FIRST_PORT, PAST_LAST_PORT] = [10_240, 32_768];
const BLOCK_SIZE = 32;

export interface Listening {
  url: string;
  port: number;
  /** Drops its connections too. */
  stop(): Promise<void>;
}

const succeeds = (event: Promise<unknown>): Promise<boolean> => event.then(Boolean, () => false);

/** A block of ports is this process's while it holds the UDP port of the block's first number. */
async function* reservePorts(): AsyncGenerator<number, never> {
  for (let first = FIRST_PORT; first < PAST_LAST_PORT; first += BLOCK_SIZE) {
    const claim = createSocket('udp4').unref();
    if (!(await succeeds(once(claim.bind(first, HOST), 'listening')))) {
      claim.close();
      continue;
    }
    for (let port = first; port < first + BLOCK_SIZE; port++) {
      const probe = createServer();
      if (!(await succeeds(once(probe.listen(port, HOST), 'listening')))) continue;
      await once(probe.close(), 'close');
      yield port;
    }
  }
  throw new Error(`Every port from ${FIRST_PORT} to ${PAST_LAST_PORT - 1} has been used`);
}
const reserved = reservePorts();

/** No other test gets it, nor does an outgoing connection. So it stays free while its server starts or is stopped. */
export async function freePort(): Promise<number> {
  return (await reserved.next()).value;
}

/** Without a port, it takes a free one. */
export async function listenOnLoopback(server: Server, wantedPort?: number): Promise<Listening> {
  const port = wantedPort ?? (await freePort());
  await once(server.listen({ port, host: HOST, backlog: 4096 }), 'listening');
  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  return { url: `http://${HOST}:${port}`, port, stop };
}
