// A stand-in for a Stellar RPC server, on loopback. It needs no test runner.
//
//   const rpc = await startStellarRpc();
//   rpc.chain.closeLedger([transfer(contract('token'), account('ann'), account('bob'), 5)]);
//   await rpc.stop();
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { listenOnLoopback } from './servers/loopback.js';
import { StellarChain } from './stellar-chain.js';
import { getLedgerEntries, simulateTransaction } from './stellar-contracts.js';
import { type GetEventsParams, getEvents, RpcRefusal } from './stellar-get-events.js';

export * from './stellar-chain.js';
export * from './stellar-contracts.js';
export * from './stellar-values.js';

const MAX_REQUEST_BYTES = 512 * 1024;
/** A node that is 30 s behind calls itself unhealthy. */
const HEALTHY_LAG = 6;

type Params = GetEventsParams & { keys?: string[]; transaction?: string };

export interface RpcCall {
  method: string;
  params: Params;
  request: IncomingMessage;
}

/** Answers in the server's place, as a proxy or a fault would, or else calls `pass`. `body` is the true answer. */
export type Interceptor = (call: RpcCall, response: ServerResponse, body: string, pass: () => void) => unknown;

export interface RpcOptions {
  /** Give two servers one chain to have a second provider. */
  chain?: StellarChain;
  /** How many ledgers it keeps. */
  retention?: number;
  maxLimit?: number;
  port?: number;
}

interface RpcState extends Required<Omit<RpcOptions, 'port'>> {
  lag: number;
  slowAfter: number;
}

function resultOf(rpc: RpcState, method: string, params: Params) {
  const latest = rpc.chain.latest - rpc.lag;
  const oldest = Math.max(2, latest - rpc.retention + 1);
  if (Array.isArray(params)) throw new RpcRefusal(-32602, 'invalid parameters');
  if (method === 'getEvents') return getEvents(rpc.chain, { ...rpc, oldest, latest }, params);
  if (method === 'getLedgerEntries') return getLedgerEntries(rpc.chain, latest, params.keys);
  if (method === 'simulateTransaction') return simulateTransaction(rpc.chain, latest, params.transaction);
  if (method === 'getNetwork') return JSON.stringify({ passphrase: rpc.chain.passphrase, protocolVersion: 27 });
  if (method === 'getLatestLedger')
    return JSON.stringify({ id: '0'.repeat(64), protocolVersion: 27, sequence: latest });
  if (method !== 'getHealth') throw new RpcRefusal(-32601, 'method not found', method);
  if (rpc.lag > HEALTHY_LAG) {
    const message = `[-32603] latency (${rpc.lag * 5}s) since last known ledger closed is too high (>30s)`;
    throw new RpcRefusal(-32603, message);
  }
  const range = { latestLedger: latest, oldestLedger: oldest, ledgerRetentionWindow: rpc.retention };
  return JSON.stringify({ status: 'healthy', ...range });
}

/** The `result` or `error` member of its answer. */
export function outcomeOf(rpc: RpcState, method: string, params: Params) {
  try {
    return `"result":${resultOf(rpc, method, params)}`;
  } catch (error) {
    if (!(error instanceof RpcRefusal)) throw error;
    return `"error":${JSON.stringify({ code: error.code, message: error.message, data: error.data })}`;
  }
}

export type StellarRpc = Awaited<ReturnType<typeof startStellarRpc>>;

export async function startStellarRpc(options: RpcOptions = {}) {
  const { chain = new StellarChain(), retention = 120_960, maxLimit = 10_000, port } = options;

  async function serve(request: IncomingMessage, response: ServerResponse) {
    if (request.method !== 'POST') return response.writeHead(405).end();
    if (!request.headers['content-type']?.startsWith('application/json')) return response.writeHead(415).end();
    const { id, method, params = {} } = JSON.parse((await text(request)).slice(0, MAX_REQUEST_BYTES));
    const body = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcomeOf(rpc, method, params)}}`;
    const pass = () => void response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    rpc.callCount++;
    return rpc.intercept ? rpc.intercept({ method, params, request }, response, body, pass) : pass();
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error) => response.writeHead(500).end(String(error)));
  });
  /** Every field but its address may be changed while it runs. */
  const rpc = {
    ...(await listenOnLoopback(server, port)),
    chain,
    retention,
    maxLimit,
    /** How many ledgers it is behind the chain. */
    lag: 0,
    slowAfter: Infinity,
    intercept: undefined as Interceptor | undefined,
    callCount: 0,
  };
  return rpc;
}
