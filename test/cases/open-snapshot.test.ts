// PostgreSQL's side of this is in test/cluster/connections.test.ts.
import { expect, test } from 'vitest';
import { readStoreFile } from '../../src/storage/sqlite/store-file.js';
import { idsAt, waitUntilNothingIsPending } from '../support/cluster.js';
import { startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

test("another connection's open snapshot does not stop delivery on SQLite", async () => {
  const [node, receiver] = [await startNode('sqlite'), await startReceiver()];
  await node.createEndpoint({ url: receiver.url });
  await readStoreFile(node.store.dataDir as string, async ({ handle }) => {
    const seen = handle.exec('begin').prepare('select count(*) from surehook_events').pluck();
    expect(seen.get()).toBe(0);
    // More than the log holds before a checkpoint is due.
    const receipts = await node.publishMany(2000, () => ({ data: 'x'.repeat(6000) }));
    await waitUntilNothingIsPending(node);
    expect(idsAt(receiver)).toEqual(receipts.map(({ id }) => id));
    expect(seen.get()).toBe(0);
  });
});
