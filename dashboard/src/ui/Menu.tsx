import { type ReactNode, useId, useRef } from 'react';
import { useTranslation } from 'react-i18next';
import { Button } from './Button.js';

/** Holds the buttons that are seldom needed. */
export function Menu({ children }: { children: ReactNode }): ReactNode {
  const { t } = useTranslation();
  const id = useId();
  const list = useRef<HTMLDivElement>(null);
  const placeUnder = (button: HTMLElement): void => {
    const { bottom, right } = button.getBoundingClientRect();
    list.current?.style.setProperty('--top', `${bottom + scrollY}px`);
    list.current?.style.setProperty('--right', `${right}px`);
  };
  return (
    <>
      <Button
        icon="more"
        aria-label={t('common.more')}
        popoverTarget={id}
        onClick={(event) => placeUnder(event.currentTarget)}
      />
      <div id={id} ref={list} className="menu" popover="auto" onClickCapture={() => list.current?.hidePopover()}>
        {children}
      </div>
    </>
  );
}
