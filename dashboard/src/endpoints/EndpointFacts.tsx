import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { DestinationFacts } from '../destinations/DestinationFacts.js';
import { carriesHeaders, kindOf } from '../destinations/kinds.js';
import { useFormat } from '../i18n/format.js';
import { TenantLink } from '../tenants/TenantLink.js';
import { TransformFact } from '../transform/TransformPage.js';
import { Tags } from '../ui/Badge.js';
import { Copyable } from '../ui/Copy.js';
import { MetadataFact } from '../ui/Metadata.js';
import { Fact, Facts } from '../ui/Section.js';
import { ExactTime } from '../ui/Time.js';
import { CredentialFacts } from './Credentials.js';
import { valueText } from './conditions.js';
import { useBacklogText } from './endpoint.js';
import { SigningFacts } from './SigningFacts.js';

export function EndpointFacts({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t, i18n } = useTranslation();
  const format = useFormat();
  const { isOperator, me } = useSession();
  const waiting = useBacklogText()(endpoint);
  const { retry, rate_limit } = endpoint;
  const kind = kindOf(endpoint);
  const headers = [...(endpoint.has_basic_auth ? ['authorization'] : []), ...Object.keys(endpoint.headers)];
  const conditions = (endpoint.filter ?? []).map(
    (one) => `${one.path} ${t(`operators.${one.op}`)} ${valueText(one, i18n.language)}`,
  );
  return (
    <Facts>
      <Fact label={t('fields.id')}>
        <Copyable text={endpoint.id} />
      </Fact>
      <Fact label={t('labels.uid')}>{endpoint.uid && <Copyable text={endpoint.uid} />}</Fact>
      <Fact label={t('fields.tenant')}>{isOperator && <TenantLink tenant={endpoint.tenant} />}</Fact>
      <DestinationFacts endpoint={endpoint} />
      <Fact label={t('endpoint.lastSuccess')}>
        {endpoint.last_success_at ? <ExactTime at={endpoint.last_success_at} /> : t('endpoint.noSuccess')}
      </Fact>
      <Fact label={t('overview.backlog')}>{waiting}</Fact>
      <Fact label={t('fields.eventTypes')}>
        {endpoint.event_types.includes('*') ? (
          t('endpoint.allEvents')
        ) : (
          <Tags values={endpoint.event_types} most={20} />
        )}
      </Fact>
      <Fact label={t('channels.title')}>{endpoint.channels && <Tags values={endpoint.channels} />}</Fact>
      <Fact label={t('endpoint.filter')}>{conditions.length > 0 && <Tags values={conditions} />}</Fact>
      <Fact label={t('endpoint.format')}>{endpoint.format !== 'json' && t(`formats.${endpoint.format}`)}</Fact>
      <TransformFact endpoint={endpoint} />
      {carriesHeaders(endpoint) && <SigningFacts endpoint={endpoint} />}
      <Fact label={t('endpoint.overlapUntil')}>
        {endpoint.previous_secret_until && <ExactTime at={endpoint.previous_secret_until} />}
      </Fact>
      <Fact label={t('endpoint.publicKey')}>{endpoint.public_key && <Copyable text={endpoint.public_key} />}</Fact>
      <Fact label={t('endpoint.headers')}>{headers.length > 0 && <Tags values={headers} />}</Fact>
      <CredentialFacts endpoint={endpoint} />
      <Fact label={t('endpoint.order')}>{endpoint.ordered && t('endpoint.ordered')}</Fact>
      <Fact label={t(kind === 'url' ? 'endpoint.rateLimit' : 'destinations.rateLimit')}>
        {rate_limit && (
          <>
            {format.number(rate_limit)}
            {endpoint.rate_limit_inherited && <small>{t('tenant.inherited')}</small>}
          </>
        )}
      </Fact>
      {me.role !== 'portal' && (
        <>
          <Fact label={t('endpoint.retries')}>
            {t('endpoint.retrySummary', {
              count: retry.max_attempts,
              first: format.duration(retry.base_ms),
              longest: format.duration(retry.max_delay_ms),
            })}
          </Fact>
          <Fact label={t('endpoint.giveUpOn')}>
            {retry.give_up_on.length > 0 && <Tags values={retry.give_up_on.map(String)} />}
          </Fact>
          <Fact label={t(kind === 'pull' ? 'pull.lease' : 'endpoint.timeout')}>
            {format.duration(endpoint.timeout_ms)}
          </Fact>
          <Fact label={t(kind === 'url' ? 'endpoint.concurrency' : 'destinations.concurrency')}>
            {format.number(endpoint.max_concurrency)}
          </Fact>
        </>
      )}
      <Fact label={t('endpoint.circuitBreaker')}>{endpoint.circuit_breaker ? t('common.on') : t('common.off')}</Fact>
      <MetadataFact metadata={endpoint.metadata} />
      <Fact label={t('fields.created')}>
        <ExactTime at={endpoint.created_at} />
      </Fact>
    </Facts>
  );
}
