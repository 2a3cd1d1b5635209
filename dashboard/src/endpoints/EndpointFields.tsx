import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { useSearchParams } from 'react-router';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { BatchFields, DestinationFields } from '../destinations/DestinationFields.js';
import { carriesHeaders, type Kind, kindOf } from '../destinations/kinds.js';
import { EventTypePicker } from '../event-types/EventTypePicker.js';
import { Checkbox, NumberField, SelectField, TextField } from '../ui/forms/Fields.js';
import { Group } from '../ui/forms/Group.js';
import { OAuthFields, TlsFields } from './Credentials.js';
import { DEFAULT_WAITS } from './endpoint-request.js';
import { ChannelRows, LabelFields } from './LabelFields.js';
import { ConditionRows, HeaderRows } from './RowFields.js';
import { SigningFields } from './SigningFields.js';

interface Props {
  /** Missing for a new one. */
  endpoint?: Endpoint;
}

const FORMATS = ['json', 'raw', 'slack', 'discord'] as const;
const QUEUE_FORMATS = FORMATS.slice(0, 2);

function OperatorsFields({ endpoint, kind }: Props & { kind: Kind }): ReactNode {
  const { t } = useTranslation();
  const retry = endpoint?.retry;
  return (
    <div className="field-row">
      <NumberField
        name="retry.max_attempts"
        label={t('endpoint.maxAttempts')}
        placeholder="15"
        defaultValue={retry?.max_attempts}
      />
      <NumberField
        name="retry.base_ms"
        label={t('endpoint.firstWait')}
        placeholder={String(DEFAULT_WAITS.base_ms)}
        defaultValue={retry?.base_ms}
      />
      <NumberField
        name="retry.factor"
        inputMode="decimal"
        label={t('endpoint.factor')}
        placeholder="3"
        defaultValue={retry?.factor}
      />
      <NumberField
        name="retry.max_delay_ms"
        label={t('endpoint.longestWait')}
        placeholder={String(DEFAULT_WAITS.max_delay_ms)}
        defaultValue={retry?.max_delay_ms}
      />
      <NumberField
        name="timeout_ms"
        label={t(kind === 'pull' ? 'pull.leaseMs' : 'endpoint.timeoutMs')}
        placeholder="15000"
        defaultValue={endpoint?.timeout_ms}
      />
      <NumberField
        name="max_concurrency"
        label={t(kind === 'url' ? 'endpoint.concurrency' : 'destinations.concurrency')}
        placeholder={kind === 'url' ? '64' : undefined}
        defaultValue={endpoint?.max_concurrency}
      />
      {kind === 'url' && (
        <TextField
          name="retry.give_up_on"
          label={t('endpoint.giveUpOn')}
          hint={t('endpoint.giveUpOnHint')}
          defaultValue={retry?.give_up_on.join(', ')}
        />
      )}
    </div>
  );
}

