import type Sqlite from 'better-sqlite3';
import type { Key } from '../../common/keys.js';
import { LAST_PLACE_ON_SQLITE } from '../migrations/007-resilience.js';
import {
  type Ahead,
  type CommitColumns,
  type CommitResult,
  MOST_AHEAD,
  PLACES_PER_COMMIT,
  type Verdict,
  withoutWrites,
} from '../queue/commit.js';
import { ERASED_TENANT, isPending, State } from '../sql/schema.js';
import type { HashedKeys } from './hashed-keys.js';

const STATEMENTS = {
  routingVersion: "select value from surehook_sequences where name = 'routing_version'",
  fence: 'select 1 from surehook_nodes where id = ? and epoch = ?',
  changedRoute: `select 1 from surehook_endpoints indexed by surehook_endpoints_by_version
    where version > ? and (tenant = '${ERASED_TENANT}' or tenant in (select value from json_each(?)))`,
  nextPlace: "update surehook_sequences set value = value + 1 where name = 'place' returning value",
  lastPlace: `select ${LAST_PLACE_ON_SQLITE}`,
  insertWakeup: 'insert into surehook_wakeups (endpoint, nudge, created_at) values (?, 0, ?)',
  insertAttempt: 'insert into surehook_attempts (event, endpoint, number, record) values (?, ?, ?, ?)',
  insertTally: 'insert into surehook_tallies (at, counts) values (?, ?)',
  settleAttempt: `update surehook_deliveries
    set state = ?, due_at = ?, reason = ?, ended_at = ?, attempt_count = attempt_count + 1,
        last_response_code = ?, last_error = ?, first_attempt = coalesce(?, first_attempt)
    where event = ? and endpoint = ? and +state = ? and attempt_count = ?`,
  settleWithoutAttempt: `update surehook_deliveries set state = ?, due_at = ?, reason = ?, ended_at = ?
    where event = ? and endpoint = ? and +state = ? and attempt_count = ?`,
  ahead: `select string_agg(event, ',') from (select event from surehook_deliveries
    where endpoint = ? and line = ? and place < ? order by place desc limit ${MOST_AHEAD})`,
  leaveQueue: 'update surehook_deliveries set line = null, place = null where event = ? and endpoint = ?',
  unblockHead: `update surehook_deliveries set state = ${State.fresh}
    where endpoint = :endpoint and +state = ${State.blocked} and event =
      (select event from surehook_deliveries where endpoint = :endpoint and line = :orderingKey order by place limit 1)`,
};

const ROWS_PER_INSERT = 10;

/** Inserts several rows with each statement, which opens the table and its indexes once for all of them. */
class Inserter {
  private readonly one: Sqlite.Statement;
  private readonly several: Sqlite.Statement;

  constructor(
    handle: Sqlite.Database,
    table: string,
    private readonly columns: string[],
  ) {
    const row = `(${columns.map(() => '?')})`;
    // A failure undoes the whole commit, so `or fail` spares each statement a journal of its own.
    const insert = `insert or fail into ${table} (${columns}) values`;
    this.one = handle.prepare(`${insert} ${row}`);
    this.several = handle.prepare(`${insert} ${Array(ROWS_PER_INSERT).fill(row)}`);
  }

  /** `values` are those of all rows, end to end. */
  run(values: unknown[]): void {
    const width = this.columns.length;
    for (let at = 0; at < values.length; ) {
      const rows = values.length - at >= ROWS_PER_INSERT * width ? ROWS_PER_INSERT : 1;
      (rows === 1 ? this.one : this.several).run(...values.slice(at, at + rows * width));
      at += rows * width;
    }
  }
}

class Refusal extends Error {
  constructor(readonly verdict: Verdict) {
    super(verdict);
  }
}

/** The SQLite form of a `Commit`. Inside a transaction it works under a savepoint. */
export class CommitWriter {
  private readonly statements: Record<keyof typeof STATEMENTS, Sqlite.Statement>;
  private readonly events: Inserter;
  private readonly deliveries: Inserter;
  private readonly writeAtomically: (commit: CommitColumns, routingVersion: number) => CommitResult;

  constructor(
    handle: Sqlite.Database,
    private readonly hashedKeys: HashedKeys,
  ) {
    const prepared = Object.entries(STATEMENTS).map(([name, sql]) => [name, handle.prepare(sql)]);
    this.statements = Object.fromEntries(prepared);
    const eventColumns =
      'key tenant type idempotency_key hashed_key key_hash ordering_key data attributes stored_after';
    this.events = new Inserter(handle, 'surehook_events', eventColumns.split(' '));
    this.deliveries = new Inserter(handle, 'surehook_deliveries', 'event endpoint tenant state line place'.split(' '));
    this.writeAtomically = handle.transaction(this.writeAll.bind(this)).immediate;
  }

