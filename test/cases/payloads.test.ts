// Payloads that other senders have mangled or choked on.
import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { startWithSources } from '../access/sources.js';
import { STORES, startNode } from '../support/node.js';
import { startReceiver } from '../support/receiver.js';

/** One that a PostgreSQL text column refuses, and one that UTF-8 cannot spell. */
const UNSTORABLE = ['\0', '\ud800'];

/** Copies of `value` in which one string, or one name of a member, ends in `suffix`. Each comes with that text. */
function* spoil(value: unknown, suffix: string): Iterable<[unknown, string]> {
  if (typeof value === 'string') yield [value + suffix, value + suffix];
  if (typeof value !== 'object' || value === null) return;
  for (const [name, member] of Object.entries(value)) {
    for (const [spoilt, text] of spoil(member, suffix)) {
      yield [Object.assign(structuredClone(value), { [name]: spoilt }), text];
    }
    if (!Array.isArray(value)) yield [{ ...value, [name + suffix]: member }, name + suffix];
  }
}

describe.each(STORES)('payloads on %s', (store) => {
  test('outside data, a NUL or half a surrogate pair is kept exactly or refused with 400', async () => {
    const [{ node, sourceFields }, { url }] = [await startWithSources(store), await startReceiver()];
    const event = { type: 'a', tenant: 't', idempotency_key: 'k', ordering_key: 'o', data: 1 };
    const endpoint = {
      ...{ url: `${url}/hook`, tenant: 't', description: 'd', event_types: ['a'], headers: { 'x-a': 'b' } },
      ...{ secret: 'text', signing: { scheme: 'hex', header: 'x-sig', prefix: 'p' } },
      filter: [
        { path: 'a', op: 'eq', value: 'v' },
        { path: 'b', op: 'in', value: ['w'] },
      ],
    };
    const source = { ...sourceFields, rpc_url: `${sourceFields.rpc_url}/rpc`, name: 'n', tenant: 't', topics: [['a']] };
    const endpointPath = `/webhooks/endpoints/${(await node.createEndpoint(endpoint)).id}`;
    const sourcePath = `/soroban/sources/${(await node.post('/soroban/sources', source)).id}`;
    const filter = { tenant: 't', event_type: 'a' };
    const requests: [string, string, object][] = [
      ['POST', '/events', event],
      ['POST', '/events/batch', { events: [event] }],
      ['POST', '/webhooks/endpoints', endpoint],
      ['PATCH', endpointPath, endpoint],
      ['POST', `${endpointPath}/rotate-secret`, { secret: 'other' }],
      ['POST', '/webhooks/dlq/replay', { filter }],
      ['POST', '/webhooks/dlq/discard', { filter }],
      ['POST', '/keys', { name: 'n', role: 'read', tenant: 't' }],
      ['POST', '/soroban/sources', source],
      ['PATCH', sourcePath, { name: 'm', topics: [['b']] }],
      ['POST', '/prices/assets', { code: 'XLM', coingecko_id: 'stellar' }],
      ['POST', '/prices/alerts', { asset_code: 'XLM', tenant: 't', type: 'above', threshold: '9' }],
    ];
    const wrong = [];
    for (const [method, path, sound] of requests) {
      expect((await node.call(method, path, sound)).status, path).toBeLessThan(300);
      for (const [body, text] of UNSTORABLE.flatMap((suffix) => [...spoil(sound, suffix)])) {
        const reply = await node.call(method, path, body);
        const isKept = reply.status < 300 && reply.text.includes(JSON.stringify(text));
        if (reply.status !== 400 && !isKept) wrong.push(`${method} ${path} ${JSON.stringify(text)}: ${reply.status}`);
      }
    }
    expect(wrong).toEqual([]);
  });

  test('4,000 random characters as an idempotency key get a 400 that names the limit', async () => {
    const node = await startNode(store);
    const [event, key] = [{ type: 'a', data: 1 }, randomBytes(3000).toString('base64')];
    for (const reply of [
      await node.call('POST', '/events', { ...event, idempotency_key: key }),
      await node.call('POST', '/events', event, { 'idempotency-key': key }),
      await node.call('POST', '/events/batch', { events: [event] }, { 'idempotency-key': key }),
    ]) {
      expect([reply.status, reply.body.error.message]).toEqual([400, expect.stringMatching(/key: .*1 to \d+/i)]);
    }
  });

  test('10 KB of data is cut to what Discord takes, and delivered', async () => {
    const node = await startNode(store);
    const discord = await startReceiver(({ json, headers }) => {
      if (!headers['user-agent']?.startsWith('DiscordBot (')) return 403;
      return json.content.length > 2000 ? 400 : 200;
    });
    await node.createEndpoint({ url: discord.url, format: 'discord', retry: { max_attempts: 1 } });
    await node.publish({ data: { message: 'Long news. '.repeat(500), note: 'x'.repeat(5000) } });
    await node.waitForDeliveries('status=pending', 0);
    expect(await node.all('/webhooks/deliveries')).toMatchObject([{ status: 'delivered' }]);
    expect(discord.requests[0].json.content).toMatch(/Long news.*…/s);
  });
});
