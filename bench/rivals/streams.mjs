// The usual design: a PostgreSQL log row per delivery, then XADD to a Redis Stream; a consumer
// group worker sends, UPDATEs the row and XACKs. Needs DATABASE_URL and REDIS_URL.
import Redis from 'ioredis';
import pg from 'pg';
import { newId, send, serve, setting } from './common.mjs';

const pool = () => new pg.Pool({ connectionString: process.env.DATABASE_URL, max: setting('POOL', 8) });
const [apiPool, workerPool] = [pool(), pool()];
const redis = new Redis(process.env.REDIS_URL, { enableAutoPipelining: true });
const reader = new Redis(process.env.REDIS_URL);
await apiPool.query(`
  CREATE TABLE delivery_log (
    id text PRIMARY KEY, endpoint_id text NOT NULL, event_id text NOT NULL, payload text NOT NULL,
    status text NOT NULL DEFAULT 'pending', attempts int NOT NULL DEFAULT 0, response_code int,
    created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz);
  CREATE INDEX ON delivery_log (endpoint_id, created_at)`);
await redis.xgroup('CREATE', 'deliveries', 'workers', '$', 'MKSTREAM');

async function handle([entryId, [, json]]) {
  const delivery = JSON.parse(json);
  const code = await send(delivery).catch(() => null);
  await workerPool.query({
    name: 'settle',
    text: 'UPDATE delivery_log SET status = $2, response_code = $3, attempts = attempts + 1, updated_at = now() WHERE id = $1',
    values: [delivery.id, code ? 'delivered' : 'failed', code],
  });
  await redis.xack('deliveries', 'workers', entryId);
}

async function consume() {
  let free = setting('CONCURRENCY', 64);
  let wake;
  for (;;) {
    if (free === 0) await new Promise((resolve) => (wake = resolve));
    const streams = await reader.xreadgroup(
      'GROUP',
      'workers',
      'one',
      'COUNT',
      free,
      'BLOCK',
      1000,
      'STREAMS',
      'deliveries',
      '>',
    );
    for (const entry of streams?.[0][1] ?? []) {
      free--;
      handle(entry)
        .catch(console.error)
        .finally(() => {
          free++;
          wake?.();
        });
    }
  }
}
void consume();

await serve(async (deliveries) => {
  const rows = deliveries.map((delivery) => ({ id: newId('dlv'), ...delivery }));
  if (!rows.length) return;
  await apiPool.query({
    name: `log-${rows.length}`,
    text: `INSERT INTO delivery_log (id, endpoint_id, event_id, payload) VALUES ${rows.map((_, i) => `($${4 * i + 1},$${4 * i + 2},$${4 * i + 3},$${4 * i + 4})`)}`,
    values: rows.flatMap((row) => [row.id, row.endpointId, row.eventId, row.body]),
  });
  await Promise.all(
    rows.map((row) => redis.xadd('deliveries', 'MAXLEN', '~', 100_000, '*', 'job', JSON.stringify(row))),
  );
});
