import { type ReactNode, type SubmitEvent, useEffect, useRef } from 'react';
import { useTranslation } from 'react-i18next';
import { useChange } from '../api/queries.js';
import { Button } from './Button.js';
import { FormValues } from './form-values.js';
import { Notice } from './Notice.js';
import { fieldProblem, isAbout, ProblemsContext, useErrorText, useProblems } from './problems.js';
import { useToast } from './Toasts.js';

export interface FormProps<Result> {
  submitLabel: string;
  isDestructive?: boolean;
  /** What to say when it has worked. */
  done?: string;
  /** `initial` is what the form held when it opened. */
  run(values: FormValues, initial: FormValues): Promise<Result>;
  onDone?(result: Result): void;
  onCancel?(): void;
  children?: ReactNode;
}

function valuesOf(form: HTMLFormElement): FormValues {
  return new FormValues(new FormData(form));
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
  const initial = useRef<FormValues>(null);
  useEffect(() => {
    initial.current = valuesOf(form.current as HTMLFormElement);
  }, []);
  const toast = useToast();
  const describe = useErrorText();
  const { error, isPending, mutate } = useChange(async (element: HTMLFormElement) => {
    // A date without its time reads as empty, which would mean no limit at all.
    const halfTyped = element.querySelector<HTMLInputElement>('[type="datetime-local"]:invalid');
    if (halfTyped) throw fieldProblem(halfTyped.name, 'problems.time');
    const result = await run(valuesOf(element), initial.current as FormValues);
    if (done) toast(done);
    onDone?.(result);
  });

  const problems = useProblems(error);
  const names = [...(form.current?.querySelectorAll<HTMLElement>('[data-field]') ?? [])].map(
    ({ dataset }) => dataset.field as string,
  );
  const isPlaced = problems.length > 0 && problems.every(({ field }) => names.some((name) => isAbout(name, field)));

  useEffect(() => {
    const wrong = error && form.current?.querySelector<HTMLElement>('[aria-invalid="true"]');
    wrong?.closest('details')?.setAttribute('open', '');
    wrong?.focus();
  }, [error]);

  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (!isPending) mutate(event.currentTarget);
  };
  return (
    <form ref={form} className="stack" noValidate onSubmit={submit}>
      <ProblemsContext value={problems}>{children}</ProblemsContext>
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
