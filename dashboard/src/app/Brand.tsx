import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import logo from './logo.svg';

export function Brand(): ReactNode {
  const { t } = useTranslation();
  return (
    <span className="brand">
      <img src={logo} alt="" width={26} height={26} />
      {t('product')}
    </span>
  );
}
