export type Fields = Record<string, unknown>;

/** "1,000" and "1.000" are a thousand to some readers and one to others. */
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;

/** What is not plainly a number goes to the API as typed, which then names the field and the mend. */
export function toNumber(text: string): number | string {
  const isPlain = /^-?\d+([.,]\d+)?$/.test(text) && !AMBIGUOUS.test(text);
  return isPlain ? Number(text.replace(',', '.')) : text;
}

/** With a point and all its digits. Null where the reader's language would take the mark for a thousands separator. */
export function toDecimal(text: string, locale: string): string | null {
  const mark = (0.5).toLocaleString(locale).charAt(1);
  return AMBIGUOUS.test(text) && !text.includes(mark) ? null : text.replace(',', '.');
}

/** Only what was edited, so that a value that a field cannot hold, or that someone else changed meanwhile, is kept. */
export function changesBetween(before: Fields, after: Fields): Fields {
  const isChanged = ([name, value]: [string, unknown]): boolean =>
    JSON.stringify(value) !== JSON.stringify(before[name]);
  return Object.fromEntries(Object.entries(after).filter(isChanged));
}

/** A form's entries. An empty field reads as undefined, which leaves it out of a request. */
export class FormValues {
  constructor(private readonly entries: FormData) {}

  has(name: string): boolean {
    return this.entries.has(name);
  }

  /** With any spaces around it. */
  exact(name: string): string {
    return String(this.entries.get(name) ?? '');
  }

  text(name: string): string | undefined {
    return this.exact(name).trim() || undefined;
  }

  number(name: string): number | string | undefined {
    const text = this.text(name);
    return text && toNumber(text);
  }

  words(name: string): string[] {
    return (
      this.entries
        .getAll(name)
        .join(' ')
        .match(/[^\s,;]+/g) ?? []
    );
  }

  /** From a `datetime-local` field, which is in the browser's time zone. */
  time(name: string): string | undefined {
    const text = this.text(name);
    return text && (new Date(text).toJSON() ?? text);
  }
}

/** The value of a `datetime-local` field for this time. */
export function localTime(time: string | number): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
}
