import { parseId } from '../../src/common/keys.js';
import type { Api, Json } from '../support/api.js';

const QUICK = { base_ms: 10, max_delay_ms: 10 };
export const receiptsOf = (messages: Json[]) => messages.map(({ receipt }) => receipt);
export const idsOf = (messages: Json[]) => messages.map(({ headers }) => headers['webhook-id']);

export async function pullEndpoint(node: Api, tenant: string, fields: object = {}) {
  const endpoint = await node.createEndpoint({ tenant, destination: { type: 'pull' }, retry: QUICK, ...fields });
  const path = `/webhooks/endpoints/${endpoint.id}`;
  const at = (other: Api) => {
    const consumer = other.as(endpoint.pull_token);
    return {
      consumer,
      pull: async (ask: object = {}): Promise<Json[]> => (await consumer.post(`${path}/pull`, ask)).data,
      ack: (done: Json[], failed: Json[] = []) =>
        consumer.post(`${path}/ack`, { receipts: receiptsOf(done), failed: receiptsOf(failed) }),
    };
  };
  return {
    ...at(node),
    at,
    endpoint,
    key: parseId('ep', endpoint.id) as string,
    path,
    publish: (count = 1, more = (_: number) => ({})) => node.publishMany(count, (n) => ({ tenant, ...more(n) })),
    deliveries: (status: string, count: number) => node.waitForDeliveries(`tenant=${tenant}&status=${status}`, count),
  };
}

export const desksOf = (node: Json) => node.engine.services.pulls.desks;
export const pollsAt = (node: Json) => [...desksOf(node).values()].reduce((sum, desk) => sum + desk.polls.size, 0);
