// Compiled against the installed package, never run. Each expected error shows that a type is not `any`.
import type { IncomingMessage } from 'node:http';
import { createSurehook, type Delivery, type Projection, RawJson } from 'surehook';
import { type Client, createClient, verify } from 'surehook/client';

declare const request: IncomingMessage;
declare const projection: Projection;
declare const tx: { query(text: string, values?: unknown[]): Promise<unknown> };

const surehook = await createSurehook({ dataDir: 'data', allowNetworks: ['10.0.0.0/8'], port: 0, projection });
const client: Client = createClient({ apiKey: 'key' });

const { id, secret } = await surehook.endpoints.create({ url: 'https://example.com', retry: { max_attempts: 5 } });
await surehook.publish({ type: 'a', data: new RawJson('1.10') }, { tx });
await client.events.publishBatch({ events: [{ type: 'a', data: null }, new RawJson('{}')] }, { idempotencyKey: 'k' });
for await (const delivery of client.endpoints.deliveries(id, { status: 'pending' })) delivery satisfies Delivery;
(await surehook.dlq.list()).next_cursor satisfies string | null;
verify<{ order: number }>(Buffer.from(''), request.headers, secret).data.order satisfies number;
for (const { data } of verify<number>('', request.headers, secret, { batch: true })) data satisfies number;
verify('', new Headers(), [secret], { hex: { header: 'x-signature' } });

// @ts-expect-error
await createSurehook({ allowNetworks: 8 });
// @ts-expect-error
await surehook.publish({ data: 1 });
// @ts-expect-error
await client.publish({ type: 'a', data: 1 }, { tx });
// @ts-expect-error
await client.endpoints.update(id, { status: 'asleep' });
// @ts-expect-error
(await surehook.endpoints.get(id)).secret;
