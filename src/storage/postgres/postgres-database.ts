import { Socket } from 'node:net';
import pg from 'pg';
import { type Clock, SECOND } from '../../common/clock.js';
import { databaseUnavailable, messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { type Database, type QueryAnswer, readInteger, type Transaction, transact } from '../sql/database.js';
import { createQueryBuilder } from '../sql/query-builder.js';
import { callCommit, WAIT_FOR_DISK } from './commit-function.js';
import { NotifyLink } from './notify-link.js';
import { AT_CONNECT, connectionOptions, explainFailedStart } from './searching-client.js';
import { ServerGuard } from './server-guard.js';

/** A `pg` client or pool. */
export interface Queryable {
  query(config: pg.QueryConfig): Promise<pg.QueryResult>;
}

const CONTROL_CONNECTIONS = 3;
/** Shorter than a node's lease, so a frozen node's locks are gone before others need them. */
const BEGIN = `begin isolation level read committed; set local idle_in_transaction_session_timeout = '8s';
  set local statement_timeout = '30s'; set local jit = off; select ${WAIT_FOR_DISK}`;
/**
 * Old statistics make a short statement look costly, and compiling it then takes ten times as long as running it.
 * Behind a pooler this does nothing, since the setting would stay with a connection that others go on to use.
 */
const WITHOUT_JIT = "select set_config('jit', 'off', false) where pg_backend_pid() = $1";
/** Lifts the limits that the role or the URL has set, and leaves the server's other cores to the nodes' work. */
const FOR_LONG_STATEMENTS = 'set statement_timeout = 0; set lock_timeout = 0; set max_parallel_maintenance_workers = 0';
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Lost connections, rollbacks, lack of resources, shutdowns, I/O errors, a standby, refused logins and lock waits. */
const TRANSIENT_STATE = /^(08|40|53|57|58|25006|25P03|28|3D000|55P03)/;
/** The server's code for its files. A failure there that has no state of its own, such as a quota's, comes as XX000. */
const FILE_ACCESS = /^(md|fd|buffile|slru|xlog)\.c$/;
const CONNECTION_ENDED = /^(08|57P|25P03)/;

const OUR_TYPES = new pg.TypeOverrides();
OUR_TYPES.setTypeParser(pg.types.builtins.INT8, readInteger);

function translate(error: unknown): unknown {
  // Read by its shape, because the caller's own copy of `pg` may have thrown it.
  const { severity, code, file = '' } = error as pg.DatabaseError;
  const isServersOwn = TRANSIENT_STATE.test(code ?? '') || FILE_ACCESS.test(file);
  // A server with a full disk can refuse a connection with XX000, as a statement's own fault would have.
  const isTransient = AT_CONNECT in (error as object) || (severity ? isServersOwn : !(error instanceof TypeError));
  return isTransient ? databaseUnavailable(code ?? messageOf(error), error) : error;
}

/** With `commitName`, the commit's statement stays prepared on each connection. */
export function sessionOn(
  client: Queryable,
  guard?: ServerGuard,
  commitName?: string,
): Omit<Transaction, 'afterCommit'> {
  async function run(text: string, values?: readonly unknown[], more?: Partial<pg.QueryConfig>): Promise<QueryAnswer> {
    try {
      const { rows = [], rowCount } = await client.query({ text, values: values as unknown[], ...more });
      return { rows, changes: rowCount ?? 0 };
    } catch (error) {
      // A statement that comes as plain text may be a projection's, whose errors say nothing of the server.
      const fault = more && guard?.notice(error);
      throw fault ? databaseUnavailable(fault, error) : translate(error);
    }
  }
  return {
    dialect: 'postgres',
    isShared: true,
    db: createQueryBuilder('postgres', (query) => run(query.sql, query.parameters, { types: OUR_TYPES })),
    commit: (commit) =>
      callCommit((sql, parameters) => run(sql, parameters, { types: OUR_TYPES, name: commitName }), commit),
    query: async (sql, params) => (await run(sql, params)).rows,
  };
}

/** A pooler greets its clients with a process id of its own making. */
function greetedPid(client: pg.ClientBase): number | undefined {
  return (client as { processID?: number }).processID;
}

function createPool(config: pg.PoolConfig, sockets: Set<Socket>, guard: ServerGuard, log: Logger): pg.Pool {
  const stream = (): Socket => {
    const socket = new Socket();
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    return socket;
  };
  const onConnect = async (client: pg.ClientBase): Promise<void> => {
    await guard.admit(client.on('error', () => undefined));
    await client.query(WITHOUT_JIT, [greetedPid(client)]);
  };
  const pool = new pg.Pool({ ...config, stream, onConnect, idleTimeoutMillis: 60_000 });
  // A connection that breaks fails its next query, which is where that is handled.
  pool.on('error', (err) => log.debug({ err }, 'an idle database connection broke'));
  return pool;
}

async function transactOn<T>(pool: pg.Pool, guard: ServerGuard, work: (tx: Transaction) => Promise<T>): Promise<T> {
  const client = await pool.connect().catch((error: unknown) => Promise.reject(translate(error)));
  let isBroken = false;
  const watched: Queryable = {
    async query(config) {
      if (isBroken) throw new Error('connection lost');
      try {
        return await client.query(config);
      } catch (error) {
        // `severity` is in the server's language, so only its presence tells anything.
        const { severity, code = '' } = error as pg.DatabaseError;
        isBroken = !severity || CONNECTION_ENDED.test(code);
        throw error;
      }
    },
  };
  try {
    return await transact(sessionOn(watched, guard), BEGIN, work);
  } finally {
    client.release(isBroken);
  }
}

/** `pool` is made for this one statement, which would else keep a connection from others for hours. */
async function runLongOn(pool: pg.Pool, statements: string[], signal: AbortSignal | undefined): Promise<void> {
  const client = await pool.connect().catch((error: unknown) => Promise.reject(translate(error)));
  const disconnect = (): void => void client.end();
  signal?.addEventListener('abort', disconnect);
  try {
    for (const text of statements) {
      signal?.throwIfAborted();
      await client.query({ text, query_timeout: LONGEST_TIMER_MS } as pg.QueryConfig);
    }
  } finally {
    signal?.removeEventListener('abort', disconnect);
    client.release(true);
  }
}

async function describeServer(pool: pg.Pool): Promise<{ encoding: string; isPooled: boolean }> {
  const client = await pool.connect();
  try {
    const { rows } = await client.query(
      "select current_setting('server_encoding') as encoding, pg_backend_pid() as pid",
    );
    return { encoding: rows[0].encoding, isPooled: rows[0].pid !== greetedPid(client) };
  } finally {
    client.release();
  }
}

export async function openPostgres(url: string, poolSize: number, log: Logger, clock: Clock): Promise<Database> {
  const sockets = new Set<Socket>();
  const dropConnections = (): void => {
    for (const socket of sockets) socket.destroy();
  };
  const guard = new ServerGuard(dropConnections);
  const options = connectionOptions(url);
  const pool = createPool({ ...options, max: poolSize, query_timeout: 30_000 }, sockets, guard, log);
  const controlPool = createPool({ ...options, max: CONTROL_CONNECTIONS, query_timeout: 15_000 }, sockets, guard, log);
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    // A server that has gone silent never answers the goodbye.
    const ended = (): Promise<unknown> => Promise.all([pool.end(), controlPool.end()]);
    const waited = (): Promise<void> => new Promise((resolve) => clock.after(SECOND, resolve).unref());
    closed ??= Promise.race([ended(), waited()]).then(dropConnections);
    return closed;
  };
  let isPooled: boolean;
  try {
    const server = await describeServer(pool);
    if (server.encoding !== 'UTF8') throw new Error('the database must have the encoding UTF8');
    isPooled = server.isPooled;
  } catch (error) {
    await close();
    throw explainFailedStart(error);
  }
  const session = sessionOn(pool, guard);
  return {
    ...session,
    clock,
    createLink: (events) => new NotifyLink(url, session, clock, events),
    control: {
      // Prepared statements do not last behind a pooler.
      ...sessionOn(controlPool, guard, isPooled ? undefined : 'surehook_commit'),
      transaction: (work) => transactOn(controlPool, guard, work),
    },
    transaction: (work) => transactOn(pool, guard, work),
    read: (sql, params) =>
      transactOn(pool, guard, (tx) => tx.query('set transaction read only').then(() => tx.query(sql, params))),
    runLong(sql, signal) {
      // Behind a pooler, a setting would stay with a connection that others go on to use.
      const statements = isPooled ? [sql] : [FOR_LONG_STATEMENTS, sql];
      return runLongOn(createPool({ ...options, max: 1 }, sockets, guard, log), statements, signal);
    },
    trouble: undefined,
    confirmFit: () => guard.confirm(controlPool).catch((error: unknown) => Promise.reject(translate(error))),
    dropConnections,
    close,
  };
}
