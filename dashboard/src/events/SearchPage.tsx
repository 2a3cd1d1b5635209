import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useTranslation } from 'react-i18next';
import { Navigate, useSearchParams } from 'react-router';
import { ApiError, type Client, type Query, withQuery } from '../api/client.js';
import { firstOf } from '../api/lists.js';
import { DELIVERIES, ENDPOINTS, SOURCES } from '../api/paths.js';
import { useSession } from '../app/session.js';
import { Empty, Loaded } from '../ui/Loaded.js';
import { PageHeader } from '../ui/PageHeader.js';

const ID = /^(evt|ep|dlv|src)_\w+$/;
const PLACES: Record<string, { page: string; list: string }> = {
  evt: { page: '/events', list: '/events' },
  ep: { page: '/endpoints', list: ENDPOINTS },
  dlv: { page: '/deliveries', list: DELIVERIES },
  src: { page: '/sources', list: SOURCES },
};

/** What the text may mean, likeliest first. "acme invoice.paid" is a tenant and a type. */
function meaningsOf(text: string): Query[] {
  const whole = [{ tenant: text }, { type: text }, { idempotency_key: text }];
  const [, tenant, last] = /^(.*\S)\s+(\S+)$/.exec(text) ?? [];
  return tenant ? [{ tenant, idempotency_key: last }, { tenant, type: last }, ...whole] : whole;
}

/** A meaning that the API refuses, such as a type with a space in it, is not the one. */
function unlessRefused(error: unknown): undefined {
  if (!(error instanceof ApiError && [400, 403, 404].includes(error.status))) throw error;
}

async function findPage(api: Client, text: string, signal: AbortSignal): Promise<string | null> {
  // A user's idempotency key may look like one of our ids.
  const [id, prefix = ''] = ID.exec(text.split(/\s+/).at(-1) ?? '') ?? [];
  const place = PLACES[prefix];
  if (place && (await api.get(`${place.list}/${id}`, signal).catch(unlessRefused))) return `${place.page}/${id}`;
  for (const query of text ? meaningsOf(text) : []) {
    const event = await firstOf(api, '/events', { ...query, include_data: false }, signal).catch(unlessRefused);
    if (event) return withQuery('/events', query);
  }
  return null;
}

export function SearchPage(): ReactNode {
  const { t } = useTranslation();
  const { api } = useSession();
  const text = useSearchParams()[0].get('q') ?? '';
  const reading = useQuery({
    queryKey: ['search', text],
    queryFn: ({ signal }) => findPage(api, text, signal),
    gcTime: 0,
  });
  return (
    <>
      <PageHeader title={t('common.search')} />
      <Loaded reading={reading}>
        {(page) =>
          page ? (
            <Navigate replace to={page} />
          ) : (
            <div className="card">
              <Empty icon="search" title={t('search.nothing', { text })} help={t('search.help')} />
            </div>
          )
        }
      </Loaded>
    </>
  );
}
