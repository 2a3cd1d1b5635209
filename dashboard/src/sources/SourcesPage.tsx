import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link, useNavigate } from 'react-router';
import { useList } from '../api/lists.js';
import { SOURCES } from '../api/paths.js';
import type { Source } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useFormat } from '../i18n/format.js';
import { DialogButton } from '../ui/forms/Dialog.js';
import { Empty } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { readSource, SourceFields } from './SourceFields.js';
import { Lag, SourceBadge } from './SourceStatus.js';
import { sourceName } from './source.js';

export function SourcesPage(): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { api, isAdmin } = useSession();
  const navigate = useNavigate();
  return (
    <>
      <PageHeader title={t('nav.sources')} lead={t('sources.lead')}>
        {isAdmin && (
          <DialogButton
            kind="primary"
            icon="plus"
            label={t('sources.add')}
            run={(form, [initial]) => api.post<Source>(SOURCES, readSource(form, initial))}
            onDone={({ id }) => navigate(`/sources/${id}`)}
          >
            <SourceFields />
          </DialogButton>
        )}
      </PageHeader>
      <ListTable
        list={useList<Source>(SOURCES, { cursor: useCursor() })}
        keyOf={byId}
        empty={<Empty icon="sources" title={t('sources.none')} help={t('sources.noneHelp')} />}
        columns={[
          {
            title: t('fields.name'),
            kind: 'main',
            cell: (source) => (
              <>
                <Link className="row-link" to={`/sources/${source.id}`}>
                  {sourceName(source)}
                </Link>
                <small>{source.rpcs.find(({ in_use }) => in_use)?.url}</small>
              </>
            ),
          },
          { title: t('fields.status'), cell: (source) => <SourceBadge source={source} /> },
          { title: t('source.ledger'), kind: 'number', cell: ({ ledger }) => format.number(ledger) },
          { title: t('source.lag'), kind: 'number', cell: (source) => <Lag source={source} /> },
          { title: t('source.gaps'), kind: 'number', cell: ({ gaps }) => format.number(gaps.length) },
          { title: t('source.deadLetters'), kind: 'number', cell: ({ dead_letters }) => format.number(dead_letters) },
        ]}
      />
    </>
  );
}
