import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import { SOURCES } from '../api/paths.js';
import type { Source, SourceDeadLetter } from '../api/types.js';
import { useSession } from '../app/session.js';
import { JsonText } from '../events/Payload.js';
import { useFormat } from '../i18n/format.js';
import { ActionButton } from '../ui/ActionButton.js';
import { Button } from '../ui/Button.js';
import { DialogButton, NoticeDialog } from '../ui/Dialog.js';
import { Empty } from '../ui/Loaded.js';
import { Section } from '../ui/Section.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';

export function SourceDeadLetters({ source }: { source: Source }): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { api, isAdmin } = useSession();
  const path = `${SOURCES}/${source.id}/dlq`;
  const list = useList<SourceDeadLetter>(path, { cursor: useCursor() });
  const [opened, setOpened] = useState<SourceDeadLetter>();
  const replayAll = isAdmin && source.dead_letters > 0 && (
    <DialogButton
      icon="replay"
      label={t('bulk.replay.all')}
      done={t('source.replaying')}
      run={() => api.post(`${path}/replay`)}
    >
      <p>{t('source.replayAsk', { count: source.dead_letters })}</p>
    </DialogButton>
  );
  return (
    <Section title={t('source.deadLetters')} actions={replayAll}>
      <ListTable
        list={list}
        keyOf={byId}
        empty={<Empty icon="check" title={t('deadLetters.none')} help={t('source.noDeadLettersHelp')} />}
        columns={[
          {
            title: t('fields.cause'),
            kind: 'main',
            cell: ({ reason, error, replaying }) => (
              <>
                {t(`source.reasons.${reason}`)}
                <small>{replaying ? t('source.replaying') : error}</small>
              </>
            ),
          },
          { title: t('source.ledger'), kind: 'number', cell: ({ ledger }) => format.number(ledger) },
          {
            title: t('common.actions'),
            kind: 'actions',
            cell: (letter) => (
              <>
                <Button kind="quiet" onClick={() => setOpened(letter)}>
                  {t('common.view')}
                </Button>
                {isAdmin && (
                  <>
                    <DialogButton
                      kind="quiet"
                      label={t('bulk.discard.action')}
                      isDestructive
                      run={() => api.post(`${path}/discard`, { event_id: letter.event_id })}
                    >
                      <p>{t('source.discardAsk')}</p>
                    </DialogButton>
                    <ActionButton
                      label={t('bulk.replay.action')}
                      done={t('source.replaying')}
                      run={() => api.post(`${path}/replay`, { event_id: letter.event_id })}
                    />
                  </>
                )}
              </>
            ),
          },
        ]}
      />
      {opened && (
        <NoticeDialog title={t(`source.reasons.${opened.reason}`)} onClose={() => setOpened(undefined)}>
          <p>{opened.error}</p>
          <JsonText json={JSON.stringify(opened.raw, null, 2)} />
        </NoticeDialog>
      )}
    </Section>
  );
}
