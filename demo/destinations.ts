// The ways in and out other than a plain publish to a URL.
import { createClient } from 'surehook/client';
import { Svix } from 'svix';
import { TENANT } from './customers.js';
import type { World } from './world.js';

const SCRIPT = `function handler(webhook) {
  const { order, total } = webhook.payload.data;
  webhook.payload = { text: \`Order \${order} came to $\${total}\` };
  return webhook;
}
`;

/** Endpoints' ids. */
export type Destinations = Record<'script' | 'batch' | 'bucket' | 'pull' | 'svix', string>;

export async function addDestinations({ surehook, apiKey, receivers }: World): Promise<Destinations> {
  const url = receivers.urlOf('healthy');
  const register = async (description: string, fields: object): Promise<string> =>
    (await surehook.endpoints.create({ tenant: TENANT, event_types: ['order.created'], description, ...fields })).id;
  const bucket = { type: 's3', bucket: 'orders', region: 'us-east-1', endpoint: receivers.urlOf('s3') };

  const svix = new Svix(apiKey, { serverUrl: surehook.url });
  const app = await svix.application.create({ name: 'Simulated customer from Svix', uid: 'demo-svix' });
  const fromSvix = await svix.endpoint.create(app.id, { url, description: "Made with Svix's SDK" });
  await svix.message.create(app.id, { eventType: 'order.created', payload: { simulated: true, order: 1 } });

  return {
    script: await register('Simulated chat, through a script', { url, transform: SCRIPT }),
    batch: await register('Simulated warehouse, in batches', { url, batch: { max_events: 100, max_wait_ms: 3000 } }),
    bucket: await register('Simulated S3 bucket', {
      destination: { ...bucket, access_key_id: 'SIMULATED', secret_access_key: 'simulated' },
    }),
    pull: await register('Simulated consumer that pulls', { destination: { type: 'pull' } }),
    svix: fromSvix.id,
  };
}

/** Acknowledges what it pulls, until the signal. */
export function consume({ surehook, apiKey }: World, id: string, signal: AbortSignal): Promise<void> {
  // It ends quietly if the visitor deletes the endpoint.
  const ignore = (): void => undefined;
  return createClient({ url: surehook.url, apiKey }).consume(id, ignore, { signal, onError: ignore }).catch(ignore);
}
