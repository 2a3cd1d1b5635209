// A form saves what its reader edited, no more and no less.
import { expect, test } from 'vitest';
import { addSource, startRpc, TOKEN } from '../../soroban/support.js';
import { startNode } from '../../support/node.js';
import { startReceiver } from '../../support/receiver.js';
import { contract } from '../../support/stellar-rpc.js';
import { fill, go, loseAnswer, press, see, signIn, useBrowser } from '../support.js';

const openPage = useBrowser();

test("an edit takes back a try whose answer was lost, keeps another person's, and stores no script unasked", async () => {
  const [node, receiver, rpc] = [await startNode('sqlite'), await startReceiver(), await startRpc()];
  const url = `${receiver.url}/hooks`;
  const auth = { type: 'oauth2', token_url: url, client_id: 'old', client_secret: 'old-secret' };
  const { id } = await node.createEndpoint({ url, auth, event_types: ['a'] });
  const path = `/webhooks/endpoints/${id}`;
  const page = await openPage();
  await signIn(page, node, `/endpoints/${id}/edit`);
  await page.locator('[data-group=auth]').click();
  await node.patch(path, { auth: { ...auth, client_id: 'new', client_secret: 'new-secret' } });
  await fill(page, { url: `${url}/typo`, event_types: 'typo', 'auth.scope': 'hooks' });
  await loseAnswer(page, path);
  await press(page, 'Save changes');
  await see(page, 'may or may not have been done');
  await fill(page, { url, event_types: 'b' });
  await press(page, 'Save changes');
  await see(page, 'Last success');
  expect(await node.get(path)).toMatchObject({
    url,
    event_types: ['a', 'b'],
    auth: { client_id: 'new', scope: 'hooks' },
  });

  await go(page, `/endpoints/${id}/transformation`);
  await press(page, 'Save changes');
  await see(page, 'Last success');
  expect((await node.get(path)).transform).toBeNull();

  const source = await addSource(node, rpc, { poll_interval_ms: 60_000 });
  const [mine, theirs] = [contract('mine'), contract('theirs')];
  await go(page, `/sources/${source.id}`);
  await press(page, 'Edit');
  await fill(page, { contract_ids: `${TOKEN}\n${mine}` });
  await node.patch(`/soroban/sources/${source.id}`, { contract_ids: [TOKEN, theirs] });
  await press(page, 'Save changes');
  await page.locator('dialog').waitFor({ state: 'detached' });
  expect((await source.until({})).contract_ids.sort()).toEqual([TOKEN, mine, theirs].sort());
});
