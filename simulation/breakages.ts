// What the simulation must find by itself: the chaos run's broken copies, and faults that release 0.1.0 had.
import { BREAKAGES as OF_CHAOS, type Patch } from '../chaos/breakages.js';
import type { SimulatedPromise } from './check/bounds.js';

export interface Breakage {
  patches: Patch[];
  /** It is caught if any of these is found broken. */
  breaks: SimulatedPromise[];
}

const COMMIT_WRITER = 'src/storage/sqlite/commit-writer.ts';
const STANDS: SimulatedPromise[] = ['due work starts in time', 'health is not ok while due work stands'];

/** The same, with the SQLite form of the commit broken as PostgreSQL's is. */
function onSqlite(name: string, find: string, more: SimulatedPromise[] = []): Breakage {
  const { patches, breaks } = OF_CHAOS[name];
  return { patches: [...patches, { file: COMMIT_WRITER, find, replace: '{}' }], breaks: [...breaks, ...more] };
}

function once(file: string, find: string, replace: string, promise: SimulatedPromise): Breakage {
  return { patches: [{ file, find, replace }], breaks: [promise] };
}

export const BREAKAGES: Record<string, Breakage> = {
  'answer-before-commit': OF_CHAOS['answer-before-commit'],
  'no-fencing': onSqlite('no-fencing', "throw new Refusal('fenced');", STANDS),
  'cursor-outside-transaction': OF_CHAOS['cursor-outside-transaction'],
  'no-idempotency': OF_CHAOS['no-idempotency'],
  'stale-routes': onSqlite('stale-routes', "throw new Refusal('stale_routes');"),
  'lines-in-memory': OF_CHAOS['lines-in-memory'],
  'probes-oldest-first': {
    patches: [
      {
        file: 'src/delivery/lane/probe-finder.ts',
        find: 'const { chosen } = choice;',
        replace: 'const chosen = undefined;',
      },
    ],
    breaks: ['a good event passes a receiver that refuses others'],
  },
  'tasks-starve': {
    patches: [
      { file: 'src/runtime/tasks.ts', find: 'of tasksOfRound(untried, round)', replace: 'of untried.slice(0, 100)' },
    ],
    breaks: ["no tenant's load delays another's"],
  },
  // An erasure tells old events from new ones by their time.
  'erasure-by-time': {
    patches: [
      {
        file: 'src/storage/upkeep/erasure-store.ts',
        find: 'if (cutoff.place === undefined) return events;',
        replace: 'return events;',
      },
    ],
    breaks: ['nothing accepted is lost'],
  },
  // A dead node's lease lasts until the database's clock has reached its end, however far that clock has gone back.
  'lease-by-time': {
    patches: [
      { file: 'src/cluster/membership.ts', find: 'askedAt - since >= store.LEASE_MS ||', replace: '' },
      { file: 'src/storage/node-store.ts', find: '(isAhead || row.expires_at < now)', replace: 'row.expires_at < now' },
    ],
    breaks: STANDS,
  },
  // A rate limit waits for the time at which the lane's former owner was last active.
  'rate-limit-by-time': {
    patches: [
      {
        file: 'src/delivery/lane/attempts.ts',
        find: 'this.notBefore = Math.min(this.notBefore, now + SECOND + TRANSIT_MS);',
        replace: '',
      },
    ],
    breaks: STANDS,
  },
  // One for each check of progress that none of the above has to trip.
  'no-shares': once(
    'src/common/flow/sharing.ts',
    'held === 0 || held + amount <= most',
    'true',
    "no tenant's load delays another's",
  ),
  'never-degraded': once(
    'src/ops/health.ts',
    "problems.length > 0 ? 'degraded' : 'ok'",
    "'ok'",
    'health is not ok while due work stands',
  ),
  'gaps-stay': once(
    'src/features/soroban/reading/rescanner.ts',
    'if (gaps !== source.gaps)',
    'if (false)',
    'a source catches up, and a rescan fills its gaps',
  ),
  'tasks-stand': once('src/runtime/tasks.ts', 'tasks.filter(({ key }) => !still.has(key))', '[]', 'every task ends'),
  'four-days': once(
    'src/delivery/lane/circuit.ts',
    'LONGEST_OPEN_MS = 5 * DAY',
    'LONGEST_OPEN_MS = 4 * DAY',
    'five days down disable an endpoint, and no fewer',
  ),
  'lanes-stay': once(
    'src/delivery/lanes.ts',
    "if (lane.tenure !== 'abandoned') this.lanes.delete",
    'if (false) this.lanes.delete',
    'rows and memory return to their level',
  ),
  'changes-twice': once(
    'src/api/operation.ts',
    'call.idempotencyKey === undefined ? audited',
    'true ? audited',
    'a change that is asked for twice is made once',
  ),
};
