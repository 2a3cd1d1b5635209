import { type ChangeEvent, type ReactNode, useEffect, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { useSearchParams } from 'react-router';
import { Button } from './Button.js';
import { type Choice, SelectField, TextField } from './Fields.js';
import { FormValues, localTime } from './form-values.js';
import { Empty } from './Loaded.js';
import { ProblemsContext, useProblems } from './problems.js';

export interface FilterField {
  /** Its name in the URL and in the API. */
  name: string;
  label: string;
  choices?: Choice[];
  /** The id of a `datalist`. */
  suggestions?: string;
  isTime?: boolean;
}

export interface Filter {
  fields: FilterField[];
  values: Record<string, string>;
  isSet: boolean;
}

/** The filter that the URL holds. `false` stands for a field that is left out. */
export function useFilter(offered: (FilterField | false)[]): Filter {
  const [params] = useSearchParams();
  const fields = offered.filter((field) => field !== false);
  const entries = fields.map(({ name }) => [name, params.get(name)]).filter(([, value]) => value);
  return { fields, values: Object.fromEntries(entries), isSet: entries.length > 0 };
}

export function useTimeFields(): FilterField[] {
  const { t } = useTranslation();
  return [
    { name: 'since', label: t('fields.since'), isTime: true },
    { name: 'until', label: t('fields.until'), isTime: true },
  ];
}

function Control({ field, applied = '' }: { field: FilterField; applied?: string }): ReactNode {
  const { t } = useTranslation();
  const { name, label, choices, suggestions, isTime } = field;
  const shown = isTime && applied ? localTime(applied) : applied;
  const [value, setValue] = useState(shown);
  // Back, Clear and links change the URL under a field.
  useEffect(() => setValue(shown), [shown]);
  if (!choices) {
    return (
      <TextField
        name={name}
        label={label}
        type={isTime ? 'datetime-local' : 'text'}
        list={suggestions}
        value={value}
        onChange={(event) => setValue(event.target.value)}
      />
    );
  }
  const choose = ({ target }: ChangeEvent<HTMLSelectElement>): void => {
    setValue(target.value);
    target.form?.requestSubmit();
  };
  return (
    <SelectField
      name={name}
      label={label}
      choices={[['', t('common.any')], ...choices]}
      value={value}
      onChange={choose}
    />
  );
}

export function Filters({ filter, error }: { filter: Filter; error: Error | null }): ReactNode {
  const { t } = useTranslation();
  const [, setParams] = useSearchParams();
  const [isOpen, setIsOpen] = useState(filter.isSet);
  const problems = useProblems(error);
  const apply = (form: HTMLFormElement): void => {
    const values = new FormValues(new FormData(form));
    const entries = filter.fields.map(({ name, isTime }) => [name, isTime ? values.time(name) : values.text(name)]);
    setParams(Object.fromEntries(entries.filter(([, value]) => value)));
  };
  return (
    <div className="filters" data-open={isOpen}>
      <Button icon="search" aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
        {t('common.filters')}
      </Button>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          apply(event.currentTarget);
        }}
      >
        <ProblemsContext value={problems}>
          {filter.fields.map((field) => (
            <Control key={field.name} field={field} applied={filter.values[field.name]} />
          ))}
        </ProblemsContext>
        <div className="actions">
          <Button type="submit">{t('common.search')}</Button>
          {filter.isSet && (
            <Button kind="quiet" onClick={() => setParams({})}>
              {t('common.clear')}
            </Button>
          )}
        </div>
      </form>
    </div>
  );
}

export function NoMatch(): ReactNode {
  const { t } = useTranslation();
  return <Empty icon="search" title={t('common.noMatch')} help={t('common.noMatchHelp')} />;
}
