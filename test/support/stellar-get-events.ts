// `getEvents` as stellar-rpc 23 and later answer it: the same checks, in the same order, with the same texts.
import { eventId, type StellarChain, type StoredEvent } from './stellar-chain.js';
import { isValid } from './stellar-values.js';

const SCAN_WINDOW = 10_000;

export class RpcRefusal extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: string,
  ) {
    super(message);
  }
}

interface Filter {
  type?: string;
  contractIds?: string[];
  topics?: string[][];
}

export interface GetEventsParams {
  startLedger?: number;
  endLedger?: number;
  filters?: Filter[];
  pagination?: { cursor?: string; limit?: number };
}

export interface NodeView {
  oldest: number;
  latest: number;
  maxLimit: number;
  /** A filtered scan of more ledgers than this runs out of time. Without filters it reads only what it gives. */
  slowAfter: number;
}

function patternProblem(pattern: string[]) {
  const segments = pattern.at(-1) === '**' ? pattern.slice(0, -1) : pattern;
  if (pattern.length === 0) return 'topic must have at least 1 segment';
  if (segments.length > 4) return 'topic cannot have more than 4 segments';
  const at = segments.indexOf('**');
  return at < 0 ? undefined : `segment ${at + 1} invalid: wildcard '**' is only allowed as the last segment`;
}

function filterProblem({ type, contractIds = [], topics = [] }: Filter) {
  if (type?.split(',').some((name) => name !== 'contract' && name !== 'system')) {
    return "filter type invalid: if set, type must be either 'system' or 'contract'";
  }
  if (contractIds.length > 5) return 'maximum 5 contract IDs per filter';
  if (topics.length > 5) return 'maximum 5 topics per filter';
  const wrongId = contractIds.findIndex((id) => !isValid('ContractId', id));
  if (wrongId >= 0) return `contract ID ${wrongId + 1} invalid`;
  const wrongTopic = topics.findIndex(patternProblem);
  return wrongTopic < 0 ? undefined : `topic ${wrongTopic + 1} invalid: ${patternProblem(topics[wrongTopic])}`;
}

function check({ startLedger, endLedger, filters = [], pagination = {} }: GetEventsParams, maxLimit: number) {
  const { cursor, limit = 0 } = pagination;
  const unparsable = (detail: string) => new RpcRefusal(-32602, 'invalid parameters', detail);
  const refuse = (message: string) => new RpcRefusal(-32602, message);
  if (cursor !== undefined && !/^\d+-\d+$/.test(cursor)) throw unparsable(`invalid event id ${cursor}`);
  if (![startLedger ?? 0, endLedger ?? 0, limit].every((n) => n >>> 0 === n)) throw unparsable('not a uint32');
  const segments = filters.flatMap((filter) => filter.topics?.flat() ?? []);
  if (segments.some((text) => !/^\*\*?$/.test(text) && !isValid('ScVal', text))) throw unparsable('not an ScVal');
  if (cursor && (startLedger || endLedger)) throw refuse('ledger ranges and cursor cannot both be set');
  if (!cursor && !startLedger) throw refuse('startLedger must be positive');
  if (limit > maxLimit) throw refuse(`limit must not exceed ${maxLimit}`);
  if (filters.length > 5) throw refuse('maximum 5 filters per request');
  const wrong = filters.findIndex(filterProblem);
  if (wrong >= 0) throw refuse(`filter ${wrong + 1} invalid: ${filterProblem(filters[wrong])}`);
}

function matches({ type, contractIds, topics }: Filter, event: StoredEvent) {
  const fits = (pattern: string[]) =>
    (pattern.at(-1) === '**' ? event.topic.length >= pattern.length - 1 : event.topic.length === pattern.length) &&
    pattern.every((segment, i) => segment.startsWith('*') || segment === event.topic[i]);
  return (
    (!type || type.split(',').includes(event.type)) &&
    (!contractIds?.length || contractIds.includes(event.contractId)) &&
    (!topics?.length || topics.some(fits))
  );
}

/** The position after a cursor. Its index wraps around and carries nothing. */
function after(cursor: string) {
  const [toid, index] = cursor.split('-');
  return `${toid.padStart(19, '0')}-${String((Number(index) + 1) % 2 ** 32).padStart(10, '0')}`;
}

/** Gives the result as JSON text. */
export function getEvents(chain: StellarChain, node: NodeView, params: GetEventsParams) {
  check(params, node.maxLimit);
  const { filters = [], pagination = {} } = params;
  const { oldest, latest } = node;
  const limit = pagination.limit || 100;
  const start = pagination.cursor ? after(pagination.cursor) : eventId(params.startLedger as number);
  const first = Number(BigInt(start.slice(0, 19)) >> 32n);
  if (first < oldest || first > latest) {
    throw new RpcRefusal(-32600, `startLedger must be within the ledger range: ${oldest} - ${latest}`);
  }
  const end = Math.min(first + SCAN_WINDOW, latest + 1, params.endLedger || Infinity);
  const found: StoredEvent[] = [];
  for (let i = chain.indexOf(start); chain.events[i]?.ledger < end && found.length < limit; i++) {
    if (filters.length === 0 || filters.some((filter) => matches(filter, chain.events[i]))) found.push(chain.events[i]);
  }
  const last = found.length === limit ? found[limit - 1] : undefined;
  if (filters.length > 0 && (last?.ledger ?? end) - first > node.slowAfter) {
    throw new RpcRefusal(-32001, '[-32001] request exceeded processing limit threshold');
  }
  const rest = JSON.stringify({
    cursor: last?.id ?? eventId(end - 1, 1048575, 4095, 4294967295),
    latestLedger: latest,
    oldestLedger: oldest,
    latestLedgerCloseTime: String(chain.closeTime(latest)),
    oldestLedgerCloseTime: String(chain.closeTime(oldest)),
  });
  return `{"events":[${found.map((event) => event.json).join()}],${rest.slice(1)}`;
}
