// The cloud services' rows of the conformance suite.
import { verify } from '../../src/client/index.js';
import type { Behaviour, Subject } from '../destinations/subjects.js';
import type { Api, Json } from '../support/api.js';
import { type Received, startReceiver } from '../support/receiver.js';
import type { AwsService, Moto } from './moto.js';
import { type Steering, startPubSub, startServiceBus } from './stand-ins.js';

type Message = { body: string; attributes: Record<string, string> | null };

interface Service {
  destination: Json;
  secrets: string[];
  spoil(change: (fields: object) => Promise<unknown>): unknown;
}

/** An address that is only saved. */
const PRIVATE = 'https://10.0.0.1';
const KEY = { region: 'us-east-1', access_key_id: 'AKIAIOSFODNN7EXAMPLE', secret_access_key: 'secret' };

function cloudSubject(
  privateDestination: object,
  start: (steering: { isDown(): boolean; takes(messages: Message[]): boolean }) => Promise<Service>,
): Subject {
  return {
    privateFields: { destination: privateDestination },
    async start(behaviour: Behaviour, node: Api) {
      let endpoint: Json;
      const { destination, secrets, spoil } = await start({
        isDown: () => behaviour.isDown,
        takes(messages) {
          for (const { body, attributes } of messages) if (attributes) verify(body, attributes, endpoint.secret);
          const isAccepted = messages.every(({ body }) => behaviour.accepts(body));
          if (isAccepted) behaviour.taken.push(...messages.map(({ body }) => body));
          return isAccepted;
        },
      });
      return {
        // The circuit counts calls, and the suite's backlog would fit into a few.
        fields: { destination, max_concurrency: 10 },
        secrets,
        attach: (created) => (endpoint = created),
        async spoilCredentials() {
          const path = `/webhooks/endpoints/${endpoint.id}`;
          await spoil((fields) => node.patch(path, { destination: { ...destination, ...fields } }));
          return async () => (await node.get(`${path}/deliveries`)).data[0].last_error ?? '';
        },
      };
    },
  };
}

/** moto refuses nothing by choice, so its answer to a call that it took is changed, as AWS words a refusal. */
const REWRITES: Record<
  AwsService,
  (request: Received, said: string, takes: (one: Message) => boolean) => [number, string]
> = {
  sqs(request, said, takes) {
    const refused = request.json.Entries.filter(({ MessageBody: body, MessageAttributes }: Json) => {
      const attributes = Object.entries<Json>(MessageAttributes).map(([name, { StringValue }]) => [name, StringValue]);
      return !takes({ body, attributes: Object.fromEntries(attributes) });
    }).map(({ Id }: Json) => Id);
    const Failed = refused.map((Id: string) => ({
      Id,
      SenderFault: true,
      Code: 'InvalidParameterValue',
      Message: 'No.',
    }));
    const Successful = JSON.parse(said).Successful.filter(({ Id }: Json) => !refused.includes(Id));
    return [200, JSON.stringify({ Successful, Failed })];
  },
  kinesis(request, said, takes) {
    const Records = JSON.parse(said).Records.map((result: object, at: number) =>
      takes({ body: Buffer.from(request.json.Records[at].Data, 'base64').toString(), attributes: null })
        ? result
        : { ErrorCode: 'InternalFailure', ErrorMessage: 'Internal Service Failure' },
    );
    return [200, JSON.stringify({ FailedRecordCount: Records.filter((one: Json) => one.ErrorCode).length, Records })];
  },
  s3({ headers, body }, said, takes) {
    const attributes = Object.entries(headers).map(([name, value]) => [name.replace('x-amz-meta-', ''), value]);
    const isTaken = takes({ body: body.toString(), attributes: Object.fromEntries(attributes) });
    return isTaken
      ? [200, said]
      : [500, '<Error><Code>InternalError</Code><Message>Please try again.</Message></Error>'];
  },
};

function awsSubject(moto: Moto, type: AwsService, privateFields: object): Subject {
  return cloudSubject({ type, ...KEY, ...privateFields }, async ({ isDown, takes }) => {
    const gate = await startReceiver(async (request, response) => {
      if (isDown()) return 502;
      const answer = await moto.forward(type === 's3' ? 'PUT' : 'POST', request.path, request.headers, request.body);
      const [status, body] =
        answer.status === 200
          ? REWRITES[type](request, answer.body, (one) => takes([one]))
          : [answer.status, answer.body];
      const { etag } = answer.headers;
      return response.writeHead(status, etag && { etag }).end(body);
    });
    const destination = await moto.create(type, { origin: new URL(gate.url).origin });
    const wrong = 'a-wrong-secret-0123456789';
    return {
      destination,
      secrets: [destination.secret_access_key, wrong],
      spoil: (change) => change({ secret_access_key: wrong }),
    };
  });
}

export function cloudSubjects(moto: Moto | null): Record<string, Subject> {
  const pubsub = { type: 'pubsub', project: 'shop-1', topic: 'orders', service_account: '{}', endpoint: PRIVATE };
  const connection_string = 'Endpoint=sb://10.0.0.1/;SharedAccessKeyName=send;SharedAccessKey=secret';
  return {
    ...(moto && {
      sqs: awsSubject(moto, 'sqs', { queue_url: `${PRIVATE}/123456789012/orders` }),
      kinesis: awsSubject(moto, 'kinesis', { stream: 'orders', endpoint: PRIVATE }),
      s3: awsSubject(moto, 's3', { bucket: 'orders', endpoint: PRIVATE }),
    }),
    pubsub: cloudSubject(pubsub, async (steering: Steering) => {
      const far = await startPubSub(steering);
      const { destination } = far;
      return {
        destination,
        secrets: destination.service_account.private_key.split('\n').slice(1, -3),
        spoil: () => (far.isRevoked = true),
      };
    }),
    servicebus: cloudSubject(
      { type: 'servicebus', connection_string, entity: 'orders' },
      async (steering: Steering) => {
        const far = await startServiceBus(steering);
        return { destination: far.destination, secrets: [far.key], spoil: () => (far.key = 'another') };
      },
    ),
  };
}
