import { type Client, connect } from './client.js';
import { type Sink, type SinkOptions, startSink } from './sink.js';
import { choose, type Options, progress } from './suite.js';
import { STORES, type Surehook, type SurehookOptions, startSurehook } from './surehook.js';
import { describeMachine, printTable, type Row } from './table.js';
import { startParts } from './target.js';

export interface Stage {
  surehook: Surehook;
  client: Client;
  sink: Sink;
}

export function verdict(isMet: boolean): string {
  return isMet ? 'met' : 'MISSED';
}

export function goalRow(what: string, measured: string, goal: string, isMet: boolean): Row {
  return { what, measured, goal, verdict: verdict(isMet) };
}

/** Measures a new node on each store in turn, and prints the rows as one table. */
export async function onEachStore(
  options: Options,
  measure: (stage: Stage) => Promise<Row[]>,
  setUp: SurehookOptions & { sink?: SinkOptions } = {},
): Promise<void> {
  const table: Row[] = [];
  for (const store of choose(options.targets, STORES)) {
    progress(`Measuring ${store}`);
    const { rows, stop } = await startParts(async (keep) => {
      const surehook = keep(await startSurehook(store, { profile: options.profile, ...setUp }));
      const client = connect(surehook);
      keep({ stop: client.close });
      return { rows: await measure({ surehook, client, sink: keep(await startSink(setUp.sink)) }) };
    });
    await stop();
    table.push(...rows.map((row) => ({ store, ...row })));
  }
  console.log(`${describeMachine()}.\n`);
  printTable(table);
}
