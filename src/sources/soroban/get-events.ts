import { z } from 'zod';
import { SECOND } from '../../common/clock.js';
import { type EventFeed, OutOfRange, type Page } from './feed.js';
import { completedLedger, endOfLedger, fromCursor, ledgerOf, POSITION, type Position } from './position.js';
import { type RpcClient, RpcError } from './rpc-client.js';

const CONTRACTS_PER_FILTER = 5;
const FILTERS_PER_REQUEST = 5;
const SCAN_WINDOW = 10_000;
const OUT_OF_TIME = [-32001, 504];
const RANGE_ERROR = /must be (?:within|between) the [a-z ]+: (\d+)\D+(\d+)/;
const LIMIT_ERROR = /limit must not exceed ([1-9]\d*)/;

const closeTime = z
  .union([z.string(), z.number()])
  .nullish()
  .transform((seconds) => (/^[1-9]\d{8,10}$/.test(String(seconds)) ? Number(seconds) * SECOND : null));

const answerSchema = z.object({
  events: z.array(
    z.looseObject({
      id: z.string().regex(POSITION),
      contractId: z.string(),
      ledgerClosedAt: z.iso.datetime({ offset: true }),
      txHash: z.string(),
    }),
  ),
  cursor: z.string().regex(POSITION),
  latestLedger: z.uint32(),
  oldestLedger: z.uint32().default(0),
  latestLedgerCloseTime: closeTime,
  oldestLedgerCloseTime: closeTime,
});

type Answer = z.output<typeof answerSchema>;

/** Topics are matched on our side: the RPC's patterns are typed and of fixed length, and mixed filters lose events. */
function filtersFor(contracts: string[]): object[] {
  return Array.from({ length: Math.ceil(contracts.length / CONTRACTS_PER_FILTER) }, (_, i) => ({
    contractIds: contracts.slice(i * CONTRACTS_PER_FILTER, (i + 1) * CONTRACTS_PER_FILTER),
  }));
}

function toPage(answer: Answer, contracts: string[], after: Position): Page {
  const { latestLedger: latest, oldestLedger: oldest } = answer;
  const end = fromCursor(answer.cursor);
  const needed = completedLedger(after) + 1;
  // Some providers answer a position that they do not hold with an empty success.
  if (needed < oldest || ledgerOf(after) > latest) throw new OutOfRange(needed, { oldest, latest });
  if (end < after) throw new RpcError("The RPC's cursor ran backwards.");
  if (ledgerOf(end) > latest) throw new RpcError("The RPC's cursor lies beyond its latest ledger.");
  if (answer.events.some(({ id }, i) => id > end || id < (answer.events[i - 1]?.id ?? ''))) {
    throw new RpcError("The RPC's events are out of order, or lie beyond its cursor.");
  }
  const isAsked = (contract: string): boolean => contracts.length === 0 || contracts.includes(contract);
  const events = answer.events.filter(
    ({ id, contractId }, i) => id > after && id !== answer.events[i - 1]?.id && isAsked(contractId),
  );
  const times = { oldestClosedAt: answer.oldestLedgerCloseTime, latestClosedAt: answer.latestLedgerCloseTime };
  return { events, end, view: { oldest, latest, ...times } };
}

/** The feed on `getEvents`. It learns from the server's refusals how much it may ask for. */
export class GetEventsFeed implements EventFeed {
  readonly maxContracts = CONTRACTS_PER_FILTER * FILTERS_PER_REQUEST;
  private maxLimit = 10_000;
  /** Set while the server cannot scan its whole window in time. */
  private span: number | undefined;

  constructor(private readonly rpc: RpcClient) {}

  async read(contracts: string[], after: Position, wanted: number): Promise<Page> {
    const limit = Math.min(wanted, this.maxLimit);
    try {
      const page = toPage(await this.fetch(contracts, after, limit), contracts, after);
      if (page.end === endOfLedger(page.view.latest)) this.span = undefined;
      return page;
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      if (OUT_OF_TIME.includes(error.code as number)) this.span = Math.ceil((this.span ?? SCAN_WINDOW) / 4);
      const allowed = error.code === 'too_large' ? limit >> 2 : Number(LIMIT_ERROR.exec(error.message)?.[1]);
      if (!(allowed >= 1 && allowed < limit)) throw error;
      this.maxLimit = allowed;
      return this.read(contracts, after, allowed);
    }
  }

  private async fetch(contracts: string[], after: Position, limit: number): Promise<Answer> {
    const startLedger = completedLedger(after) + 1;
    const ask = (range: object, pagination: object): Promise<Answer> =>
      this.rpc
        .call('getEvents', answerSchema, { ...range, filters: filtersFor(contracts), pagination })
        .catch((error: RpcError) => {
          const range = RANGE_ERROR.exec(error.message);
          throw range ? new OutOfRange(startLedger, { oldest: Number(range[1]), latest: Number(range[2]) }) : error;
        });

    if (this.span !== undefined) {
      // A cursor cannot go with an end, so this reads its ledger from the start, and must get past the position.
      const isMidLedger = startLedger === ledgerOf(after);
      const range = { startLedger, endLedger: startLedger + this.span };
      const answer = await ask(range, { limit: isMidLedger ? this.maxLimit : limit }).catch(unlessOutOfRange);
      if (answer && answer.cursor > after) return answer;
    }
    // A cursor at the end of the ledger before the oldest is out of range, though nothing has been lost.
    const isAtEdge = (oldest: number): boolean => oldest === startLedger && oldest > ledgerOf(after);
    try {
      const answer = await ask({}, { cursor: after, limit });
      if (!isAtEdge(answer.oldestLedger)) return answer;
    } catch (error) {
      if (!(error instanceof OutOfRange && isAtEdge(error.range.oldest))) throw error;
    }
    return ask({ startLedger }, { limit });
  }
}

function unlessOutOfRange(error: unknown): undefined {
  if (!(error instanceof OutOfRange)) throw error;
}
