import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { useSearchParams } from 'react-router';
import { DAY, HOUR } from '../i18n/format.js';
import { Segments } from './Segments.js';

export const RANGE_MS = { '1h': HOUR, '24h': DAY, '7d': 7 * DAY, '30d': 30 * DAY };
type Range = keyof typeof RANGE_MS;
const RANGES = Object.keys(RANGE_MS) as Range[];

export function useRange(): Range {
  const given = useSearchParams()[0].get('range');
  return RANGES.find((range) => range === given) ?? '24h';
}

export function RangePicker(): ReactNode {
  const { t } = useTranslation();
  const [params, setParams] = useSearchParams();
  return (
    <Segments
      label={t('chart.range')}
      choices={RANGES.map((range) => [range, t(`ranges.${range}`)])}
      value={useRange()}
      onChange={(range) => setParams({ ...Object.fromEntries(params), range })}
    />
  );
}
