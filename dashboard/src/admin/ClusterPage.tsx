import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useHealth } from '../api/health.js';
import { useResource } from '../api/queries.js';
import type { ClusterNode, Page } from '../api/types.js';
import { useFormat } from '../i18n/format.js';
import { Badge, Tags } from '../ui/Badge.js';
import { Loaded } from '../ui/Loaded.js';
import { Notice } from '../ui/Notice.js';
import { PageHeader } from '../ui/PageHeader.js';
import { Fact } from '../ui/Section.js';
import { byId, Table } from '../ui/Table.js';
import { RelativeTime } from '../ui/Time.js';

export function ClusterPage(): ReactNode {
  const { t } = useTranslation();
  const format = useFormat();
  const health = useHealth().data;
  return (
    <>
      <PageHeader title={t('nav.cluster')} lead={t('cluster.lead')} />
      {health?.problems.map((problem) => (
        <Notice key={problem} tone="warning" title={problem} />
      ))}
      {health && (
        <dl className="figures card">
          <Fact label={t('cluster.health')}>{t(`status.${health.status}`)}</Fact>
          <Fact label={t('cluster.database')}>{t(`cluster.states.${health.database}`)}</Fact>
          <Fact label={t('cluster.redis')}>{t(`cluster.states.${health.redis}`)}</Fact>
        </dl>
      )}
      <Loaded reading={useResource<Page<ClusterNode>>('/cluster/nodes')}>
        {(nodes) => (
          <Table
            rows={nodes.data}
            keyOf={byId}
            columns={[
              {
                title: t('cluster.node'),
                kind: 'main',
                cell: ({ id, host, is_self }) => (
                  <>
                    {is_self ? t('cluster.self', { host }) : host}
                    <small>{id}</small>
                  </>
                ),
              },
              {
                title: t('fields.status'),
                cell: ({ draining }) => <Badge status={draining ? 'draining' : 'running'} />,
              },
              { title: t('fields.role'), kind: 'labelled', cell: ({ role }) => <code>{role}</code> },
              { title: t('cluster.leads'), kind: 'wide', cell: ({ leases }) => <Tags values={leases} most={3} /> },
              { title: t('cluster.lanes'), kind: 'number', cell: ({ lanes }) => format.number(lanes) },
              { title: t('cluster.started'), kind: 'end', cell: ({ started_at }) => <RelativeTime at={started_at} /> },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
