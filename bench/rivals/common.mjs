// What every rival shares: the three routes, and the signed send. Endpoints live in memory,
// and nothing is validated or filtered, which favours the rivals over a real product.
import { createHmac, randomBytes } from 'node:crypto';
import Fastify from 'fastify';
import { Agent } from 'undici';

export const endpoints = new Map();
export const setting = (name, fallback) => Number(process.env[name] ?? fallback);

const node = randomBytes(4).toString('hex');
let counter = 0;
export const newId = (prefix) =>
  `${prefix}_${Date.now().toString(36)}${(counter++).toString(36).padStart(9, '0')}${node}`;

const agent = new Agent({ headersTimeout: 15_000, bodyTimeout: 15_000, keepAliveTimeout: 30_000 });

/** Sends one delivery. Gives the status on 2xx and throws otherwise. */
export async function send({ endpointId, eventId, body }) {
  const { origin, path, key } = endpoints.get(endpointId);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const mac = createHmac('sha256', key).update(`${eventId}.${timestamp}.`).update(body).digest('base64');
  const headers = {
    'content-type': 'application/json',
    'webhook-id': eventId,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${mac}`,
  };
  const response = await agent.request({ origin, path, method: 'POST', headers, body });
  await response.body.dump();
  if (response.statusCode >= 300) throw new Error(`status ${response.statusCode}`);
  return response.statusCode;
}

/** Serves the API. `store(deliveries)` must resolve only once they are safe. */
export async function serve(store) {
  const byTenant = new Map();
  const app = Fastify({ bodyLimit: 8 << 20 });
  app.addHook('onRequest', (request, reply, done) => {
    if (request.headers.authorization === `Bearer ${process.env.API_KEY}`) done();
    else reply.code(401).send({ error: { code: 'unauthorized' } });
  });

  async function publish(inputs) {
    const deliveries = [];
    const timestamp = new Date().toISOString();
    const events = inputs.map(({ type, tenant = 'default', data }) => {
      const id = newId('evt');
      const body = JSON.stringify({ id, type, timestamp, data });
      const targets = byTenant.get(tenant) ?? [];
      for (const endpointId of targets) deliveries.push({ endpointId, eventId: id, body });
      return { id, count: targets.length };
    });
    await store(deliveries);
    return events.map(({ id, count }) => ({ id, deliveries: count, duplicate: false }));
  }

  app.post('/api/v1/webhooks/endpoints', async ({ body: { url, tenant = 'default' } }, reply) => {
    const { origin, pathname } = new URL(url);
    const endpoint = { id: newId('ep'), tenant, origin, path: pathname, key: randomBytes(32) };
    endpoints.set(endpoint.id, endpoint);
    byTenant.set(tenant, [...(byTenant.get(tenant) ?? []), endpoint.id]);
    reply.code(201);
    return { id: endpoint.id, secret: `whsec_${endpoint.key.toString('base64')}` };
  });
  app.post('/api/v1/events', async (request, reply) => {
    reply.code(202);
    return (await publish([request.body]))[0];
  });
  app.post('/api/v1/events/batch', async (request, reply) => {
    reply.code(202);
    return { data: await publish(request.body.events) };
  });
  console.log('listening on', await app.listen({ host: '127.0.0.1', port: setting('PORT', 0) }));
}
