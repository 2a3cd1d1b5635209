import i18next from 'i18next';

/** A refusal, a failure or a health problem, as the API gives it. */
export interface Coded {
  code: string;
  /** In English. */
  message: string;
  values?: Record<string, unknown> | null;
  /** Of a refusal that is about one. */
  field?: string;
}

/** For keys that are known only when an answer comes. */
const translate = i18next.t as (key: string, options: object) => string;

/** Which form of a code's text fits, where it has several. */
function formOf({ code, values, field }: Coded, isOperator: boolean): string | undefined {
  if (values?.expected) return String(values.expected);
  if (code === 'too_short' || code === 'too_few_items') return values?.min === 1 ? 'empty' : undefined;
  if (code === 'conflicts_with') return field?.replace(/^(destination\.|event_)/, '').split('.')[0];
  // Only an operator can change the node's settings.
  return isOperator ? 'operator' : undefined;
}

/** A code that only a later release knows keeps the node's own words. */
export function wordsFor(list: 'refusals' | 'failures' | 'health', coded: Coded, isOperator: boolean): string {
  const options = { context: formOf(coded, isOperator), replace: coded.values ?? {}, defaultValue: '' };
  return translate(`${list}.${coded.code}`, options) || coded.message;
}
