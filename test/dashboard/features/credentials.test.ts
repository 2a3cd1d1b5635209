import { expect, test } from 'vitest';
import { CLIENT, issueCertificates, startTlsReceiver, startTokenServer } from '../../credentials/support.js';
import { startNode } from '../../support/node.js';
import { fill, inspect, picture, press, see, useBrowser, visit } from '../support.js';

const openPage = useBrowser();

test('a customer sets up OAuth 2 and a certificate, is told what is wrong, and need not type secrets again', async () => {
  const [node, tokens, { root, server, ann, bob }] = [
    await startNode('sqlite'),
    await startTokenServer(),
    await issueCertificates(),
  ];
  const receiver = await startTlsReceiver({ ...server, ca: root.cert, requestCert: true });
  const { id } = await node.createEndpoint({ tenant: 'acme', url: receiver.url });
  const page = await openPage();
  await visit(page, (await node.post('/tenants/acme/portal-link')).url);
  await page.getByText(receiver.url).first().click();
  await press(page, 'Edit');
  for (const group of ['auth', 'tls']) await page.locator(`[data-group=${group}]`).click();
  await page.getByLabel('Send a token').check();
  await fill(page, {
    'auth.token_url': tokens.auth.token_url,
    'auth.client_id': CLIENT.client_id,
    'auth.client_secret': CLIENT.client_secret,
    'tls.cert': ann.cert,
    'tls.key': bob.key,
    'tls.ca': root.cert,
  });
  await press(page, 'Save changes');
  await see(page, 'This is not the key of that certificate.');
  await inspect(page, 'credentials-form');
  await fill(page, { 'tls.key': ann.key });
  await press(page, 'Save changes');
  await see(page, 'CN=ann');
  await picture(page, 'credentials-facts');

  await press(page, 'Edit');
  await page.locator('[data-group=auth]').click();
  await fill(page, { 'auth.scope': 'hooks' });
  const patch = page.waitForResponse((response) => response.request().method() === 'PATCH');
  await press(page, 'Save changes');
  expect(Object.keys((await patch).request().postDataJSON())).toEqual(['auth', 'if_updated_at']);
  await node.post(`/webhooks/endpoints/${id}/test`);
  expect(receiver.calls).toMatchObject([{ name: 'ann', authorization: 'Bearer token-number-1' }]);
});
