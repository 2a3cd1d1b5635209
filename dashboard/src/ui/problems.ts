import i18next, { type ParseKeys } from 'i18next';
import { createContext } from 'react';
import { useTranslation } from 'react-i18next';
import type { FieldProblem } from '../../../src/common/errors.js';
import { ApiError } from '../api/client.js';
import { translateRefusal } from '../i18n/refusals.js';

/** What is wrong with the form's fields, in the reader's language. */
export const ProblemsContext = createContext<FieldProblem[]>([]);

/** A refusal like the API's, for what it cannot see in a request. */
export function fieldProblem(field: string, key: ParseKeys): ApiError {
  const message = i18next.t(key);
  return new ApiError(400, message, [{ field, message }]);
}

export function useProblems(error: Error | null): FieldProblem[] {
  const { t } = useTranslation();
  const details = error instanceof ApiError ? error.details : [];
  return details.map(({ field, message }) => ({ field, message: translateRefusal(t, message) }));
}

/** Whether a problem with `path`, such as `event_types.2`, belongs beside the field `name`. */
export function isAbout(name: string, path: string): boolean {
  return `${path}.`.startsWith(`${name}.`);
}

export function useErrorText(): (error: Error) => string {
  const { t } = useTranslation();
  return (error) => {
    if (!(error instanceof ApiError)) return t('errors.unreachable');
    if (error.status === 503) return t('errors.unavailable', { cause: error.message });
    if (error.status === 404) return t('errors.notFoundHelp');
    return error.details.length > 0 ? error.message : translateRefusal(t, error.message);
  };
}
