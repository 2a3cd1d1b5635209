// A thread that runs scripts. `workerData` is how many steps it gives one.
import { constants, getPriority, setPriority } from 'node:os';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { systemClock } from '../../common/clock.js';
import type { Job, Turn } from './job.js';
import { runJob } from './run-job.js';
import { Sandbox } from './sandbox.js';

/** No job is begun after this, so that another tenant gets its turn. */
const TURN_MS = 4;
/** Beside a busy thread it then gets a quarter of a core. */
const NICER_BY = 5;

const port = parentPort as MessagePort;
let time = 0;
// QuickJS asks this thread for the time and its zone, and nothing else here does.
Date.now = () => time;
Date.prototype.getTimezoneOffset = () => 0;

// The slow thread can keep a core for a fifth of a second at a time. Only on Linux has it a priority of its own.
if (workerData === Infinity && process.platform === 'linux')
  setPriority(Math.min(getPriority() + NICER_BY, constants.priority.PRIORITY_LOW));

const sandbox = await Sandbox.create();

port.on('message', (jobs: Job[]) => {
  const began = systemClock.monotonic();
  const turn: Turn = { results: [], spentMs: 0, wastedMs: 0 };
  for (const job of jobs) {
    time = job.time;
    const result = runJob(sandbox, job, workerData);
    const tookMs = systemClock.monotonic() - began - turn.spentMs;
    turn.results.push(result);
    turn.spentMs += tookMs;
    if (!result || result.kind === 'failed') turn.wastedMs += tookMs;
    if (turn.spentMs > TURN_MS) break;
  }
  port.postMessage(turn);
});
