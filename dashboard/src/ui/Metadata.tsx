// The names and values that a tenant or an endpoint carries for its owner.
import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Rows } from '../endpoints/RowFields.js';
import { FieldSet, TextField } from './forms/Fields.js';
import { type Earlier, type FormValues, rowsOf } from './forms/form-values.js';
import { fieldProblem } from './forms/problems.js';
import { Fact } from './Section.js';

type Metadata = Record<string, string>;

export function MetadataFact({ metadata }: { metadata: Metadata }): ReactNode {
  const { t } = useTranslation();
  const entries = Object.entries(metadata);
  return (
    <Fact label={t('metadata.title')}>
      {entries.length > 0 &&
        entries.map(([name, value]) => (
          <p key={name} className="lines">
            <code className="tag">{name}</code> {value}
          </p>
        ))}
    </Fact>
  );
}

export function MetadataRows({ initial }: { initial: Metadata }): ReactNode {
  const { t } = useTranslation();
  return (
    <FieldSet name="metadata" label={t('metadata.title')} hint={t('metadata.hint')}>
      <Rows initial={Object.entries(initial)} addLabel={t('metadata.add')}>
        {(entry, index) => (
          <>
            <TextField name={`entry.${index}.name`} label={t('fields.name')} defaultValue={entry?.[0]} />
            <TextField name={`entry.${index}.value`} label={t('fields.value')} defaultValue={entry?.[1]} />
          </>
        )}
      </Rows>
    </FieldSet>
  );
}

export function readMetadata(form: FormValues): Metadata {
  const nameAt = (index: number): string => `entry.${index}.name`;
  const rows = rowsOf(
    form,
    nameAt,
    (index) => [form.exact(nameAt(index)), form.exact(`entry.${index}.value`)] as const,
  );
  for (const [index, [name, value]] of rows.entries()) {
    if (!name && value) throw fieldProblem(nameAt(index), 'problems.required');
    if (name && rows.findIndex(([other]) => other === name) < index)
      throw fieldProblem(nameAt(index), 'problems.repeated');
  }
  return Object.fromEntries(rows.filter(([name]) => name));
}

function applyEdits(form: FormValues, initial: FormValues, current: Metadata): Metadata {
  const [before, after] = [initial, form].map((values) => new Map(Object.entries(readMetadata(values))));
  const kept = Object.entries(current).filter(([name]) => after?.has(name) || !before?.has(name));
  return Object.fromEntries([...kept, ...[...(after ?? [])].filter(([name, value]) => before?.get(name) !== value)]);
}

/** Makes the form's edits to what is stored now. An entry that was not touched keeps its line breaks, and others' edits. */
export function editedMetadata(form: FormValues, earlier: Earlier, current: Metadata): Metadata {
  return earlier.reduce((edited, before) => applyEdits(form, before, edited), current);
}
