import { expect, test } from 'vitest';
import { listNodes } from '../../src/storage/node-store.js';
import { startNode } from '../support/node.js';

test('a job that throws does not keep its lease', async () => {
  const { leases, database } = (await startNode('sqlite')).engine.services.platform;
  const job = leases.lead('doomed', () => Promise.reject(new Error('broken')));
  await expect(job.run(new AbortController().signal)).rejects.toThrow('broken');
  expect((await listNodes(database))[0].leases).not.toContain('doomed');
});
