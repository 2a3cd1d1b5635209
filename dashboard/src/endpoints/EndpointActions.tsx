import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { hasRoomForTwo } from '../../../src/common/signing/recipe.js';
import { ENDPOINTS } from '../api/paths.js';
import { useSnapshot } from '../api/queries.js';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { carriesHeaders, kindOf, useEndpointName } from '../destinations/kinds.js';
import { RotateTokenButton } from '../destinations/PullGuide.js';
import { DAY, HOUR, SECOND, useFormat } from '../i18n/format.js';
import { canTransform, transformPath } from '../transform/TransformPage.js';
import { ButtonLink } from '../ui/Button.js';
import { ActionButton } from '../ui/forms/ActionButton.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { useOpenDialog } from '../ui/forms/DialogHost.js';
import { SelectField, TextField } from '../ui/forms/Fields.js';
import { Menu } from '../ui/Menu.js';
import { Notice } from '../ui/Notice.js';
import { BackfillButton } from './BackfillButton.js';
import { SigningSecretDialog } from './SigningSecretDialog.js';
import { TestButton } from './TestButton.js';

interface Props {
  endpoint: Endpoint;
}

const OVERLAPS = [0, HOUR, DAY, 7 * DAY];

/** Where pausing, resuming or enabling leads. Undefined where a customer would undo what an administrator did. */
export function useNextStatus({ status, locked }: Endpoint): Endpoint['status'] | undefined {
  const { me } = useSession();
  if (status === 'active') return 'paused';
  const imposed = me.role === 'portal' ? locked.status : null;
  return imposed === status ? undefined : (imposed ?? 'active');
}

export function StatusButton({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const status = useNextStatus(endpoint);
  const action = ({ active: 'pause', paused: 'resume', disabled: 'enable' } as const)[endpoint.status];
  return (
    status && (
      <ActionButton
        label={t(`common.${action}`)}
        done={status === 'paused' ? t('endpoint.paused') : t('endpoint.resumed')}
        run={() => api.patch(`${ENDPOINTS}/${endpoint.id}`, { status })}
      />
    )
  );
}

export function RetryNowButton({ endpoint: { id } }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <ActionButton
      label={t('endpoint.retryNow')}
      done={({ status, backlog }) => {
        if (status === 'paused') return t('endpoint.pausedHelp');
        return backlog > 0 ? t('endpoint.retrying') : t('endpoint.nothingWaits');
      }}
      run={async () => {
        const before = await api.get<Endpoint>(`${ENDPOINTS}/${id}`);
        await api.post(`${ENDPOINTS}/${id}/retry-now`);
        return before;
      }}
    />
  );
}

function RevealButton({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const open = useOpenDialog();
  const reveal = async (): Promise<void> => {
    const { secret } = await api.get<{ secret: string }>(`${ENDPOINTS}/${endpoint.id}/secret`);
    open((close) => <SigningSecretDialog endpoint={endpoint} secret={secret} onClose={close} />);
  };
  return <ActionButton label={t('secret.reveal')} run={reveal} />;
}

/** Only two secrets can sign at a time. */
function RunningOverlap({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  // Not kept current: after a lost answer, the overlap would be that of this very rotation.
  const until = (useSnapshot<Endpoint>(`${ENDPOINTS}/${endpoint.id}`).data ?? endpoint).previous_secret_until;
  return (
    until && (
      <Notice tone="warning" title={t('endpoint.overlapRunning')}>
        {t('endpoint.overlapRunningHelp', { time: format.date(until, 'exact') })}
      </Notice>
    )
  );
}

function RotateButton({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { api } = useSession();
  return (
    <DialogButton
      label={t('endpoint.rotate')}
      run={(form) =>
        api.post<{ secret: string }>(`${ENDPOINTS}/${endpoint.id}/rotate-secret`, {
          secret: form.text('secret'),
          overlap_seconds: form.number('overlap_seconds'),
        })
      }
      showResult={({ secret }, close) => <SigningSecretDialog endpoint={endpoint} secret={secret} onClose={close} />}
    >
      <p className="muted">{useEndpointName()(endpoint)}</p>
      <RunningOverlap endpoint={endpoint} />
      <SelectField
        name="overlap_seconds"
        label={t('endpoint.overlap')}
        hint={hasRoomForTwo(endpoint.signing) ? t('endpoint.overlapHint') : t('endpoint.overlapHexHint')}
        defaultValue={DAY / SECOND}
        choices={OVERLAPS.map((ms) => [String(ms / SECOND), ms ? format.duration(ms) : t('endpoint.noOverlap')])}
      />
      <TextField name="secret" label={t('endpoint.ownSecret')} hint={t('endpoint.ownSecretHint')} />
    </DialogButton>
  );
}

export function EndpointActions({ endpoint }: Props): ReactNode {
  const { t } = useTranslation();
  const { api, me, hasAdminKey } = useSession();
  const navigate = useNavigate();
  const path = `${ENDPOINTS}/${endpoint.id}`;
  const name = useEndpointName()(endpoint);
  const kind = kindOf(endpoint);
  return (
    <>
      <TestButton endpoint={endpoint} />
      <ButtonLink to={`/endpoints/${endpoint.id}/edit`}>{t('common.edit')}</ButtonLink>
      <Menu>
        <StatusButton endpoint={endpoint} />
        {endpoint.status === 'active' && <RetryNowButton endpoint={endpoint} />}
        {endpoint.status !== 'disabled' && <BackfillButton endpoint={endpoint} />}
        {canTransform(endpoint) && <ButtonLink to={transformPath(endpoint)}>{t('transform.title')}</ButtonLink>}
        {carriesHeaders(endpoint) && hasAdminKey && <RevealButton endpoint={endpoint} />}
        {carriesHeaders(endpoint) && <RotateButton endpoint={endpoint} />}
        {kind === 'pull' && <RotateTokenButton endpoint={endpoint} />}
        <hr />
        {endpoint.status !== 'disabled' && (
          <DialogButton
            label={t('common.disable')}
            title={t('endpoint.disableTitle')}
            isDestructive
            done={t('endpoint.disabled.manual')}
            run={() => api.patch(path, { status: 'disabled' })}
          >
            <p className="muted">{name}</p>
            <p>{t('endpoint.disableHelp')}</p>
          </DialogButton>
        )}
        {!(me.role === 'portal' && endpoint.locked.status) && (
          <DialogButton
            kind="danger"
            label={t('common.delete')}
            title={t('endpoint.deleteTitle')}
            isDestructive
            done={t('endpoint.deleted')}
            run={() => api.delete(path)}
            onDone={() => navigate('/endpoints')}
          >
            <p>{t('endpoint.deleteHelp', { url: name })}</p>
          </DialogButton>
        )}
      </Menu>
    </>
  );
}
