import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { apiAt } from '../support/api.js';
import { temporaryFolder } from '../support/node.js';
import { launch } from '../support/servers.js';

test('the demo shows a retry, an open circuit, a dead letter and a replay, and leaves nothing', async () => {
  const scratch = temporaryFolder();
  const env = { TMPDIR: scratch, SUREHOOK_DATABASE_URL: 'ignored' };
  const demo = await launch(process.execPath, ['--import', 'tsx', 'demo/main.ts'], { ready: /yours to replay/, env });
  onTestFinished(async () => void (await demo.stop()));
  const titles = 'SIMULATED,Retry,Open circuit,Dead letter,Replay,Chain event,Wallet,Price alert';
  for (const title of `${titles},Schema,Svix,Script,Batch,Bucket,Pull`.split(','))
    expect(demo.output()).toContain(title);
  expect(demo.output()).not.toContain('"level"');

  const [, url, key] = /Dashboard +(\S+)\s+API key +(\S+)/.exec(demo.output()) as string[];
  const api = apiAt(url, key);
  const named = (pattern: RegExp) => api.get(`/webhooks/deliveries/${pattern.exec(demo.output())?.[1]}`);
  const statuses = async (pattern: RegExp) => (await named(pattern)).attempts.map((attempt) => attempt.response_code);
  expect(await statuses(/Retry .*(dlv_\w+)/)).toEqual([502, 200]);
  expect((await statuses(/Replay .*(dlv_\w+)/)).join()).toMatch(/^(500,){5}(502,)?200$/);
  expect(await api.all('/webhooks/dlq')).toHaveLength(1);
  expect(await api.all('/webhooks/endpoints?tripped=true')).toMatchObject([{ description: 'Simulated dead receiver' }]);
  const portal = api.as(/Portal .*token=(\S+)/.exec(demo.output())?.[1] as string);
  expect(await portal.all('/tenants')).toMatchObject([{ name: 'Simulated shop', endpoints: 7 }]);
  expect(await portal.get('/event-types/order.created')).toMatchObject({ example_count: 1 });

  expect(await demo.stop('SIGINT')).toBe(0);
  expect(readdirSync(scratch).filter((name) => name.startsWith('surehook'))).toEqual([]);
});
