import { type MouseEvent, type ReactNode, useState } from 'react';
import { flushSync } from 'react-dom';
import { useTranslation } from 'react-i18next';
import { Button } from './Button.js';
import { ignoreSecondClick } from './forms/actions.js';

interface Props<Item> {
  items: Item[];
  row(item: Item): ReactNode;
  rowsAtATime: number;
  /** The element of a row, for that of the button. */
  rowTag?: 'div' | 'li';
}

/** The first rows, and a button for more. The focus goes to the first new row, or the keyboard would skip them all. */
export function LongList<Item>({ items, row, rowsAtATime, rowTag: Row = 'div' }: Props<Item>): ReactNode {
  const { t } = useTranslation();
  const [count, setCount] = useState(rowsAtATime);
  const showMore = ({ currentTarget }: MouseEvent): void => {
    const lastRow = currentTarget.parentElement?.previousElementSibling;
    ignoreSecondClick();
    flushSync(() => setCount(count + rowsAtATime));
    const newRow = lastRow?.nextElementSibling as HTMLElement;
    newRow.tabIndex = -1;
    newRow.focus();
  };
  return (
    <>
      {items.slice(0, count).flatMap(row)}
      {items.length > count && (
        <Row>
          <Button onClick={showMore}>{t('payload.showMore')}</Button>
        </Row>
      )}
    </>
  );
}
