import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import { ALERTS } from '../api/paths.js';
import type { Price, PriceAlert } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useFormat } from '../i18n/format.js';
import { TenantLink } from '../tenants/TenantLink.js';
import { Badge, ToneBadge } from '../ui/Badge.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { Checkbox, SelectField, TextField } from '../ui/forms/Fields.js';
import type { FormValues } from '../ui/forms/form-values.js';
import { Empty } from '../ui/Loaded.js';
import { Section } from '../ui/Section.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { RelativeTime } from '../ui/Time.js';
import { Issuer } from './Issuer.js';
import { assetName } from './price.js';

const MOST_DECIMALS = 30;
const DOLLARS = { style: 'currency', currency: 'USD', currencyDisplay: 'narrowSymbol' } as const;
const TYPES = ['above', 'below', 'change_pct'] as const;

function readAlert(form: FormValues): object {
  const [asset_code, issuer] = form.exact('asset_code').split(':');
  return {
    asset_code,
    issuer: issuer || undefined,
    threshold: form.decimal('threshold') ?? '',
    type: form.text('type'),
    tenant: form.text('tenant'),
    repeat: form.has('repeat'),
  };
}

/** An alert's condition, with every digit of its threshold. */
function useRule(): (alert: PriceAlert) => string {
  const { t, i18n } = useTranslation();
  return (alert) => {
    const unit = alert.type === 'change_pct' ? {} : DOLLARS;
    const digits = new Intl.NumberFormat(i18n.language, { ...unit, maximumFractionDigits: MOST_DECIMALS });
    return t(`alerts.rules.${alert.type}`, {
      asset: assetName(alert),
      threshold: digits.format(alert.threshold as never),
    });
  };
}

function AlertStatus({ alert: { status, blocked_by } }: { alert: PriceAlert }): ReactNode {
  const { t } = useTranslation();
  return blocked_by ? (
    <ToneBadge tone="warning">{t(`alerts.blocked.${blocked_by}`)}</ToneBadge>
  ) : (
    <Badge status={status} />
  );
}

function AddAlert({ prices }: { prices: Price[] }): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const describe = useRule();
  return (
    <DialogButton
      icon="plus"
      label={t('alerts.add')}
      done={(alert: PriceAlert) => t('alerts.added', { rule: describe(alert) })}
      run={(form) => api.post<PriceAlert>(ALERTS, readAlert(form))}
    >
      <div className="field-row">
        <SelectField
          name="asset_code"
          label={t('prices.asset')}
          choices={prices.map((price) => [`${price.asset_code}:${price.issuer ?? ''}`, assetName(price)])}
        />
        <SelectField
          name="type"
          label={t('endpoint.condition')}
          choices={TYPES.map((type) => [type, t(`alerts.types.${type}`)])}
        />
        <TextField
          name="threshold"
          inputMode="decimal"
          label={t('alerts.threshold')}
          hint={t('alerts.thresholdHint')}
        />
        <TextField name="tenant" label={t('fields.tenant')} hint={t('endpoint.tenantHint')} />
      </div>
      <Checkbox name="repeat" label={t('alerts.repeat')} hint={t('alerts.repeatHint')} />
    </DialogButton>
  );
}

export function Alerts({ prices }: { prices: Price[] }): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { api, isAdmin } = useSession();
  const describe = useRule();
  return (
    <Section title={t('alerts.title')} actions={isAdmin && prices.length > 0 && <AddAlert prices={prices} />}>
      <ListTable
        list={useList<PriceAlert>(ALERTS, { cursor: useCursor('alerts') })}
        cursorName="alerts"
        keyOf={byId}
        empty={<Empty icon="events" title={t('alerts.none')} help={t('alerts.noneHelp')} />}
        columns={[
          {
            title: t('endpoint.condition'),
            kind: 'main',
            cell: (alert) => (
              <>
                {describe(alert)}
                {alert.blocked_by && (
                  <small>{t(`alerts.blockedHelp.${alert.blocked_by}`, { asset: alert.asset_code })}</small>
                )}
                {alert.base_price_usd && (
                  <small>{t('alerts.base', { price: format.dollars(alert.base_price_usd) })}</small>
                )}
                {alert.repeat && <small>{t('alerts.repeats')}</small>}
              </>
            ),
          },
          { title: t('fields.status'), cell: (alert) => <AlertStatus alert={alert} /> },
          { title: t('fields.tenant'), kind: 'capped', cell: ({ tenant }) => <TenantLink tenant={tenant} isBrief /> },
          {
            title: t('alerts.lastFired'),
            kind: 'end',
            cell: ({ fired_at }) => fired_at && <RelativeTime at={fired_at} />,
          },
          isAdmin && {
            title: t('common.actions'),
            kind: 'actions',
            cell: (alert) => (
              <DialogButton
                kind="quiet"
                label={t('common.delete')}
                title={t('alerts.deleteTitle')}
                isDestructive
                done={t('alerts.deleted')}
                run={() => api.delete(`${ALERTS}/${alert.id}`)}
              >
                <p>{t('alerts.ofTenant', { rule: describe(alert), tenant: alert.tenant })}</p>
                <Issuer issuer={alert.issuer} />
              </DialogButton>
            ),
          },
        ]}
      />
    </Section>
  );
}
