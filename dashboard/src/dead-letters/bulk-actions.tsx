import { type ReactNode, useState } from 'react';
import { useTranslation } from 'react-i18next';
import { hasStatus, type Query } from '../api/client.js';
import { firstOf } from '../api/lists.js';
import { DEAD_LETTERS } from '../api/paths.js';
import type { BulkOutcome, Delivery } from '../api/types.js';
import { useSession } from '../app/session.js';
import { ActionButton } from '../ui/ActionButton.js';
import { BulkDialog } from './BulkDialog.js';

type Action = 'replay' | 'discard';

/** The ids of some dead letters, or a filter for all that match. */
type Target = string[] | Query;
export type Ask = (action: Action, target: Target) => Promise<void>;

/** The dialog belongs to the page, since the row whose button opened it goes away as the work is done. */
export function useBulkActions(): { ask: Ask; dialog: ReactNode } {
  const { api } = useSession();
  const [asked, setAsked] = useState<{ action: Action; target: Target; count: number }>();
  const post = (action: Action, body: object): Promise<BulkOutcome> => api.post(`${DEAD_LETTERS}/${action}`, body);

  // Events that are published while the dialog is open were not in its count, so they must not be touched.
  const upToNewest = async (filter: Query): Promise<Query> => {
    const newest = await firstOf<Delivery>(api, DEAD_LETTERS, filter);
    return newest ? { ...filter, until: new Date(Date.parse(newest.created_at) + 1).toJSON() } : filter;
  };
  const ask: Ask = async (action, target) => {
    if (Array.isArray(target)) return setAsked({ action, target, count: target.length });
    const filter = await upToNewest(target);
    setAsked({ action, target: filter, count: (await post(action, { filter, dry_run: true })).count });
  };
  const start = async (action: Action, target: Target, report: (done: number) => void): Promise<BulkOutcome> => {
    if (!Array.isArray(target)) return post(action, { filter: target });
    let count = 0;
    // Oldest first, as they were published.
    for (const delivery_id of target.toReversed()) {
      try {
        await post(action, { delivery_id });
        report(++count);
      } catch (error) {
        if (!hasStatus(error, 409) && !hasStatus(error, 404)) throw error;
      }
    }
    return { count, task_id: null };
  };
  const dialog = asked && (
    <BulkDialog
      action={asked.action}
      count={asked.count}
      start={(report) => start(asked.action, asked.target, report)}
      onClose={() => setAsked(undefined)}
    />
  );
  return { ask, dialog };
}

interface ButtonsProps {
  ask: Ask;
  target: Target;
  extent: 'all' | 'selected' | 'action';
}

export function BulkButtons({ ask, target, extent }: ButtonsProps): ReactNode {
  const { t } = useTranslation();
  const isInRow = extent === 'action';
  return (
    <>
      <ActionButton
        kind={isInRow ? 'quiet' : 'plain'}
        label={t(`bulk.discard.${extent}`)}
        run={() => ask('discard', target)}
      />
      <ActionButton
        kind={isInRow ? 'plain' : 'primary'}
        icon="replay"
        label={t(`bulk.replay.${extent}`)}
        run={() => ask('replay', target)}
      />
    </>
  );
}
