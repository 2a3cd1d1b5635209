// Promises about what goes out. Each check yields one sentence for each breach.
import type { Arrival, Endpoint, Offer } from '../history.js';
import { findDuplicates } from './duplicates.js';
import { type Evidence, earliestStart, groupBy, hasIntervened, wasTaken } from './evidence.js';
import { overlaps, stepsAsHeard } from './times.js';

export function* nothingIsStuck({ history, endpointsById }: Evidence): Iterable<string> {
  for (const { status, event_id, endpoint_id, next_attempt_at } of history.ending.deliveries) {
    if (status !== 'pending') continue;
    yield `${event_id} is still pending at ${endpointsById.get(endpoint_id)?.name}, due ${next_attempt_at}`;
  }
}

export function* endingsAreTrue(evidence: Evidence): Iterable<string> {
  for (const { status, event_id, endpoint_id, attempt_count, reason } of evidence.history.ending.deliveries) {
    const endpoint = evidence.endpointsById.get(endpoint_id) as Endpoint;
    const states = endpoint.changes.map((change) => change.to);
    // A failure at a URL that has since changed is tried again, even if it was the last attempt.
    const hasMoved = states.slice(1).some((to) => to.path !== undefined);
    const isEarned = {
      pending: () => true,
      delivered: () => evidence.arrivalsOf(endpoint, event_id).some(wasTaken),
      dead_letter: () =>
        attempt_count === endpoint.maxAttempts ||
        (attempt_count > endpoint.maxAttempts && (hasMoved || hasIntervened(endpoint, event_id, 'replay', 'resend'))) ||
        (reason === 'gave_up_on_status' &&
          evidence.arrivalsOf(endpoint, event_id).some(({ wasRefused }) => wasRefused)) ||
        states.some((to) => to.status === 'disabled'),
      cancelled: () =>
        states.some((to) => to.exists === false) || hasIntervened(endpoint, event_id, 'discard', 'cancel'),
    };
    if (!isEarned[status]()) yield `${event_id} is ${status} at ${endpoint.name} without cause`;
  }
}

export function* ownFailuresAreFree({ history }: Evidence): Iterable<string> {
  for (const { id, attempts = [] } of history.ending.deliveries) {
    if (attempts.some(({ error_code }) => error_code === 'out_of_files'))
      yield `${id} lost an attempt to a lack of descriptors`;
  }
}

export function* idsAndBytesNeverChange(evidence: Evidence): Iterable<string> {
  for (const [id, [first, ...others]] of groupBy(evidence.history.arrivals, (arrival) => arrival.id)) {
    const offer = evidence.offerOf(first);
    if (others.some(({ body }) => body !== first.body)) yield `${id} came with different bodies`;
    if (!offer || evidence.idOf(offer) !== id) yield `${id} came with the data of ${offer?.tag}`;
    else if (!first.body.startsWith(`{"id":"${id}","type":"${offer.type}",`)) yield `${id} came with a wrong envelope`;
    else if (offer.data && !first.body.endsWith(`"data":${offer.data}}`)) yield `${id} came with changed data`;
  }
}

export function* tenantsAreApart(evidence: Evidence): Iterable<string> {
  for (const [arrival] of evidence.arrivalGroups.values()) {
    const offer = evidence.offerOf(arrival);
    const { name, tenant } = evidence.endpointOf(arrival);
    if (offer && offer.tenant !== tenant) yield `${name} got ${offer.tag}, which belongs to ${offer.tenant}`;
  }
  for (const { id, tag, tenant } of evidence.history.ending.events) {
    const offer = evidence.offersByTag.get(tag);
    if (offer && offer.tenant !== tenant) yield `${id} of ${offer.tenant} is stored for ${tenant}`;
  }
}

/** How far it came after one of `others` in the same request. 0 if it shared its request with none. */
function placesBehind({ batch }: Arrival, others: Arrival[]): number {
  const other = batch && others.find((each) => each.batch?.request === batch.request)?.batch;
  return batch && other ? batch.place - other.place : 0;
}

/** As what is replayed, backfilled or sent again does. Such a call may go on for a while, and meet later events too. */
function mayHaveJoinedTheBack({ interventions = [] }: Endpoint, offer: Offer, arrivals: Arrival[]): boolean {
  return interventions.some(
    ({ kind, eventId, askedAt, endedBy }) =>
      kind !== 'discard' &&
      kind !== 'cancel' &&
      (eventId ?? arrivals[0].id) === arrivals[0].id &&
      offer.askedAt <= endedBy &&
      arrivals.some(({ at }) => at >= askedAt),
  );
}

/**
 * Nothing arrives before the one ahead of it has been taken, unless that one never was delivered. Nor does a request
 * start once the next in line has arrived. One that was already on its way, from a frozen node say, may come late.
 * In a batch, an event may also come after the one ahead of it.
 */
export function* linesKeepOrder(evidence: Evidence): Iterable<string> {
  const inLines = evidence.history.offers.filter(({ line, outcome }) => line && outcome === 'accepted');
  for (const offers of groupBy(inLines, ({ tenant, line }) => `${tenant} ${line}`).values()) {
    for (const endpoint of evidence.history.endpoints) {
      if (!endpoint.isOrdered || endpoint.tenant !== offers[0].tenant) continue;
      let ahead: { tag: string; arrivals: Arrival[]; isDelivered: boolean } | undefined;
      for (const offer of offers) {
        const id = evidence.idOf(offer);
        const arrivals = evidence.arrivalsOf(endpoint, id);
        if (arrivals.length === 0 || mayHaveJoinedTheBack(endpoint, offer, arrivals)) continue;
        const distances = arrivals.map((arrival) => placesBehind(arrival, ahead?.arrivals ?? []));
        const at = arrivals.find((_, index) => distances[index] === 0)?.at ?? Infinity;
        if (distances.some((distance) => distance < 0)) {
          yield `${offer.tag} reached ${endpoint.name} before ${ahead?.tag} in one batch`;
        } else if (ahead?.isDelivered && !ahead.arrivals.some(({ takenAt }) => takenAt <= at)) {
          yield `${offer.tag} reached ${endpoint.name} before ${ahead.tag} had been taken`;
        } else if (ahead?.arrivals.some((arrival) => earliestStart(arrival) > at)) {
          yield `${ahead.tag} was sent to ${endpoint.name} after ${offer.tag} had arrived`;
        }
        ahead = { tag: offer.tag, arrivals, isDelivered: evidence.deliveryOf(endpoint, id)?.status === 'delivered' };
      }
    }
  }
}

/** A step of a clock can end a lease early. */
export function* leasesAreExclusive({ arrivalGroups, history }: Evidence): Iterable<string> {
  const steps = stepsAsHeard(history);
  for (const arrivals of arrivalGroups.values()) {
    const held = arrivals.filter(({ at, heldUntil = 0 }) => at < heldUntil);
    for (const [index, { id, endpoint, at }] of held.slice(1).entries()) {
      const { at: since, heldUntil = 0 } = held[index];
      if (at < heldUntil && !steps.some((step) => overlaps(step, since, at)))
        yield `${id} was pulled from ${endpoint} at ${new Date(at).toISOString()}, while another caller held it`;
    }
  }
}

export function* repeatsNeedAFault(evidence: Evidence): Iterable<string> {
  for (const { earlier, cause } of findDuplicates(evidence)) {
    if (!cause && !hasIntervened(evidence.endpointOf(earlier), earlier.id, 'resend'))
      yield `${earlier.endpoint} took ${earlier.id} at ${new Date(earlier.takenAt).toISOString()}, and again`;
  }
}
