// graphile-worker: one job per delivery, deleted when done (so it keeps no history). Needs DATABASE_URL.
import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import pg from 'pg';
import { send, serve, setting } from './common.mjs';

const pool = () =>
  new pg.Pool({ connectionString: process.env.DATABASE_URL, max: setting('POOL', 8) })
    .on('error', console.error)
    .on('connect', (client) => client.on('error', console.error));
const runner = await run({
  pgPool: pool(),
  noHandleSignals: true,
  logger: new Logger(() => (level, message) => level === 'error' && console.error(message)),
  taskList: { send: async (delivery) => void (await send(delivery)) },
  preset: {
    worker: {
      concurrentJobs: setting('CONCURRENCY', 32),
      localQueue: { size: setting('LOCAL_QUEUE', 500) },
      completeJobBatchDelay: setting('COMPLETE_DELAY', 10),
      failJobBatchDelay: 10,
    },
  },
});

// Publishing has its own pool, so that fetching and completing never queue behind it.
const utils = await makeWorkerUtils({ pgPool: pool() });
runner.promise.catch(console.error);

const add = (deliveries) =>
  deliveries.length === 1
    ? utils.addJob('send', deliveries[0], { maxAttempts: 15 })
    : utils.addJobs(deliveries.map((payload) => ({ identifier: 'send', payload, maxAttempts: 15 })));

// GROUP=1 adds a hand-written group commit: publishes that wait during one addJobs share the next.
let previous = Promise.resolve();
let group;
function addGrouped(deliveries) {
  if (!group) {
    const list = [];
    const flush = () => {
      group = null;
      return add(list);
    };
    previous = previous.then(flush, flush);
    group = { list, done: previous };
  }
  group.list.push(...deliveries);
  return group.done;
}

await serve(setting('GROUP', 0) ? addGrouped : add);
