import type { ParseKeys, TFunction } from 'i18next';
import { createContext } from 'react';
import { useTranslation } from 'react-i18next';
import type { FieldProblem } from '../../../src/common/errors.js';
import { ApiError } from '../api/client.js';

/** What is wrong with the form's fields, in the reader's language. */
export const ProblemsContext = createContext<FieldProblem[]>([]);

/** The API speaks English. These are the refusals that someone filling in a form meets most. */
const KNOWN: [RegExp, ParseKeys][] = [
  [/^is required|^must be at least 1 characters|^must have at least 1 items/, 'problems.required'],
  [/^appears twice/, 'problems.repeated'],
  [/^must be a whole number$/, 'problems.wholeNumber'],
  [/^must be a number$/, 'problems.number'],
  [/^must be at least (\d+)$/, 'problems.atLeast'],
  [/^must be at most (\d+)$/, 'problems.atMost'],
  [/^must be at most (\d+) characters/, 'problems.tooLong'],
  [/^must be a whole URL/, 'problems.url'],
  [/^must start with https/, 'problems.https'],
  [/a private or reserved address/, 'problems.privateAddress'],
  [/SUREHOOK_ALLOW_HTTP/, 'problems.plainHttp'],
  [/^must not hold spaces/, 'problems.spaces'],
  [/^must be an event type such/, 'problems.eventType'],
  [/^must be names and indexes/, 'problems.path'],
  [/^must be a number or a decimal string/, 'problems.number'],
  [/^must be an RFC 3339 time/, 'problems.time'],
  [/^This delivery is not a dead letter/, 'problems.notDead'],
  [/^Its endpoint is disabled/, 'problems.endpointDisabled'],
];

export function translateProblem(t: TFunction, message: string): string {
  for (const [pattern, key] of KNOWN) {
    const match = pattern.exec(message);
    if (match) return t(key, { limit: Number(match[1]) });
  }
  return message.charAt(0).toUpperCase() + message.slice(1);
}

/** Whether a problem with `path`, such as `event_types.2`, belongs beside the field `name`. */
export function isAbout(name: string, path: string): boolean {
  return `${path}.`.startsWith(`${name}.`);
}

export function useErrorText(): (error: Error) => string {
  const { t } = useTranslation();
  return (error) => {
    const status = error instanceof ApiError ? error.status : 0;
    if (status === 0 || status >= 502) return t('errors.unreachable');
    return status === 404 ? t('errors.notFoundHelp') : translateProblem(t, error.message);
  };
}
