import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { nodeTime } from '../api/node-time.js';
import { TENANTS, tenantPath } from '../api/paths.js';
import type { BulkOutcome, Tenant } from '../api/types.js';
import { useSession } from '../app/session.js';
import { BulkDialog, type BulkPlan, useTask } from '../dead-letters/BulkDialog.js';
import { DAY } from '../i18n/format.js';
import { DialogButton, NoticeDialog } from '../ui/forms/Dialog.js';
import { NumberField, TextField } from '../ui/forms/Fields.js';
import { type Earlier, editsOf, type Fields, type FormValues, localTime } from '../ui/forms/form-values.js';
import { fieldProblem } from '../ui/forms/problems.js';
import { Loaded } from '../ui/Loaded.js';
import { Menu } from '../ui/Menu.js';
import { editedMetadata, MetadataRows, readMetadata } from '../ui/Metadata.js';
import { Notice } from '../ui/Notice.js';
import { Fact, Facts } from '../ui/Section.js';
import { ExactTime } from '../ui/Time.js';
import { createLink, LinkDetails, LinkFields } from './portal-links.js';

interface Props {
  tenant: Tenant;
}

function readTenant(form: FormValues): Fields {
  return {
    name: form.text('name') ?? null,
    rate_limit: form.number('rate_limit') ?? null,
    metadata: readMetadata(form),
  };
}

function EditButton({ tenant }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const path = tenantPath(tenant.tenant);
  const save = async (form: FormValues, earlier: Earlier): Promise<unknown> => {
    const changes = editsOf(readTenant, form, earlier);
    // Also keeps a tenant that was erased meanwhile from coming back.
    const current = await api.get<Tenant>(path);
    if (changes.metadata) changes.metadata = editedMetadata(form, earlier, current.metadata);
    return api.put(path, changes);
  };
  return (
    <DialogButton
      label={t('common.edit')}
      title={t('tenant.edit', { tenant: tenant.tenant })}
      submitLabel={t('common.save')}
      done={t('common.saved')}
      run={save}
    >
      <TextField name="name" label={t('fields.name')} hint={t('tenants.nameHint')} defaultValue={tenant.name ?? ''} />
      <NumberField
        name="rate_limit"
        label={t('endpoint.rateLimit')}
        hint={t('tenant.rateLimitHint')}
        defaultValue={tenant.rate_limit}
      />
      <MetadataRows initial={tenant.metadata} />
    </DialogButton>
  );
}

function LinkButton({ tenant: { tenant } }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const title = t('portalLinks.linkFor', { tenant });
  return (
    <DialogButton
      icon="portalLinks"
      label={t('tenant.portalLink')}
      title={title}
      submitLabel={t('portalLinks.create')}
      run={(form) => createLink(api, tenant, form)}
      showResult={(link, close) => (
        <NoticeDialog title={t('tenant.portalLink')} onClose={close}>
          <LinkDetails link={link} />
        </NoticeDialog>
      )}
    >
      <LinkFields />
    </DialogButton>
  );
}

function PurgeButton({ tenant: { tenant } }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const path = '/maintenance/purge';
  const count = async (form: FormValues): Promise<BulkPlan & { before?: string }> => {
    const before = form.time('before');
    const { count, as_of } = await api.count(path, { tenant, before });
    return { before, count, start: () => api.post<BulkOutcome>(path, { tenant, before, as_of }) };
  };
  return (
    <DialogButton
      label={t('bulk.purge.title')}
      submitLabel={t('common.continue')}
      run={count}
      showResult={(plan, close) => (
        <BulkDialog action="purge" plan={plan} onClose={close}>
          <Facts>
            <Fact label={t('fields.tenant')}>{tenant}</Fact>
            <Fact label={t('tenant.before')}>{plan.before && <ExactTime at={plan.before} />}</Fact>
          </Facts>
        </BulkDialog>
      )}
    >
      <p>{t('bulk.purge.help', { tenant })}</p>
      <TextField
        name="before"
        type="datetime-local"
        label={t('tenant.before')}
        defaultValue={localTime(nodeTime() - 7 * DAY)}
      />
    </DialogButton>
  );
}

function Erasure({ tenant, taskId }: { tenant: string; taskId: string }): ReactNode {
  const { t } = useTranslation();
  return (
    <Loaded reading={useTask(taskId)}>
      {({ finished, failed }) =>
        failed ? (
          <Notice tone="bad" role="alert" title={t('tenant.eraseFailed')}>
            {t('tenant.eraseFailedHelp')}
          </Notice>
        ) : (
          <p role="status">{finished ? t('tenant.erased', { tenant }) : t('tenant.erasing', { tenant })}</p>
        )
      }
    </Loaded>
  );
}

function EraseButton({ tenant: { tenant } }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  const erase = (form: FormValues): Promise<{ task_id: string }> => {
    if (form.exact('confirmation').trim() !== tenant.trim()) throw fieldProblem('confirmation', 'tenant.notTheName');
    return api.erase(tenantPath(tenant));
  };
  const leave = (close: () => void) => (): void => {
    close();
    void navigate(TENANTS, { replace: true });
  };
  return (
    <DialogButton
      kind="danger"
      label={t('tenant.erase')}
      title={t('tenant.eraseTitle', { tenant })}
      isDestructive
      run={erase}
      showResult={({ task_id }, close) => (
        <NoticeDialog title={t('tenant.erase')} onClose={leave(close)}>
          <Erasure tenant={tenant} taskId={task_id} />
        </NoticeDialog>
      )}
    >
      <p>{t('tenant.eraseHelp')}</p>
      <TextField name="confirmation" label={t('tenant.confirm', { tenant })} />
    </DialogButton>
  );
}

export function TenantActions({ tenant }: Props): ReactNode {
  return (
    <>
      <LinkButton tenant={tenant} />
      <EditButton tenant={tenant} />
      <Menu>
        <PurgeButton tenant={tenant} />
        <hr />
        <EraseButton tenant={tenant} />
      </Menu>
    </>
  );
}
