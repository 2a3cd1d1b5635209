import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import type { Price, PriceAlert } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useFormat } from '../i18n/format.js';
import { Badge } from '../ui/Badge.js';
import { DialogButton } from '../ui/Dialog.js';
import { Checkbox, SelectField, TextField } from '../ui/Fields.js';
import { type FormValues, toDecimal } from '../ui/form-values.js';
import { Empty } from '../ui/Loaded.js';
import { fieldProblem } from '../ui/problems.js';
import { Section } from '../ui/Section.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { RelativeTime } from '../ui/Time.js';
import { assetName } from './price.js';

const ALERTS = '/prices/alerts';
const TYPES = ['above', 'below', 'change_pct'] as const;

function readAlert(form: FormValues, locale: string): object {
  const [asset_code, issuer] = form.exact('asset_code').split(':');
  const threshold = toDecimal(form.text('threshold') ?? '', locale);
  if (threshold === null) throw fieldProblem('threshold', 'problems.number');
  return {
    asset_code,
    issuer: issuer || undefined,
    threshold,
    type: form.text('type'),
    tenant: form.text('tenant'),
    repeat: form.has('repeat'),
  };
}

function AddAlert({ prices }: { prices: Price[] }): ReactNode {
  const { t, i18n } = useTranslation();
  const { api } = useSession();
  return (
    <DialogButton icon="plus" label={t('alerts.add')} run={(form) => api.post(ALERTS, readAlert(form, i18n.language))}>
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
  const describe = (alert: PriceAlert): string =>
    t(`alerts.rules.${alert.type}`, {
      asset: assetName(alert),
      threshold: alert.type === 'change_pct' ? format.number(Number(alert.threshold)) : format.dollars(alert.threshold),
    });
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
                {alert.repeat && <small>{t('alerts.repeats')}</small>}
              </>
            ),
          },
          { title: t('fields.status'), cell: ({ status }) => <Badge status={status} /> },
          { title: t('fields.tenant'), kind: 'capped', cell: ({ tenant }) => tenant },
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
                run={() => api.delete(`${ALERTS}/${alert.id}`)}
              >
                <p>{describe(alert)}</p>
              </DialogButton>
            ),
          },
        ]}
      />
    </Section>
  );
}
