import { type ReactNode, useCallback, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { BrowserRouter } from 'react-router';
import { Icon } from '../ui/Icon.js';
import { useTitle } from '../ui/PageHeader.js';
import { Authenticated } from './Authenticated.js';
import { Main } from './Main.js';
import { Navigation, TENANT_SECTIONS } from './Navigation.js';
import { Pages } from './Pages.js';
import { Preferences } from './Preferences.js';
import { portalToken } from './storage.js';

export const PORTAL_PATH = '/portal';

interface PortalLink {
  token: string | null;
  language: string | null;
  theme: string | null;
}

function fragment(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

/** Takes the token out of the address bar, where it could be copied or bookmarked. */
export function takePortalLink(): PortalLink {
  const given = fragment();
  const token = given.get('token') ?? portalToken.read();
  portalToken.write(token);
  history.replaceState(history.state, '', location.pathname + location.search);
  // A new link that differs only in its fragment loads no new page by itself.
  addEventListener('hashchange', () => fragment().has('token') && location.reload());
  return { token, language: given.get('lang'), theme: given.get('theme') };
}

function Expired(): ReactNode {
  const { t } = useTranslation();
  useTitle(t('portal.expired'));
  return (
    <main className="centered">
      <div className="empty">
        <Icon name="clock" />
        <h1>{t('portal.expired')}</h1>
        <p>{t('portal.expiredHelp')}</p>
      </div>
      <Preferences />
    </main>
  );
}

export function Portal({ token }: { token: string | null }): ReactNode {
  const [isRefused, setIsRefused] = useState(false);
  const onRefused = useCallback((): void => setIsRefused(true), []);
  if (!token || isRefused) return <Expired />;
  return (
    <BrowserRouter basename={PORTAL_PATH}>
      <Authenticated apiKey={token} onRefused={onRefused}>
        <div className="portal">
          <header className="portal-bar">
            <Navigation groups={[TENANT_SECTIONS]} />
            <Preferences />
          </header>
          <Main>
            <Pages />
          </Main>
        </div>
      </Authenticated>
    </BrowserRouter>
  );
}
