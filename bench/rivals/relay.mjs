// No storage at all: the ceiling for fastify + undici on this machine.
import { send, serve, setting } from './common.mjs';

let free = setting('CONCURRENCY', 64);
let incoming = [];
let outgoing = [];

async function work() {
  free--;
  while (outgoing.length || incoming.length) {
    if (!outgoing.length) [outgoing, incoming] = [incoming.reverse(), []];
    await send(outgoing.pop()).catch(console.error);
  }
  free++;
}

await serve((deliveries) => {
  for (const delivery of deliveries) {
    incoming.push(delivery);
    if (free > 0) void work();
  }
});
