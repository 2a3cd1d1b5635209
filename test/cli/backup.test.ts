import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { restoreStore } from '../stored/kept-store.js';
import { apiAt } from '../support/api.js';
import { API_KEY, ENCRYPTION_KEY, startNode, temporaryFolder } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { freePort } from '../support/servers.js';
import { commandWith } from './support.js';

test('a backup taken under load restores, with its keys, all that was accepted before it', async () => {
  const node = await startNode('sqlite');
  const receiver = await startReceiver();
  const { id, secret } = await node.createEndpoint({ url: receiver.url, status: 'paused', event_types: ['kept'] });
  const kept = await node.publishMany(200, () => ({ type: 'kept' }));
  // Large enough for the copy to take several steps.
  for (let n = 0; n < 3; n++) await node.publishMany(7, () => ({ tenant: 'large', data: 'x'.repeat(1_000_000) }));
  const folder = join(temporaryFolder(), 'backups', 'monday');
  let isDone = false;
  const backup = commandWith({ ...node.store, apiKey: API_KEY, encryptionKey: ENCRYPTION_KEY }).text('backup', folder);
  const load = (async () => {
    while (!isDone) await node.publishMany(10, () => ({ tenant: 'busy' }));
  })();
  await backup.finally(() => {
    isDone = true;
  });
  await load;
  await node.stop();
  const modes = readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mode & 0o777]);
  expect(Object.fromEntries(modes)).toEqual({ 'api-key': 0o600, 'encryption-key': 0o600, 'surehook.db': 0o600 });

  const serving = commandWith({ dataDir: folder, port: 0 }).start(['serve', '--dev']);
  const restored = apiAt((await serving.waitFor('stdout', /listening on ([^"]+)/))[1], API_KEY);
  expect((await restored.all('/events?tenant=busy')).length % 10).toBe(0);
  await restored.patch(`/webhooks/endpoints/${id}`, { status: 'active' });
  const requests = await receiver.waitFor(200);
  for (const { body, headers } of requests) new Webhook(secret).verify(body, headers);
  expect(requests.map((request) => request.id).sort()).toEqual(kept.map((receipt) => receipt.id));
});

test('backup refuses to save what could not be restored, or to write over anything', async () => {
  const node = await startNode('sqlite');
  await node.createEndpoint({ url: (await startReceiver()).url });
  const folder = join(temporaryFolder(), 'backup');
  const { run } = commandWith(node.store);
  const refusal = (message: string) => ({ stderr: expect.stringContaining(message) });
  expect(await run(['backup', folder])).toMatchObject({ code: 1, ...refusal('Set SUREHOOK_ENCRYPTION_KEY') });
  expect(existsSync(folder)).toBe(false);
  expect(await run(['backup', folder, '--no-keys'])).toMatchObject({ code: 0 });
  expect(await run(['backup', folder, '--no-keys'])).toMatchObject({ code: 2, ...refusal('is not empty') });
  expect(await run(['backup', join(folder, 'surehook.db')])).toMatchObject({ code: 2, ...refusal('Cannot make') });
  expect(readdirSync(folder)).toEqual(['surehook.db']);
  expect(await commandWith({}).run(['backup', folder])).toMatchObject({
    code: 1,
    ...refusal('There is no surehook.db'),
  });
});

test('before an upgrade, backup and doctor take the store as the earlier release left it', async () => {
  const { store } = await restoreStore('0.1.0', 'sqlite');
  const folder = join(temporaryFolder(), 'backup');
  await commandWith({ ...store, encryptionKey: ENCRYPTION_KEY }).text('backup', folder);
  expect(readdirSync(folder).sort()).toEqual(['encryption-key', 'surehook.db']);
  const { stdout } = await commandWith({ ...store, port: await freePort() }).run(['doctor']);
  expect(stdout).toMatch(/The next start applies.*\nfailed +Secrets +No key here/);
});
