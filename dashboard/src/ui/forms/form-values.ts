import i18next from 'i18next';
import { MINUTE } from '../../i18n/format.js';
import { toDecimal } from '../../i18n/numbers.js';
import { fieldProblem } from './problems.js';

export { toDecimal };

export type Fields = Record<string, unknown>;

function asNumber(decimal: string): number | string {
  return /^-?\d+(\.\d+)?$/.test(decimal) ? Number(decimal) : decimal;
}

/** What is not plainly a number goes to the API as typed, which then names the field and the mend. */
export function toNumber(text: string): number | string {
  return asNumber(toDecimal(text, i18next.language) ?? text);
}

/** Only what was edited, so that a value that a field cannot hold, or that someone else changed meanwhile, is kept. */
export function changesBetween(before: Fields, after: Fields): Fields {
  const isChanged = ([name, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(before[name]);
  return Object.fromEntries(Object.entries(after).filter(isChanged));
}

/** What the form held when it opened, and at each try whose answer was lost. Any of them may be what is stored. */
export type Earlier = [initial: FormValues, ...unanswered: FormValues[]];

/** The fields that differ from any earlier ones, so that a value that was put back after a lost answer is sent too. */
export function editsOf(read: (values: FormValues) => Fields, form: FormValues, earlier: Earlier): Fields {
  return Object.assign({}, ...earlier.map((before) => changesBetween(read(before), read(form))));
}

/** A form's entries. An empty field reads as undefined, which leaves it out of a request. */
export class FormValues {
  constructor(private readonly entries: FormData) {}

  has(name: string): boolean {
    return this.entries.has(name);
  }

  file(name: string): File {
    return this.entries.get(name) as File;
  }

  /** With any spaces around it. */
  exact(name: string): string {
    return String(this.entries.get(name) ?? '');
  }

  text(name: string): string | undefined {
    return this.exact(name).trim() || undefined;
  }

  /** A number as the reader's language writes it, given with a point and all its digits. */
  decimal(name: string): string | undefined {
    const text = this.text(name);
    const decimal = text && toDecimal(text, i18next.language);
    if (decimal === null) throw fieldProblem(name, 'problems.ambiguous');
    return decimal;
  }

  number(name: string): number | string | undefined {
    const decimal = this.decimal(name);
    return decimal && asNumber(decimal);
  }

  /** Of all the fields of this name that are not empty. */
  texts(name: string): string[] {
    return this.entries
      .getAll(name)
      .map((entry) => String(entry).trim())
      .filter(Boolean);
  }

  words(name: string): string[] {
    return (
      this.entries
        .getAll(name)
        .join(' ')
        .match(/[^\s,;]+/g) ?? []
    );
  }

  /** From the fields `since` and `until`, which are in the browser's time zone. The whole last minute is in it. */
  timeRange(): { since?: string; until?: string } {
    const since = this.time('since');
    const until = this.time('until', MINUTE);
    if (since && until && until <= since) throw fieldProblem('until', 'problems.beforeStart');
    return { since, until };
  }

  time(name: string, laterMs = 0): string | undefined {
    const text = this.text(name);
    return text && (new Date(Date.parse(text) + laterMs).toJSON() ?? text);
  }
}

export function rowsOf<Row>(form: FormValues, nameAt: (index: number) => string, read: (index: number) => Row): Row[] {
  const rows: Row[] = [];
  while (form.has(nameAt(rows.length))) rows.push(read(rows.length));
  return rows;
}

export function valuesOf(form: HTMLFormElement): FormValues {
  // A date without its time reads as empty, which would mean no limit at all.
  const halfTyped = form.querySelector<HTMLInputElement>('[type="datetime-local"]:invalid');
  if (halfTyped) throw fieldProblem(halfTyped.name, 'problems.time');
  return new FormValues(new FormData(form));
}

/** The value of a `datetime-local` field for this time. */
export function localTime(time: string | number): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
}
