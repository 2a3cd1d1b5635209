// The fields of each kind of queue, as the form asks for them and the endpoint's page shows them.
import type { ParseKeys } from 'i18next';
import type { Fields, FormValues } from '../ui/forms/form-values.js';
import type { Kind } from './kinds.js';

export interface QueueField {
  /** In the API's `destination`. */
  name: string;
  labelKey: ParseKeys;
  hintKey?: ParseKeys;
  example?: string;
  isSecret?: true;
  shape?: 'list' | 'file';
}

const AWS: QueueField[][] = [
  [{ name: 'region', labelKey: 'queues.region', example: 'us-east-1' }],
  [
    { name: 'access_key_id', labelKey: 'queues.accessKeyId' },
    { name: 'secret_access_key', labelKey: 'queues.secretAccessKey', isSecret: true },
  ],
];
const OWN_ADDRESS: QueueField[] = [{ name: 'endpoint', labelKey: 'queues.endpoint', hintKey: 'queues.endpointHint' }];

/** In the form's rows. */
const ROWS: Partial<Record<Kind, QueueField[][]>> = {
  sqs: [
    [
      {
        name: 'queue_url',
        labelKey: 'queues.queueUrl',
        hintKey: 'queues.queueUrlHint',
        example: 'https://sqs.us-east-1.amazonaws.com/123456789012/webhooks',
      },
    ],
    ...AWS,
  ],
  kinesis: [[{ name: 'stream', labelKey: 'queues.stream', hintKey: 'queues.streamHint' }], ...AWS, OWN_ADDRESS],
  s3: [
    [
      { name: 'bucket', labelKey: 'queues.bucket' },
      { name: 'prefix', labelKey: 'queues.prefix', hintKey: 'common.optional', example: 'webhooks/' },
    ],
    ...AWS,
    OWN_ADDRESS,
  ],
  pubsub: [
    [
      { name: 'project', labelKey: 'queues.project' },
      { name: 'topic', labelKey: 'queues.topicId' },
    ],
    [
      {
        name: 'service_account',
        labelKey: 'queues.serviceAccount',
        hintKey: 'queues.serviceAccountHint',
        isSecret: true,
        shape: 'file',
      },
    ],
    OWN_ADDRESS,
  ],
  servicebus: [
    [
      {
        name: 'connection_string',
        labelKey: 'queues.connectionString',
        example: 'Endpoint=sb://example.servicebus.windows.net/;SharedAccessKeyName=…',
        isSecret: true,
      },
    ],
    [{ name: 'entity', labelKey: 'queues.entity' }],
  ],
  rabbitmq: [
    [
      {
        name: 'url',
        labelKey: 'queues.amqpUrl',
        example: 'amqps://user:password@rabbit.example.com/vhost',
        isSecret: true,
      },
    ],
    [
      { name: 'exchange', labelKey: 'queues.exchange', hintKey: 'queues.exchangeHint' },
      { name: 'routing_key', labelKey: 'queues.routingKey', hintKey: 'queues.routingKeyHint', example: '{type}' },
    ],
  ],
  kafka: [
    [
      {
        name: 'brokers',
        labelKey: 'queues.brokers',
        hintKey: 'queues.brokersHint',
        example: 'kafka.example.com:9093',
        shape: 'list',
      },
    ],
    [{ name: 'topic', labelKey: 'queues.topic' }],
  ],
};

export function rowsFor(kind: Kind): QueueField[][] {
  return ROWS[kind] ?? [];
}

export function textOf(destination: object | null | undefined, { name }: QueueField): string {
  return [(destination as Fields | undefined)?.[name] ?? []].flat().join(', ');
}

function readKafka(form: FormValues): Fields {
  const mechanism = form.text('destination.sasl.mechanism');
  const username = form.text('destination.sasl.username');
  return {
    tls: form.has('destination.tls'),
    sasl: mechanism && { mechanism, username, password: form.exact('destination.sasl.password') || undefined },
  };
}

export function readDestination(form: FormValues, kind: Kind): Fields {
  const values = rowsFor(kind)
    .flat()
    .map(({ name, shape }) => [
      name,
      shape === 'list' ? form.words(`destination.${name}`) : form.text(`destination.${name}`),
    ]);
  return {
    type: kind,
    ...Object.fromEntries(values),
    ...(kind === 'kafka' && readKafka(form)),
    ...(kind === 'kinesis' && { envelope: form.has('destination.envelope') }),
  };
}
