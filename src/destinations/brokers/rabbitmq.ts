import type { ConfirmChannel } from 'amqplib';
import { SECOND } from '../../common/clock.js';
import { fillTemplate, parseTemplate, type Template } from '../../common/template.js';
import type { OnOutcome, Outcome, Outgoing } from '../destination.js';
import { oneLine } from '../failure-codes.js';
import { SendFailure, throwIfOutOfFiles } from '../http/failure.js';
import type { Outlet } from '../kind.js';
import { SecretMask } from '../secret-mask.js';
import { type AmqpAddress, SHORT_STRING_BYTES } from './addresses.js';
import { type Amqplib, loadAmqplib, MeteredStream, openChannel, type Publisher } from './amqp-channel.js';
import { type BrokerConnection, DONE, failed, outcomeOfFailure, type Publication } from './brokers.js';
import type { RabbitMqFields } from './fields.js';
import { Linger } from './linger.js';
import { Outages } from './outages.js';

/** How amqplib quotes a broker that closes the connection or the channel. */
const CLOSED_BY_BROKER =
  /^(?:Handshake terminated by server|Connection closed|Channel closed by server): (\d+) \(.*?\) with message "(.*)"$/s;
/** In the greeting it quotes the frame instead. */
const VHOST_REFUSED = /^Expected ConnectionOpenOk; got <ConnectionClose /;
const OVER_SIZE = /message size \d+ is larger than (?:configured )?max size (\d+)/;
const ACCESS_REFUSED = '403';
/** A broker tells its size limit only by closing the channel. It is soon forgotten, since it may be raised. */
const LIMIT_KEPT_MS = 10 * SECOND;

interface Pending {
  message: Outgoing;
  routingKey: string;
  publication: Publication;
  isReturned: boolean;
}

/** Publishes to an exchange. A message is delivered once the broker has routed and confirmed it. */
export class RabbitMq {
  readonly outages = new Outages();
  private readonly routingKey: Template;
  private readonly linger: Linger;
  private session: Session | undefined;
  private sizeLimit = { max: Infinity, until: 0 };

  constructor(
    readonly address: AmqpAddress,
    readonly fields: RabbitMqFields,
    readonly outlet: Outlet,
  ) {
    this.linger = new Linger(outlet);
    this.routingKey = parseTemplate(fields.routing_key ?? '{type}');
  }

  send(message: Outgoing, done: OnOutcome): void {
    const { brokers, timeoutMs } = this.outlet;
    let session: Session | undefined;
    const publication = brokers.begin(timeoutMs, this.outages.watch(done), () => {
      // After a stall of the node, this timer can come before the linger's.
      if (!session) this.linger.flush();
      session?.timeOut(pending);
    });
    const routingKey = fillTemplate(this.routingKey, { id: message.event.id, type: message.event.type });
    const pending = { message, routingKey, publication, isReturned: false };
    this.linger.add(() => {
      session = this.start(pending);
    });
  }

  close(): void {
    this.linger.flush();
    this.session?.connection.retire();
  }

  /** Gives the session that has it, unless it has ended. */
  private start(pending: Pending): Session | undefined {
    const { publication } = pending;
    const unfit = this.unfit(pending);
    if (unfit) publication.end(unfit);
    if (publication.isOver) return undefined;
    try {
      if (!this.session || this.session.connection.isRetired) this.session = new Session(this);
      this.session.add(pending);
      return this.session;
    } catch (error) {
      publication.end(outcomeOfFailure(error));
      return undefined;
    }
  }

  noteSizeLimit(max: number): void {
    this.sizeLimit = { max, until: this.outlet.platform.clock.monotonic() + LIMIT_KEPT_MS };
  }

  unfit({ message: { body }, routingKey }: Pending): Outcome | undefined {
    const { max, until } = this.sizeLimit;
    if (body.length > max && this.outlet.platform.clock.monotonic() < until)
      return { ...failed('refused', 'message_too_large', { size: body.length, max }), isUnfit: true };
    if (Buffer.byteLength(routingKey) <= SHORT_STRING_BYTES) return undefined;
    const detail = `its routing key has over ${SHORT_STRING_BYTES} bytes`;
    return { ...failed('refused', 'message_unfit', { detail }), isUnfit: true };
  }
}

/** One connection with one channel. Whatever ends either ends both. */
class Session {
  readonly connection: BrokerConnection;
  /** By event, of which a lane sends one delivery at a time. */
  private readonly pending = new Map<string, Pending>();
  private open: { stream: MeteredStream; channel: ConfirmChannel } | undefined;
  private published = 0;
  private blockedFor: string | undefined;

  constructor(private readonly destination: RabbitMq) {
    throwIfOutOfFiles();
    const amqplib = loadAmqplib();
    this.connection = destination.outlet.brokers.reserve(destination.outlet);
    this.connection.onClose((failure) => this.endAll(() => outcomeOfFailure(failure)));
    this.start(amqplib).catch((error) => this.connection.close(error));
  }

