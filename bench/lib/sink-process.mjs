// The receiver: a raw TCP HTTP/1.1 server, forked by sink.ts and driven over IPC. It is plain JavaScript so that no
// loader slows it. Counts distinct webhook-id per path and duplicates, verifies 1% of signatures, and takes latency
// from `sent_at` (monotonic clock, ms) in the payload. Paths under /hang never answer. It counts a batch's events by
// their own ids, and can consume pull endpoints too.
import { createHmac, createPublicKey, verify } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';

const { certificate, origins = 1, delayMs, failOneIn } = JSON.parse(process.argv[2]);

const OK = Buffer.from('HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n');
const FAILED = Buffer.from('HTTP/1.1 500 Internal Server Error\r\ncontent-length: 0\r\n\r\n');
const header = (name) => new RegExp(`\r\n${name}: *([^\r]+)`, 'i');
const LENGTH = header('content-length');
const ID = header('webhook-id');
const TIMESTAMP = header('webhook-timestamp');
const SIGNATURE = header('webhook-signature');
const HEX_SIGNATURE = header('x-signature');
const SENT_AT = Buffer.from('"sent_at":');
const ENVELOPE = Buffer.from('{"id":"evt_');
const now = () => Number(process.hrtime.bigint()) / 1e6;

const secrets = new Map();
const fresh = () => ({
  seen: new Map(),
  refused: new Set(),
  latencies: [],
  received: 0,
  duplicates: 0,
  verified: 0,
  badSignatures: 0,
  hung: 0,
  lastAt: 0,
});
let run = fresh();
let signed = 0;

function isSigned(secret, id, head, body) {
  const hex = HEX_SIGNATURE.exec(head)?.[1];
  if (hex) return hex === createHmac('sha256', secret).update(body).digest('hex');
  const key = Buffer.from(secret.replace(/^wh(sec|pk)_/, ''), 'base64');
  const signed = Buffer.concat([Buffer.from(`${id}.${TIMESTAMP.exec(head)?.[1]}.`), body]);
  const signatures = SIGNATURE.exec(head)?.[1].split(' ') ?? [];
  if (!secret.startsWith('whpk_')) {
    return signatures.includes(`v1,${createHmac('sha256', key).update(signed).digest('base64')}`);
  }
  const publicKey = createPublicKey({
    format: 'jwk',
    key: { kty: 'OKP', crv: 'Ed25519', x: key.toString('base64url') },
  });
  return signatures.some((entry) => verify(null, signed, publicKey, Buffer.from(entry.slice('v1a,'.length), 'base64')));
}

const firstAttempts = new Map();
/**
 * Counts for each path, or the failures would all fall on a few endpoints and open their circuits.
 * Only first attempts are refused, so that a run does not end on one delivery's long backoff.
 */
function refuses(path, id) {
  if (run.refused.has(path + id)) return false;
  firstAttempts.set(path, (firstAttempts.get(path) ?? 0) + 1);
  if (firstAttempts.get(path) % failOneIn) return false;
  run.refused.add(path + id);
  return true;
}

function receive(socket, head, body) {
  const path = head.slice(5, head.indexOf(' ', 5));
  if (path.startsWith('/hang')) return void run.hung++;
  const id = ID.exec(head)?.[1];
  if (failOneIn && refuses(path, id)) return void socket.write(FAILED);
  if (delayMs) setTimeout(() => socket.write(OK), delayMs);
  else socket.write(OK);
  verifySome(path, id, () => head, body);
  if (!id?.startsWith('batch_')) return count(path, id, body, 0);
  for (let at = body.indexOf(ENVELOPE); at >= 0; at = body.indexOf(ENVELOPE, at + 1))
    count(path, body.latin1Slice(at + 7, body.indexOf(0x22, at + 7)), body, at);
}

