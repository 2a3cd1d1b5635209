import type { ClockStep, Fault, History } from '../history.js';
import { type Evidence, groupBy } from './evidence.js';

/** More than a freeze and the smallest step of a clock together, and less than any other step. */
const SLACK_MS = 45_000;
/** A node may go by a former time for this long, if it is frozen or cut off once. */
const LAG_MS = 15_000;
/** In which a node that can reach the store hears its time: a heartbeat that fails, a pause, and the next. */
const HEARING_MS = 5000;
const KEEPS_FROM_STORE = /^(freeze|(stall|refuse)-(store|database|past-lease))/;

/** When the node with these absences, in the order of their starts, has been free for long enough since `time`. */
function whenHeard(time: number, absences: Fault[]): number {
  let [freeSince, leftMs] = [time, HEARING_MS];
  for (const { from, to } of absences) {
    if (from >= freeSince + leftMs) break;
    leftMs -= Math.max(0, from - freeSince);
    freeSince = Math.max(freeSince, to);
  }
  return freeSince + leftMs;
}

/** The steps, each made to last longer by as much as absences in a row kept a node from hearing of its end. */
export function stepsAsHeard({ clockSteps, faults }: History): ClockStep[] {
  const absences = faults.filter(({ kind }) => KEEPS_FROM_STORE.test(kind));
  // The target of each ends in its node's number.
  const byNode = [...groupBy(absences, ({ target }) => target.slice(-1)).values()];
  return clockSteps.map((step) => {
    const ends = step.isAlone ? [] : byNode.map((ofNode) => whenHeard(step.to, ofNode) - LAG_MS);
    return { ...step, to: Math.max(step.to, ...ends) };
  });
}

export function overlaps(step: ClockStep, from: number, to: number): boolean {
  return step.from <= to && from <= step.to + LAG_MS;
}

/** Whether `time` is what the true clock, or one of these, showed at some moment of the span. */
function wasShown(time: number, steps: ClockStep[], from: number, to: number): boolean {
  const errors = [0, ...steps.filter((step) => overlaps(step, from, to)).map(({ byMs }) => byMs)];
  return errors.some((byMs) => time - byMs >= from - SLACK_MS && time - byMs <= to + SLACK_MS);
}

/** When all clocks are next right. Until then, a node that has believed a wrong time cannot learn better. */
function endOfDisagreement({ to }: ClockStep, steps: ClockStep[]): number {
  return steps.reduce((end, other) => (other.from <= end + LAG_MS ? Math.max(end, other.to) : end), to);
}

/** In a cluster, one wrong clock must not reach a signature. Two at once may, as may the database's at a node's start. */
function stepsInSignatures(clockSteps: ClockStep[], faults: Fault[]): ClockStep[] {
  const restarts = faults.filter(({ kind }) => /^(kill|terminate)/.test(kind));
  return clockSteps.flatMap((step) => {
    if (step.isAlone) return [step];
    const isDuring = ({ from, to }: { from: number; to: number }): boolean => overlaps(step, from, to + LAG_MS);
    const hasCompany = clockSteps.some((other) => other.clock !== step.clock && isDuring(other));
    const isExcused = hasCompany || (step.clock === 'store' && restarts.some(isDuring));
    return isExcused ? [{ ...step, to: endOfDisagreement(step, clockSteps) }] : [];
  });
}

/** An event's `timestamp` lies between its offer and its arrival, and `webhook-timestamp` is near the arrival. */
export function* timesAreTrue(evidence: Evidence): Iterable<string> {
  const { history } = evidence;
  const steps = stepsAsHeard(history);
  const inEvents = steps.filter(({ clock }) => clock === 'store');
  const inSignatures = stepsInSignatures(steps, history.faults);
  for (const arrival of history.arrivals) {
    const { id, at, timestamp, body } = arrival;
    const offer = evidence.offerOf(arrival);
    if (!offer) continue;
    const published = Date.parse(JSON.parse(body).timestamp);
    const what = `${id} arrived at ${new Date(at).toISOString()}`;
    if (!wasShown(Number(timestamp) * 1000, inSignatures, at, at)) yield `${what}, signed for ${timestamp}`;
    if (!wasShown(published, inEvents, offer.askedAt, at)) yield `${what}, dated ${new Date(published).toISOString()}`;
  }
}
