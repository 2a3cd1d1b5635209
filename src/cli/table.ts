import { cellText, print } from './output.js';

/** The fields to show, in order. Free text goes last, where its width disturbs nothing. */
export type Columns<Item> = (keyof Item & string)[];

function aligned(cells: string[], widths: number[]): string {
  return cells
    .map((cell, index) => cell.padEnd(widths[index] ?? 0))
    .join('  ')
    .trimEnd();
}

/** Prints rows as they come. A later page can widen a column, but never narrows it. */
export class Table<Item> {
  private widths: number[] = [];

  constructor(private readonly columns: Columns<Item>) {}

  async add(items: Item[]): Promise<void> {
    if (items.length === 0) return;
    const rows = items.map((item) => this.columns.map((column) => cellText(item[column])));
    if (this.widths.length === 0) rows.unshift(this.columns.map((column) => column.toUpperCase()));
    this.widths = this.columns.map((_, index) =>
      rows.reduce((widest, row) => Math.max(widest, row[index]?.length ?? 0), this.widths[index] ?? 0),
    );
    await print(rows.map((row) => aligned(row, this.widths)));
  }
}

/** One field a line. */
export function printRecord(record: object): Promise<void> {
  const fields = Object.entries(record).filter(([, value]) => value !== undefined);
  const width = Math.max(...fields.map(([name]) => name.length));
  return print(fields.map(([name, value]) => aligned([name, cellText(value)], [width])));
}
