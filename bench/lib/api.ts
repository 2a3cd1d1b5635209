import type { Client } from './client.js';

/** The little that the load needs of a product's API. */
export interface Api {
  createTenant?(client: Client, tenant: string): Promise<unknown>;
  /** Gives what a receiver verifies with: the secret or the public key. */
  createEndpoint(client: Client, tenant: string, fields: { url: string }): Promise<string>;
  /** `data` is JSON text, and so is `more`: further members of the event, each with its leading comma. */
  event(tenant: string, type: string, data: string, more: string): string;
  publish(client: Client, tenant: string, event: string): Promise<unknown>;
  publishBatch?(client: Client, events: string[]): Promise<unknown>;
}

/** Surehook's own, which the rivals built on queue libraries speak too. */
export const surehookApi: Api = {
  async createEndpoint(client, tenant, fields) {
    type Created = { secret: string; public_key?: string };
    const created = await client.json<Created>('POST', '/webhooks/endpoints', { ...fields, tenant }, 201);
    return created.public_key ?? created.secret;
  },
  event: (tenant, type, data, more) => `{"type":"${type}","tenant":"${tenant}"${more},"data":${data}}`,
  publish: (client, _tenant, event) => client.request('POST', '/events', event, 202),
  publishBatch: (client, events) => client.request('POST', '/events/batch', `{"events":[${events.join()}]}`, 202),
};
