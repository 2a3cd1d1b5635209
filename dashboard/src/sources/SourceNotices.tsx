import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import type { Source } from '../api/types.js';
import { useSession } from '../app/session.js';
import { Notice } from '../ui/Notice.js';
import { EditButton, RescanButton, ResetButton } from './SourceActions.js';
import { sourceName } from './source.js';

interface Props {
  source: Source;
}

function Trouble({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { isAdmin } = useSession();
  const { state, last_error } = source;
  const error = last_error && <code>{last_error}</code>;
  if (state !== 'stalled' && state !== 'needs_reset') {
    return (
      error && (
        <Notice tone="warning" title={t('source.lastError')}>
          {error}
        </Notice>
      )
    );
  }
  const Mend = state === 'stalled' ? EditButton : ResetButton;
  return (
    <Notice
      tone="bad"
      title={t(`attention.${state}`, { name: sourceName(source) })}
      action={isAdmin && <Mend source={source} />}
    >
      <p>{state === 'stalled' ? t('source.stalledHelp') : t('source.needsResetHelp')}</p>
      {error}
    </Notice>
  );
}

/** Why a source is not reading, or what it has missed, and what to press. */
export function SourceNotices({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const canRescan = useSession().isAdmin && source.state !== 'needs_reset';
  return (
    <>
      <Trouble source={source} />
      {source.gaps.map((gap) => (
        <Notice
          key={gap.from_ledger}
          tone="warning"
          title={t('source.gap', gap)}
          action={canRescan && <RescanButton source={source} gap={gap} />}
        >
          {t('source.gapHelp')}
        </Notice>
      ))}
    </>
  );
}
