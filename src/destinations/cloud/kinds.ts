// The cloud services as destinations. The code that sends to one is loaded when it is first used.
import type { z } from 'zod';
import { invalid } from '../../common/errors.js';
import type { Destination } from '../destination.js';
import type { DestinationKind, Outlet } from '../kind.js';
import { loadLater, type Sending } from '../load-later.js';
import { readConnectionString, readServiceAccount } from './accounts.js';
import {
  baseOf,
  bucketBase,
  escapePath,
  isFifo,
  kinesisBase,
  kinesisSchema,
  MOST_SQS_ATTRIBUTES,
  PUBSUB_ATTRIBUTE,
  pubsubSchema,
  SQS_ATTRIBUTE,
  s3Schema,
  servicebusSchema,
  sqsSchema,
} from './fields.js';

/** Messages count one by one, and many share a call. */
const GATHERED = { max_concurrency: 256 };
const SQS_HOST = /(?:^|\.)sqs(?:-fips)?\.([a-z\d-]+)\.(?:(?:vpce\.)?amazonaws\.com(?:\.cn)?|api\.aws)$/;

function conflict(field: string, why: string): Error {
  return invalid(field, 'conflicts_with', `cannot be combined with destination: ${why}`, { other: 'destination' });
}

function checkNames(attributes: Map<string, string>, allowed: RegExp, rule: string): void {
  for (const [name, field] of attributes) if (!allowed.test(name)) throw conflict(field, rule);
}

/** AWS refuses a signature that was made for another region. */
function checkRegion(given: string, named: string | undefined, field: string): void {
  if (named === undefined || named === given) return;
  const other = `destination.${field}`;
  throw invalid('destination.region', 'conflicts_with', `must be ${named}, as in ${other}`, { other });
}

type Parts<Fields extends { type: string }> = Omit<DestinationKind<Fields>, 'open'> & {
  /** The one that decides the host. */
  addressField: string;
  load(): Promise<{ open(fields: Fields, outlet: Outlet, address: string): Sending }>;
};

function cloudKind<Schema extends z.ZodType<{ type: string }>>(
  schema: Schema,
  { addressField, load, checkAddress, ...parts }: Omit<Parts<z.output<Schema>>, 'schema'>,
): Omit<DestinationKind<z.output<Schema>>, 'schema'> & { schema: Schema } {
  return {
    schema,
    ...parts,
    async checkAddress(fields, guard) {
      await guard.checkUrl(new URL(parts.addressOf(fields)), `destination.${addressField}`);
      await checkAddress?.(fields, guard);
    },
    open: (fields, outlet): Destination =>
      loadLater([], async () => (await load()).open(fields, outlet, parts.addressOf(fields))),
  };
}

export const cloudKinds = {
  sqs: cloudKind(sqsSchema, {
    secretFields: ['secret_access_key'],
    addressField: 'queue_url',
    defaults: (fields) => ({ ...GATHERED, ordered: isFifo(fields) }),
    addressOf: ({ queue_url }) => baseOf(queue_url),
    checkSettings(fields, { ordered, attributes }) {
      checkRegion(fields.region, SQS_HOST.exec(new URL(fields.queue_url).hostname)?.[1], 'queue_url');
      if (isFifo(fields) && !ordered) throw conflict('ordered', 'a FIFO queue needs it to be true');
      checkNames(attributes, SQS_ATTRIBUTE, "an SQS attribute's name has letters, digits, _, - and dots between them");
      // One is kept for `traceparent`, or a test's `webhook-test`.
      const most = MOST_SQS_ATTRIBUTES - 1;
      if (attributes.size > most)
        throw conflict(
          'event_headers',
          `SQS has room for ${most} attributes, with the signature's, not ${attributes.size}`,
        );
    },
    load: () => import('./sqs.js'),
  }),
  kinesis: cloudKind(kinesisSchema, {
    secretFields: ['secret_access_key'],
    addressField: 'endpoint',
    defaults: () => GATHERED,
    addressOf: (fields) => `${kinesisBase(fields)}/${fields.stream}`,
    checkSettings({ stream, region, envelope }, { attributes }) {
      checkRegion(region, stream.split(':')[3], 'stream');
      const rule = 'a Kinesis record has no attributes, unless destination.envelope is true';
      if (!envelope) checkNames(attributes, /^webhook-(id|timestamp|signature)$/, rule);
    },
    load: () => import('./kinesis.js'),
  }),
  s3: cloudKind(s3Schema, {
    secretFields: ['secret_access_key'],
    addressField: 'endpoint',
    addressOf: (fields) => `${bucketBase(fields)}/${escapePath(fields.prefix ?? '')}`,
    load: () => import('./s3.js'),
  }),
  pubsub: cloudKind(pubsubSchema, {
    secretFields: ['service_account'],
    addressField: 'endpoint',
    defaults: () => GATHERED,
    addressOf: ({ endpoint = 'https://pubsub.googleapis.com', project, topic }) =>
      `${baseOf(endpoint)}/v1/projects/${project}/topics/${encodeURIComponent(topic)}`,
    checkAddress: ({ service_account }, guard) =>
      guard.checkUrl(new URL(readServiceAccount(service_account).tokenUrl), 'destination.service_account'),
    checkSettings: (_, { attributes }) =>
      checkNames(attributes, PUBSUB_ATTRIBUTE, 'Pub/Sub keeps names that start with "goog"'),
    load: () => import('./pubsub.js'),
  }),
  servicebus: cloudKind(servicebusSchema, {
    secretFields: ['connection_string'],
    addressField: 'connection_string',
    defaults: () => GATHERED,
    addressOf: ({ connection_string, entity }) => `${readConnectionString(connection_string, entity).origin}/${entity}`,
    load: () => import('./service-bus.js'),
  }),
};
