import { z } from 'zod';
import { fieldsError, type Problem, problem, type Why } from './errors.js';
import { MAX_NAME_LENGTH } from './limits.js';
import { eventTypeProblem, nameProblem } from './names.js';
import { suggest } from './suggest.js';

const MOST_PROBLEMS = 20;
const TYPE_NAMES: Record<string, string> = { int: 'a whole number', boolean: 'true or false', record: 'an object' };

type Issue = z.core.$ZodRawIssue;

function tooSmall({ origin, minimum, inclusive }: z.core.$ZodRawIssue<z.core.$ZodIssueTooSmall>): Problem {
  const min = Number(minimum);
  if (origin === 'string') return problem('too_short', `must be at least ${min} characters long`, { min });
  if (origin === 'array') return problem('too_few_items', `must have at least ${min} items`, { min });
  if (inclusive) return problem('at_least', `must be at least ${min}`, { min });
  return problem('more_than', `must be more than ${min}`, { min });
}

function tooBig({ origin, maximum, inclusive }: z.core.$ZodRawIssue<z.core.$ZodIssueTooBig>): Problem {
  const max = Number(maximum);
  if (origin === 'string') return problem('too_long', `must be at most ${max} characters long`, { max });
  if (origin === 'array') return problem('too_many_items', `must have at most ${max} items`, { max });
  if (inclusive) return problem('at_most', `must be at most ${max}`, { max });
  return problem('less_than', `must be less than ${max}`, { max });
}

export function wrongType(expected: string): Problem {
  const name = TYPE_NAMES[expected] ?? `${/^[ao]/.test(expected) ? 'an' : 'a'} ${expected}`;
  return problem('wrong_type', `must be ${name}`, { expected: expected === 'record' ? 'object' : expected });
}

function describeIssue(issue: Issue): Problem | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined ? problem('required', 'is required') : wrongType(issue.expected);
    case 'invalid_union':
      return issue.input === undefined ? problem('required', 'is required') : undefined;
    case 'invalid_value':
      return problem('not_one_of', `must be one of: ${issue.values.join(', ')}`, { allowed: issue.values.map(String) });
    case 'too_small':
      return tooSmall(issue);
    case 'too_big':
      return tooBig(issue);
    case 'unrecognized_keys':
      return unknownField(issue.keys[0] ?? '', issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : []);
    default:
      return undefined;
  }
}

export function unknownField(name: string, known: readonly string[]): Problem {
  return problem('unknown_field', `is not a known field. ${suggest(name, known)}`);
}

/** Zod takes only a message from an error map, but it passes on an issue's `params`. */
function attach(issue: Issue, found: Problem | undefined): string | undefined {
  Object.assign(issue, { params: found });
  return found?.message;
}

/** Goes where Zod takes a message of one's own, which alone would have only the code `wrong_format`. */
export function refusing(...why: Why): { error: (issue: Issue) => string | undefined } {
  return { error: (issue) => attach(issue, problem(...why)) };
}

/** Refuses, from within `superRefine`, the value or the field at `path` in it. */
export function addProblem(context: z.RefinementCtx, path: string[], ...why: Why): void {
  const found = problem(...why);
  context.addIssue({ code: 'custom', path, message: found.message, params: found });
}

/** Gives the checked value, or throws a 400 that names each wrong field. */
export function validate<S extends z.ZodType>(schema: S, value: unknown): z.output<S> {
  const result = schema.safeParse(value, { error: (issue) => attach(issue, describeIssue(issue)) });
  if (result.success) return result.data;
  const issues = result.error.issues.slice(0, MOST_PROBLEMS);
  // Zod holds a text that should be a list to the list's length too.
  const mistyped = new Set(issues.filter(({ code }) => code === 'invalid_type').map(({ path }) => path.join()));
  const telling = issues.filter(({ code, path }) => !/^too_/.test(code) || !mistyped.has(path.join()));
  const details = telling.map((issue) => {
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, issue.keys[0]?.slice(0, 100)] : issue.path;
    const { params = problem('wrong_format', issue.message) } = issue as { params?: Problem };
    return { field: path.join('.') || 'body', ...params };
  });
  throw fieldsError('invalid_request', details);
}

/** A string that `problemOf` finds no fault with. */
export function checkedString(problemOf: (text: string) => Problem | null): z.ZodString {
  return z.string().superRefine((text, context) => {
    const found = problemOf(text);
    if (found) addProblem(context, [], found);
  });
}

export const nameSchema = checkedString(nameProblem).meta({ minLength: 1, maxLength: MAX_NAME_LENGTH });
export const eventTypeSchema = checkedString(eventTypeProblem).meta({ minLength: 1, maxLength: MAX_NAME_LENGTH });

/** An RFC 3339 time on the way in, as milliseconds. */
export const timeInput = z.iso
  .datetime({
    offset: true,
    ...refusing('invalid_time', 'must be an RFC 3339 time, such as 2027-01-31T12:00:00Z (in a URL, write + as %2B)'),
  })
  .transform((text) => Date.parse(text));

export const timeOutput = z.string().meta({ format: 'date-time' });
