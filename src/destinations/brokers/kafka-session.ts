import { createHash, createHmac, pbkdf2, randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import { oneLine } from '../failure-codes.js';
import { SendFailure } from '../http/failure.js';
import type { Outlet } from '../kind.js';
import { SecretMask } from '../secret-mask.js';
import type { BrokerAddress } from './addresses.js';
import type { BrokerConnection } from './brokers.js';
import type { KafkaFields } from './fields.js';
import { frameOf, Reader, type Request, saslAuthenticate, saslHandshake } from './kafka-wire.js';

type Sasl = NonNullable<KafkaFields['sasl']>;

type Derive = (password: string, salt: Buffer, rounds: number, bytes: number, algorithm: string) => Promise<Buffer>;

interface Asked {
  id: number;
  mostBytes: number;
  resolve(answer: Reader): void;
  reject(error: unknown): void;
}

/** Kafka's own bounds. More would let a broker keep this node's threads busy. */
const SCRAM_ROUNDS = { least: 4096, most: 16_384 };
/** A login that lapses is used for this part of its life, and then a new connection is made. */
const LIFETIME_USED = 0.5;

/** One connection to one Kafka broker, logged in. Answers come in the order of their requests. */
export class KafkaSession {
  readonly connection: BrokerConnection;
  private readonly ready: Promise<Duplex>;
  private readonly asked: Asked[] = [];
  private lastId = 0;
  private chunks: Buffer[] = [];
  private received = 0;
  private lapsesAt = Infinity;
  private failure: SendFailure | undefined;

  constructor(
    address: BrokerAddress,
    sasl: Sasl | undefined,
    private readonly outlet: Outlet,
  ) {
    this.connection = outlet.brokers.reserve(outlet);
    this.ready = new Promise((resolve, reject) => {
      this.connection.onClose((failure) => {
        this.failure = failure;
        reject(failure);
        for (const asked of this.asked.splice(0)) asked.reject(failure);
      });
      this.start(address, sasl).then(resolve, (error) => this.connection.close(error));
    });
  }

  get isUsable(): boolean {
    if (this.outlet.platform.clock.monotonic() > this.lapsesAt) this.connection.retire();
    return !this.connection.isRetired;
  }

  /** `request` is called once the connection is ready. Time that runs out ends the connection. */
  async ask<Answer>(request: () => Request<Answer>, withinMs: number): Promise<Answer> {
    const { connection, outlet } = this;
    const { clock } = outlet.platform;
    const timer = clock.after(withinMs, () => connection.close(connection.timeoutFailure(outlet.timeoutMs)));
    connection.hold();
    try {
      const answer = await this.exchange(await this.ready, request());
      connection.isEstablished = true;
      return answer;
    } finally {
      clock.cancel(timer);
      connection.release();
    }
  }

  private async start(address: BrokerAddress, sasl: Sasl | undefined): Promise<Duplex> {
    const socket = await this.connection.open(address);
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    if (sasl) await this.logIn(socket, sasl);
    return socket;
  }

  private async exchange<Answer>(socket: Duplex, request: Request<Answer>): Promise<Answer> {
    if (this.failure) throw this.failure;
    this.lastId = (this.lastId + 1) | 0;
    const [id, { mostBytes }] = [this.lastId, request];
    const answered = new Promise<Reader>((resolve, reject) => this.asked.push({ id, mostBytes, resolve, reject }));
    // A broker that answers without reading would otherwise fill this node's memory.
    const written = new Promise((resolve) => socket.write(Buffer.concat(frameOf(request, id)), resolve));
    const [answer] = await Promise.all([answered, written]);
    try {
      return request.read(answer);
    } catch (error) {
      this.connection.close(error);
      throw error;
    }
  }

  private receive(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.received += chunk.length;
    while (this.received >= 4) {
      if ((this.chunks[0] as Buffer).length < 4) this.chunks = [Buffer.concat(this.chunks)];
      const [asked] = this.asked;
      const size = (this.chunks[0] as Buffer).readInt32BE();
      if (!asked || size < 4 || size > asked.mostBytes) {
        this.connection.close(new SendFailure('broker_nonsense'));
        return;
      }
      if (this.received < 4 + size) return;
      const bytes = Buffer.concat(this.chunks);
      if (bytes.readInt32BE(4) !== asked.id) {
        this.connection.close(new SendFailure('broker_nonsense'));
        return;
      }
      this.received -= 4 + size;
      this.chunks = this.received > 0 ? [bytes.subarray(4 + size)] : [];
      this.asked.shift()?.resolve(new Reader(bytes.subarray(8, 4 + size)));
    }
  }

  private async logIn(socket: Duplex, sasl: Sasl): Promise<void> {
    const { mechanism, username, password } = sasl;
    const mask = new SecretMask([password], { masksWords: true });
    const refusal = (said: string): SendFailure =>
      new SendFailure('credentials_refused', { detail: oneLine(mask.apply(said, false)) || 'SASL failed' });
    const { error, offered } = await this.exchange(socket, saslHandshake(mechanism.toUpperCase()));
    if (error) throw refusal(`this port takes ${offered.join(' or ').toLowerCase() || 'no SASL'}, not ${mechanism}`);
    const say = async (text: string): Promise<string> => {
      const answer = await this.exchange(socket, saslAuthenticate(text));
      if (answer.error) throw refusal(answer.reason);
      if (answer.lifetimeMs > 0)
        this.lapsesAt = this.outlet.platform.clock.monotonic() + answer.lifetimeMs * LIFETIME_USED;
      return answer.text;
    };
    const derive: Derive = (...input) =>
      this.outlet.brokers.logins.run(async () => {
        if (this.failure) throw this.failure;
        return promisify(pbkdf2)(...input);
      }, this.outlet.tenant);
    await (mechanism === 'plain' ? say(`\0${username}\0${password}`) : scram(sasl, say, derive));
  }
}

/** RFC 5802. The broker proves that it knows the password too. */
async function scram(
  { mechanism, username, password }: Sasl,
  say: (text: string) => Promise<string>,
  derive: Derive,
): Promise<void> {
  const [algorithm, keyBytes] = mechanism === 'scram-sha-256' ? ['sha256', 32] : ['sha512', 64];
  const sign = (key: Buffer, text: string): Buffer => createHmac(algorithm, key).update(text).digest();
  const nonce = randomBytes(18).toString('hex');
  const first = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${nonce}`;
  const challenge = await say(`n,,${first}`);
  const [, nonces = '', salt = '', digits] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
  const rounds = Number(digits);
  if (!nonces.startsWith(nonce) || rounds < SCRAM_ROUNDS.least || rounds > SCRAM_ROUNDS.most)
    throw new SendFailure('broker_nonsense');

  const salted = await derive(password, Buffer.from(salt, 'base64'), rounds, keyBytes, algorithm);
  const last = `c=biws,r=${nonces}`;
  const transcript = [first, challenge, last].join();
  const key = sign(salted, 'Client Key');
  const signature = sign(createHash(algorithm).update(key).digest(), transcript);
  const proof = Buffer.from(key.map((byte, at) => byte ^ (signature[at] as number)));
  const [verifier] = (await say(`${last},p=${proof.toString('base64')}`)).split(',');
  if (verifier !== `v=${sign(sign(salted, 'Server Key'), transcript).toString('base64')}`)
    throw new SendFailure('credentials_refused', { detail: 'the broker does not know the password' });
}
