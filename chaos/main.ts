// npm run chaos -- --seed N. See docs/chaos.md.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { useScratchFolder } from '../bench/lib/scratch.js';
import { COMMAND, STORES, type Store } from '../bench/lib/surehook.js';
import { BREAKAGES } from './breakages.js';
import { buildBrokenCopy } from './broken-copy.js';
import { check } from './check/checker.js';
import { FAULTS } from './faults.js';
import { printReport } from './report.js';
import { runChaos } from './run.js';
import { type Planned, planFaults } from './schedule.js';

interface Flags {
  seed: number;
  store?: Store;
  faults?: number;
  kinds?: string[];
  break?: string;
  history?: string;
}

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1.');
  return Number(text);
}

function kindsIn(text: string): string[] {
  const kinds = text.split(',');
  if (kinds.every((kind) => Object.hasOwn(FAULTS, kind))) return kinds;
  throw new InvalidArgumentError(`Use any of ${Object.keys(FAULTS).join(', ')}.`);
}

const flags = new Command('npm run chaos --')
  .option('--seed <n>', 'decides the schedule', wholeNumber, 1)
  .addOption(new Option('--store <name>', 'one store (default: each in turn)').choices(STORES))
  .option('--faults <n>', 'how many (default: 200)', wholeNumber)
  .option('--kinds <a,b>', 'only these kinds of fault', kindsIn)
  .addOption(new Option('--break <name>', 'run a broken copy, which must be caught').choices(Object.keys(BREAKAGES)))
  .option('--history <file>', 'save all that was recorded, as JSON')
  .parse()
  .opts<Flags>();

const scratch = useScratchFolder();
const breakage = flags.break ? BREAKAGES[flags.break] : undefined;
const { seed, store: chosen, faults = 200, kinds } = { ...breakage?.run, ...flags };
const command = breakage ? await buildBrokenCopy(breakage.patches, join(scratch, 'broken')) : COMMAND;

function announce({ kind, target, ms }: Planned): void {
  console.log(`${new Date().toISOString()}  ${kind.padEnd(20)}${target.padEnd(17)}${ms} ms`);
}

for (const store of chosen ? [chosen] : STORES) {
  console.log(`# Seed ${seed}, ${faults} faults on ${store}${breakage ? `, broken by ${flags.break}` : ''}\n`);
  const plan = planFaults(seed, store, faults, kinds);
  const history = await runChaos({ seed, store, plan, command, onFault: announce });
  if (flags.history) writeFileSync(flags.history, JSON.stringify(history));
  const verdicts = check(history);
  printReport(history, verdicts);
  const broken = verdicts.filter(({ breaches }) => breaches.length > 0).map(({ promise }) => promise);
  const hasPassed = breakage ? breakage.breaks.some((promise) => broken.includes(promise)) : broken.length === 0;
  if (breakage) console.log(`\n${flags.break} was ${hasPassed ? 'caught' : 'NOT CAUGHT'}.`);
  if (hasPassed) continue;
  process.exitCode = 1;
  break;
}
