import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import type { ApiKey } from '../api/types.js';
import { useSession } from '../app/session.js';
import { TenantLink } from '../tenants/TenantLink.js';
import { SecretDialog } from '../ui/Copy.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { SelectField, TextField } from '../ui/forms/Fields.js';
import { Empty } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { ListedTime } from '../ui/Time.js';

const ROLES = ['publish', 'read', 'admin'] as const;

export function KeysPage(): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <>
      <PageHeader title={t('nav.keys')} lead={t('keys.lead')}>
        <DialogButton
          kind="primary"
          icon="plus"
          label={t('keys.create')}
          run={(form) =>
            api.post<{ key: string }>('/keys', {
              name: form.text('name'),
              role: form.text('role'),
              tenant: form.text('tenant'),
            })
          }
          showResult={({ key }, close) => (
            <SecretDialog title={t('keys.created')} help={t('keys.createdHelp')} secret={key} onClose={close} />
          )}
        >
          <TextField name="name" label={t('fields.name')} />
          <SelectField
            name="role"
            label={t('fields.role')}
            hint={t('keys.roleHint')}
            choices={ROLES.map((role) => [role, t(`roles.${role}`)])}
          />
          <TextField name="tenant" label={t('fields.tenant')} hint={t('keys.tenantHint')} />
        </DialogButton>
      </PageHeader>
      <ListTable
        list={useList<ApiKey>('/keys', { cursor: useCursor() })}
        keyOf={byId}
        empty={<Empty icon="keys" title={t('keys.none')} help={t('keys.noneHelp')} />}
        columns={[
          { title: t('fields.name'), kind: 'main', cell: ({ name }) => name },
          { title: t('keys.key'), cell: ({ key_hint }) => <code className="muted">…{key_hint}</code> },
          { title: t('fields.role'), cell: ({ role }) => t(`roles.${role}`) },
          {
            title: t('fields.tenant'),
            kind: 'capped',
            cell: ({ tenant }) =>
              tenant ? <TenantLink tenant={tenant} isBrief /> : <span className="muted">{t('keys.allTenants')}</span>,
          },
          { title: t('fields.created'), kind: 'end', cell: ({ created_at }) => <ListedTime at={created_at} /> },
          {
            title: t('common.actions'),
            kind: 'actions',
            cell: ({ id, name }) => (
              <DialogButton
                kind="quiet"
                label={t('keys.revoke')}
                title={t('keys.revokeTitle')}
                isDestructive
                done={t('keys.revoked')}
                run={() => api.delete(`/keys/${id}`)}
              >
                <p>{t('keys.revokeHelp', { name })}</p>
              </DialogButton>
            ),
          },
        ]}
      />
    </>
  );
}
