import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer as createTlsServer, type TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import type { Answer } from '../../src/destinations/http/sender.js';
import { createCertificate, freePort } from '../support/servers.js';
import { createSender, httpReceiver, listen, startProxy } from './support.js';

let caFile: string;
let identity: { cert: Buffer; key: Buffer };

beforeAll(async () => {
  const dir = await mkdtemp(join(tmpdir(), 'surehook-tls-'));
  const files = await createCertificate(dir, ['DNS:shop.test', 'DNS:localhost']);
  caFile = files.caFile;
  identity = { cert: await readFile(files.certFile), key: await readFile(files.keyFile) };
  return () => rm(dir, { recursive: true });
});

/** Node reads NODE_EXTRA_CA_CERTS only at start. The child must also exit by itself after `close`. */
async function postTrustingOurCa(origins: string[], proxyUrl?: string, bytes = 2): Promise<Answer[]> {
  const script = `
    import { AddressGuard } from './src/destinations/network/address-guard.ts';
    import { systemClock as clock } from './src/common/clock.ts';
    import { systemNetwork } from './src/destinations/network/network.ts';
    import { Sender } from './src/destinations/http/sender.ts';
    const { origins, proxyUrl, bytes } = JSON.parse(process.argv[1]);
    const guard = new AddressGuard({ clock, allowNetworks: ['127.0.0.1'], allowHttp: false, resolve: async () => ['127.0.0.1'] });
    const sender = new Sender({ guard, clock, network: systemNetwork(clock), proxyUrl });
    const answers = [];
    for (const origin of origins) {
      const request = { origin, path: '/', headers: [], body: Buffer.alloc(bytes), timeoutMs: 600000 };
      answers.push(await new Promise((resolve) => sender.send(request, resolve)));
    }
    await sender.close();
    console.log(JSON.stringify(answers));`;
  const args = ['--import=tsx', '--input-type=module', '-e', script, JSON.stringify({ origins, proxyUrl, bytes })];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { NODE_EXTRA_CA_CERTS: caFile } });
  return JSON.parse(stdout);
}

function httpsReceiver(connection = 'keep-alive') {
  return listen(
    createHttpsServer(identity, (request, response) => {
      const socket = request.socket as TLSSocket;
      response.setHeader('connection', connection);
      response.end(`${socket.servername} ${socket.isSessionReused() ? 'resumed' : 'new'}`);
    }),
  );
}

test('trusts a private authority, sends the name and resumes the session', async () => {
  const { port } = await httpsReceiver('close');
  const answers = await postTrustingOurCa(
    ['shop.test', 'shop.test', 'other.test', '127.0.0.1'].map((host) => `https://${host}:${port}`),
  );
  expect(answers.slice(0, 2).map(({ body }) => body)).toEqual(['shop.test new', 'shop.test resumed']);
  for (const { error } of answers.slice(2)) expect(error).toContain('for another host');
});

test('refuses an unknown authority, and a port without TLS', async () => {
  const { post } = createSender();
  expect((await post(`https://shop.test:${(await httpsReceiver()).port}`)).error).toContain('NODE_EXTRA_CA_CERTS');
  expect((await post(`https://shop.test:${(await httpReceiver()).port}`)).error).toContain('TLS handshake failed');
});

test('says that a receiver wants a client certificate, and only then', async () => {
  const originOf = async (options: object) =>
    `https://shop.test:${(await listen(createHttpsServer({ ...identity, ...options }, (_, response) => response.end('ok')))).port}`;
  const origins = await Promise.all([
    originOf({ requestCert: true, maxVersion: 'TLSv1.2' }),
    originOf({ requestCert: true, minVersion: 'TLSv1.3' }),
    originOf({ requestCert: true, rejectUnauthorized: false, maxVersion: 'TLSv1.2' }),
    originOf({ maxVersion: 'TLSv1.2', ciphers: 'PSK-AES128-GCM-SHA256' }),
  ]);
  const wanted = { error: expect.stringContaining('asks for a TLS client certificate') };
  const others = [{ status: 200 }, { error: expect.stringContaining('The TLS handshake failed') }];
  for (const bytes of [2, 1_000_000]) {
    expect(await postTrustingOurCa(origins, undefined, bytes)).toMatchObject([wanted, wanted, ...others]);
  }
});

test('hears a receiver that answers and hangs up while the request is being sent', async () => {
  const server = createTlsServer({ ...identity, noDelay: true }, (socket) => {
    socket.on('error', () => undefined);
    socket.once('data', () => socket.write('HTTP/1.1 413 No\r\ncontent-length: 3\r\n\r\nbig', () => socket.destroy()));
  });
  const origins = Array(40).fill(`https://shop.test:${(await listen(server)).port}`);
  const answers = await postTrustingOurCa(origins, undefined, 4_000_000);
  expect(answers.map(({ status, body, error }) => error ?? `${status} ${body}`)).toEqual(Array(40).fill('413 big'));
});

