import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link, Navigate } from 'react-router';
import { useList } from '../api/lists.js';
import { DELIVERIES } from '../api/paths.js';
import { REFRESH_MS, SLOW_REFRESH_MS, useResource } from '../api/queries.js';
import type { Delivery, Event, Page } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useDeliveryStatuses } from '../deliveries/DeliveryBadge.js';
import { EVENT_TYPES, EventTypeSuggestions } from '../event-types/EventTypeSuggestions.js';
import { useFormat } from '../i18n/format.js';
import { TenantLink } from '../tenants/TenantLink.js';
import { Badge, Tags } from '../ui/Badge.js';
import { Filters, NoMatch, useFilter, useTimeFields } from '../ui/Filters.js';
import { Empty } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { ListedTime } from '../ui/Time.js';

/** What became of an event, so that the list alone answers "did they get it?". */
function Outcome({ id }: { id: string }): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { data: page, error } = useResource<Page<Delivery>>(`${DELIVERIES}?event_id=${id}`, {
    refreshMs: (latest) => (latest?.data.every(({ ended_at }) => ended_at) ? SLOW_REFRESH_MS : REFRESH_MS),
  });
  const statuses = useDeliveryStatuses(page && !page.next_cursor ? page.data : []);
  if (!page) return error && <span className="muted">{t('common.unknown')}</span>;
  if (page.next_cursor) return <span className="muted">{t('events.manyDeliveries', { count: page.data.length })}</span>;
  if (page.data.length === 0) return <span className="muted">{t('events.unmatched')}</span>;
  return (
    <span className="tags">
      {[...new Set(statuses)].sort().map((status) => (
        <Badge
          key={status}
          status={status}
          count={statuses.length > 1 ? format.number(statuses.filter((other) => other === status).length) : undefined}
        />
      ))}
    </span>
  );
}

export function EventsPage(): ReactNode {
  const { t } = useTranslation();
  const { isOperator } = useSession();
  const filter = useFilter([
    isOperator && { name: 'tenant', label: t('fields.tenant') },
    { name: 'type', label: t('fields.eventType'), suggestions: EVENT_TYPES },
    { name: 'idempotency_key', label: t('fields.idempotencyKey') },
    { name: 'channel', label: t('channels.one') },
    { name: 'id', label: t('fields.eventId') },
    ...useTimeFields(),
  ]);
  const { id, ...query } = filter.values;
  const list = useList<Event>('/events', { ...query, include_data: false, cursor: useCursor() });
  if (id) return <Navigate replace to={`/events/${encodeURIComponent(id)}`} />;
  return (
    <>
      <PageHeader title={t('nav.events')} lead={t('events.lead')} />
      <Filters filter={filter} error={list.error} />
      <EventTypeSuggestions />
      <ListTable
        list={list}
        keyOf={byId}
        empty={
          filter.isSet ? <NoMatch /> : <Empty icon="events" title={t('events.none')} help={t('events.noneHelp')} />
        }
        columns={[
          {
            title: t('fields.eventType'),
            kind: 'main',
            cell: (event) => (
              <>
                <Link className="row-link" to={`/events/${event.id}`}>
                  {event.type}
                </Link>
                <small>
                  <code className="id">{event.id}</code>
                  {event.deleted_at && ` · ${t('status.deleted')}`}
                </small>
                {event.channels && <Tags values={event.channels} most={3} />}
              </>
            ),
          },
          { title: t('events.outcome'), cell: (event) => <Outcome id={event.id} /> },
          isOperator && {
            title: t('fields.tenant'),
            kind: 'capped',
            cell: ({ tenant }) => <TenantLink tenant={tenant} isBrief />,
          },
          {
            title: t('fields.idempotencyKey'),
            kind: 'wide',
            cell: ({ idempotency_key: key }) => key && <code className="muted">{key}</code>,
          },
          { title: t('fields.published'), kind: 'end', cell: ({ created_at }) => <ListedTime at={created_at} /> },
        ]}
      />
    </>
  );
}
