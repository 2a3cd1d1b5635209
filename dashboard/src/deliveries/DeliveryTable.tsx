import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link } from 'react-router';
import type { List } from '../api/lists.js';
import type { Delivery } from '../api/types.js';
import { useSession } from '../app/session.js';
import { EndpointLink } from '../endpoints/EndpointLink.js';
import { useFormat } from '../i18n/format.js';
import { TenantLink } from '../tenants/TenantLink.js';
import type { Choice } from '../ui/forms/Fields.js';
import { byId, type Column, ListTable } from '../ui/Table.js';
import { ListedTime } from '../ui/Time.js';
import { DeliveryBadge } from './DeliveryBadge.js';
import { useFailureText } from './failure.js';

const STATUSES = ['delivered', 'pending', 'dead_letter', 'cancelled'] as const;

export function useStatusChoices(): Choice[] {
  const { t } = useTranslation();
  return STATUSES.map((status) => [status, t(`status.${status}`)]);
}

function LastAnswer({ delivery }: { delivery: Delivery }): ReactNode {
  const failureOf = useFailureText();
  // A queue's status does not say what went wrong, and may even be 200.
  const isStatusEnough = ['http_status', 'redirect', null].includes(delivery.last_error_code);
  const status = isStatusEnough && delivery.last_response_code;
  const answer = status ? `HTTP ${status}` : failureOf(delivery, 'last_error');
  return answer && <small className={delivery.last_error ? 'failure' : undefined}>{answer}</small>;
}

interface Props {
  list: List<Delivery>;
  empty: ReactNode;
  /** What all the rows have in common, and so need not show. */
  of?: 'endpoint' | 'event' | 'status';
  selection?: Column<Delivery>;
}

export function DeliveryTable({ list, empty, of, selection }: Props): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { isOperator } = useSession();
  const isAcrossEndpoints = of !== 'endpoint' && of !== 'event';
  return (
    <ListTable
      list={list}
      keyOf={byId}
      empty={empty}
      columns={[
        selection ?? false,
        {
          title: of === 'event' ? t('fields.endpoint') : t('fields.eventType'),
          kind: 'main',
          cell: ({ id, event_id, event_type, endpoint_id }) => (
            <>
              <Link className="row-link" to={`/deliveries/${id}`}>
                {of === 'event' ? <EndpointLink id={endpoint_id} isPlain /> : event_type}
              </Link>
              {of !== 'event' && (
                <small>
                  <code className="id">{event_id}</code>
                </small>
              )}
              {isAcrossEndpoints && (
                <small>
                  <EndpointLink id={endpoint_id} isPlain />
                </small>
              )}
            </>
          ),
        },
        {
          title: of === 'status' ? t('delivery.response') : t('fields.status'),
          kind: 'outcome',
          cell: (delivery) => (
            <>
              {of !== 'status' && <DeliveryBadge delivery={delivery} />}
              <LastAnswer delivery={delivery} />
            </>
          ),
        },
        isOperator &&
          isAcrossEndpoints && {
            title: t('fields.tenant'),
            kind: 'capped',
            cell: ({ tenant }) => <TenantLink tenant={tenant} isBrief />,
          },
        { title: t('delivery.attempts'), kind: 'number', cell: ({ attempt_count }) => format.number(attempt_count) },
        of !== 'event' && {
          title: t('fields.published'),
          kind: 'end',
          cell: ({ created_at }) => <ListedTime at={created_at} />,
        },
      ]}
    />
  );
}
