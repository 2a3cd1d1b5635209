import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setFields } from '../../src/cli/commands/destination-flags.js';
import { commandFor } from '../cli/support.js';
import { startNode, temporaryFolder } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';
import { CLIENT, startTokenServer } from './support.js';

test("the client's secret is read from a file as an editor saves it", async () => {
  const [node, tokens, { url }] = [await startNode('sqlite'), await startTokenServer(), await startReceiver()];
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'secret.txt'), `\uFEFF${CLIENT.client_secret}\r\n`);
  const flags = ['--oauth-token-url', tokens.auth.token_url, '--oauth-client-id', CLIENT.client_id];
  const args = ['endpoints', 'create', url, ...flags, '--oauth-client-secret', '@secret.txt', '--json'];
  const { id } = JSON.parse((await commandFor(node).run(args, { cwd })).stdout);
  expect(await node.post(`/webhooks/endpoints/${id}/test`)).toMatchObject({ success: true });
});

test('--set reads each value as its field needs it', () => {
  const file = join(temporaryFolder(), 'password.txt');
  writeFileSync(file, '\uFEFF a b\r\n\r\n');
  const given = ['brokers=[::1]:1, b:2', 'tls=true', 'topic=true', `sasl.password=@${file}`];
  expect(setFields({}, given)).toEqual({
    brokers: ['[::1]:1', 'b:2'],
    tls: true,
    topic: 'true',
    sasl: { password: ' a b' },
  });
  expect(setFields({}, ['brokers=["a:1"]', 'delete_after_idle_seconds=300'])).toEqual({
    brokers: ['a:1'],
    delete_after_idle_seconds: 300,
  });
  expect(() => setFields({}, ['sasl.password=@secret'])).toThrow(/^--set sasl.password: It must be a file[^@]*$/);
});