  add(pending: Pending): void {
    this.pending.set(pending.message.event.id, pending);
    this.connection.hold();
    if (this.open) this.publish(pending, this.open);
  }

  /** The others keep their time, and later ones get a new connection. */
  timeOut(pending: Pending): void {
    const outcome =
      this.blockedFor === undefined
        ? outcomeOfFailure(this.connection.timeoutFailure(this.destination.outlet.timeoutMs))
        : { ...failed('outage', 'broker_blocked', { detail: this.showable(this.blockedFor) }), timedOut: true };
    this.connection.sayGoodbye = undefined;
    this.connection.retire();
    this.end(pending, outcome);
  }

  private async start(amqplib: Amqplib): Promise<void> {
    const { connection } = this;
    const { address } = this.destination;
    const stream = new MeteredStream(await connection.open(address), this.refuseNonsense);
    const publisher: Publisher = {
      count: () => this.published,
      returned: (id) => {
        const pending = this.pending.get(id);
        if (pending) pending.isReturned = true;
      },
      blocked: (reason) => {
        this.blockedFor = reason;
      },
      ended: (error) => this.fail(error),
    };
    const { channel, model } = await openChannel(amqplib, stream, address, publisher).catch((error) => {
      this.fail(error);
      throw error;
    });
    connection.isEstablished = true;
    this.destination.outages.noteConnected();
    connection.sayGoodbye = () => void model.close().catch(() => connection.close());
    this.open = { stream, channel };
    for (const pending of this.pending.values()) this.publish(pending, this.open);
  }

  private publish(pending: Pending, { stream, channel }: NonNullable<Session['open']>): void {
    const { headers: flat, body, event } = pending.message;
    const headers: Record<string, string> = {};
    for (let at = 0; at < flat.length; at += 2) headers[flat[at] as string] = flat[at + 1] as string;
    const properties = {
      mandatory: true,
      persistent: true,
      contentType: headers['content-type'],
      messageId: event.id,
      type: event.type,
      headers,
    };
    try {
      channel.publish(this.destination.fields.exchange ?? '', pending.routingKey, body, properties, (error) => {
        // A channel's end fails its messages too, and is told with its reason elsewhere.
        if (error && error.message !== 'message nacked') return;
        stream.whenFlushed(() => this.end(pending, error ? NACKED : pending.isReturned ? unrouted(pending) : DONE));
      });
      this.published++;
    } catch (error) {
      this.end(pending, outcomeOfFailure(error));
    }
  }

  private end(pending: Pending, outcome: Outcome): void {
    const { id } = pending.message.event;
    pending.publication.end(outcome);
    if (this.pending.get(id) !== pending) return;
    this.pending.delete(id);
    this.connection.release();
  }

  private endAll(outcomeOf: (pending: Pending) => Outcome): void {
    for (const pending of this.pending.values()) pending.publication.end(outcomeOf(pending));
    this.pending.clear();
  }

  private fail(error: unknown): void {
    const said = error instanceof Error ? error.message : '';
    const max = Number(OVER_SIZE.exec(said)?.[1] ?? Infinity);
    if ([...this.pending.values()].some(({ message }) => message.body.length > max)) {
      this.destination.noteSizeLimit(max);
      // The others were only on the same channel.
      this.endAll((pending) => this.destination.unfit(pending) ?? CUT_OFF);
    }
    this.connection.close(error instanceof SendFailure ? error : this.failureIn(said));
  }

  private failureIn(text: string): SendFailure {
    if (VHOST_REFUSED.test(text))
      return new SendFailure('credentials_refused', {
        detail: 'the vhost does not exist, or is not open to this user',
      });
    const [, code, said] = CLOSED_BY_BROKER.exec(text) ?? [];
    if (said === undefined) return new SendFailure('broker_nonsense');
    return new SendFailure(code === ACCESS_REFUSED ? 'credentials_refused' : 'queue_refused', {
      detail: this.showable(said),
    });
  }

  private readonly refuseNonsense = (): void => this.connection.close(new SendFailure('broker_nonsense'));

  private showable(said: string): string {
    const { address, fields } = this.destination;
    return (
      oneLine(new SecretMask([address.password, fields.url], { masksWords: true }).apply(said, said.endsWith('...'))) ||
      '…'
    );
  }
}

const CUT_OFF: Outcome = { ...failed('own_failure', 'connection_closed'), isPassing: true };
/** A full queue does this, and may be one of several to which the exchange routes. */
const NACKED: Outcome = { ...failed('outage', 'broker_nacked'), mayBeRefusal: true };

function unrouted({ routingKey }: Pending): Outcome {
  return failed('try_again', 'broker_unrouted', { detail: `"${oneLine(routingKey)}"` });
}
