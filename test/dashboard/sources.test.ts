import { expect, test } from 'vitest';
import { MINUTE } from '../../src/common/clock.js';
import { pay, publishedIds, startRpc, startScene } from '../soroban/support.js';
import { movableClock } from '../support/node.js';
import { fill, inspect, press, see, signIn, useBrowser } from './support.js';

const openPage = useBrowser();
const fields = { name: 'Payments' };

test('a gap leads from the overview to a rescan from another RPC', async () => {
  const { node, chain, source } = await startScene('sqlite', { fields, rpc: { retention: 10 } });
  const ids = Array.from({ length: 30 }).flatMap(() => chain.closeLedger([pay()]));
  await source.until({ ledger: 1030 });
  const page = await openPage();
  await signIn(page, node);
  await page.getByRole('link', { name: 'Payments has missed some ledgers' }).click();
  const notice = page.locator('.notice', { hasText: 'Ledgers 1,001 to 1,020 were missed' });
  await notice.waitFor();
  await inspect(page, 'source-gap');

  await notice.getByRole('button', { name: 'Rescan' }).click();
  await press(page, 'Rescan');
  await see(page, 'The RPC has only ledgers 1,021 to 1,030');
  await inspect(page, 'source-rescan');
  await fill(page, { rpc_url: (await startRpc({ chain })).url });
  await press(page, 'Rescan');
  await expect.poll(async () => (await publishedIds(node)).sort()).toEqual(ids);
  await page.reload();
  await see(page, /^Done$/);
  expect(await notice.count()).toBe(0);
});

test('a stalled source shows its error, and goes on at another RPC with its other settings untouched', async () => {
  const clock = movableClock();
  const topics = [['transfer'], ['two words', 5]];
  const { node, rpc, chain, source } = await startScene('sqlite', { fields: { ...fields, topics }, engine: { clock } });
  rpc.intercept = (_call, response) => void response.writeHead(502).end();
  await source.until({ last_error: expect.stringContaining('502') });
  clock.advance(MINUTE);
  await source.until({ state: 'stalled' });
  const page = await openPage({ viewport: { width: 375, height: 760 }, colorScheme: 'dark', locale: 'es' });
  await signIn(page, node);
  await see(page, 'Este nodo está degradado');
  await inspect(page, 'source-attention');
  await page.getByRole('link', { name: 'Payments se ha detenido' }).click();
  const notice = page.locator('.notice', { hasText: /Payments se ha detenido.*502/ });
  await notice.waitFor();
  await inspect(page, 'source-stalled');

  await notice.getByRole('button', { name: 'Editar' }).click();
  await node.patch(source.path, { name: 'Renamed meanwhile' });
  await fill(page, { rpc_url: (await startRpc({ chain })).url });
  await press(page, 'Guardar cambios');
  chain.closeLedger([pay()]);
  await source.until({ state: 'live', ledger: 1001, name: 'Renamed meanwhile', topics });
});

test('after a reset of the network, the source is reset from its notice', async () => {
  const { node, chain, source, caughtUp } = await startScene('sqlite', { fields });
  chain.reset();
  await source.until({ state: 'needs_reset' });
  const page = await openPage();
  await signIn(page, node);
  await page.getByRole('link', { name: 'Payments needs a reset' }).click();
  await see(page, 'It reads nothing until you reset it');
  expect(await page.getByRole('button', { name: 'Rescan' }).count()).toBe(0);
  await inspect(page, 'source-reset');

  await press(page, 'Reset');
  await see(page, 'Reset this source?');
  expect(await source.get()).toMatchObject({ state: 'needs_reset' });
  await press(page, 'Reset');
  await page.locator('.notice').waitFor({ state: 'detached' });
  await caughtUp();
});
