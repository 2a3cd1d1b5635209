import { type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { createPortal } from 'react-dom';
import { useTranslation } from 'react-i18next';
import { Button, type Look } from './Button.js';
import { Form, type FormProps } from './Form.js';

interface DialogProps {
  title: string;
  onClose(): void;
  children?: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, []);
  // Outside the table row or menu that opened it, whose styles and visibility it would share.
  return createPortal(
    <dialog ref={dialog} className="dialog stack" aria-labelledby={titleId} onClose={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
    </dialog>,
    document.body,
  );
}

/** A dialog that only tells something. */
export function NoticeDialog({ children, ...dialog }: DialogProps): ReactNode {
  const { t } = useTranslation();
  return (
    <Dialog {...dialog}>
      {children}
      <div className="form-buttons">
        <Button kind="primary" onClick={dialog.onClose}>
          {t('common.done')}
        </Button>
      </div>
    </Dialog>
  );
}

interface Props<Result> extends Look, Omit<FormProps<Result>, 'onCancel' | 'submitLabel'> {
  label: string;
  title?: string;
  submitLabel?: string;
  /** Shown in place of the form once it has been sent. */
  showResult?(result: Result, close: () => void): ReactNode;
}

/** A button that asks first: with fields, or only for a yes. */
export function DialogButton<Result>({
  label,
  title = label,
  kind,
  icon,
  showResult,
  onDone,
  ...form
}: Props<Result>): ReactNode {
  const [stage, setStage] = useState<'closed' | 'asking' | { result: Result }>('closed');
  const close = (): void => setStage('closed');
  const finish = (result: Result): void => {
    setStage(showResult ? { result } : 'closed');
    onDone?.(result);
  };
  return (
    <>
      <Button kind={kind} icon={icon} aria-haspopup="dialog" onClick={() => setStage('asking')}>
        {label}
      </Button>
      {stage === 'asking' && (
        <Dialog title={title} onClose={close}>
          <Form submitLabel={label} {...form} onDone={finish} onCancel={close} />
        </Dialog>
      )}
      {typeof stage === 'object' && showResult?.(stage.result, close)}
    </>
  );
}
