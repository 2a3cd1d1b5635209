import { expect, test } from 'vitest';
import { startNode } from '../support/node.js';

test('pages carry a strict policy, and their assets are small, compressed and kept for good', async () => {
  const { url } = await startNode('sqlite');
  for (const path of ['/', '/endpoints/ep_1/edit?a=1', '/portal', '/portal/dead-letters']) {
    const { status, headers } = await fetch(url + path);
    expect(status).toBe(200);
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none';.*frame-ancestors 'none'$/);
    expect(headers.get('content-security-policy')).not.toContain('unsafe');
    expect(headers.get('referrer-policy')).toBe('no-referrer');
  }

  const assets = (await (await fetch(url)).text()).match(/\/assets\/[^"]+/g) ?? [];
  expect(assets).toHaveLength(3);
  for (const encoding of ['br', 'gzip']) {
    let bytes = 0;
    for (const asset of assets) {
      const response = await fetch(url + asset, { headers: { 'accept-encoding': encoding } });
      await response.arrayBuffer();
      expect(response.headers.get('content-encoding')).toBe(encoding);
      expect(response.headers.get('cache-control')).toContain('immutable');
      bytes += Number(response.headers.get('content-length'));
    }
    expect(bytes).toBeLessThan(250_000);
  }
  expect((await fetch(url + assets[0], { headers: { range: 'bytes=9-2' } })).status).toBe(200);
});

test('what is not a page stays a JSON 404', async () => {
  const { url } = await startNode('sqlite');
  const asks = [
    ['GET', '/nowhere'],
    ['GET', '/portals'],
    ['GET', '/index.html'],
    ['GET', '/assets/gone.js'],
    ['GET', '/assets/..%2F..%2Findex.js'],
    ['POST', '/events'],
  ];
  for (const [method, path] of asks) {
    const response = await fetch(url + path, { method });
    expect([response.status, await response.json()], path).toMatchObject([404, { error: { code: 'not_found' } }]);
  }
  expect(await (await fetch(`${url}/openapi.json`)).json()).toHaveProperty('paths');
});
