// In a unique index, a random idempotency key has a page written when it comes and again when it goes. So SQLite keeps
// it in the column `hashed_key`, and only appends its hash to the log `key_changes`. The writer holds a sorted copy of
// that log in memory, and files it in `key_hashes` in rounds, in which many changes share each page.
// What is in memory is in temporary tables, so that it rolls back with a transaction.
import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { MINUTE } from '../../common/clock.js';
import type { Candidate, WantedKey } from '../sql/database.js';
import type { Connection } from './connection.js';

/** At most some 15 MB of memory, and as many rows to read at a start. */
const CHANGES_PER_ROUND = 400_000;
/** A quiet store has rounds too, so that the hash of an erased key does not stay. */
const LONGEST_PAUSE_MS = 10 * MINUTE;
/** So a round ends before the log has grown by half. */
const FILED_PER_CHANGE = 3;
const LEAST_STEP = 100;
/** The hashes of one key, for all tenants, lie in one range of this length. With 47 bits, a hash takes six bytes. */
const RANGE = 2 ** 17;
const ABOVE_ALL = 2 ** 47;
/** The client's own keys start with the time, so the index takes them at one end, however large it is. */
const IN_TIME_ORDER = /^auto_[0-9a-z]{8}[\w-]{16}$/;

const IN_MEMORY = `pragma temp.page_size = 1024;
  create temp table unfiled (hash integer, event integer, is_held integer, primary key (hash, event)) without rowid;
  create temp table filing (copied, paused_at, round_to, next_hash, filed);
  insert into filing (copied) values (0)`;

interface Filing {
  /** The log is in `unfiled` up to this id. */
  copied: number;
  /** When the first change since the last round was seen. */
  paused_at: number | null;
  /** The round under way files the log at least up to this id. */
  round_to: number | null;
  next_hash: number;
  filed: number;
}

interface LogEnds {
  first: number | null;
  last: number | null;
}

const READ_FILING = `select *, (select min(id) from surehook_key_changes) as first,
  (select max(id) from surehook_key_changes) as last from filing`;
const COPY_LOG = 'insert or replace into unfiled select hash, event, is_held from surehook_key_changes where id > ?';
const APPEND = `insert into surehook_key_changes (hash, event, is_held)
  select value ->> 0, value ->> 1, 1 from json_each(?)`;
const FIND = `${['surehook_key_hashes', 'unfiled']
  .map(
    (table) => `select wanted.key as wanted, event from json_each(?) wanted
      cross join ${table} on hash between value and value + ?`,
  )
  .join(' union all ')} limit +?`;
const IS_HELD_BY = 'select 1 from surehook_events where key = ? and hashed_key = ? and +tenant = ?';
const INDEXED = 'surehook_events indexed by surehook_events_by_idempotency_key';
const HAS_INDEXED = `select 1 from ${INDEXED} where idempotency_key is not null limit 1`;
const IS_ANY_INDEXED = `select 1 from json_each(?)
  cross join ${INDEXED} on idempotency_key = value ->> 0 and tenant = value ->> 1 limit 1`;
const END_OF_STEP = 'select hash from unfiled where hash >= ? order by hash limit 1 offset ?';
const IN_STEP = 'from unfiled where hash >= ? and hash < ?';
const FILE_STEP = [
  `insert or ignore into surehook_key_hashes select hash, event ${IN_STEP} and is_held`,
  `delete from surehook_key_hashes where (hash, event) in (select hash, event ${IN_STEP} and not is_held)`,
  `delete ${IN_STEP}`,
];

/** Without a tenant, the start of the key's range. */
export function hashOf([key, tenant]: WantedKey): number {
  const whole = Math.floor(Number.parseInt(hash('sha1', key).slice(0, 12), 16) / 2);
  const start = whole - (whole % RANGE);
  return tenant === undefined ? start : start + ((whole + crc32(tenant)) % RANGE);
}

/** Make it outside a transaction, on the writer's connection. */
export class HashedKeys {
  constructor(
    private readonly connection: Connection,
    private readonly now: () => number,
    private readonly changesPerRound = CHANGES_PER_ROUND,
  ) {
    connection.handle.exec(IN_MEMORY);
  }

