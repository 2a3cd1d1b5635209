import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { DEAD_REASONS } from '../../../src/common/dead-reasons.js';
import { useList } from '../api/lists.js';
import { DEAD_LETTERS } from '../api/paths.js';
import { SLOW_REFRESH_MS } from '../api/queries.js';
import type { Delivery } from '../api/types.js';
import { useSession } from '../app/session.js';
import { DeliveryTable } from '../deliveries/DeliveryTable.js';
import { useEndpointsOf } from '../endpoints/endpoint.js';
import { EVENT_TYPES, EventTypeSuggestions } from '../event-types/EventTypeSuggestions.js';
import { type FilterField, Filters, NoMatch, useFilter, useTimeFields } from '../ui/Filters.js';
import { Empty } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Section } from '../ui/Section.js';
import { type Column, useCursor } from '../ui/Table.js';
import { BulkButtons } from './bulk-actions.js';
import { Groups } from './Groups.js';

/** Only rows in view count as selected. */
function useSelection(rows: Delivery[] = []): { selected: string[]; column: Column<Delivery> } {
  const { t } = useTranslation();
  const [ticked, setTicked] = useState<string[]>([]);
  const all = rows.map(({ id }) => id);
  const selected = all.filter((id) => ticked.includes(id));
  const isAll = selected.length === all.length;
  const toggle = (id: string): void =>
    setTicked(selected.includes(id) ? selected.filter((other) => other !== id) : [...selected, id]);
  return {
    selected,
    column: {
      title: t('deadLetters.select'),
      kind: 'select',
      head: (
        <input
          type="checkbox"
          aria-label={t('deadLetters.selectAll')}
          checked={isAll}
          onChange={() => setTicked(isAll ? [] : all)}
        />
      ),
      cell: ({ id, event_type }) => (
        <input
          type="checkbox"
          aria-label={t('deadLetters.selectOne', { type: event_type })}
          checked={selected.includes(id)}
          onChange={() => toggle(id)}
        />
      ),
    },
  };
}

export function useDeadLetterFields(): FilterField[] {
  const { t } = useTranslation();
  const { isOperator } = useSession();
  return [
    ...(isOperator ? [{ name: 'tenant', label: t('fields.tenant') }] : []),
    { name: 'event_type', label: t('fields.eventType'), suggestions: EVENT_TYPES },
    {
      name: 'reason',
      label: t('fields.cause'),
      choices: DEAD_REASONS.map((reason) => [reason, t(`reasons.${reason}`)]),
    },
    { name: 'endpoint_id', label: t('fields.endpointId') },
    ...useTimeFields(),
  ];
}

export function DeadLettersPage(): ReactNode {
  const { t } = useTranslation();
  const { canManage } = useSession();
  const filter = useFilter(useDeadLetterFields());
  const cursor = useCursor();
  const list = useList<Delivery>(DEAD_LETTERS, { ...filter.values, cursor });
  const { selected, column } = useSelection(list.data);
  const endpoints = useEndpointsOf(list.data ?? [], SLOW_REFRESH_MS);
  const chosen = list.data?.filter(({ id }) => selected.length === 0 || selected.includes(id)) ?? [];
  const isWhole = selected.length > 0 || !(cursor || list.nextCursor);
  const { tenant, ...narrower } = filter.values;
  const actions = canManage && Boolean(list.data?.length) && (
    <BulkButtons
      target={selected.length > 0 ? () => selected : filter.apply}
      fields={filter.fields}
      canReplay={!isWhole || chosen.some(({ endpoint_id }) => endpoints.get(endpoint_id) !== 'deleted')}
      extent={selected.length > 0 ? 'selected' : 'all'}
    />
  );
  return (
    <>
      <PageHeader title={t('nav.deadLetters')} lead={t('deadLetters.lead')} />
      <Filters filter={filter} error={list.error} />
      <EventTypeSuggestions />
      <div className="sections">
        {Object.keys(narrower).length === 0 && (
          <Groups title={t('deadLetters.groups')} tenant={tenant} fields={filter.fields} />
        )}
        <Section title={filter.isSet ? t('deadLetters.matching') : t('deadLetters.all')} actions={actions}>
          <DeliveryTable
            list={list}
            of="status"
            selection={canManage ? column : undefined}
            empty={
              filter.isSet ? (
                <NoMatch />
              ) : (
                <Empty icon="check" title={t('deadLetters.none')} help={t('deadLetters.noneHelp')} />
              )
            }
          />
        </Section>
      </div>
    </>
  );
}
