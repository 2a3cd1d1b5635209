/** What is not plainly a number goes to the API as typed, which then names the field and the mend. */
export function toNumber(text: string): number | string {
  // "1,000" and "1.000" are a thousand to some readers and one to others.
  const isPlain = /^-?\d+([.,]\d+)?$/.test(text) && !/^[1-9]\d{0,2}[.,]\d{3}$/.test(text);
  return isPlain ? Number(text.replace(',', '.')) : text;
}

export function splitWords(text: string): string[] {
  return text.split(/[\s,;]+/).filter(Boolean);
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
    return splitWords(this.entries.getAll(name).join(' '));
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
