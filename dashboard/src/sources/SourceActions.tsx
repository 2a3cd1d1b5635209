import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { SOURCES } from '../api/paths.js';
import type { Source } from '../api/types.js';
import { useSession } from '../app/session.js';
import { ActionButton } from '../ui/ActionButton.js';
import { DialogButton } from '../ui/Dialog.js';
import { Checkbox, TextField } from '../ui/Fields.js';
import { changesBetween } from '../ui/form-values.js';
import { Menu } from '../ui/Menu.js';
import { readSource, SourceFields } from './SourceFields.js';
import { sourceName } from './source.js';

interface Props {
  source: Source;
}

export function RescanButton({ source, gap }: Props & { gap?: Source['gaps'][number] }): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <DialogButton
      icon="replay"
      label={t('source.rescan')}
      done={t('source.rescanStarted')}
      run={(form) =>
        api.post(`${SOURCES}/${source.id}/rescan`, {
          from_ledger: form.number('from_ledger'),
          to_ledger: form.number('to_ledger'),
          rpc_url: form.text('rpc_url'),
          reprocess: form.has('reprocess'),
        })
      }
    >
      <p>{t('source.rescanHelp')}</p>
      <div className="field-row">
        <TextField
          name="from_ledger"
          inputMode="numeric"
          label={t('source.fromLedger')}
          defaultValue={gap?.from_ledger}
        />
        <TextField
          name="to_ledger"
          inputMode="numeric"
          label={t('source.toLedger')}
          placeholder={String(source.ledger)}
          defaultValue={gap?.to_ledger}
        />
      </div>
      <TextField name="rpc_url" inputMode="url" label={t('source.otherRpc')} hint={t('source.otherRpcHint')} />
      <Checkbox name="reprocess" label={t('source.reprocess')} hint={t('source.reprocessHint')} />
    </DialogButton>
  );
}

export function ResetButton({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <DialogButton
      label={t('source.reset')}
      title={t('source.resetTitle')}
      isDestructive
      run={() => api.post(`${SOURCES}/${source.id}/reset`)}
    >
      <p>{t('source.resetHelp')}</p>
    </DialogButton>
  );
}

export function EditButton({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  return (
    <DialogButton
      label={t('common.edit')}
      title={t('source.edit')}
      submitLabel={t('common.save')}
      done={t('common.saved')}
      run={(form, initial) =>
        api.patch(`${SOURCES}/${source.id}`, changesBetween(readSource(initial), readSource(form)))
      }
    >
      <SourceFields source={source} />
    </DialogButton>
  );
}

export function SourceActions({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const navigate = useNavigate();
  const path = `${SOURCES}/${source.id}`;
  return (
    <>
      {source.state !== 'needs_reset' && <RescanButton source={source} />}
      <EditButton source={source} />
      <Menu>
        <ActionButton
          label={source.paused ? t('common.resume') : t('common.pause')}
          run={() => api.patch(path, { paused: !source.paused })}
        />
        <DialogButton
          kind="danger"
          label={t('common.delete')}
          title={t('source.deleteTitle')}
          isDestructive
          run={() => api.delete(path)}
          onDone={() => navigate('/sources')}
        >
          <p>{t('source.deleteHelp', { name: sourceName(source) })}</p>
        </DialogButton>
      </Menu>
    </>
  );
}
