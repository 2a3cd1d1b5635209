import { unescape as percentDecode } from 'node:querystring';
import { decodeHTMLStrict } from 'entities/decode';
import { invalid } from '../common/errors.js';
import type { Receipt } from './destination.js';

/** Shown in place of a secret. */
export const MASK = '********';

/** Also a mask of which some was deleted before typing. */
const LIKE_MASK = /\*{5}/;

/** For text that is about to be stored. A mask in it was meant to stand for a secret, and would replace it. */
export function refuseMask(field: string, text: string | null | undefined): void {
  if (text && LIKE_MASK.test(text))
    throw invalid(field, 'masked_value', 'holds the mask that is shown for a secret. Type the whole value again.');
}

/** A text with some of its escapes undone. `origins[n]` is where its character n began in the text as it was said. */
interface Reading {
  text: string;
  origins?: number[];
}

type Span = [start: number, end: number];

/** One character as a URL, JSON or HTML escapes it. */
const ESCAPE = /%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|%[\da-f]{2}|\\u[\da-f]{4}|\\x[\da-f]{2}|\\[\\/"']|&#?\w{1,24};/gi;
const UNFINISHED_ESCAPE = /(?:%[\da-f]?|\\{1,4}(?:[ux][\da-f]{0,3})?|&#?\w{0,24})$/i;
/** Such as JSON that quotes a page that quotes a URL. */
const MOST_NESTED_ESCAPES = 3;
/** This much of a secret's start gives it away, however the rest was shortened. */
const TELLING_LENGTH = 16;
/** Less than this before a cut says nothing. */
const SHORTEST_REMNANT = 3;
/** A secret shorter than this may be part of a word by chance. */
const DISTINCT_LENGTH = 8;
/** Bounds the work that one endpoint's secrets can cause. */
const MOST_COMPARED = 6;
/** Searching for more would take other tenants' time, so the whole answer is then masked. */
const MOST_CHARACTERS = 24_000;
const MOST_STARTS = 128;
const LONGEST_LOCATION = 2048;
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

/** Finds secrets in what a receiver said, however it escaped them. */
export class SecretMask {
  /** Those that start alike, longest first. */
  private readonly secrets: { start: string; wholes: string[] }[];
  private readonly shortest: number;
  private readonly masksAll: boolean;
  private readonly masksWords: boolean;

  /**
   * With `masksWords`, a word that holds a short secret is masked too. All of it is, or the letters that are missing from
   * a well-known message would give the secret away.
   */
  constructor(secrets: string[], { masksWords = false } = {}) {
    this.masksWords = masksWords;
    const distinct = [...new Set(secrets)];
    const isTooLong = distinct.reduce((sum, { length }) => sum + length, 0) > MOST_CHARACTERS;
    // A receiver may undo what looks like an escape in the secret itself.
    const forms = new Set(isTooLong ? [] : distinct.flatMap(readingsOf).map(({ text }) => text));
    const byStart = new Map<string, string[]>();
    for (const form of forms) {
      const start = form.slice(0, TELLING_LENGTH);
      if (start) byStart.set(start, [...(byStart.get(start) ?? []), form]);
    }
    this.secrets = [...byStart].map(([start, wholes]) => ({
      start,
      wholes: wholes.sort((a, b) => b.length - a.length),
    }));
    this.shortest = Math.min(...this.secrets.map(({ start }) => start.length));
    this.masksAll = isTooLong || byStart.size > MOST_STARTS;
  }

  /** The same answer if it holds no secret. An endless `location` is cut as well. */
  conceal<Said extends Receipt>(answer: Said): Said {
    const said = answer.location;
    const body = this.apply(answer.body, answer.isTruncated);
    const location = said && this.apply(said.slice(0, LONGEST_LOCATION), said.length > LONGEST_LOCATION);
    return body === answer.body && location === said ? answer : { ...answer, body, location };
  }

  /** `isCut` says that the text may end in the middle of a secret. */
  apply(text: string, isCut: boolean): string {
    if (this.masksAll) return text && MASK;
    if (!isCut && (text.length < this.shortest || this.isPlainlyClean(text))) return text;
    const spans = readingsOf(text).flatMap((reading) =>
      [...this.spansIn(reading.text), ...(isCut ? this.remnantsIn(reading.text) : [])].map(
        (span) => span.map((at) => reading.origins?.[at] ?? at) as Span,
      ),
    );
    let masked = '';
    let done = 0;
    for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
      if (start >= done) masked += text.slice(done, start) + MASK;
      done = Math.max(done, end);
    }
    return masked + text.slice(done);
  }

  /** True of nearly every answer, and found without making anything. */
  private isPlainlyClean(text: string): boolean {
    for (const { start } of this.secrets) if (text.includes(start)) return false;
    return !text.includes('+') && text.search(ESCAPE) < 0;
  }

  private *spansIn(text: string): Generator<Span> {
    for (const { start, wholes } of this.secrets) {
      for (let at = text.indexOf(start), end = 0; at >= 0; at = text.indexOf(start, end)) {
        end = at + lengthQuoted(text, at, wholes);
        const isInWord = LETTER_OR_DIGIT.test(text.charAt(at - 1) + text.charAt(end));
        if (start.length >= DISTINCT_LENGTH || !isInWord) yield [at, end];
        else if (this.masksWords) {
          while (LETTER_OR_DIGIT.test(text.charAt(at - 1))) at--;
          while (LETTER_OR_DIGIT.test(text.charAt(end))) end++;
          yield [at, end];
        }
      }
    }
  }

  private *remnantsIn(text: string): Generator<Span> {
    for (const end of new Set([text.length, text.replace(UNFINISHED_ESCAPE, '').length])) {
      for (let at = Math.max(0, end - TELLING_LENGTH); at <= end - SHORTEST_REMNANT; at++) {
        const remnant = text.slice(at, end);
        if (this.secrets.some(({ start }) => start.startsWith(remnant))) yield [at, text.length];
      }
    }
  }
}

/** How far the text follows any of these from `at`. Too many to compare count as the longest. */
function lengthQuoted(text: string, at: number, wholes: string[]): number {
  if (wholes.length > MOST_COMPARED) return Math.min(wholes[0]?.length ?? 0, text.length - at);
  return Math.max(
    ...wholes.map((whole) => {
      let length = 0;
      while (length < whole.length && text[at + length] === whole[length]) length++;
      return length;
    }),
  );
}

/** The text as it is, and after each round of undoing escapes. Forms and their readers swap `+` and space. */
function readingsOf(text: string): Reading[] {
  const readings: Reading[] = [{ text }];
  for (let last: Reading = { text }; readings.length <= MOST_NESTED_ESCAPES && last.text.search(ESCAPE) >= 0; ) {
    last = unescaped(last);
    readings.push(last);
  }
  return readings.map(({ text, origins }) => ({ text: text.replaceAll('+', ' '), origins }));
}

function unescaped({ text, origins: former }: Reading): Reading {
  const origins: number[] = [];
  let done = 0;
  const keepUpTo = (end: number): void => {
    for (; done < end; done++) origins.push(former?.[done] ?? done);
  };
  const plain = text.replace(ESCAPE, (escaped, at: number) => {
    const character = characterOf(escaped);
    if (character === escaped) return escaped;
    keepUpTo(at);
    for (let unit = 0; unit < character.length; unit++) origins.push(former?.[at] ?? at);
    done = at + escaped.length;
    return character;
  });
  keepUpTo(text.length + 1);
  return { text: plain, origins };
}

function characterOf(escaped: string): string {
  if (escaped.startsWith('%')) return percentDecode(escaped);
  if (escaped.startsWith('&')) return decodeHTMLStrict(escaped);
  return escaped.length === 2 ? escaped.slice(1) : String.fromCharCode(Number.parseInt(escaped.slice(2), 16));
}
