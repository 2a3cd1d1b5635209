import { LRUCache } from 'lru-cache';
import { isoTime } from '../../../common/clock.js';
import { messageOf } from '../../../common/errors.js';
import { skipValue } from '../../../common/json/scanner.js';
import { KIB, MAX_EVENT_BYTES, MAX_EVENT_DEPTH, MIB } from '../../../common/limits.js';
import { merged } from '../../../common/merged.js';
import type { NewEvent } from '../../../storage/queue/commit.js';
import type { ScVal, Xdr } from '../../xdr.js';
import type { Description } from '../descriptions/description.js';
import { type Named, nameEvent } from '../descriptions/fit.js';
import type { SourceSettings } from '../fields.js';
import { ledgerOf } from '../position.js';
import type { ChainEventData } from '../projection/projection.js';
import type { RawEvent } from '../rpc/get-events.js';
import type { ChainDeadLetterRow } from '../store/chain-dead-letter-store.js';
import { amountOf, TokenReader } from '../tokens/token.js';
import { nameIn, typeFor } from './event-type.js';
import { matchesTopics, type Readable, toReadable, typeOf } from './readable.js';

export type DeadLetterCause = Pick<ChainDeadLetterRow, 'reason' | 'error'>;

/** A chain event and what it becomes: `events` to publish, or a `problem`, or neither if it is not wanted. */
export interface Decoded {
  raw: RawEvent;
  events: NewEvent[];
  /** Empty unless there are `events`. */
  topics: Value[];
  problem?: DeadLetterCause;
}

interface Value {
  typed: ScVal;
  readable: Readable;
}

/** Leaves room for the type and the other fields. */
const MAX_DATA_BYTES = MAX_EVENT_BYTES - KIB;

function limitProblem(data: Buffer, parts: Value[]): string | null {
  if (data.length > MAX_DATA_BYTES) return 'The decoded event is larger than 1 MiB.';
  if (parts.every((part) => typeof part.readable !== 'object')) return null;
  try {
    skipValue(data, 0, MAX_EVENT_DEPTH);
    return null;
  } catch {
    return `The decoded event is nested more than ${MAX_EVENT_DEPTH} levels deep.`;
  }
}

/** Who gets an event: a source's own tenant, and each address at one of these positions among its topics. */
export function tenantsOf(own: string | null, positions: number[], topics: Value[]): Set<string> {
  const tenants = new Set(own === null ? [] : [own]);
  for (const position of positions) {
    const topic = topics[position];
    // A mere string could name any tenant, `system` too.
    if (topic && typeOf(topic.typed) === 'address') tenants.add(topic.readable as string);
  }
  return tenants;
}

/** Turns one source's chain events into events to publish. */
export class Decoder {
  /** Names and addresses come again and again. */
  private readonly recentTopics = new LRUCache<string, Value>({
    maxSize: MIB / 4,
    sizeCalculation: (_, base64) => base64.length,
  });

  private readonly tokens: TokenReader;

  constructor(
    private readonly xdr: Xdr,
    private readonly source: { tenant: string; network: string },
    private readonly settings: Pick<SourceSettings, 'topics' | 'tenant_topics'> & { type_topics?: number[] },
    private readonly descriptions?: { of(raw: RawEvent): Description[] },
  ) {
    this.tokens = new TokenReader(xdr, source.network);
  }

  decode(raw: RawEvent): Decoded {
    const topicsXdr = [raw.topic ?? []].flat() as string[];
    const topics = topicsXdr.map((base64) => this.readTopic(base64));
    const readable = topics.map((topic) => (typeof topic === 'string' ? undefined : topic.readable));
    // Only a fee outlives a failed call. Older servers also stream what was rolled back, and diagnostics.
    const happened = raw.type !== 'diagnostic' && (raw.inSuccessfulContractCall !== false || readable[0] === 'fee');
    if (!happened || !matchesTopics(this.settings.topics, readable)) return { raw, events: [], topics: [] };

    const value = this.read(raw.value, 'The value');
    const parts = [...topics, value];
    const error = parts.find((part) => typeof part === 'string');
    if (error !== undefined) return { raw, events: [], topics: [], problem: { reason: 'undecodable', error } };
    const amount = amountOf(readable[0], (value as Value).typed);
    const plain: ChainEventData = {
      event_id: raw.id,
      contract_id: raw.contractId,
      ledger: ledgerOf(raw.id),
      ledger_closed_at: isoTime(Date.parse(raw.ledgerClosedAt)),
      tx_hash: raw.txHash,
      topics: readable as Readable[],
      value: (value as Value).readable,
      amount,
      token: amount === undefined ? undefined : this.tokenOf(raw, topics as Value[], value as Value),
      xdr: { topics: topicsXdr, value: raw.value as string },
    };
    const named = this.nameOf(raw, topics as Value[], value as Value, plain.xdr);
    let excess = '';
    // Names never make a dead letter of an event that fits without them.
    for (const form of named ? [merged(plain, named), plain] : [plain]) {
      const data = Buffer.from(JSON.stringify(form));
      excess = limitProblem(data, parts as Value[]) ?? '';
      if (!excess) return { raw, events: this.eventsFor(raw, topics as Value[], data), topics: topics as Value[] };
    }
    return { raw, events: [], topics: [], problem: { reason: 'too_large', error: excess } };
  }

  private nameOf(raw: RawEvent, topics: Value[], value: Value, xdr: ChainEventData['xdr']): Named | undefined {
    if (raw.type === 'system') return undefined;
    for (const description of this.descriptions?.of(raw) ?? []) {
      const size = xdr.topics.reduce((sum, { length }) => sum + length, xdr.value.length);
      const typed = topics.map((topic) => topic.typed);
      const named = nameEvent(description, typed, value.typed, size);
      if (named) return named;
    }
    return undefined;
  }

  private tokenOf(raw: RawEvent, topics: Value[], value: Value): ChainEventData['token'] {
    const typed = topics.map((topic) => topic.typed);
    return this.tokens.read(raw.contractId, typed, value.typed);
  }

  private eventsFor(raw: RawEvent, topics: Value[], data: Buffer): NewEvent[] {
    const type = typeFor((this.settings.type_topics ?? [0]).map((position) => nameIn(topics[position]?.typed)));
    const tenants = tenantsOf(this.source.tenant, this.settings.tenant_topics, topics);
    return [...tenants].map((tenant) => ({ tenant, type, idempotencyKey: null, orderingKey: raw.contractId, data }));
  }

  private readTopic(base64: string): Value | string {
    const recent = this.recentTopics.get(base64);
    if (recent) return recent;
    const topic = this.read(base64, 'A topic');
    if (typeof topic !== 'string') this.recentTopics.set(base64, topic);
    return topic;
  }

  /** Gives the value, or why it cannot be read. */
  private read(base64: unknown, what: string): Value | string {
    if (typeof base64 !== 'string') return `${what} is not base64 XDR.`;
    try {
      const typed = this.xdr.decode(base64);
      return { typed, readable: toReadable(typed) };
    } catch (error) {
      return `${what} cannot be decoded (${messageOf(error)}). A later release may know its type.`;
    }
  }
}
