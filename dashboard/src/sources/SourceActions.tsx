import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useNavigate } from 'react-router';
import { SOURCES } from '../api/paths.js';
import type { Source } from '../api/types.js';
import { useSession } from '../app/session.js';
import { mergeHeaders, mergeList } from '../endpoints/merge.js';
import { ActionButton } from '../ui/forms/ActionButton.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { type Earlier, editsOf, type Fields, type FormValues } from '../ui/forms/form-values.js';
import { Menu } from '../ui/Menu.js';
import { readSource, SourceFields } from './SourceFields.js';
import { RescanButton } from './SourceRescans.js';
import { sourceName } from './source.js';

interface Props {
  source: Source;
}

export function PauseButton({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const news = ({ paused, needs_reset }: Source): string => {
    if (paused) return t('source.paused');
    return needs_reset ? t('source.checkedOther') : t('source.resumed');
  };
  return (
    <ActionButton
      label={source.paused ? t('common.resume') : t('common.pause')}
      done={news}
      run={() => api.patch<Source>(`${SOURCES}/${source.id}`, { paused: !source.paused })}
    />
  );
}

/** The API replaces each list whole, so two people who each add a contract would undo each other. */
function mergeLists(changes: Partial<Source>, opened: Source, current: Source): Partial<Source> {
  const { contract_ids, topics, rpc_headers } = changes;
  return {
    ...changes,
    contract_ids: contract_ids && mergeList(contract_ids, opened.contract_ids, current.contract_ids, String),
    topics: topics && mergeList(topics, opened.topics, current.topics, JSON.stringify),
    rpc_headers: rpc_headers && mergeHeaders(rpc_headers, opened.rpc_headers, current.rpc_headers),
  };
}

export function EditButton({ source }: Props): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const path = `${SOURCES}/${source.id}`;
  const save = async (form: FormValues, earlier: Earlier): Promise<unknown> => {
    const read = (values: FormValues): Fields => readSource(values, earlier[0]);
    const changes = editsOf(read, form, earlier);
    const current = await api.get<Source>(path);
    let merged: Partial<Source> = {};
    for (const before of earlier)
      merged = mergeLists(changes, { ...source, ...read(before) }, { ...current, ...merged });
    return api.patch(path, merged);
  };
  return (
    <DialogButton
      label={t('common.edit')}
      title={t('source.edit')}
      submitLabel={t('common.save')}
      done={t('common.saved')}
      run={save}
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
      {!source.needs_reset && <RescanButton source={source} />}
      <EditButton source={source} />
      <Menu>
        <PauseButton source={source} />
        <DialogButton
          kind="danger"
          label={t('common.delete')}
          title={t('source.deleteTitle')}
          done={t('source.deleted')}
          isDestructive
          run={() => api.delete(path)}
          onDone={() => navigate('/sources')}
        >
          <p>{t('source.deleteHelp', { name: sourceName(source) })}</p>
          {source.wallets > 0 && <p>{t('wallets.deletedToo', { count: source.wallets })}</p>}
        </DialogButton>
      </Menu>
    </>
  );
}