  /**
   * For the events of a commit, in its transaction. Gives each one's hash, or null where the index is to see to its
   * key. Gives nothing if a key is taken.
   */
  take(events: ArrayLike<bigint>, tenants: string[], keys: (string | null)[]): (number | null)[] | undefined {
    const wanted: Required<WantedKey>[] = [];
    const changes: string[] = [];
    const hashes = keys.map((key, i) => {
      if (key === null || IN_TIME_ORDER.test(key)) return null;
      const hashed = hashOf([key, tenants[i]]);
      wanted.push([key, tenants[i] as string]);
      changes.push(`[${hashed},${events[i]}]`);
      return hashed;
    });
    if (wanted.length === 0) return hashes;
    this.file();
    const sought = hashes.filter((each) => each !== null);
    const isHashed = ({ wanted: i, event }: Candidate): boolean => this.has(IS_HELD_BY, event, ...(wanted[i] ?? []));
    if (this.candidates(sought, 0, -1).some(isHashed)) return undefined;
    if (this.has(HAS_INDEXED) && this.has(IS_ANY_INDEXED, JSON.stringify(wanted))) return undefined;
    this.connection.run(APPEND, [`[${changes.join()}]`]);
    return hashes;
  }

  /** See `Session.findHashed`. */
  find(wanted: WantedKey[], most: number): Candidate[] {
    this.catchUp();
    return this.candidates(wanted.map(hashOf), wanted[0]?.[1] === undefined ? RANGE - 1 : 0, most);
  }

  /** Takes a step of filing by itself, for the keys that are released while none is taken. */
  tend(): void {
    const isMigrated = this.has("select 1 from pragma_table_info('surehook_key_changes')");
    if (isMigrated) this.connection.handle.transaction(() => this.file())();
  }

  private has(sql: string, ...parameters: unknown[]): boolean {
    return this.connection.run(sql, parameters).rows.length > 0;
  }

  private candidates(hashes: number[], reach: number, most: number): Candidate[] {
    const json = JSON.stringify(hashes);
    return this.connection.run(FIND, [json, reach, json, reach, most]).rows as unknown as Candidate[];
  }

  /** After a start this copies all of the log. A change that was filed already is filed again, to no effect. */
  private catchUp(): Filing & LogEnds {
    const filing = this.connection.run(READ_FILING, []).rows[0] as unknown as Filing & LogEnds;
    if (filing.last !== null && filing.last > filing.copied) {
      this.connection.run(`${COPY_LOG} order by id`, [filing.copied]);
      this.connection.run('update filing set copied = ?', [filing.last]);
    }
    return filing;
  }

  private file(): void {
    const { first, last, paused_at, round_to, next_hash, filed } = this.catchUp();
    if (first === null || last === null) return;
    if (round_to !== null) this.step(round_to, next_hash, (last - round_to) * FILED_PER_CHANGE - filed);
    else if (paused_at === null) this.connection.run('update filing set paused_at = ?', [this.now()]);
    else if (last - first >= this.changesPerRound || this.now() - paused_at >= LONGEST_PAUSE_MS)
      this.connection.run('update filing set round_to = copied, next_hash = 0, filed = 0', []);
  }

  private step(roundTo: number, from: number, owed: number): void {
    const { connection } = this;
    const count = Math.max(owed, LEAST_STEP);
    const lastHash = connection.run(END_OF_STEP, [from, count - 1]).rows[0]?.hash as number | undefined;
    const below = lastHash === undefined ? ABOVE_ALL : lastHash + 1;
    for (const sql of FILE_STEP) connection.run(sql, [from, below]);
    connection.run('update filing set next_hash = ?, filed = filed + ?', [below, count]);
    if (below < ABOVE_ALL) return;
    connection.run('delete from surehook_key_changes where id <= ?', [roundTo]);
    // The ids of a log that has emptied start again.
    const copied = '(select coalesce(max(id), 0) from surehook_key_changes)';
    connection.run(`update filing set copied = ${copied}, paused_at = null, round_to = null`, []);
  }
}
