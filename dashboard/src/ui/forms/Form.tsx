import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { hasStatus, mayBeDone, NothingToSend } from '../../api/errors.js';
import { EarlierTry } from '../../api/unanswered.js';
import { RenewNotice } from '../../app/RenewNotice.js';
import { LostNotice } from '../../app/SessionNotices.js';
import { useKeptOnScreen, useSession } from '../../app/session.js';
import { Button } from '../Button.js';
import { Notice } from '../Notice.js';
import { type News, useToast } from '../Toasts.js';
import { useAction } from './actions.js';
import { type Earlier, FormValues, valuesOf } from './form-values.js';
import { isAbout, ProblemsContext, useErrorText, useProblems } from './problems.js';

export interface FormProps<Result> {
  submitLabel: string;
  /** Where "Cancel" could be taken for the action itself. */
  cancelLabel?: string;
  isDestructive?: boolean;
  /** What to say when it has worked. */
  done?: News<Result>;
  run(values: FormValues, earlier: Earlier): Promise<Result>;
  onDone?(result: Result): void;
  onCancel?(): void;
  onPending?(isPending: boolean): void;
  children?: ReactNode;
}

/** Fields are named as the API names them, so that each of its refusals finds its field. */
export function Form<Result>({
  submitLabel,
  cancelLabel,
  isDestructive,
  done,
  run,
  onDone,
  onCancel,
  onPending,
  children,
}: FormProps<Result>): ReactNode {
  const { t } = useTranslation();
  const { ending } = useSession();
  useKeptOnScreen();
  const form = useRef<HTMLFormElement>(null);
  const earlier = useRef<FormValues[]>([]);
  useEffect(() => {
    earlier.current = [new FormValues(new FormData(form.current as HTMLFormElement))];
  }, []);
  const toast = useToast();
  const describe = useErrorText();
  const { isPending, start } = useAction();
  const [error, setError] = useState<Error | null>(null);
  useEffect(() => onPending?.(isPending), [isPending, onPending]);

  const problems = useProblems(error);
  const names = [...(form.current?.querySelectorAll<HTMLElement>('[data-field]') ?? [])].map(
    ({ dataset }) => dataset.field as string,
  );
  const unplaced = problems.find(({ field }) => !names.some((name) => isAbout(name, field)));
  const group = [...(form.current?.querySelectorAll<HTMLElement>('[data-group]') ?? [])].find(
    ({ dataset }) => unplaced && isAbout(dataset.group as string, unplaced.field),
  );

  useEffect(() => {
    const wrong = error ? [...(form.current?.querySelectorAll<HTMLElement>('[aria-invalid="true"]') ?? [])] : [];
    for (const control of wrong) control.closest('details')?.setAttribute('open', '');
    wrong[0]?.focus({ preventScroll: true });
    // Enter can send a long form from anywhere in it. What belongs to no field stands above its buttons.
    if (wrong[0]) wrong[0].closest('.field')?.scrollIntoView({ block: 'center' });
    else if (error) form.current?.lastElementChild?.scrollIntoView({ block: 'nearest' });
  }, [error]);

  const send = async (element: HTMLFormElement): Promise<void> => {
    setError(null);
    const values = valuesOf(element);
    const result = await run(values, earlier.current as Earlier).catch((failure) => {
      if (mayBeDone(failure)) earlier.current.push(values);
      throw failure;
    });
    if (done) toast(typeof done === 'string' ? done : done(result));
    onDone?.(result);
  };
  const fail = (failure: Error): void => {
    if (failure instanceof NothingToSend) {
      toast(t('common.unchanged'));
      onCancel?.();
    } else setError(failure);
  };
  const submit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    void start(() => send(event.currentTarget), fail);
  };
  return (
    <form ref={form} className="stack" noValidate onSubmit={submit}>
      <ProblemsContext value={problems}>{children}</ProblemsContext>
      {error instanceof EarlierTry ? (
        <LostNotice
          creation={error.creation}
          stoppedBy={error.wasDone ? 'done' : 'unknown'}
          onFollow={onCancel}
          onDismiss={() => setError(null)}
        />
      ) : (
        error &&
        problems.length === 0 &&
        !hasStatus(error, 401) && <Notice tone="bad" role="alert" title={describe(error)} />
      )}
      {unplaced && (
        <Notice tone="bad" role="alert" title={group?.textContent ?? t('errors.refused')}>
          {unplaced.message}
        </Notice>
      )}
      {ending && <RenewNotice ending={ending} />}
      <div className="form-buttons">
        {onCancel && (
          <Button disabled={isPending} onClick={onCancel}>
            {cancelLabel ?? t('common.cancel')}
          </Button>
        )}
        <Button type="submit" kind={isDestructive ? 'danger' : 'primary'} aria-busy={isPending}>
          {submitLabel}
        </Button>
      </div>
    </form>
  );
}