test('a request that was cut off without an answer goes once more, and no further', async () => {
  const hangUpAfter = async (answerTo: (nth: number) => string) => {
    const receiver = await listen(
      createTlsServer({ ...identity, noDelay: true }, (socket) => {
        socket.on('error', () => undefined);
        socket.once('data', () => socket.write(answerTo(receiver.accepted), () => socket.destroy()));
      }),
    );
    return receiver;
  };
  const mute = await hangUpAfter(() => '');
  const heardLater = await hangUpAfter((nth) => (nth === 1 ? '' : 'HTTP/1.1 413 No\r\ncontent-length: 0\r\n\r\n'));
  const origins = [mute, heardLater].map(({ port }) => `https://shop.test:${port}`);
  expect(await postTrustingOurCa(origins, undefined, 32_000_000)).toMatchObject([{ status: null }, { status: 413 }]);
  expect([mute.accepted, heardLater.accepted]).toEqual([2, 2]);
});

test.each(['http', 'https'])('an %s proxy that makes no tunnel is asked to forward plain HTTP', async (scheme) => {
  const asked: object[] = [];
  const server = scheme === 'https' ? createHttpsServer(identity) : createHttpServer();
  server.on('connect', (_, socket) => socket.end('HTTP/1.1 403 Only 443\r\n\r\n'));
  server.on('request', ({ url, headers }, response) => {
    asked.push({ url, host: headers.host });
    response.end(`you said ${headers['proxy-authorization']}`);
  });
  const proxyUrl = `${scheme}://me:hunter2@${scheme === 'https' ? 'localhost' : '127.0.0.1'}:${(await listen(server)).port}`;
  const { port } = await httpReceiver();
  const origins = ['http://shop.test', 'http://shop.test', 'https://shop.test', 'http://127.0.0.2'];
  expect(
    await postTrustingOurCa(
      origins.map((origin) => `${origin}:${port}`),
      proxyUrl,
    ),
  ).toMatchObject([
    ...Array(2).fill({ status: 200, body: 'you said Basic ********' }),
    { error: expect.stringContaining('refused the tunnel (HTTP 403)') },
    { error: expect.stringContaining('Blocked') },
  ]);
  expect(asked).toEqual(Array(2).fill({ url: `http://127.0.0.1:${port}/`, host: `shop.test:${port}` }));
});

test.each(['http', 'https'])('tunnels through an %s proxy to the checked address', async (scheme) => {
  const [secure, plain, proxy] = await Promise.all([
    httpsReceiver(),
    httpReceiver(),
    startProxy('tunnel', scheme === 'https' ? identity : undefined),
  ]);
  const origins = [`https://shop.test:${secure.port}`, `http://shop.test:${plain.port}`];
  const host = scheme === 'https' ? 'localhost' : '127.0.0.1';
  const answers = await postTrustingOurCa([...origins, ...origins], `${scheme}://me:p%40ss@${host}:${proxy.port}`);
  expect(answers.map(({ body }) => body)).toEqual(['shop.test new', 'ok', 'shop.test new', 'ok']);
  const headers = { 'proxy-authorization': `Basic ${btoa('me:p@ss')}` };
  expect(proxy.tunnels).toMatchObject([secure, plain].map(({ port }) => ({ target: `127.0.0.1:${port}`, headers })));
});

test('the guard applies behind a proxy, and not to the proxy', async () => {
  const [receiver, proxy] = await Promise.all([httpReceiver(), startProxy()]);
  const { post } = createSender(
    { allowNetworks: ['127.0.0.3'], resolve: async () => ['127.0.0.1', '127.0.0.3'] },
    { proxyUrl: proxy.origin },
  );
  expect((await post(receiver.origin)).error).toContain('SUREHOOK_ALLOW_NETWORKS');
  expect((await post(`http://mixed.test:${receiver.port}`)).status).toBe(200);
  expect(proxy.tunnels).toMatchObject([{ target: `127.0.0.3:${receiver.port}` }]);
});

test('an address that hangs is overtaken by the next, and dropped', async () => {
  const [receiver, proxy] = await Promise.all([httpReceiver(), startProxy()]);
  const { post } = createSender({ resolve: async () => ['127.0.0.2', '127.0.0.1'] }, { proxyUrl: proxy.origin });
  expect((await post(`http://shop.test:${receiver.port}`)).status).toBe(200);
  await expect.poll(() => [proxy.accepted, proxy.open.size]).toEqual([2, 1]);
});

test('blames the proxy when it refuses or is down, without its password', async () => {
  const receiver = await httpReceiver();
  const errorThrough = async (port: number) =>
    (await createSender({}, { proxyUrl: `http://me:hunter2@127.0.0.1:${port}` }).post(receiver.origin)).error;
  const errors = [await errorThrough((await startProxy('refuse')).port), await errorThrough(await freePort())];
  expect(errors[0]).toMatch(/SUREHOOK_EGRESS_PROXY.*407/);
  expect(errors[1]).toMatch(/SUREHOOK_EGRESS_PROXY.*ECONNREFUSED/);
  expect(errors.join()).not.toContain('hunter2');
  expect(receiver.accepted).toBe(0);
});

test('a tunnel that hangs is torn down at the deadline', async () => {
  const [receiver, proxy] = await Promise.all([httpReceiver(), startProxy('hang')]);
  const answer = await createSender({}, { proxyUrl: proxy.origin }).post(receiver.origin, { timeoutMs: 500 });
  expect(answer.timedOut).toBe(true);
  await expect.poll(() => [proxy.accepted, proxy.open.size]).toEqual([1, 0]);
});
