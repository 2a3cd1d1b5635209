import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { useList } from '../api/lists.js';
import { DEAD_LETTERS } from '../api/paths.js';
import type { DeadLetterGroup } from '../api/types.js';
import { useSession } from '../app/session.js';
import { useFailureText } from '../deliveries/failure.js';
import { PULL_ADDRESS } from '../destinations/kinds.js';
import { useFormat } from '../i18n/format.js';
import { TenantLink } from '../tenants/TenantLink.js';
import type { FilterField } from '../ui/Filters.js';
import { Section } from '../ui/Section.js';
import { ListTable, useCursor } from '../ui/Table.js';
import { BulkButtons } from './bulk-actions.js';

const GROUPS_SHOWN = 10;

function filterOf({ endpoint_id, reason }: DeadLetterGroup): Record<string, string> {
  return { endpoint_id, reason };
}

interface Props {
  title: string;
  tenant?: string;
  fields: FilterField[];
}

export function Groups({ title, tenant, fields }: Props): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const { isOperator, canManage } = useSession();
  const failureOf = useFailureText();
  const cursor = useCursor('groups');
  const list = useList<DeadLetterGroup>(`${DEAD_LETTERS}/groups`, { tenant, cursor }, GROUPS_SHOWN);
  const namesTenant = isOperator && !tenant;
  const nameOf = ({ endpoint_id: id, endpoint_url: url }: DeadLetterGroup): string | null =>
    url === PULL_ADDRESS ? t('pull.name', { id }) : url;
  if (list.data?.length === 0 && !cursor) return null;
  return (
    <Section title={title}>
      <ListTable
        list={list}
        cursorName="groups"
        keyOf={({ endpoint_id, reason }) => endpoint_id + reason}
        empty={null}
        columns={[
          {
            title: t('fields.endpoint'),
            kind: 'main',
            cell: (group) => (
              <>
                {group.endpoint_status === 'deleted' ? (
                  nameOf(group)
                ) : (
                  <Link to={`/endpoints/${group.endpoint_id}`}>{nameOf(group)}</Link>
                )}
                <small>
                  {namesTenant && <TenantLink tenant={group.tenant} />}
                  {group.endpoint_status !== 'active' &&
                    (namesTenant ? ' · ' : '') + t(`status.${group.endpoint_status}`)}
                </small>
              </>
            ),
          },
          {
            title: t('fields.cause'),
            kind: 'wide',
            cell: (group) => (
              <>
                <Link className="row-link" to={withQuery('/dead-letters', filterOf(group))}>
                  {t(`reasons.${group.reason}`)}
                </Link>
                <small>{failureOf(group, 'last_error')}</small>
              </>
            ),
          },
          { title: t('nav.deadLetters'), kind: 'number', cell: ({ count }) => <strong>{format.number(count)}</strong> },
          canManage && {
            title: t('common.actions'),
            kind: 'actions',
            cell: (group) => (
              <BulkButtons
                target={() => filterOf(group)}
                fields={fields}
                extent="action"
                canReplay={group.endpoint_status !== 'deleted'}
              />
            ),
          },
        ]}
      />
    </Section>
  );
}
