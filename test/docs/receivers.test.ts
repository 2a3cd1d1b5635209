import { execFile } from 'node:child_process';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startNode, temporaryFolder } from '../support/node.js';
import { installPythonPackages } from '../support/servers/python-packages.js';
import { freePort, isInstalled, launch } from '../support/servers.js';

const run = promisify(execFile);
const example = (path: string) => resolve('examples/receivers', path);
const INSTALL_TIME_MS = 180_000;

async function expectToVerify(command: string, args: string[], env = {}) {
  const [node, port] = [await startNode('sqlite'), await freePort()];
  const { id, secret } = await node.createEndpoint({ url: `http://127.0.0.1:${port}/`, retry: { max_attempts: 1 } });
  const receiver = await launch(command, args, {
    ready: /listening/,
    env: { ...env, PORT: `${port}`, WEBHOOK_SECRET: secret },
  });
  onTestFinished(async () => void (await receiver.stop()));
  const event = await node.post('/events', '{"type":"a.b","data":{ "é😀": 9007199254740993,\n"n": 1.10 }}');
  await node.waitForDeliveries('status=delivered', 1);
  await expect.poll(receiver.output).toContain(`received ${event.id} a.b`);

  async function statusAfterRotation(overlap_seconds: number) {
    await node.post(`/webhooks/endpoints/${id}/rotate-secret`, { overlap_seconds });
    return (await node.post(`/webhooks/endpoints/${id}/test`)).response_code;
  }
  expect([await statusAfterRotation(60), await statusAfterRotation(0)]).toEqual([204, 401]);
}

test('the stock library for Node verifies', () => expectToVerify(process.execPath, [example('node/receiver.mjs')]));

test.skipIf(!isInstalled('python3'))(
  'the stock library for Python verifies',
  { timeout: INSTALL_TIME_MS },
  async () => {
    const packages = await installPythonPackages(example('python/requirements.txt'));
    await expectToVerify('python3', [example('python/receiver.py')], { PYTHONPATH: packages });
  },
);

test.skipIf(!isInstalled('go'))('the stock library for Go verifies', { timeout: INSTALL_TIME_MS }, async () => {
  const program = join(temporaryFolder(), 'receiver');
  await run('go', ['build', '-buildvcs=false', '-o', program], { cwd: example('go') });
  await expectToVerify(program, []);
});
