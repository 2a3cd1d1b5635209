import { cpus, totalmem } from 'node:os';
import type { Spread } from './stats.js';

export type Row = Record<string, string | number>;

/** A figure, or a dash where there is none. */
export function figure(value: number | undefined, digits = 0): string {
  if (value === undefined || !Number.isFinite(value)) return '–';
  return value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** The median, followed by the range when the runs differed. */
export function range({ median, min, max }: Spread, digits = 0): string {
  return figure(median, digits) + (min < max ? ` (${figure(min, digits)}–${figure(max, digits)})` : '');
}

/** Prints a Markdown table whose columns are the rows' keys. */
export function printTable(rows: Row[]): void {
  if (!rows.length) return;
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cells = [columns, ...rows.map((row) => columns.map((column) => String(row[column] ?? '–')))];
  const widths = columns.map((_, i) => Math.max(3, ...cells.map((line) => line[i].length)));
  const rule = widths.map((width) => '-'.repeat(width));
  for (const line of cells.toSpliced(1, 0, rule)) {
    console.log(`| ${line.map((cell, i) => cell.padEnd(widths[i])).join(' | ')} |`);
  }
  console.log();
}

export function describeMachine(): string {
  return `${cpus().length} × ${cpus()[0]?.model}, ${figure(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;
}
