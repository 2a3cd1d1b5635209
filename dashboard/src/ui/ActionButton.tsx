import type { ReactNode } from 'react';
import { useChange } from '../api/queries.js';
import { Button, type Look } from './Button.js';
import { useErrorText } from './problems.js';
import { useToast } from './Toasts.js';

interface Props extends Look {
  label: string;
  /** What to say when it has worked. */
  done?: string;
  run(): Promise<unknown>;
}

/** For a change that needs no asking. */
export function ActionButton({ label, done, run, ...look }: Props): ReactNode {
  const toast = useToast();
  const describe = useErrorText();
  const change = useChange(run);
  // The button may be gone by the time the change is answered, so the promise carries the news.
  const press = (): void => {
    if (change.isPending) return;
    change.mutateAsync(undefined).then(
      () => done && toast(done),
      (error) => toast(describe(error), 'bad'),
    );
  };
  return (
    <Button {...look} aria-busy={change.isPending} onClick={press}>
      {label}
    </Button>
  );
}
