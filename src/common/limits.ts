export const KIB = 1024;
export const MIB = 1024 * KIB;

export const MAX_EVENT_BYTES = MIB;
export const MAX_EVENT_DEPTH = 256;
export const MAX_BATCH_EVENTS = 1000;
export const MAX_BATCH_BYTES = 8 * MIB;
/** One publish commits whole, so this bounds the longest commit. */
export const MAX_DELIVERIES_PER_PUBLISH = 200_000;
/** Of a tenant, a type, an idempotency key or an ordering key, in characters. */
export const MAX_NAME_LENGTH = 255;
/** Of an event or an endpoint. */
export const MAX_CHANNELS = 10;
/** Of the types and prefixes that one endpoint subscribes to. */
export const MAX_SUBSCRIPTIONS = 500;
/** Of an OpenAPI document that is imported. */
export const MAX_DOCUMENT_BYTES = 32 * MIB;
/** Of a request that is not a publish. */
export const MAX_BODY_BYTES = 256 * KIB;
/** Up to this, a body costs too little to be worth refusing or putting off unread. */
export const SMALL_BODY_BYTES = 64 * KIB;
export const MAX_PORTAL_ENDPOINTS = 100;
/** Of a tenant's filters and event types, for a portal token. Each endpoint has `USUAL_SETTINGS_BYTES` besides. */
export const MAX_PORTAL_SETTINGS_BYTES = 2 * MIB;
export const USUAL_SETTINGS_BYTES = 4 * KIB;

/** All of a stream, or nothing as soon as it proves longer than `maxBytes`. */
export async function readAtMost(
  stream: AsyncIterable<Uint8Array> | Uint8Array[],
  maxBytes: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
