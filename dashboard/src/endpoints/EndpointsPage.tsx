import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { type List, useList } from '../api/lists.js';
import { ENDPOINTS } from '../api/paths.js';
import type { Endpoint } from '../api/types.js';
import { useSession } from '../app/session.js';
import { familyOf, kindOf, useEndpointName, useKindName } from '../destinations/kinds.js';
import { TenantLink } from '../tenants/TenantLink.js';
import { Badge, Tags } from '../ui/Badge.js';
import { ButtonLink } from '../ui/Button.js';
import { Filters, NoMatch, useFilter } from '../ui/Filters.js';
import { Empty } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';
import { byId, ListTable, useCursor } from '../ui/Table.js';
import { endpointStatus, useBacklogText } from './endpoint.js';

const STATUSES = ['active', 'failing', 'paused', 'disabled'] as const;

function Name({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const family = familyOf(endpoint);
  const kind = useKindName()(kindOf(endpoint));
  const notes = [family === 'queue' && kind, family !== 'pull' && endpoint.uid, endpoint.description].filter(Boolean);
  return (
    <>
      <Link className="row-link" to={`/endpoints/${endpoint.id}`}>
        {useEndpointName()(endpoint)}
      </Link>
      {notes.length > 0 && <small>{notes.join(' · ')}</small>}
    </>
  );
}

function State({ endpoint }: { endpoint: Endpoint }): ReactNode {
  const { t } = useTranslation();
  const waiting = useBacklogText()(endpoint);
  const status = endpointStatus(endpoint);
  const note = waiting ?? (status === 'unproven' && t('endpoint.unproven'));
  return (
    <>
      <Badge status={status} />
      {note && <small>{note}</small>}
    </>
  );
}

interface TableProps {
  list: List<Endpoint>;
  empty: ReactNode;
  namesTenants?: boolean;
}

export function EndpointTable({ namesTenants = false, ...table }: TableProps): ReactNode {
  const { t } = useTranslation();
  return (
    <ListTable
      {...table}
      keyOf={byId}
      columns={[
        {
          title: t('destinations.title'),
          kind: 'main',
          cell: (endpoint) => <Name endpoint={endpoint} />,
        },
        { title: t('fields.status'), cell: (endpoint) => <State endpoint={endpoint} /> },
        namesTenants && {
          title: t('fields.tenant'),
          kind: 'capped',
          cell: ({ tenant }) => <TenantLink tenant={tenant} isBrief />,
        },
        {
          title: t('fields.eventTypes'),
          kind: 'wide',
          cell: ({ event_types }) =>
            event_types.includes('*') ? (
              <span className="muted">{t('endpoint.allEvents')}</span>
            ) : (
              <Tags values={event_types} most={2} />
            ),
        },
      ]}
    />
  );
}

export function AddEndpointLink({ tenant }: { tenant?: string }): ReactNode {
  const { t } = useTranslation();
  return (
    useSession().canManage && (
      <ButtonLink kind="primary" icon="plus" to={withQuery('/endpoints/new', { tenant })}>
        {t('endpoints.add')}
      </ButtonLink>
    )
  );
}

export function EndpointsPage(): ReactNode {
  const { t } = useTranslation();
  const { isOperator, canManage } = useSession();
  const filter = useFilter([
    isOperator && { name: 'tenant', label: t('fields.tenant') },
    { name: 'status', label: t('fields.status'), choices: STATUSES.map((status) => [status, t(`status.${status}`)]) },
    { name: 'uid', label: t('labels.uid') },
  ]);
  const failing = filter.values.status === 'failing' && { status: 'active', health: 'failing' };
  const list = useList<Endpoint>(ENDPOINTS, { ...filter.values, ...failing, cursor: useCursor() });
  return (
    <>
      <PageHeader title={t('nav.endpoints')} lead={t('endpoints.lead')}>
        <AddEndpointLink tenant={filter.values.tenant} />
      </PageHeader>
      {(isOperator || filter.isSet || list.nextCursor || list.data?.some(({ uid }) => uid)) && (
        <Filters filter={filter} error={list.error} />
      )}
      <EndpointTable
        list={list}
        namesTenants={isOperator}
        empty={
          filter.isSet ? (
            <NoMatch />
          ) : (
            <Empty
              icon="endpoints"
              title={t('endpoints.none')}
              help={canManage ? t('endpoints.noneHelp') : undefined}
            />
          )
        }
      />
    </>
  );
}
