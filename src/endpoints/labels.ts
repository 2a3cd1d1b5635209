// An endpoint's `uid` and `metadata`. They are columns, since release 0.1.0 drops the settings that it does not know.
import { conflict, fieldError } from '../common/errors.js';
import { endpointId } from '../common/keys.js';
import { writeMetadata } from '../common/metadata.js';
import { noteImported } from '../storage/application-store.js';
import { listEndpoints } from '../storage/endpoint-store.js';
import type { Transaction } from '../storage/sql/database.js';
import type { EndpointRow } from '../storage/sql/schema.js';
import type { EndpointChanges } from './fields.js';

type Labels = Pick<EndpointRow, 'uid' | 'metadata' | 'imported_id' | 'svix_notes'>;

/** What Svix's API shows of an endpoint, and nothing else reads. */
interface SvixNotes {
  version?: number;
  createdAt?: number;
}

export interface SvixLabels {
  /** `id` is the one that it had at Svix. */
  svix?: SvixNotes & { id?: string };
}

export function readSvixNotes({ svix_notes }: Labels): SvixNotes {
  return svix_notes ? JSON.parse(svix_notes) : {};
}

async function changeSvixLabels(
  tx: Transaction,
  stored: Labels,
  { id, ...notes }: NonNullable<SvixLabels['svix']>,
): Promise<Labels> {
  if (id && (await listEndpoints(tx, { imported_id: id }, undefined, 1)).length > 0)
    throw conflict('uid_taken', `An endpoint with the id ${id} exists.`, { id });
  if (id) await noteImported(tx, id);
  return { imported_id: id ?? stored.imported_id, svix_notes: JSON.stringify({ ...readSvixNotes(stored), ...notes }) };
}

/** The columns after these changes. Throws a 409 for a uid in use. The routing version's lock makes races take turns. */
export async function changeLabels(
  tx: Transaction,
  stored: Labels & Pick<EndpointRow, 'tenant'>,
  { uid = stored.uid ?? null, metadata, svix }: Pick<EndpointChanges, 'uid' | 'metadata'> & SvixLabels,
): Promise<Labels> {
  if (uid !== null && uid !== stored.uid) {
    const [holder] = await listEndpoints(tx, { tenant: stored.tenant, uid }, undefined, 1);
    const id = holder && endpointId(holder.key);
    if (id) throw fieldError('conflict', 'uid', 'uid_taken', `is already that of ${id} in this tenant`, { id });
  }
  return {
    uid,
    metadata: metadata === undefined ? (stored.metadata ?? null) : writeMetadata(metadata),
    ...(svix && (await changeSvixLabels(tx, stored, svix))),
  };
}
