import type { ParseKeys } from 'i18next';

/**
 * The API speaks English. These are the refusals that someone filling in a form meets most.
 * test/dashboard/refusals.test.ts provokes each one, so a change of wording fails there.
 */
export const REFUSALS: [pattern: RegExp, key: ParseKeys][] = [
  [/^is required/, 'problems.required'],
  [/^must be at least 1 characters/, 'problems.required'],
  [/^must be a string, a number, true/, 'problems.required'],
  [/^must have at least 1 items/, 'problems.noItems'],
  [/^must be a whole number$/, 'problems.wholeNumber'],
  [/^must be a number$/, 'problems.number'],
  [/^must be a number or a decimal string/, 'problems.number'],
  [/^must be a number above 0/, 'problems.positive'],
  [/^must be at least (\d+)$/, 'problems.atLeast'],
  [/^must be at most (\d+)$/, 'problems.atMost'],
  [/^must be at most (\d+) characters/, 'problems.tooLong'],
  [/^must be a whole URL/, 'problems.url'],
  [/^must start with https/, 'problems.https'],
  [/^must not hold spaces/, 'problems.spaces'],
  [/^\S+ (?:is|resolves to) a private or reserved address/, 'problems.privateAddress'],
  [/^\S+ does not resolve, and plain HTTP/, 'problems.unknownHost'],
  [/^plain HTTP to a public address/, 'problems.plainHttp'],
  [/^must be an event type such/, 'problems.eventType'],
  [/^must be dot-separated parts/, 'problems.exactType'],
  [/^must be names and indexes/, 'problems.path'],
  [/^a header name must be/, 'problems.headerName'],
  [/^\S+ is set by Surehook/, 'problems.reservedHeader'],
  [/^must be whsec_ followed by the base64 of (\d+) to (\d+) bytes/, 'problems.secret'],
  [/^must be an RFC 3339 time/, 'problems.time'],
  [/^must not be before since/, 'problems.beforeStart'],
  [/^the RPC does not hold ledger \d+, only (\d+) to (\d+)/, 'problems.ledgerNotHeld'],
  [/^This delivery is not a dead letter/, 'problems.notDead'],
  [/^Its endpoint is disabled/, 'problems.endpointDisabled'],
  [/^This endpoint is disabled/, 'problems.enableFirst'],
];

type Translate = (key: ParseKeys, numbers: { first: number; second: number }) => string;

export function translateRefusal(t: Translate, message: string): string {
  for (const [pattern, key] of REFUSALS) {
    const match = pattern.exec(message);
    if (match) return t(key, { first: Number(match[1]), second: Number(match[2]) });
  }
  // A message may begin with what the user typed, whose case must stay.
  return message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}