export function EndpointFields({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { isOperator, me } = useSession();
  const [format, setFormat] = useState(me.application_id ? 'raw' : 'json');
  const named = useSearchParams()[0].get('tenant') ?? undefined;
  const inherited = endpoint?.rate_limit_inherited && endpoint.rate_limit;
  const [tenant, setTenant] = useState(endpoint?.tenant ?? named);
  const ceiling = me.role === 'portal' && endpoint?.locked.rate_limit;
  const [kind, setKind] = useState<Kind>(endpoint ? kindOf(endpoint) : 'url');
  const [hasEnvelope, setHasEnvelope] = useState(false);
  // What is stored stays in view, since it may have to change with the envelope.
  const maySign = kind !== 'kinesis' || hasEnvelope || (endpoint && carriesHeaders(endpoint));
  const choose = (chosen: Kind): void => {
    setKind(chosen);
    setHasEnvelope(false);
    if (chosen !== 'url' && format !== 'raw') setFormat('json');
  };
  const mayBatch = kind === 'url' && (endpoint ? endpoint.format === 'json' && !endpoint.transform : true);
  return (
    <>
      <div className="card padded stack">
        <DestinationFields endpoint={endpoint} kind={kind} onKind={choose} onEnvelope={setHasEnvelope} />
        <TextField
          name="description"
          label={t('fields.description')}
          hint={t('common.optional')}
          defaultValue={endpoint?.description ?? ''}
          spellCheck
        />
        {!endpoint && (
          <div className="field-row">
            {isOperator && (
              <TextField
                name="tenant"
                label={t('fields.tenant')}
                hint={t('endpoint.tenantHint')}
                defaultValue={named}
                onBlur={(event) => setTenant(event.target.value.trim())}
              />
            )}
            <SelectField
              name="format"
              label={t('endpoint.format')}
              hint={t('endpoint.formatHint')}
              choices={(kind === 'url' ? FORMATS : QUEUE_FORMATS).map((name) => [name, t(`formats.${name}`)])}
              value={format}
              onChange={(event) => setFormat(event.target.value)}
            />
          </div>
        )}
        <EventTypePicker tenant={tenant} initial={endpoint?.event_types ?? ['*']} />
      </div>
      <div className="card">
        <Group name="filter" title={t('endpoint.filter')} help={t('endpoint.filterHelp')}>
          <ConditionRows initial={endpoint?.filter ?? []} />
        </Group>
        <Group name="channels" title={t('channels.title')} help={t('channels.help')}>
          <ChannelRows endpoint={endpoint} />
        </Group>
        {maySign && (
          <Group name="signing" title={t('endpoint.signing')} help={t('endpoint.signingHelp')}>
            <SigningFields
              endpoint={endpoint}
              usualStyle={me.application_id ? 'svix' : undefined}
              onStyle={() => format === 'json' && setFormat('raw')}
            />
          </Group>
        )}
        {kind === 'url' && (
          <>
            <Group name="headers" title={t('endpoint.headers')} help={t('endpoint.headersHelp')}>
              <HeaderRows kind="header" addLabel={t('endpoint.addHeader')} initial={endpoint?.headers ?? {}} />
            </Group>
            <Group name="auth" title={t('credentials.oauth')} help={t('credentials.oauthHelp')}>
              <OAuthFields auth={endpoint?.auth} />
            </Group>
          </>
        )}
        {(kind === 'url' || kind === 'rabbitmq' || kind === 'kafka') && (
          <Group name="tls" title={t('credentials.tls')} help={t('credentials.tlsHelp')}>
            <TlsFields tls={endpoint?.tls} />
          </Group>
        )}
        {mayBatch && (
          <Group name="batch" title={t('batch.title')} help={t('batch.help')}>
            <BatchFields endpoint={endpoint} />
          </Group>
        )}
        <Group name="ordered" title={t('endpoint.pace')} help={t('endpoint.paceHelp')}>
          <NumberField
            name="rate_limit"
            label={t(kind === 'url' ? 'endpoint.rateLimit' : 'destinations.rateLimit')}
            hint={
              inherited
                ? t('tenant.inheritedHint', { limit: inherited })
                : ceiling
                  ? t('refusals.rate_limit_locked', { max: ceiling })
                  : t('endpoint.rateLimitHint')
            }
            defaultValue={inherited ? null : endpoint?.rate_limit}
          />
          <Checkbox
            name="ordered"
            label={t('endpoint.ordered')}
            hint={t('endpoint.orderedHint')}
            defaultChecked={endpoint?.ordered}
          />
          <Checkbox
            name="circuit_breaker"
            label={t('endpoint.circuitBreaker')}
            hint={t(kind === 'pull' ? 'pull.circuitBreakerHint' : 'endpoint.circuitBreakerHint')}
            defaultChecked={endpoint?.circuit_breaker ?? true}
          />
        </Group>
        <Group title={t('labels.title')} help={t('labels.help')}>
          <LabelFields endpoint={endpoint} />
        </Group>
        {me.role !== 'portal' && (
          <Group name="retry" title={t('endpoint.retriesAndLimits')} help={t('endpoint.retriesHelp')}>
            <OperatorsFields endpoint={endpoint} kind={kind} />
          </Group>
        )}
      </div>
    </>
  );
}
