// Each line is printed only when the node's API shows that it has happened.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { TENANT } from './customers.js';
import type { Endpoints, World } from './world.js';

const LOOK_EVERY_MS = 250;
/** Long enough to read the line, and to look at the dead letter. */
const MENDING_MS = 3000;

type Look = () => Promise<string | false | undefined>;

export async function tellStory(world: World, endpoints: Endpoints, signal: AbortSignal): Promise<void> {
  const { surehook, receivers } = world;
  // Every line waits on it.
  setMaxListeners(0, signal);
  async function when(title: string, look: Look): Promise<void> {
    for (; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
      const news = await look();
      if (news) return console.log(`${new Date().toLocaleTimeString('en-GB')}  ${title.padEnd(13)} ${news}`);
    }
  }
  const deliveredTo = async (
    name: keyof Endpoints,
    event_type: string,
    attempts: number,
  ): Promise<string | undefined> => {
    const { data } = await surehook.endpoints.deliveries(endpoints[name], { status: 'delivered', event_type });
    return data.find((delivery) => delivery.attempt_count === attempts)?.id;
  };
  const healthyGot =
    (type: string, news: string): Look =>
    async () =>
      (await deliveredTo('healthy', type, 1)) && news;

  const gotOrder =
    (name: keyof Endpoints, news: string): Look =>
    async () =>
      (await deliveredTo(name, 'order.created', 1)) && news;

  async function refund(order: number): Promise<string> {
    const event = await surehook.publish({ type: 'order.refunded', tenant: TENANT, data: { simulated: true, order } });
    const { data } = await surehook.endpoints.deliveries(endpoints.flaky, { event_id: event.id });
    return data[0].id;
  }

  async function deadLetterAndReplay(): Promise<void> {
    const refunds = [await refund(998), await refund(999)];
    const [id] = refunds;
    await when('Dead letter', async () => {
      const { data } = await surehook.dlq.list({ endpoint_id: endpoints.flaky });
      return (
        data.length === refunds.length &&
        `The flaky receiver failed ${data[0].attempt_count} attempts at each of two refunds.`
      );
    });
    await sleep(MENDING_MS, undefined, { signal });
    receivers.isMended = true;
    // The visitor may have been quicker.
    await surehook.dlq.replay({ delivery_id: id }).catch(() => undefined);
    await when('Replay', async () => {
      const { status } = await surehook.deliveries.get(id);
      return status === 'delivered' && `Its bug is mended, and ${id} was replayed and delivered.`;
    });
  }

  await Promise.all([
    when('Delivered', gotOrder('healthy', 'The healthy receiver took an order at the first attempt.')),
    when('Retry', async () => {
      const id = await deliveredTo('flaky', 'order.created', 2);
      return id && `The flaky receiver failed ${id}, and took it at the second attempt.`;
    }),
    when('Open circuit', async () => {
      const { circuit, circuit_error } = await surehook.endpoints.get(endpoints.dead);
      return circuit !== 'closed' && `The dead receiver keeps failing (${circuit_error}), so its deliveries now wait.`;
    }),
    when('Schema', () =>
      surehook.publish({ type: 'order.created', tenant: TENANT, data: { order: 'seven' } }).then(
        () => undefined,
        (error: Error) => `An order that breaks its type's schema was refused (${error.message}).`,
      ),
    ),
    when('Svix', gotOrder('svix', "A message from Svix's SDK reached an endpoint that the SDK had made.")),
    when('Script', gotOrder('script', 'A transformation turned an order into a chat message.')),
    when('Batch', gotOrder('batch', 'The orders of three seconds went to the warehouse in one request.')),
    when('Bucket', gotOrder('bucket', 'An order became an object in a simulated S3 bucket.')),
    when('Pull', gotOrder('pull', 'A consumer with no open port pulled an order, and acknowledged it.')),
    when('Chain event', healthyGot('soroban.transfer', 'A transfer on the simulated chain became a webhook.')),
    when(
      'Wallet',
      healthyGot('soroban.mint', "A watched wallet was paid, and its tenant was told. A stranger's was not."),
    ),
    when('Price alert', healthyGot('price.alert', 'The simulated price of XLM moved by 1%.')),
    deadLetterAndReplay(),
  ]);
  console.log(
    '\nThe other dead letter is yours to replay in the dashboard. Ctrl-C stops the demo and removes its data.',
  );
}
