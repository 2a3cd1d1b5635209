import type { MouseEvent, ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { useTranslation } from 'react-i18next';
import { Button } from './Button.js';
import { ignoreSecondClick } from './forms/actions.js';

/** Goes in a row of its own after the others. The focus goes to the first new row, or the keyboard would skip them all. */
export function ShowMore({ addRows }: { addRows(): void }): ReactNode {
  const { t } = useTranslation();
  const show = ({ currentTarget }: MouseEvent): void => {
    const lastRow = currentTarget.parentElement?.previousElementSibling;
    ignoreSecondClick();
    flushSync(addRows);
    const newRow = lastRow?.nextElementSibling as HTMLElement;
    newRow.tabIndex = -1;
    newRow.focus();
  };
  return <Button onClick={show}>{t('payload.showMore')}</Button>;
}
