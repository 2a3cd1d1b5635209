import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link } from 'react-router';
import type { Endpoint } from '../api/types.js';
import { SECOND, useFormat } from '../i18n/format.js';
import { Fact } from '../ui/Section.js';
import { ExactTime } from '../ui/Time.js';
import { carriesHeaders, kindOf, useKindName } from './kinds.js';
import { rowsFor, textOf } from './queue-fields.js';

export function DestinationFacts({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { id, destination, last_pull_at, batch } = endpoint;
  const kind = kindOf(endpoint);
  const name = useKindName()(kind);
  const idleSeconds = destination?.type === 'pull' && destination.delete_after_idle_seconds;
  const sasl = destination?.type === 'kafka' ? destination.sasl : undefined;
  const shown = rowsFor(kind)
    .flat()
    .filter(({ isSecret }) => !isSecret);
  return (
    <>
      <Fact label={t('destinations.title')}>
        {destination && (
          <>
            {name}
            {kind === 'pull' && (
              <p>
                <Link to={`/endpoints/${id}/pull`}>{t('pull.how')}</Link>
              </p>
            )}
          </>
        )}
      </Fact>
      {shown.map((field) => (
        <Fact key={field.name} label={t(field.labelKey)}>
          {textOf(destination, field) || null}
        </Fact>
      ))}
      <Fact label={t('queues.sasl')}>{sasl?.mechanism.toUpperCase()}</Fact>
      <Fact label={t('queues.username')}>{sasl?.username}</Fact>
      <Fact label={t('queues.records')}>
        {kind === 'kinesis' && t(carriesHeaders(endpoint) ? 'queues.inEnvelope' : 'queues.bodyAlone')}
      </Fact>
      <Fact label={t('pull.last')}>
        {kind === 'pull' && (last_pull_at ? <ExactTime at={last_pull_at} /> : t('pull.never'))}
      </Fact>
      <Fact label={t('pull.deletesItself')}>
        {idleSeconds && t('pull.afterIdle', { time: format.duration(idleSeconds * SECOND) })}
      </Fact>
      <Fact label={t('batch.title')}>
        {batch && (
          <>
            {t('batch.summary', { count: batch.max_events })}
            {batch.max_wait_ms > 0 && <small>{t('batch.waits', { time: format.duration(batch.max_wait_ms) })}</small>}
          </>
        )}
      </Fact>
    </>
  );
}
