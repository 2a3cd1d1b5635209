import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useList } from '../api/lists.js';
import { DELIVERIES } from '../api/paths.js';
import { useResource } from '../api/queries.js';
import type { Delivery, EventDetail } from '../api/types.js';
import { useRouteId } from '../app/route-id.js';
import { useSession } from '../app/session.js';
import { DeliveryTable } from '../deliveries/DeliveryTable.js';
import { Copyable } from '../ui/Copy.js';
import { Empty, Loaded } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Fact, Facts, Section } from '../ui/Section.js';
import { useCursor } from '../ui/Table.js';
import { ExactTime } from '../ui/Time.js';
import { Payload } from './Payload.js';

export function EventPage(): ReactNode {
  const { t } = useTranslation();
  const { isOperator } = useSession();
  const id = useRouteId();
  // An event never changes. Its deliveries do.
  const reading = useResource<EventDetail>(`/events/${id}`, { hasPayload: true, refreshMs: () => false });
  const deliveries = useList<Delivery>(DELIVERIES, { event_id: id, cursor: useCursor() });
  return (
    <Loaded reading={reading}>
      {(event) => (
        <>
          <PageHeader title={event.type} parent={{ to: '/events', label: t('nav.events') }} />
          <div className="split">
            <div className="sections">
              <Section title={t('nav.deliveries')}>
                <DeliveryTable
                  list={deliveries}
                  of="event"
                  empty={<Empty icon="deliveries" title={t('events.unmatched')} help={t('events.unmatchedHelp')} />}
                />
              </Section>
              <Payload eventId={event.id} data={event.data} />
            </div>
            <Section title={t('common.details')}>
              <Facts>
                <Fact label={t('fields.id')}>
                  <Copyable text={event.id} />
                </Fact>
                <Fact label={t('fields.tenant')}>{isOperator && event.tenant}</Fact>
                <Fact label={t('fields.published')}>
                  <ExactTime at={event.created_at} />
                </Fact>
                <Fact label={t('fields.idempotencyKey')}>
                  {event.idempotency_key && <Copyable text={event.idempotency_key} />}
                </Fact>
                <Fact label={t('fields.orderingKey')}>
                  {event.ordering_key && <Copyable text={event.ordering_key} />}
                </Fact>
              </Facts>
            </Section>
          </div>
        </>
      )}
    </Loaded>
  );
}
