import { type ReactNode, type SubmitEvent, useEffect, useRef } from 'react';
import { useTranslation } from 'react-i18next';
import { ApiError } from '../api/client.js';
import { useChange } from '../api/queries.js';
import { Button } from './Button.js';
import { FormValues } from './form-values.js';
import { Notice } from './Notice.js';
import { isAbout, ProblemsContext, translateProblem, useErrorText } from './problems.js';
import { useToast } from './Toasts.js';

export interface FormProps<Result> {
  submitLabel: string;
  isDestructive?: boolean;
  /** What to say when it has worked. */
  done?: string;
  run(values: FormValues): Promise<Result>;
  onDone?(result: Result): void;
  onCancel?(): void;
  children?: ReactNode;
}

/** Fields are named as the API names them, so that each of its refusals finds its field. */
export function Form<Result>({
  submitLabel,
  isDestructive,
  done,
  run,
  onDone,
  onCancel,
  children,
}: FormProps<Result>): ReactNode {
  const { t } = useTranslation();
  const form = useRef<HTMLFormElement>(null);
  const toast = useToast();
  const describe = useErrorText();
  const { error, isPending, mutate } = useChange(async (values: FormValues) => {
    const result = await run(values);
    if (done) toast(done);
    onDone?.(result);
  });

  const details = error instanceof ApiError ? error.details : [];
  const names = [...(form.current?.querySelectorAll<HTMLElement>('[data-field]') ?? [])].map(
    ({ dataset }) => dataset.field as string,
  );
  const isPlaced = details.length > 0 && details.every(({ field }) => names.some((name) => isAbout(name, field)));

  useEffect(() => {
    const wrong = error && form.current?.querySelector<HTMLElement>('[aria-invalid="true"]');
    wrong?.closest('details')?.setAttribute('open', '');
    wrong?.focus();
  }, [error]);

  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (!isPending) mutate(new FormValues(new FormData(event.currentTarget)));
  };
  return (
    <form ref={form} className="stack" noValidate onSubmit={submit}>
      <ProblemsContext value={details.map(({ field, message }) => ({ field, message: translateProblem(t, message) }))}>
        {children}
      </ProblemsContext>
      {error && !isPlaced && <Notice tone="bad" role="alert" title={describe(error)} />}
      <div className="form-buttons">
        {onCancel && <Button onClick={onCancel}>{t('common.cancel')}</Button>}
        <Button type="submit" kind={isDestructive ? 'danger' : 'primary'} aria-busy={isPending}>
          {submitLabel}
        </Button>
      </div>
    </form>
  );
}
