import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import { DEAD_LETTERS } from '../api/paths.js';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { ButtonLink } from '../ui/Button.js';
import { Notice } from '../ui/Notice.js';
import { ExactTime, RelativeTime } from '../ui/Time.js';
import { RetryNowButton, StatusButton } from './EndpointActions.js';

/** Why an endpoint's deliveries are not moving, if they are not, and what to press. */
export function HoldUp({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  const { status, disabled_reason: reason, circuit, circuit_error, next_probe_at, held_until } = endpoint;
  const resume = canManage && <StatusButton endpoint={endpoint} />;
  const retry = canManage && <RetryNowButton endpoint={endpoint} />;
  if (status === 'disabled') {
    const title = t(`endpoint.disabled.${reason === 'gone' || reason === 'circuit_open' ? reason : 'manual'}`);
    return (
      <Notice tone="bad" title={title} action={resume}>
        {t('endpoint.disabledHelp')}
      </Notice>
    );
  }
  if (status === 'paused')
    return (
      <Notice tone="neutral" title={t('endpoint.paused')} action={resume}>
        {t('endpoint.pausedHelp')}
      </Notice>
    );
  if (circuit !== 'closed') {
    return (
      <Notice tone="warning" title={t('endpoint.circuitOpen')} action={retry}>
        <p>
          {t('endpoint.circuitOpenHelp')}{' '}
          {next_probe_at && (
            <>
              {t('endpoint.nextProbe')} <RelativeTime at={next_probe_at} />
            </>
          )}
        </p>
        {circuit_error && <code>{circuit_error}</code>}
      </Notice>
    );
  }
  return (
    held_until && (
      <Notice tone="info" title={t('endpoint.held')} action={retry}>
        <p>
          {t('endpoint.heldUntil')} <ExactTime at={held_until} />
        </p>
      </Notice>
    )
  );
}

export function EndpointNotices({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const hasDeadLetters = useList(DEAD_LETTERS, { endpoint_id: endpoint.id }, 1).data?.length === 1;
  const review = <ButtonLink to={`/dead-letters?endpoint_id=${endpoint.id}`}>{t('common.review')}</ButtonLink>;
  return (
    <>
      <HoldUp endpoint={endpoint} />
      {hasDeadLetters && (
        <Notice tone="bad" title={t('endpoint.hasDeadLetters')} action={review}>
          {t('endpoint.hasDeadLettersHelp')}
        </Notice>
      )}
    </>
  );
}