/** One event, which starts at `from` in `body`. */
function count(path, id, body, from) {
  const ids = run.seen.get(path) ?? run.seen.set(path, new Set()).get(path);
  if (ids.has(id)) return void run.duplicates++;
  ids.add(id);
  run.received++;
  const at = body.indexOf(SENT_AT, from) + SENT_AT.length;
  run.lastAt = now();
  run.latencies.push(run.lastAt - Number.parseFloat(body.latin1Slice(at, Math.min(at + 24, body.length))));
}

/** `head` is called only for one in a hundred. */
function verifySome(path, id, head, body) {
  if (signed++ % 100 === 0) run[isSigned(secrets.get(path) ?? '', id, head(), body) ? 'verified' : 'badSignatures']++;
}

async function post(url, token, body) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const [response] = await once(http.request(url, { method: 'POST', headers }).end(JSON.stringify(body)), 'response');
  const chunks = [];
  await once(
    response.on('data', (chunk) => chunks.push(chunk)),
    'end',
  );
  const text = Buffer.concat(chunks).toString();
  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}: ${text}`);
  return JSON.parse(text);
}

/** The plainest consumer: it pulls, acknowledges, and pulls again. */
async function consume({ path, url, token }) {
  for (;;) {
    const { data } = await post(`${url}/pull`, token, { max: 1000, wait_ms: 30_000 });
    for (const { headers, body } of data) {
      const [id, bytes] = [headers['webhook-id'], Buffer.from(body)];
      const head = () => Object.entries(headers).reduce((text, [name, value]) => `${text}\r\n${name}: ${value}`, '');
      verifySome(path, id, head, bytes);
      count(path, id, bytes, 0);
    }
    if (data.length > 0) await post(`${url}/ack`, token, { receipts: data.map(({ receipt }) => receipt) });
  }
}

function serve(socket) {
  // The chunks of an unfinished request are joined only once its `missing` bytes are there.
  let held = [];
  let missing = 0;
  socket.on('error', () => {});
  socket.on('data', (chunk) => {
    held.push(chunk);
    missing -= chunk.length;
    if (missing > 0) return;
    let rest = held.length > 1 ? Buffer.concat(held) : chunk;
    missing = 0;
    while (rest) {
      const split = rest.indexOf('\r\n\r\n');
      if (split < 0) break;
      const head = rest.latin1Slice(0, split);
      const end = split + 4 + Number(LENGTH.exec(head)?.[1] ?? 0);
      missing = end - rest.length;
      if (missing > 0) break;
      receive(socket, head, rest.subarray(split + 4, end));
      rest = missing < 0 ? rest.subarray(end) : null;
    }
    held = rest ? [rest] : [];
  });
}

const identity = certificate && { key: readFileSync(certificate.keyFile), cert: readFileSync(certificate.certFile) };

/** Each origin is a loopback address of its own, from 127.0.0.1 on. */
async function listen(_, index) {
  const host = `127.0.${Math.floor(index / 250)}.${(index % 250) + 1}`;
  const server = (identity ? tls : net).createServer({ noDelay: true, ...identity }, serve);
  await once(server.listen({ port: 0, host, backlog: 4096 }), 'listening');
  return `${identity ? 'https' : 'http'}://${host}:${server.address().port}`;
}

const commands = {
  secrets(pairs) {
    for (const [path, secret] of pairs) secrets.set(path, secret);
  },
  consume: (endpoint) => void consume(endpoint),
  count: () => run.received,
  refusals: () => run.refused.size,
  /** Reports the run so far and starts a new one. */
  take() {
    const { seen, refused, latencies, ...counts } = run;
    const sorted = Float64Array.from(latencies).sort();
    [run, signed] = [fresh(), 0];
    const [p50, p99] = [0.5, 0.99].map((fraction) => sorted[Math.floor(sorted.length * fraction)]);
    return { ...counts, paths: seen.size, refused: refused.size, p50, p99 };
  },
};
process.on('message', ({ command, argument }) => process.send({ result: commands[command](argument) }));
process.on('disconnect', () => process.exit());
process.send({ urls: await Promise.all(Array.from({ length: origins }, listen)) });
