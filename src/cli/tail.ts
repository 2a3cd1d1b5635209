import { type Event, SurehookError } from '../client/index.js';
import { systemClock } from '../common/clock.js';
import type { Context } from './context.js';
import { EventFollower } from './event-follower.js';
import { interruption } from './interruption.js';
import { cellText, jsonText, note, print, write } from './output.js';

const POLL_MS = 300;

function show(events: Event[], json: boolean): Promise<void> {
  if (json) return write(events.map((event) => `${jsonText(event)}\n`).join(''));
  return print(
    events.map(({ timestamp, id, tenant, type, data }) => [timestamp, id, tenant, type, cellText(data)].join('  ')),
  );
}

/** Outlasts a restart of the node, and then prints what came meanwhile. */
async function follow(follower: EventFollower, json: boolean, signal: AbortSignal): Promise<void> {
  let isLost = false;
  while (!signal.aborted) {
    try {
      for await (const events of follower.poll()) await show(events, json);
      if (isLost) note('The node answers again.');
      isLost = false;
    } catch (error) {
      if (!(error instanceof SurehookError && error.code === 'unavailable')) throw error;
      if (!isLost) note(`${error.message} Waiting for it.`);
      isLost = true;
    }
    await systemClock.sleep(POLL_MS, signal);
  }
}

export async function tail({ client, json, fields: { lines, ...filter } }: Context): Promise<void> {
  const signal = interruption();
  const follower = new EventFollower(client, filter, systemClock, signal);
  try {
    await show(await follower.start(lines), json);
    note('Waiting for events. Ctrl-C stops.');
    await follow(follower, json, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
