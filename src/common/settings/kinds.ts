// The kinds of value that a setting can take. A description ends the sentence "… must be".
import { z } from 'zod';
import { DatabaseUrlProblem, parseDatabaseUrl } from './database-url.js';

/** Each setting takes its typed value, from the library, or text, from the environment. */
export function fromText<S extends z.ZodType>(
  convert: (text: string) => unknown,
  schema: S,
): z.ZodType<z.output<S>, z.input<S>> {
  const converted = z.preprocess((value) => (typeof value === 'string' ? convert(value) : value), schema);
  return converted as unknown as z.ZodType<z.output<S>, z.input<S>>;
}

/** `Number` alone would read 900.000 as 900, and take 0x10 and 1e3. */
export function numberLike(pattern: RegExp): (text: string) => number {
  return (text) => (pattern.test(text) ? Number(text) : Number.NaN);
}

export function whole(min: number, max: number): z.ZodType<number, number> {
  return fromText(numberLike(/^\d+$/), z.int().min(min).max(max)).describe(`a whole number from ${min} to ${max}`);
}

export function list(isValid: (item: string) => unknown, allowed: string): z.ZodType<string[], string[]> {
  const split = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
  return fromText(split, z.array(z.string().refine(isValid))).describe(allowed);
}

export function oneOf<const T extends string>(...values: [T, ...T[]]): z.ZodType<T, T> {
  const schema = fromText((text) => text.toLowerCase(), z.enum(values)) as unknown as z.ZodType<T, T>;
  return schema.describe(`one of ${values.join(', ')}`);
}

export function url(...schemes: string[]): z.ZodString {
  const isValid = (text: string): boolean => URL.canParse(text) && schemes.some((s) => text.startsWith(`${s}://`));
  return z
    .string()
    .refine(isValid)
    .describe(`a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`);
}

/** A bare #, / or ? in a password can leave a valid URL that names another host. */
function isConnectionUrl(text: string, schemes: string[]): boolean {
  if (!URL.canParse(text) || !schemes.some((scheme) => text.startsWith(`${scheme}://`))) return false;
  const { pathname, searchParams } = new URL(text);
  return !text.includes('#') && ![pathname, ...searchParams.keys()].some((part) => part.includes('@'));
}

export function databaseUrl(): z.ZodString {
  const check = (text: string, context: z.RefinementCtx): void => {
    try {
      parseDatabaseUrl(text);
    } catch (error) {
      if (!(error instanceof DatabaseUrlProblem)) throw error;
      context.addIssue({ code: 'custom', params: { problem: error.message } });
    }
  };
  return z.string().superRefine(check).describe('text');
}

export function connectionUrl(...schemes: string[]): z.ZodString {
  return z
    .string()
    .refine((text) => isConnectionUrl(text, schemes))
    .describe(`${url(...schemes).description}; in a password, write # as %23, / as %2F and ? as %3F`);
}

function hasValidEscapes(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** The client would refuse these only once the node runs, and without naming the setting. */
export function redisUrl(): z.ZodString {
  const usual = connectionUrl('redis', 'rediss');
  const check = (text: string, context: z.RefinementCtx): void => {
    if (!usual.safeParse(text).success) return;
    const { username, password, pathname } = new URL(text);
    const refuse = (problem: string): void => context.addIssue({ code: 'custom', params: { problem } });
    if (!hasValidEscapes(`${username}:${password}`)) refuse('has a bare % in its user or password. Write it as %25');
    if (!/^(\/\d*)?$/.test(pathname)) refuse("has a path that is not a database's number, such as /0");
  };
  return usual.superRefine(check).describe(usual.description as string);
}

export function isOrigin(text: string): boolean {
  return /^https?:\/\/[\w.:[\]-]+\/?$/.test(text) && URL.canParse(text);
}

export function origin(): z.ZodType<string, string> {
  return z
    .string()
    .refine(isOrigin)
    .transform((text) => new URL(text).origin)
    .describe('an origin without a path, such as https://example.com');
}

/** Paths are appended to it. */
export function baseUrl(): z.ZodString {
  const web = url('https', 'http');
  return web.regex(/^\w+:\/\/[^\s@?#]+$/).describe(`${web.description}, without credentials, a query or a #`);
}

/** Under a sub-path that is a path of the node's own, a request could mean two things. */
export function publicUrl(): z.ZodString {
  return baseUrl()
    .regex(/^\w+:\/\/[^/\\]+(?!\/(portal|api\/v1|health)(\/|$)|\/(docs|metrics)\/*$)(\/[\w.~-]+)*\/*$/)
    .describe(
      `${baseUrl().description}. Its path, if any, takes letters, digits and . _ ~ -, and must leave out the node's own /portal, /api/v1, /health, /docs or /metrics`,
    );
}

/** Gives `#rrggbb`. The # may be left out, since YAML and shells take it for a comment. */
export function colour(): z.ZodType<string, string> {
  return z
    .string()
    .regex(/^#?([\da-f]{3}){1,2}$/i)
    .transform((given) => given.replace('#', '').toLowerCase())
    .transform((digits) => `#${digits.length === 3 ? digits.replace(/./g, '$&$&') : digits}`)
    .describe('a colour of three or six hex digits, such as #0a7d55 or 0a7d55');
}

export const text = z.string().min(1).describe('text');
export const flag = z.union([z.boolean(), z.stringbool()]).describe('true or false');
export const duration = whole(1, 2_000_000_000);

/** The library can give the thing itself, where a variable can only name a module. */
export function objectOrModule<T>(isValid: (value: T) => boolean, allowed: string): z.ZodType<T | string, T | string> {
  const object = z.custom<T>((value) => typeof value === 'object' && value !== null && isValid(value as T));
  return z.union([text, object]).describe(`${allowed}, or the path of a module`);
}
