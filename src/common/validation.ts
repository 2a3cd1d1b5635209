import { z } from 'zod';
import { SurehookError } from './errors.js';
import { MAX_NAME_LENGTH } from './limits.js';
import { eventTypeProblem, nameProblem } from './names.js';
import { suggest } from './suggest.js';

const MOST_PROBLEMS = 20;
const TYPE_NAMES: Record<string, string> = { int: 'a whole number', boolean: 'true or false', record: 'an object' };

function describeBound(word: string, bound: number | bigint, origin: string): string {
  if (origin === 'string') return `must be ${word} ${bound} characters long`;
  return origin === 'array' ? `must have ${word} ${bound} items` : `must be ${word} ${bound}`;
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is required';
      return `must be ${TYPE_NAMES[issue.expected] ?? `${/^[ao]/.test(issue.expected) ? 'an' : 'a'} ${issue.expected}`}`;
    case 'invalid_value':
      return `must be one of: ${issue.values.join(', ')}`;
    case 'too_small':
      return describeBound(issue.inclusive ? 'at least' : 'more than', issue.minimum, issue.origin);
    case 'too_big':
      return describeBound(issue.inclusive ? 'at most' : 'less than', issue.maximum, issue.origin);
    case 'unrecognized_keys':
      return unknownField(issue.keys[0] ?? '', issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : []);
    default:
      return undefined;
  }
}

export function unknownField(name: string, known: readonly string[]): string {
  return `is not a known field. ${suggest(name, known)}`;
}

/** Gives the checked value, or throws a 400 that names each wrong field. */
export function validate<S extends z.ZodType>(schema: S, value: unknown): z.output<S> {
  const result = schema.safeParse(value, { error: describeIssue });
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, MOST_PROBLEMS).map((issue) => {
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, issue.keys[0]?.slice(0, 100)] : issue.path;
    return { field: path.join('.') || 'body', message: issue.message };
  });
  const message = problems.map((problem) => `${problem.field}: ${problem.message}`).join('; ');
  throw new SurehookError('invalid_request', message, problems);
}

/** A string that `problemOf` finds no fault with. */
export function checkedString(problemOf: (text: string) => string | null): z.ZodString {
  return z.string().superRefine((text, context) => {
    const message = problemOf(text);
    if (message) context.addIssue({ code: 'custom', message });
  });
}

export const nameSchema = checkedString(nameProblem).meta({ minLength: 1, maxLength: MAX_NAME_LENGTH });
export const eventTypeSchema = checkedString(eventTypeProblem).meta({ minLength: 1, maxLength: MAX_NAME_LENGTH });

/** An RFC 3339 time on the way in, as milliseconds. */
export const timeInput = z.iso
  .datetime({
    offset: true,
    error: 'must be an RFC 3339 time, such as 2027-01-31T12:00:00Z (in a URL, write + as %2B)',
  })
  .transform((text) => Date.parse(text));

export const timeOutput = z.string().meta({ format: 'date-time' });
