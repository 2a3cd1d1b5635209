import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { SYSTEM_TENANT } from '../../../src/common/names.js';
import { tenantPath } from '../api/paths.js';

const WALLET = /^[GMC][A-Z2-7]{55,68}$/;

/** For operators. In a narrow column, `isBrief` gives a wallet's address by its two ends. */
export function TenantLink({ tenant, isBrief }: { tenant: string; isBrief?: boolean }): ReactNode {
  if (isBrief && WALLET.test(tenant))
    return (
      <Link to={tenantPath(tenant)} title={tenant}>
        {`${tenant.slice(0, 4)}…${tenant.slice(-4)}`}
      </Link>
    );
  // No URL can have a dot or two as a part of its path.
  const hasPage = ![SYSTEM_TENANT, '.', '..'].includes(tenant);
  return hasPage ? <Link to={tenantPath(tenant)}>{tenant}</Link> : tenant;
}
