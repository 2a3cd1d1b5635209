import fc from 'fast-check';
import { Webhook } from 'standardwebhooks';
import { describe, expect, it } from 'vitest';
import { VerificationError, verify } from '../../src/client/index.js';
import { startLibrary } from '../library/support.js';
import { startReceiver } from '../support/receiver.js';

const hex = { header: 'X-Velo-Signature', prefix: 'sha256=' };

describe.each([
  [{ scheme: 'standard' }, {}],
  [{ scheme: 'ed25519' }, {}],
  [{ scheme: 'hex', ...hex }, { hex }],
])('%o', (signing, options) => {
  it('accepts what a node signs, through a rotation, and nothing else', async () => {
    const { surehook } = await startLibrary('sqlite');
    const receiver = await startReceiver();
    const endpoint = await surehook.endpoints.create({ url: receiver.url, signing });
    const rotate = async (overlap_seconds: number) => {
      const { secret } = await surehook.endpoints.rotateSecret(endpoint.id, { overlap_seconds });
      return (await surehook.endpoints.get(endpoint.id)).public_key ?? secret;
    };
    const send = async () => {
      await surehook.endpoints.test(endpoint.id);
      return receiver.requests.at(-1);
    };
    const [first, second] = [endpoint.public_key ?? endpoint.secret, await rotate(60)];
    const { body, headers, json } = await send();
    for (const key of [first, endpoint.secret, [second, first]])
      expect(verify(body, headers, key, options)).toEqual(json);
    if (signing.scheme !== 'hex') expect(verify(body, headers, second)).toEqual(json);

    const shouted = Object.entries(headers).map(([name, value]) => [name.toUpperCase(), [value]]);
    for (const container of [new Headers(headers), new Map(shouted), Object.fromEntries(shouted)]) {
      expect(verify(body.toString(), container, first, options)).toEqual(json);
    }
    expect(verify(new Uint8Array(body).buffer, headers, first, options)).toEqual(json);
    expect(() => verify(`${body} `, headers, first, options)).toThrow(VerificationError);
    expect(() => verify(body, {}, first, options)).toThrow('is missing');
    expect(() => verify(json, headers, first, options)).toThrow('raw bytes');
    expect(() => verify(body, undefined, first, options)).toThrow('headers must be');
    expect(() => verify(body, headers, first, { ...options, tolerance: 5 })).toThrow('tolerance is not an option');
    expect(() => verify(body, headers, first, { hex: hex.header })).toThrow('pass {hex: {header}}');
    if (signing.scheme === 'hex') expect(() => verify(body, headers, first)).toThrow('pass {hex: {header}}');
    for (const none of ['', undefined, []]) expect(() => verify(body, headers, none, options)).toThrow(TypeError);

    const third = await rotate(0);
    const later = await send();
    expect(verify(later.body, later.headers, third, options)).toEqual(later.json);
    expect(() => verify(later.body, later.headers, [first, second, endpoint.secret], options)).toThrow(
      'No signature matches',
    );
  });
});

describe('against the stock library', () => {
  const secret = `whsec_${Buffer.alloc(24, 1).toString('base64')}`;
  const body = '{"data":"é"}';
  const signedAt = (seconds: number) => ({
    'webhook-id': 'evt_1',
    'webhook-timestamp': String(seconds),
    'webhook-signature': new Webhook(secret).sign('evt_1', new Date(seconds * 1000), body),
  });
  const now = 1_800_000_000_000;

  it('allows five minutes either way, or as told', () => {
    for (const offset of [-300, 300]) {
      expect(verify(body, signedAt(now / 1000 + offset), secret, { now })).toEqual({ data: 'é' });
      const outside = signedAt(now / 1000 + offset + Math.sign(offset));
      expect(() => verify(body, outside, secret, { now })).toThrow('not within 300 s');
      expect(verify(body, outside, secret, { now, toleranceSeconds: 301 })).toEqual({ data: 'é' });
    }
  });

  it('gives a list with batch, whether or not the body is one', () => {
    const list = `[${body},${body}]`;
    const signature = new Webhook(secret).sign('evt_1', new Date(now), list);
    const [headers, options] = [signedAt(now / 1000), { now, batch: true }];
    expect(verify(body, headers, secret, options)).toEqual([{ data: 'é' }]);
    expect(verify(list, { ...headers, 'webhook-signature': signature }, secret, options)).toEqual(JSON.parse(list));
  });

  it('refuses any changed header with a VerificationError', () => {
    const headers = signedAt(now / 1000);
    const property = fc.property(
      fc.constantFrom(...Object.keys(headers)),
      fc.string({ unit: 'binary' }),
      (name, value) => {
        expect(() => verify(body, { ...headers, [name]: value }, secret, { now })).toThrow(VerificationError);
      },
    );
    fc.assert(property, { seed: 8 });
    expect(() => verify(body, headers, 'whsec_', { now })).toThrow("must be the endpoint's secret");
  });
});
