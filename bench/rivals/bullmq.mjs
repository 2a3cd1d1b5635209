// BullMQ: one job per delivery, removed when done (so it keeps no history). Needs REDIS_URL.
import { Queue, Worker } from 'bullmq';
import Redis from 'ioredis';
import { send, serve, setting } from './common.mjs';

const connection = () => new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const defaultJobOptions = { attempts: 15, backoff: { type: 'exponential', delay: 5000 }, removeOnComplete: true };
const queue = new Queue('deliveries', { connection: connection(), defaultJobOptions });
const worker = new Worker('deliveries', async (job) => void (await send(job.data)), {
  connection: connection(),
  concurrency: setting('CONCURRENCY', 64),
});
worker.on('error', console.error);
await worker.waitUntilReady();

await serve((deliveries) =>
  deliveries.length === 1
    ? queue.add('send', deliveries[0])
    : queue.addBulk(deliveries.map((data) => ({ name: 'send', data }))),
);
