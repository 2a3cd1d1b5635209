// Adapters for webhook servers that are already running. Neither has a route for publishing a batch.
import { randomBytes } from 'node:crypto';
import type { Api } from '../lib/api.js';
import { UsageError } from '../lib/suite.js';
import type { Target } from '../lib/target.js';

const newSecret = (): string => `whsec_${randomBytes(24).toString('base64')}`;

/** Needs `whitelabel_headers`, which gives its headers the standard names. */
const svix: Api = {
  createTenant: (client, tenant) => client.json('POST', '/app', { name: tenant, uid: tenant }, 201),
  async createEndpoint(client, tenant, { url }) {
    const secret = newSecret();
    await client.json('POST', `/app/${tenant}/endpoint`, { url, secret }, 201);
    return secret;
  },
  event: (_tenant, type, data) => `{"eventType":"${type}","payload":${data}}`,
  // Without `with_content=false` it would send each payload back.
  publish: (client, tenant, event) => client.request('POST', `/app/${tenant}/msg?with_content=false`, event, 202),
};

/** Needs `DESTINATIONS_WEBHOOK_MODE=standard`. */
const outpost: Api = {
  createTenant: (client, tenant) => client.json('PUT', `/tenants/${tenant}`, {}, 201),
  async createEndpoint(client, tenant, { url }) {
    const secret = newSecret();
    const destination = { type: 'webhook', topics: ['*'], config: { url }, credentials: { secret } };
    await client.json('POST', `/tenants/${tenant}/destinations`, destination, 201);
    return secret;
  },
  event: (tenant, type, data) => `{"tenant_id":"${tenant}","topic":"${type}","eligible_for_retry":true,"data":${data}}`,
  publish: (client, _tenant, event) => client.request('POST', '/publish', event, 202),
};

export const PRODUCTS: Record<string, Api> = { svix, outpost };

const variable = (name: string, part: string): string => `BENCH_${name.toUpperCase()}_${part}`;

export function hasAddress(name: string): boolean {
  return Boolean(process.env[variable(name, 'URL')]);
}

export function runningProduct(name: string): Target {
  const variables = [variable(name, 'URL'), variable(name, 'KEY')];
  const [url, key] = variables.map((entry) => process.env[entry]);
  if (!url || !key) throw new UsageError(`Start ${name}, then set ${variables.join(' and ')}.`);
  return { url, key, api: PRODUCTS[name], pids: { nodes: [], databases: [] }, stop: async () => {} };
}
