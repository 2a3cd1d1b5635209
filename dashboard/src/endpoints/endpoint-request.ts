import type { Kind } from '../destinations/kinds.js';
import { readDestination } from '../destinations/queue-fields.js';
import { type Earlier, editsOf, type Fields, type FormValues, rowsOf, toNumber } from '../ui/forms/form-values.js';
import { fieldProblem } from '../ui/forms/problems.js';
import { type Condition, isComparison, parseValue } from './conditions.js';
import { readLabels } from './LabelFields.js';
import type { HeaderKind } from './RowFields.js';

export const DEFAULT_WAITS = { base_ms: 5000, max_delay_ms: 43_200_000 };

function readFilter(form: FormValues): Condition[] | null {
  const conditions = rowsOf(
    form,
    (index) => `filter.${index}.op`,
    (index) => {
      const op = form.exact(`filter.${index}.op`) as Condition['op'];
      const value = `filter.${index}.value`;
      return {
        path: form.text(`filter.${index}.path`) ?? '',
        op,
        value: parseValue(op, isComparison(op) ? (form.decimal(value) ?? '') : form.exact(value)),
      };
    },
  );
  return conditions.length > 0 ? conditions : null;
}

export function readHeaders(form: FormValues, kind: HeaderKind): Record<string, string> {
  const rows = rowsOf(
    form,
    (index) => `${kind}.${index}`,
    (index) => [form.text(`${kind}.${index}`) ?? '', form.text(`${kind}.${index}.value`) ?? ''] as const,
  );
  const filled = rows.filter(([name, value]) => name || value);
  // An object would silently keep only the last of the two.
  const repeated = filled.find(([name], index) => filled.findIndex(([other]) => other === name) < index);
  if (repeated) throw fieldProblem(`${kind}s.${repeated[0]}`, 'problems.repeated');
  return Object.fromEntries(filled);
}

function readCredentials(form: FormValues): Fields {
  const filled = (group: string, names: string[]): Fields =>
    Object.fromEntries(names.map((name) => [name, form.text(`${group}.${name}`)]));
  const auth = filled('auth', ['token_url', 'client_id', 'client_secret', 'scope', 'audience']);
  const tls = filled('tls', ['cert', 'key', 'ca']);
  return {
    auth: form.has('uses_oauth') ? { type: 'oauth2', ...auth } : null,
    tls: Object.values(tls).some(Boolean) ? tls : null,
  };
}

function readBatch(form: FormValues): Fields | null {
  const batch = { max_events: form.number('batch.max_events'), max_wait_ms: form.number('batch.max_wait_ms') };
  return batch.max_events === undefined && !batch.max_wait_ms ? null : batch;
}

function readOperatorsFields(form: FormValues): Fields {
  const numbers = ['max_attempts', 'base_ms', 'factor', 'max_delay_ms'].map((name) => [
    name,
    form.number(`retry.${name}`) ?? null,
  ]);
  return {
    retry: { ...Object.fromEntries(numbers), give_up_on: form.words('retry.give_up_on').map(toNumber) },
    timeout_ms: form.number('timeout_ms') ?? null,
    max_concurrency: form.number('max_concurrency') ?? null,
  };
}

/** The API compares the two waits only where one call names both. The form shows both, if only as a default. */
export function checkWaits(form: FormValues, initial: FormValues): void {
  const waitsIn = (values: FormValues): number[] =>
    Object.entries(DEFAULT_WAITS).map(([name, ms]) => Number(values.number(`retry.${name}`) ?? ms));
  const [first = 0, longest = 0] = waitsIn(form);
  if (longest < first && waitsIn(form).join() !== waitsIn(initial).join())
    throw fieldProblem('retry.max_delay_ms', 'problems.belowFirstWait');
}

/** An empty field is null, which stands for its default. */
export function readFields(form: FormValues): Fields {
  const kind = form.exact('destination.type') as Kind;
  const eventHeaders = readHeaders(form, 'event_header');
  return {
    ...(kind === 'url' ? { url: form.text('url') ?? '' } : { destination: readDestination(form, kind) }),
    tenant: form.text('tenant'),
    format: form.text('format'),
    description: form.text('description') ?? null,
    event_types: form.has('all_events') ? ['*'] : form.words('event_types'),
    filter: readFilter(form),
    ...readLabels(form),
    signing: !form.has('signing.scheme')
      ? undefined
      : {
          scheme: form.text('signing.scheme'),
          header: form.text('signing.header'),
          prefix: form.exact('signing.prefix') || undefined,
          header_prefix: form.text('signing.header_prefix'),
          algorithm: form.text('signing.algorithm'),
          encoding: form.text('signing.encoding'),
          content: form.exact('signing.content').replaceAll('\\n', '\n') || undefined,
          value: form.text('signing.value'),
        },
    secret: form.text('secret') ?? (form.has('new_secret') ? null : undefined),
    headers: readHeaders(form, 'header'),
    event_headers: Object.keys(eventHeaders).length > 0 ? eventHeaders : null,
    ...readCredentials(form),
    batch: readBatch(form),
    rate_limit: form.number('rate_limit') ?? null,
    ordered: form.has('ordered'),
    circuit_breaker: form.has('circuit_breaker'),
    ...(form.has('timeout_ms') && readOperatorsFields(form)),
  };
}

export function readEndpoint(form: FormValues): Fields {
  // A FIFO queue is ordered unless it is told not to be, which it refuses.
  return { ...readFields(form), ordered: form.has('ordered') || undefined };
}

export function readChanges(form: FormValues, earlier: Earlier): Fields {
  const changes = editsOf(readFields, form, earlier);
  // The API merges `retry`, and replaces every other field.
  if (changes.retry) changes.retry = editsOf((values) => readFields(values).retry as Fields, form, earlier);
  return changes;
}
