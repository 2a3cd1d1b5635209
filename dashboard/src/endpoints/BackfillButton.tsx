import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { nodeTime } from '../api/node-time.js';
import { ENDPOINTS } from '../api/paths.js';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { BulkDialog, type BulkPlan } from '../dead-letters/BulkDialog.js';
import { useEndpointName } from '../destinations/kinds.js';
import { DAY } from '../i18n/format.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { TextField } from '../ui/forms/Fields.js';
import { type FormValues, localTime } from '../ui/forms/form-values.js';
import { Fact, Facts } from '../ui/Section.js';
import { ExactTime } from '../ui/Time.js';

export function BackfillButton({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const name = useEndpointName()(endpoint);
  const path = `${ENDPOINTS}/${endpoint.id}/backfill`;
  const count = async (form: FormValues): Promise<BulkPlan & { since?: string; until?: string }> => {
    const range = form.timeRange();
    const { count, as_of } = await api.count(path, range);
    return { ...range, count, start: () => api.post(path, { ...range, as_of }) };
  };
  return (
    <DialogButton
      label={t('bulk.backfill.action')}
      title={t('bulk.backfill.title')}
      submitLabel={t('common.continue')}
      run={count}
      showResult={(plan, close) => (
        <BulkDialog action="backfill" plan={plan} onClose={close}>
          <Facts>
            <Fact label={t('fields.endpoint')}>{name}</Fact>
            <Fact label={t('fields.since')}>{plan.since && <ExactTime at={plan.since} />}</Fact>
            <Fact label={t('fields.until')}>{plan.until && <ExactTime at={plan.until} />}</Fact>
          </Facts>
        </BulkDialog>
      )}
    >
      <p>{t('bulk.backfill.help')}</p>
      <div className="field-row">
        <TextField
          name="since"
          type="datetime-local"
          label={t('fields.since')}
          defaultValue={localTime(nodeTime() - DAY)}
        />
        <TextField name="until" type="datetime-local" label={t('fields.until')} hint={t('common.optional')} />
      </div>
    </DialogButton>
  );
}
