import { figure, printTable } from '../bench/lib/table.js';
import type { Verdict } from './check/checker.js';
import { findDuplicates } from './check/duplicates.js';
import { Evidence, groupBy } from './check/evidence.js';
import type { Fault, History } from './history.js';

const BREACHES_SHOWN = 5;

function tally<Item>(items: Item[], keyOf: (item: Item) => string): string {
  const groups = [...groupBy(items, keyOf)].map(([key, group]) => `${figure(group.length)} ${key}`);
  return `${figure(items.length)} (${groups.join(', ')})`;
}

function printDuplicates(history: History): void {
  const duplicates = findDuplicates(new Evidence(history));
  const rowOf = (name: string, faults: Fault[]): Record<string, string> => {
    const counts = faults.map((fault) => duplicates.filter(({ cause }) => cause === fault).length);
    const sum = counts.reduce((total, count) => total + count, 0);
    return {
      fault: name,
      times: figure(faults.length),
      duplicates: figure(sum),
      'per fault': figure(sum / faults.length, 2),
      'most in one': figure(Math.max(...counts)),
    };
  };
  const kinds = [...groupBy(history.faults, ({ kind }) => kind)].sort(([a], [b]) => a.localeCompare(b));
  printTable([...kinds.map(([kind, faults]) => rowOf(kind, faults)), rowOf('all', history.faults)]);
  const late = duplicates.filter(({ cause }) => cause === 'timeout').length;
  if (late > 0) console.log(`${late} more duplicates followed an answer that came after the timeout.\n`);
}

export function printReport(history: History, verdicts: Verdict[]): void {
  const { offers, calls, arrivals, ending } = history;
  const accepted = offers.filter(({ outcome }) => outcome === 'accepted');
  console.log(`\nEvents accepted: ${tally(accepted, ({ origin }) => origin)}`);
  console.log(`Deliveries: ${tally(ending.deliveries, ({ status }) => status)}`);
  console.log(`Requests at receivers: ${figure(arrivals.length)}`);
  console.log(`Answers of the API: ${tally(calls, ({ status }) => `× ${status}`)}\n`);
  printDuplicates(history);
  printTable(
    verdicts.map(({ promise, breaches }) => ({
      promise,
      verdict: breaches.length ? `BROKEN ${breaches.length} times` : 'held',
    })),
  );
  for (const { promise, breaches } of verdicts) {
    for (const breach of breaches.slice(0, BREACHES_SHOWN)) console.log(`${promise}: ${breach}`);
  }
}
