// `npm run demo`: a real node on a throwaway store, in a simulated world. It reads no settings.

import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSurehook } from 'surehook';
import { interruption } from '../src/cli/failure.js';
import { startPriceProviders } from '../test/support/price-providers.js';
import { StellarChain, startStellarRpc } from '../test/support/stellar-rpc.js';
import { BRAND, TENANT } from './customers.js';
import { consume } from './destinations.js';
import { startReceivers } from './receivers.js';
import { tellStory } from './story.js';
import { keepBusy, setUp } from './world.js';

const signal = interruption();
const dataDir = mkdtempSync(join(tmpdir(), 'surehook-demo-'));
process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));

const apiKey = `demo_${randomBytes(12).toString('hex')}`;
const receivers = await startReceivers();
const rpc = await startStellarRpc({ chain: new StellarChain(1000, 'Simulated network') });
const market = await startPriceProviders();
const surehook = await createSurehook({
  dataDir,
  apiKey,
  port: 0,
  allowNetworks: ['127.0.0.0/8'],
  // The story tells of the dead letters.
  logLevel: 'silent',
  ...BRAND,
  ...market.settings,
});
const world = { surehook, apiKey, receivers, rpc, market };
const endpoints = await setUp(world);
const portal = await surehook.tenants.portalLink(TENANT, { expires_in: 86_400 });

console.log(`
Surehook demo. The node is real. The receivers, the chain and the prices are SIMULATED, on this machine.

  Dashboard  ${surehook.url}
  API key    ${apiKey}
  Portal     ${portal.url}
`);

const story = tellStory(world, endpoints, signal).catch((error: unknown) => {
  // As when the visitor deletes an endpoint that the story is about.
  if (!signal.aborted) console.log(`The story ends here, and the node runs on. ${(error as Error).message}`);
});
await Promise.all([keepBusy(world, signal), consume(world, endpoints.pull, signal), story]);
await surehook.stop();
receivers.stop();
await Promise.all([rpc.stop(), market.stop()]);