  write(commit: CommitColumns): CommitResult {
    const routingVersion = this.statements.routingVersion.pluck().get() as number;
    try {
      return this.writeAtomically(commit, routingVersion);
    } catch (error) {
      const isKeyTaken = /^SQLITE_CONSTRAINT_(UNIQUE|PRIMARYKEY)/.test((error as { code?: string }).code ?? '');
      if (!isKeyTaken && !(error instanceof Refusal)) throw error;
      return withoutWrites(error instanceof Refusal ? error.verdict : 'key_taken', routingVersion);
    }
  }

  private writeAll(commit: CommitColumns, routingVersion: number): CommitResult {
    const { fence, changedRoute, insertWakeup, insertTally } = this.statements;
    if (commit.fence && !fence.get(commit.fence.node, commit.fence.epoch)) throw new Refusal('fenced');
    const mayBeStale = commit.keys.length > 0 && routingVersion > commit.routingVersion;
    if (mayBeStale && changedRoute.get(commit.routingVersion, JSON.stringify(commit.events.tenant))) {
      throw new Refusal('stale_routes');
    }
    this.insertEvents(commit);
    const firstPlace = this.insertDeliveries(commit);
    for (const endpoint of commit.wakeups) insertWakeup.run(endpoint, commit.now);
    this.settle(commit);
    if (commit.tally !== null) insertTally.run(commit.now, commit.tally);
    const ahead = firstPlace !== null && commit.fence ? this.findAhead(commit, firstPlace) : [];
    return { verdict: 'committed', routingVersion, unblocked: this.unblockHeads(commit), ahead };
  }

  private insertEvents({ keys, events, data }: CommitColumns): void {
    const { tenant, type, idempotencyKey, orderingKey, attributes, size } = events;
    const { lastPlace } = this.statements;
    const hashes = this.hashedKeys.take(keys, tenant, idempotencyKey);
    if (!hashes) throw new Refusal('key_taken');
    const storedAfter = keys.length > 0 ? lastPlace.pluck().get() : null;
    const values: unknown[] = [];
    let end = 0;
    for (let i = 0; i < keys.length; i++) {
      const start = end;
      end += size[i] as number;
      const bytes = data.subarray(start, end);
      values.push(
        keys[i],
        tenant[i],
        type[i],
        hashes[i] === null ? idempotencyKey[i] : null,
        hashes[i] === null ? null : idempotencyKey[i],
        hashes[i],
        orderingKey[i],
        bytes,
        attributes[i] ?? null,
        storedAfter,
      );
    }
    this.events.run(values);
  }

  /** Gives the first place, if any was needed. */
  private insertDeliveries({ keys, events, deliveries }: CommitColumns): number | null {
    const { nextPlace } = this.statements;
    const isOrdered = deliveries.orderingKeys.some((orderingKey) => orderingKey !== null);
    const firstPlace = isOrdered ? (nextPlace.pluck().get() as number) * PLACES_PER_COMMIT : null;
    const values: unknown[] = [];
    deliveries.events.forEach((event, i) => {
      const orderingKey = deliveries.orderingKeys[i];
      const place = orderingKey === null ? null : (firstPlace as number) + event;
      values.push(keys[event], deliveries.endpoints[i], events.tenant[event], State.fresh, orderingKey, place);
    });
    this.deliveries.run(values);
    return firstPlace;
  }

  private findAhead({ deliveries }: CommitColumns, firstPlace: number): Ahead[] {
    const ahead = this.statements.ahead.pluck();
    const { events, endpoints, orderingKeys } = deliveries;
    return events.map((event, i) => ahead.get(endpoints[i], orderingKeys[i], firstPlace + event) as Ahead);
  }

  private settle({ settlements, now }: CommitColumns): void {
    const { settleAttempt, settleWithoutAttempt, insertAttempt, leaveQueue } = this.statements;
    const { wasState, wasAttempts, orderingKey, dueAt, reason, responseCode, error, firstAttempt, record } =
      settlements;
    settlements.state.forEach((state, i) => {
      const [event, endpoint] = [settlements.event[i], settlements.endpoint[i]];
      const endedAt = isPending(state) ? null : now;
      const outcome = [state, dueAt[i], reason[i], endedAt];
      const asRead = [event, endpoint, wasState[i], wasAttempts[i]];
      const { changes } = settlements.isAttempt[i]
        ? settleAttempt.run(...outcome, responseCode[i], error[i], firstAttempt[i], ...asRead)
        : settleWithoutAttempt.run(...outcome, ...asRead);
      if (changes === 0) throw new Refusal('outdated');
      if (record[i] !== null) insertAttempt.run(event, endpoint, (wasAttempts[i] as number) + 1, record[i]);
      if (orderingKey[i] !== null && endedAt !== null) leaveQueue.run(event, endpoint);
    });
  }

  private unblockHeads({ settlements }: CommitColumns): Key[] {
    const unblocked = new Set<Key>();
    settlements.orderingKey.forEach((orderingKey, i) => {
      if (orderingKey === null) return;
      const endpoint = settlements.endpoint[i];
      if (this.statements.unblockHead.run({ endpoint, orderingKey }).changes > 0) unblocked.add(String(endpoint));
    });
    return [...unblocked];
  }
}
