import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { hasStatus } from '../api/client.js';
import type { Reading } from '../api/lists.js';
import { Button } from './Button.js';
import { Icon, type IconName } from './Icon.js';
import { Notice } from './Notice.js';
import { useErrorText } from './problems.js';

interface EmptyProps {
  icon: IconName;
  title: string;
  help?: string;
  children?: ReactNode;
}

export function Empty({ icon, title, help, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {help && <p>{help}</p>}
      {children}
    </div>
  );
}

export function Loading(): ReactNode {
  const { t } = useTranslation();
  return (
    <div className="loading" role="status" aria-label={t('common.loading')}>
      <span />
      <span />
      <span />
    </div>
  );
}

/** The loading and error states of a read. What was read before stays in view when a refresh fails. */
export function Loaded<T>({ reading, children }: { reading: Reading<T>; children(data: T): ReactNode }): ReactNode {
  const { t } = useTranslation();
  const describe = useErrorText();
  const { data, error } = reading;
  if (hasStatus(error, 404))
    return <Empty icon="search" title={t('errors.notFound')} help={t('errors.notFoundHelp')} />;
  const retry = <Button onClick={() => reading.refetch()}>{t('common.tryAgain')}</Button>;
  if (data === undefined) {
    if (!error) return <Loading />;
    return (
      <div role="alert">
        <Empty icon="alert" title={t('errors.cannotLoad')} help={describe(error)}>
          {!hasStatus(error, 400) && retry}
        </Empty>
      </div>
    );
  }
  return (
    <>
      {error && (
        <Notice tone="warning" role="alert" title={t('errors.outOfDate')} action={retry}>
          {describe(error)}
        </Notice>
      )}
      {children(data)}
    </>
  );
}
