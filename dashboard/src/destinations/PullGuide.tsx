import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link, Navigate } from 'react-router';
import { API } from '../api/client.js';
import { ENDPOINTS } from '../api/paths.js';
import { useResource } from '../api/queries.js';
import type { Endpoint } from '../api/types.js';
import { useRouteId } from '../app/route-id.js';
import { useSession } from '../app/session.js';
import { useFormat } from '../i18n/format.js';
import { CopyBox, SecretDialog } from '../ui/Copy.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { Loaded } from '../ui/Loaded.js';
import { Notice } from '../ui/Notice.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Section } from '../ui/Section.js';
import { kindOf, useEndpointName } from './kinds.js';

interface Props {
  endpoint: Endpoint;
}

const BODIES = { pull: '{"max": 10, "wait_ms": 20000}', ack: '{"receipts": ["rcp_…"], "failed": []}' };
const PULLED = '{"data": [{"receipt": "rcp_…", "headers": {"webhook-id": "evt_…", …}, "body": "…"}]}';

function Command({ endpoint, route }: Props & { route: keyof typeof BODIES }): ReactNode {
  const url = `${location.origin}${API}${ENDPOINTS}/${endpoint.id}/${route}`;
  return <CopyBox text={`curl ${url} \\\n  -H "Authorization: Bearer $PULL_TOKEN" \\\n  -d '${BODIES[route]}'`} />;
}

interface TokenProps extends Props {
  token: string;
  /** A new endpoint's signing secret, if its consumer needs it. */
  secret?: string;
  onClose(): void;
}

export function PullTokenDialog({ endpoint, token, secret, onClose }: TokenProps): ReactNode {
  const { t } = useTranslation();
  const isPrivateKey = endpoint.signing.scheme === 'ed25519';
  return (
    <SecretDialog title={t('pull.token')} help={t('pull.tokenHelp')} secret={token} onClose={onClose}>
      {secret && (
        <>
          <h3>{t(isPrivateKey ? 'endpoint.privateKey' : 'endpoint.secret')}</h3>
          <p>{t(isPrivateKey ? 'endpoint.privateKeyHelp' : 'pull.secretHelp')}</p>
          <CopyBox text={secret} />
        </>
      )}
      <h3>{t('pull.how')}</h3>
      <p>{t('pull.briefly')}</p>
      <Command endpoint={endpoint} route="pull" />
    </SecretDialog>
  );
}

export function RotateTokenButton({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <DialogButton
      label={t('pull.rotate')}
      isDestructive
      run={() => api.post<{ pull_token: string }>(`${ENDPOINTS}/${endpoint.id}/rotate-pull-token`)}
      showResult={({ pull_token }, close) => <PullTokenDialog endpoint={endpoint} token={pull_token} onClose={close} />}
    >
      <p className="muted">{useEndpointName()(endpoint)}</p>
      <p>{t('pull.rotateHelp')}</p>
    </DialogButton>
  );
}

function Guide({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  const time = useFormat().duration(endpoint.timeout_ms);
  const path = `/endpoints/${endpoint.id}`;
  return (
    <div className="narrow">
      <PageHeader title={t('pull.how')} lead={t('pull.lead')} parent={{ to: path, label: useEndpointName()(endpoint) }}>
        {canManage && <RotateTokenButton endpoint={endpoint} />}
      </PageHeader>
      {endpoint.status !== 'active' && (
        <Notice tone="warning" title={t(endpoint.status === 'paused' ? 'endpoint.paused' : 'pull.disabled')}>
          {t('pull.stoppedHelp')}
        </Notice>
      )}
      <Section title={t('pull.steps.pull')}>
        <div className="card padded stack">
          <p>{t('pull.pullHelp')}</p>
          <Command endpoint={endpoint} route="pull" />
          <pre className="code">{PULLED}</pre>
        </div>
      </Section>
      <Section title={t('pull.steps.handle')}>
        <div className="card padded stack">
          <p>{t('pull.handleHelp')}</p>
          <p>
            <Link to={`${path}/verify`}>{t('verify.title')}</Link>
          </p>
        </div>
      </Section>
      <Section title={t('pull.steps.ack')}>
        <div className="card padded stack">
          <p>{t('pull.ackHelp', { time })}</p>
          <Command endpoint={endpoint} route="ack" />
        </div>
      </Section>
    </div>
  );
}

export function PullGuidePage(): ReactNode {
  return (
    <Loaded reading={useResource<Endpoint>(`${ENDPOINTS}/${useRouteId()}`)}>
      {(endpoint) =>
        kindOf(endpoint) === 'pull' ? (
          <Guide endpoint={endpoint} />
        ) : (
          <Navigate replace to={`/endpoints/${endpoint.id}`} />
        )
      }
    </Loaded>
  );
}
