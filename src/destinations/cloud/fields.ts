// The fields of each cloud service, and the addresses that they make.
import { z } from 'zod';
import { type Problem, problem } from '../../common/errors.js';
import { KIB } from '../../common/limits.js';
import { checkedString, refusing } from '../../common/validation.js';

export const MOST_SQS_ATTRIBUTES = 10;
export const SQS_ATTRIBUTE = /^(?!aws\.|amazon\.)[\w-]+(\.[\w-]+)*$/i;
export const PUBSUB_ATTRIBUTE = /^(?!goog)/i;

function named(pattern: RegExp, rule: string): z.ZodString {
  return z.string().trim().regex(pattern, refusing('wrong_format', rule));
}

function urlProblem(text: string): Problem | null {
  if (/[\s\p{Cc}]/u.test(text)) return problem('url_has_spaces', 'must not hold spaces or control characters');
  if (!/^https?:\/\/[^?#]+$/i.test(text) || !URL.canParse(text))
    return problem('invalid_url', 'must be a whole URL that starts with https://, without a query');
  const { username, password } = new URL(text);
  return username || password ? problem('credentials_in_url', 'must not hold credentials') : null;
}

const url = z.string().trim().max(2048).pipe(checkedString(urlProblem));
const endpoint = url.optional().describe("In place of the service's usual address.");
const aws = {
  region: named(/^[a-z\d-]{1,40}$/, 'must be a region, such as us-east-1'),
  access_key_id: named(/^[\w.:@+=-]{1,128}$/, 'must be the id of an access key, such as AKIAIOSFODNN7EXAMPLE'),
  secret_access_key: named(/^[!-~]{1,256}$/, 'must be the secret of an access key, with no spaces'),
};

export const sqsSchema = z.strictObject({ type: z.literal('sqs'), queue_url: url, ...aws });
export const kinesisSchema = z.strictObject({
  type: z.literal('kinesis'),
  stream: named(
    /^(arn:[\w-]{3,20}:kinesis:[\w-]{1,40}:\d{12}:stream\/)?[\w.-]{1,128}$/,
    "must be a stream's name or ARN",
  ),
  ...aws,
  endpoint,
  envelope: z
    .boolean()
    .optional()
    .describe(
      'A record has no attributes. With this it is `{headers, body}`, as a pulled message is, and can be verified.',
    ),
});
export const s3Schema = z.strictObject({
  type: z.literal('s3'),
  bucket: named(/^[A-Za-z\d][\w.-]{2,254}$/, "must be a bucket's name, without s3:// or a path"),
  prefix: z
    .string()
    .max(300)
    .regex(
      /^(?!(.*\/)?\.{0,2}\/)[^\p{Cc}\p{Cs}]*$/u,
      refusing('wrong_format', 'must be like webhooks/, with no control character and no folder named ".", ".." or ""'),
    )
    .optional()
    .describe("What each object's name starts with."),
  ...aws,
  endpoint,
});
export const pubsubSchema = z.strictObject({
  type: z.literal('pubsub'),
  project: named(/^[a-z\d][a-z\d.:-]{0,99}$/, "must be a project's id or number"),
  topic: named(/^[A-Za-z][\w.~+%-]{2,254}$/, "must be a topic's id, without projects/…/topics/"),
  service_account: z
    .union([z.string().max(16 * KIB), z.record(z.string().max(100), z.string().max(8 * KIB))])
    .describe("A service account's JSON key file, or its text."),
  endpoint,
});
export const servicebusSchema = z.strictObject({
  type: z.literal('servicebus'),
  connection_string: z.string().max(2048),
  entity: named(/^(?=.{1,260}$)[A-Za-z\d][\w.-]*(\/[A-Za-z\d][\w.-]*)*$/, 'must be the name of a queue or a topic'),
});

export type AwsFields = z.output<z.ZodObject<typeof aws>>;
export type SqsFields = z.output<typeof sqsSchema>;
export type KinesisFields = z.output<typeof kinesisSchema>;
export type S3Fields = z.output<typeof s3Schema>;
export type PubSubFields = z.output<typeof pubsubSchema>;
export type ServiceBusFields = z.output<typeof servicebusSchema>;

/** Without a slash at its end. */
export function baseOf(text: string): string {
  return new URL(text).href.replace(/\/+$/, '');
}

function awsBase(host: string, { region, endpoint }: { region: string; endpoint?: string }): string {
  return baseOf(endpoint ?? `https://${host}.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`);
}

export function kinesisBase(fields: KinesisFields): string {
  return awsBase('kinesis', fields);
}

/** As AWS's signatures want a path written. */
export function escapePath(path: string): string {
  return encodeURIComponent(path).replace(/[!'()*]|%2F/g, (found) =>
    found === '%2F' ? '/' : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** AWS's certificate covers a bucket as part of the host only if its name is one label. */
export function bucketBase(fields: S3Fields): string {
  const isLabel = /^[a-z\d-]{3,63}$/.test(fields.bucket) && !fields.bucket.startsWith('xn--');
  return isLabel && !fields.endpoint
    ? awsBase(`${fields.bucket}.s3`, fields)
    : `${awsBase('s3', fields)}/${fields.bucket}`;
}

export function isFifo({ queue_url }: SqsFields): boolean {
  return baseOf(queue_url).endsWith('.fifo');
}
