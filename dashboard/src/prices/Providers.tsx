import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useHealth } from '../api/health.js';
import { Badge } from '../ui/Badge.js';
import { Loaded } from '../ui/Loaded.js';
import { Section } from '../ui/Section.js';
import { Table } from '../ui/Table.js';
import { RelativeTime } from '../ui/Time.js';
import { PROVIDER_SITES, providerName } from './price.js';

export function Providers(): ReactNode {
  const { t } = useTranslation();
  return (
    <Section title={t('prices.providers')}>
      <Loaded reading={useHealth()}>
        {(health) => (
          <Table
            rows={health.price_source_circuits}
            keyOf={({ source }) => source}
            columns={[
              {
                title: t('prices.provider'),
                kind: 'main',
                cell: ({ source, open, reason }) => (
                  <>
                    {providerName(source)}
                    {open && <small>{t('prices.circuitHelp', { reason })}</small>}
                  </>
                ),
              },
              {
                title: t('prices.circuit'),
                kind: 'labelled',
                cell: ({ open }) => <Badge status={open ? 'circuit_open' : 'circuit_closed'} />,
              },
              {
                title: t('prices.nextTry'),
                kind: 'end',
                cell: ({ open_until }) => open_until && <RelativeTime at={open_until} />,
              },
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}

export function Attribution(): ReactNode {
  const { t } = useTranslation();
  return (
    <p className="attribution">
      {Object.entries(PROVIDER_SITES).map(([source, site]) => (
        <a key={source} href={site} target="_blank" rel="noreferrer">
          {t('prices.attribution', { name: providerName(source) })}
        </a>
      ))}
    </p>
  );
}
